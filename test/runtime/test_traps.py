"""Models on which a careless rule changes results, never ends, or takes too much."""

import struct

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_files import pack

from harness import LiteRt, assert_same, graft_opt, operators, unpack

BRANCHES = "then_subgraph_index = @{}, else_subgraph_index = @{}"
CONV = 'padding = "SAME", stride_h = 1, stride_w = 1'

SAME_BITS = {
    "a fill value in a PAD's third operand": """graph @main(%x: f32[2,3]) {
      %by = constant i32[2,2] [1, 0, 0, 2]
      %fill = constant f32[] [-3]
      %a = tfl.pad(%x, %by)
      %y = tfl.pad(%a, %by, %fill) return %y }""",
    "a fill value before a convolution": """graph @main(%x: f32[1,4,4,1]) {
      %by = constant i32[4,2] [0, 0, 1, 1, 1, 1, 0, 0]
      %fill = constant f32[] [2]
      %w = constant f32[1,3,3,1] splat 0.5
      %b = constant f32[1] [0]
      %a = tfl.pad(%x, %by, %fill)
      %y = tfl.conv_2d(%a, %w, %b) {padding = "VALID", stride_h = 1, stride_w = 1} return %y }""",
    "a factor that is nearly -1": """graph @main(%x: f32[32]) {
      %k = constant f32[1] [-0.9999996]
      %a = tfl.mul(%k, %x)
      %y = tfl.maximum(%a, %x) return %y }""",
    "one channel of a hybrid convolution": f"""graph @main(%x: f32[1,3,3,2]) {{
      %w = constant i8[3,1,1,2]<axis 0, 0.03:0, 0.01:0, 0.02:0> [11, 120, -64, 9, 33, -101]
      %b = constant f32[3] splat 0
      %at = constant i32[1] [2]
      %a = tfl.conv_2d(%x, %w, %b) {{{CONV}}}
      %y = tfl.gather(%a, %at) {{axis = 3}} return %y }}""",
    "a resize that shifts": """graph @main(%x: f32[1,3,5,2]) {
      %size = constant i32[2] [3, 5]
      %a = tfl.resize_nearest_neighbor(%x, %size) {align_corners = true, half_pixel_centers = true}
      %y = tfl.neg(%a) return %y }""",
    "more ranges than axes": """graph @main(%x: f32[1]) {
      %c = constant f32[5] [1, 2, 3, 4, 5]
      %begin = constant i32[2] [0, 2]
      %end = constant i32[2] [0, 4]
      %step = constant i32[2] splat 1
      %y = tfl.strided_slice(%c, %begin, %end, %step) {ellipsis_mask = 1} : f32[*] return %y }""",
    "a reshape between two operators that LiteRT runs in place": """graph @main(%x: f32[1,6]) {
      %p = constant i32[2] [1, 0]
      %k = constant f32[1] [3]
      %a = tfl.tanh(%x)
      %b = tfl.mul(%a, %k)
      %c = tfl.transpose(%b, %p)
      %d = tfl.sub(%k, %c)
      %y = tfl.maximum(%d, %b) return %y }""",
    "an empty constant output": """graph @main(%x: f32[1]) {
      %c = constant f32[2,2] splat 1
      %begin = constant i32[2] [1, 0]
      %size = constant i32[2] [0, 2]
      %y = tfl.slice(%c, %begin, %size) return %y }""",
}


@pytest.mark.parametrize("flags", [[], ["--exact"]], ids=["rounding", "exact"])
@pytest.mark.parametrize("name", SAME_BITS)
def test_results_are_kept(work, name, flags):
    model = work.model(SAME_BITS[name])
    result = work.optimize(model, "--target", "litert", *flags)
    assert_same(model, result, relative=0 if flags else 1e-6)


def test_a_file_that_litert_overwrites_too_early_is_kept_with_a_warning(work):
    text = work.text(
        work.model(SAME_BITS["a reshape between two operators that LiteRT runs in place"])
    )
    text = text.replace("tfl.transpose", "tfl.reshape").replace("[1, 0]", "[6, 1]")
    assert operators(work.model(text))["RESHAPE"] == 2
    faulty = work.model(text.replace("]) {", "]) with {keeps_early_overwrites = true} {", 1))
    assert operators(work.run(faulty, ""))["RESHAPE"] == 1
    assert "can overwrite" in work.log


