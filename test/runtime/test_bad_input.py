"""Damaged, foreign and extreme files get one line that names the cause, and exit status 1."""

import gzip
import io
import random
import resource
import struct
import zipfile

import flatbuffers
import pytest
from tflite_files import add_metadata, opcode, pack, save, small_model, table

from harness import graft_opt


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))


def refusal(work, path):
    output = work.path(".tflite")
    message = graft_opt("--input", path, "--output", output, "--run", "", status=1).stderr
    assert message.count("\n") == 1, message
    assert not output.exists()
    return message


def blocks(scales):
    details = table("BlockwiseQuantization", scales=scales, zeroPoints=-1)
    return table("QuantizationParameters", detailsType=2, details=details)


@pytest.mark.parametrize(
    ("part", "field", "value", "message"),
    [
        ("model", "version", 4, "schema version 4"),
        ("model", "subgraphs", [], "no subgraph"),
        ("model", "operatorCodes", [table("OperatorCode", builtinCode=999)], "code 999 is newer"),
        ("model", "operatorCodes", [opcode("CUSTOM", customCode=b"DISPATCH_OP")], "precompiled"),
        ("model", "metadata", [table("Metadata", name=b"m", buffer=9)], "no buffer 9"),
        ("model", "metadataBuffer", [-1], "no buffer"),
        ("model", "signatureDefs", [table("SignatureDef", subgraphIndex=1)], "names no subgraph"),
        ("model", "buffers", [table("Buffer"), table("Buffer", offset=64, size=2**63)], "its end"),
        ("graph", "inputs", [4], "tensor 4: there is no such tensor"),
        ("graph", "inputs", [2, 2], "defined twice"),
        ("graph", "outputs", [-1], "tensor -1: there is no such tensor"),
        ("op", "opcodeIndex", 2, "operator 0: there is no operator code 2"),
        ("op", "inputs", [2, -2], "no such tensor"),
        ("op", "inputs", [2], "tfl.add takes 2 operands, not 1"),
        ("op", "inputs", [2, -1], "tfl.add needs operand 1"),
        ("op", "inputs", [2, 0], "used before it is defined"),
        ("op", "outputs", [3, 3], "defined twice"),
        ("op", "intermediates", [7], "no such tensor"),
        ("op", "builtinOptionsType", 250, "table 250 of the union BuiltinOptions is newer"),
        ("op", "builtinOptions", table("AddOptions", fusedActivationFunction=9), "9 of fused_act"),
        ("op", "customOptionsFormat", 1, "format 1 of custom options is newer"),
        ("op", "largeCustomOptionsOffset", 2**40, "beyond its end"),
        ("weights", "buffer", 2, 'tensor 1 "w": there is no buffer 2'),
        ("weights", "shape", [3], "the 8 bytes of its buffer do not hold a f32[3]"),
        ("weights", "shape", [-1], "a constant cannot have the dynamic shape [?]"),
        ("weights", "shape", [-2], "negative"),
        ("weights", "shape", [1] * 65, "rank 65 is beyond the limit of 64"),
        ("weights", "shape", [2**31 - 1] * 3, "more elements than the limit"),
        ("weights", "type", 5, "do not hold a string[2]"),
        ("weights", "type", 99, "element type 99 is newer"),
        ("weights", "isVariable", True, "a variable cannot have data"),
        ("weights", "quantization", table("QuantizationParameters", scale=[1] * 3), "3 scales"),
        ("weights", "quantization", blocks(9), "tensor 9: there is no such tensor"),
        ("weights", "quantization", blocks(1), "in blocks themselves"),
        ("result", "buffer", 1, "a constant cannot be the result"),
        ("result", "quantization", blocks(1), "only a constant can be"),
    ],
)
def test_a_wrong_or_newer_field_is_refused_by_name(work, part, field, value, message):
    model = small_model()
    graph = model.subgraphs[0]
    parts = {
        "model": model,
        "graph": graph,
        "op": graph.operators[0],
        "weights": graph.tensors[1],
        "result": graph.tensors[3],
    }
    setattr(parts[part], field, value)
    assert message in refusal(work, save(work, model))


def test_a_call_to_a_missing_subgraph_is_refused(work):
    model = small_model()
    model.operatorCodes.append(opcode("CALL_ONCE"))
    options = table("CallOnceOptions", initSubgraphIndex=5)
    call = table("Operator", opcodeIndex=2, builtinOptionsType=103, builtinOptions=options)
    model.subgraphs[0].operators.append(call)
    assert "there is no graph 5" in refusal(work, save(work, model))


class TableWithNewField:
    def Pack(self, builder):  # noqa: N802
        builder.StartObject(15)
        builder.PrependInt32Slot(14, 1, 0)
        return builder.EndObject()


def test_a_field_from_a_newer_schema_is_refused_by_name(work):
    model = small_model()
    model.subgraphs[0].operators[0].builtinOptions = TableWithNewField()
    assert "field 14 of the table AddOptions is newer" in refusal(work, save(work, model))
    model = small_model()
    model.subgraphs[0].tensors.append(TableWithNewField())
    assert "field 14 of the table Tensor is newer" in refusal(work, save(work, model))


