"""Proves that a memory plan loses nothing, by following each byte of the arena through a run."""

from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from harness import Array, unpack

OPS = schema.BuiltinOperator
WIDTHS = {0: 4, 1: 2, 2: 4, 3: 1, 4: 8, 6: 1, 7: 2, 9: 1}  # By the schema's codes.
ELEMENTWISE = """ABS ADD COS DIV ELU EXP HARD_SWISH LEAKY_RELU LOG LOGISTIC MAXIMUM MINIMUM MUL NEG
PRELU QUANTIZE RELU RELU6 RSQRT SIN SQRT SQUARE SQUARED_DIFFERENCE SUB TANH"""


def plan_of(model: Any) -> Array | None:
    for entry in model.metadata or ():
        if entry.name == b"OfflineMemoryAllocation":
            return np.frombuffer(bytes(model.buffers[entry.buffer].data), np.int32)[3:]
    return None


class Run:
    """Each byte that is computed gets a number of its own, which it keeps when it is moved."""

    def __init__(self, model: Any, offsets: Array) -> None:
        self.model, self.graph, self.offsets = model, model.subgraphs[0], offsets
        self.contents: dict[int, Array] = {}
        self.made = 0
        placed = [i for i in range(len(self.graph.tensors)) if offsets[i] >= 0]
        self.arena = np.full(max((self.place(i).stop for i in placed), default=0), -1)

    def shape(self, index: int) -> tuple[int, ...]:
        tensor = self.graph.tensors[index]
        return (*(() if tensor.shape is None else tensor.shape), WIDTHS.get(tensor.type, 0))

    def place(self, index: int) -> slice:
        return slice(self.offsets[index], self.offsets[index] + int(np.prod(self.shape(index))))

    def fresh(self, index: int) -> Array:
        size = int(np.prod(self.shape(index)))
        self.made += size
        return np.arange(self.made - size, self.made).reshape(self.shape(index))

    def write(self, index: int, content: Array) -> None:
        self.contents[index] = content.reshape(self.shape(index))
        if self.offsets[index] >= 0:
            assert self.offsets[index] % 16 == 0
            self.arena[self.place(index)] = content.ravel()

    def check(self, index: int) -> None:
        if index in self.contents and self.offsets[index] >= 0:
            assert (self.arena[self.place(index)] == self.contents[index].ravel()).all(), (
                f"tensor {index} is overwritten"
            )

    def overlap(self, a: int, b: int) -> bool:
        x, y = self.place(a), self.place(b)
        return bool(min(x.start, y.start) >= 0 and x.start < y.stop and y.start < x.stop)

    def moved(self, code: int, op: Any) -> list[Array] | None:
        """The results of an operator that shares memory with an operand, if it only moves bytes."""
        if code in (OPS.CONCATENATION, OPS.PACK):
            parts = [self.contents[i] if i in self.contents else self.fresh(i) for i in op.inputs]
            axis = op.builtinOptions.axis % (len(self.shape(op.outputs[0])) - 1)
            return [np.stack(parts, axis) if code == OPS.PACK else np.concatenate(parts, axis)]
        source = op.inputs[1 if code == OPS.SPLIT else 0]
        if code in (OPS.RESHAPE, OPS.SQUEEZE, OPS.EXPAND_DIMS):
            return [self.contents[source]]
        if code not in (OPS.SLICE, OPS.STRIDED_SLICE, OPS.SPLIT, OPS.SPLIT_V, OPS.UNPACK):
            return None
        # Whether these are the right bytes shows in the outputs on the real runtime.
        whole, start = self.contents[source].ravel(), self.offsets[source]
        return [
            whole[self.place(i).start - start : self.place(i).stop - start]
            if self.overlap(source, i)
            else self.fresh(i)
            for i in op.outputs
        ]

    def step(self, op: Any) -> None:
        entry = self.model.operatorCodes[op.opcodeIndex]
        code = max(entry.builtinCode, entry.deprecatedBuiltinCode)
        inputs = [i for i in (() if op.inputs is None else op.inputs) if i >= 0]
        outputs = () if op.outputs is None else op.outputs
        shared = [(i, o) for i in inputs for o in outputs if self.overlap(i, o)]
        for index in inputs:
            self.check(index)
        moved = self.moved(code, op) if shared else None
        for index, content in zip(outputs, moved or map(self.fresh, outputs), strict=True):
            self.write(index, content)
        for operand, result in shared:
            if moved:
                self.check(operand)
            else:
                assert code in [getattr(OPS, name) for name in ELEMENTWISE.split()]
                assert self.place(operand) == self.place(result)


def check_plan(path: Path) -> bool:
    """Says whether the model has a plan."""
    model = unpack(path)
    offsets = plan_of(model)
    if offsets is None:
        return False
    run = Run(model, offsets)
    for index in run.graph.inputs:
        run.write(index, run.fresh(index))
    for op in run.graph.operators or ():
        run.step(op)
    for index in run.graph.outputs:
        run.check(index)
    return True