def test_xnnpack_keeps_the_rank_of_a_quantized_chain(work):
    model = work.model("""graph @main(%x: i8[4]<0.05:0>) {
      %to = constant i32[2] [1, 4]
      %k = constant i8[1,1]<0.01:0> [40]
      %a = tfl.reshape(%x, %to) : i8[1,4]<0.05:0>
      %b = tfl.mul(%a, %k) : i8[1,4]<0.03:0>
      %y = tfl.logistic(%b) : i8[1,4]<0.00390625:-128> return %y }""")
    assert_same(model, work.optimize(model), kernels="xnnpack")


def misaligned(work, path):
    """The same model with its weights behind the flatbuffer, 4 bytes past a multiple of 16."""
    model, original, blobs = unpack(path), path.read_bytes(), []
    for buffer in model.buffers:
        data = original[buffer.offset :][: buffer.size] if buffer.offset > 1 else buffer.data
        if data is not None and len(data):
            blobs.append((buffer, bytes(data)))
            buffer.data, buffer.offset, buffer.size = None, 2, len(data)
    head, tail = len(pack(model)), bytearray()
    for buffer, data in blobs:
        tail += bytes((4 - head - len(tail)) % 16)
        buffer.offset = head + len(tail)
        tail += data
    result = work.path(".tflite")
    result.write_bytes(pack(model) + tail)
    return result


def test_a_real_model_settles_alike_when_its_buffers_are_misaligned(work, corpus_model):
    expected = operators(work.optimize(corpus_model))
    assert operators(work.optimize(misaligned(work, corpus_model))) == expected
    assert "rounds" not in work.log


def test_misaligned_duplicates_of_wide_elements_settle(work):
    model = work.model("""graph @main(%x: i64[3]) {
      %a = constant i64[3] [5, 6, 7]
      %b = constant i64[1,3] [5, 6, 7]
      %0 = tfl.maximum(%x, %a)
      %1 = tfl.floor_mod(%0, %b) return %1 }""")
    assert_same(model, work.optimize(misaligned(work, model)))
    assert "rounds" not in work.log


def test_a_long_chain_of_conditions_is_inlined(work):
    count, lines, graphs = 150, ["%0 = constant bool[] [true]"], []
    for i in range(count):
        lines.append(
            f"%{i + 1} = tfl.if(%{i}, %{i}) {{{BRANCHES.format(f't{i}', f'e{i}')}}} : bool[]"
        )
        graphs += [
            f"graph @{side}{i}(%c: bool[]) {{ %n = tfl.logical_not(%c) return %n }}"
            for side in "te"
        ]
    lines.append(f"%y = tfl.logical_and(%x, %{count}) return %y")
    model = work.model("graph @main(%x: bool[4]) {" + "\n".join([*lines, "}", *graphs]))
    result = work.optimize(model)
    assert "IF" not in operators(result)
    assert "rounds" not in work.log
    assert_same(model, result)


def test_deeply_nested_constant_branches_are_copied_once(work):
    depth, graphs = 5000, []
    for i in range(depth):
        graphs.append(f"""graph @t{i}(%x: f32[2]) {{
          %c = constant bool[] [true]
          %a = tfl.tanh(%x)
          %y = tfl.if(%c, %a) {{{BRANCHES.format(f"t{i + 1}", f"e{i}")}}} : f32[2] return %y }}""")
    graphs += [f"graph @e{i}(%x: f32[2]) {{ %y = tfl.neg(%x) return %y }}" for i in range(depth)]
    graphs.append(f"graph @t{depth}(%x: f32[2]) {{ %y = tfl.abs(%x) return %y }}")
    report = work.report(work.model("\n".join(graphs)), "--optimize")
    assert report["after"]["operator_counts"] == {"tfl.abs": 1, "tfl.tanh": depth}
    assert report["commits"] < 10 * depth


def test_shared_weights_are_not_copied_for_each_layer(work):
    lines = ["graph @main(%0: f32[1,64]) { %w = constant f32[64,64] splat 0.01"]
    for i in range(100):
        lines.append(f"""%k{i} = constant f32[] [{1 + i / 64}]
          %a{i} = tfl.fully_connected(%{i}, %w, _)
          %b{i} = tfl.mul(%a{i}, %k{i})
          %{i + 1} = tfl.tanh(%b{i})""")
    model = work.model("\n".join(lines) + " return %100 }")
    assert work.optimize(model).stat().st_size < 2 * model.stat().st_size


