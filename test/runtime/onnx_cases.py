"""Small ONNX models from text in the package's own syntax, and inputs for them."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from onnx_judge import Feeds

from harness import Workspace


def parse(text: str, opset: int = 18, **weights: Any) -> Any:
    """`weights` become initializers. A tuple stands for random floats of that shape."""
    version = 3 if opset < 9 else 10
    imports = f'"" : {opset}' + (', "local" : 1' if "local." in text else "")
    model = onnx.parser.parse_model(f"<ir_version: {version}, opset_import: [{imports}]>\n{text}")
    rng = np.random.default_rng(1)
    for name, data in weights.items():
        array = rng.uniform(0.5, 1.5, data).astype("f") if isinstance(data, tuple) else data
        tensor = onnx.numpy_helper.from_array(np.asarray(array), name)
        model.graph.initializer.append(tensor)
        if version == 3:
            info = onnx.helper.make_tensor_value_info(name, tensor.data_type, tensor.dims)
            model.graph.input.append(info)
    return model


def save(work: Workspace, model: Any, **options: Any) -> Path:
    path = work.path(".onnx")
    onnx.save(model, path, **options)
    return path


def cases_for(model: Any, sizes: tuple[int, ...] = (2, 3)) -> list[Feeds]:
    """One for each size. Each further name of a dimension is larger by 1."""
    rng = np.random.default_rng(2)
    weights = {each.name for each in model.graph.initializer}
    cases = []
    for size in sizes:
        named: dict[str, int] = {}
        feeds = {}
        for each in (each for each in model.graph.input if each.name not in weights):
            tensor = each.type.tensor_type
            shape = [
                named.setdefault(d.dim_param, size + len(named)) if d.dim_param else d.dim_value
                for d in tensor.shape.dim
            ]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            data = np.full(shape, size % 2) if dtype.kind == "b" else rng.normal(0, 3, shape)
            feeds[each.name] = np.asarray(data).astype(dtype)
        cases.append(feeds)
    return cases
