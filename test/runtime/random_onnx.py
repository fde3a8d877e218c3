"""Seeded ONNX graphs, judged by ONNX Runtime before and after `--optimize`.

usage: python test/runtime/random_onnx.py FIRST:END

A step only proposes nodes. They are kept if the runtime computes them at both of two input sizes.
Uses on whose shape the runtime and the checker disagree are left out: a PRelu that enlarges, a
backward slice to the largest integer, `ceil_mode` before opset 22, and `keepdims` beside sizes.
"""

import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx_judge import Feeds, assert_same, operators, passes_checker, session

from harness import Array, graft_opt

FLOAT = onnx.TensorProto.FLOAT
# From which opset on an attribute is an operand.
OPERAND_SINCE = {"Slice": 10, "Pad": 11, "Squeeze": 13, "Unsqueeze": 13, "Split": 13}
OPERAND_SINCE |= {"ReduceSum": 13, "ReduceMean": 18, "ReduceMax": 18}


def info(name: str, data: Array | list[Array], shape: Any = None) -> Any:
    if isinstance(data, list):
        return helper.make_tensor_sequence_value_info(name, FLOAT, None)
    code = helper.np_dtype_to_tensor_dtype(data.dtype)
    return helper.make_tensor_value_info(name, code, shape or [None] * data.ndim)


class Graph:
    def __init__(self, seed: int) -> None:
        self.rng, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.opset = self.rng.choice([9, 11, 12, 13, 14, 17, 18, 20, 23])
        self.nodes: list[Any] = []
        self.weights: list[Any] = []
        self.inputs: list[Any] = []
        self.data: list[Feeds] = [{}, {}]  # Of each value, at each size.
        self.floats: list[str] = []
        for name in ("x", "y")[: self.rng.randint(1, 2)]:
            sizes = [self.rng.choice([1, 2, 3, 4, 6]) for _ in range(self.rng.randint(1, 4))]
            others = [self.rng.randint(1, 5) if self.rng.random() < 0.3 else n for n in sizes]
            for data, shape in zip(self.data, (sizes, others), strict=True):
                data[name] = self.numbers.normal(0, 2, shape).astype("f")
            stated = [a if a == b else f"n{a}{b}" for a, b in zip(sizes, others, strict=True)]
            self.inputs.append(info(name, self.data[0][name], stated))
            self.floats.append(name)

    def model(self, nodes: list[Any], inputs: list[Any], outputs: list[Any]) -> Any:
        used = {name for node in nodes for name in node.input}
        weights = [each for each in self.weights if each.name in used]
        graph = helper.make_graph(nodes, "main", inputs, outputs, weights)
        imports = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=imports, ir_version=10)

    def constant(self, data: Any) -> str:
        name = f"c{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(data), name))
        return name

    def ints(self, *numbers: int) -> str:
        return self.constant(np.array(numbers, np.int64))

    def random(self, *shape: int) -> str:
        special = self.rng.choice([None] * 6 + [0, 1, -1, 0.5])
        data = self.numbers.uniform(0.5, 1.5, shape) * self.numbers.choice([-1, 1], shape)
        return self.constant((data if special is None else np.full(shape, special)).astype("f"))

    def add(self, op: str, *operands: str, results: int = 1, **attrs: Any) -> str:
        """Gives one of the results. It raises if the runtime refuses the node."""
        if self.opset >= OPERAND_SINCE.get(op, 99):
            lists = [key for key, value in attrs.items() if isinstance(value, list)]
            operands = (operands[0], *(self.ints(*attrs.pop(key)) for key in lists), *operands[1:])
        names = [f"v{len(self.nodes)}_{i}" for i in range(results)]
        node = helper.make_node(op, operands, names, **attrs)
        given = {name for name in operands if name in self.data[0]}
        inputs = [info(name, self.data[0][name]) for name in given]
        alone = self.model([node], inputs, list(map(helper.make_empty_tensor_value_info, names)))
        runner = session(alone.SerializeToString())
        runs = [runner.run(None, {name: data[name] for name in given}) for data in self.data]
        arrays = [array for run in runs for array in run if not isinstance(array, list)]
        if not all(0 < x.size < 5000 and x.ndim < 6 and (abs(x + 0) < 1e3).all() for x in arrays):
            raise ValueError("its results are of no use")
        for data, run in zip(self.data, runs, strict=True):
            data.update(zip(names, run, strict=True))
        self.nodes.append(node)
        return self.rng.choice(names)

    def shape(self, x: str) -> list[int]:
        return list(self.data[0][x].shape)

    def axis(self, x: str) -> int:
        rank = len(self.shape(x))
        return self.rng.randrange(-rank if self.opset >= 11 else 0, rank)

    def partner(self, x: str) -> str:
        """Another value, or a constant that is likely to broadcast."""
        if self.rng.random() < 0.3:
            return self.rng.choice(self.floats)
        shape = [self.rng.choice([1, n]) for n in self.shape(x)]
        return self.random(*shape[self.rng.randint(0, len(shape)) :])

    def size(self, x: str, axis: int) -> str:
        """As exporters compute it."""
        if self.rng.random() < 0.5:
            return self.add("Gather", self.add("Shape", x), self.ints(axis))
        size = self.add("Gather", self.add("Shape", x), self.constant(np.int64(axis)))
        return self.add("Unsqueeze", size, axes=[0])


