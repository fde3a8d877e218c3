"""What --optimize makes of ONNX operators in old and new opsets, and what it must leave."""

import numpy as np
import onnx
import pytest
import random_onnx
from onnx_cases import cases_for, parse, save
from onnx_judge import assert_same, operators

F = np.float32
BN = {"s": (4,), "b": (4,), "m": (4,), "v": (4,)}
SIZES = {"i0": 0, "i1": 1, "a0": [0]}
LAYER_NORM = """g (float[N,S,4] x) => (float[N,S,4] y) { m = ReduceMean<axes=[-1]>(x) d = Sub(x, m) q = Pow(d, two)
  v = ReduceMean<axes=[-1]>(q) e = Add(v, eps) r = Sqrt(e) n = Div(d, r) t = Mul(n, s) u = Add(t, b) y = MatMul(u, w) }"""
LAYER_NORM_WEIGHTS = {"two": F(2), "eps": F(1e-5), "s": (4,), "b": (4,), "w": (4, 4)}
GELU = "g (float[N,2,4] x) => (float[N,2,4] y) { d = Div(x, r) e = Erf(d) a = Add(e, one) m = Mul(x, a) h = Mul(m, half) y = MatMul(h, w) }"
GELU_WEIGHTS = {"r": F(2**0.5), "one": F(1), "half": F(0.5), "w": (4, 4)}
SWISH_WEIGHTS = {"three": F(3), "six": F(6), "zero": F(0)}
SWISH = "g (float[N,4] x) => (float[N,4] y) { a = Add(x, three) c = Clip(a, zero, six) m = Mul(x, c) y = Div(m, six) }"
CONV_BN = "g (float[N,2,5,5] x) => (float[N,4,3,3] y) { c = Conv(x, w) y = BatchNormalization(c, s, b, m, v) }"

