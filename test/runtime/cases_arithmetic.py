"""Cases of elementwise operators, conversions, reductions and normalizations."""

from dataclasses import replace

import numpy as np
from case_builder import (
    BOOL,
    F32,
    I32,
    INDEX_TYPES,
    MOVED,
    Q8,
    Builder,
    Case,
    Element,
    Operand,
    Q,
    cases,
    maybe_per_channel,
)

# Elementwise operators.


@cases("abs", "f32 i16 i32 qi8 qi16")
@cases("ceil floor round square", "f32")
@cases("neg", "f32 i32 i64")
@cases("sign", "f32 f64 i32")
@cases("logical_not", "bool")
@cases("zeros_like", "f32 i32 i64")
@cases("relu relu6", f"f32 {Q}")
@cases("relu_0_to_1 relu_n1_to_1", f"f32 {Q8}")
@cases("cos sin", "f32 f16", rounds=True)
@cases("elu", "f32 qi8", rounds=True)
@cases("exp", "f32 qi8 qi16", rounds=True)
@cases("hard_swish", f"f32 {Q8}", rounds=True)
def unary(b: Builder) -> Case:
    return b.case([b.tensor(b.bulk(0, 4, 8))], b.element())


@cases("log rsqrt sqrt", "f32 qi8 qi16", rounds=True)
def positive(b: Builder) -> Case:
    return b.case([b.tensor(b.bulk(0, 4, 8), low=0)], b.element())


@cases("logistic tanh", f"f32 f16 {Q}", rounds=True)
def sigmoid(b: Builder) -> Case:
    element = b.element(8)
    if b.dtype == "i16" and b.flag():
        element = Element("i16", (2.0 ** b.randint(-13, -10),))
    result = b.fixed(1 / 256, -128) if b.op == "logistic" else b.fixed(1 / 128, 0)
    return b.case([b.tensor(b.bulk(1, 4, 10), element)], result)


@cases("gelu", f"f32 f16 {Q}", rounds=True)
def gelu(b: Builder) -> Case:
    return b.case([b.tensor([*b.bulk(), 8])], b.element(), approximate=b.flag())


@cases("leaky_relu", f"f32 {Q}")
def leaky_relu(b: Builder) -> Case:
    return b.case([b.tensor(b.bulk(0, 4, 8))], b.element(), alpha=b.uniform(-0.5, 1.5))


def pair(b: Builder, low: float = -4) -> list[Operand]:
    shape = b.bulk()
    return [b.tensor(b.shrunk(shape)), b.tensor(b.shrunk(shape), low=low)]


@cases("add mul", f"f32 f16 i16 i32 i64 {Q}")
@cases("sub", f"f32 i32 i64 {Q}")
def arithmetic(b: Builder) -> Case:
    return b.case(pair(b), b.element(8), fused_activation_function=b.activation())


@cases("add sub", "qi16")
def sum_of_powers_of_two(b: Builder) -> Case:
    shape, result = b.shape(), Element("i16", (2.0**-10,))
    elements = b.sample([result, Element("i16", (2.0 ** b.randint(-13, -10),))], 2)
    operands = [b.tensor(shape, element) for element in elements]
    return b.case(operands, result, pot_scale_int16=b.flag())


def away_from_zero(x: Operand, steps: int) -> Operand:
    is_near = np.abs(x.data.astype(float) - x.element.zero) <= steps
    return replace(
        x, data=np.where(is_near, x.element.zero + steps + 1, x.data).astype(x.data.dtype)
    )


@cases("div", f"f32 i32 {Q}")
def div(b: Builder) -> Case:
    x, y = pair(b)
    if b.is_quantized:
        # The runtime shifts by 32 bits or more, which is undefined, for the smallest quotients.
        x = away_from_zero(x, 16)
    return b.case([x, away_from_zero(y, 0)], b.element(), fused_activation_function=b.activation())


@cases("floor_div floor_mod", "f32 i8 i16 i32")
@cases("floor_mod", "i64")
def floor_div(b: Builder) -> Case:
    x, y = pair(b, low=0.1)
    return b.case([x, replace(y, data=np.asarray(y.data * b.choice([-1, 1])))])


@cases("pow", "f32 i32", rounds=True)
def power(b: Builder) -> Case:
    return b.case([b.tensor(shape := b.shape(), low=0.1), b.tensor(b.shrunk(shape), low=0)])


