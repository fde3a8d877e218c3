"""Seeded models of one operator, in the text form. The files cases_*.py fill the table."""

import base64
import json
import random
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from evaluator import DTYPES

from harness import Array


@dataclass(frozen=True)
class Element:
    """An element type with its quantization."""

    dtype: str
    scales: tuple[float, ...] = ()
    zero: int = 0
    axis: int = 0

    def spell(self, shape: Sequence[int | str] | None) -> str:
        dims = "*" if shape is None else ",".join(map(str, shape))
        pairs = ", ".join(f"{float(np.float32(scale))!r}:{self.zero}" for scale in self.scales)
        axis = f"axis {self.axis}, " if len(self.scales) > 1 else ""
        return f"{self.dtype}[{dims}]" + (f"<{axis}{pairs}>" if pairs else "")

    @property
    def scale(self) -> float:
        return self.scales[0] if self.scales else 1.0


BOOL, F32, I32, I64 = map(Element, ("bool", "f32", "i32", "i64"))


@dataclass(frozen=True)
class Operand:
    element: Element
    data: Array
    is_constant: bool = False
    is_variable: bool = False

    @property
    def shape(self) -> list[int]:
        return list(self.data.shape)

    def constant(self) -> "Operand":
        return replace(self, is_constant=True)

    def literal(self) -> str:
        if self.element.dtype in ("string", "i4"):
            items = [x.decode() if isinstance(x, bytes) else int(x) for x in self.data.flat]
            return json.dumps(items)
        return f'base64 "{base64.b64encode(self.data.tobytes()).decode()}"'


@dataclass
class Case:
    op: str
    operands: list[Operand | None]
    results: list[Element]
    attrs: dict[str, Any] = field(default_factory=dict)
    stated_rank: int | None = None
    shapes: Sequence[Sequence[int]] | None = None

    @property
    def inputs(self) -> list[Array]:
        return [x.data for x in self.operands if x and not (x.is_constant or x.is_variable)]

    def text(self) -> str:
        inputs, lines = [], []
        for i, x in enumerate(self.operands):
            if x and x.is_constant:
                lines.append(f"%a{i} = constant {x.element.spell(x.shape)} {x.literal()}")
            elif x and x.is_variable:
                lines.append(f"%a{i} = tfl.variable() : {x.element.spell(x.shape)}")
            elif x:
                inputs.append(f"%a{i}: {x.element.spell(x.shape)}")
        operands = ", ".join(f"%a{i}" if x else "_" for i, x in enumerate(self.operands))
        attrs = ", ".join(f"{key} = {json.dumps(value)}" for key, value in self.attrs.items())
        results = ", ".join(f"%r{i}" for i in range(len(self.results)))
        # By default no shape is stated, so the runtime and the type rule must each work it out.
        shape = None if self.stated_rank is None else ["?"] * self.stated_rank
        shapes: Sequence[Sequence[int | str] | None] = self.shapes or [shape] * len(self.results)
        types = ", ".join(map(Element.spell, self.results, shapes))
        lines += [f"{results} = tfl.{self.op}({operands}) {{{attrs}}} : {types}"]
        lines += [f"return {results}\n}}\n"]
        return f"graft 1 tflite\ngraph @main({', '.join(inputs)}) {{\n  " + "\n  ".join(lines)


