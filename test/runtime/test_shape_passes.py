"""ShapeInference, its post hooks and RefineShapes, judged by LiteRT."""

import re

import pytest

from harness import LiteRt, assert_same, graft_opt, kernels_that_run, operators, unpack

SHAPES = "--shape-inference-input-shapes"
IGNORE_CUSTOM = "--shape-inference-ignore-custom-operators"
FREEZE = "ShapeInference,ConstantPropagation,DeadCodeElimination"

FLATTEN = """
    graph @main(%"serving:0": f32[?,2,3], %bias: f32[?,6]) {
      %zero = constant i32[1] [0]
      %one = constant i32[1] [1]
      %six = constant i32[] [6]
      %shape = tfl.shape(%"serving:0") {out_type = "INT32"} : i32[3]
      %batch = tfl.strided_slice(%shape, %zero, %one, %one) {shrink_axis_mask = 1} : i32[]
      %target = tfl.pack(%batch, %six) {values_count = 2} : i32[2]
      %flat = tfl.reshape(%"serving:0", %target) : f32[?,?]
      %y = tfl.add(%flat, %bias) : f32[?,6]
      return %y as "y"
    }"""


def shapes_of(model, graph=0):
    """By name, with -1 for what is dynamic."""
    tensors = unpack(model).subgraphs[graph].tensors
    return {
        t.name.decode(): list(t.shape if t.shapeSignature is None else t.shapeSignature)
        for t in tensors
    }


def refusal(work, model, *flags):
    output = work.path(".tflite")
    done = graft_opt(
        "--input", model, "--output", output, "--run", "ShapeInference", *flags, status=None
    )
    assert done.returncode in (1, 2) and not output.exists()
    return done.stderr


@pytest.mark.parametrize(
    "given",
    [
        "4,2,3;4,6",
        "4x2x3; 4X6;",
        "[4, 2, 3], [4, 6]",
        "(4,2,3),(4,6,)",
        "[4 2 3];4×6",
        "bias=4,6;serving:0=[4,2,3]",
    ],
)
def test_every_spelling_leaves_no_shape_arithmetic(work, given):
    model = work.model(FLATTEN)
    result = work.run(model, FREEZE, SHAPES, given)
    assert operators(result) == {"RESHAPE": 1, "ADD": 1}
    assert shapes_of(result) == {
        "serving:0": [4, 2, 3],
        "bias": [4, 6],
        "flat": [4, 6],
        "y": [4, 6],
    }
    assert_same(model, result, shapes=[[4, 2, 3], [4, 6]])


def test_an_input_left_out_keeps_its_stored_size(work):
    result = work.run(work.model(FLATTEN), FREEZE, SHAPES, "5,2,3")
    assert shapes_of(result) == {
        "serving:0": [5, 2, 3],
        "bias": [1, 6],
        "flat": [5, 6],
        "y": [5, 6],
    }


def test_a_static_size_can_be_changed(work):
    frozen = work.run(work.model(FLATTEN), "ShapeInference", "--run-post-hooks=false")
    assert operators(frozen)["SHAPE"] == 1
    result = work.run(frozen, FREEZE, SHAPES, "3,2,3;3,6")
    assert shapes_of(result)["y"] == [3, 6]
    assert_same(frozen, result, shapes=[[3, 2, 3], [3, 6]])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("4,6", ["serving:0", "[?,2,3]", "[4,6]"]),
        ("4,2,3;3,6", ["tfl.add", "[4,6]", "[3,6]"]),
        ("4,2,4", ["tfl.reshape", "[4,2,4]"]),
        ("nobody=1", ['"nobody"', '"bias"']),
        ("1,2,3;1,6;1", ["more shapes than inputs"]),
        ("1,2,3;serving:0=1,2,3", ["two shapes"]),
        ("1,two,3", ['"1,two,3" is not a shape']),
        ("-1,2,3", ["positive"]),
        ("9999999999999,2,3", ["limit"]),
    ],
)
def test_shapes_that_do_not_fit_are_refused_by_name(work, given, words):
    message = refusal(work, work.model(FLATTEN), f"{SHAPES}={given}")
    assert all(word in message for word in words), message


