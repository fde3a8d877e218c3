"""The table of operators and element types that are compared with the real runtime."""

import math
from dataclasses import replace

import numpy as np
from case_builder import BOOL, F32, I32, I64, TABLE, Builder, Case, Element, Operand, cases

__all__ = ["TABLE"]

Q8 = "qi8 qu8"
Q = "qi8 qu8 qi16"
MOVED = f"f32 i32 i64 {Q}"
INDEX_TYPES = {"i32": "INT32", "i64": "INT64"}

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


def maybe_per_channel(b: Builder, element: Element, shape: list[int], axis: int) -> Element:
    if not element.scales or b.flag():
        return element
    scales = tuple(element.scale * b.uniform(0.5, 2) for _ in range(shape[axis]))
    return replace(element, scales=scales, axis=axis)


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


# Layout.


@cases("reshape", f"bool f16 string {MOVED}")
def reshape(b: Builder) -> Case:
    shape = b.shape(1)
    target = b.sample(shape, len(shape)) + [1] * b.flag()
    if b.flag():
        target[b.randrange(len(target))] = -1
    if b.flag():
        return b.case([b.tensor(shape)], new_shape=target)
    return b.case([b.tensor(shape), b.ints(target)])


@cases("squeeze", "f32 qi8 string")
def squeeze(b: Builder) -> Case:
    shape = b.shape(1, 5, 2)
    ones = [axis - len(shape) * b.flag() for axis, dim in enumerate(shape) if dim == 1]
    return b.case([b.tensor(shape)], squeeze_dims=[axis for axis in ones if b.flag()])


@cases("expand_dims", "f32 qi8 string")
def expand_dims(b: Builder) -> Case:
    x = b.tensor(b.shape())
    return b.case([x, b.ints(b.axis(len(x.shape) + 1), b.index_dtype())])


@cases("transpose", f"bool f16 {MOVED}")
def transpose(b: Builder) -> Case:
    rank = b.randint(1, 6)
    order = [axis - rank * b.flag() for axis in b.sample(range(rank), rank)]
    return b.case([b.tensor(b.shape(rank, rank, 4)), b.ints(order)])


@cases("concatenation", f"bool f16 {MOVED}")
def concatenation(b: Builder) -> Case:
    shape, element, parts = b.shape(1), b.element(), []
    axis = b.axis(len(shape))
    for _ in range(b.randint(1, 4)):
        shape[axis] = b.randint(1, 4)
        parts.append(b.tensor(shape, b.element() if b.kind == "qu8" and b.flag() else element))
    return b.case(parts, element, axis=axis)


@cases("pack", MOVED)
def pack(b: Builder) -> Case:
    shape, element, count = b.shape(0, 3), b.element(), b.randint(1, 4)
    parts = [b.tensor(shape, element) for _ in range(count)]
    return b.case(parts, values_count=count, axis=b.axis(len(shape) + 1))


@cases("unpack", f"bool f16 f32 i32 {Q}")
def unpack(b: Builder) -> Case:
    x = b.tensor(b.shape(1))
    axis = b.axis(len(x.shape))
    return b.case([x], *[x.element] * x.shape[axis], num=x.shape[axis], axis=axis)


@cases("split split_v", MOVED)
def split(b: Builder) -> Case:
    shape, count = b.shape(1), b.randint(1, 3)
    axis = b.axis(len(shape))
    sizes = [b.randint(1, 3) if b.op == "split_v" else shape[axis] for _ in range(count)]
    shape[axis] = sum(sizes)
    if b.flag():
        sizes[b.randrange(count)] = -1
    x = b.tensor(shape)
    operands = [b.ints(axis), x] if b.op == "split" else [x, b.ints(sizes), b.ints(axis)]
    return b.case(operands, *[x.element] * count, num_splits=count)


@cases("slice", f"bool f16 string {MOVED}")
def slice_of(b: Builder) -> Case:
    x, dtype = b.tensor(b.shape(1, 5)), b.index_dtype()
    begin = [b.randrange(dim) for dim in x.shape]
    size = [b.randint(0, dim - at) or -1 for dim, at in zip(x.shape, begin, strict=True)]
    return b.case([x, b.ints(begin, dtype), b.ints(size, dtype)])