class Builder(random.Random):
    """Draws the parts of one case. A kind is an element type, with a "q" before it if quantized."""

    def __init__(self, op: str, kind: str, seed: int) -> None:
        number = zlib.crc32(f"{op} {kind} {seed}".encode())
        super().__init__(number)
        self.numbers = np.random.default_rng(number)
        self.op = op
        self.kind = kind
        self.dtype = kind.removeprefix("q")
        self.is_quantized = kind.startswith("q")
        # A factor that is off in its last bit shows in only a few of many elements.
        self.is_bulky = self.is_quantized and seed % 6 == 5

    def __new__(cls, *_: object) -> "Builder":
        return super().__new__(cls)

    def flag(self) -> bool:
        return self.random() < 0.5

    def shape(self, low: int = 0, high: int = 4, largest: int = 5) -> list[int]:
        return [self.randint(1, largest) for _ in range(self.randint(low, high))]

    def bulk(self, low: int = 0, high: int = 4, largest: int = 5) -> list[int]:
        return [2500, 12] if self.is_bulky else self.shape(low, high, largest)

    def shrunk(self, shape: Sequence[int]) -> list[int]:
        """A shape that broadcasts to `shape`."""
        if self.is_bulky or self.flag():
            return list(shape)
        return [1 if self.flag() else dim for dim in shape[self.randint(0, len(shape)) :]]

    def axis(self, rank: int) -> int:
        return self.randrange(-rank, rank)

    def activation(self) -> str:
        return self.choice(["NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1"])

    def element(self, reach: float = 4, kind: str = "") -> Element:
        """If it is quantized, its numbers reach about that far from their middle."""
        kind = kind or self.kind
        if not kind.startswith("q"):
            return Element(kind)
        limits = np.iinfo(DTYPES[kind[1:]])
        scale = reach * self.uniform(0.5, 2) * 2 / 2**limits.bits
        zero = self.randint(limits.min + 20, limits.max - 20) if limits.bits == 8 else 0
        return Element(kind[1:], (scale,), zero)

    def fixed(self, scale: float, zero: int) -> Element:
        """Quantization that the operator prescribes, with the zero point of int8."""
        if not self.is_quantized:
            return Element(self.dtype)
        if self.dtype == "i16":
            return Element("i16", (1 / 32768,))
        return Element(self.dtype, (scale,), zero + (128 if self.dtype == "u8" else 0))

    def tensor(
        self, shape: Sequence[int], element: Element | None = None, low: float = -4, high: float = 4
    ) -> Operand:
        """Quantized elements span their type, from zero on if `low` is not negative."""
        element = element or self.element()
        if element.dtype == "string":
            data = self.numbers.choice(np.array([b"", b"a", b"bc", b"def"], object), tuple(shape))
            # LiteRT's Python binding garbles a scalar string that is given as an input.
            return Operand(element, np.asarray(data, object), is_constant=not shape)
        dtype = np.dtype(DTYPES["i8" if element.dtype == "i4" else element.dtype])
        data = self.numbers.uniform(low, high, tuple(shape))
        if dtype.kind == "b":
            data = data > (low + high) / 2
        elif dtype.kind == "c":
            data = data + 1j * self.numbers.uniform(low, high, tuple(shape))
        elif element.scales and dtype.itemsize <= 2:
            largest = 7 if element.dtype == "i4" else np.iinfo(dtype).max
            least = 0 if dtype.kind == "u" else -largest - 1
            least = least if low < 0 else element.zero + (low > 0)
            data = self.numbers.integers(least, largest + 1, tuple(shape))
        elif dtype.kind in "iu":
            data = np.ceil(2 * (np.abs(data) if dtype.kind == "u" else data))
        return Operand(element, np.asarray(data).astype(dtype))

    def indices(self, shape: Sequence[int], limit: Any, dtype: str = "i32") -> Operand:
        data = self.numbers.integers(0, limit, tuple(shape))
        return Operand(Element(dtype), np.asarray(data, DTYPES[dtype]))

    def ints(self, values: Any, dtype: str = "i32") -> Operand:
        return Operand(Element(dtype), np.array(values, DTYPES[dtype]), True)

    def variable(self, shape: Sequence[int], element: Element = F32) -> Operand:
        return replace(self.tensor(shape, element), is_variable=True)

    def index_dtype(self) -> str:
        return self.choice(["i32", "i64"])

    def case(self, operands: Sequence[Operand | None], *results: Element, **attrs: object) -> Case:
        """By default the one result has the elements of the first operand."""
        first = operands[0]
        assert first
        return Case(self.op, list(operands), list(results or [first.element]), attrs)


@dataclass(frozen=True)
class Row:
    op: str
    kind: str
    make: Callable[[Builder], Case]
    rounds: bool
    is_static: bool
    kernels: str

    def case(self, seed: int) -> Case:
        return self.make(Builder(self.op, self.kind, seed))


def maybe_per_channel(b: Builder, element: Element, shape: list[int], axis: int) -> Element:
    if not element.scales or b.flag():
        return element
    scales = tuple(element.scale * b.uniform(0.5, 2) for _ in range(shape[axis]))
    return replace(element, scales=scales, axis=axis)


Q8 = "qi8 qu8"
Q = "qi8 qu8 qi16"
MOVED = f"f32 i32 i64 {Q}"
INDEX_TYPES = {"i32": "INT32", "i64": "INT64"}

TABLE: list[Row] = []


def cases(
    ops: str, kinds: str, rounds: bool = False, is_static: bool = True, kernels: str = "reference"
) -> Callable[[Callable[[Builder], Case]], Callable[[Builder], Case]]:
    """Adds rows to the table.

    Float results must have the runtime's bits unless the operator `rounds`. Shapes must follow from
    the types and constants if it `is_static`. `kernels` names the runtime's set.
    """

    def add(make: Callable[[Builder], Case]) -> Callable[[Builder], Case]:
        TABLE.extend(
            Row(op, kind, make, rounds, is_static, kernels)
            for op in ops.split()
            for kind in kinds.split()
        )
        return make

    return add
