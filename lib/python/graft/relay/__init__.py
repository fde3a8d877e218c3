"""Enough of TVM's `relay` for the callbacks of `graft.relay.dataflow_pattern`.

Each operator has a builder of its name here or in `nn`: `relay.add(x, y)`, `relay.nn.relu(x)`.
"""

from typing import Any

from graft.relay import _operators, dataflow_pattern, expr, nn, transform
from graft.relay._module import IRModule, fromtext
from graft.relay.expr import (
    Call,
    Constant,
    Expr,
    Function,
    Op,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Var,
    const,
    var,
)

__all__ = [
    "Call", "Constant", "Expr", "Function", "IRModule", "Op", "TensorType", "Tuple",
    "TupleGetItem", "TupleType", "Var", "const", "dataflow_pattern", "expr", "fromtext", "nn",
    "transform", "var",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    return _operators.lookup(name)
