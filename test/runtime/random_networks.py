"""Seeded convolutional networks that are large enough for stripes to pay."""

import base64
import random

import numpy as np


class Network:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.is_int8 = seed % 2 == 1
        self.lines: list[str] = []
        self.channels = {"%x": self.rng.choice([1, 3, 8])}

    @property
    def type(self) -> str:
        return "i8[*]<0.05:-9>" if self.is_int8 else "f32[*]"

    def add(self, text: str, channels: int = 0) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        self.channels[name] = channels
        return name

    def weights(self, shape: list[int], scale: float, is_bias: bool = False) -> str:
        data = self.numbers.integers(-127, 128, shape)
        if self.is_int8:
            kind = f"{'i32' if is_bias else 'i8'}{shape}<{scale * (0.05 if is_bias else 1)}:0>"
            stored = data.astype("i4" if is_bias else "i1")
        else:
            kind, stored = f"f32{shape}", (data * scale).astype("f4")
        return self.add(f'constant {kind} base64 "{base64.b64encode(stored.tobytes()).decode()}"')

    def slide(self, strides: list[int]) -> str:
        padding = self.rng.choice(["SAME", "SAME", "VALID"]) if len(strides) > 1 else "SAME"
        h, w = self.rng.choices(strides, k=2)
        return f'padding = "{padding}", stride_h = {h}, stride_w = {w}'

    def conv(self, x: str, strides: list[int], outputs: int = 0) -> str:
        inputs, (h, w) = self.channels[x], self.rng.choices([1, 1, 2, 3, 3, 5], k=2)
        options = self.slide(strides) + self.rng.choice(
            ["", ', fused_activation_function = "RELU"']
        )
        if "SAME" in options and self.rng.random() < 0.15:
            options += ", dilation_h_factor = 2"
        if outputs in (0, inputs) and self.rng.random() < 0.5:
            op, outputs, shape, fan = "depthwise_conv_2d", inputs, [1, h, w, inputs], h * w
            options += ", depth_multiplier = 1"
        else:
            outputs = outputs or self.rng.choice([4, 8, 24, 48])
            op, shape, fan = "conv_2d", [outputs, h, w, inputs], h * w * inputs
        scale = round(0.015 / fan**0.5, 5)
        operands = f"{x}, {self.weights(shape, scale)}, {self.weights([outputs], scale, True)}"
        return self.add(f"tfl.{op}({operands}) {{{options}}} : {self.type}", outputs)

    def layer(self, x: str) -> str:
        channels = self.channels[x]
        match self.rng.choice(
            ["conv"] * 4 + ["pool", "pad", "residual", "residual", "branches", "swish", "scale"]
        ):
            case "conv":
                return self.conv(x, [1, 1, 1, 2, 3])
            case "pool":
                height = self.rng.choice([2, 3])
                window = f"filter_height = {height}, filter_width = 2, {self.slide([1, 2])}"
                text = f"tfl.{self.rng.choice(['max', 'average'])}_pool_2d({x}) {{{window}}}"
            case "pad":
                amounts = self.add(
                    f"constant i32[4,2] {[0, 0, *self.rng.choices([0, 1, 2], k=4), 0, 0]}"
                )
                text = f"tfl.pad({x}, {amounts})"
            case "residual":
                text = f"tfl.add({x}, {self.conv(self.conv(x, [1]), [1], channels)})"
            case "branches":
                a, b = self.conv(x, [1]), self.rng.choice([x, self.conv(x, [1])])
                text, channels = (
                    f"tfl.concatenation({a}, {b}) {{axis = 3}}",
                    self.channels[a] + self.channels[b],
                )
            case "swish":
                gate = self.add(
                    f"tfl.logistic({x}) : {self.type.replace('0.05:-9', '0.00390625:-128')}"
                )
                text = f"tfl.mul({x}, {gate})"
            case _:
                text = f"tfl.mul({x}, {self.weights([channels], 0.01)})"
        return self.add(f"{text} : {self.type}", channels)


def random_network(seed: int) -> str:
    """Odd seeds are int8. It needs ShapeInference, and its image may shrink to nothing."""
    net = Network(seed)
    shape = [
        net.rng.choice([1, 1, 1, 2]),
        net.rng.randint(37, 64),
        net.rng.randint(24, 48),
        net.channels["%x"],
    ]
    values = ["%x"]
    for _ in range(net.rng.randint(3, 8)):
        values.append(net.layer(values[-1]))
    if net.rng.random() < 0.4:
        axes = net.add("constant i32[2] [1, 2]")
        values.append(net.add(f"tfl.mean({values[-1]}, {axes}) : {net.type}"))
    outputs = [values[-1], *(value for value in values[1:-1] if net.rng.random() < 0.07)]
    body = "\n".join(net.lines)
    kind = net.type.replace("[*]", str(shape))
    return f"graph @main(%x: {kind}) {{\n{body}\nreturn {', '.join(outputs)}\n}}"
