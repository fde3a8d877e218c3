"""A builder for each operator whose name starts with `nn.`, such as `conv2d` and `relu`."""

from typing import Any

from graft.relay import _operators


def __getattr__(name: str) -> Any:
    return _operators.lookup(name, "nn.")
