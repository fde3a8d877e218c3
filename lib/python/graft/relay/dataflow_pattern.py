"""TVM's `relay.dataflow_pattern` on Graft's matcher and rewriter, with one addition: `reuse`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import graft
from graft import Edit, Graph, GraphRef, Match, Module, Node, Outcome
from graft.relay._graphs import Reader, Writer, module_of
from graft.relay._module import IRModule
from graft.relay._patterns import (
    CallPattern,
    ConstantPattern,
    DFPattern,
    ExprPattern,
    FunctionPattern,
    Translation,
    TupleGetItemPattern,
    TuplePattern,
    VarPattern,
    WildcardPattern,
    dominates,
    has_attr,
    has_dtype,
    has_shape,
    has_type,
    is_constant,
    is_expr,
    is_if,
    is_op,
    is_tuple,
    is_tuple_get_item,
    is_var,
    wildcard,
)
from graft.relay.expr import Expr, Function, Var

__all__ = [
    "CallPattern", "ConstantPattern", "DFPattern", "DFPatternCallback", "ExprPattern",
    "FunctionPattern", "TupleGetItemPattern", "TuplePattern", "VarPattern", "WildcardPattern",
    "dominates", "has_attr", "has_dtype",
    "has_shape", "has_type", "is_constant", "is_expr", "is_if", "is_op", "is_tuple",
    "is_tuple_get_item", "is_var", "match", "partition", "rewrite", "wildcard",
]  # fmt: skip

Rewritable = Expr | IRModule | Module
Reuse = Literal["disjoint", "overlapping"]

_MOST_ROUNDS = 100


class DFPatternCallback:
    """Derive from it, set `self.pattern`, and write `callback`."""

    pattern: DFPattern
    # What a callback is given always has its type.
    require_type = False
    rewrite_once = False

    def __init__(self, require_type: bool = False, rewrite_once: bool = False) -> None:
        self.require_type = require_type
        self.rewrite_once = rewrite_once

    def callback(self, pre: Any, post: Any, node_map: Mapping[DFPattern, list[Any]]) -> Expr:
        """Gives what takes the root's place, with the root's type. `post` leaves it."""
        raise NotImplementedError

    def rewrite(self, expr: Rewritable, *, reuse: Reuse = "disjoint") -> Any:
        """See the function `rewrite`."""
        return rewrite(self, expr, reuse=reuse)


class _Copy:
    """A module to work on, and the way back to what the caller gave."""

    def __init__(self, given: Rewritable) -> None:
        self._given = given
        self._params: Sequence[Var] | None = None
        if isinstance(given, Module):
            self.module = given.clone()
        else:
            self.module, self._params = module_of(
                given if isinstance(given, Expr) else given["main"]
            )

    def reader(self) -> Reader:
        reader = Reader(self.module)
        if self._params is not None:
            reader.bind(self._params)
        return reader

    def result(self) -> Rewritable:
        if isinstance(self._given, Module):
            return self.module
        if isinstance(self._given, IRModule):
            return IRModule(self.module)
        main = self.reader().main()
        return main if isinstance(self._given, Function) else main.body


def _stage(edit: Edit, copy: _Copy, reader: Reader, expr: Expr) -> list[graft.Value]:
    graph = edit.graph

    def find_function(function: Function) -> GraphRef:
        for index, each in enumerate(copy.module.graphs):
            if reader.functions.get(each) is function:
                return GraphRef(index)
        raise ValueError("a callback cannot make a function; use partition()")

    def find_input(variable: Var) -> graft.Value:
        for value in graph.inputs:
            if reader.read(value) is variable:
                return value
        raise ValueError(f"%{variable.name_hint} is no parameter of this function")

    return Writer(graph, edit.constant, edit.op, find_function, find_input).write(expr)


def _roots(graph: Graph, pattern: graft.Pattern, reuse: Reuse) -> set[Node]:
    """Relay chooses its sites on the unchanged graph, from the result towards the inputs."""
    roots = set()

    def note(match: Match, _: Edit) -> Outcome:
        roots.add(match.root)
        return graft.accept()

    graft.rewrite(graph, [graft.Rule("Sites", pattern, note)], reuse=reuse, order="consumers_first")
    return roots


def _run_pass(callback: DFPatternCallback, copy: _Copy, graph: Graph, reuse: Reuse) -> int:
    translation = Translation(callback.pattern)
    before = copy.reader()
    roots = _roots(graph, translation.root, reuse)
    for root in roots:
        before.read(root)

    def apply(after: Reader, match: Match, edit: Edit) -> Outcome:
        if match.root not in roots:
            return graft.decline("another site has claimed it")
        old = match[translation.root]
        post = after.read(old)
        result = callback.callback(before.read(old), post, translation.node_map(match, after))
        if not isinstance(result, Expr):
            raise TypeError(f"{type(callback).__name__}.callback returned no expression")
        if result is post:
            return graft.decline("the callback returned post")
        values = _stage(edit, copy, after, result)
        return edit.replace(old, values[0] if len(values) == 1 else values)

    def at_result(index: int) -> graft.Pattern:
        def is_there(bound: Node | graft.Value) -> bool:
            if isinstance(bound, Node):
                return index == 0
            return bound.result_index == index and bound.has_uses

        return translation.root.where("a result in use", is_there)

    # A sweep rewrites an operator once, while each of its projections is a site of its own.
    most = max((len(root.results) for root in roots), default=0)
    commits = 0
    for pattern in [translation.root] if most == 1 else map(at_result, range(most)):
        # All that is upstream of a site is final when its turn comes, so one reader serves a sweep.
        sweep = partial(apply, Reader(copy.module, before))
        commits += graft.rewrite(graph, graft.Rule(type(callback).__name__, pattern, sweep)).commits
    return commits


def rewrite(
    callbacks: DFPatternCallback | Sequence[DFPatternCallback],
    expr: Rewritable,
    mod: object = None,
    *,
    reuse: Reuse = "disjoint",
) -> Any:
    """Runs the callbacks until nothing changes, and gives a rewritten copy of the same kind.

    By default it picks Relay's sites. With `reuse="overlapping"`, matches may share operators.
    """
    active = [callbacks] if isinstance(callbacks, DFPatternCallback) else list(callbacks)
    copy = _Copy(expr)
    graphs = [each for each in copy.module.graphs if "PartitionedFromPattern" not in each.attrs]
    for _ in range(_MOST_ROUNDS):
        busy = [c for c in active if sum(_run_pass(c, copy, graph, reuse) for graph in graphs)]
        if not busy:
            return copy.result()
        active = [each for each in active if not (each.rewrite_once and each in busy)]
    raise RuntimeError(f"{type(busy[0]).__name__} never settles; it may need rewrite_once")


def match(pattern: DFPattern, expr: Expr) -> bool:
    """Whether the pattern fits at the root of `expr`."""
    return pattern.match(expr)


def partition(
    pattern: DFPattern,
    expr: Rewritable,
    attrs: Mapping[str, Any] | None = None,
    check: Callable[[Expr], object] | None = None,
) -> Any:
    """Replaces each match that `check` accepts by a call of a new function, in a copy."""
    if set(attrs or {}) - {"Composite"}:
        raise ValueError("the only attribute that a partition can be given is Composite")
    copy, root = _Copy(expr), Translation(pattern).root
    reader = copy.reader()

    def judge(found: Match) -> Outcome:
        is_wanted = check is None or check(reader.read(found[root]))
        return graft.accept() if is_wanted else graft.decline("the check refused it")

    graft.partition(copy.module, root, (attrs or {}).get("Composite", ""), check=judge)
    return copy.result()
