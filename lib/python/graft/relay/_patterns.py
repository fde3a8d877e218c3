"""Relay's patterns, and their translation into Graft's."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import graft
from graft import Node, Pattern, Trait
from graft.relay._graphs import TAKE_A_TUPLE, Reader, graft_type, module_of
from graft.relay._operators import REDUCTIONS, registered
from graft.relay.expr import Call, Constant, Expr, Op, TensorType, Tuple

if TYPE_CHECKING:
    from graft.relay.dataflow_pattern import Rewritable


class Translation:
    """Graft's form of one pattern, which knows that of each part."""

    def __init__(self, root: DFPattern) -> None:
        self.parts: dict[DFPattern, Pattern] = {}
        self.callees: dict[DFPattern, DFPattern] = {}
        self.paths: set[DFPattern] = set()
        self.root = self.of(root)

    def of(self, pattern: DFPattern) -> Pattern:
        if pattern not in self.parts:
            self.parts[pattern] = pattern._as_value(self)
        return self.parts[pattern]

    def of_path(self, path: DFPattern) -> Pattern:
        before = set(self.parts)
        result = self.of(path)
        self.paths |= self.parts.keys() - before
        return result

    def node_map(self, match: graft.Match, reader: Reader) -> dict[DFPattern, list[Any]]:
        found: dict[DFPattern, list[Any]] = {}
        for pattern, part in self.parts.items():
            if pattern in self.paths:
                found[pattern] = [reader.read(value) for value in match.all(part)]
            elif match.has(part) and isinstance(bound := match[part], list):
                found[pattern] = [Tuple([reader.read(value) for value in bound])]
            elif match.has(part):
                found[pattern] = [reader.read(bound)]
        for call, callee in self.callees.items():
            ops = [each.op for each in found.get(call, []) if isinstance(each, Call)]
            found.setdefault(callee, ops)
        return {pattern: nodes for pattern, nodes in found.items() if nodes}


def _no_callee(_: Translation, __: Sequence[Pattern]) -> Pattern:
    raise TypeError("only an operator, a function or a wildcard can be called")


def _no_value(_: Translation) -> Pattern:
    raise TypeError("an operator or a function is no value: call the pattern")


class DFPattern:
    """A pattern. One that is used twice must meet the same expression both times."""

    # For `is_op`, and for `wildcard`.
    _op = ""
    _is_wildcard = False

    def __init__(
        self,
        as_value: Callable[[Translation], Pattern] = _no_value,
        as_callee: Callable[[Translation, Sequence[Pattern]], Pattern] = _no_callee,
    ) -> None:
        self._as_value, self._as_callee = as_value, as_callee

    def __call__(self, *args: DFPattern | None) -> DFPattern:
        """A call with these operands, or for None with any."""

        def translate(t: Translation) -> Pattern:
            first = args[0] if args else None
            if self._op in TAKE_A_TUPLE and first and first._is_wildcard:
                t.parts.setdefault(first, graft.variadic())
            t.callees[call] = self
            return self._as_callee(t, [t.of(x) if x else graft.variadic() for x in args])

        call = DFPattern(translate)
        return call

    def __or__(self, other: DFPattern) -> DFPattern:
        return DFPattern(
            lambda t: t.of(self) | t.of(other),
            lambda t, args: self._as_callee(t, args) | other._as_callee(t, args),
        )

    def __add__(self, other: DFPattern) -> DFPattern:
        return is_op("add")(self, other)

    def __sub__(self, other: DFPattern) -> DFPattern:
        return is_op("subtract")(self, other)

    def __mul__(self, other: DFPattern) -> DFPattern:
        return is_op("multiply")(self, other)

    def __truediv__(self, other: DFPattern) -> DFPattern:
        return is_op("divide")(self, other)

    def optional(self, option_constructor: Callable[[DFPattern], DFPattern]) -> DFPattern:
        return self | option_constructor(self)

    def has_attr(self, attrs: Mapping[str, Any]) -> DFPattern:
        """Those of a call; on a callee, those of its function, or `TOpPattern`."""

        def of_callee(t: Translation, args: Sequence[Pattern]) -> Pattern:
            rest, call = dict(attrs), self._as_callee(t, args)
            if (kind := rest.pop("TOpPattern", None)) is not None:
                call = call.where(f"of the kind {kind}", lambda node: _op_kind(node) == kind)
            return call.has_attr(rest) if rest else call

        return DFPattern(lambda t: t.of(self).has_attr(attrs), of_callee)

    def has_type(self, ttype: TensorType) -> DFPattern:
        return DFPattern(lambda t: t.of(self).has_type(graft_type(ttype)))

    def has_dtype(self, dtype: str) -> DFPattern:
        return DFPattern(lambda t: t.of(self).has_dtype(dtype))

    def has_shape(self, shape: Sequence[int | None]) -> DFPattern:
        return DFPattern(lambda t: t.of(self).has_shape(shape))

    def dominates(self, parent: DFPattern, path: DFPattern | None = None) -> DFPattern:
        return dominates(parent, path or wildcard(), self)

    def match(self, expr: Expr) -> bool:
        """Whether the pattern fits at the root of `expr`."""
        source = expr._source
        if source is None or not source.is_alive:
            outputs = module_of(expr)[0].graph().outputs
            if isinstance(expr, Tuple):
                raise TypeError("a tuple can be matched only as the operand of a call")
            source = outputs[0].value.node if isinstance(expr, Call) else outputs[0].value
        root = Translation(self).root
        node = source if isinstance(source, Node) else source.node
        if len(node.results) > 1:
            root = root.where("that expression", lambda bound: bound == source)
        return graft.match_at(node, root, allow_outside_users=True) is not None

    def partition(
        self,
        expr: Rewritable,
        attrs: Mapping[str, Any] | None = None,
        check: Callable[[Expr], object] | None = None,
    ) -> Any:
        """See the function `partition`."""
        from graft.relay.dataflow_pattern import partition

        return partition(self, expr, attrs, check)


