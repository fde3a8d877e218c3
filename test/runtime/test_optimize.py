"""The promises of --optimize, on real models and on graphs made to test them."""

import csv
import zipfile

import pytest
from micro import assert_same_on_micro

from harness import CORPUS, KERNELS, LiteRt, assert_same, kernels_that_run, operators, unpack

TARGETS = CORPUS / "tflite/TARGETS.tsv"
ROUNDING = 1e-4
TRUST_CUSTOM = "--shape-inference-ignore-custom-operators"


def targets():
    lines = TARGETS.read_text("utf-8").splitlines() if TARGETS.exists() else []
    return list(csv.DictReader(lines, delimiter="\t"))


def dynamic_axes(model):
    graph = unpack(model).subgraphs[0]
    signatures = (graph.tensors[index].shapeSignature for index in graph.inputs)
    return [[] if s is None else [i for i, size in enumerate(s) if size < 0] for s in signatures]


def associated_files(model):
    if not zipfile.is_zipfile(model):
        return {}
    with zipfile.ZipFile(model) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_real_model(work, corpus_model):
    after = work.optimize(corpus_model)
    assert operators(after).total() <= operators(corpus_model).total()
    assert work.optimize(corpus_model).read_bytes() == after.read_bytes()
    assert work.optimize(after).read_bytes() == after.read_bytes()
    assert associated_files(after) == associated_files(corpus_model)
    dynamic = dynamic_axes(corpus_model)
    assert dynamic_axes(after) == dynamic

    first = kernels_that_run(corpus_model)
    if first is None:
        return
    for kernels in {first, "xnnpack"}:
        assert_same(corpus_model, after, relative=ROUNDING, kernels=kernels)
    assert_same(corpus_model, work.optimize(corpus_model, "--exact"), kernels=first, runs=1)

    stored = [detail["shape"] for detail in LiteRt(corpus_model, first).inputs]
    larger = [
        [(2 if i == 0 else 20) if i in axes else size for i, size in enumerate(shape)]
        for shape, axes in zip(stored, dynamic, strict=True)
    ]
    if any(dynamic) and kernels_that_run(corpus_model, larger):
        for kernels in {first, "xnnpack"}:
            assert_same(
                corpus_model, after, relative=ROUNDING, kernels=kernels, shapes=larger, runs=1
            )


def test_real_model_on_micro(work, corpus_model):
    """Its outputs stay the same, and the target accepts just the models that run there."""
    report = work.report(corpus_model, "--run", "", "--target", "micro")
    refused = report["targets"][0]["refused"]
    after = work.optimize(corpus_model)
    if assert_same_on_micro(corpus_model, after, relative=ROUNDING, arena=1 << 27):
        assert refused == []
    elif not refused:
        # Custom kernels and false stored shapes are beyond a target.
        text = work.text(corpus_model)
        assert "tfl.custom." in text or "[?," in text


@pytest.mark.parametrize("row", targets(), ids=lambda row: row["file"])
def test_target_with_static_shapes(work, row):
    model, given = CORPUS / "tflite" / row["file"], row["input_shapes"]
    flags = [] if given == "stored" else ["--shape-inference-input-shapes", given]
    shapes = [[int(n) for n in shape.split(",")] for shape in given.split(";")] if flags else []
    after = work.optimize(work.run(model, "ShapeInference", TRUST_CUSTOM, *flags))
    assert operators(after).total() <= int(row["target"])
    for kernels in {kernels_that_run(model, shapes), "xnnpack"}:
        assert_same(model, after, relative=ROUNDING, kernels=kernels, shapes=shapes)


def test_no_new_operators(work, corpus_model):
    after = work.optimize(corpus_model, "--no-new-operators")
    assert set(operators(after)) <= set(operators(corpus_model))


def test_transposes_cancel_across_a_long_residual_chain(work):
    """One edit switches the whole region, however long it is."""
    blocks = 5000
    lines = [
        "%in = constant i32[4] [0, 3, 1, 2]",
        "%out = constant i32[4] [0, 2, 3, 1]",
        "%r0 = tfl.transpose(%x, %in)",
    ]
    for i in range(blocks):
        lines += [f"%s{i} = tfl.sin(%r{i})", f"%r{i + 1} = tfl.add(%r{i}, %s{i})"]
    lines += [f"%y = tfl.transpose(%r{blocks}, %out)", 'return %y as "y"']
    source = work.source("graph @main(%x: f32[1,2,3,4]) {\n" + "\n".join(lines) + "\n}")
    report = work.report(source, "--run", "MoveTransposes")
    assert (report["commits"], report["after"]["operators"]) == (1, 2 * blocks)


