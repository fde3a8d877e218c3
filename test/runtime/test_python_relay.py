"""Callbacks as they were written for TVM."""

import numpy as np
import pytest

import graft
from graft import relay
from graft.relay.dataflow_pattern import (
    DFPatternCallback,
    FunctionPattern,
    dominates,
    is_constant,
    is_expr,
    is_op,
    is_tuple,
    is_tuple_get_item,
    rewrite,
    wildcard,
)

from harness import ROOT


def convolutions(count):
    value = relay.var("x", shape=(1, 1, 4, 4))
    for i in range(count):
        if i:
            value = relay.nn.relu(value + relay.const(float(i)))
        value = relay.nn.conv2d(value, relay.const(np.ones((1, 1, 1, 1))), padding=0)
    return value


def biases(expr):
    found = []
    while isinstance(expr, relay.Call):
        if expr.op.name == "add":
            found.insert(0, float(expr.args[1].data.numpy()))
        expr = expr.args[0]
    return found


class ChangeBias(DFPatternCallback):
    def __init__(self, change, **options):
        super().__init__(**options)
        self.change, self.seen = change, []
        self.x, self.w1, self.w2, self.bias = wildcard(), wildcard(), wildcard(), is_constant()
        self.first = is_op("nn.conv2d")(self.x, self.w1)
        self.pattern = is_op("nn.conv2d")(is_op("nn.relu")(self.first + self.bias), self.w2)

    def callback(self, pre, post, node_map):
        self.seen.append((pre, post))
        x, w1, w2, bias = (node_map[p][0] for p in (self.x, self.w1, self.w2, self.bias))
        first = relay.nn.conv2d(x, w1, **node_map[self.first][0].attrs)
        shifted = relay.add(first, relay.const(self.change(bias.data.numpy()), "float32"))
        return relay.nn.conv2d(relay.nn.relu(shifted), w2, **post.attrs)


@pytest.mark.parametrize(
    ("count", "after"), [(4, [0, 2, 0]), (5, [1, 0, 3, 0]), (6, [0, 2, 0, 4, 0])]
)
def test_the_sites_are_relays_unless_matches_may_overlap(count, after):
    before, zero = convolutions(count), ChangeBias(lambda _: 0)
    assert biases(rewrite(zero, before)) == after
    assert biases(rewrite(zero, before, reuse="overlapping")) == [0] * (count - 1)
    assert biases(before) == list(range(1, count))


def test_post_has_the_rewrites_upstream_and_pre_has_not():
    double = ChangeBias(lambda bias: 2 * bias, rewrite_once=True, require_type=True)
    assert biases(double.rewrite(convolutions(4))) == [2, 2, 6]
    (pre, post), (later_pre, later_post) = double.seen
    assert pre is post
    assert (biases(later_pre), biases(later_post)) == ([1, 2, 3], [2, 2, 3])
    assert later_pre.checked_type == relay.TensorType((1, 1, 4, 4), "float32")
    with pytest.raises(RuntimeError, match="ChangeBias never settles"):
        rewrite(ChangeBias(lambda bias: bias + 1), convolutions(2))


def test_what_comes_back_is_of_the_kind_that_went_in():
    text = (ROOT / "examples/chain.relay").read_text("utf-8").split("#[metadata]")[0]
    text = text.replace("[0],", "[0] /* ty=Tensor[(1, 1, 1, 1), float32] */,")
    mod, zero = relay.fromtext(text), ChangeBias(lambda _: 0)
    main = mod["main"]
    assert biases(rewrite(zero, mod)["main"].body) == [1, 0, 5, 0]
    assert biases(rewrite(zero, main).body) == [1, 0, 5, 0]
    assert len(graft.find_all(rewrite(zero, graft.load(text)), graft.is_constant(0))) == 2
    mod["main"] = relay.Function(main.params, rewrite(zero, main.body, reuse="overlapping"))
    assert biases(relay.fromtext(mod.astext())["main"].body) == [0] * 4


def test_a_long_chain_needs_no_recursion():
    assert set(biases(rewrite(ChangeBias(lambda _: 0), convolutions(1500), reuse="overlapping"))) == {0}  # fmt: skip