# The opset, the graph, its weights, and the operators that are left.
CASES = {
    "batch norm in IR 3": (7, CONV_BN, {"w": (4, 2, 3, 3), **BN}, "Conv"),
    "batch norm": (18, CONV_BN, {"w": (4, 2, 3, 3), **BN}, "Conv"),
    "batch norm after grouped ConvTranspose": (18, "g (float[N,6,3,3] x) => (float[N,4,4,4] y) { c = ConvTranspose<group=2>(x, w) y = BatchNormalization(c, s, b, m, v) }", {"w": (6, 2, 2, 2), **BN}, "ConvTranspose"),
    "a shift stays before padding": (18, "g (float[1,2,4,4] x) => (float[1,2,4,4] y) { m = Mul(x, s) a = Add(m, t) y = Conv<pads=[1,1,1,1]>(a, w) }", {"s": (2, 1, 1), "t": (2, 1, 1), "w": (2, 2, 3, 3)}, "Add Conv"),
    "Gemm": (7, "g (float[N,3] x) => (float[N,4] y) { p = MatMul(x, w) y = Add(p, b) }", {"w": (3, 4), "b": (4,)}, "Gemm"),
    "Gemm with a transpose": (13, "g (float[3,N] x, float[4] c) => (float[N,4] y) { t = Transpose(x) p = MatMul(t, w) y = Add(p, c) }", {"w": (3, 4)}, "Gemm"),
    "no Gemm for an addend that enlarges": (13, "g (float[1,3] x, float[N,4] c) => (float[N,4] y) { p = MatMul(x, w) y = Add(p, c) }", {"w": (3, 4)}, "Add MatMul"),
    "layer norm": (17, LAYER_NORM, LAYER_NORM_WEIGHTS, "LayerNormalization MatMul"),
    "layer norm stays whole for the runtime": (14, LAYER_NORM, LAYER_NORM_WEIGHTS, "Add Add Div MatMul Mul Pow ReduceMean ReduceMean Sqrt Sub"),
    "gelu": (20, GELU, GELU_WEIGHTS, "Gelu MatMul"),
    "gelu stays whole for the runtime": (18, GELU, GELU_WEIGHTS, "Add Div Erf MatMul Mul Mul"),
    "hard swish": (14, SWISH, SWISH_WEIGHTS, "HardSwish"),
    "hard swish before its opset": (13, SWISH, SWISH_WEIGHTS, "HardSigmoid Mul"),
    "clamps with attributes": (9, "g (float[N] x) => (float[N] y) { r = Relu(x) y = Clip<max=2.0>(r) }", {}, "Clip"),
    "slices with attributes": (9, "g (float[N,9] x) => (float[N,3] y) { a = Slice<starts=[1], ends=[-1], axes=[1]>(x) y = Slice<starts=[2], ends=[5], axes=[1]>(a) }", {}, "Slice"),
    "a slice of a joined part": (13, "g (float[N,2] a, float[N,3] b) => (float[N,3] y) { c = Concat<axis=1>(a, b) s = Slice(c, i2, i9, i1) y = Neg(s) }", {"i1": [1], "i2": [2], "i9": [9]}, "Neg"),
    "a reversing slice stays": (13, "g (float[4] x) => (float[4] y) { s = Slice(x, last, far, a0, last) y = Neg(s) }", {"last": [-1], "far": [-(2**63)], "a0": [0]}, "Neg Slice"),
    "pads with attributes": (9, "g (float[1,1,4,4] x) => (float[1,1,5,4] y) { a = Pad<pads=[0,0,1,0,0,0,2,0]>(x) b = Pad<pads=[0,0,0,1,0,0,0,1]>(a) y = Conv(b, w) }", {"w": (1, 1, 3, 3)}, "Conv"),
    "zeros are not the padding of a maximum": (13, "g (float[1,1,4,4] x) => (float[1,1,5,5] y) { a = Pad(x, p) y = MaxPool<kernel_shape=[2,2]>(a) }", {"p": [0, 0, 1, 1, 0, 0, 1, 1]}, "MaxPool Pad"),
    "zeros count in an average": (13, "g (float[1,1,4,4] x) => (float[1,1,5,5] y) { a = Pad(x, p) y = AveragePool<kernel_shape=[2,2]>(a) }", {"p": [0, 0, 1, 1, 0, 0, 1, 1]}, "AveragePool"),
    "a crop is no padding": (13, "g (float[1,1,5,5] x) => (float[1,1,2,2] y) { a = Pad(x, p) y = Conv(a, w) }", {"p": [0, 0, -1, -1, 0, 0, 0, 0], "w": (1, 1, 3, 3)}, "Conv Pad"),
    "the old Softmax flattens": (11, "g (float[2,3,4] x) => (int64[2,3,1] y) { s = Softmax(x) y = ArgMax<axis=2>(s) }", {}, "ArgMax Softmax"),
    "the old Softmax folds as it flattens": (11, "g (float[2,3,4] x) => (float[2,3,4] y) { s = Softmax(c) y = Mul(x, s) }", {"c": (2, 3, 4)}, "Mul"),
    "reductions with attributes": (13, "g (float[N,3,4] x) => (float[N] y) { a = ReduceMax<axes=[2], keepdims=0>(x) y = ReduceMax<axes=[1], keepdims=0>(a) }", {}, "ReduceMax"),
    "reductions with operands": (18, "g (float[N,3,4] x) => (float[N] y) { a = ReduceMax<keepdims=0>(x, l) y = ReduceMax<keepdims=0>(a, l) }", {"l": [-1]}, "ReduceMax"),
    "a reduction without axes": (18, "g (float[2,3] x) => (float[1,1] y) { a = ReduceSum<noop_with_empty_axes=1>(x) y = ReduceSum(a) }", {}, "ReduceSum ReduceSum"),
    "a 0 is resolved before reshapes merge": (13, "g (float[2,3,4] x) => (float[6,2,2] y) { a = Reshape(x, s) y = Reshape(a, t) }", {"s": [6, 4], "t": [0, 2, 2]}, "Reshape"),
    "sizes are copied": (13, "g (float[N,S,6] x) => (float[N,S,2,3] y) { r = Relu(x) s = Shape(x) a = Gather(s, i0) b = Gather(s, i1) c = Unsqueeze(a, a0) d = Unsqueeze(b, a0) t = Concat<axis=0>(c, d, k) y = Reshape(r, t) }", {**SIZES, "k": [2, 3]}, "Relu Reshape"),
    "swapped sizes stay computed": (13, "g (float[N,S] x) => (float[S,N] y) { s = Shape(x) t = Gather(s, k) y = Reshape(x, t) }", {"k": [1, 0]}, "Gather Reshape Shape"),
    "an idle Expand": (13, "g (float[N,S] x) => (float[N,S] y) { r = Relu(x) s = Shape(x) e = Equal(s, m) t = Where(e, i1, s) b = Expand(r, t) y = Neg(b) }", {"m": -1, "i1": 1}, "Neg Relu"),
    "transposes cancel through a region": (13, "g (float[N,3,4] x) => (float[N,3,2] y) { t = Transpose<perm=[0,2,1]>(x) s = Slice(t, i1, i3, i1) r = Relu(s) y = Transpose<perm=[0,2,1]>(r) }", {"i1": [1], "i3": [3]}, "Relu Slice"),
    "a reshape of ones joins a transpose": (13, "g (float[N,3,1,4] x) => (float[N,4,3,1] y) { t = Transpose<perm=[0,2,3,1]>(x) y = Reshape(t, s) }", {"s": [-1, 4, 3, 1]}, "Transpose"),
    "integers divide toward zero": (13, "g (int64[2] x) => (int64[2] y) { d = Div(a, b) m = Mod(a, b) s = Add(d, m) y = Add(x, s) }", {"a": [-7, 7], "b": [2, -2]}, "Add"),
    "dropout": (13, "g (float[N] x) => (float[N] y) { d = Dropout(x) i = Identity(d) y = Neg(i) }", {}, "Neg"),
    "a mask that is used": (13, "g (float[N] x) => (float[N] y, bool[N] m) { d, m = Dropout(x) y = Neg(d) }", {}, "Dropout Neg"),
    "random numbers are neither merged nor folded": (13, "g (float[3] x) => (float[3] y) { a = RandomUniformLike<seed=1.0>(c) b = RandomUniformLike<seed=1.0>(c) s = Add(a, b) y = Add(x, s) }", {"c": (3,)}, "Add Add RandomUniformLike RandomUniformLike"),
    "quantizing pairs stay": (13, "g (float[N,3] x) => (float[N,4] y) { q = QuantizeLinear(x, s) a = DequantizeLinear(q, s) p = QuantizeLinear(w, s) b = DequantizeLinear(p, s) m = MatMul(a, b) y = Add(m, c) }", {"s": F(0.1), "w": (3, 4), "c": (4,)}, "Add DequantizeLinear DequantizeLinear MatMul QuantizeLinear QuantizeLinear"),
    "rounding stays as it is before steps": (13, "g (float[N] x) => (float[N] y) { a = Mul(x, c) b = Mul(a, c) y = Floor(b) }", {"c": F(1.1)}, "Floor Mul Mul"),
    "but not before a measure": (13, "g (float[N] x) => (float[N] b, float[1] y) { a = Mul(x, c) b = Mul(a, c) s = Shape(b) f = Cast<to=1>(s) y = Floor(f) }", {"c": F(1.1)}, "Cast Floor Mul Shape"),
    "a large result is not folded": (13, "g (float[1] x) => (float[512,512] y) { c = ConstantOfShape(s) t = Cos(c) y = Add(x, t) }", {"s": [512, 512]}, "Add ConstantOfShape Cos"),
    "a sequence": (13, "g (float[N] a, float[N] b) => (float[M] y, float[N] z) { s = SequenceConstruct(a, b) y = ConcatFromSequence<axis=0>(s) p = SequenceAt(s, l) z = Neg(p) }", {"l": -1}, "Concat Neg"),
    "a split through a sequence": (18, "g (float[N,5] x) => (float[N,2] y, float[N,1] z, float[N,1] w) { s = SplitToSequence<axis=1>(x, two) a = SequenceAt(s, i0) b = SequenceAt(s, i1) y = Sub(a, b) z = SequenceAt(s, l) w = SequenceAt(s, two) }", {"two": 2, "i0": 0, "i1": 1, "l": -1}, "Identity Split Sub"),
    "one that drops the axis": (11, "g (float[2,N,S] x) => (float[N,S] y) { s = SplitToSequence<keepdims=0>(x) a = SequenceAt(s, i1) b = SequenceAt(s, i0) y = Sub(a, b) }", {"i0": 0, "i1": 1}, "Split Squeeze Squeeze Sub"),
    "but not one whose rank is in dispute": (13, "g (float[2,N] x) => (y) { s = SplitToSequence<keepdims=0>(x, one) y = SequenceAt(s, one) }", {"one": 1}, "SequenceAt SplitToSequence"),
    "nor one of unknown length": (13, "g (float[N,2] x) => (float[1,2] y) { s = SplitToSequence(x) y = SequenceAt(s, l) }", {"l": -1}, "SequenceAt SplitToSequence"),
    "a first state of zeros": (14, "g (float[S,N,3] x) => (float[S,1,N,2] y) { b = Shape(x) n = Gather(b, i1) t = Concat<axis=0>(i1, n, two) z = ConstantOfShape(t) o = Expand(one, t) y = LSTM<hidden_size=2>(x, w, r, , , z, o) }", {"i1": [1], "two": [2], "one": F(1), "w": (1, 8, 3), "r": (1, 8, 2)}, "Concat Expand LSTM Shape Slice"),
    "a long bias of zeros": (18, "g (float[N,1,1] x) => (float[N,2000,1] y) { b = Expand(zero, s) y = Conv(x, w, b) }", {"zero": F(0), "s": [2000], "w": (2000, 1, 1)}, "Conv"),
    "a size is never -1": (13, "g (float[N,2] x) => (bool[2] y) { s = Shape(x) y = Equal(s, m) }", {"m": [-1, -1]}, ""),
    "parts that do not fit, in a branch that is not taken": (13, "g (float[2,3] a, float[2,4] b) => (float[M,K] y) { n = Size(a) z = Cast<to=1>(n) m = ReduceMax<keepdims=0>(a) k = Greater(m, z) y = If(k) <then_branch = t () => (o) { s = SequenceConstruct(a, b) o = ConcatFromSequence<axis=0>(s) }, else_branch = e () => (o) { o = Neg(a) }> }", {}, "ConcatFromSequence Greater If Neg ReduceMax SequenceConstruct"),
    "a constant branch with a name of the outside": (13, "g (float[N] x) => (float[N] y) { r = If(yes) <then_branch = t () => (float[N] o) { n = Neg(x) o = Abs(n) }, else_branch = e () => (float[N] o) { o = Relu(x) }> n = Sin(r) y = Add(n, r) }", {"yes": True}, "Abs Add Neg Sin"),
    "weights fold within a branch": (13, "g (float[N,2,5,5] x, bool k) => (float[N,4,3,3] y) { y = If(k) <then_branch = t () => (float[N,4,3,3] o) { c = Conv(x, w) o = BatchNormalization(c, s, b, m, v) }, else_branch = e () => (float[N,4,3,3] o) { o = Conv(x, w) }> }", {"w": (4, 2, 3, 3), **BN}, "Conv Conv If"),
    "a branch that is a constant": (13, "g (bool k) => (float[4] y) { y = If(k) <then_branch = t () => (o) { o = Neg(c) }, else_branch = e () => (o) { o = Identity(c) }> }", {"c": (4,)}, "If"),
    "a loop whose value grows in rank": (13, "g (float[2] x) => (int64[R] y) { l = Loop(n, yes, x) <body = b (int64 i, bool c, v) => (bool d, w) { d = Identity(c) w = Unsqueeze(v, a0) }> y = Shape(l) }", {"n": 2, "yes": True, "a0": [0]}, "Identity Loop Shape Unsqueeze"),
    "functions with attributes by reference": (18, """g (float[N,3] x) => (float[N,3] y) { a = local.Outer<k=0.5>(x) y = local.Outer(a, c) }
      <domain: "local", opset_import: ["" : 18, "local" : 1]> Outer <k: float = 0.25> (p, q) => (r) { s = local.Inner<slope: float = @k>(p) r = Clip(s, , q) }
      <domain: "local", opset_import: ["" : 17]> Inner <slope> (p) => (r) { i = Identity(p) r = LeakyRelu<alpha: float = @slope>(i) }""", {"c": F(1)}, "Clip Clip LeakyRelu LeakyRelu"),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_optimize(work, name):
    opset, text, weights, left = CASES[name]
    model = parse(text, opset, **weights)
    before = save(work, model)
    after = work.optimize(before, "--verify-each", suffix=".onnx")
    assert " ".join(sorted(operators(after).elements())) == left
    assert_same(before, after, cases_for(model))
    result = onnx.load(after)
    assert (result.opset_import, result.ir_version) == (model.opset_import, model.ir_version)
    assert result.graph.output == model.graph.output
    assert not result.functions
    assert_same(before, work.run(before, "", suffix=".onnx"), cases_for(model), exact=True)


def test_names_and_value_infos_prove_nothing(work):
    text = "g (float[N,2] a, float[N,2] b) => (float[M,2] y, int64[2] z) <float[1,2] r> { s = Shape(b) y = Expand(a, s) r = Relu(b) z = Shape(r) }"
    before = save(work, parse(text))
    feeds = {"a": np.ones((1, 2), F), "b": np.ones((3, 2), F)}
    assert_same(before, work.optimize(before, suffix=".onnx"), [feeds])


def test_a_reshape_of_an_empty_tensor_still_runs(work):
    text = "g (float[N,S,6] x) => (float[N,M,3] y) { s = Shape(x) a = Gather(s, i0) b = Gather(s, i1) m = Mul(b, two) t = Concat<axis=0>(a, m, three) y = Reshape(x, t) }"
    before = save(work, parse(text, i0=[0], i1=[1], two=[2], three=[3]))
    assert_same(before, work.optimize(before, suffix=".onnx"), [{"x": np.ones((0, 4, 6), F)}])


@pytest.mark.parametrize(("user", "left"), [("MatMul(q, w)", 1), ("Gemm(q, w)", 1), ("Transpose<perm=[1,0]>(q)", 0)])  # fmt: skip
def test_a_branch_goes_only_if_no_run_survives_it(work, user, left):
    text = f"""g (float[N,3,S] x) => (y) {{ s = Shape(x) n = Gather(s, last) k = Equal(n, one)
      q = If(k) <then_branch = t () => (o) {{ o = Squeeze(x, last) }}, else_branch = e () => (o) {{ o = Identity(x) }}>
      y = {user} }}"""
    before = save(work, parse(text, last=[-1], one=[1], w=(3, 3)))
    after = work.optimize(before, suffix=".onnx")
    assert operators(after)["If"] == left
    assert_same(before, after, [{"x": np.ones((2, 3, 1), F)}])


def test_a_scatter_of_whole_rows_needs_few_indices(work):
    text = """g (float[40,64] x, float[20,64] u) => (float[40,64] y) { r = Expand(rows, s) c = Expand(columns, s)
      i = Concat<axis=-1>(r, c) y = ScatterND(x, i, u) }"""
    model = parse(text, rows=np.arange(3, 23).reshape(20, 1, 1), columns=np.arange(64)[:, None], s=[20, 64, 1])  # fmt: skip
    after = work.optimize(before := save(work, model), suffix=".onnx")
    assert operators(after) == {"ScatterND": 1}
    assert after.stat().st_size < 500
    assert_same(before, after, cases_for(model))


def test_weights_that_branches_share_are_written_once(work):
    text = "g (float[N,64] x, bool k) => (float[N,64] y) { y = If(k) <then_branch = t () => (float[N,64] o) { o = MatMul(x, w) }, else_branch = e () => (float[N,64] o) { n = Sin(x) o = MatMul(n, w) }> }"
    model = parse(text, w=(64, 64))
    after = work.optimize(before := save(work, model), suffix=".onnx")
    assert after.stat().st_size < before.stat().st_size + 100
    assert_same(before, after, cases_for(model))


def test_an_initializer_that_is_an_input_is_a_default(work):
    text = "g (float[2] x, float[2] d) => (float[2] y) { n = Neg(d) a = Add(n, c) y = Add(x, a) }"
    after = work.optimize(save(work, parse(text, d=(2,), c=(2,))), suffix=".onnx")
    assert [each.name for each in onnx.load(after).graph.input] == ["x", "d"]
    flag = "--constant-propagation-constant-tensors-as-input"
    assert operators(work.run(after, "ConstantPropagation", flag, suffix=".onnx")) == {"Add": 1}  # fmt: skip


def test_weights_that_are_all_listed_become_constants_with_a_note(work):
    model = parse("g (float[2] x, float[2] d) => (float[2] y) { n = Neg(d) y = Add(x, n) }", d=(2,))
    after = work.optimize(before := save(work, model), suffix=".onnx")
    assert "also inputs" in work.log
    assert operators(after) == {"Add": 1}
    assert_same(before, after, cases_for(model))
    kept = work.optimize(before, "--skip", "FreezeListedWeights", suffix=".onnx")
    assert len(onnx.load(kept).graph.input) == 2


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_random_graphs(work, first):
    assert sum(random_onnx.check(seed, work.folder) for seed in range(first, first + 100)) > 90


@pytest.mark.parametrize(("zero", "by"), [("Mul", 0), ("Div", 4)])
def test_a_computed_zero_copies_a_size(work, zero, by):
    text = f"""g (float[N,S] x) => (int64[1] y) {{ s = Shape(x) n = Gather(s, i0) z = {zero}(n, by)
      t = Concat<axis=0>(z, all) r = Reshape(x, t) u = Shape(r) y = Gather(u, i0) }}"""
    before = save(work, parse(text, i0=[0], by=[by], all=[-1]))
    assert_same(before, work.optimize(before, suffix=".onnx"), [{"x": np.ones((3, 2), F)}])
