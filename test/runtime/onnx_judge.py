"""Judges .onnx files on the real ONNX Runtime, with its own optimizations off."""

import csv
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import onnxruntime

from harness import CORPUS, Array, assert_close

Feeds = dict[str, Any]
ROUNDING = {"float32": 1e-4, "float64": 1e-4, "float16": 2e-2}

onnxruntime.set_default_logger_severity(4)


def session(model: Path | bytes, optimized: bool = False) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Weights that are constants would be packed, and then summed in another order.
        options.add_session_config_entry("session.disable_prepacking", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def nodes_of(graph: Any) -> Iterator[Any]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            for inner in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from nodes_of(inner)


def operators(model: Path) -> Counter[str]:
    """In all graphs, without Constant, and with the calls of local functions expanded."""
    proto = onnx.load(model, load_external_data=False)
    if proto.functions:
        proto = onnx.inliner.inline_local_functions(proto)
    return Counter(node.op_type for node in nodes_of(proto.graph) if node.op_type != "Constant")


def file_bytes(model: Path) -> int:
    """With its external data."""
    weights = onnx.load(model, load_external_data=False).graph.initializer
    beside = {e.value for each in weights for e in each.external_data if e.key == "location"}
    return sum((model.parent / name).stat().st_size for name in {model.name, *beside})


def assert_same_value(got: Any, want: Any, exact: bool, what: str) -> None:
    if isinstance(want, dict):
        assert got.keys() == want.keys(), what
        got, want = (np.array([each[key] for key in want]) for each in (got, want))
    if isinstance(want, list):
        for one, other in zip(got, want, strict=True):
            assert_same_value(one, other, exact, what)
    elif want is None:
        assert got is None, what
    else:
        assert_close(got, want, 0 if exact else ROUNDING.get(want.dtype.name, 0), what)


def passes_checker(model: Path) -> bool:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def assert_same(before: Path, after: Path, cases: list[Feeds], exact: bool = False) -> None:
    """Both have the same required inputs and outputs, and give the same on each case."""
    if passes_checker(before):
        onnx.checker.check_model(after, full_check=True)
    old, new = session(before), session(after)
    for side in ("get_inputs", "get_outputs"):
        was, now = ([(x.name, x.type) for x in getattr(each, side)()] for each in (old, new))
        assert now == was
    for feeds in cases:
        results = zip(old.get_outputs(), new.run(None, feeds), old.run(None, feeds), strict=True)
        for output, got, want in results:
            assert_same_value(got, want, exact, f"output {output.name}")


def table(name: str) -> list[dict[str, str]]:
    """The rows of a table about the real models. None if they are not at hand."""
    path = CORPUS / "onnx" / name
    return list(csv.DictReader(path.open(), delimiter="\t", quotechar="'")) if path.exists() else []


def sample_cases(model: Path) -> list[Feeds]:
    """The inputs that the manifest lists for a real model."""
    (row,) = (row for row in table("MANIFEST.tsv") if row["name"] == model.name)
    inputs = onnx.load(model, load_external_data=False).graph.input
    codes = {each.name: each.type.tensor_type.elem_type for each in inputs}
    rng = np.random.default_rng(0)

    def make(name: str, shape: list[int], *values: Any) -> Array:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(codes[name])
        if len(values) == 1:
            return np.array(values[0], dtype).reshape(shape)
        low, high = values
        if dtype.kind == "f":
            return np.asarray(rng.uniform(low, high, shape), dtype)
        return np.asarray(rng.integers(low, high, shape, endpoint=True), dtype)

    return [{n: make(n, *how) for n, how in case.items()} for case in json.loads(row["inputs"])]
