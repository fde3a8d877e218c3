"""Runs one model on LiteRT, TFLite Micro or ONNX Runtime. graft-opt starts this as a child.

usage: runner.py MODEL builtin|xnnpack|micro|onnx RUNS FOLDER NPZ names|positions [INPUT TO SKIP...]

It writes each output of each run to FOLDER/0, FOLDER/1, ..., and describes them in
FOLDER/outputs.graft. Inputs come from NPZ, or are seeded if that is empty. They then take the
shapes in FOLDER/../shapes.json; the first model to run leaves its own there, so that a second one
gets the same inputs.
"""

import json
import re
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

NOT_INSTALLED = 3
WRONG_INPUTS = 4


def fail(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


try:
    import numpy as np

    if sys.argv[2] == "micro":
        from tflite_micro import runtime
    elif sys.argv[2] == "onnx":
        import onnxruntime
    else:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType
except ImportError as error:
    fail(NOT_INSTALLED, f"python3 cannot import {error.name}")

Detail = dict[str, Any]
Outputs = Iterator[tuple[str, Detail, Any]]


def readable(name: bytes) -> bytes:
    """LiteRT's Python API fails on a name that is not UTF-8."""
    return name if name.decode(errors="ignore").encode() == name else re.sub(rb"[^ -~]", b"?", name)


class Flatbuffer:
    """Just enough of the format to find the names of tensors, as neither runtime gives them."""

    def __init__(self, path: str) -> None:
        self.data = memoryview(np.memmap(path, mode="r+"))  # type: ignore[arg-type]

    def number(self, code: str, at: int) -> int:
        return int(struct.unpack_from("<" + code, self.data, at)[0])

    def vector(self, table: int, field: int, width: int = 4) -> range:
        """Where each element lies."""
        vtable, slot = table - self.number("i", table), 4 + 2 * field
        if slot >= self.number("H", vtable) or not self.number("H", vtable + slot):
            return range(0)
        start = self.follow(table + self.number("H", vtable + slot))
        return range(start + 4, start + 4 + width * self.number("I", start), width)

    def follow(self, at: int) -> int:
        return at + self.number("I", at)

    def graphs(self) -> list[int]:
        return [self.follow(at) for at in self.vector(self.follow(0), 2)]

    def names(self, graph: int) -> list[memoryview]:
        spans = (self.vector(self.follow(at), 3, 1) for at in self.vector(graph, 0))
        return [self.data[span.start : span.stop] for span in spans]

    def make_names_readable(self) -> None:
        for name in (name for graph in self.graphs() for name in self.names(graph)):
            if readable(bytes(name)) != name:
                name[:] = readable(bytes(name))

    def interface(self, field: int) -> list[str]:
        """The names of the main graph's inputs (field 1) or outputs (field 2)."""
        main = self.graphs()[0]
        names = self.names(main)
        return [str(names[self.number("i", at)], "utf-8") for at in self.vector(main, field)]


def seeded(label: str, run: int, shape: list[int], dtype: Any) -> Any:
    """Noise, broad patches and faint noise in turn, as noise alone saturates some classifiers."""
    dtype = np.dtype(dtype)
    rng = np.random.default_rng([zlib.crc32(label.encode(errors="replace")), run])
    if dtype.kind in "OSU":
        return (
            np.full(shape, "some words", object)
            if sys.argv[2] == "onnx"
            else np.full(shape, b"some words")
        )
    unit: Any = np.asarray(rng.random(shape, dtype=np.float32))
    if dtype.kind == "b" or (dtype.kind in "iu" and dtype.itemsize > 2):
        return np.asarray(unit < 0.5).astype(dtype)  # Valid as an index.
    if run % 3 == 1:
        for axis, size in enumerate(shape):
            unit = unit.take(np.arange(size) // (size // 6 + 1), axis)
    elif run % 3 == 2:
        unit = 0.5 + (unit - 0.5) / 16
    if dtype.kind in "iu":  # So int8 and uint8 inputs stand for the same numbers.
        return np.asarray(np.floor(unit * 256**dtype.itemsize) + np.iinfo(dtype).min).astype(dtype)
    return np.asarray(2 * unit - 1).astype(dtype)


class Inputs:
    """Seeded arrays, or the user's. Those may have a first axis more, which counts samples."""

    def __init__(self, runs: int, npz: str, shapes: Path) -> None:
        self.runs = runs
        self.shapes = json.loads(shapes.read_text()) if shapes.exists() else {}
        self.given: dict[str, Any] | None = None
        try:
            self.given = dict(np.load(npz).items()) if npz else None
        except (OSError, ValueError, EOFError, AttributeError, zipfile.BadZipFile) as error:
            fail(WRONG_INPUTS, f"it cannot be read as a .npz file: {error}")

    def feed(self, details: dict[str, Detail], aliases: dict[int, str]) -> list[list[Any]]:
        """For each run an array per entry. `aliases` are a signature's names, by tensor."""
        if self.given is None:
            for label, detail in details.items():
                self.shapes.setdefault(label, detail["shape"].tolist())
            return [
                [seeded(key, run, self.shapes[key], d["dtype"]) for key, d in details.items()]
                for run in range(self.runs)
            ]
        samples = [
            self.samples(detail, [detail["name"], aliases.get(detail["index"], ""), f"arr_{i}"])
            for i, detail in enumerate(details.values())
        ]
        if len({len(each) for each in samples}) > 1 or not all(samples):
            fail(WRONG_INPUTS, "its arrays must hold the same number of samples, and at least one")
        return [list(run) for run in zip(*samples, strict=True)] or [[]]

    def samples(self, detail: Detail, names: list[str]) -> list[Any]:
        assert self.given is not None
        found = [self.given[name] for name in names if name in self.given]
        if not found:
            fail(WRONG_INPUTS, f"it has no array {names[0]!r}, only {sorted(self.given)}")
        array, shape = convert(found[0], detail), tuple(detail["shape"].tolist())
        free = detail.get("shape_signature", shape)
        if array.ndim == len(shape) + 1:
            arrays = [np.asarray(sample) for sample in array]
        elif array.ndim == len(shape) > 0 and free[0] == 1:
            arrays = [array[i : i + 1] for i in range(len(array))]
        else:
            arrays = [array]
        for sample in arrays[:1]:
            sizes = zip(free, sample.shape, strict=False)
            if sample.ndim != len(shape) or any(want not in (-1, got) for want, got in sizes):
                fail(WRONG_INPUTS, f"{names[0]!r} has the shape {array.shape}, not {shape}")
        return arrays


def convert(array: Any, detail: Detail) -> Any:
    """Floats are quantized for a quantized input, and int8 and uint8 stand for each other."""
    dtype: Any = np.dtype(detail["dtype"])
    scale, zero_point = detail["quantization"]
    if scale and array.dtype.kind == "f":
        limits = np.iinfo(dtype)
        return np.clip(np.round(array / scale) + zero_point, limits.min, limits.max).astype(dtype)
    if scale and {array.dtype.name, dtype.name} == {"int8", "uint8"}:
        return (array.view(np.uint8) ^ 0x80).view(dtype)
    if not np.can_cast(array.dtype, dtype, "same_kind"):
        fail(WRONG_INPUTS, f"{detail['name']!r} holds {array.dtype}, not {dtype}")
    return array if dtype.kind in "OSU" else array.astype(dtype)


def run_main(model: Any, inputs: Inputs, skipped: set[str], aliases: dict[int, str]) -> Outputs:
    details = [d for d in model.get_input_details() if d["name"] not in skipped]
    for run, data in enumerate(inputs.feed({f"{i}": d for i, d in enumerate(details)}, aliases)):
        for detail, array in zip(details, data, strict=True):
            if run == 0 and list(array.shape) != list(detail["shape"]):
                model.resize_tensor_input(detail["index"], array.shape)
        if run == 0:
            model.allocate_tensors()
        for detail, array in zip(details, data, strict=True):
            model.set_tensor(detail["index"], array)
        model.invoke()
        for i, detail in enumerate(model.get_output_details()):
            yield f"output {i}", detail, model.get_tensor(detail["index"])


def run_on_litert(path: str, kernels: str, inputs: Inputs, skipped: set[str]) -> Outputs:
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    resolver = plain if kernels == "builtin" else OpResolverType.AUTO
    model = Interpreter(path, experimental_op_resolver_type=resolver, num_threads=1)
    keys = list(model.get_signature_list())
    named = model.get_signature_runner().get_input_details() if len(keys) == 1 else {}
    yield from run_main(model, inputs, skipped, {d["index"]: name for name, d in named.items()})
    for key in keys if len(keys) > 1 else ():
        runner = model.get_signature_runner(key)
        named = {n: d for n, d in runner.get_input_details().items() if d["name"] not in skipped}
        details = {f"{key} {name}": detail for name, detail in named.items()}
        for data in inputs.feed(details, {d["index"]: name for name, d in named.items()}):
            for name, array in runner(**dict(zip(named, data, strict=True))).items():
                detail = {**runner.get_output_details()[name], "name": ""}
                yield f"signature {key}, output {name}", detail, array


def run_on_micro(path: str, file: Flatbuffer, inputs: Inputs, skipped: set[str]) -> Outputs:
    model = runtime.Interpreter.from_file(path, arena_size=1 << 29)

    def describe_all(get: Any, field: int) -> Iterator[Detail]:
        for index, name in enumerate(file.interface(field)):
            detail = get(index)
            scales, zeros = (
                detail["quantization_parameters"][k] for k in ("scales", "zero_points")
            )
            pair = (float(scales[0]), int(zeros[0])) if len(scales) else (0.0, 0)
            yield {**detail, "index": index, "name": name, "quantization": pair}

    details = [d for d in describe_all(model.get_input_details, 1) if d["name"] not in skipped]
    for data in inputs.feed({f"{i}": detail for i, detail in enumerate(details)}, {}):
        for detail, array in zip(details, data, strict=True):
            model.set_input(array, detail["index"])
        model.invoke()
        for detail in describe_all(model.get_output_details, 2):
            yield f"output {detail['index']}", detail, model.get_output(detail["index"])


def arrays_in(value: Any) -> list[Any]:
    """The arrays of a tensor, a sequence, a map or an optional."""
    if isinstance(value, dict):
        return [np.array(list(value)), np.array(list(value.values()))]
    if isinstance(value, list):
        return [np.array(len(value)), *(array for item in value for array in arrays_in(item))]
    return [np.array([] if value is None else value)]


def onnx_details(model: Any, batch: int, size: int) -> dict[str, Detail]:
    """The required inputs. An unknown size is `batch` if it, or its name, is on a first axis."""
    firsts = {each.shape[0] for each in model.get_inputs() if each.shape} - {None, "?"}
    details = {}
    for index, each in enumerate(model.get_inputs()):
        name = each.type.removeprefix("tensor(").removesuffix(")")
        dtype = {"float": "float32", "string": "object"}.get(name, name)
        if dtype not in np.sctypeDict:
            raise ValueError(f"NumPy has no array for the input {each.name!r}, a {each.type}")
        free = [n if isinstance(n, int) and n >= 0 else -1 for n in each.shape]
        picks = [batch if i == 0 or n in firsts else size for i, n in enumerate(each.shape)]
        details[str(index)] = {
            "name": each.name,
            "index": index,
            "dtype": dtype,
            "shape": np.where(np.less(free, 0), picks, free).astype(int),
            "shape_signature": free,
            "quantization": (0.0, 0),
        }
    return details


def run_on_onnx_runtime(path: str, inputs: Inputs) -> Outputs:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Its own rewrites could hide a fault, or make one.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")

    def run_at(batch: int, size: int) -> list[Any]:
        details = onnx_details(model, batch, size)
        names = [detail["name"] for detail in details.values()]
        runs = inputs.feed(details, {})
        return [model.run(None, dict(zip(names, data, strict=True))) for data in runs]

    # A file does not say which sizes its model takes.
    sizes = [(1, 32), (32, 32), (1, 256), (1, 512)]
    if inputs.shapes or inputs.given is not None:
        sizes = []
    try:
        model = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        results = None
        while results is None and sizes:
            try:
                results = run_at(*sizes.pop(0))
            except Exception:
                inputs.shapes.clear()
        results = results or run_at(1, 1)
    except Exception as error:  # Those of ONNX Runtime have no other base class.
        raise RuntimeError(error) from error
    for values in results:
        for i, (output, value) in enumerate(zip(model.get_outputs(), values, strict=True)):
            for array in arrays_in(value):
                yield f"output {i}", {"name": output.name, "quantization": (0.0, 0)}, array


def run_on_tflite(path: str, kernels: str, inputs: Inputs, skip: tuple[str, ...]) -> Outputs:
    file = Flatbuffer(path)
    file.make_names_readable()
    skipped = {readable(name.encode(errors="surrogateescape")).decode() for name in skip}
    if kernels == "micro":
        return run_on_micro(path, file, inputs, skipped)
    return run_on_litert(path, kernels, inputs, skipped)


def describe(label: str, detail: Detail, array: Any) -> tuple[str, bytes]:
    """An output as [label, type] in the text form, and its bytes."""
    array = np.asarray(array)
    if array.dtype.kind in "OSU":  # Strings need only be told apart.
        array = np.frombuffer(repr(array.tolist()).encode(), np.uint8)
    kind = array.dtype.kind
    dtype = "bool" if kind == "b" else f"{kind}{array.dtype.itemsize * 8}"
    scale, zero_point = detail["quantization"]
    quantization = f"<{scale!r}:{zero_point}>" if scale and kind in "iu" else ""
    name = "".join(f"\\{byte:03o}" for byte in label.encode(errors="replace"))
    return f'["{name}", {dtype}{list(array.shape)}{quantization}]', array.tobytes()


def main(model: str, kernels: str, runs: str, folder: str, npz: str, by: str, *skip: str) -> None:
    results = Path(folder)
    results.mkdir(exist_ok=True)
    shapes = results.parent / "shapes.json"
    inputs = Inputs(int(runs), npz, shapes)
    if kernels == "onnx":
        outputs = run_on_onnx_runtime(model, inputs)
    else:
        outputs = run_on_tflite(model, kernels, inputs, skip)
    entries = []
    for number, (label, detail, array) in enumerate(outputs):
        name = detail["name"] if by == "names" else ""
        entry, data = describe(f"{label} {name}".strip(), detail, array)
        entries.append(entry)
        (results / str(number)).write_bytes(data)
    shapes.write_text(json.dumps(inputs.shapes))
    (results / "outputs.graft").write_text(
        f"graft 1 module {{outputs = [{', '.join(entries)}]}} graph @none() {{ return }}"
    )


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (RuntimeError, ValueError, MemoryError) as error:
        sys.exit(" ".join(str(error).split()) or "out of memory")
