"""What operators do, in no format's terms, so that one rule serves every dialect.

The classes are the structs of graft/meaning/meanings.h, with the same fields in the same order.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from graft import _core
from graft._core import Edit, Node, Pattern, Value, arithmetic, floats, scalar

__all__ = [
    "Arithmetic", "Bounds", "Cast", "Clamp", "Concat", "Gather", "Linear", "Margin", "MatMul",
    "Meaning", "Pad", "Range", "Reduce", "Reshape", "Slice", "Split", "Tile", "Transpose",
    "arithmetic", "as_a", "build", "floats", "is_a", "scalar",
]  # fmt: skip


@dataclass(frozen=True)
class Bounds:
    """The range of a clamp."""

    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Margin:
    """What is added at the two ends of an axis."""

    before: int = 0
    after: int = 0


@dataclass(frozen=True)
class Range:
    """`size` positions along an axis; -1 takes an axis of unknown size whole."""

    begin: int = 0
    size: int = -1
    step: int = 1
    dropped: bool = False


class Meaning:
    """The base of the classes below."""


@dataclass
class Transpose(Meaning):
    """Axis `i` of the result is axis `permutation[i]` of the input."""

    input: Value
    permutation: Sequence[int]


@dataclass
class Reshape(Meaning):
    """The same elements in the same order."""

    input: Value
    shape: Sequence[int | None] | None


@dataclass
class Slice(Meaning):
    """A range of each axis."""

    input: Value
    ranges: Sequence[Range]
    like: Node | None = None


@dataclass
class Gather(Meaning):
    """Picks by constant indices into `depth` axes from `axis` on."""

    input: Value
    axis: int
    indices: Sequence[int]
    arrangement: Sequence[int | None] | None
    depth: int = 1


@dataclass
class Tile(Meaning):
    """Repeats the whole along each axis. Further leading entries add axes."""

    input: Value
    repeats: Sequence[int]


@dataclass
class Pad(Meaning):
    """A margin for each axis."""

    input: Value
    margins: Sequence[Margin]
    fill: float = 0


@dataclass
class Concat(Meaning):
    """Joins along an axis, which is a new one if it `stacks`."""

    inputs: Sequence[Value]
    axis: int = 0
    stacks: bool = False


@dataclass
class Split(Meaning):
    """The results are the consecutive parts. If it `unstacks`, they lack the axis."""

    input: Value
    axis: int = 0
    unstacks: bool = False


@dataclass
class Cast(Meaning):
    """As in C++, between types without quantization."""

    input: Value
    dtype: Any


@dataclass
class Arithmetic(Meaning):
    """A function of operands that broadcast as in NumPy."""

    class Kind(enum.Enum):
        """The function."""

        ADD = 0
        SUBTRACT = 1
        MULTIPLY = 2
        DIVIDE = 3
        MAXIMUM = 4
        MINIMUM = 5
        POWER = 6
        SQUARED_DIFFERENCE = 7
        AND = 8
        OR = 9
        EQUAL = 10
        NOT_EQUAL = 11
        LESS = 12
        LESS_EQUAL = 13
        GREATER = 14
        GREATER_EQUAL = 15
        PRELU = 16
        SELECT = 17
        NEGATE = 18
        NOT = 19
        ABS = 20
        SQUARE = 21
        SQRT = 22
        RSQRT = 23
        EXP = 24
        LOG = 25
        TANH = 26
        LOGISTIC = 27
        LEAKY_RELU = 28
        HARD_SWISH = 29
        TANH_GELU = 30
        SOFTMAX = 31
        LOG_SOFTMAX = 32
        L2_NORMALIZATION = 33
        LAYER_NORMALIZATION = 34
        ERF = 35
        GELU = 36

    kind: Kind
    operands: Sequence[Value]
    factor: float = 1


@dataclass
class Clamp(Meaning):
    """The result has the type of the input."""

    input: Value
    bounds: Bounds


@dataclass
class Reduce(Meaning):
    """The axes count from the front, and ascend."""

    class Kind(enum.Enum):
        """How the elements are combined."""

        SUM = 0
        MEAN = 1
        PRODUCT = 2
        MAXIMUM = 3
        MINIMUM = 4
        ANY = 5
        ALL = 6
        ARG_MAX = 7

    kind: Kind
    input: Value
    axes: Sequence[int]
    keeps_dims: bool = False


@dataclass
class MatMul(Meaning):
    """The last two axes are matrices, and the others broadcast."""

    a: Value
    b: Value
    transposes_a: bool = False
    transposes_b: bool = False


@dataclass
class Linear(Meaning):
    """A convolution or a dense layer. To build one, change one that was read."""

    input: Value
    weights: Value
    bias: Value | None
    like: Node
    input_axis: int
    output_axis: int
    weights_output_axis: int
    weights_input_axis: int
    inputs: int
    outputs: int
    groups: int
    inputs_span_groups: bool
    pads: bool
    takes_bias: bool


_M = TypeVar("_M", bound=Meaning)


def is_a(meaning: type[Meaning], *operands: Pattern, kinds: Sequence[enum.Enum] = ()) -> Pattern:
    """A node with the meaning, of any of these kinds. `match[pattern]` gives the struct."""
    return _core.is_a(meaning, operands, kinds)


def as_a(meaning: type[_M], node: Node) -> _M | None:
    """The node as that struct, if it has the meaning."""
    return cast("_M | None", _core.as_a(meaning, node))


def build(edit: Edit, wanted: Meaning) -> Value:
    """Stages the meaning in the graph's dialect. If that cannot express it, the rule declines."""
    return _core.build(edit, wanted)
