"""Dead code, duplicates, kept tensors and constant propagation, judged by LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import Builder

from harness import LiteRt, assert_close, assert_same, kernels_that_run, operators, unpack

FOLD_ALL = "--constant-propagation-fold-all"
FOLD_INPUTS = "--constant-propagation-constant-tensors-as-input"


def constants(model):
    """The buffer index of each constant tensor."""
    root = unpack(model)
    tensors = [tensor for graph in root.subgraphs for tensor in graph.tensors]
    return [t.buffer for t in tensors if root.buffers[t.buffer].data is not None]


def with_constant_inputs(work, model, inputs):
    root = unpack(model)
    graph = root.subgraphs[0]
    for index, data in zip(graph.inputs, inputs, strict=True):
        graph.tensors[index].buffer = len(root.buffers)
        graph.tensors[index].shapeSignature = None
        root.buffers.append(schema.BufferT())
        root.buffers[-1].data = np.frombuffer(data.tobytes(), np.uint8)
    builder = Builder()
    builder.Finish(root.Pack(builder), b"TFL3")
    path = work.path(".tflite")
    path.write_bytes(builder.Output())
    return path


def test_dead_code_goes_with_its_constants_and_graphs_but_effects_stay(work):
    model = work.model("""
        graph @main(%x: f32[2], %flag: bool[1]) {
          %c = constant f32[2] [1, 2]
          %dead = tfl.add(%x, %c) : f32[2]
          %deader = tfl.if(%flag, %dead) {then_subgraph_index = @pure, else_subgraph_index = @pure} : f32[2]
          %kept = tfl.if(%flag, %x) {then_subgraph_index = @store, else_subgraph_index = @store} : f32[2]
          %handle = tfl.var_handle() {shared_name = "v"} : resource[]
          %y = tfl.read_variable(%handle) : f32[2]
          return %y as "y"
        }
        graph @pure(%x: f32[2]) {
          %y = tfl.tanh(%x) : f32[2]
          return %y
        }
        graph @store(%x: f32[2]) {
          %handle = tfl.var_handle() {shared_name = "v"} : resource[]
          %y = tfl.neg(%x) : f32[2]
          tfl.assign_variable(%handle, %y)
          return %y
        }""")
    result = work.run(model, "DeadCodeElimination")
    assert operators(result) == {
        "IF": 1,
        "VAR_HANDLE": 2,
        "READ_VARIABLE": 1,
        "ASSIGN_VARIABLE": 1,
        "NEG": 1,
    }
    assert [graph.name for graph in unpack(result).subgraphs] == [b"main", b"store"]
    assert constants(result) == []
    assert_same(model, result)


DUPLICATES = """
    graph @main(%x: f32[2,2]) {
      %a = constant f32[2] [1, 2]
      %same = constant f32[2] [1, 2]
      %column = constant f32[2,1] [1, 2]
      %other = constant f32[2] [1, 3]
      %0 = tfl.add(%x, %a) : f32[2,2]
      %1 = tfl.mul(%0, %same) : f32[2,2]
      %2 = tfl.sub(%1, %column) : f32[2,2]
      %3 = tfl.mul(%2, %other) : f32[2,2]
      %4 = tfl.add(%3, %a) : f32[2,2]
      return %4 as "y"
    }"""


def test_equal_constants_share_a_tensor_and_equal_bytes_a_buffer(work):
    model = work.model(DUPLICATES)
    result = work.run(model, "RemoveDuplicateConstants")
    assert (len(constants(result)), len(set(constants(result)))) == (3, 2)
    assert_same(model, result)
    assert work.run(result, "RemoveDuplicateConstants").read_bytes() == result.read_bytes()


@pytest.mark.parametrize("before", ["", "RemoveDuplicateConstants"])
def test_each_consumer_gets_a_tensor_and_a_buffer(work, before):
    model = work.run(work.model(DUPLICATES), before)
    result = work.run(model, "InsertDuplicateConstants")
    assert (len(constants(result)), len(set(constants(result)))) == (5, 5)
    assert_same(model, result)


def test_constants_that_differ_in_one_place_stay_apart(work):
    rows = [[int(i == one) for i in range(200)] for one in [*range(200), 77]]
    lines = [f"%c{i} = constant f32[200] {row}" for i, row in enumerate(rows)]
    joined = ", ".join(f"%c{i}" for i in range(len(rows)))
    lines.append(f"%y = tfl.concatenation(%x, {joined}) : f32[40400]")
    model = work.model("graph @main(%x: f32[200]) {\n" + "\n".join(lines) + "\nreturn %y\n}")
    result = work.run(model, "RemoveDuplicateConstants")
    assert len(constants(result)) == 200
    assert_same(model, result)


def test_common_subexpressions_merge_but_randomness_and_outputs_do_not(work):
    model = work.model("""
        graph @main(%x: f32[2], %y: f32[2]) {
          %size = constant i32[1] [2]
          %a = tfl.add(%x, %y) : f32[2]
          %b = tfl.add(%y, %x) : f32[2]
          %c = tfl.add(%x, %y) {fused_activation_function = "RELU"} : f32[2]
          %d = tfl.sub(%a, %c) : f32[2]
          %e = tfl.sub(%c, %b) : f32[2]
          %f = tfl.sub(%c, %a) : f32[2]
          %r = tfl.random_uniform(%size) {seed = 1, seed2 = 1} : f32[2]
          %s = tfl.random_uniform(%size) {seed = 1, seed2 = 1} : f32[2]
          %noise = tfl.mul(%r, %s) : f32[2]
          return %d as "d", %e as "e", %f as "f", %noise as "noise"
        }""")
    result = work.run(model, "CommonSubexpressionElimination")
    assert operators(result) == {"ADD": 2, "SUB": 3, "RANDOM_UNIFORM": 2, "MUL": 1}
    assert_same(model, result)


@pytest.mark.parametrize(
    ("name", "kept"),
    [("KeepConstantTensors", {"c": [1, 2]}), ("KeepVariableTensors", {"sum": [4, 7]})],
)
def test_kept_tensors_follow_the_outputs_and_callees_keep_theirs(work, name, kept):
    model = work.model("""
        graph @main(%x: f32[2], %flag: bool[1]) {
          %c = constant f32[2] [1, 2]
          %sum = tfl.add(%x, %c) : f32[2]
          %y = tfl.if(%flag, %sum) {then_subgraph_index = @branch, else_subgraph_index = @branch} : f32[2]
          return %y as "y"
        }
        graph @branch(%x: f32[2]) {
          %two = constant f32[] [2]
          %twice = tfl.mul(%x, %two) : f32[2]
          %y = tfl.neg(%twice) : f32[2]
          return %y
        }""")
    runner = LiteRt(work.run(model, f"{name},{name}"))
    values = runner([np.float32([3, 5]), np.array([True])])
    got = [(d["name"], list(v)) for d, v in zip(runner.outputs, values, strict=True)]
    assert got == [("y", [-8, -14]), *kept.items()]


def folding_case(nodes, result="f32[2]"):
    return f"""
        graph @main(%x: {result}) {{
          {nodes}
          %y = tfl.add(%x, %c) : {result}
          return %y as "y"
        }}"""


def test_a_chain_of_constants_folds(work):
    model = work.model(
        folding_case("""
        %a = constant f32[4] [1, 2, 3, 4]
        %axis = constant i32[] [0]
        %low, %high = tfl.split(%axis, %a) {num_splits = 2} : f32[2], f32[2]
        %c = tfl.mul(%low, %high) : f32[2]""")
    )
    result = work.run(model, "ConstantPropagation")
    assert operators(result) == {"ADD": 1}
    assert_same(model, result)


@pytest.mark.parametrize(
    ("nodes", "result"),
    [
        ("%h = constant f16[2] [1, 2]\n%c = tfl.dequantize(%h) : f32[2]", "f32[2]"),
        (
            "%n = constant i32[1] [50000]\n%v = constant f32[] [3]\n%c = tfl.fill(%n, %v) : f32[50000]",
            "f32[50000]",
        ),
    ],
    ids=["compressed", "bloating"],
)
def test_what_would_grow_the_file_folds_on_request_only(work, nodes, result):
    model = work.model(folding_case(nodes, result))
    assert operators(work.run(model, "ConstantPropagation")) == operators(model)
    folded = work.run(model, "ConstantPropagation", FOLD_ALL)
    assert operators(folded) == {"ADD": 1}
    assert_same(model, folded)


@pytest.mark.parametrize(
    ("nodes", "result", "warning"),
    [
        (
            "%a = constant i32[2] [1, 2]\n%b = constant i32[2] [1, 0]\n%c = tfl.div(%a, %b) : i32[2]",
            "i32[2]",
            "tfl.div is left unfolded",
        ),
        (
            "%a = constant f32[2] [1, 2]\n%i = constant i32[2] [0, 9]\n%c = tfl.gather(%a, %i) : f32[2]",
            "f32[2]",
            "tfl.gather is left unfolded",
        ),
        (
            "%n = constant i32[2] [1000000, 1000000]\n%v = constant f32[] [3]\n%c = tfl.fill(%n, %v) : f32[1000000,1000000]",
            "f32[1000000,1000000]",
            "tfl.fill is left unfolded",
        ),
        ("%n = constant i32[1] [2]\n%c = tfl.random_uniform(%n) : f32[2]", "f32[2]", ""),
        ("%a = constant f32[2] [1, 2]\n%c = tfl.custom.Mine(%a) : f32[2]", "f32[2]", ""),
    ],
    ids=["zero divisor", "bad index", "huge", "random", "custom"],
)
def test_what_cannot_be_folded_is_left_alone(work, nodes, result, warning):
    model = work.model(folding_case(nodes, result))
    assert operators(work.run(model, "ConstantPropagation", FOLD_ALL)) == operators(model)
    assert warning in work.log


def test_quantized_arithmetic_is_not_folded_where_bits_must_stay(work):
    model = work.model(
        folding_case(
            """
        %a = constant i8[2]<0.3:0> [5, 7]
        %c = tfl.mul(%a, %a) : i8[2]<0.7:0>""",
            "i8[2]<0.7:0>",
        )
    )
    assert operators(work.optimize(model)) == {"MUL": 1, "ADD": 1}
    assert operators(work.run(model, "ConstantPropagation")) == {"ADD": 1}


@pytest.mark.parametrize(
    "call",
    [
        "%y = tfl.if(%flag, %x) {then_subgraph_index = @callee, else_subgraph_index = @callee} : f32[1]",
        "%y = tfl.while(%x) {cond_subgraph_index = @small, body_subgraph_index = @callee} : f32[1]",
        '%y = tfl.stablehlo_composite(%x) {name = "my.op", decomposition_subgraph_index = @callee} : f32[1]',
    ],
    ids=["if", "while", "composite"],
)
def test_a_callee_whose_result_is_constant_still_gives_it(work, call):
    model = work.model(f"""
        graph @main(%x: f32[1], %flag: bool[1]) {{
          {call}
          %z = tfl.add(%y, %x) : f32[1]
          return %z as "z", %y as "y"
        }}
        graph @callee(%x: f32[1]) {{
          %c = constant f32[1] [-7]
          %y = tfl.neg(%c) : f32[1]
          return %y
        }}
        graph @small(%x: f32[1]) {{
          %limit = constant f32[1] [5]
          %y = tfl.less(%x, %limit) : bool[1]
          return %y
        }}""")
    assert_same(model, work.run(model, "ConstantPropagation"))


def test_constants_that_are_inputs_fold_on_request_only(work):
    model = work.model(folding_case("%c = tfl.neg(%x) : f32[2]"))
    model = with_constant_inputs(work, model, [np.float32([1, 2])])
    assert operators(work.run(model, "ConstantPropagation")) == operators(model)
    runner = LiteRt(work.run(model, "ConstantPropagation", FOLD_INPUTS))
    assert runner.inputs == []
    assert_close(runner([])[0], np.float32([0, 0]))


@pytest.mark.parametrize(
    "name",
    [
        "resnet8_f32",
        "conformer_f32",
        "vww_mobilenet_int8",
        "mobilenet_v1_uint8_metadata",
        "dtln_hybrid",
        "captcha_ocr_while",
        "face_detection_sparse",
    ],
)
def test_whole_networks_fold_to_the_outputs_of_the_reference_kernels(work, corpus, name):
    model = corpus / f"tflite/{name}.tflite"
    reference = LiteRt(model, "reference")
    inputs = reference.random_inputs(1)
    fixed = with_constant_inputs(work, model, inputs)
    folded = work.run(fixed, "ConstantPropagation,DeadCodeElimination", FOLD_ALL, FOLD_INPUTS)
    assert not operators(folded)
    for got, want in zip(LiteRt(folded)([]), reference(inputs), strict=True):
        assert_close(got, want, 1e-4)


@pytest.mark.parametrize(
    "passes",
    [
        "DeadCodeElimination,RemoveDuplicateConstants",
        "InsertDuplicateConstants,CommonSubexpressionElimination,RefineShapes",
    ],
)
def test_real_models_keep_every_bit(work, corpus_model, passes):
    result = work.run(corpus_model, passes)
    assert operators(result) <= operators(corpus_model)
    if kernels := kernels_that_run(corpus_model):
        assert_same(corpus_model, result, kernels=kernels, runs=1)
