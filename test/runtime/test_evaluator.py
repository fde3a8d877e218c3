"""Whole graphs on the evaluator, against LiteRT's reference kernels."""

import numpy as np
import pytest
from evaluator import Evaluator, EvaluatorError

from harness import LiteRt, assert_close

GRAPHS = {
    "if": """
graph @main(%flag: bool[1], %x: f32[2,3]) {
  %y = tfl.if(%flag, %x) {then_subgraph_index = @yes, else_subgraph_index = @no} : f32[2,3]
  return %y
}
graph @yes(%x: f32[2,3]) {
  %y = tfl.neg(%x)
  return %y
}
graph @no(%x: f32[2,3]) {
  %y = tfl.square(%x)
  return %y
}""",
    "while that grows its operand": """
graph @main(%x: f32[2]) {
  %zero = constant i32[] [0]
  %count, %y = tfl.while(%zero, %x) {cond_subgraph_index = @test, body_subgraph_index = @step} : i32[], f32[?]
  return %count, %y
}
graph @test(%i: i32[], %x: f32[?]) {
  %limit = constant i32[] [3]
  %more = tfl.less(%i, %limit)
  return %more
}
graph @step(%i: i32[], %x: f32[?]) {
  %one = constant i32[] [1]
  %next = tfl.add(%i, %one)
  %minus = tfl.neg(%x)
  %y = tfl.concatenation(%x, %minus)
  return %next, %y
}""",
    "quantized composite": """
graph @main(%x: i8[4]<0.1:3>) {
  %y = tfl.stablehlo_composite(%x) {name = "twice", decomposition_subgraph_index = @twice} : i8[4]<0.3:-5>
  return %y
}
graph @twice(%x: i8[4]<0.1:3>) {
  %y = tfl.add(%x, %x) : i8[4]<0.3:-5>
  return %y
}""",
    "variable that lasts from run to run": """
graph @main(%x: f32[3]) {
  tfl.call_once() {init_subgraph_index = @start}
  %handle = tfl.var_handle() {container = "c", shared_name = "total"} : resource[]
  %before = tfl.read_variable(%handle) : f32[3]
  %after = tfl.add(%before, %x)
  tfl.assign_variable(%handle, %after)
  return %before, %after
}
graph @start() {
  %ones = constant f32[3] splat 1
  %handle = tfl.var_handle() {container = "c", shared_name = "total"} : resource[]
  tfl.assign_variable(%handle, %ones)
  return
}""",
    "sparse weights": """
graph @main(%x: f32[2,2]) {
  %values = constant u8[4] [0, 0, 64, 64]
  %sparse = tfl.sparse_constant(%values) {dim_metadata = [2, [tensor u8[3] [0, 1, 1], tensor u8[1] [1]]], traversal_order = [0, 1]} : f32[2,2]
  %dense = tfl.densify(%sparse)
  %y = tfl.add(%x, %dense)
  return %y
}""",
    "case": """
graph @main(%index: i32[], %x: f32[2]) {
  %y = tfl.stablehlo_case(%index, %x) {branch_subgraph_indices = [@first, @second]} : f32[2]
  return %y
}
graph @first(%x: f32[2]) {
  %y = tfl.neg(%x)
  return %y
}
graph @second(%x: f32[2]) {
  %y = tfl.square(%x)
  return %y
}""",
    "hash table": """
graph @main(%ids: i64[4]) {
  %keys = constant i64[3] [1, 5, 1]
  %words = constant string[3] ["one", "five", "again"]
  %other = constant string[1] ["?"]
  %table = tfl.hashtable() {table_id = 3, key_dtype = "INT64", value_dtype = "STRING"} : resource[1]
  tfl.hashtable_import(%table, %keys, %words)
  %found = tfl.hashtable_find(%table, %ids, %other)
  %size = tfl.hashtable_size(%table)
  return %found, %size
}""",
    "int4 weights": """
graph @main(%x: i8[3,4]<0.1:3>) {
  %w = constant i4[2,4]<0.2:0> [-7, 1, 2, 7, 0, -3, 5, -1]
  %y = tfl.fully_connected(%x, %w, _) : i8[3,2]<0.3:-5>
  return %y
}""",
    "infinities": """
graph @main(%x: f32[6]) {
  %zero = constant f32[] [0]
  %huge = constant f32[] [3e38]
  %quotient = tfl.div(%x, %zero)
  %square = tfl.mul(%huge, %huge)
  %sum = tfl.add(%x, %square)
  %root = tfl.pow(%square, %huge)
  %rectified = tfl.relu(%root)
  return %quotient, %sum, %rectified
}""",
    "reshape by a chain of shape arithmetic": """
graph @main(%x: f32[2,3,4]) {
  %zero = constant i32[1] [0]
  %one = constant i32[1] [1]
  %rest = constant i32[] [-1]
  %shape = tfl.shape(%x) {out_type = "INT32"}
  %batch = tfl.strided_slice(%shape, %zero, %one, %one) {shrink_axis_mask = 1}
  %target = tfl.pack(%batch, %rest) {values_count = 2}
  %y = tfl.reshape(%x, %target)
  return %y
}""",
}