@pytest.mark.parametrize("between", ["tanh", None])
def test_layers_that_scale_shared_weights_alike_go_on_sharing_them(work, between):
    lines = ["graph @main(%0: f32[1,64]) { %w = constant f32[64,64] splat 0.01"]
    lines.append("%k = constant f32[] [-1.5]")
    for i in range(4):
        scaled = f"%b{i}" if between else f"%{i + 1}"
        lines.append(f"%a{i} = tfl.fully_connected(%{i}, %w, _) {scaled} = tfl.mul(%a{i}, %k)")
        lines += [f"%{i + 1} = tfl.{between}(%b{i})"] if between else []
    model = work.model("\n".join(lines) + " return %4 }")
    result = work.optimize(model)
    assert_same(model, result, relative=1e-5)
    assert result.stat().st_size < 1.5 * model.stat().st_size
    if between:
        assert operators(result) == {"FULLY_CONNECTED": 4, "TANH": 4}


def test_a_fold_has_a_budget_of_work(work):
    model = work.model(f"""graph @main(%x: f32[1]) {{
      %c = constant f32[1,512,512,1] splat 0.5
      %b = constant f32[1] [0]
      %a = tfl.conv_2d(%c, %c, %b) {{{CONV}}}
      %y = tfl.mul(%a, %x) return %y }}""")
    assert operators(work.optimize(model))["CONV_2D"] == 1


def test_a_shape_that_could_not_be_read_is_not_written(work):
    source = work.source("""graph @main(%x: f32[4000000,1], %z: f32[4000000]) {
      %y = tfl.mul(%x, %z) return %y }""")
    output = work.path(".tflite")
    assert "elements" in graft_opt("--input", source, "--output", output, "--run=", status=1).stderr
    assert not output.exists()


def test_custom_options_keep_a_wide_alignment(work):
    model = work.model("""graph @main(%x: f32[1]) {
      %y = tfl.custom.Mine(%x) {custom_options = "abcdefgh"} : f32[1] return %y }""")
    assert model.read_bytes().index(struct.pack("<I", 8) + b"abcdefgh") % 128 == 124


@pytest.mark.parametrize(
    ("body", "version"),
    [
        ("%x: i16[2]<1:0>) { %y = tfl.not_equal(%x, %x)", 4),
        ("%x: f16[2]) { %y = tfl.sin(%x)", 2),
        ("%x: f16[2]) { %y = tfl.cos(%x)", 2),
        ("%x: i32[2]) { %y = tfl.sign(%x)", 2),
        ("%x: bool[1,1,1,1,2], %z: f32[1,1,1,1,2]) { %y = tfl.select(%x, %z, %z)", 3),
        ("%x: f32[2]) { %y = tfl.fake_quant(%x) {narrow_range = true, num_bits = 8}", 2),
    ],
)
def test_operator_versions(work, body, version):
    model = work.model(f"graph @main({body} return %y }}")
    assert schema.Model.GetRootAs(model.read_bytes(), 0).OperatorCodes(0).Version() == version


def test_an_empty_output_can_be_read(work):
    model = LiteRt(work.optimize(work.model(SAME_BITS["an empty constant output"])))
    assert model([np.zeros(1, np.float32)])[0].shape == (0, 2)


def test_dequantized_weights_change_their_layout_only_with_rounding(work):
    """LiteRT's optimized DEQUANTIZE rounds the elements after the last block in another way."""
    weights = ", ".join(str(7 * i % 251 - 125) for i in range(50))
    model = work.model(f"""graph @main(%x: f32[5,10]) {{
      %p = constant i32[2] [1, 0]
      %c = constant i8[10,5]<0.0171:3> [{weights}]
      %w = tfl.dequantize(%c) : f32[10,5]
      %t = tfl.transpose(%x, %p)
      %s = tfl.sub(%t, %w)
      %y = tfl.transpose(%s, %p)
      return %y
    }}""")
    assert operators(work.optimize(model))["TRANSPOSE"] == 0
    exact = work.optimize(model, "--exact")
    assert "i8[10,5]" in work.text(exact)
    assert_same(model, exact)