STEPS: list[Callable[[Graph, str], str]] = []


def step(function: Callable[[Graph, str], str]) -> Callable[[Graph, str], str]:
    STEPS.append(function)
    return function


@step
def unary(g: Graph, x: str) -> str:
    ops = ["Relu", "Neg", "Abs", "Tanh", "Sigmoid", "Identity", "Dropout", "LeakyRelu", "Erf"]
    return g.add(g.rng.choice(ops), x)


@step
def scale_or_shift(g: Graph, x: str) -> str:
    for _ in range(g.rng.randint(1, 2)):
        x = g.add(g.rng.choice(["Add", "Sub", "Mul"]), *g.rng.sample([x, g.partner(x)], 2))
    return x


@step
def other_binary(g: Graph, x: str) -> str:
    op = g.rng.choice(["Div", "Max", "Min", "PRelu", "Sum"])
    slope = g.random(*g.shape(x)[-1:]) if g.data[1][x].shape == g.data[0][x].shape else g.random()
    return g.add(op, x, {"Div": g.random(), "PRelu": slope}.get(op) or g.partner(x))


@step
def clip(g: Graph, x: str) -> str:
    low, high = g.rng.choice([(0.0, 6.0), (-1.0, 1.0), (0.0, 1.0), (0.5, 3.0)])
    if g.opset < 11:
        return g.add("Clip", x, min=low, max=high)
    bounds = (g.rng.choice([g.constant(np.float32(each))] * 3 + [""]) for each in (low, high))
    return g.add("Clip", x, *bounds)


@step
def transpose(g: Graph, x: str) -> str:
    order = g.rng.sample(range(len(g.shape(x))), len(g.shape(x)))
    x = g.add("Transpose", x, perm=order)
    if g.rng.random() < 0.5:
        return x
    return g.add("Transpose", g.rng.choice(STEPS)(g, x), perm=np.argsort(order).tolist())


@step
def reshape(g: Graph, x: str) -> str:
    shape, source = g.shape(x), g.rng.choice([x, x, x, *g.floats[-2:]])
    axes = g.rng.sample(range(len(shape)), g.rng.randint(0, len(shape)))
    axes = sorted(axes) if g.rng.random() < 0.7 else axes
    parts = [
        g.size(source, axis) if g.rng.random() < 0.6 else g.ints(g.rng.choice([0, shape[axis]]))
        for axis in axes
    ]
    if len(parts) > 1 and g.rng.random() < 0.3:
        parts[-2:] = [g.add("Mul", *parts[-2:])]
    if parts and g.rng.random() < 0.3:
        parts[0] = g.add(g.rng.choice(["Div", "Sub", "Add"]), parts[0], g.ints(g.rng.randint(1, 3)))
    for size in g.rng.choice([[-1], [-1], [-1, 1], [2, -1], []]):
        parts.insert(g.rng.randint(0, len(parts)), g.ints(size))
    return g.add("Reshape", x, g.add("Concat", *parts, axis=0))


