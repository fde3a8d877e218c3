"""Relay through the command line: kernels, passes, parameter files and the real models."""

import json
import os
import subprocess

import numpy as np
import pytest

import relay_cases as cases
from harness import ROOT, assert_same, corpus_models, graft_opt, run_program, unpack
from relay_cases import Program, calls, graft


@pytest.mark.parametrize("body", cases.OPERATORS)
def test_kernels_give_what_tvm_gave(body, tmp_path):
    want = [
        np.array([json.loads(x.lower()) for x in numbers.split()], dtype).reshape(shape)
        for dtype, shape, numbers in json.loads(cases.RECORDED.read_text())[body]
    ]
    program = Program.of(body)
    cases.assert_alike(cases.evaluate(tmp_path, program.text, program.inputs), want)


@pytest.mark.parametrize(("body", "left"), cases.REWRITES)
def test_optimize(body, left, tmp_path):
    program = Program.of(body)
    before = graft(tmp_path, program.text, program.weights, "--run=")
    after = graft(tmp_path, before, {}, "--optimize", "--verify", "--verify-each")
    assert calls(after) == (calls(before) if left == "same" else left.split())
    assert graft(tmp_path, after, {}, "--optimize") == after
    cases.assert_alike(*(cases.evaluate(tmp_path, t, program.inputs) for t in (after, before)))


@pytest.mark.parametrize(
    "body",
    [
        "multiply(nn.dense(x:f32[2,4], meta[relay.Constant][0] /* ty=Tensor[(3, 4), float32] */, units=3), 2f)",
        'qnn.requantize(x:i8[2], meta[relay.Constant][0], 0, meta[relay.Constant][0], 0, out_dtype="int8")',
        'add(cast(cast(meta[relay.Constant][0], dtype="int32"), dtype="int8"), y:i8[2])',
        "transpose(transpose(meta[relay.Constant][0], axes=None), axes=None)",
        "divide(nn.dense(x:f32[2,4], w=f32[3,4], units=3), 0f)",
        "%0 = nn.dropout(x:f32[3]); add(%0.0, %0.1)",
        "%0 = nn.batch_norm(nn.dense(x:f32[2,4], w=f32[3,4], units=3), g=f32[3], %g, %g, p=f32[3]); (%0.0, %0.1)",
        'annotation.compiler_begin(w=f32[3], compiler="demo")',
    ],
)
def test_rules_decline_what_they_cannot_prove(body, tmp_path):
    program = Program.of(body)
    before = graft(tmp_path, program.text, program.weights, "--run=")
    assert graft(tmp_path, before, {}, "--optimize") == before


def test_a_fused_operator_says_where_it_came_from(tmp_path):
    program = Program.of(
        "%0 = nn.dense(x:f32[2,4], w=f32[3,4], units=3) /* aten::linear */;"
        "multiply(%0, 2f) /* span=aten::mul:7:1 */"
    )
    fused = graft(tmp_path, program.text, program.weights, "--optimize")
    assert "units=3) /* span=aten::linear:0:0 .. aten::mul:7:1 */\n}" in fused
    assert "/* ty=Tensor[(2, 3), float32] span=" in graft(
        tmp_path, fused, {}, "--run=", "--print-types"
    )
    assert "/*" not in graft(tmp_path, fused, {}, "--run=StripDebugInfo")


def test_input_shapes_make_dynamic_operators_static(tmp_path):
    text = Program.of("dyn.reshape(x:f32[?,6], shape_of(y:f32[?,?]), newshape=[])").text
    sized = graft(tmp_path, text, {}, "--run=2", "--shape-inference-input-shapes=2,6;3,4")
    fixed = graft(tmp_path, sized, {}, "--optimize")
    assert "-> Tensor[(3, 4), float32] {\n  reshape(%x, newshape=[3, 4])\n}" in fixed