@pytest.fixture(scope="module")
def evaluator():
    with Evaluator() as server:
        yield server


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs_agree_with_the_runtime(name, evaluator, work):
    model = work.path(".tflite")
    evaluator.load(work.source(GRAPHS[name]))
    evaluator.save(model)
    reference = LiteRt(model, "reference")
    for seed in range(6):
        inputs = reference.random_inputs(seed)
        for got, want in zip(evaluator(inputs), reference(inputs), strict=True):
            assert_close(got, want.astype(got.dtype if want.dtype.kind == "S" else want.dtype))


def test_the_shape_of_a_scatter_is_the_runtimes(evaluator, work):
    source = """
graph @main(%x: f32[3,2], %at: i32[1,1], %rows: f32[1,2]) {
  %y = tfl.stablehlo_scatter(%x, %at, %rows) {update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1, update_computation_subgraph_index = @sum} : f32[*]
  return %y
}
graph @sum(%a: f32[], %b: f32[]) {
  %y = tfl.stablehlo_add(%a, %b)
  return %y
}"""
    evaluator.load(work.source(source))
    evaluator.save(model := work.path(".tflite"))
    runtime = LiteRt(model)
    inputs = runtime.random_inputs()
    assert evaluator.infer([x.shape for x in inputs]) == [y.shape for y in runtime(inputs)]


# An LSTM in integers, and a custom operator.
WITHOUT_KERNELS = {
    "mnist_lstm_int8",
    "ssd_mobilenet_v1_uint8",
}


def test_real_models_agree_with_the_runtime(corpus_model, evaluator):
    try:
        reference = LiteRt(corpus_model, "reference")
        inputs = reference.random_inputs(1)
        wanted = reference(inputs)
    except (RuntimeError, ValueError):
        pytest.skip("the reference kernels do not run this model")
    evaluator.load(corpus_model)
    if corpus_model.stem in WITHOUT_KERNELS:
        with pytest.raises(EvaluatorError, match=r"UNIMPLEMENTED: tfl\..*there is no kernel"):
            evaluator(inputs)
        return
    # What rounding can do to a model shows in how far the runtime's two sets of kernels differ.
    optimized = LiteRt(corpus_model, "builtin")(inputs)
    for got, want, other in zip(evaluator(inputs), wanted, optimized, strict=True):
        if want.dtype.kind in "OS":
            assert got.tolist() == want.tolist()
        elif want.dtype.kind == "f" and not corpus_model.stem.endswith("int8"):
            spread = np.abs(other - want).max() / max(np.abs(want).max(), 1e-30)
            assert_close(got, want, 1e-5 + 2 * spread)
        else:
            assert_close(got, want)
