"""What a .tflite file holds survives reading and writing, or goes with a warning."""

import io
import struct
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_files import (
    Meaning,
    add_buffer,
    add_metadata,
    opcode,
    pack,
    round_trip,
    save,
    small_model,
    table,
)

from harness import LiteRt, assert_same, graft_opt, kernels_that_run, operators, unpack

PLAN = "OfflineMemoryAllocation"


def archive_of(path):
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def planned_offsets(path):
    meaning = Meaning(path)
    words = np.frombuffer(meaning.metadata[PLAN], np.int32)
    names = [tensor.name for graph in meaning.model.subgraphs for tensor in graph.tensors]
    assert words[2] == len(names)
    return {name: offset for name, offset in zip(names, words[3:], strict=True) if offset != -1}


def test_real_models_survive(work, corpus_model):
    after = round_trip(work, corpus_model)
    old, new = Meaning(corpus_model), Meaning(after)
    if "signature" in work.log:
        old.parts["signatures"] = new.parts["signatures"]
    else:
        assert "warning" not in work.log
    assert "note" not in work.log
    assert new.parts == old.parts
    if PLAN in old.metadata:
        assert planned_offsets(after) == planned_offsets(corpus_model)
        old.metadata[PLAN] = new.metadata[PLAN]
    assert new.metadata == old.metadata
    assert archive_of(after) == archive_of(corpus_model)
    if kernels := kernels_that_run(corpus_model):
        assert_same(corpus_model, after, kernels=kernels, runs=1)


def with_everything():
    """A model with each feature that the real ones at hand may lack."""
    model = small_model()
    graph = model.subgraphs[0]
    types = schema.TensorType

    def tensor(data=None, **fields):
        buffer = 0 if data is None else add_buffer(model, data)
        name = f"t{len(graph.tensors)}".encode()
        graph.tensors.append(table("Tensor", name=name, buffer=buffer, **fields))
        return len(graph.tensors) - 1

    def quantized(kind, **fields):
        details = getattr(schema.QuantizationDetails, kind)
        return table("QuantizationParameters", detailsType=details, details=table(kind, **fields))

    def compressed(kind, segments, indices):
        tag = getattr(schema.SparseIndexVector, kind)
        return table(
            "DimensionMetadata",
            format=1,
            arraySegmentsType=tag,
            arraySegments=table(kind, values=segments),
            arrayIndicesType=tag,
            arrayIndices=table(kind, values=indices),
        )

    scales = tensor(bytes(4), shape=[2], type=types.FLOAT16)
    zeros = tensor(shape=[2], type=types.INT8, externalBuffer=2**31 + 5)
    ranged = table(
        "QuantizationParameters",
        min=[-1.5], max=[2.5], scale=[0.5], zeroPoint=[3], quantizedDimension=1,
    )  # fmt: skip
    blocks = {"scales": scales, "blockSize": 2}
    details = [
        quantized("BlockwiseQuantization", zeroPoints=-1, blockShape=[1, 2], **blocks),
        quantized("MultiAxisQuantization", zeroPoints=zeros, quantizedDimensions=[1], **blocks),
        quantized("CustomQuantization", custom=[1, 2, 3]),
    ]
    levels = [
        [table("DimensionMetadata", denseSize=2), compressed(kind, [0, 1, 1], [1])]
        for kind in ("Int32Vector", "Uint16Vector", "Uint8Vector")
    ]
    sparsities = [table("SparsityParameters", traversalOrder=[0, 1], dimMetadata=m) for m in levels]
    variant = table("VariantSubType", shape=[3], type=types.INT16, hasRank=True)
    operands = [
        *(tensor(b"ab", shape=[2, 2], type=types.INT4, quantization=q) for q in details),
        *(tensor(b"abcd", shape=[2, 2], sparsity=sparsity) for sparsity in sparsities),
        *(tensor(shape=[1], type=code) for code in range(types.FLOAT8_E5M2 + 1)),
        -1,
        tensor(shape=[1, 2], type=types.INT8, isVariable=True, quantization=ranged),
        tensor(shape=[0, 2]),
        tensor(shape=[5, 2], shapeSignature=[-1, 2]),
        tensor(shape=[], hasRank=True),
        tensor(shape=[], type=types.VARIANT, variantTensors=[variant]),
        tensor(struct.pack("<3i", 1, 12, 14) + b"hi", shape=[1], type=types.STRING),
    ]
    for version in (1, 4):
        model.operatorCodes.append(opcode("CUSTOM", customCode=b'odd "\xff', version=version))
        graph.operators.append(
            table(
                "Operator",
                opcodeIndex=len(model.operatorCodes) - 1,
                inputs=operands,
                outputs=[tensor(shape=[1]), tensor(shape=[])],
                intermediates=[tensor(shape=[1, 1], type=types.INT16, quantization=ranged)],
                mutatingVariableInputs=[i % 2 == 0 for i in operands],
                customOptions=list(range(256)) * 5 * version,
                debugMetadataIndex=version - 1,
            )
        )
    graph.debugMetadataIndex = 3
    model.description = b"line\nbreak"
    model.metadataBuffer = [add_buffer(model, b"old style")]
    model.externalBufferGroups = [table("ExternalBufferGroup", name=b"weights.bin")]
    model.externalBuffers = [
        table("ExternalBuffer", id=2**31 + 5, offset=2**33, length=2, packing=b"p")
    ]
    add_metadata(model, "mine", b"\0\1\2")
    return model


