"""Each lowering on LiteRT and TFLite Micro, alone and in random chains, and real models on Micro."""

import json
import os
import random
import re

import numpy as np
import pytest
from micro import run_on_micro, stored_inputs
from random_sweep import check_on_litert

from harness import KERNELS, LiteRt, assert_close, graft_opt, kernels_that_run, operators
from random_graphs import random_graph

SEEDS = range(*map(int, os.environ.get("GRAFT_SEEDS", "0:150").split(":")))
INT8 = "<0.05:-3>"
NONE = []
LOW_RANK = {"max_rank": 4}
VALID = {"attributes": {"padding": "VALID"}}
SMALL_WINDOW = {"needs": "filter_height <= 3 and filter_width <= 3"}


def data(dtype, *shape, scale=""):
    numbers = np.random.default_rng(0).integers(-9, 10, np.prod(shape)) / (
        8 if dtype == "f32" else 1
    )
    return f"constant {dtype}{list(shape)}{scale} [{', '.join(f'{x:g}' for x in numbers)}]"


def on(shape, body, kinds=("f32", "i8")):
    """The graph for each element type. In `body`, W(shape) is a weight, B(n) a bias and T a type."""
    for kind in kinds:
        is_float = kind == "f32"
        q = "" if is_float else INT8

        def constant(found, is_float=is_float):
            sizes = json.loads(f"[{found[2]}]")
            if is_float:
                return data("f32", *sizes)
            return (
                data("i8", *sizes, scale="<0.02:0>")
                if found[1] == "W"
                else data("i32", *sizes, scale="<0.001:0>")
            )

        text = re.sub(r"\bT(\[[^]]*\])", rf"{kind}\1{q}", body)
        text = re.sub(r"\b([WB])\(([^)]*)\)", constant, text)
        outputs = ", ".join(sorted(set(re.findall(r"%y\d*", text))))
        yield kind, f"graph @main(%x: {kind}{shape}{q}) {{ {text} return {outputs} }}"


def ints(*numbers):
    return f"constant i32[{len(numbers)}] {list(numbers)}"


def conv(op, kernel, outputs, attributes):
    return f"%w = W({kernel}) %b = B({outputs}) %y = tfl.{op}(%x, %w, %b) {{{attributes}}} : T[*]"


def pool(op, size, stride, padding):
    sizes = (
        f"filter_height = {size}, filter_width = {size}, stride_h = {stride}, stride_w = {stride}"
    )
    return f'%y = tfl.{op}_pool_2d(%x) {{{sizes}, padding = "{padding}"}}'


