"""ConvertUint8ToInt8, judged by LiteRT and by TFLite Micro."""

import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from harness import KERNELS, LiteRt, assert_same, operators, unpack

PASS = "ConvertUint8ToInt8"
FLAGS = ["--convert-uint8-to-int8-convert-inputs", "--convert-uint8-to-int8-convert-outputs"]

IN = "u8[1,4,4,4]<0.05:120>"
Q = "<0.05:120>"
OUT = "<0.11:90>"
RNG = np.random.default_rng(0)


def weights(shape, low, high):
    """Their zero point is 100, so those above 227 overflow int8."""
    elements = RNG.integers(low, high + 1, np.prod(shape)).tolist()
    return f"%w = constant u8{shape}<0.004:100> {elements}\n%b = constant i32[4]<0.0002:0> [900, -700, 0, 5000]\n"


def layers(high):
    window = 'padding = "SAME", stride_h = 1, stride_w = 1'
    return {
        "conv_2d": weights([4, 3, 3, 4], 0, high)
        + f"%y = tfl.conv_2d(%x, %w, %b) {{{window}}} : u8[1,4,4,4]{OUT}",
        "depthwise_conv_2d": weights([1, 3, 3, 4], 0, high)
        + f"%y = tfl.depthwise_conv_2d(%x, %w, %b) {{{window}, depth_multiplier = 1}} : u8[1,4,4,4]{OUT}",
        "fully_connected": weights([4, 64], 0, high)
        + f"%y = tfl.fully_connected(%x, %w, %b) : u8[1,4]{OUT}",
        "transpose_conv": weights([4, 3, 3, 4], 0, high)
        + f"%s = constant i32[4] [1, 4, 4, 4]\n%y = tfl.transpose_conv(%s, %w, %x, %b) {{{window}}} : u8[1,4,4,4]{OUT}",
    }


def with_ints(op, numbers, shape, rest=""):
    return f"%c = constant i32{list(np.shape(numbers))} {np.ravel(numbers).tolist()}\n%y = tfl.{op}(%x, %c{rest}) : u8{shape}{Q}"


POOL = '{padding = "SAME", stride_h = 2, stride_w = 2, filter_height = 2, filter_width = 2}'
BORDER = [[0, 0], [1, 1], [1, 1], [0, 0]]
OTHER = f"%c = constant u8[4]{Q} [0, 100, 200, 255]\n"
FLAG = "%f = constant bool[1] [1]\n%z = tfl.relu(%x) : " + IN + "\n"