@pytest.mark.parametrize("outside", [False, True])
def test_rare_features_survive_in_both_layouts(work, outside):
    model = with_everything()
    if outside:
        add_metadata(model, "buffer_location", b"outside flatbuffers")
    before = save(work, model)
    after = round_trip(work, before)
    old, new = Meaning(before), Meaning(after)
    assert (new.parts, new.metadata) == (old.parts, old.metadata)
    assert any(buffer.offset > 1 for buffer in new.model.buffers) == outside
    assert (new.model.subgraphs[0].operators[-1].largeCustomOptionsSize > 0) == outside


@pytest.mark.parametrize("layout", ["", "module {buffers_after_flatbuffer = true}"])
def test_weights_are_aligned_and_the_runtime_finds_them(work, layout):
    path = work.model(f"""{layout}
        graph @main(%x: f32[3]) {{
          %a = constant f32[3] [101, 102, 103]
          %b = constant f32[] [107]
          %sum = tfl.add(%x, %a) : f32[3]
          %y = tfl.mul(%sum, %b) : f32[3]
          return %y
        }}""")
    for value in (101, 107):
        assert path.read_bytes().index(struct.pack("<f", value)) % 16 == 0
    (y,) = LiteRt(path)([np.zeros(3, np.float32)])
    assert y.tolist() == [101 * 107, 102 * 107, 103 * 107]


def test_shared_buffers_stay_shared_except_with_an_output(work):
    model = small_model()
    graph = model.subgraphs[0]
    graph.tensors += [
        table("Tensor", name=b"first", shape=[1], buffer=1),
        table("Tensor", name=b"shown", shape=[2], buffer=1),
    ]
    graph.operators.append(table("Operator", opcodeIndex=1, inputs=[4], outputs=[6]))
    graph.tensors.append(table("Tensor", name=b"negated", shape=[1]))
    graph.outputs += [5, 6]
    before = save(work, model)
    after = round_trip(work, before)
    buffers = {tensor.name: tensor.buffer for tensor in unpack(after).subgraphs[0].tensors}
    assert buffers[b"w"] == buffers[b"first"] != buffers[b"shown"]
    assert_same(before, after)


