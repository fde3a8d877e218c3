"""Builders for all of Relay's operators, such as `relay.add` and `relay.nn.conv2d`."""

from collections.abc import Callable
from functools import cache
from typing import Any

from graft import Registry
from graft.relay.expr import Call, Expr, Op, Tuple, const

REDUCTIONS = ("all", "any", "argmax", "argmin", "max", "mean", "min", "prod", "sum")
# The attributes that calls usually give by position.
_POSITIONAL = {
    "broadcast_to": "shape",
    "cast": "dtype",
    "clip": "a_min a_max",
    "expand_dims": "axis num_newaxis",
    "layout_transform": "src_layout dst_layout",
    "nn.avg_pool2d": "pool_size strides dilation padding",
    "nn.batch_norm": "axis epsilon",
    "nn.conv2d": "strides padding dilation groups channels kernel_size data_layout kernel_layout",
    "nn.dense": "units out_dtype",
    "nn.dropout": "rate",
    "nn.leaky_relu": "alpha",
    "nn.max_pool2d": "pool_size strides dilation padding",
    "nn.pad": "pad_width pad_value pad_mode",
    "ones": "shape dtype",
    "repeat": "repeats axis",
    "reshape": "newshape",
    "split": "indices_or_sections axis",
    "strided_slice": "begin end strides axes",
    "take": "axis batch_dims mode",
    "tile": "reps",
    "transpose": "axes",
    "zeros": "shape dtype",
    **dict.fromkeys(REDUCTIONS, "axis keepdims exclude"),
    **dict.fromkeys(
        ["concatenate", "nn.bias_add", "nn.log_softmax", "nn.softmax", "squeeze", "stack"], "axis"
    ),
}
# The order of operands that are given by name. Any others follow as they are given.
_OPERANDS = "condition data lhs x a weight rhs y b bias gamma beta moving_mean moving_var"
_PER_AXIS = ("dilation", "kernel_size", "padding", "pool_size", "strides")


@cache
def registered() -> frozenset[str]:
    return frozenset(Registry().ops)


def _is_operand(value: object) -> bool:
    is_tuple = isinstance(value, list | tuple) and any(isinstance(x, Expr) for x in value)
    return is_tuple or isinstance(value, Expr)


def _spell_as_tvm(name: str, attrs: dict[str, Any]) -> None:
    for key in _PER_AXIS if "2d" in name else ():
        if isinstance(attrs.get(key), int):
            attrs[key] = [attrs[key]] * 2
    if "2d" in name and len(attrs.get("padding", ())) == 2:
        attrs["padding"] = [*attrs["padding"]] * 2
    if name in (*REDUCTIONS, "squeeze") and isinstance(attrs.get("axis"), int):
        attrs["axis"] = [attrs["axis"]]


class _Namespace:
    """Such as `relay.qnn`. As in TVM, a further `op` in the path changes nothing."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    get = staticmethod(Op.get)

    def __getattr__(self, name: str) -> Any:
        return lookup(name, self._prefix)


def lookup(name: str, prefix: str = "") -> Any:
    """The builder of an operator, or the namespace of several."""
    full = prefix + name
    if full in registered():
        return _builder(full)
    if name == "op":
        return _Namespace(prefix)
    if any(each.startswith(f"{full}.") for each in registered()):
        return _Namespace(f"{full}.")
    raise AttributeError(f"graft.relay has no operator or other name {full}")


def _builder(name: str) -> Callable[..., Expr]:
    order = {key: place for place, key in enumerate(_OPERANDS.split())}

    def build(*positional: Any, **named: Any) -> Expr:
        keys = [key for key, value in named.items() if _is_operand(value)]
        keys.sort(key=lambda key: order.get(key, len(order)))
        operands = [*filter(_is_operand, positional), *(named.pop(key) for key in keys)]
        values = [value for value in positional if not _is_operand(value)]
        known = _POSITIONAL.get(name, "").split()
        if len(values) > len(known):
            raise TypeError(f"give the attributes of {name} by name, and numbers as relay.const()")
        attrs = dict(zip(known, values, strict=False)) | named
        _spell_as_tvm(name, attrs)
        if name == "nn.pad" and len(operands) == 1:
            operands.append(const(attrs.pop("pad_value", 0)))
        call = Call(Op(name), [x if isinstance(x, Expr) else Tuple(x) for x in operands], attrs)
        return call[0] if name == "nn.dropout" else call

    return build