@cases("squared_difference", "f32 i32 qi8", rounds=True)
@cases("bitwise_xor right_shift", "i8 u8 i16 u16 i32 u32")
@cases("logical_and logical_or", "bool")
def binary(b: Builder) -> Case:
    return b.case(pair(b), b.element(32))


@cases("atan2", "f32 f64", rounds=True)
def atan2(b: Builder) -> Case:
    return b.case([b.tensor(shape := b.shape()), b.tensor(shape)])


@cases("maximum minimum", f"f16 {MOVED}")
def extreme(b: Builder) -> Case:
    shape, element = b.shape(), b.element()
    return b.case([b.tensor(b.shrunk(shape), element) for _ in range(2)])


@cases("prelu", f"f32 {Q}")
def prelu(b: Builder) -> Case:
    shape, slopes = b.bulk(1), b.element(1, "qi8" if b.kind == "qi16" else "")
    return b.case([b.tensor(shape), b.tensor(b.shrunk(shape), slopes)], b.element())


@cases("equal not_equal less less_equal greater greater_equal", f"f32 i32 i64 {Q8}")
@cases("equal less greater_equal", "i16 qi16")
@cases("equal not_equal", "bool string")
def comparison(b: Builder) -> Case:
    return b.case(pair(b), BOOL)


@cases("add_n", "f32 i32", rounds=True)
def add_n(b: Builder) -> Case:
    shape = b.shape()
    return b.case([b.tensor(shape) for _ in range(b.randint(2, 4))])


@cases("select select_v2", f"bool {MOVED}")
def select(b: Builder) -> Case:
    shape, element = [b.randint(2, 4), *b.shape(0, 3)], b.element()
    shapes = [b.choice([shape, shape[:1], []]), shape, shape]
    if b.op == "select_v2":
        shapes = [b.shrunk(shape), *b.sample([shape, b.shrunk(shape)], 2)]
    return b.case(list(map(b.tensor, shapes, [BOOL, element, element])), element)


# Conversions.

CASTS = "bool f16 f32 f64 i8 i16 i32 i64 u8 u16 u32"


@cases("cast", CASTS)
def cast(b: Builder) -> Case:
    result = b.choice(CASTS.split())
    low = 0 if result.startswith("u") and b.dtype.startswith("f") else -50
    return b.case([b.tensor(b.shape(), low=low, high=50)], Element(result))


@cases("bitcast", "f32 i16 i32 u8")
def bitcast(b: Builder) -> Case:
    result = b.choice(["i8", "u16", "u32"])
    parts = int(result[1:]) // int(b.dtype[1:])
    return b.case([b.tensor(b.shape(0, 3) + [parts] * (parts > 1))], Element(result))


@cases("dequantize", f"f16 {Q}")
def dequantize(b: Builder) -> Case:
    shape, element = b.shape(1), b.element()
    if b.dtype != "i16":
        element = maybe_per_channel(b, element, shape, b.randrange(len(shape)))
    return b.case([b.tensor(shape, element)], F32)


@cases("quantize", f"f32 {Q}")
def quantize(b: Builder) -> Case:
    shape = b.bulk(1)
    kinds = {"qi8": Q8, "qu8": Q8, "qi16": "qi8 qi16 qi32"}.get(b.kind, Q)
    result = b.element(kind=b.choice(kinds.split()))
    if result.dtype == "i32":
        result = replace(result, scales=(1e-5,))
    if b.kind == "f32":
        result = maybe_per_channel(b, result, shape, b.randrange(len(shape)))
    return b.case([b.tensor(shape)], result)


@cases("fake_quant", "f32")
def fake_quant(b: Builder) -> Case:
    low, high = b.uniform(-3, 0.5), b.uniform(1, 3)
    return b.case([b.tensor(b.shape())], min=low, max=high, num_bits=b.randint(2, 16))


@cases("bucketize", "f32 f64 i32 i64")
def bucketize(b: Builder) -> Case:
    boundaries = sorted(float(b.randint(-4, 4)) for _ in range(4))
    return b.case([b.tensor(b.shape())], I32, boundaries=boundaries)


@cases("real imag complex_abs", "c64", rounds=True)
def part_of_complex(b: Builder) -> Case:
    return b.case([b.tensor(b.shape())], F32)


@cases("shape", "f32 string")
def shape_of(b: Builder) -> Case:
    dtype = b.index_dtype()
    return b.case([b.tensor(b.shape(1))], Element(dtype), out_type=INDEX_TYPES[dtype])


@cases("rank", "f32 qi8")
def rank_of(b: Builder) -> Case:
    return b.case([b.tensor(b.shape())], I32)


