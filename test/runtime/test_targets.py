"""--target, and models that a rewrite could push out of what a runtime accepts."""

import json

import numpy as np
import pytest
from micro import assert_same_on_micro, run_on_micro

from harness import LiteRt, assert_same, graft_opt, operators

CLAMP = """
graph @main(%x: f32[2,5]) {
  %zero = constant f32[1] [0]
  %one = constant f32[1] [1]
  %a = tfl.maximum(%x, %zero)
  %y = tfl.minimum(%a, %one)
  return %y
}"""
OUTSIDE_MICRO = "graph @main(%x: f32[4]) { %a = tfl.gelu(%x) %y = tfl.gelu(%a) return %y }"

# LiteRT takes a cheaper form of each, which TFLite Micro refuses or computes wrongly.
TEMPTING = {
    "clamp": CLAMP,
    "activation alone": """graph @main(%x: f32[3]) {
      %zero = constant f32[] [0]
      %y = tfl.add(%x, %zero) {fused_activation_function = "RELU_N1_TO_1"} return %y }""",
    **{
        f"gather of {dtype}": f"""graph @main(%x: {dtype}[6]) {{
          %at = constant i32[3] [5, 0, 2]
          %a = tfl.cast(%x) : f32[6]
          %y = tfl.gather(%a, %at) return %y }}"""
        for dtype in ("i16", "i32", "bool")
    },
    "float to uint8": """graph @main(%x: f32[9]) {
      %a = tfl.quantize(%x) : i8[9]<0.02:10>
      %y = tfl.quantize(%a) : u8[9]<0.02:138> return %y }""",
    "transposed indices": """graph @main(%x: f32[2,3,4]) {
      %p = constant i32[3] [2, 1, 0]
      %axis = constant i32[] [1]
      %a = tfl.transpose(%x, %p)
      %y = tfl.arg_min(%a, %axis) {output_type = "INT32"} return %y }""",
    "transposed uint8": """graph @main(%x: u8[2,4,8]<0.1:100>) {
      %p = constant i32[3] [2, 0, 1]
      %a = tfl.dequantize(%x) : f32[2,4,8]
      %y = tfl.transpose(%a, %p) return %y }""",
    "padded int16": """graph @main(%x: i16[3]<0.01:-20>) {
      %by = constant i32[1,2] [2, 1]
      %a = tfl.dequantize(%x) : f32[3]
      %b = tfl.pad(%a, %by)
      %y = tfl.quantize(%b) : i16[6]<0.01:-20> return %y }""",
}


@pytest.mark.parametrize("name", TEMPTING)
def test_a_model_that_ran_on_micro_still_does(work, name):
    model = work.model(TEMPTING[name])
    assert assert_same_on_micro(model, work.optimize(model))
    assert "--target litert would allow more" in work.log
    freer = work.optimize(model, "--target", "litert")
    assert work.text(freer) != work.text(work.optimize(model))


def test_new_tensors_are_stored_with_the_size_that_micro_needs(work):
    model = work.model("""graph @main(%x {stored_shape = [6, 3]}: f32[?,3]) {
      %a = constant f32[3] [1, -2, 0.5]
      %b = constant f32[3] [3, 0.25, -1]
      %0 {stored_shape = [6, 3]} = tfl.add(%x, %a)
      %1 {stored_shape = [6, 3]} = tfl.mul(%0, %b)
      %2 {stored_shape = [6, 3]} = tfl.add(%1, %a)
      return %2 }""")
    result = work.optimize(model)
    assert operators(result).total() == 2
    assert assert_same_on_micro(model, result, relative=1e-6)


def test_a_relu6_between_two_scales_is_converted_rightly_for_micro(work):
    model = work.model("""graph @main(%x: u8[32]<0.08:100>) {
      %y = tfl.relu6(%x) : u8[32]<0.03:0> return %y }""")
    inputs = LiteRt(model).random_inputs()
    ((got,),) = run_on_micro(work.run(model, "ConvertUint8ToInt8"), [inputs])
    np.testing.assert_allclose(got.astype(int), LiteRt(model)(inputs)[0].astype(int), atol=1)


def test_two_conversions_stay_where_no_runtime_has_the_direct_one(work):
    model = work.model("""graph @main(%x: i16[8]<0.001:0>) {
      %a = tfl.quantize(%x) : i8[8]<0.256:0>
      %y = tfl.quantize(%a) : u8[8]<0.256:128> return %y }""")
    assert_same(model, work.run(model, "FuseQuantizedArithmetic", "--target", "litert"))


def test_what_is_outside_is_listed_and_can_be_an_error(work):
    model, output = work.model(OUTSIDE_MICRO), work.path(".tflite")
    report = work.report(model, "--optimize", "--target", "litert, micro")
    assert "2 tfl.gelu: there is no such kernel" in work.log
    refused = [{"operator": "tfl.gelu", "reason": "there is no such kernel", "count": 2}]
    assert report["targets"] == [
        {"name": "litert", "refused": []},
        {"name": "micro", "refused": refused},
    ]
    flags = ["--input", model, "--output", output, "--optimize", "--require-target"]
    assert "tfl.gelu" in graft_opt(*flags, "--target", "micro", status=1).stderr
    assert not output.exists()
    graft_opt(*flags, "--target", "litert")
    graft_opt(*flags, status=2)


