"""A module of Relay's."""

from __future__ import annotations

import graft
from graft.relay._graphs import Reader, module_of
from graft.relay.expr import Expr, Function


class IRModule:
    """Graft's `Module` in Relay's terms. `mod["main"]` can be read and set."""

    def __init__(self, module: graft.Module) -> None:
        if module.dialect != "relay":
            raise ValueError(f"this is a module of {module.dialect}, not of Relay")
        self._reader = Reader(module.clone())

    @staticmethod
    def from_expr(expr: Expr) -> IRModule:
        """Free variables become the parameters of its main function."""
        return IRModule(module_of(expr)[0])

    def to_module(self) -> graft.Module:
        """A copy for the rest of Graft: to optimize, evaluate or save."""
        return module_of(self["main"])[0]

    def astext(self) -> str:
        """As Relay text."""
        return self["main"].astext()

    __str__ = astext

    def __getitem__(self, name: str) -> Function:
        if name == "main":
            return self._reader.main()
        graphs = {graph.name: graph for graph in self._reader.module.graphs}
        return self._reader.function(graphs[name])

    def __setitem__(self, name: str, function: Function) -> None:
        if name != "main":
            raise KeyError("only the main function can be set")
        module, params = module_of(function)
        self._reader = Reader(module)
        self._reader.bind(params)


def fromtext(text: str) -> IRModule:
    """Reads Relay text."""
    return IRModule(graft.load(text.encode()))
