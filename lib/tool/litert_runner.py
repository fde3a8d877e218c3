"""Runs one model on LiteRT with seeded inputs. graft-opt starts this as a child process.

usage: litert_runner.py MODEL builtin|xnnpack RUNS FOLDER [INPUT TO LEAVE ALONE ...]

It writes each output of each run to FOLDER/0, FOLDER/1, ..., and describes them in
FOLDER/outputs.graft. Inputs take the shapes in FOLDER/../shapes.json; the first model to run
leaves its own there, so that a second one gets the same inputs.
"""

import json
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

NOT_INSTALLED = 3

try:
    import numpy as np
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
except ImportError:
    sys.exit(NOT_INSTALLED)

Detail = dict[str, Any]


def seeded(label: str, run: int, shape: list[int], dtype: Any) -> Any:
    """Noise, broad patches and faint noise in turn, as noise alone saturates some classifiers."""
    dtype = np.dtype(dtype)
    rng = np.random.default_rng([zlib.crc32(label.encode(errors="replace")), run])
    if dtype.kind in "OSU":
        return np.full(shape, b"some words")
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


class Session:
    def __init__(self, model: str, kernels: str, shapes: Path, constants: list[str]) -> None:
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        resolver = plain if kernels == "builtin" else OpResolverType.AUTO
        self.interpreter = Interpreter(model, experimental_op_resolver_type=resolver, num_threads=1)
        self.shapes = json.loads(shapes.read_text()) if shapes.exists() else {}
        self.constants = constants

    def feed(self, label: str, detail: Detail, run: int) -> Any:
        shape = self.shapes.setdefault(label, detail["shape"].tolist())
        return seeded(label, run, shape, detail["dtype"])

    def run_main(self, runs: int) -> Iterator[tuple[str, Detail, Any]]:
        model = self.interpreter
        inputs = [d for d in model.get_input_details() if d["name"] not in self.constants]
        for run in range(runs):
            data = [self.feed(f"{i}", detail, run) for i, detail in enumerate(inputs)]
            for detail, array in zip(inputs, data, strict=True):
                if run == 0 and list(array.shape) != list(detail["shape"]):
                    model.resize_tensor_input(detail["index"], array.shape)
            if run == 0:
                model.allocate_tensors()
            for detail, array in zip(inputs, data, strict=True):
                model.set_tensor(detail["index"], array)
            model.invoke()
            for i, detail in enumerate(model.get_output_details()):
                yield f"output {i} {detail['name']}", detail, model.get_tensor(detail["index"])

    def run_signature(self, key: str, runs: int) -> Iterator[tuple[str, Detail, Any]]:
        runner = self.interpreter.get_signature_runner(key)
        for run in range(runs):
            inputs = {
                name: self.feed(f"{key} {name}", detail, run)
                for name, detail in runner.get_input_details().items()
                if detail["name"] not in self.constants
            }
            for name, array in runner(**inputs).items():
                yield f"signature {key}, output {name}", runner.get_output_details()[name], array

    def run(self, runs: int) -> Iterator[tuple[str, Detail, Any]]:
        yield from self.run_main(runs)
        signatures = self.interpreter.get_signature_list()
        for key in signatures if len(signatures) > 1 else ():
            yield from self.run_signature(key, runs)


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


def main(model: str, kernels: str, runs: str, folder: str, *constants: str) -> None:
    results = Path(folder)
    results.mkdir(exist_ok=True)
    shapes = results.parent / "shapes.json"
    session = Session(model, kernels, shapes, list(constants))
    entries = []
    for number, output in enumerate(session.run(int(runs))):
        entry, data = describe(*output)
        entries.append(entry)
        (results / str(number)).write_bytes(data)
    shapes.write_text(json.dumps(session.shapes))
    (results / "outputs.graft").write_text(
        f"graft 1 module {{outputs = [{', '.join(entries)}]}} graph @none() {{ return }}"
    )


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (RuntimeError, ValueError, MemoryError) as error:
        sys.exit(" ".join(str(error).split()) or "out of memory")
