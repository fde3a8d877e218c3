"""Builders for all of Relay's operators, such as `relay.add` and `relay.nn.conv2d`."""

from collections.abc import Callable
from functools import cache
from typing import Any

from graft import Registry
from graft.relay.expr import Call, Expr, Op, Tuple

# The attributes that calls usually give by position.
_POSITIONAL = {
    "cast": "dtype",
    "clip": "a_min a_max",
    "expand_dims": "axis num_newaxis",
    "layout_transform": "src_layout dst_layout",
    "nn.avg_pool2d": "pool_size strides dilation padding",
    "nn.batch_norm": "axis epsilon",
    "nn.conv2d": "strides padding dilation groups channels kernel_size data_layout kernel_layout",
    "nn.dense": "units out_dtype",
    "nn.leaky_relu": "alpha",
    "nn.max_pool2d": "pool_size strides dilation padding",
    "reshape": "newshape",
    "split": "indices_or_sections axis",
    "strided_slice": "begin end strides axes",
    "tile": "reps",
    "transpose": "axes",
    **dict.fromkeys(["max", "mean", "min", "prod", "sum"], "axis keepdims exclude"),
    **dict.fromkeys(
        ["concatenate", "nn.bias_add", "nn.log_softmax", "nn.softmax", "squeeze", "stack"], "axis"
    ),
}
# The order of operands that are given by name.
_OPERANDS = "condition data lhs x a weight rhs y b bias gamma beta moving_mean moving_var"
_PER_AXIS = ("dilation", "kernel_size", "padding", "pool_size", "strides")


@cache
def registered() -> frozenset[str]:
    return frozenset(Registry().ops)


def _is_operand(value: object) -> bool:
    is_tuple = isinstance(value, list | tuple) and any(isinstance(x, Expr) for x in value)
    return is_tuple or isinstance(value, Expr)


def builder(name: str) -> Callable[..., Call]:
    if name not in registered():
        raise AttributeError(f"Relay has no operator {name}")

    def build(*positional: Any, **named: Any) -> Call:
        keys = sorted((k for k, x in named.items() if _is_operand(x)), key=_OPERANDS.split().index)
        operands = [*filter(_is_operand, positional), *(named.pop(key) for key in keys)]
        values = [value for value in positional if not _is_operand(value)]
        known = _POSITIONAL.get(name, "").split()
        if len(values) > len(known):
            raise TypeError(f"give the attributes of {name} by name, and numbers as relay.const()")
        attrs = dict(zip(known, values, strict=False)) | named
        for key in _PER_AXIS if "2d" in name else ():
            if isinstance(attrs.get(key), int):
                attrs[key] = [attrs[key]] * 2
        return Call(Op(name), [x if isinstance(x, Expr) else Tuple(x) for x in operands], attrs)

    return build