@step
def regroup(g: Graph, x: str) -> str:
    op = g.rng.choice(["Squeeze", "Unsqueeze", "Flatten"])
    return g.add(op, x, axis=g.axis(x)) if op == "Flatten" else g.add(op, x, axes=[g.axis(x)])


@step
def cut(g: Graph, x: str) -> str:
    bounds = [0, 0, 1, 2, 3, -1, -2, 2**31 - 1, 2**63 - 1, -(2**63) + 1]
    (start, end), axis = g.rng.choices(bounds, k=2), g.axis(x)
    if g.opset >= 10 and g.rng.random() < 0.3:
        return g.add("Slice", x, g.ints(start), g.size(x, g.axis(x)), g.ints(axis))
    stride = g.rng.choice([1, 1, 2, -1] if end < 2**31 - 1 else [1, 2])
    steps: dict[str, Any] = {"steps": [stride]} if g.opset >= 10 else {}
    return g.add("Slice", x, starts=[start], ends=[end], axes=[axis], **steps)


@step
def gather(g: Graph, x: str) -> str:
    size = g.shape(x)[axis := g.axis(x)]
    picks = [np.arange(size), *(g.numbers.integers(-size, size, n) for n in ((), 1, 2, (2, 1)))]
    return g.add("Gather", x, g.constant(g.rng.choice(picks)), axis=axis)


@step
def split_or_join(g: Graph, x: str) -> str:
    size = g.shape(x)[axis := g.axis(x)]
    if g.rng.random() < 0.5:
        return g.add("Concat", x, *g.rng.choices([x, *g.floats[-3:]], k=2), axis=axis)
    part = g.add("Split", x, results=2, axis=axis, split=[1, size - 1])
    parts = g.rng.sample(list(g.nodes[-1].output), 2)
    return part if g.rng.random() < 0.5 else g.add("Concat", *parts, axis=axis)


@step
def through_sequence(g: Graph, x: str) -> str:
    sizes = g.rng.choice([[], [g.constant(np.int64(2))], [g.ints(1, 2)]])
    keeps = 1 if sizes else g.rng.randint(0, 1)
    parts = g.add("SplitToSequence", x, *sizes, axis=g.axis(x), keepdims=keeps)
    picks = [
        g.add("SequenceAt", parts, g.constant(np.int64(i))) for i in g.rng.sample([0, 1, -1], 2)
    ]
    return g.rng.choice([picks[0], g.add("Add", *picks)])


@step
def repeat(g: Graph, x: str) -> str:
    counts = g.ints(*g.rng.choices([1, 1, 2], k=len(g.shape(x))))
    if g.rng.random() < 0.4:
        return g.add("Tile", x, counts)
    return g.add("Expand", x, g.rng.choice([counts, g.add("Shape", g.rng.choice(g.floats))]))


@step
def pad(g: Graph, x: str) -> str:
    amounts = g.rng.choices([0, 0, 0, 1, 1, -1], k=2 * len(g.shape(x)))
    return g.add("Pad", x, pads=amounts, mode=g.rng.choice(["constant"] * 3 + ["edge"]))


@step
def reduce(g: Graph, x: str) -> str:
    op = g.rng.choice(["ReduceSum", "ReduceMean", "ReduceMax", "Softmax", "LogSoftmax"])
    if "Soft" in op:
        return g.add(op, x, axis=g.axis(x))
    axes: dict[str, Any] = g.rng.choice([{"axes": [g.axis(x)]}] * 4 + [{}])
    return g.add(op, x, keepdims=g.rng.randint(0, 1), **axes)


@step
def product(g: Graph, x: str) -> str:
    depth, width = g.shape(x)[-1], g.rng.randint(1, 3)
    if len(g.shape(x)) != 2 or g.rng.random() < 0.5:
        return g.add("MatMul", x, g.rng.choice([g.random(depth, width), g.partner(x)]))
    flips = g.rng.randint(0, 1)
    weights = g.random(*[depth, width][:: 1 - 2 * flips])
    bias = g.random(*g.rng.choice([[width], [], [1, width]]))
    alpha, beta = g.rng.choices([1.0, 1.0, 0.5], k=2)
    return g.add("Gemm", x, weights, bias, transB=flips, alpha=alpha, beta=beta)


