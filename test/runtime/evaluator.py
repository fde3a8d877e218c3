"""Drives the evaluator and the type rules, in a process that serves many models."""

import struct
import subprocess
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from harness import BIN, Array

DTYPES: dict[str, Any] = {
    "bool": np.bool_,
    "string": np.object_,
    "c64": np.complex64,
    **{f"f{bits}": np.dtype(f"float{bits}").type for bits in (16, 32, 64)},
    **{f"i{bits}": np.dtype(f"int{bits}").type for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}").type for bits in (8, 16, 32, 64)},
}

# -1 is an unknown dimension, and None an unknown rank.
Shape = tuple[int, ...] | None


class EvaluatorError(Exception):
    """The status that the library returned."""


def dtype_name(array: Array) -> str:
    if array.dtype.kind == "S":
        return "string"
    return next(name for name, dtype in DTYPES.items() if array.dtype == dtype)


def _encode(array: Array) -> bytes:
    if dtype_name(array) != "string":
        return array.tobytes()
    texts = [bytes(text) for text in array.flat]
    offsets = accumulate(map(len, texts), initial=4 * (len(texts) + 2))
    return struct.pack(f"<{len(texts) + 2}i", len(texts), *offsets) + b"".join(texts)


def _decode(dtype: str, shape: Shape, data: bytes) -> Array:
    assert shape is not None
    if dtype != "string":
        return np.frombuffer(data, DTYPES[dtype]).reshape(shape)
    offsets = struct.unpack_from(f"<{int(np.prod(shape)) + 1}i", data, 4)
    return np.array([data[a:b] for a, b in pairwise(offsets)], object).reshape(shape)


def _item(dtype: str, shape: Shape, data: bytes = b"") -> bytes:
    dims = [-1] if shape is None else [len(shape), *shape]
    return f"{dtype} {' '.join(map(str, dims))} {len(data)}\n".encode() + data


class Evaluator:
    """A context manager. test/eval/evaluator_server.cc describes the protocol."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [BIN / "evaluator_server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._process.stdin and self._process.stdout
        self._to, self._from = self._process.stdin, self._process.stdout

    def __enter__(self) -> "Evaluator":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
        assert self._process.returncode == 0, f"the server ended with {self._process.returncode}"

    def load(self, model: Path) -> None:
        self._ask(f"load {model}")

    def save(self, model: Path) -> None:
        self._ask(f"save {model}")

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        items = [_item(dtype_name(array), array.shape, _encode(array)) for array in inputs]
        return [_decode(*self._read()) for _ in range(self._ask(f"run {len(items)}", items))]

    def infer(self, shapes: Sequence[Shape], hide_constants: bool = False) -> list[Shape]:
        """The shapes of the outputs, by the type rules alone."""
        items = [_item("unknown", shape) for shape in shapes]
        count = self._ask(f"infer {len(items)} {int(hide_constants)}", items)
        return [self._read()[1] for _ in range(count)]

    def operators(self, prefix: str = "tfl.") -> dict[str, tuple[bool, bool]]:
        """Whether each operator has a type rule and a kernel."""
        rows = map(str.split, self._lines(f"operators {prefix}"))
        return {name: (rule == "1", kernel == "1") for name, rule, kernel in rows}

    def refusals(self) -> dict[str, str]:
        """For each built-in target that refuses the model, its first operator and the reason."""
        return dict(line.split(" ", 1) for line in self._lines("refusals"))

    def optimize(self, exact: bool = False) -> list[str]:
        """Does what --optimize does, and gives the rules that fired."""
        return self._lines(f"optimize {int(exact)}")

    def _lines(self, command: str) -> list[str]:
        return [self._from.readline().decode().strip() for _ in range(self._ask(command))]

    def _ask(self, command: str, items: Sequence[bytes] = ()) -> int:
        self._to.write(command.encode() + b"\n" + b"".join(items))
        self._to.flush()
        answer = self._from.readline().split()
        assert answer, f"the server crashed on: {command}"
        if answer[0] == b"error":
            raise EvaluatorError(self._from.readline().decode(errors="replace").strip())
        return int(answer[1])

    def _read(self) -> tuple[str, Shape, bytes]:
        dtype, rank, *dims, size = self._from.readline().decode().split()
        return dtype, None if rank == "-1" else tuple(map(int, dims)), self._from.read(int(size))