def test_the_default_is_what_accepts_the_input(work):
    work.optimize(work.model(OUTSIDE_MICRO))
    assert "stays within litert, as the input did\n" in work.log


def target_file(work, operators):
    path = work.path(".json")
    path.write_text(json.dumps({"name": "npu", "operators": operators}))
    return path


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ({}, None),
        ({"types": "T=f32|qi8 -> T", "max_rank": 2}, None),
        ({"types": "qi8 -> qi8"}, "there is no kernel for f32 -> f32"),
        ([{"types": "qi8 -> qi8"}, {"max_rank": 1}], "a rank of at most 1"),
        ({"min_rank": 3}, "a rank of at least 3"),
        ({"constants": [0]}, "a constant as operand 0"),
        ({"dynamic_axes": [], "needs": "in0.size == 10 and out0.shape[-3] == 1"}, None),
        ({"needs": "in0.rank > 2 or 4 < in0.shape[-1] * 2 - in0.shape[0] * 2 <= 6"}, None),
        ({"needs": ["in0.rank == 2", "in0.shape[1] != 5"]}, "in0.shape[1] != 5"),
        ({"needs": {"one row": "in0.shape[0] < 2"}}, "it needs one row"),
        ([], "there is no such kernel"),
    ],
)
def test_a_target_in_a_file_holds_rewrites_back(work, form, reason):
    target = target_file(work, {"tfl.maximum": {}, "tfl.minimum": {}, "tfl.relu_0_to_1": form})
    result = work.run(work.model(CLAMP), "FuseActivations", "--target", target, "--require-target")
    assert operators(result).total() == (2 if reason else 1)
    if reason:
        work.run(work.optimize(work.model(CLAMP), "--target=litert"), "", "--target", target)
        assert reason in work.log


def test_a_target_limits_attributes(work):
    model = work.model("""graph @main(%x: f32[4]) {
      %a = tfl.mul(%x, %x) %b = tfl.relu6(%a) %c = tfl.sub(%b, %x) %y = tfl.relu(%c) return %y }""")
    form = {"attributes": {"fused_activation_function": ["NONE", "RELU"]}}
    target = target_file(work, {"tfl.mul": form, "tfl.sub": form, "tfl.relu*": {}})
    result = work.run(model, "FuseActivations", "--target", target)
    assert operators(result) == {"MUL": 1, "RELU6": 1, "SUB": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "parse error"),
        ("[]", "an object is needed"),
        ('{"operator": {}}', "operators"),
        ('{"operators": {"tfl.conv2d": {}}}', "tfl.conv_2d"),
        ('{"operators": {"tfl.add": {"type": ""}}}', "types"),
        ('{"operators": {"tfl.add": {"types": "float -> float"}}}', "float"),
        ('{"operators": {"tfl.add": {"max_rank": "4"}}}', "tfl.add"),
        ('{"operators": {"tfl.add": {"attributes": {"activaton": 1}}}}', "activaton"),
        ('{"operators": {"tfl.add": {"needs": "in0.rank"}}}', "a comparison is needed at the end"),
        ('{"operators": {"tfl.add": {"needs": "in0.dims < 3"}}}', '".dims < 3"'),
        ('{"operators": {"tfl.conv_2d": {"needs": "strid_h < 3"}}}', "no attribute strid_h"),
        ('{"operators": {"tfl.conv_2d": {"needs": "padding < 3"}}}', "padding is no number"),
        ('{"defaults": {"rank": 3}, "operators": {"tfl.add, tfl.sub": {}}}', "rank"),
        ("[" * 100_000 + "]" * 100_000, "nested"),
    ],
    ids=range(14),
)
def test_a_wrong_target_file_is_refused_with_its_cause(work, text, message):
    target = work.path(".json")
    target.write_text(text)
    done = graft_opt("--input", work.model(CLAMP), "--optimize", "--target", target, status=None)
    assert done.returncode in (1, 2)
    assert target.name in done.stderr
    assert message in done.stderr


def test_a_whole_number_may_have_a_point(work):
    model = work.model(
        "graph @main(%x: f32[2,2]) { %y = tfl.concatenation(%x, %x) {axis = 1} return %y }"
    )
    target = target_file(work, {"tfl.concatenation": {"attributes": {"axis": [1.0]}}})
    work.run(model, "", "--target", target)
    assert "accepts the result" in work.log


def test_a_target_file_may_have_a_byte_order_mark_and_comments(work):
    target = work.path(".json")
    target.write_bytes(b'\xef\xbb\xbf{\r\n// All of it.\r\n"operators": {"tfl.*": {}}}\r\n')
    assert operators(work.optimize(work.model(CLAMP), "--target", target)) == {"RELU_0_TO_1": 1}


def test_micro_refuses_scratch_memory_in_a_second_signature(work):
    graph = """graph @{0}(%x: f32[4]) with {{exported = true}} {{
      %axes = constant i32[1] [0] %y = {1} return %y }}"""
    for first, second, runs in (
        ("tfl.sum(%x, %axes)", "tfl.neg(%x)", True),
        ("tfl.neg(%x)", "tfl.sum(%x, %axes)", False),
    ):
        model = work.run(
            work.source(graph.format("a", first) + graph.format("b", second)), "", "--target=micro"
        )
        assert ("accepts the result" in work.log) == runs
        assert (run_on_micro(model, [[np.ones(4, np.float32)]]) is not None) == runs
