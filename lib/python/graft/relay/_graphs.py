"""Expressions from Graft's graphs, and graphs from expressions. Neither recurses along a chain."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import graft
from graft import Graph, GraphRef, Module, Node, Value
from graft._core import defaults_of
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
)

# Their operands are the fields of one tuple in Relay.
TAKE_A_TUPLE = ("concatenate", "stack", "einsum", "meshgrid", "adv_index")

_Key = TypeVar("_Key")
_Made = TypeVar("_Made")


def _bottom_up(
    root: _Key,
    made: dict[_Key, _Made],
    parts: Callable[[_Key], Sequence[_Key]],
    make: Callable[[_Key], _Made],
) -> _Made:
    """Makes each part before its whole, from left to right."""
    stack = [(root, False)]
    while stack:
        key, is_ready = stack.pop()
        if key in made:
            continue
        if is_ready:
            made[key] = make(key)
        else:
            stack += [(key, True), *((part, False) for part in reversed(parts(key)))]
    return made[root]


def _relay_type(value: Value) -> TensorType:
    return TensorType(value.shape, str(value.dtype))


def graft_type(type_: TensorType | None) -> graft.Type:
    return graft.Type(type_.dtype, type_.shape) if type_ else graft.Type("float32", None)


def _flat(args: Iterable[Expr]) -> list[Expr]:
    return [field for arg in args for field in (arg.fields if isinstance(arg, Tuple) else [arg])]


class Reader:
    """Gives one expression for each node. Those of `earlier` serve again where they still hold."""

    def __init__(self, module: Module, earlier: Reader | None = None) -> None:
        self.module = module
        self._earlier = earlier._nodes if earlier else {}
        self._nodes: dict[Node, Expr] = {}
        self._items: dict[tuple[Expr, int], Expr] = earlier._items if earlier else {}
        self.functions: dict[Graph, Function] = earlier.functions if earlier else {}

    def bind(self, params: Sequence[Var]) -> None:
        """Lets these stand for the inputs of the main graph."""
        inputs = self.module.graph().inputs
        self._nodes.update((value.node, param) for value, param in zip(inputs, params, strict=True))

    def read(self, handle: Node | Value) -> Expr:
        node = handle.node if isinstance(handle, Value) else handle
        whole = _bottom_up(
            node, self._nodes, lambda n: [x.node for x in n.operands if x], self._make
        )
        if isinstance(handle, Node) or isinstance(whole._type, TensorType):
            return whole
        key = (whole, handle.result_index)
        if key not in self._items:
            item = self._items[key] = TupleGetItem(*key)
            item._type, item._source = _relay_type(handle), handle
        return self._items[key]

    def function(self, graph: Graph) -> Function:
        if graph not in self.functions:
            params: list[Any] = [self.read(value) for value in graph.inputs]
            # It is listed before its body is read, which may call it.
            attrs = {key: value for key, value in graph.attrs.items() if value != ""}
            function = self.functions[graph] = Function(params, Expr(), attrs=attrs)
            results = [self.read(output.value) for output in graph.outputs]
            function.body = results[0] if len(results) == 1 else Tuple(results)
            function.ret_type = function.body._type
        return self.functions[graph]

    def main(self) -> Function:
        function = self.function(self.module.graph())
        function._module = self.module
        if not isinstance(function.body, Var):
            function.body._whole = function
        return function

    def _make(self, node: Node) -> Expr:
        operands = [self.read(value) for value in node.operands if value]
        old = self._earlier.get(node)
        if old is not None and (not isinstance(old, Call) or _flat(old.args) == operands):
            return old
        first = node.result()
        made: Expr
        if first.is_input:
            made = Var(first.name, _relay_type(first))
        elif first.is_constant:
            made = Constant(first.constant)
        else:
            attrs = {key: self._attr(x) for key, x in (defaults_of(node) | node.attrs).items()}
            callee = cast("Function", attrs.pop("callee")) if node.op == "call" else Op(node.op)
            made = Call(callee, [Tuple(operands)] if node.op in TAKE_A_TUPLE else operands, attrs)
        types = tuple(map(_relay_type, node.results))
        made._type = types[0] if len(types) == 1 else TupleType(types)
        made._source = node
        return made

    def _attr(self, value: object) -> object:
        if isinstance(value, GraphRef):
            return self.function(self.module.graph(value.index))
        return value


class Writer:
    """Gives the values of expressions in one graph, and makes those that it lacks."""

    def __init__(
        self,
        graph: Graph,
        add_constant: Callable[[Any], Value],
        add_node: Callable[[str, list[Value], Mapping[str, Any]], Node],
        add_function: Callable[[Function], GraphRef],
        add_input: Callable[[Var], Value],
    ) -> None:
        self._graph = graph
        self._add_constant, self._add_node = add_constant, add_node
        self._add_function, self._add_input = add_function, add_input
        self._values: dict[Expr, list[Value]] = {}

    def write(self, expr: Expr) -> list[Value]:
        return _bottom_up(expr, self._values, self._parts, self._make)

    def _present(self, expr: Expr) -> list[Value]:
        source = expr._source
        if source is None or not source.is_alive or source.graph != self._graph:
            return []
        return source.results if isinstance(source, Node) else [source]

    def _parts(self, expr: Expr) -> Sequence[Expr]:
        if self._present(expr):
            return []
        if isinstance(expr, TupleGetItem):
            return [expr.tuple_value]
        return (
            expr.args if isinstance(expr, Call) else expr.fields if isinstance(expr, Tuple) else []
        )

    def _make(self, expr: Expr) -> list[Value]:
        if present := self._present(expr):
            return present
        operands = [value for part in self._parts(expr) for value in self._values[part]]
        match expr:
            case Var():
                return [self._add_input(expr)]
            case Constant():
                return [self._add_constant(expr.data)]
            case Tuple():
                return operands
            case TupleGetItem(tuple_value=Tuple() as whole):
                return self._values[whole.fields[expr.index]]
            case TupleGetItem():
                return [operands[expr.index]]
            case Call(op=Op() as op):
                return self._add_node(op.name, operands, self._attrs(expr.attrs)).results
            case Call():
                return self._add_node("call", operands, self._attrs({"callee": expr.op})).results
        raise TypeError(f"a {type(expr).__name__} cannot be used as a value")

    def _attrs(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        given = ((key, value) for key, value in attrs.items() if value is not None)
        return {key: self._add_function(x) if isinstance(x, Function) else x for key, x in given}


def module_of(expr: Expr) -> tuple[Module, Sequence[Var]]:
    """A new module whose main graph is the expression, and the variables that are its inputs."""
    function = expr if isinstance(expr, Function) else None
    body = function.body if function else expr
    whole = function if function and function._module else body._whole
    is_whole = whole and (not function or function.params == whole.params)
    if whole and whole._module and is_whole:
        return whole._module.clone(), whole.params

    module = Module("relay")
    written: dict[Function, GraphRef] = {}

    def add_graph(name: str, params: Sequence[Var], result: Expr, attrs: Any) -> list[Var]:
        graph, inputs = module.add_graph(name, attrs), []

        def add_input(variable: Var) -> Value:
            inputs.append(variable)
            return graph.add_input(graft_type(variable.type_annotation), variable.name_hint)

        writer = Writer(graph, graph.add_constant, graph.add_node, add_function, add_input)
        for param in params:
            writer.write(param)
        for value in writer.write(result):
            graph.add_output(value, "")
        return inputs

    def add_function(callee: Function) -> GraphRef:
        if callee not in written:
            written[callee] = GraphRef(len(module.graphs))
            if len(add_graph("", callee.params, callee.body, callee.attrs)) > len(callee.params):
                raise ValueError("a function uses a variable that is none of its parameters")
        return written[callee]

    params, attrs = (function.params, function.attrs) if function else ((), {})
    return module, add_graph("main", params, body, attrs)