@pytest.mark.parametrize(
    "name", ["COMPRESSION_METADATA", "LiteRtStamp", "model_control_dependencies"]
)
def test_metadata_that_cannot_be_kept_right_is_refused_by_name(work, name):
    model = small_model()
    add_metadata(model, name, b"\x09 something")
    assert name in refusal(work, save(work, model))


def zipped(prefix=b""):
    stream = io.BytesIO(prefix)
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr("config.json", "{}")
    return stream.getvalue()


def test_a_file_that_is_cut_short_is_refused(work):
    model = pack(small_model())
    whole = zipped(model)
    for size in [*range(8, len(model) - 4, 13), *range(len(model) + 4, len(whole), 13)]:
        assert "cut short" in refusal(work, save(work, whole[:size])), size


def test_damaged_bytes_never_crash_the_tool(work):
    whole = zipped(pack(small_model()))
    rng = random.Random(0)
    statuses = set()
    for _ in range(150):
        data = bytearray(whole)
        data[rng.randrange(8, len(data))] = rng.choice([0, 1, 4, 0x7F, 0x80, 0xFF])
        done = graft_opt("--input", save(work, bytes(data)), "--optimize", status=None)
        statuses.add(done.returncode)
    assert statuses == {0, 1}


@pytest.mark.parametrize(
    ("contents", "what"),
    [
        (b"\x08\x01\x12\x04\x0a\x02\x0a\x00", "SavedModel"),
        (b"\x89HDF\r\n\x1a\n" + bytes(20), "Keras"),
        (zipped(), "zip"),
        (gzip.compress(pack(small_model()), mtime=0), "gzip"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS"),
        (b"\n\n<!DOCTYPE html>\n<html>", "web page"),
        ("graft 1 tflite".encode("utf-16"), "UTF-16"),
        (b'{"layers": []}', ""),
        (b"Some notes on a model.\n", ""),
        (bytes(100), ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_is_called_what_it_is(work, contents, what):
    message = refusal(work, save(work, contents))
    assert "not a model that Graft reads" in message
    assert what in message


def test_an_empty_file_a_missing_one_and_a_folder_are_refused(work):
    assert "empty" in refusal(work, save(work, b""))
    assert "No such file" in refusal(work, work.path(".tflite"))
    assert "Is a directory" in refusal(work, work.folder)


def test_a_small_file_cannot_expand_by_pointing_at_one_table_many_times(work):
    class Repeated:
        offset = None

        def Pack(self, builder: flatbuffers.Builder):  # noqa: N802
            self.offset = self.offset or table("Tensor", name=b"n" * 200_000).Pack(builder)
            return self.offset

    model = small_model()
    model.subgraphs[0].tensors += [Repeated()] * 50_000
    model.subgraphs[0].inputs += range(4, 50_004)
    assert "16 times its size" in refusal(work, save(work, model))


HUGE = "f32[100000,100000]"


@pytest.mark.parametrize(
    "checks",
    [
        [],
        ["--verify", "--interpreter", "builtin"],
        ["--verify-each"],
        ["--constant-propagation-fold-all"],
    ],
)
@pytest.mark.parametrize(
    "line",
    [
        f"%y = tfl.fill(%dims, %one) : {HUGE}",
        f"%y = tfl.broadcast_to(%one, %dims) : {HUGE}",
        f"%r = tfl.add(%x, %one) : {HUGE}\n%y = tfl.relu(%r) : {HUGE}",
        f"%y = tfl.tile(%cell, %dims) : {HUGE}",
        "%s = tfl.sparse_constant(%bytes) {traversal_order = [0, 1], dim_metadata = [100000, 100000]}"
        f" : {HUGE}\n%y = tfl.densify(%s) : {HUGE}",
    ],
    ids=["fill", "broadcast", "activation", "tile", "sparse"],
)
def test_huge_declared_tensors_are_never_allocated(work, line, checks):
    path = work.model(f"""graph @main(%x: {HUGE}) {{
        %dims = constant i32[2] [100000, 100000]
        %one = constant f32[] [1]
        %cell = constant f32[1,1] [1]
        %bytes = constant u8[4] {list(struct.pack("<f", 1))}
        {line}
        return %y
    }}""")
    output = work.path(".tflite")
    graft_opt("--input", path, "--output", output, "--optimize", *checks, preexec_fn=limit_memory)
    assert output.stat().st_size < 2000


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%y = nn.relu(%x) : f32[2]", '"nn.relu" is not an operator of TFLite'),
        ("%y = tfl.softmax(%x) {bta = 1.0} : f32[2]", 'no place for the attribute "bta"'),
        ('%y = tfl.add(%x, %x) {fused_activation_function = "relu"} : f32[2]', 'cannot be "relu"'),
        ("%y = tfl.pack(%x) {axis = 9999999999} : f32[1,2]", "axis cannot be 9999999999"),
        ("%y = tfl.while(%x) : f32[2]", "subgraph_index cannot be none"),
        ("%y = tfl.neg(%x) : unknown[2]", "cannot hold the type unknown[2]"),
        ("%y = tfl.neg(%x) : f32[9999999999]", "cannot hold the type"),
        ('%y = constant f32[2] opaque "w"', "is not at hand"),
    ],
)
def test_a_module_that_no_file_can_hold_is_refused(work, line, message):
    source = work.source(f"graph @main(%x: f32[2]) {{\n{line}\nreturn %y }}")
    assert message in refusal(work, source)
