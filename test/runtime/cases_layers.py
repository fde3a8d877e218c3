"""Cases of operators on images, of layers with weights, and of recurrent layers."""

import math
from dataclasses import replace

import numpy as np
from case_builder import (
    F32,
    I32,
    INDEX_TYPES,
    Builder,
    Case,
    Element,
    Operand,
    Q,
    cases,
    maybe_per_channel,
)

# Images.


def sliding(b: Builder, axes: str = "hw") -> dict[str, object]:
    strides = {f"stride_{axis}": b.randint(1, 3) for axis in axes}
    padding = b.choice(["SAME", "VALID"])
    return {"padding": padding, "fused_activation_function": b.activation(), **strides}


def image(b: Builder, channels: int, axes: int = 2) -> list[int]:
    return [
        b.randint(1, 2),
        *(b.randint(5, 9) * (8 if b.is_bulky else 1) for _ in range(axes)),
        channels,
    ]


@cases("average_pool_2d max_pool_2d", f"f32 {Q}", rounds=True)
@cases("l2_pool_2d", "f32", rounds=True)
def pool(b: Builder) -> Case:
    size = {"filter_height": b.randint(1, 5), "filter_width": b.randint(1, 5)}
    return b.case([b.tensor(image(b, b.randint(1, 4)))], **size, **sliding(b))


@cases("resize_bilinear", f"f32 {Q}", rounds=True)
@cases("resize_nearest_neighbor", f"f32 {Q}")
def resize(b: Builder) -> Case:
    corners = b.flag()
    centres = b.flag() and not (corners and b.op == "resize_bilinear")
    operands = [b.tensor(b.shape(4, 4, 6)), b.ints(b.shape(2, 2, 13))]
    return b.case(operands, align_corners=corners, half_pixel_centers=centres)


@cases("rfft2d", "f32", rounds=True)
def rfft2d(b: Builder) -> Case:
    lengths = b.ints([2 ** b.randint(0, 3), 2 ** b.randint(1, 4)])
    return b.case([b.tensor(b.shape(2, 3, 10)), lengths], Element("c64"))


@cases("non_max_suppression_v4 non_max_suppression_v5", "f32", rounds=True)
def non_max_suppression(b: Builder) -> Case:
    count = b.randint(1, 30)
    operands = [b.tensor([count, 4]), b.tensor([count], low=0, high=1), b.ints(b.randint(1, 12))]
    operands += [b.tensor([], low=0.1, high=0.7), b.tensor([], low=0, high=0.4)]
    if b.op.endswith("4"):
        return b.case(operands, I32, I32)
    return b.case([*operands, b.ints(b.choice([0, 0.5]), "f32")], I32, F32, I32)


# Layers. The kind "hybrid" has float activations and int8 weights.


def layer(
    b: Builder, shape: list[int], weights: list[int], axis: int, always_per_channel: bool = False
) -> tuple[list[Operand], Element]:
    """Gives the input, weights and bias, and the elements of the result."""
    x = b.tensor(shape, F32 if b.kind == "hybrid" else None)
    element = b.element(1, "qu8" if b.kind == "qu8" else "f32")
    if b.kind in ("hybrid", "qi8", "qi16"):
        element = maybe_per_channel(b, Element("i8", (b.uniform(0.004, 0.01),)), weights, axis)
        if always_per_channel and len(element.scales) == 1:
            element = replace(element, scales=element.scales * weights[axis], axis=axis)
    w = b.tensor(weights, element).constant()
    if element.dtype == "i8":
        w = replace(w, data=np.maximum(w.data, -127))
    if not b.is_quantized:
        return [x, w, b.tensor([weights[axis]], F32).constant()], F32
    scales = tuple(float(np.float32(x.element.scale) * np.float32(s)) for s in element.scales)
    sums = Element("i64" if b.kind == "qi16" and b.flag() else "i32", scales)
    bias = b.tensor([weights[axis]], sums, -1 / scales[0], 1 / scales[0]).constant()
    return [x, w, bias], b.element(3 * math.sqrt(w.data.size / weights[axis]))


def bias_type(operands: list[Operand]) -> dict[str, str]:
    is_wide = operands[0].element.dtype == "i16"
    return {"quantized_bias_type": INDEX_TYPES[operands[2].element.dtype]} if is_wide else {}


def dilations(b: Builder, axes: str = "hw") -> dict[str, int]:
    return {f"dilation_{axis}_factor": b.randint(1, 2) for axis in axes}