def test_weights_bind_under_the_names_that_tvm_prints(tmp_path):
    text = (
        "fn (%v_param_1: float32, %fc.0.w: float32, %a_b: float32) { (%v_param_1, %fc.0.w, %a_b) }"
    )
    weights = {n: np.float32(i) for i, n in enumerate(["_param_1", "fc.0.w", "a:b", "unused"])}
    assert "def @main() -> (float32, float32, float32) {\n  (0f, 1f, 2f)" in graft(
        tmp_path, text, weights, "--run="
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (cases.parameter_file({"w": np.zeros(3, "float32")}), "w is f32[3], but %w is f32[2]"),
        (cases.parameter_file({"p0": np.zeros(2, "float32")}), "such as p0, is a parameter"),
        (cases.parameter_file({"w": np.zeros(2, "float32")})[:-1], "w: the data is cut off"),
        (b"PK\3\4", "not a TVM parameter file"),
    ],
    ids=["shape", "names", "cut", "zip"],
)
def test_a_wrong_parameter_file_is_refused(content, message, tmp_path):
    (tmp_path / "p").write_bytes(content)
    flags = ("--input=-", "--output=-", "--run=", "--params", tmp_path / "p")
    assert message in graft_opt(*flags, input=Program.of("exp(w:f32[2])").text, status=1).stderr


def test_a_pass_for_another_format_says_so():
    text = Program.of("exp(x:f32[2])").text
    done = graft_opt("--input=-", "--output=-", "--run=SymmetrizeWeights", input=text, status=None)
    assert done.returncode != 0
    assert "SymmetrizeWeights" in done.stderr and "relay" in done.stderr.lower()


def test_the_example_doubles_every_bias_or_those_that_tvm_would():
    def biases(*flags):
        text = run_program("relay_callback", ROOT / "examples/chain.relay", *flags).stdout
        return [line.split(", ")[1].split("f")[0] for line in text.splitlines() if "add(" in line]

    assert biases() == ["2", "6", "10", "14"]
    assert biases("--like-tvm") == ["1", "6", "5", "14"]


def test_strip_debug_info_on_tflite(work):
    model = work.model("""
        module {metadata = [["debug_metadata", tensor u8[2] [1, 2]], ["kept", tensor u8[1] [3]]]}
        graph @main(%a_long_input_name: f32[2]) with {debug_metadata_index = 0, origin = "o"} {
          %some_long_constant = constant f32[2] [1, 2]
          %t0 = tfl.add(%a_long_input_name, %some_long_constant) : f32[2] at "o":0:5
          %some_long_result = tfl.tanh(%t0) : f32[2]
          %a_long_output_name = tfl.neg(%some_long_result) : f32[2]
          return %a_long_output_name as "a_long_output_name"
        }""")
    assert unpack(model).subgraphs[0].operators[0].debugMetadataIndex == 4
    stripped = work.run(model, "StripDebugInfo")
    root = unpack(stripped)
    graph = root.subgraphs[0]
    names = {tensor.name.decode() for tensor in graph.tensors}
    assert names == {"a_long_input_name", "a_long_output_name", "t0", "t1", "t2"}
    assert [entry.name for entry in root.metadata] == [b"kept"]
    assert {owner.debugMetadataIndex for owner in [graph, *graph.operators]} == {-1}
    assert_same(model, stripped)


@pytest.mark.parametrize("path", corpus_models("relay"), ids=lambda path: path.stem)
def test_real_text_strips_and_optimizes(path, tmp_path):
    text = path.read_text()
    stripped = graft_opt("--input=-", "--output=-", "--strip-comments", input=text).stdout
    code, _, metadata = stripped.partition("#[metadata]")
    assert "/*" not in code and metadata == text.partition("#[metadata]")[2]
    assert stripped.count("\n") == text.count("\n")
    if "fragment" in path.name:
        done = graft_opt("--input", path, "--output=-", "--optimize", status=1)
        assert "cut off" in done.stderr
        return
    is_complete = "meta[" not in text or metadata
    optimized = graft(tmp_path, text, {}, "--optimize", *(["--verify"] if is_complete else []))
    assert len(calls(optimized)) <= len(calls(text))
    assert graft(tmp_path, optimized, {}, "--optimize") == optimized


@pytest.mark.skipif("GRAFT_TVM_PYTHON" not in os.environ, reason="no TVM with Relay is at hand")
def test_tvm_agrees():
    judge = ROOT / "test/runtime/tvm_judge.py"
    subprocess.run([os.environ["GRAFT_TVM_PYTHON"], judge], check=True)