# The same bits, on the reference kernels.
EXACT = {
    **layers(227),
    **{
        op: OTHER + f"%y = tfl.{op}(%x, %c) : u8[1,4,4,4]{OUT}"
        for op in ("add", "sub", "mul", "prelu")
    },
    **{op: OTHER + f"%y = tfl.{op}(%x, %c) : {IN}" for op in ("maximum", "minimum")},
    **{
        op: OTHER + f"%y = tfl.{op}(%x, %c) : bool[1,4,4,4]"
        for op in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
    },
    **{
        op: f"%y = tfl.{op}(%x) : u8[1,4,4,4]{OUT}"
        for op in ("relu", "relu6", "relu_0_to_1", "relu_n1_to_1", "hard_swish", "gelu", "quantize")
    },
    **{
        op: f'%c = constant i32[] [3]\n%y = tfl.{op}(%x, %c) {{output_type = "INT32"}} : i32[1,4,4]'
        for op in ("arg_max", "arg_min")
    },
    **{op: with_ints(op, [1], [1, 4, 4]) for op in ("reduce_max", "reduce_min")},
    **{op: FLAG + f"%y = tfl.{op}(%f, %z, %x) : {IN}" for op in ("select", "select_v2")},
    "leaky_relu": f"%y = tfl.leaky_relu(%x) {{alpha = 0.2}} : u8[1,4,4,4]{OUT}",
    "dequantize": "%y = tfl.dequantize(%x) : f32[1,4,4,4]",
    "from float": f"%f = tfl.dequantize(%x) : f32[1,4,4,4]\n%y = tfl.quantize(%f) : u8[1,4,4,4]{OUT}",
    "softmax": "%y = tfl.softmax(%x) {beta = 1.0} : u8[1,4,4,4]<0.00390625:0>",
    "logistic": "%y = tfl.logistic(%x) : u8[1,4,4,4]<0.00390625:0>",
    "tanh": "%y = tfl.tanh(%x) : u8[1,4,4,4]<0.0078125:128>",
    "max_pool_2d": f"%y = tfl.max_pool_2d(%x) {POOL} : u8[1,2,2,4]{Q}",
    "concatenation": f"%y = tfl.concatenation(%x, %x) : u8[2,4,4,4]{Q}",
    "pack": f"%y = tfl.pack(%x, %x) {{values_count = 2}} : u8[2,1,4,4,4]{Q}",
    "unpack": f"%y = tfl.unpack(%x) {{num = 1}} : u8[4,4,4]{Q}",
    "squeeze": f"%y = tfl.squeeze(%x) : u8[4,4,4]{Q}",
    "split": f"%c = constant i32[] [3]\n%z, %y = tfl.split(%c, %x) {{num_splits = 2}} : u8[1,4,4,2]{Q}, u8[1,4,4,2]{Q}",
    "space_to_depth": f"%y = tfl.space_to_depth(%x) {{block_size = 2}} : u8[1,2,2,16]{Q}",
    "depth_to_space": f"%y = tfl.depth_to_space(%x) {{block_size = 2}} : u8[1,8,8,1]{Q}",
    "reshape": with_ints("reshape", [8, 8], [8, 8]),
    "expand_dims": with_ints("expand_dims", [0], [1, 1, 4, 4, 4]),
    "transpose": with_ints("transpose", [0, 3, 1, 2], [1, 4, 4, 4]),
    "pad": with_ints("pad", BORDER, [1, 6, 6, 4]),
    "mirror_pad": with_ints("mirror_pad", BORDER, [1, 6, 6, 4]),
    "padv2": f"%v = constant u8[]{Q} [7]\n" + with_ints("padv2", BORDER, [1, 6, 6, 4], ", %v"),
    "tile": with_ints("tile", [2, 1, 1, 1], [2, 4, 4, 4]),
    "broadcast_to": with_ints("broadcast_to", [2, 4, 4, 4], [2, 4, 4, 4]),
    "gather": with_ints("gather", [0, 0], [2, 4, 4, 4]),
    "gather_nd": with_ints("gather_nd", [[0, 2]], [1, 4, 4]),
    "reverse_v2": with_ints("reverse_v2", [1], [1, 4, 4, 4]),
    "slice": "%n = constant i32[4] [1, 2, 2, 2]\n"
    + with_ints("slice", [0, 1, 1, 1], [1, 2, 2, 2], ", %n"),
    "space_to_batch_nd": "%p = constant i32[2,2] [1, 1, 1, 1]\n"
    + with_ints("space_to_batch_nd", [2, 2], [4, 3, 3, 4], ", %p"),
    "resize_nearest_neighbor": with_ints("resize_nearest_neighbor", [7, 7], [1, 7, 7, 4]),
}

# At most one step off: the int8 kernel rounds in its own way, or a channel was rescaled.
CLOSE = {
    **{f"{name} that overflows": nodes for name, nodes in layers(255).items()},
    "average_pool_2d": f"%y = tfl.average_pool_2d(%x) {POOL} : u8[1,2,2,4]{Q}",
    "resize_bilinear": with_ints("resize_bilinear", [7, 7], [1, 7, 7, 4]),
    "mean": with_ints("mean", [1, 2], [1, 4]),
    "sum": with_ints("sum", [1], [1, 4, 4]),
    "l2_normalization": "%y = tfl.l2_normalization(%x) : u8[1,4,4,4]<0.0078125:128>",
    "log_softmax": "%y = tfl.log_softmax(%x) : u8[1,4,4,4]<0.0625:255>",
    "mixed concatenation": f"%z = tfl.relu(%x) : u8[1,4,4,4]{OUT}\n%y = tfl.concatenation(%x, %z) : u8[2,4,4,4]{OUT}",
    "softmax with another scale": "%y = tfl.softmax(%x) {beta = 1.0} : u8[1,4,4,4]<0.01:0>",
}


def model_of(work, nodes):
    return work.model(f'graph @main(%x: {IN}) {{\n{nodes}\nreturn %y as "y"\n}}')


def uint8_tensors(model):
    tensors = [tensor for graph in unpack(model).subgraphs for tensor in graph.tensors]
    return [tensor.name.decode() for tensor in tensors if tensor.type == schema.TensorType.UINT8]


def as_type(array, dtype):
    """The same real numbers, between uint8 and int8."""
    return array if array.dtype == dtype else (array.view(np.uint8) ^ 0x80).view(dtype)


def worst_errors(old, new, runs):
    """Per run, over all outputs."""
    errors = []
    for seed in range(runs):
        inputs = old.random_inputs(seed)
        got = new([as_type(x, d["dtype"]) for x, d in zip(inputs, new.inputs, strict=True)])
        pairs = zip(old(inputs), got, strict=True)
        errors.append(max(np.abs(a.astype(float) - as_type(b, a.dtype)).max() for a, b in pairs))
    return errors