@cases("broadcast_args", "i32 i64")
def broadcast_args(b: Builder) -> Case:
    shape = b.shape(1)
    return b.case([b.ints(b.shrunk(shape) or [1], b.dtype) for _ in range(2)])


@cases("range", "f32 i32 i64")
def range_of(b: Builder) -> Case:
    start, delta = b.uniform(-5, 5), b.choice([-1, 1]) * b.uniform(1, 3)
    return b.case([b.ints(x, b.dtype) for x in (start, start + delta * b.uniform(2, 9), delta)])


# Reductions and normalizations.


@cases("mean sum", f"f32 i32 i64 {Q}", rounds=True)
@cases("reduce_prod", "f32 i32 i64 qi8 qi16", rounds=True)
@cases("reduce_max reduce_min", MOVED)
@cases("reduce_all reduce_any", "bool")
def reduction(b: Builder) -> Case:
    x = b.tensor(b.shape(1, 4, 2) if b.op == "reduce_prod" else b.bulk(1))
    axes = [-1] if b.is_bulky else [b.axis(len(x.shape)) for _ in range(b.randint(1, 3))]
    rescales = b.op in ("mean", "sum", "reduce_prod") and b.random() < 0.7
    return b.case([x, b.ints(axes)], b.element(8) if rescales else x.element, keep_dims=b.flag())


@cases("arg_max arg_min", f"bool f32 i32 {Q8}")
def arg_extreme(b: Builder) -> Case:
    x, dtype = b.tensor(b.shape(1)), b.index_dtype()
    axis = b.ints([b.axis(len(x.shape))], b.index_dtype())
    return b.case([x, axis], Element(dtype), output_type=INDEX_TYPES[dtype])


@cases("cumsum", "f32 i32 i64", rounds=True)
def cumsum(b: Builder) -> Case:
    x = b.tensor(b.shape(1))
    return b.case([x, b.ints(b.axis(len(x.shape)))], exclusive=b.flag(), reverse=b.flag())


@cases("topk_v2", MOVED)
def top_k(b: Builder) -> Case:
    x = b.tensor(b.shape(1, 3, 9))
    return b.case([x, b.ints(b.randint(1, x.shape[-1]))], x.element, I32)


@cases("unique", "f32 i8 i16 i32 i64 u8", is_static=False)
def unique(b: Builder) -> Case:
    x, dtype = b.indices([b.randint(1, 20)], 6, b.dtype), b.index_dtype()
    return b.case([x], x.element, Element(dtype), idx_out_type=INDEX_TYPES[dtype])


@cases("softmax", f"f32 f16 {Q}", rounds=True)
def softmax(b: Builder) -> Case:
    x = b.tensor(b.bulk(1, 3, 12), b.element(b.choice([1, 4, 30])))
    return b.case([x], b.fixed(1 / 256, -128), beta=b.choice([1.0, b.uniform(0.3, 2)]))


@cases("log_softmax", f"f32 {Q8}", rounds=True)
def log_softmax(b: Builder) -> Case:
    x = b.tensor(b.bulk(1, 3, 12), b.element(b.choice([1, 4, 30])))
    return b.case([x], b.fixed(1 / 16, 127))


@cases("l2_normalization", f"f32 {Q8}", rounds=True)
def l2_normalization(b: Builder) -> Case:
    return b.case([b.tensor(b.bulk(1, 4, 8))], b.fixed(1 / 128, 0))


# The reference kernel leaves the last channel of each window out.
@cases("local_response_normalization", "f32", rounds=True, kernels="builtin")
def local_response_normalization(b: Builder) -> Case:
    options = {key: b.uniform(0.2, 2) for key in ("bias", "alpha", "beta")}
    return b.case([b.tensor(b.shape(4, 4, 7))], radius=b.randint(0, 4), **options)


@cases("stablehlo_add stablehlo_maximum stablehlo_minimum stablehlo_multiply", "f32")
@cases("stablehlo_and stablehlo_shift_left", "i32")
def stablehlo_binary(b: Builder) -> Case:
    return b.case([b.tensor(shape := b.shape(1)), b.tensor(shape, low=0)])


@cases("random_standard_normal random_uniform", "f32")
def random_numbers(b: Builder) -> Case:
    return b.case([b.ints(b.shape(1))], F32)


@cases("multinomial", "f32")
def multinomial(b: Builder) -> Case:
    return b.case([b.tensor(b.shape(2, 2)), b.ints(b.randint(1, 5))], Element(b.index_dtype()))
