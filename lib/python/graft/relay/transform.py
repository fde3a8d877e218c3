"""The one pass of TVM's that scripts run around a rewrite."""

from collections.abc import Callable

from graft.relay._module import IRModule


def InferType() -> Callable[[IRModule], IRModule]:
    """It has nothing to do, as a module always has its types."""
    return lambda module: module