@pytest.mark.parametrize("name", [*EXACT, *CLOSE])
def test_operator_converts(work, name):
    model = model_of(work, {**EXACT, **CLOSE}[name])
    result = work.run(model, PASS, *FLAGS)
    assert uint8_tensors(result) == []
    steps = 0 if name in EXACT else 1
    # The reference kernel of a uint8 SOFTMAX ignores the scale of its result.
    kernels = "builtin" if "another scale" in name else "reference"
    assert max(worst_errors(LiteRt(model, kernels), LiteRt(result, kernels), 4)) <= steps
    for kernels in KERNELS:
        assert max(worst_errors(LiteRt(model), LiteRt(result, kernels), 2)) <= steps + 1


@pytest.mark.parametrize(
    ("flags", "left"), [([], ["x", "y"]), (FLAGS[:1], ["y"]), (FLAGS[1:], ["x"])]
)
def test_the_interface_stays_uint8_unless_asked(work, flags, left):
    model = model_of(work, f"%z = tfl.relu(%x) : {IN}\n%y = tfl.add(%z, %x) : {IN}")
    result = work.run(model, PASS, *flags)
    assert sorted(uint8_tensors(result)) == left
    assert operators(result) == {"RELU": 1, "ADD": 1, "QUANTIZE": len(left)}
    runner = LiteRt(result)
    assert [d["name"] for d in runner.inputs + runner.outputs] == ["x", "y"]
    assert worst_errors(LiteRt(model, "reference"), LiteRt(result, "reference"), 2) == [0, 0]
    assert operators(work.run(result, PASS, *flags)) == operators(result)


def test_only_channels_that_overflow_are_rescaled(work):
    model = model_of(
        work,
        f"""
        %w = constant u8[2,1,1,4]<0.004:100> [0, 227, 100, 101, 0, 228, 100, 101]
        %b = constant i32[2]<0.0002:0> [1280, 1280]
        %y = tfl.conv_2d(%x, %w, %b) {{stride_h = 1, stride_w = 1}} : u8[1,4,4,2]{OUT}""",
    )
    runner = LiteRt(work.run(model, PASS)).interpreter
    assert "1 of 2 weight channels stayed exact" in work.log
    data = {
        d["name"]: runner.get_tensor(d["index"]).ravel().tolist()
        for d in runner.get_tensor_details()
        if d["name"] in ("w", "b")
    }
    assert data == {"w": [-100, 127, 0, 1, -99, 127, 0, 1], "b": [1280, 1270]}


def test_an_operator_without_an_int8_form_keeps_working_and_is_named(work):
    model = model_of(
        work,
        f"""
        %a = tfl.relu(%x) : {IN}
        %raw = tfl.cast(%a) : f32[1,4,4,4]
        %y = tfl.quantize(%raw) : u8[1,4,4,4]<1.5:0>""",
    )
    result = work.run(model, PASS)
    assert re.search("tfl.cast at %raw .*stays uint8", work.log)
    assert_same(model, result, kernels="reference")


@pytest.mark.parametrize("flags", [[], FLAGS], ids=["behind conversions", "with the flags"])
@pytest.mark.parametrize(
    "name", ["mobilenet_v1_uint8_metadata", "deeplabv3_uint8", "ssd_mobilenet_v1_uint8"]
)
def test_real_models_convert(work, corpus, name, flags):
    model = corpus / f"tflite/{name}.tflite"
    result = work.run(model, PASS, *flags)
    assert "stays uint8" not in work.log
    old, new = LiteRt(model), LiteRt(result)
    interface = [d["name"] for d in old.inputs + old.outputs if d["dtype"] == np.uint8]
    assert sorted(uint8_tensors(result)) == ([] if flags else sorted(interface))

    inputs = old.random_inputs(1)
    wanted, got = old(inputs), new([as_type(inputs[0], new.inputs[0]["dtype"])])
    if name.startswith("deeplab"):
        assert np.mean(got[0] == wanted[0]) > 0.95  # The class of each pixel.
    elif name.startswith("ssd"):
        np.testing.assert_allclose(got[2], wanted[2], atol=0.05)  # The ten best scores.
    else:
        assert np.abs(as_type(got[0], np.uint8).astype(int) - wanted[0]).max() <= 26


def test_the_classifier_runs_on_micro_as_closely_as_kernel_sets_agree(work, corpus):
    micro = pytest.importorskip("tflite_micro").runtime
    model = corpus / "tflite/mobilenet_v1_uint8_metadata.tflite"
    device = micro.Interpreter.from_file(str(work.run(model, PASS)), arena_size=2**20)
    original, other_kernels = LiteRt(model), LiteRt(model, "xnnpack")
    errors = []
    for seed in range(64):
        inputs = original.random_inputs(seed)
        device.set_input(inputs[0], 0)
        device.invoke()
        errors.append(np.abs(original(inputs)[0].astype(int) - device.get_output(0)).max())
    between_kernels = np.mean(worst_errors(original, other_kernels, 64))
    print(f"Micro {np.mean(errors):.2f}, XNNPACK {between_kernels:.2f}")
    assert np.mean(errors) <= 2 * between_kernels
