"""A builder for each operator whose name starts with `nn.`, such as `conv2d` and `relu`."""

from collections.abc import Callable

from graft.relay import _operators
from graft.relay.expr import Call


def __getattr__(name: str) -> Callable[..., Call]:
    return _operators.builder(f"nn.{name}")