def test_arithmetic_becomes_a_batch_norm():
    class Fuse(DFPatternCallback):
        def __init__(self):
            super().__init__()
            self.parts = x, gamma, beta, mean, var, eps = [wildcard() for _ in range(6)]
            self.pattern = gamma * (x - mean) / is_op("sqrt")(var + eps) + beta

        def callback(self, pre, post, node_map):
            *operands, eps = (node_map[part][0] for part in self.parts)
            return relay.nn.batch_norm(*operands, epsilon=eps.data.numpy().item())[0]

    x = relay.var("x", shape=(2, 3))
    gamma, beta, mean, var = (relay.var(name, shape=(3,)) for name in "gbmv")
    out = rewrite(Fuse(), gamma * (x - mean) / relay.sqrt(var + relay.const(0.5)) + beta)
    assert is_tuple_get_item(is_op("nn.batch_norm")(None), 0).match(out)
    assert not is_tuple_get_item(is_op("nn.batch_norm")(None), 1).match(out)
    assert out.tuple_value.args == (x, gamma, beta, mean, var)
    assert out.tuple_value.attrs.epsilon == 0.5


def test_tuples_alternatives_and_dominators():
    x, y = relay.var("x", shape=(2,)), relay.var("y", shape=(2,))
    joined, w = relay.concatenate([x, y], 0), wildcard()
    assert is_op("concatenate")(is_tuple([wildcard(), wildcard()])).match(joined)
    assert is_op("concatenate")(wildcard()).match(joined)
    assert not is_op("concatenate")(is_tuple([w, w])).match(joined)
    either = (is_op("add") | is_op("subtract"))(w, is_expr(relay.const(1.0)))
    assert [either.match(x - relay.const(c)) for c in (1.0, 2.0)] == [True, False]
    top = relay.nn.softmax(x)
    elementwise = wildcard().has_attr({"TOpPattern": 0})(wildcard())
    diamond = dominates(is_op("nn.softmax")(wildcard()), elementwise, wildcard() + wildcard())
    assert diamond.match(relay.nn.relu(top) + relay.tanh(relay.exp(top)))
    assert not diamond.match(relay.nn.relu(top) + relay.tanh(y))
    with pytest.raises(ValueError, match="no operator ad"):
        is_op("ad")


@pytest.mark.parametrize("attrs", [None, {"Composite": "npu.act"}])
def test_partition_makes_functions(attrs):
    pattern = is_op("nn.relu")(wildcard() + is_constant())
    second = lambda root: biases(root)[-1] == 2  # noqa: E731
    call = pattern.partition(convolutions(3), attrs, second).args[0]
    assert call.op.attrs["PartitionedFromPattern"] == "add_nn.relu_"
    assert call.op.attrs.get("Composite") == (attrs and "npu.act")
    assert FunctionPattern(None, pattern)(None).match(call)
    assert "fn (" in str(call)
    assert biases(call.args[0]) == [1]


def test_each_projection_is_a_site():
    class Double(DFPatternCallback):
        rewrite_once = True
        pattern = is_tuple_get_item(is_op("split")(wildcard()))

        def __init__(self):
            pass

        def callback(self, pre, post, node_map):
            return relay.op.nn.relu(post) if post.index else relay.op.abs(post)

    first, second = relay.split(relay.var("x", shape=(4,)), 2)
    assert Double.pattern.match(second)
    result = rewrite(Double(), first + second)
    assert [each.op.name for each in result.args] == ["abs", "nn.relu"]


def test_builders_spell_attributes_as_tvm_does():
    x = relay.var("x", shape=(1, 1, 4, 4))
    padded = relay.nn.pad(relay.nn.dropout(x, 0.5), [(0, 0), (0, 0), (1, 1), (1, 1)])
    conv = relay.op.nn.conv2d(padded, relay.const(np.ones((1, 1, 3, 3))), padding=(1, 2))
    picked = relay.take(data=conv, indices=relay.const([0, 1]), axis=3)
    module = relay.transform.InferType()(relay.IRModule.from_expr(relay.sum(picked, 1)))
    body = module["main"].body
    assert [size.value for size in body.checked_type.shape] == [1, 6, 2]
    assert body.attrs.axis == [1]
    assert conv.attrs.get_int_tuple("padding") == (1, 2, 1, 2)
    assert wildcard().has_attr({"TOpPattern": 4})(None).match(conv)
    assert relay.qnn.op.dequantize(x, x, x).op.name == "qnn.dequantize"
