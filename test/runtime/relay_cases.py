"""Relay programs for the tests, and the plumbing that they share with tvm_judge.py.

In a program, `x:f32[2,3]` is the parameter %x, and `w=f32[2,3]` one that a parameter file binds.
Each is declared where it first occurs. Values are seeded, and positive if the name starts with p.
"""

import base64
import json
import os
import re
import struct
import subprocess
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("GRAFT_BIN", ROOT / "build/release/bin")).resolve()
RECORDED = ROOT / "test/relay/tvm_results.json"

DECLARATION = re.compile(r"\b(\w+)([:=])([fiub])(\d*)\[([\d,?]*)\]")
KINDS = {"f": "float", "i": "int", "u": "uint", "b": "bool"}
ARRAY_HEADER = struct.Struct("<QQiiiBBH")


def seeded(name: str, dtype: str, shape: list[int]) -> Array:
    """The same numbers under any release of NumPy."""
    count = int(np.prod(shape))
    words = np.array([zlib.crc32(f"{i * i * 7919} {name}".encode()) for i in range(count)])
    positive = name.startswith("p")
    if dtype == "bool":
        values = words // 8 % 2
    elif dtype.endswith("int8"):
        values = words % 256
    elif "int" in dtype:
        values = words % 7 + 1 if positive else words % 41 - 20
    else:
        values = (words % 509 + 1) / 256 if positive else (words % 509 - 254) / 128
    return np.asarray(values).astype(dtype).reshape(shape)


@dataclass
class Program:
    text: str
    inputs: dict[str, Array]
    weights: dict[str, Array]

    @classmethod
    def of(cls, body: str) -> "Program":
        program, parameters = cls("", {}, {}), []
        for name, role, kind, bits, dims in DECLARATION.findall(body):
            dtype = KINDS[kind] + bits
            shape = [int(dim.replace("?", "2")) for dim in dims.split(",") if dim]
            (program.inputs if role == ":" else program.weights)[name] = seeded(name, dtype, shape)
            parameters.append(f"%{name}: Tensor[({dims}), {dtype}]")
        code = DECLARATION.sub(r"%\1", body)
        program.text = f'#[version = "0.0.5"]\ndef @main({", ".join(parameters)}) {{\n{code}\n}}\n'
        return program


def parameter_file(arrays: dict[str, Array]) -> bytes:
    parts = [struct.pack("<3Q", 0xF7E58D4F05049CB7, 0, len(arrays))]
    parts += [struct.pack("<Q", len(name.encode())) + name.encode() for name in arrays]
    parts.append(struct.pack("<Q", len(arrays)))
    for array in arrays.values():
        kind = array.dtype.kind
        code, bits = (1, 1) if kind == "b" else ("iuf".index(kind), 8 * array.itemsize)
        parts.append(ARRAY_HEADER.pack(0xDD5E40F096B4A13F, 0, 1, 0, array.ndim, code, bits, 1))
        parts.append(struct.pack(f"<{array.ndim + 1}q", *array.shape, array.nbytes))
        parts.append(array.tobytes())
    return b"".join(parts)


def graft(folder: Path, text: str, bound: dict[str, Array], *flags: str) -> str:
    """What graft-opt makes of Relay text, with the parameters in `bound` made constant."""
    params = folder / "weights.params"
    params.write_bytes(parameter_file(bound))
    command = [str(BIN / "graft-opt"), "--input=-", "--output=-", f"--params={params}", *flags]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{text}\n{done.stderr}"
    return done.stdout


def calls(text: str) -> list[str]:
    """The operators in printed text, in order."""
    return re.findall(r"^ +(?:%\d+ = )?([a-z][\w.]*)\(", text, re.MULTILINE)


def _constant(spelled: str, metadata: str) -> Array:
    if not spelled.startswith("meta"):
        if spelled in ("True", "False"):
            return np.array(spelled == "True")
        number = re.fullmatch(r"(.*?)(f|f64|i64|)", spelled)
        assert number, spelled
        dtype = {"f": "float32", "f64": "float64", "i64": "int64", "": "int32"}[number[2]]
        return np.array(number[1]).astype(dtype)
    data = base64.b64decode(json.loads(metadata)["b64ndarrays"][int(spelled[:-1].split("[")[2])])
    *_, rank, code, bits, _ = ARRAY_HEADER.unpack_from(data)
    shape = struct.unpack_from(f"<{rank}q", data, ARRAY_HEADER.size)
    dtype = "bool" if bits == 1 else f"{'iuf'[code]}{bits // 8}"
    return np.frombuffer(data[ARRAY_HEADER.size + 8 * (rank + 1) :], dtype).reshape(shape)


def evaluate(folder: Path, text: str, inputs: dict[str, Array]) -> list[Array]:
    """The results by Graft's kernels: with every input bound, folding leaves only them."""
    flags = (
        "--run=ConstantPropagation,DeadCodeElimination,StripDebugInfo",
        "--constant-propagation-fold-all",
    )
    code, _, metadata = graft(folder, text, inputs, *flags).partition("#[metadata]")
    body = code.strip().splitlines()[2:-1]
    assert len(body) == 1 and not calls(code), f"not everything was folded:\n{code}"
    return [_constant(item.strip(), metadata) for item in body[0].strip(" (),").split(",")]


def assert_alike(got: list[Array], want: list[Array], what: str = "") -> None:
    """Floats may differ by rounding. All else must be equal."""
    assert [(a.dtype, a.shape) for a in got] == [(a.dtype, a.shape) for a in want], what
    for mine, theirs in zip(got, want, strict=True):
        if theirs.dtype.kind != "f":
            np.testing.assert_array_equal(mine, theirs, what)
            continue
        relative = 4e-3 if theirs.itemsize == 2 else 1e-5
        limit = relative * float(np.abs(theirs).max(initial=0))
        np.testing.assert_allclose(mine, theirs, rtol=0, atol=limit, err_msg=what)


def _lines(name: str) -> list[str]:
    lines = (ROOT / "test/relay" / name).read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


OPERATORS = _lines("operators.txt")
# Each is a program, and the operators that --optimize leaves of it.
REWRITES = [tuple(map(str.strip, line.split("=>"))) for line in _lines("rewrites.txt")]
