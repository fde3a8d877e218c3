"""Seeded random TFLite graphs in the text form, dense with the shapes that rules look for."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

# Stands for the size of the dynamic batch. No other size is a multiple of it.
BATCH = 1009
MAX_ELEMENTS = 1500
# Round scales would give exact ties, which XNNPACK breaks one way where it merges operators into a
# table, and another way where it does not.
SCALES = ("<0.0513:3>", "<0.1177:-7>", "<0.0311:-128>")
ACTIVATIONS = ("NONE", "NONE", "NONE", "RELU", "RELU6")

Dims = tuple[int, ...]


def is_dynamic(size: int) -> bool:
    return size % BATCH == 0


@dataclass(frozen=True)
class Value:
    name: str
    dims: Dims
    scale: str = ""  # Empty for float32, and otherwise the quantization of int8.
    dtype: str = ""  # Another element type, which only a detour has.

    @property
    def type(self) -> str:
        dims = ",".join("?" if is_dynamic(size) else str(size) for size in self.dims)
        return f"{self.dtype or ('i8' if self.scale else 'f32')}[{dims}]{self.scale}"

    def resized(self, axis: int, size: int) -> Dims:
        return (*self.dims[:axis], size, *self.dims[axis + 1 :])


class Builder:
    """Each step extends the graph from one value, or gives None if it does not fit that value."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.lines: list[str] = []
        self.values: list[Value] = []
        self.used: set[str] = set()

    def constant(self, type_: str, elements: Sequence[float]) -> str:
        name = f"%c{len(self.lines)}"
        self.lines.append(f"{name} = constant {type_} {list(elements)}")
        return name

    def ints(self, elements: Sequence[int], dims: Dims | None = None) -> str:
        return self.constant(f"i32{list((len(elements),) if dims is None else dims)}", elements)

    def numbers(self, dims: Dims, quantized: bool) -> str:
        count = math.prod(dims)
        if quantized:
            elements = [self.rng.randint(-99, 99) for _ in range(count)]
            return self.constant(f"i8{list(dims)}<0.01:0>", elements)
        choices = (-1.5, -1.0, -0.3, 0.5, 0.7, 1.0, 2.0)
        return self.constant(f"f32{list(dims)}", self.rng.choices(choices, k=count))

    def emit(
        self, op: str, operands: Sequence[Value | str], *like: Value, **attrs: object
    ) -> Value:
        results = [replace(v, name=f"%v{len(self.lines)}_{i}") for i, v in enumerate(like)]
        names = [x.name if isinstance(x, Value) else x for x in operands]
        spelled = ", ".join(
            f'{key} = "{x}"' if isinstance(x, str) else f"{key} = {str(x).lower()}"
            for key, x in attrs.items()
        )
        self.lines.append(
            f"{', '.join(v.name for v in results)} = tfl.{op}({', '.join(names)}) "
            f"{'{' + spelled + '}' if spelled else ''} : {', '.join(v.type for v in results)}"
        )
        self.used.update(names)
        self.values += [v for v in results if not v.dtype]
        return results[-1]

    def any_scale(self, x: Value) -> Value:
        return replace(x, scale=x.scale and self.rng.choice(SCALES))

    def static_axis(self, x: Value) -> int | None:
        axes = [axis for axis, size in enumerate(x.dims) if not is_dynamic(size)]
        return self.rng.choice(axes) if axes else None

    def permuted(self, x: Value, axes: Sequence[int]) -> Value:
        dims = tuple(x.dims[axis] for axis in axes)
        return self.emit("transpose", [x, self.ints(axes)], replace(x, dims=dims))

    def transpose(self, x: Value) -> Value | None:
        rank = len(x.dims)
        return self.permuted(x, self.rng.sample(range(rank), rank)) if rank > 1 else None

    def sandwich(self, x: Value) -> Value | None:
        """A few steps in another layout, as converters from NCHW leave them."""
        rank = len(x.dims)
        axes = self.rng.sample(range(rank), rank)
        if rank < 2:
            return None
        x = self.permuted(x, axes)
        steps = (self.unary, self.binary, self.affine, self.pad, self.slice, self.join, self.reduce)
        for step in self.rng.choices(steps, k=self.rng.randint(1, 4)):
            x = step(x) or x
        return self.permuted(x, [axes.index(i) for i in range(rank)]) if len(x.dims) == rank else x

    def reshape(self, x: Value) -> Value | None:
        dims = list(x.dims)
        axis = self.rng.randrange(len(dims))
        factors = [n for n in (1, 2, 3) if dims[axis] % n == 0]
        if self.rng.random() < 0.5 and axis + 1 < len(dims):
            dims[axis : axis + 2] = [dims[axis] * dims[axis + 1]]
        elif len(dims) < 5:
            factor = self.rng.choice(factors)
            dims[axis : axis + 1] = self.rng.sample([factor, dims[axis] // factor], 2)
        result = replace(x, dims=tuple(dims))
        if dims == [*x.dims[:axis], 1, *x.dims[axis:]]:
            return self.emit("expand_dims", [x, self.ints([axis], ())], result)
        return self.emit(
            "reshape", [x, self.ints([-1 if is_dynamic(n) else n for n in dims])], result
        )

    def unary(self, x: Value) -> Value | None:
        op = self.rng.choice(
            ("relu", "relu6", "relu_n1_to_1", "logistic", "neg", "abs", "quantize")
        )
        if not x.scale:
            return None if op == "quantize" else self.emit(op, [x], x)
        if op == "logistic":
            return self.emit(op, [x], replace(x, scale="<0.00390625:-128>"))
        if op in ("neg", "abs"):
            floats = self.floats(x)
            floats = self.rng.choice((self.transpose, self.pad, self.slice))(floats) or floats
            return self.emit("quantize", [floats], replace(floats, scale=x.scale))
        return self.emit(op, [x], self.rng.choice((x, x, self.any_scale(x))))

    def moved(self, x: Value) -> Value:
        steps = (self.transpose, self.pad, self.slice, self.reshape)
        for step in self.rng.choices(steps, k=self.rng.randint(1, 2)):
            x = step(x) or x
        return x

    def detour(self, x: Value) -> Value | None:
        """Moves data beside a conversion to or from another element type, and converts it back."""
        if not x.scale and len(x.dims) > 1 and self.rng.random() < 0.3:
            x, axis = self.transpose(x) or x, self.rng.randrange(len(x.dims))
            result = replace(x, dims=x.dims[:axis] + x.dims[axis + 1 :], dtype="i32")
            other = self.emit("arg_max", [x, self.ints([axis], ())], result, output_type="INT32")
        elif not x.scale:
            other = self.emit(
                "cast", [x], replace(x, dtype=self.rng.choice(("i32", "i16", "bool")))
            )
        elif self.rng.random() < 0.5:
            other = self.emit("quantize", [x], replace(x, dtype="u8", scale="<0.0513:131>"))
        else:
            scale = self.rng.choice(("<0.0007:0>", "<0.0007:0>", "<0.0007:7>"))
            other = self.emit("quantize", [self.floats(x)], replace(x, dtype="i16", scale=scale))
        if self.rng.random() < 0.2:
            other = self.moved(other)
        if not other.scale:
            return self.moved(self.emit("cast", [other], replace(other, dtype="")))
        floats = self.moved(self.floats(other))
        if other.dtype == "i16":
            like = replace(floats, dtype="i16", scale=other.scale)
            floats = self.floats(self.emit("quantize", [floats], like))
        return self.emit("quantize", [floats], replace(floats, scale=x.scale))

    def floats(self, x: Value) -> Value:
        return self.emit("dequantize", [x], replace(x, scale="", dtype=""))

    def arithmetic(self, x: Value, other: Value | str, like: Value) -> Value:
        op = self.rng.choice(("add", "sub", "mul"))
        activation = self.rng.choice(ACTIVATIONS)
        operands = self.rng.sample([x, other], 2)
        return self.emit(op, operands, self.any_scale(like), fused_activation_function=activation)

    def binary(self, x: Value) -> Value | None:
        def fits(y: Value) -> bool:
            if len(y.dims) > len(x.dims) or bool(y.scale) != bool(x.scale):
                return False
            pairs = zip(reversed(y.dims), reversed(x.dims), strict=False)
            return y.dims == x.dims or (len(x.dims) < 5 and all(a in (1, b) for a, b in pairs))

        return self.arithmetic(x, self.rng.choice([y for y in self.values if fits(y)]), x)

    def affine(self, x: Value) -> Value | None:
        if len(x.dims) > 4:
            return None
        tail = x.dims[self.rng.randint(0, len(x.dims)) :]
        dims = tuple(1 if is_dynamic(n) or self.rng.random() < 0.4 else n for n in tail)
        like = x
        if self.rng.random() < 0.1 and x.dims[-1] == 1:  # It enlarges x.
            dims, like = (2,), replace(x, dims=(*x.dims[:-1], 2))
        if not x.scale and self.rng.random() < 0.25:
            op = self.rng.choice(("maximum", "minimum", "div", "mul"))
            value = self.rng.choice((1.0, 6.0, -1.0) if op == "div" else (0.0, 1.0, 6.0, -1.0))
            return self.emit(
                op, [x, self.constant(f"f32{list(dims)}", [value] * math.prod(dims))], like
            )
        return self.arithmetic(x, self.numbers(dims, bool(x.scale)), like)

    def repeated(self, x: Value) -> Value | None:
        """Spells out a broadcast, of a slice of x, for an operator that reads both."""
        axis = self.static_axis(x)
        if axis is None or len(x.dims) > 4:
            return None
        count = x.dims[axis]
        first = replace(x, dims=x.resized(axis, 1))
        first = self.emit("gather", [x, self.ints([count - 1])], first, axis=axis)
        form = self.rng.randrange(4)
        if form == 0:
            repeats = [count if i == axis else 1 for i in range(len(x.dims))]
            other = self.emit("tile", [first, self.ints(repeats)], x)
        elif form == 1 and not any(map(is_dynamic, x.dims)):
            other = self.emit("broadcast_to", [first, self.ints(x.dims)], x)
        elif form == 2:
            other = self.emit("gather", [first, self.ints([0] * count)], x, axis=axis)
        else:
            other = self.emit("concatenation", [first] * count, x, axis=axis)
        if x.scale or len(x.dims) < 2 or is_dynamic(x.dims[-2]) or self.rng.random() < 0.7:
            return self.arithmetic(x, other, x)
        product = replace(x, dims=(*x.dims[:-1], x.dims[-2]))
        return self.emit("batch_matmul", [x, other], product, adj_y=True)

    def picked(self, x: Value) -> Value | None:
        if is_dynamic(x.dims[0]) or len(x.dims) > 4:
            return None
        rows = list(range(self.rng.randrange(x.dims[0]), x.dims[0]))[:: self.rng.choice((1, 1, -1))]
        picks = self.rng.choice(((len(rows),), (1, len(rows)), (len(rows), 1)))
        result = replace(x, dims=(*picks, *x.dims[1:]))
        return self.emit("gather_nd", [x, self.ints(rows, (*picks, 1))], result)

    def bounded(self, x: Value) -> Value | None:
        if not x.scale or len(x.dims) > 4:
            return None
        scale, zero = map(float, x.scale[1:-1].split(":"))
        op, real = self.rng.choice(
            (("maximum", 0), ("maximum", -1), ("minimum", 6), ("minimum", 1))
        )
        bound = min(127, max(-128, round(real / scale + zero)))
        return self.emit(op, [x, self.constant(f"i8[]{x.scale}", [bound])], x)

    def compressed(self, x: Value) -> Value | None:
        if x.scale or not 1 < len(x.dims) < 5 or any(map(is_dynamic, x.dims[-2:])):
            return None
        dims = x.dims[:-3:-1]
        dtype, scale = self.rng.choice((("f16", ""), ("i8", SCALES[0])))
        elements = self.rng.choices(range(-9, 9), k=math.prod(dims))
        stored = self.constant(f"{dtype}{list(dims)}{scale}", elements)
        # As a detour, it is never an output, which XNNPACK would not write.
        floats = replace(self.emit("dequantize", [stored], Value("", dims, dtype="f32")), dtype="")
        return self.arithmetic(x, self.permuted(floats, (1, 0)), x)

    def padded(self, x: Value, amounts: Sequence[tuple[int, int]]) -> Value:
        dims = tuple(size + sum(pair) for size, pair in zip(x.dims, amounts, strict=True))
        flat = self.ints([n for pair in amounts for n in pair], (len(dims), 2))
        is_filled = not (x.scale or x.dtype) and self.rng.random() < 0.15
        fill = [self.constant("f32[]", [self.rng.choice((0.0, 5.0))])] if is_filled else []
        return self.emit("pad", [x, flat, *fill], replace(x, dims=dims))

    def pad(self, x: Value) -> Value | None:
        pairs = ((0, 0), (0, 0), (0, 1), (1, 1))
        return self.padded(x, [(0, 0) if is_dynamic(n) else self.rng.choice(pairs) for n in x.dims])

    def slice(self, x: Value) -> Value | None:
        axis = self.static_axis(x)
        if axis is None:
            return None
        rank, extent = len(x.dims), x.dims[axis]
        begin = self.rng.randrange(extent)
        end, step = self.rng.randint(begin + 1, extent), self.rng.choice((1, 1, 2))
        result = replace(x, dims=x.resized(axis, len(range(begin, end, step))))

        def only(value: int, rest: int) -> str:
            return self.ints([value if i == axis else rest for i in range(rank)])

        if self.rng.random() < 0.2:
            picks = self.rng.sample(range(extent), extent)
            return self.emit("gather", [x, self.ints(picks)], x, axis=axis)
        if step == 1 and self.rng.random() < 0.5:
            return self.emit("slice", [x, only(begin, 0), only(end - begin, -1)], result)
        shrink = rank > 1 and step == 1 and end == begin + 1
        if shrink:
            result = replace(x, dims=x.dims[:axis] + x.dims[axis + 1 :])
        others = (1 << rank) - 1 - (1 << axis)
        operands: list[Value | str] = [
            x,
            only(self.rng.choice((begin, begin - extent)), 0),
            only(end, 0),
            only(step, 1),
        ]
        masks = {"begin_mask": others, "end_mask": others, "shrink_axis_mask": shrink << axis}
        return self.emit("strided_slice", operands, result, **masks)

    def joined(self, parts: Sequence[Value]) -> Value | None:
        x = parts[0]
        if len(x.dims) < 4 and self.rng.random() < 0.3:
            at = self.rng.randint(0, len(x.dims))
            result = replace(x, dims=(*x.dims[:at], len(parts), *x.dims[at:]))
            return self.emit("pack", parts, result, axis=at, values_count=len(parts))
        axis = self.static_axis(x)
        if axis is None:
            return None
        result = replace(x, dims=x.resized(axis, x.dims[axis] * len(parts)))
        return self.emit(
            "concatenation", parts, result, axis=axis - self.rng.choice((0, len(x.dims)))
        )

    def join(self, x: Value) -> Value | None:
        alike = [y for y in self.values if (y.dims, y.scale) == (x.dims, x.scale)]
        return self.joined([x, *self.rng.choices(alike, k=self.rng.randint(0, 2))])

    def split(self, x: Value) -> Value | None:
        axis = self.static_axis(x)
        if axis is None or x.dims[axis] > 4:
            return None
        count = x.dims[axis]
        if len(x.dims) > 1 and self.rng.random() < 0.5:
            part = replace(x, dims=x.dims[:axis] + x.dims[axis + 1 :])
            self.emit("unpack", [x], *[part] * count, axis=axis, num=count)
        else:
            part = replace(x, dims=x.resized(axis, 1))
            self.emit("split", [self.ints([axis], ()), x], *[part] * count, num_splits=count)
        return self.joined(self.values[-count:][self.rng.choice((0, 0, count // 2)) :])

    def reduce(self, x: Value) -> Value | None:
        rank = len(x.dims)
        if not 1 < rank < 5:
            return None
        axes = self.rng.sample(range(rank), self.rng.randint(1, rank - 1))
        keep = self.rng.random() < 0.5
        dims = tuple(1 if i in axes else n for i, n in enumerate(x.dims) if keep or i not in axes)
        op = self.rng.choice(("mean", "reduce_max") if x.scale else ("mean", "sum", "reduce_max"))
        return self.emit(op, [x, self.ints(axes)], replace(x, dims=dims), keep_dims=keep)

    def bias(self, x: Value, count: int) -> str:
        if not x.scale:
            return self.numbers((count,), False)
        scale = float(x.scale[1:].split(":")[0]) * 0.01
        return self.constant(
            f"i32[{count}]<{scale}:0>", self.rng.choices(range(-500, 500), k=count)
        )

    def window(self, x: Value) -> Value | None:
        if len(x.dims) != 4 or any(map(is_dynamic, x.dims[1:])):
            return None
        if self.rng.random() < 0.7:
            pairs = self.rng.choices(((1, 1), (1, 1), (0, 1), (0, 0), (1, 2)), k=2)
            x = self.padded(x, [(0, 0), pairs[0], self.rng.choice(pairs), (0, 0)])
        batch, height, width, channels = x.dims
        size, stride = min(self.rng.choice((1, 2, 3, 3)), height, width), self.rng.choice((1, 1, 2))
        padding = self.rng.choice(("VALID", "VALID", "SAME"))
        reach = size if padding == "VALID" else 1
        image = (batch, (height - reach) // stride + 1, (width - reach) // stride + 1)
        attrs: dict[str, object] = {"padding": padding, "stride_h": stride, "stride_w": stride}
        attrs["fused_activation_function"] = self.rng.choice(ACTIVATIONS)
        op = self.rng.choice(("conv_2d", "depthwise_conv_2d", "max_pool_2d", "average_pool_2d"))
        if "pool" in op:
            result = replace(x, dims=(*image, channels))
            return self.emit(op, [x], result, filter_height=size, filter_width=size, **attrs)
        outputs = self.rng.randint(1, 3) if op == "conv_2d" else channels
        kernel = (outputs if op == "conv_2d" else 1, size, size, channels)
        if op != "conv_2d":
            attrs["depth_multiplier"] = 1
        operands: list[Value | str] = [
            x,
            self.numbers(kernel, bool(x.scale)),
            self.bias(x, outputs),
        ]
        return self.emit(op, operands, self.any_scale(replace(x, dims=(*image, outputs))), **attrs)

    def dense(self, x: Value) -> Value | None:
        if not 1 < len(x.dims) < 5 or is_dynamic(x.dims[-1]):
            return None
        inputs, outputs = x.dims[-1], self.rng.randint(1, 4)
        kept = replace(x, dims=(*x.dims[:-1], outputs))
        if not x.scale and self.rng.random() < 0.3:
            return self.emit("batch_matmul", [x, self.numbers((inputs, outputs), False)], kept)
        keep = self.rng.random() < 0.5
        result = kept if keep else replace(x, dims=(math.prod(x.dims[:-1]), outputs))
        operands: list[Value | str] = [
            x,
            self.numbers((outputs, inputs), bool(x.scale)),
            self.bias(x, outputs),
        ]
        return self.emit("fully_connected", operands, self.any_scale(result), keep_num_dims=keep)


def random_graph(seed: int, steps: int = 14) -> str:
    """Odd seeds start in int8, and every third has a dynamic batch, stored as 1 or as 2."""
    b = Builder(seed)
    dims = (BATCH if seed % 3 == 0 else b.rng.randint(1, 2), *b.rng.choices((1, 2, 3, 4, 4), k=3))
    inputs = [Value(name, dims, SCALES[0] * (seed % 2)) for name in ("%x", "%z")]
    b.values += inputs
    moves: list[Callable[[Value], Value | None]] = [b.transpose, b.sandwich, b.reshape, b.affine]
    moves = 2 * [*moves, b.window] + [
        b.unary,
        b.binary,
        b.pad,
        b.slice,
        b.join,
        b.split,
        b.reduce,
        b.dense,
        b.detour,
        b.repeated,
        b.picked,
        b.bounded,
        b.compressed,
    ]
    for _ in range(steps):
        small = [
            v
            for v in b.values
            if math.prod(v.dims) <= MAX_ELEMENTS * (BATCH if seed % 3 == 0 else 1)
        ]
        b.rng.choice(moves)(small[-1] if b.rng.random() < 0.8 else b.rng.choice(small))
    outputs = [v for v in b.values[2:] if v.name not in b.used or b.rng.random() < 0.04]
    body = "".join(f"  {line}\n" for line in b.lines)
    stored = f" {{stored_shape = {[2, *dims[1:]]}}}" if seed % 12 in (0, 3) else ""
    signature = ", ".join(f"{v.name}{stored}: {v.type}" for v in inputs)
    returned = ", ".join(f'{v.name} as "y{i}"' for i, v in enumerate(outputs))
    return f"graph @main({signature}) {{\n{body}  return {returned}\n}}\n"
