"""Cases of operators that move, gather or scatter elements."""

import math
from dataclasses import replace

import numpy as np
from case_builder import (
    F32,
    I32,
    I64,
    MOVED,
    Q8,
    Builder,
    Case,
    Element,
    Q,
    cases,
    maybe_per_channel,
)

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
    ranges: list[tuple[int, ...]] = []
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


@cases("hashtable_lookup", "f32")
def hashtable_lookup(b: Builder) -> Case:
    values = b.tensor(b.shape(1, 3))
    operands = [b.indices(b.shape(1, 1), 9), b.ints(range(values.shape[0])), values]
    return b.case(operands, F32, Element("u8"))


@cases("embedding_lookup_sparse", "f32")
def embedding_lookup_sparse(b: Builder) -> Case:
    table, dense = b.tensor(b.shape(2, 3)), b.shape(2, 3)
    operands = [b.indices([1], table.shape[0]), b.indices([1, len(dense)], dense), b.ints(dense)]
    return b.case([*operands, b.tensor([1]), table], F32)


@cases("lsh_projection", "f32")
def lsh_projection(b: Builder) -> Case:
    operands = [b.tensor(b.shape(2, 2)), b.tensor(b.shape(1, 2), I32)]
    return b.case(operands, I32, type=b.choice(["DENSE", "SPARSE"]))


@cases("stablehlo_pad", "f32")
def stablehlo_pad(b: Builder) -> Case:
    x = b.tensor([dim + 2 for dim in b.shape(1)])
    low, high, gaps = ([b.randint(least, 2) for _ in x.shape] for least in (-1, -1, 0))
    options = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": gaps}
    return b.case([x, b.tensor([])], **options)


@cases("stablehlo_gather", "f32")
def stablehlo_gather(b: Builder) -> Case:
    x, outer = b.tensor(b.shape(2)), b.shape(1, 2)
    kept = len(x.shape) - 1
    case = b.case(
        [x, b.indices([*outer, 1], x.shape[0])],
        offset_dims=sorted(b.sample(range(len(outer) + kept), kept)),
        collapsed_slice_dims=[0],
        start_index_map=[0],
        index_vector_dim=len(outer),
        slice_sizes=[1] + [b.randint(1, dim) for dim in x.shape[1:]],
    )
    return replace(case, stated_rank=len(outer) + kept)