def test_a_constant_that_is_also_an_input_stays_both(work):
    model = small_model()
    model.subgraphs[0].inputs.append(1)
    before = save(work, model)
    assert Meaning(round_trip(work, before)).parts == Meaning(before).parts
    assert "default_value" in work.text(before)


def test_absent_options_are_the_zeros_that_the_runtime_uses(work):
    model = small_model()
    model.subgraphs[0].operators[0].builtinOptions = None
    assert "pot_scale_int16 = false" in work.text(save(work, model))


def test_no_rule_touches_a_layer_with_a_quantization_of_its_own(work):
    path = work.model("""graph @main(%x: f32[1,2]) {
        %w = constant f32[2,2] splat 1
        %a = tfl.fully_connected(%x, %w) {quant_spec = "anything"} : f32[1,2]
        %y = tfl.relu(%a) : f32[1,2]
        return %y }""")
    assert work.optimize(path).read_bytes() == path.read_bytes()


def test_a_bias_with_the_axis_of_its_weights_and_one_zero_point_is_read(work):
    model = small_model()
    model.subgraphs[0].tensors[1].type = schema.TensorType.INT32
    model.subgraphs[0].tensors[1].quantization = table(
        "QuantizationParameters", scale=[1, 2], zeroPoint=[0], quantizedDimension=3
    )
    assert "i32[2]<axis 0, 1:0, 2:0>" in work.text(save(work, model))


def test_debug_indices_follow_their_operators_and_let_equal_ones_be_equal(work):
    model = small_model()
    for index, op in enumerate(model.subgraphs[0].operators):
        op.debugMetadataIndex = 5 - index
    text = work.text(save(work, model))
    assert "tfl.neg(%sum) : f32[2]" in text
    added = work.model(text.replace("return %y", "%z = tfl.abs(%y) : f32[2]\nreturn %z"))
    assert [op.debugMetadataIndex for op in unpack(added).subgraphs[0].operators] == [5, 4, -1]


def planned_model():
    model = small_model()
    add_metadata(model, PLAN, struct.pack("<7i", 0, 0, 4, 0, -1, 0, 16))
    return model


def test_a_memory_plan_is_renumbered_while_the_graph_is_the_same(work):
    after = round_trip(work, save(work, planned_model()))
    assert planned_offsets(after) == {b"x": 0, b"sum": 16, b"y": 0}
    assert "warning" not in work.log


@pytest.mark.parametrize(
    ("old", "new"), [("neg(%sum)", "neg(%x)"), ("neg", "abs"), ("[2]", "[1,2]")]
)
def test_a_memory_plan_is_dropped_once_the_graph_changes(work, old, new):
    text = work.text(save(work, planned_model()))
    assert old in text
    assert PLAN not in Meaning(work.model(text.replace(old, new))).metadata
    assert "dropped the memory plan" in work.log


def test_a_model_compiled_by_vela_is_not_written_without_its_plan(work):
    text = work.text(save(work, planned_model())).replace("tfl.neg", '"tfl.custom.ethos-u"')
    flags = ("--input", work.source(text), "--run", "", "--output", work.path(".tflite"))
    assert "depends on the memory plan" in graft_opt(*flags, status=1).stderr


def test_control_dependencies_are_renumbered(work):
    name = "model_control_dependencies"
    model = small_model()
    add_metadata(model, name, bytes([1, 1, 1, 0, 2]))
    before = save(work, model)
    assert Meaning(round_trip(work, before)).metadata[name] == bytes([1, 1, 1, 0, 2])
    text = work.text(before).replace("  %sum =", "  %first = tfl.abs(%x) : f32[2]\n  %sum =")
    assert Meaning(work.model(text)).metadata[name] == bytes([1, 1, 1, 2, 4])


def test_descriptions_of_an_interface_that_changed_get_a_warning(work):
    model = small_model()
    add_metadata(model, "TFLITE_METADATA", b"descriptions")
    text = work.text(save(work, model))
    work.model(text)
    assert "warning" not in work.log
    work.model(text.replace("return %y", "return %y, %sum"))
    assert "TFLITE_METADATA still describes" in work.log