@cases("conv_2d", f"f32 hybrid {Q}", rounds=True)
def conv(b: Builder) -> Case:
    groups, depth = b.choice([1, 1, 2, 3]), b.randint(1, 6)
    groups = 1 if b.kind == "hybrid" else groups
    weights = [groups * b.randint(1, 4), *b.shape(2, 2, 3), depth]
    operands, result = layer(b, image(b, groups * depth), weights, 0)
    return b.case(operands, result, **sliding(b), **dilations(b), **bias_type(operands))


@cases("depthwise_conv_2d", f"f32 hybrid {Q}", rounds=True)
def depthwise_conv(b: Builder) -> Case:
    depth, times = b.randint(1, 6), b.randint(1, 3)
    weights = [1, *b.shape(2, 2, 3), depth * times]
    operands, result = layer(b, image(b, depth), weights, 3, b.kind == "hybrid")
    if b.kind == "qi16":
        bias = operands[2]
        operands[2] = Operand(replace(bias.element, dtype="i64"), bias.data.astype(np.int64), True)
    return b.case(operands, result, depth_multiplier=times, **sliding(b), **dilations(b))


@cases("conv_3d", "f32", rounds=True)
def conv_3d(b: Builder) -> Case:
    weights = b.shape(5, 5, 3)
    operands, result = layer(b, image(b, weights[3], 3), weights, 4)
    return b.case(operands, result, **sliding(b, "dhw"), **dilations(b, "dhw"))


@cases("transpose_conv", f"f32 hybrid {Q}", rounds=True)
@cases("conv_3d_transpose", "f32", rounds=True)
def transpose_conv(b: Builder) -> Case:
    axes = "hw" if b.op == "transpose_conv" else "dhw"
    options, (outputs, depth), taps = sliding(b, axes), b.shape(2, 2), b.shape(3, 3, 4)[: len(axes)]
    shape = image(b, outputs, len(axes))
    sizes = [
        math.ceil(
            (n - (k - 1) * (options["padding"] == "VALID")) / int(str(options[f"stride_{a}"]))
        )
        for n, k, a in zip(shape[1:-1], taps, axes, strict=True)
    ]
    weights, axis = ([outputs, *taps, depth], 0) if axes == "hw" else ([*taps, outputs, depth], 3)
    operands, result = layer(b, [shape[0], *sizes, depth], weights, axis, b.kind == "hybrid")
    x, w, bias = operands
    if b.flag():
        return b.case([b.ints(shape), w, x], result, **options)
    return b.case([b.ints(shape), w, x, bias], result, **options, **bias_type(operands))


@cases("fully_connected", f"f32 hybrid {Q}", rounds=True)
def fully_connected(b: Builder) -> Case:
    weights = b.shape(2, 2, 24)
    operands, result = layer(b, [*b.bulk(1, 3)[: 1 if b.is_bulky else 3], weights[1]], weights, 0)
    return b.case(
        [*operands[:2], b.choice([operands[2], None])],
        result,
        keep_num_dims=b.flag(),
        asymmetric_quantize_inputs=b.kind == "hybrid" and b.flag(),
        fused_activation_function=b.activation(),
        **bias_type(operands),
    )


@cases("batch_matmul", "f32 hybrid qi8 qi16", rounds=True)
def batch_matmul(b: Builder) -> Case:
    batch, (m, k, n), adj_x, adj_y = b.shape(0, 3, 3), b.shape(3, 3, 9), b.flag(), b.flag()
    is_hybrid = b.kind == "hybrid"
    batch, m = batch[: 1 if is_hybrid else 3], 500 if b.is_bulky else m
    left, right = (F32, Element("i8", (0.01,))) if is_hybrid else (b.element(), b.element())
    x = b.tensor(b.shrunk(batch) + ([k, m] if adj_x else [m, k]), left)
    y = b.tensor(([] if is_hybrid else b.shrunk(batch)) + ([n, k] if adj_y else [k, n]), right)
    options = {"adj_x": adj_x, "adj_y": adj_y, "asymmetric_quantize_inputs": is_hybrid and b.flag()}
    return b.case([x, y], F32 if is_hybrid else b.element(30), **options)


@cases("reduce_window", "f32")
def reduce_window(b: Builder) -> Case:
    x = b.tensor([dim + 4 for dim in b.shape(1, 3)])
    window = [b.ints([b.randint(1, most) for _ in x.shape], "i64") for most in (3, 3, 2)]
    return b.case([x, b.tensor([]), *window], reduce_function="ADD")


# Recurrent layers.


