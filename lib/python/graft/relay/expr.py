"""Relay's expressions: immutable, and compared by identity."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    from graft import Module, Node, Value

__all__ = [
    "Call", "Constant", "Expr", "Function", "Op", "TensorType", "Tuple", "TupleGetItem",
    "TupleType", "Var", "const", "var",
]  # fmt: skip


class _Int(int):
    """An integer that also answers as TVM's `IntImm` does."""

    @property
    def value(self) -> int:
        return int(self)


def _with_tvm_ints(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_with_tvm_ints, value))
    return _Int(value) if type(value) is int else value


@dataclass(frozen=True)
class TensorType:
    """None is a size, or a whole shape, that is not known."""

    shape: Any
    dtype: str = "float32"

    def __post_init__(self) -> None:
        if self.shape is not None:
            object.__setattr__(self, "shape", _with_tvm_ints(tuple(self.shape)))

    @property
    def concrete_shape(self) -> Any:
        return self.shape


@dataclass(frozen=True)
class TupleType:
    """That of a tuple, or of an operator with several results."""

    fields: tuple[TensorType | TupleType, ...]


class _Attrs(Mapping[str, Any]):
    """They read as items and as attributes. One that is not set reads as None."""

    def __init__(self, items: Mapping[str, Any] | None) -> None:
        self._items = {key: _with_tvm_ints(value) for key, value in (items or {}).items()}

    def get_int(self, key: str) -> int:
        return int(self[key])

    def get_int_tuple(self, key: str) -> tuple[int, ...]:
        return tuple(map(int, self[key]))

    def get_str(self, key: str) -> str:
        return str(self[key])

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        return self._items.get(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


class _Array(np.ndarray[Any, Any]):
    """An array that also answers to the methods of TVM's."""

    def numpy(self) -> npt.NDArray[Any]:
        return np.array(self)

    asnumpy = numpy


class Expr:
    """The base of all expressions."""

    _type: TensorType | TupleType | None = None
    # What it was read from.
    _source: Node | Value | None = None
    # For the body of a module's main function: that function.
    _whole: Function | None = None

    @property
    def checked_type(self) -> Any:
        """Known for what a module, a rewrite or a match gave."""
        if self._type is None:
            raise ValueError("a new expression has no type until it is in a module")
        return self._type

    def same_as(self, other: object) -> bool:
        return self is other

    def astype(self, dtype: str) -> Call:
        return Call(Op("cast"), [self], {"dtype": dtype})

    def astext(self) -> str:
        """As Relay text."""
        from graft.relay._graphs import module_of

        return module_of(self)[0].to_bytes(".relay").decode()

    def __str__(self) -> str:
        return self.astext()

    def __neg__(self) -> Call:
        return Call(Op("negative"), [self])

    def __add__(self, other: Expr) -> Call:
        return Call(Op("add"), [self, other])

    def __sub__(self, other: Expr) -> Call:
        return Call(Op("subtract"), [self, other])

    def __mul__(self, other: Expr) -> Call:
        return Call(Op("multiply"), [self, other])

    def __truediv__(self, other: Expr) -> Call:
        return Call(Op("divide"), [self, other])


def _expressions(items: Sequence[Expr]) -> tuple[Expr, ...]:
    for item in items:
        if not isinstance(item, Expr):
            raise TypeError(f"{item!r} is no expression; a number needs relay.const()")
    return tuple(items)


@dataclass(frozen=True)
class Op:
    """An operator, as the callee of a `Call`."""

    name: str

    @staticmethod
    def get(name: str) -> Op:
        return Op(name)

    def same_as(self, other: object) -> bool:
        return self == other


class Var(Expr):
    """A parameter of a function."""

    def __init__(self, name_hint: str, type_annotation: TensorType | None = None) -> None:
        self.name_hint = name_hint
        self.type_annotation = self._type = type_annotation


class Constant(Expr):
    """A tensor."""

    def __init__(self, data: npt.ArrayLike | None) -> None:
        self._data = None if data is None else np.asarray(data).view(_Array)
        if self._data is not None:
            self._type = TensorType(self._data.shape, self._data.dtype.name)

    @property
    def data(self) -> _Array:
        if self._data is None:
            raise ValueError("the text that this constant came from lacks its data")
        return self._data


class Call(Expr):
    """A use of an operator or of a function."""

    def __init__(
        self,
        op: Op | Function,
        args: Sequence[Expr],
        attrs: Mapping[str, Any] | None = None,
        type_args: Sequence[object] | None = None,
        span: object = None,
    ) -> None:
        self.op = op
        self.args = _expressions(args)
        self.attrs = _Attrs(attrs)
        self.type_args = type_args
        self.span = span

    def __getitem__(self, index: int) -> TupleGetItem:
        return TupleGetItem(self, index)

    def __iter__(self) -> Iterator[TupleGetItem]:
        """Over the parts of a split."""
        if self.op != Op("split"):
            raise TypeError("only a split can be unpacked; index the other results")
        cuts = self.attrs["indices_or_sections"]
        return map(self.__getitem__, range(cuts if isinstance(cuts, int) else len(cuts) + 1))

    def astuple(self) -> Call:
        return self


class Tuple(Expr):
    """Several values, as the operand of `concatenate` or as the result of a function."""

    def __init__(self, fields: Sequence[Expr]) -> None:
        self.fields = _expressions(fields)
        if all(field._type for field in self.fields):
            self._type = TupleType(tuple(field.checked_type for field in self.fields))

    def __getitem__(self, index: int) -> Expr:
        return self.fields[index]

    def __len__(self) -> int:
        return len(self.fields)


class TupleGetItem(Expr):
    """One field of a tuple, or one result of an operator."""

    def __init__(self, tuple_value: Expr, index: int) -> None:
        (self.tuple_value,) = _expressions([tuple_value])
        self.index = index


class Function(Expr):
    """A function. It captures nothing."""

    # For a main function: its module, which nothing changes any more.
    _module: Module | None = None

    def __init__(
        self,
        params: Sequence[Var],
        body: Expr,
        ret_type: object = None,
        type_params: object = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> None:
        self.params = tuple(params)
        self.body = body
        self.ret_type = ret_type
        self.type_params = type_params
        self.attrs = _Attrs(attrs)

    def with_attr(self, key: str, value: object) -> Function:
        return Function(self.params, self.body, attrs={**self.attrs, key: value})

    def __call__(self, *args: Expr) -> Call:
        return Call(self, args)


def var(
    name_hint: str,
    type_annotation: TensorType | None = None,
    shape: Sequence[int | None] | None = None,
    dtype: str = "float32",
) -> Var:
    """A variable of that type, or else of that shape and element type."""
    return Var(name_hint, type_annotation or TensorType(shape, dtype))


def const(value: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> Constant:
    """Without `dtype`, as in TVM, 64 bits become 32."""
    array = np.array(value, dtype)
    narrower = {"float64": "float32", "int64": "int32"}.get(array.dtype.name)
    return Constant(array.astype(narrower) if dtype is None and narrower else array)