@step
def window(g: Graph, x: str) -> str:
    _, channels, *image = g.shape(x)
    if g.rng.random() < 0.4:
        before, after = (g.rng.choices([0, 1], k=len(image)) for _ in range(2))
        x = g.add("Pad", x, pads=[0, 0, *before, 0, 0, *after])
    size, groups = g.rng.choices([1, 2, 3], k=len(image)), g.rng.choice([1, channels])
    pads = [g.rng.randrange(n) for n in size * 2]
    attrs: dict[str, Any] = g.rng.choice([{}, {"pads": pads}, {"auto_pad": "SAME_UPPER"}])
    attrs |= {"kernel_shape": size, "strides": g.rng.choices([1, 1, 2], k=len(image))}
    op = g.rng.choice(["Conv", "Conv", "ConvTranspose", "MaxPool", "AveragePool"])
    if op == "AveragePool":
        attrs["count_include_pad"] = g.rng.randint(0, 1)
    if "Pool" in op:
        return g.add(op, x, **attrs, **({"ceil_mode": 1} if g.opset > 21 else {}))
    shape = [2 * groups, channels // groups] if op == "Conv" else [channels, 2]
    bias = [g.random(2 * groups)][: g.rng.randint(0, 1)]
    return g.add(op, x, g.random(*shape, *size), *bias, group=groups, **attrs)


@step
def normalize(g: Graph, x: str) -> str:
    channels = g.shape(x)[1]
    variance = g.constant(g.numbers.uniform(0.5, 2, channels).astype("f"))
    return g.add("BatchNormalization", x, *(g.random(channels) for _ in range(3)), variance)


@step
def layer(g: Graph, x: str) -> str:
    made = g.rng.choice([window, window, product])(g, g.rng.choice([x, scale_or_shift(g, x)]))
    return g.rng.choice([normalize, scale_or_shift])(g, made)


@step
def select_by_size(g: Graph, x: str) -> str:
    size = g.size(g.rng.choice(g.floats), 0)
    if g.rng.random() < 0.3:
        return g.add("Mul", x, g.add("Cast", size, to=FLOAT))
    other = g.rng.choice([g.size(x, g.axis(x)), g.ints(g.rng.randint(-1, 3))])
    return g.add("Where", g.add("Equal", size, other), x, g.partner(x))


def make(seed: int) -> tuple[Any, list[Feeds]]:
    g = Graph(seed)
    for _ in range(g.rng.randint(4, 24)):
        x = g.floats[-1] if g.rng.random() < 0.8 else g.rng.choice(g.floats)
        try:
            g.floats.append(g.rng.choice(STEPS)(g, x))
        except Exception:  # Those of ONNX Runtime have no other base class.
            continue
    ends = dict.fromkeys([g.floats[-1], g.rng.choice(g.floats)])
    outputs = [info(name, g.data[0][name]) for name in ends]
    cases = [{each.name: data[each.name] for each in g.inputs} for data in g.data]
    return g.model(g.nodes, g.inputs, outputs), cases


def check(seed: int, folder: Path) -> bool:
    """False if the runtime or the checker refuses the graph as a whole."""
    model, cases = make(seed)
    before, after = folder / "before.onnx", folder / "after.onnx"
    onnx.save(model, before)
    try:
        for feeds in cases:
            session(before).run(None, feeds)
    except Exception:
        return False
    if not passes_checker(before):
        return False
    graft_opt("--input", before, "--output", after, "--optimize")
    assert operators(after).total() <= operators(before).total()
    assert_same(before, after, cases)
    return True


def main() -> int:
    judged, faults = 0, 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(*map(int, sys.argv[1].split(":"))):
            try:
                judged += check(seed, Path(folder))
            except Exception as error:
                faults += 1
                print(f"seed {seed}:", " ".join(str(error).split())[-300:], flush=True)
    print(f"{judged} graphs passed, {faults} failed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