def _op_kind(node: Node) -> int:
    """TVM's number: 0 is elementwise, 1 broadcasts, 2 moves data, 3 reduces, 4 is a layer."""
    if node.op in REDUCTIONS:
        return 3
    if node.op.startswith(("nn.conv", "nn.dense", "nn.batch_matmul")) or "_pool" in node.op:
        return 4
    if node.has(Trait.ELEMENTWISE):
        return int(len(node.operands) > 1)
    return 2 if node.has(Trait.MOVES_DATA) else 8


def wildcard() -> DFPattern:
    """Any value, or any callee."""
    pattern = DFPattern(lambda _: graft.wildcard(), lambda _, args: graft.is_op()(*args))
    pattern._is_wildcard = True
    return pattern


def is_var(name: str = "") -> DFPattern:
    """A variable; with a name, only that one."""
    return DFPattern(lambda _: graft.is_var(name))


def is_constant() -> DFPattern:
    """A constant of any shape."""
    return DFPattern(lambda _: graft.is_constant())


def is_expr(expr: Expr | Op) -> DFPattern:
    """An expression that is computed as this one is."""
    if isinstance(expr, Op):
        return is_op(expr.name)
    if isinstance(expr, Constant):
        return DFPattern(lambda _: graft.is_expr(expr.data))
    return DFPattern(lambda _: graft.is_expr(module_of(expr)[0].graph().outputs[0].value))


def is_op(op_name: str) -> DFPattern:
    """The operator. Call the pattern to match a use of it."""
    if op_name not in registered():
        raise ValueError(f"Relay has no operator {op_name}")
    pattern = DFPattern(as_callee=lambda _, args: graft.is_op(op_name)(*args))
    pattern._op = op_name
    return pattern


def is_tuple(fields: Sequence[DFPattern] | None) -> DFPattern:
    """The tuple that a call takes, with these fields or with any."""
    return DFPattern(lambda t: graft.is_tuple(None if fields is None else [*map(t.of, fields)]))


def is_tuple_get_item(tuple_value: DFPattern, index: int | None = None) -> DFPattern:
    """That result of a call, or any of its results."""
    return DFPattern(lambda t: graft.is_tuple_get_item(t.of(tuple_value), index))


def is_if(cond: DFPattern, true_branch: DFPattern, false_branch: DFPattern) -> DFPattern:
    """A conditional. What its branches bind is not in `node_map`."""
    return DFPattern(lambda t: graft.is_if(t.of(cond), t.of(true_branch), t.of(false_branch)))


def FunctionPattern(params: Sequence[DFPattern] | None, body: DFPattern) -> DFPattern:
    """A callee with so many parameters, or any. What its body binds is not in `node_map`."""

    def translate(_: Translation, args: Sequence[Pattern]) -> Pattern:
        call = graft.is_call(Translation(body).root)(*args)
        if params is None:
            return call
        return call.where("of so many operands", lambda node: len(node.operands) == len(params))

    return DFPattern(as_callee=translate)


def dominates(parent: DFPattern, path: DFPattern, child: DFPattern) -> DFPattern:
    """A region that fans out from `parent`, runs through `path`, and joins again at `child`."""

    def translate(t: Translation) -> Pattern:
        start, end = t.of(parent), t.of(child)
        return graft.dominates(start, t.of_path(path), end)

    return DFPattern(translate)


def has_type(ttype: TensorType, pattern: DFPattern | None = None) -> DFPattern:
    """`pattern`, or any value, of that type."""
    return (pattern or wildcard()).has_type(ttype)


def has_dtype(dtype: str, pattern: DFPattern | None = None) -> DFPattern:
    """`pattern`, or any value, of that element type."""
    return (pattern or wildcard()).has_dtype(dtype)


def has_shape(shape: Sequence[int | None], pattern: DFPattern | None = None) -> DFPattern:
    """`pattern`, or any value, of that shape."""
    return (pattern or wildcard()).has_shape(shape)


def has_attr(attrs: Mapping[str, Any], pattern: DFPattern | None = None) -> DFPattern:
    """`pattern`, or anything, with those attributes."""
    return (pattern or wildcard()).has_attr(attrs)


def CallPattern(op: DFPattern, args: Sequence[DFPattern] | None) -> DFPattern:
    """The same as calling `op`."""
    return op(None) if args is None else op(*args)


ConstantPattern, ExprPattern, TuplePattern = is_constant, is_expr, is_tuple
TupleGetItemPattern, VarPattern, WildcardPattern = is_tuple_get_item, is_var, wildcard