def test_custom_operators_need_the_flag(work):
    model = work.model("""
        graph @main(%x: f32[?,2]) {
          %c = tfl.custom.Mine(%x) : f32[?,5]
          %y = tfl.shape(%c) {out_type = "INT32"} : i32[2]
          return %y as "y", %c as "c"
        }""")
    message = refusal(work, model)
    assert "Mine" in message and IGNORE_CUSTOM in message
    result = work.run(model, "ShapeInference", IGNORE_CUSTOM)
    assert (shapes_of(result)["c"], operators(result)) == ([1, 5], {"Mine": 1})


@pytest.mark.parametrize("stated", ["?", "1"], ids=["stated dynamic", "stated static"])
def test_a_shape_that_depends_on_data_is_never_folded(work, stated):
    model = work.model(f"""
        graph @main(%x: bool[20]) {{
          %found = tfl.where(%x) : i64[{stated},1]
          %y = tfl.shape(%found) {{out_type = "INT32"}} : i32[2]
          return %y as "y"
        }}""")
    result = work.run(model, FREEZE)
    assert stated != "?" or "%found stays dynamic" in work.log
    assert_same(model, result)
    assert_same(model, work.run(model, "RefineShapes"))


def loop(limit):
    """Doubles the length of %x in each of `limit` trips."""
    return f"""
        graph @main(%x: f32[?], %n: i32[]) {{
          %start = constant i32[] [0]
          %three = constant i32[] [3]
          %i, %m, %same, %y = tfl.while(%start, {limit}, %x, %x) {{cond_subgraph_index = @cond, body_subgraph_index = @body}} : i32[], i32[], f32[?], f32[?]
          return %y as "y", %same as "same"
        }}
        graph @cond(%i: i32[], %n: i32[], %same: f32[?], %x: f32[?]) {{
          %more = tfl.less(%i, %n) : bool[]
          return %more
        }}
        graph @body(%i: i32[], %n: i32[], %same: f32[?], %x: f32[?]) {{
          %one = constant i32[] [1]
          %next = tfl.add(%i, %one) : i32[]
          %negated = tfl.neg(%same) : f32[?]
          %longer = tfl.concatenation(%x, %x) : f32[?]
          return %next, %n, %negated, %longer
        }}"""


@pytest.mark.parametrize(("limit", "length"), [("%three", 16), ("%start", -1), ("%n", -1)])
def test_shapes_go_through_loops(work, limit, length):
    model = work.model(loop(limit))
    result = work.run(model, FREEZE, SHAPES, "2")
    assert (shapes_of(result)["y"], shapes_of(result)["same"]) == ([length], [2])
    assert (shapes_of(result, 2)["longer"], shapes_of(result, 2)["negated"]) == ([-1], [2])
    assert_same(model, result, shapes=[[2]], runs=4)


def test_a_graph_with_two_callers_suits_both(work):
    model = work.model("""
        graph @main(%a: f32[?,2], %b: f32[?,2], %flag: bool[1]) {
          %x = tfl.if(%flag, %a) {then_subgraph_index = @abs, else_subgraph_index = @abs} : f32[?,2]
          %y = tfl.stablehlo_composite(%b) {name = "my.abs", decomposition_subgraph_index = @abs} : f32[?,2]
          %z = tfl.if(%flag, %b) {then_subgraph_index = @neg, else_subgraph_index = @neg} : f32[?,2]
          return %x as "x", %y as "y", %z as "z"
        }
        graph @abs(%x: f32[?,2]) {
          %y = tfl.abs(%x) : f32[?,2]
          return %y
        }
        graph @neg(%x: f32[?,2]) {
          %y = tfl.neg(%x) : f32[?,2]
          return %y
        }""")
    result = work.run(model, FREEZE, SHAPES, "3,2;5,2")
    assert [shapes_of(result, i)["x"] for i in (1, 2)] == [[-1, 2], [5, 2]]
    assert [shapes_of(result)[name] for name in "xyz"] == [[3, 2], [5, 2], [5, 2]]
    assert_same(model, result, shapes=[[3, 2], [5, 2]])