def test_lossy_rules_wait_to_be_asked(work):
    model = work.model("""graph @main(%x: f32[8]) {
      %q = tfl.quantize(%x) : i8[8]<0.1:0>
      %r = tfl.quantize(%q) : i8[8]<0.07:0>
      %y = tfl.dequantize(%r) : f32[8]
      return %y as "y"
    }""")
    assert operators(work.optimize(model)) == operators(model)
    assert operators(work.run(model, "FuseQuantizedArithmetic"))["QUANTIZE"] == 1


def test_quantized_arithmetic_on_constants_waits_to_be_asked(work):
    """Kernel sets round it differently, so no folded value suits them all."""
    model = work.model("""graph @main(%x: i8[4]<0.07:0>) {
      %a = constant i8[4]<0.1:0> [1, -20, 33, 47]
      %b = tfl.mul(%a, %a) : i8[4]<0.07:0>
      %y = tfl.add(%x, %b) : i8[4]<0.09:0>
      return %y as "y"
    }""")
    assert operators(work.optimize(model)) == operators(model)
    assert operators(work.run(model, "ConstantPropagation")) == {"ADD": 1}


def test_a_fused_transpose_conv_gets_the_version_that_applies_it(work):
    model = work.model("""graph @main(%x: f32[1,2,2,1]) {
      %shape = constant i32[4] [1, 4, 4, 1]
      %w = constant f32[1,2,2,1] [1, -2, 3, -4]
      %a = tfl.transpose_conv(%shape, %w, %x) {stride_h = 2, stride_w = 2}
      %y = tfl.relu(%a)
      return %y as "y"
    }""")
    after = work.optimize(model)
    assert [code.version for code in unpack(after).operatorCodes] == [4]
    assert_same(model, after)


def test_packed_weights_stay_packed_and_new_operators_keep_their_codes(work):
    """Two faults that other optimizers shipped. GELU's code does not fit the old schema's field."""
    model = work.model("""graph @main(%x: f32[1,64]) {
      %packed = constant f16[64,64] splat 0.25
      %w = tfl.dequantize(%packed) : f32[64,64]
      %a = tfl.fully_connected(%x, %w, _)
      %b = tfl.relu(%a)
      %y = tfl.gelu(%b)
      return %y as "y"
    }""")
    after = work.optimize(model)
    assert operators(after) == {"DEQUANTIZE": 1, "FULLY_CONNECTED": 1, "GELU": 1}
    assert after.stat().st_size <= model.stat().st_size
    assert_same(model, after)


@pytest.mark.parametrize("op", ["conv_2d", "depthwise_conv_2d"])
@pytest.mark.parametrize("weights", ["f32[N]", "i8[N]<0.01:0>", "i8[N]<axis A, S>"])
def test_folding_a_pad_keeps_every_bit(work, op, weights):
    """Which is why that rule may act before a quantizer, although floats could round otherwise."""
    depthwise = op != "conv_2d"
    if depthwise and weights == "i8[N]<0.01:0>":
        weights = "i8[N]<axis A, " + ", ".join(["0.01:0"] * 8) + ">"  # Its kernel needs them.
    scales = ", ".join(f"0.0{i + 1}:0" for i in range(8))
    weights = weights.replace("N", "1,3,3,8" if depthwise else "8,3,3,8").replace("S", scales)
    elements = [i * 37 % 199 - 99 for i in range(72 if depthwise else 576)]
    model = work.model(f"""graph @main(%x: f32[2,9,11,8]) {{
      %amounts = constant i32[4,2] [0, 0, 1, 1, 1, 1, 0, 0]
      %w = constant {weights.replace("A", "3" if depthwise else "0")} {elements}
      %b = constant f32[8] splat 0.3
      %p = tfl.pad(%x, %amounts)
      %y = tfl.{op}(%p, %w, %b) {{padding = "VALID", stride_h = 1, stride_w = 1}} : f32[2,9,11,8]
      return %y as "y"
    }}""")
    after = work.optimize(model)
    assert "PAD" not in operators(after)
    for kernels in KERNELS:
        assert_same(model, after, kernels=kernels)


def test_a_reader_of_a_variable_is_left_alone(work):
    """The RESHAPE takes a snapshot of state that an operator after it changes."""
    source = work.source("""graph @main(%x: f32[1,2]) {
      %state = tfl.variable() : f32[1,2]
      %shape = constant i32[2] [1, 2]
      %w = constant f32[2,2] [1, 2, -1, 0.5]
      %b = constant f32[2] [0.25, 0.5]
      %old = tfl.reshape(%state, %shape)
      %new = tfl.rnn(%x, %w, %w, %b, %state) {fused_activation_function = "TANH"} : f32[1,2]
      %y = tfl.sub(%new, %old)
      return %y as "y"
    }""")
    model = work.run(source, "")
    after = work.optimize(model)
    assert operators(after) == operators(model)
    assert_same(model, after, runs=3)