@pytest.mark.parametrize("origin", ["file", "archive"])
def test_an_appended_archive_gets_offsets_from_the_start_of_the_new_file(work, origin):
    model = pack(small_model())
    stream = io.BytesIO(model if origin == "file" else b"")
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
        archive.writestr("vocab.txt", "word " * 99, zipfile.ZIP_DEFLATED)
        archive.comment = b"a comment"
    before = save(work, (b"" if origin == "file" else model) + stream.getvalue())
    after = round_trip(work, before)
    assert archive_of(after) == archive_of(before)
    data = after.read_bytes()
    (directory,) = struct.unpack_from("<I", data, data.rindex(b"PK\5\6") + 16)
    (first,) = struct.unpack_from("<I", data, directory + 42)
    assert (data[directory:][:4], data[first:][:4]) == (b"PK\1\2", b"PK\3\4")


def test_unknown_bytes_after_the_model_go_with_a_warning(work):
    work.run(save(work, pack(small_model()) + b"signed by someone"), "")
    assert "bytes after the model" in work.log


@pytest.mark.parametrize(("names", "kept"), [([b"out"], ["out"]), ([b"a", b"b"], [])])
def test_a_signature_with_stale_indices_is_repaired_where_that_is_clear(work, names, kept):
    model = small_model()
    outputs = [table("TensorMap", name=name, tensorIndex=3) for name in names]
    model.signatureDefs = [table("SignatureDef", signatureKey=b"run", outputs=outputs)]
    after = unpack(work.run(save(work, model), ""))
    assert "named a tensor that is no input or output" in work.log
    found = [(item.name.decode(), item.tensorIndex) for item in after.signatureDefs[0].outputs]
    assert found == [(name, after.subgraphs[0].outputs[0]) for name in kept]


@pytest.mark.parametrize(
    ("kind", "shape", "copies"),
    [
        ("f32[2,3]", [2, 3], {"RESHAPE": 2}),
        ("f32[]", [], {"RESHAPE": 2}),
        ("i8[?,3]<0.5:1>", [4, 3], {"RESHAPE": 2}),
        ("f32[?,?]", [4, 5], {"CONCATENATION": 2}),
        ("i64[?,?]", [4, 5], {"SHAPE": 2, "RESHAPE": 2}),
    ],
)
def test_outputs_keep_their_names_whatever_their_values(work, kind, shape, copies):
    path = work.model(f"""
        module {{signatures = [["run", @main, ["in"], ["d", "c", "b", "a"]]]}}
        graph @main(%x {{signature = ["run", "in"]}}: {kind}) {{
          %k = constant f32[1] [7]
          %v = tfl.maximum(%x, %x) : {kind}
          return %x as "same" {{signature = ["run", "a"]}}, %v as "one" {{signature = ["run", "b"]}},
            %v as "two" {{signature = ["run", "c"]}}, %k as "k1" {{signature = ["run", "d"]}},
            %k as "k2", %v as "one", %x
        }}""")
    assert operators(path) == {"MAXIMUM": 1, **copies}
    assert round_trip(work, path).read_bytes() == path.read_bytes()
    model = LiteRt(path, shapes=[shape])
    assert [d["name"] for d in model.outputs] == ["same", "one", "two", "k1", "k2", "one", "x"]
    (x,) = model.random_inputs()
    results = model.interpreter.get_signature_runner("run")(**{"in": x})
    assert {key: value.tolist() for key, value in results.items()} == {
        "a": x.tolist(), "b": x.tolist(), "c": x.tolist(), "d": [7],
    }  # fmt: skip