def test_refining_folds_static_dimensions_and_keeps_dynamic_ones(work):
    model = work.model("""
        graph @main(%x: f32[?,2,3]) {
          %axis = constant i32[] [0]
          %shape = tfl.shape(%x) {out_type = "INT32"} : i32[3]
          %n, %h, %w = tfl.unpack(%shape) {num = 3} : i32[], i32[], i32[]
          %area = tfl.mul(%h, %w) : i32[]
          %target = tfl.pack(%area, %n) {values_count = 2} : i32[2]
          %flat = tfl.reshape(%x, %target) : f32[?,?]
          %y = tfl.neg(%flat) : f32[?,?]
          return %y as "y"
        }""")
    result = work.run(model, "RefineShapes")
    assert "MUL" not in operators(result)
    assert [shapes_of(result)[name] for name in ("x", "flat", "y")] == [
        [-1, 2, 3],
        [6, -1],
        [-1, -1],
    ]
    for batch in (1, 3):
        assert_same(model, result, shapes=[[batch, 2, 3]])


def test_a_custom_result_without_a_stored_shape_does_not_become_a_scalar(work):
    model = work.model("graph @main(%x: f32[?,2]) { %y = tfl.custom.Mine(%x) : f32[*] return %y }")
    assert ": f32[*]" in work.text(work.run(model, "ShapeInference", IGNORE_CUSTOM))


def other_size(model):
    """Input shapes with the batch, or else each dynamic dimension, enlarged."""
    inputs = LiteRt(model).inputs
    return [
        [
            int(n if signed != -1 else n + 2 if axis == 0 else n + 40)
            for axis, (n, signed) in enumerate(zip(d["shape"], d["shape_signature"], strict=True))
        ]
        for d in inputs
    ]


@pytest.mark.parametrize("resized", [False, True], ids=["stored size", "other size"])
def test_real_models_get_the_shapes_that_the_runtime_computes(work, corpus_model, resized):
    if kernels_that_run(corpus_model) != "builtin":
        pytest.skip("the runtime lacks an operator, or the model needs meaningful inputs")
    shapes = other_size(corpus_model) if resized else []
    if resized and not any(-1 in d["shape_signature"] for d in LiteRt(corpus_model).inputs):
        pytest.skip("no dimension is dynamic")
    if resized and not kernels_that_run(corpus_model, shapes):
        pytest.skip("the model accepts no other size")
    flags = [IGNORE_CUSTOM, f"{SHAPES}={','.join(map(str, shapes))}"]

    inferred = work.run(corpus_model, "ShapeInference", "--run-post-hooks=false", *flags)
    for warning in re.findall(r".*stays dynamic.*", work.log):
        assert "tfl.custom." in warning or len(unpack(inferred).subgraphs) > 1
    original = LiteRt(corpus_model, shapes=shapes)
    original(original.random_inputs())
    stored = unpack(corpus_model).subgraphs[0].tensors  # The runtime renames some tensors.
    details = original.interpreter.get_tensor_details()
    computed = {stored[d["index"]].name: d["shape"] for d in details if d["index"] < len(stored)}
    root = unpack(inferred)
    graph = root.subgraphs[0]
    # The runtime does not size a loop's result that nothing reads.
    read = {
        *graph.outputs,
        *(i for op in graph.operators if op.inputs is not None for i in op.inputs),
    }
    for op in graph.operators:
        if op.outputs is None or root.operatorCodes[op.opcodeIndex].customCode:
            continue
        for tensor in (graph.tensors[i] for i in op.outputs if i in read):
            if tensor.name and tensor.type != 13:  # The shape of a resource means nothing.
                assert list(tensor.shape) == list(computed[tensor.name]), tensor.name
                assert tensor.shapeSignature is None or -1 not in tensor.shapeSignature

    frozen = work.run(corpus_model, FREEZE, *flags)
    assert "SHAPE" not in operators(frozen) or len(unpack(frozen).subgraphs) > 1
    assert_same(corpus_model, frozen, shapes=shapes, relative=1e-4, runs=1)
