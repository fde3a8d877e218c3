"""Makes .tflite files with LiteRT's own schema, and reduces files to what they mean."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from harness import Workspace, unpack


def table(kind: str, /, **fields: object) -> Any:
    """A table of the schema, such as table("Tensor", shape=[2])."""
    made = getattr(schema, kind + "T")()
    for key, value in fields.items():
        assert hasattr(made, key), f"{kind} has no {key}"
        setattr(made, key, value)
    return made


def opcode(name: str, **fields: object) -> Any:
    code = getattr(schema.BuiltinOperator, name)
    return table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127), **fields)


def add_buffer(model: Any, data: bytes) -> int:
    model.buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
    return len(model.buffers) - 1


def add_metadata(model: Any, name: str, data: bytes) -> None:
    entry = table("Metadata", name=name.encode(), buffer=add_buffer(model, data))
    model.metadata = [*(model.metadata or []), entry]


def small_model() -> Any:
    """y = neg(x + w), with the tensors in an order that the writer would not choose."""
    names = [b"y", b"w", b"x", b"sum"]
    graph = table(
        "SubGraph",
        name=b"main",
        tensors=[table("Tensor", name=name, shape=[2]) for name in names],
        inputs=[2],
        outputs=[0],
        operators=[
            table(
                "Operator",
                inputs=[2, 1],
                outputs=[3],
                builtinOptionsType=schema.BuiltinOptions.AddOptions,
                builtinOptions=table("AddOptions"),
            ),
            table("Operator", opcodeIndex=1, inputs=[3], outputs=[0]),
        ],
    )
    codes = [opcode("ADD"), opcode("NEG")]
    model = table(
        "Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=[table("Buffer")]
    )
    graph.tensors[1].buffer = add_buffer(model, np.array([1, 2], np.float32).tobytes())
    return model


def pack(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def save(work: Workspace, contents: Any) -> Path:
    """A file with these bytes, or with this model."""
    path = work.path(".tflite")
    path.write_bytes(contents if isinstance(contents, bytes) else pack(contents))
    return path


def plain(value: Any) -> Any:
    """Tables as dictionaries and vectors as lists, without the fields that say nothing."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, list):
        return [plain(item) for item in value]
    if not hasattr(value, "__dict__"):
        return value
    fields = {key: plain(item) for key, item in vars(value).items()}
    return {key: item for key, item in fields.items() if item not in (None, [], {}, b"", 0)}


class Meaning:
    """A file without its numbering and layout. Two that mean the same have equal `parts`."""

    def __init__(self, path: Path) -> None:
        self.file = path.read_bytes()
        self.model = unpack(path)
        self.metadata = {m.name.decode(): self.data(m.buffer) for m in self.model.metadata or []}
        self.parts = {
            "description": self.model.description,
            "graphs": [self.graph(graph) for graph in self.model.subgraphs],
            "signatures": [self.signature(entry) for entry in self.model.signatureDefs or []],
            "unnamed": [self.data(index) for index in plain(self.model.metadataBuffer) or []],
            "groups": plain(self.model.externalBufferGroups),
            "external": plain(self.model.externalBuffers),
        }

    def data(self, index: int) -> bytes:
        buffer = self.model.buffers[index]
        if buffer.offset > 1:
            return self.file[buffer.offset : buffer.offset + buffer.size]
        return b"" if buffer.data is None else bytes(buffer.data)

    def tensor(self, graph: Any, index: int) -> dict[str, Any]:
        if index == -1:
            return {}
        tensor = graph.tensors[index]
        fields: dict[str, Any] = plain(tensor) | {"buffer": self.data(tensor.buffer)}
        fields["hasRank"] = bool(tensor.hasRank or fields.get("shape") or fields["buffer"])
        signature = fields.pop("shapeSignature", [])
        fields["free"] = [axis for axis, size in enumerate(signature) if size == -1]
        details = tensor.quantization and tensor.quantization.details
        if hasattr(details, "scales"):
            for key in ("scales", "zeroPoints"):
                fields["quantization"]["details"][key] = self.tensor(graph, getattr(details, key))
        return fields

    def tensors(self, graph: Any, indices: Sequence[int] | None) -> list[Any]:
        return [self.tensor(graph, index) for index in plain(indices) or []]

    def operator(self, graph: Any, op: Any) -> dict[str, Any]:
        code = self.model.operatorCodes[op.opcodeIndex]
        start, size = op.largeCustomOptionsOffset, op.largeCustomOptionsSize
        return {
            "code": (max(code.builtinCode, code.deprecatedBuiltinCode), code.customCode or None),
            "version": code.version,
            "options": plain(op.builtinOptions or op.builtinOptions2) or {},
            "custom": self.file[start : start + size] or bytes(plain(op.customOptions) or []),
            "mutating": plain(op.mutatingVariableInputs) or [],
            "debug": op.debugMetadataIndex,
            "tensors": [
                self.tensors(graph, ids) for ids in (op.inputs, op.outputs, op.intermediates)
            ],
        }

    def graph(self, graph: Any) -> list[Any]:
        return [
            (graph.name or b"", graph.debugMetadataIndex),
            self.tensors(graph, graph.inputs),
            self.tensors(graph, graph.outputs),
            *(self.operator(graph, op) for op in graph.operators or []),
        ]

    def signature(self, entry: Any) -> list[Any]:
        graph = self.model.subgraphs[entry.subgraphIndex]
        sides = [
            [(item.name, self.tensor(graph, item.tensorIndex)) for item in side or []]
            for side in (entry.inputs, entry.outputs)
        ]
        return [entry.signatureKey, entry.subgraphIndex, *sides]


def round_trip(work: Workspace, path: Path) -> Path:
    """Rewrites a file with no pass. A second time, or by the text form, gives the same bytes."""
    once = work.run(path, "")
    log = work.log
    assert work.run(once, "").read_bytes() == once.read_bytes(), "not a fixed point"
    text = work.run(path, "", suffix=".graft")
    assert work.run(text, "").read_bytes() == once.read_bytes(), "changed by the text form"
    work.log = log
    return once