@pytest.mark.parametrize("kernels", ["builtin", "xnnpack"])
@pytest.mark.parametrize(
    "call",
    [
        "tfl.if(%go, %x) {then_subgraph_index = @body, else_subgraph_index = @body}",
        'tfl.stablehlo_composite(%x) {name = "mine", decomposition_subgraph_index = @body}',
    ],
)
def test_a_callee_may_return_an_input_a_constant_and_a_value_twice(work, call, kernels):
    path = work.model(f"""
        graph @main(%in: f32[2]) {{
          %go = constant bool[1] [1]
          %x = tfl.abs(%in) : f32[2]
          %a, %b, %c, %d = {call} : f32[2], f32[2], f32[2], f32[2]
          %y = tfl.concatenation(%a, %b, %c, %d) : f32[8]
          return %y
        }}
        graph @body(%p: f32[2]) {{
          %k = constant f32[2] [8, 9]
          %n = tfl.neg(%p) : f32[2]
          return %p as "a", %k, %n as "c", %n as "d"
        }}""")
    model = LiteRt(path, kernels)
    for v in (1, 3):
        assert model([np.array([v, 2], np.float32)])[0].tolist() == [v, 2, 8, 9, -v, -2, -v, -2]


SHIFTING_LOOP = """
    graph @main(%x: f32[1]) {
      %a, %b = tfl.while(%x, %x) {cond_subgraph_index = @test, body_subgraph_index = @step} : f32[1], f32[1]
      %y = tfl.concatenation(%a, %b) : f32[2]
      return %y
    }
    graph @test(%now: f32[1], %last: f32[1]) {
      %limit = constant f32[1] [10]
      %goes_on = tfl.less(%now, %limit)
      return %goes_on
    }
    graph @step(%now: f32[1], %last: f32[1]) ATTRIBUTES {
      %next = tfl.add(%now, %last)
      return %next, %now
    }"""


def test_a_loop_body_may_return_an_earlier_input(work):
    path = work.model(SHIFTING_LOOP.replace("ATTRIBUTES", ""))
    assert LiteRt(path)([np.ones(1, np.float32)])[0].tolist() == [13, 8]
    assert work.optimize(path).read_bytes() == work.run(path, "").read_bytes()


def test_a_loop_that_the_runtime_gets_wrong_stays_as_it_is(work):
    path = work.model(SHIFTING_LOOP.replace("ATTRIBUTES", "with {keeps_unsafe_outputs = true}"))
    for model in (path, work.optimize(path)):
        assert LiteRt(model)([np.ones(1, np.float32)])[0].tolist() == [16, 16]
    assert "LiteRT gets output 1 of subgraph 2 wrong" in work.log


@pytest.mark.parametrize(
    ("stated", "kind", "written"),
    [
        ("", "f32[2]", 1),
        ("", "i8[2]<1:0>", 2),
        ("", "i64[2]", 4),
        ('["tfl.add", 3]', "i8[2]<1:0>", 3),  # Never lowered.
        ('["tfl.add", 3]', "i64[2]", 4),
        ('["tfl.add", 1, 2]', "i8[2]<1:0>", 1),  # The file had such a use under version 1.
    ],
)
def test_versions_rise_only_for_new_kinds_of_use(work, stated, kind, written):
    path = work.model(f"""module {{operator_versions = [{stated}]}}
        graph @main(%x: {kind}) {{ %y = tfl.add(%x, %x) : {kind} return %y }}""")
    assert unpack(path).operatorCodes[0].version == written
    LiteRt(path)


def test_computed_versions_are_those_of_the_current_converter(work, corpus):
    """Older converters had other rules, and they wrote no CONVERSION_METADATA."""
    compared = 0
    for path in sorted((corpus / "tflite").glob("*.tflite")):
        if b"CONVERSION_METADATA" not in path.read_bytes():
            continue
        text = work.text(path).replace("operator_versions =", "ignored =")
        computed = work.report(work.source(text), "--run", "")["after"]["operator_versions"]
        assert computed == work.report(path, "--run", "")["after"]["operator_versions"], path.name
        compared += len(computed)
    assert compared > 100