def weights_of(b: Builder, *shape: int) -> Operand:
    element = Element("i8", (b.uniform(0.002, 0.005),)) if b.kind == "hybrid" else F32
    weights = b.tensor(shape, element, -0.5, 0.5).constant()
    return replace(weights, data=np.maximum(weights.data, -127))


def floats(b: Builder, count: int) -> Operand:
    return b.tensor([count], F32, -1, 1).constant()


def sequence(b: Builder) -> tuple[Operand, int, dict[str, object]]:
    """Gives the input, its batch size and the options."""
    options: dict[str, object] = {
        "fused_activation_function": b.choice(["TANH", "TANH", "RELU", "RELU6"]),
        "asymmetric_quantize_inputs": b.flag(),
    }
    if "sequence" not in b.op:
        x = b.tensor(b.shape(2, 2), F32)
        return x, x.shape[0], options
    x, time_major = b.tensor(b.shape(3, 3), F32), b.flag()
    return x, x.shape[time_major], {**options, "time_major": time_major}


@cases("rnn unidirectional_sequence_rnn", "f32 hybrid", rounds=True)
@cases("bidirectional_sequence_rnn", "f32")
def rnn(b: Builder) -> Case:
    x, batch, options = sequence(b)
    operands: list[Operand | None] = [x]
    for units in b.shape(2, 2)[: 1 + b.op.startswith("bi")]:
        operands += [weights_of(b, units, x.shape[-1]), weights_of(b, units, units)]
        operands += [floats(b, units), b.variable([batch, units])]
    if not b.op.startswith("bi"):
        return b.case(operands, **options)
    merges = b.flag()
    return b.case(operands + [None] * 3, *[F32] * (2 - merges), merge_outputs=merges, **options)


def lstm_cell(b: Builder, batch: int, depth: int) -> list[list[Operand | None]]:
    """Gives the weights, the states, and the gains of the layer normalization."""
    cells, has_input_gate, peeps, projects = b.randint(3, 6), b.flag(), b.flag(), b.flag()
    units = b.randint(1, 5) if projects else cells
    gates = [has_input_gate, True, True, True]
    weights = [weights_of(b, cells, n) if has else None for n in (depth, units) for has in gates]
    weights += [weights_of(b, cells) if has and peeps else None for has in gates[:3]]
    weights += [floats(b, cells) if has else None for has in gates]
    weights += [weights_of(b, units, cells), floats(b, units)] if projects else [None, None]
    states: list[Operand | None] = [b.variable([batch, units]), b.variable([batch, cells])]
    return [weights, states, [floats(b, cells) if has else None for has in gates]]


@cases("lstm unidirectional_sequence_lstm", "f32 hybrid", rounds=True)
def lstm(b: Builder) -> Case:
    x, batch, options = sequence(b)
    weights, states, gains = lstm_cell(b, batch, x.shape[-1])
    clips = {key: b.choice([0.0, 0.7]) for key in ("cell_clip", "proj_clip")}
    last: list[Operand | None] = b.choice([gains, [], [None] * 4])
    return b.case([x, *weights, *states, *last], **options, **clips)


@cases("bidirectional_sequence_lstm", "f32")
def bidirectional_lstm(b: Builder) -> Case:
    (x, batch, options), merges = sequence(b), b.flag()
    # The runtime wants both directions to be of one size.
    weights, states, _ = lstm_cell(b, batch, x.shape[-1])
    operands = [x, *weights, *weights, *states, *states, *[None] * 9]
    return b.case(operands, *[F32] * (2 - merges), merge_outputs=merges, **options)


@cases("svdf", "f32 hybrid qi8", rounds=True)
def svdf(b: Builder) -> Case:
    (x, batch, options), (units, rank, memory) = sequence(b), b.shape(3, 3)
    shapes = [units * rank, x.shape[1]], [units * rank, memory]
    state = [batch, units * rank * memory]
    if not b.is_quantized:
        weights = [weights_of(b, *shape) for shape in shapes]
        return b.case([x, *weights, floats(b, units), b.variable(state)], rank=rank, **options)
    elements = Element("i8", (b.uniform(0.004, 0.01),)), b.element(1, "qi16")
    weights = [b.tensor(shape, e).constant() for shape, e in zip(shapes, elements, strict=True)]
    bias = b.tensor([units], I32, -1e7, 1e7).constant()
    operands = [b.tensor(x.shape), *weights, bias, b.variable(state, b.element(30, "qi16"))]
    return b.case(operands, b.element(20), rank=rank, fused_activation_function="RELU")