IMAGE, FIVE, FLOATS = [1, 12, 12, 4], [2, 3, 2, 4, 3], ["f32"]
STEP = "stride_h = 1, stride_w = 1"
LEAP = "stride_h = 4, stride_w = 6"
NO_CLAMP = {"attributes": {"fused_activation_function": "NONE"}}
# The rule, what the target says of some operators, and the graphs.
CASES = [
    ("SqueezeElementwise", {"add": LOW_RANK}, on(FIVE, "%w = W(4,1) %y = tfl.add(%x, %w) : T[*]")),
    ("SqueezeTranspose", {"transpose": LOW_RANK}, on(FIVE, f"%p = {ints(3, 4, 0, 2, 1)} %y = tfl.transpose(%x, %p)")),
    ("SqueezeConcat", {"concatenation": LOW_RANK}, on(FIVE, "%y = tfl.concatenation(%x, %x) {axis = 2}")),
    ("SqueezeSlice", {"slice": LOW_RANK, "strided_slice": LOW_RANK},
     on(FIVE, f"%a = {ints(0, 0, 1, 0, 0)} %n = {ints(2, 3, 1, 4, 3)} %y = tfl.slice(%x, %a, %n)")),
    ("SqueezePad", {"pad": LOW_RANK}, on(FIVE, "%p = constant i32[5,2] [0,0, 0,0, 0,0, 1,2, 0,0] %y = tfl.pad(%x, %p)")),
    ("SqueezeReduction", {"reduce_max": LOW_RANK}, on(FIVE, f"%a = {ints(1, 2)} %y = tfl.reduce_max(%x, %a) : T[*]")),
    ("SplitAsSlices", {"split": NONE}, on(IMAGE, "%a = constant i32[] [3] %y0, %y1 = tfl.split(%a, %x) {num_splits = 2}")),
    ("SplitAsSlices", {"unpack": NONE}, on([3, 2, 4], "%y0, %y1 = tfl.unpack(%x) {axis = 1, num = 2}")),
    ("StackAsConcat", {"pack": NONE}, on([3, 2], "%y = tfl.pack(%x, %x) {axis = 1, values_count = 2}")),
    ("HalveConcat", {"concatenation": {"types": "* * _ -> *"}}, on([3, 2], "%y = tfl.concatenation(%x, %x, %x, %x, %x)")),
    ("TileAsConcat", {"tile": NONE}, on([3, 2], f"%n = {ints(2, 3)} %y = tfl.tile(%x, %n)")),
    ("RespellReshape", {"squeeze": NONE}, on([3, 1, 2], "%y = tfl.squeeze(%x)")),
    ("RespellSlice", {"strided_slice": NONE},
     on([3, 4], f"%a = {ints(1, 1)} %e = {ints(2, 3)} %s = {ints(1, 1)} %y = tfl.strided_slice(%x, %a, %e, %s) {{shrink_axis_mask = 1}}")),
    ("SliceAsStridedSlice", {"slice": NONE}, on([3, 4], f"%a = {ints(1, 1)} %n = {ints(2, -1)} %y = tfl.slice(%x, %a, %n)")),
    ("StepsAsPool", {"strided_slice": NONE},
     on(IMAGE, f"%a = {ints(0, 1, 0, 0)} %e = {ints(*IMAGE)} %s = {ints(1, 2, 3, 1)} %y = tfl.strided_slice(%x, %a, %e, %s)")),
    ("PadExplicitly", {"conv_2d": VALID}, on(IMAGE, conv("conv_2d", "2,3,3,4", 2, STEP))),
    ("SeparateGroups", {"conv_2d": {"needs": "in0.shape[3] == in1.shape[3]"}}, on(IMAGE, conv("conv_2d", "4,3,3,2", 4, STEP))),
    ("ExpandDilation", {"conv_2d": {"needs": "dilation_h_factor == 1"}},
     on(IMAGE, conv("conv_2d", "2,3,2,4", 2, f"{STEP}, dilation_h_factor = 3, dilation_w_factor = 2"))),
    ("SplitStride", {"depthwise_conv_2d": {"needs": "stride_h <= 3 and stride_w <= 3"}},
     on(IMAGE, conv("depthwise_conv_2d", "1,5,5,4", 4, f"{LEAP}, depth_multiplier = 1"))),
    ("UnfuseActivation", {"conv_2d": NO_CLAMP}, on(IMAGE, conv("conv_2d", "2,1,1,4", 2, f'{STEP}, fused_activation_function = "RELU6"'))),
    ("SplitPool", {"max_pool_2d": SMALL_WINDOW}, on(IMAGE, pool("max", 9, 1, "SAME"))),
    ("SplitPool", {"average_pool_2d": SMALL_WINDOW}, on(IMAGE, pool("average", 12, 1, "VALID"))),
    ("ReductionAsPool", {"mean": NONE}, on(IMAGE, f"%a = {ints(1, 2)} %y = tfl.mean(%x, %a) : T[*]")),
    ("FullyConnectedAsConvolution", {"fully_connected": NONE}, on([3, 8], "%w = W(5,8) %y = tfl.fully_connected(%x, %w, _) : T[*]")),
    ("MatMulAsFullyConnected", {"batch_matmul": NONE, "fully_connected": NONE}, on([2, 3, 8], "%w = W(8,5) %y = tfl.batch_matmul(%x, %w) : T[*]")),
    ("UnbatchMatMul", {"batch_matmul": NONE}, on([2, 3, 8], "%w = W(2,8,5) %y = tfl.batch_matmul(%x, %w) : T[*]")),
    ("SpellOutClamp", {"relu_n1_to_1": NONE}, on([64], "%y = tfl.relu_n1_to_1(%x) : T[*]")),
    ("SpellOutHardSwish", {"hard_swish": NONE}, on([256], "%y = tfl.hard_swish(%x) : T[*]")),
    ("SpellOutGelu", {"gelu": NONE}, on([256], "%y = tfl.gelu(%x) {approximate = true} : T[*]")),
    ("ApproximateGelu", {"gelu": NONE}, on([256], "%y = tfl.gelu(%x)", FLOATS)),
    ("SpellOutPrelu", {"prelu": NONE}, on([9, 4], "%w = W(4) %y = tfl.prelu(%x, %w) : T[*]")),
    ("SpellOutSquare", {"squared_difference": NONE}, on([64, 4], "%w = W(4) %y = tfl.squared_difference(%x, %w) : T[*]")),
    ("RespellSelect", {"select": NONE}, on([9], "%w = W(9) %c = tfl.less(%x, %w) %y = tfl.select(%c, %x, %w)", FLOATS)),
    ("SpellOutSelect", {"select": NONE, "select_v2": NONE},
     on([9], "%i = tfl.cast(%x) : i32[9] %w = constant i32[9] splat 1 %c = tfl.less(%i, %w) %y = tfl.select_v2(%c, %i, %w)", FLOATS)),
    ("RescaleBeforeClamp", {"relu": {"types": "Q=qi8 -> Q"}}, on([64], "%y = tfl.relu(%x) : i8[64]<0.03:-128>", ["i8"])),
    ("ComputeInFloat", {"tanh": {"types": "f32 -> f32"}}, on([64], "%y = tfl.tanh(%x) : i8[64]<0.0078125:0>", ["i8"])),
    ("UnpackWeights", {"dequantize": NONE},
     on([2], "%h = constant f16[2] [0.5, 3] %w = tfl.dequantize(%h) : f32[2] %y = tfl.add(%x, %w)", FLOATS)),
    ("DequantizeHybridWeights", {"fully_connected": {"types": "f32|_ -> f32"}},
     on([3, 8], f"%w = {data('i8', 5, 8, scale='<0.02:0>')} %y = tfl.fully_connected(%x, %w, _) : f32[3,5]", FLOATS)),
]  # fmt: skip
# uint8 has tests of its own, and these need real models.
ELSEWHERE = ("Convert", "FeedDetection", "InlineCall", "DequantizeBlocks", "RespellTransposeConv")