@cases("strided_slice", f"bool string {MOVED}")
def strided_slice(b: Builder) -> Case:
    x = b.tensor(b.shape(1, 4, 6))
    roles = [b.choice(["range", "range", "shrink_axis"]) for _ in x.shape]
    entries = list(zip(roles, x.shape, strict=True))
    if b.random() < 0.3:
        first = b.randrange(len(entries))
        entries[first : b.randint(first + 1, len(entries))] = [("ellipsis", 1)]
    if b.random() < 0.3:
        entries.insert(b.randint(0, len(entries)), ("new_axis", 1))
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    ranges = []
    for i, (role, dim) in enumerate(entries):
        if role != "range":
            masks[role] |= 1 << i
            ranges.append((at := b.axis(dim), at + 1, 1))
            continue
        masks["begin"] |= (b.random() < 0.4) << i
        masks["end"] |= (b.random() < 0.4) << i
        ends = [b.randint(-dim - 1, dim // 2), b.randint(dim // 2, dim + 1)]
        step = b.choice([1, 1, 2, 3, -1, -2])
        ranges.append((*(ends if step > 0 else ends[::-1]), step))
    options = {f"{role}_mask": mask for role, mask in masks.items()}
    return b.case([x, *map(b.ints, zip(*ranges, strict=True))], **options)


@cases("strided_slice", "f32")
def strided_slice_by_offset(b: Builder) -> Case:
    x = b.tensor(b.shape(1, 4, 6))
    begin = [b.randrange(dim) for dim in x.shape]
    size = [b.randint(1, dim - at) for dim, at in zip(x.shape, begin, strict=True)]
    return b.case([x, b.ints(begin), b.ints(size), b.ints([1] * len(size))], offset=True)


@cases("pad padv2", f"bool f16 {MOVED}")
def pad(b: Builder) -> Case:
    x = b.tensor(b.shape(1, 5, 4))
    amounts = b.indices([len(x.shape), 2], 3, b.index_dtype()).constant()
    return b.case([x, amounts] + [b.tensor([], x.element)] * (b.op == "padv2"))


@cases("mirror_pad", MOVED)
def mirror_pad(b: Builder) -> Case:
    x, mode = b.tensor(b.shape(1)), b.choice(["REFLECT", "SYMMETRIC"])
    amounts = [[b.randint(0, dim - (mode == "REFLECT")) for _ in range(2)] for dim in x.shape]
    return b.case([x, b.ints(amounts, b.index_dtype())], mode=mode)


@cases("tile", f"bool f32 i32 i64 string {Q8}")
def tile(b: Builder) -> Case:
    x = b.tensor(b.shape(1))
    return b.case([x, b.ints([b.randint(1, 3) for _ in x.shape], b.index_dtype())])


@cases("broadcast_to", f"bool {MOVED}")
def broadcast_to(b: Builder) -> Case:
    shape = b.shape(1, 5)
    return b.case([b.tensor(b.shrunk(shape)), b.ints(shape, b.index_dtype())])


@cases("fill", "bool f16 f32 i32 i64 qi8 qi16 string")
def fill(b: Builder) -> Case:
    value = b.tensor([])
    return b.case([b.ints(b.shape(1), b.index_dtype()), value], value.element)


@cases("reverse_v2", f"bool {MOVED}")
def reverse(b: Builder) -> Case:
    x = b.tensor(b.shape(1))
    first = b.randrange(len(x.shape))
    return b.case([x, b.ints(range(first, b.randint(first + 1, len(x.shape))))])


@cases("reverse_sequence", "f32 i16 i32 i64 u8")
def reverse_sequence(b: Builder) -> Case:
    x = b.tensor(b.shape(2))
    time, batch = b.sample(range(len(x.shape)), 2)
    lengths = b.indices([x.shape[batch]], x.shape[time] + 1, b.index_dtype())
    return b.case([x, lengths], seq_dim=time, batch_dim=batch)


@cases("space_to_depth depth_to_space", f"f32 i32 i64 {Q8}")
def space_and_depth(b: Builder) -> Case:
    (n, h, w, c), k = b.shape(4, 4, 3), b.randint(1, 3)
    shape = [n, h * k, w * k, c] if b.op == "space_to_depth" else [n, h, w, c * k * k]
    return b.case([b.tensor(shape)], block_size=k)


@cases("space_to_batch_nd batch_to_space_nd", MOVED)
def space_and_batch(b: Builder) -> Case:
    blocks = b.shape(1, 2, 3)
    margins = [[b.randint(0, 1), b.randint(0, 1)] for _ in blocks]
    batch, sizes = b.randint(1, 2), [b.randint(3, 5) for _ in blocks]
    if b.op == "space_to_batch_nd":
        sizes = [n * k - sum(m) for n, k, m in zip(sizes, blocks, margins, strict=True)]
    else:
        batch *= math.prod(blocks)
    return b.case([b.tensor([batch, *sizes, b.randint(1, 3)]), b.ints(blocks), b.ints(margins)])


@cases("dilate", "f32 i8 i32")
def dilate(b: Builder) -> Case:
    x = b.tensor(b.shape(1))
    return b.case([x, b.ints([b.randint(1, 3) for _ in x.shape]), b.tensor([]).constant()])


@cases("one_hot", "bool f32 i8 i32 i64 u8")
def one_hot(b: Builder) -> Case:
    indices, on = b.tensor(b.shape(0, 3), Element(b.index_dtype()), -1, 3), b.tensor([])
    operands = [indices, b.ints(b.randint(1, 5)), on, b.tensor([])]
    return b.case(operands, on.element, axis=b.randint(-1, len(indices.shape)))


# Indexing.


@cases("gather", f"bool f16 string {MOVED}")
def gather(b: Builder) -> Case:
    x = b.tensor(b.shape(1, 1 if b.kind == "string" else 4))
    axis = b.randrange(len(x.shape))
    batch = b.randint(0, axis)
    indices = b.indices(x.shape[:batch] + b.shape(0, 2), x.shape[axis], b.index_dtype())
    return b.case([x, indices], axis=axis - len(x.shape) * b.flag(), batch_dims=batch)


@cases("gather_nd", f"bool string {MOVED}")
def gather_nd(b: Builder) -> Case:
    x = b.tensor(b.shape(1))
    depth = b.randint(1, len(x.shape))
    return b.case([x, b.indices([*b.shape(0, 2), depth], x.shape[:depth], b.index_dtype())])


@cases("scatter_nd", "bool f32 i8 i32 i64 u8", rounds=True)
def scatter_nd(b: Builder) -> Case:
    shape, outer = b.shape(1), b.shape(1, 2)
    depth = b.randint(1, len(shape))
    updates = b.tensor(outer + shape[depth:])
    indices = b.indices([*outer, depth], shape[:depth])
    return b.case([indices, updates, b.ints(shape)], updates.element)


@cases("sparse_to_dense", "f32 i8 i32 i64 u8")
def sparse_to_dense(b: Builder) -> Case:
    shape, count, dtype = b.shape(1), b.randint(1, 6), b.index_dtype()
    indices = b.indices([count] if len(shape) == 1 else [count, len(shape)], shape, dtype)
    values = b.tensor(b.choice([[], [count]]))
    return b.case([indices, b.ints(shape, dtype), values, b.tensor([])], values.element)


@cases("embedding_lookup", "f32 qi8 hybrid")
def embedding_lookup(b: Builder) -> Case:
    shape = b.shape(2, 3)
    element = maybe_per_channel(b, Element("i8", (0.03,)), shape, 0)
    table = b.tensor(shape, element if b.kind == "hybrid" else None).constant()
    result = F32 if b.kind == "hybrid" else table.element
    return b.case([b.indices(b.shape(1, 1), shape[0]), table], result)


@cases("segment_sum", "f32 i32", rounds=True, is_static=False)
def segment_sum(b: Builder) -> Case:
    x = b.tensor(b.shape(1))
    return b.case([x, b.ints(np.cumsum([0] + [b.flag() for _ in range(x.shape[0] - 1)]))])


@cases("unsorted_segment_max unsorted_segment_min", "f32 i32")
@cases("unsorted_segment_prod unsorted_segment_sum", "f32 i32", rounds=True)
def unsorted_segment(b: Builder) -> Case:
    x, count = b.tensor(b.shape(1, 3, 4)), b.randint(1, 4)
    ids = b.indices(x.shape[: b.randint(1, len(x.shape))], count + 1)
    return b.case([x, b.ints(ids.data - 1), b.ints([count])])


@cases("matrix_diag", "f32 i8 i32 i64 u8")
def matrix_diag(b: Builder) -> Case:
    return b.case([b.tensor(b.shape(1, 3))])


@cases("matrix_set_diag", "f32 i8 i32 i64 u8")
def matrix_set_diag(b: Builder) -> Case:
    shape = b.shape(2)
    return b.case([b.tensor(shape), b.tensor([*shape[:-2], min(shape[-2:])])])


@cases("dynamic_update_slice", "bool f16 f32 i32 i64 qi8")
def dynamic_update_slice(b: Builder) -> Case:
    x = b.tensor(b.shape(1))
    patch = b.tensor([b.randint(1, dim) for dim in x.shape], x.element)
    return b.case([x, patch, b.tensor([len(x.shape)], I32, -1, 3)])


@cases("where", "bool f32 i32", is_static=False)
def where(b: Builder) -> Case:
    flags = b.indices(b.shape(1), 2, b.dtype)
    flags.data.flat[b.randrange(flags.data.size)] = 1
    return b.case([flags], I64)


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