def legalize(work, model, forms, *flags):
    """Gives the result, the exactness of each rule that fired, and what is still refused."""
    target, report = work.path(".json"), work.path(".json")
    target.write_text(
        json.dumps({"operators": {"tfl.*": {}} | {f"tfl.{op}": form for op, form in forms.items()}})
    )
    result = work.run(
        model, "", "--legalize", "--target", f"{target},litert", "--report", report, *flags
    )
    facts = json.loads(report.read_text())
    fired = {
        rule["name"]: rule["exactness"]
        for each in facts["passes"]
        for rule in each["rules"]
        if rule["commits"]
    }
    return result, fired, facts["targets"][0]["refused"]


def assert_within(exactness, got, want):
    if exactness == "lossy" and want.dtype == np.int8:
        np.testing.assert_allclose(got.astype(int), want.astype(int), rtol=0, atol=2)
    else:
        assert_close(got, want, {"exact": 0, "rounding": 1e-5, "lossy": 1e-2}[exactness])


@pytest.mark.parametrize(
    ("rule", "forms", "text"),
    [
        pytest.param(rule, forms, text, id=f"{rule}-{kind}")
        for rule, forms, graphs in CASES
        for kind, text in graphs
    ],
)
def test_a_lowering_is_as_exact_as_it_says(work, rule, forms, text):
    before = work.run(work.source(text), "ShapeInference")
    after, fired, refused = legalize(work, before, forms, "--legalize-lossy")
    assert (list(fired), refused) == ([rule], [])
    exactness = fired[rule]
    assert (legalize(work, before, forms)[1] == {}) == (exactness == "lossy")
    assert (legalize(work, before, forms, "--exact")[1] == {}) == (exactness != "exact")

    inputs = [x * 8 if x.dtype.kind == "f" else x for x in LiteRt(before).random_inputs()]
    for kernels in KERNELS:
        for got, want in zip(
            LiteRt(after, kernels)(inputs), LiteRt(before, kernels)(inputs), strict=True
        ):
            assert_within(exactness, got, want)
    old, new = (run_on_micro(model, [inputs]) for model in (before, after))
    for got, want in zip(new[0], old[0], strict=True) if old and new else ():
        assert_within(exactness, got, want)


def test_every_lowering_has_a_case(work):
    report = work.report(work.source("graph @main() { return }"), "--legalize", "--target=litert")
    rules = {rule["name"] for rule in report["passes"][0]["rules"]}
    assert {rule for rule in rules if not rule.startswith(ELSEWHERE)} == {
        rule for rule, *_ in CASES
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_random_refusals_keep_the_results(work, seed):
    text = random_graph(seed)
    before = work.model(text)
    rng = random.Random(seed)
    kinds = sorted(set(re.findall(r"tfl\.(\w+)", text)) - {"reshape"})
    limits = [NONE, NONE, {"max_rank": 3}, NO_CLAMP]
    forms = {op: rng.choice(limits) for op in kinds if rng.random() < 0.5}
    forms = {
        op: NONE if form is NO_CLAMP and op not in ("add", "mul", "conv_2d") else form
        for op, form in forms.items()
    }
    exact = seed // 2 % 2 == 1 or "tfl.arg_" in text
    after, _, _ = legalize(work, before, forms, "--verify-each", f"--exact={int(exact)}")
    if "litert accepts" not in work.log or kernels_that_run(before) is None:
        return
    for kernels in KERNELS:
        check_on_litert(before, after, kernels, 0 if exact and kernels != "xnnpack" else 1e-4)


def test_a_real_model_runs_on_micro_or_its_operators_are_named(work, corpus_model):
    frozen = work.run(corpus_model, "ShapeInference", "--shape-inference-ignore-custom-operators")
    result = work.path(".tflite")
    flags = ["--optimize", "--legalize", "--target=micro", "--require-target"]
    for lossy in (False, True):
        done = graft_opt(
            "--input",
            frozen,
            "--output",
            result,
            *flags,
            f"--legalize-lossy={int(lossy)}",
            status=None,
        )
        if done.returncode == 0:
            break
    else:
        assert re.search(r"micro refuses:\n  \d+ tfl\.\w+", done.stderr)
        return
    kernels = kernels_that_run(frozen)
    inputs = LiteRt(frozen, kernels).random_inputs(1) if kernels else stored_inputs(result)
    outputs = run_on_micro(result, [inputs], arena=1 << 27)
    assert outputs is not None
    # The runtimes round quantized layers differently, and those errors add up.
    if kernels and not {"QUANTIZE", "DEQUANTIZE"} & set(operators(result)):
        for got, want in zip(outputs[0], LiteRt(frozen, kernels)(inputs), strict=True):
            if want.dtype.kind == "f":
                assert_close(got, want, 5e-2 if lossy else 5e-3)
