"""Each rule on small graphs: the text that it must give, and the same results on LiteRT.

A file in test/golden/tflite holds the cases of the pass that it is named after. A case opens with
`// case NAME: fires RULE ...` and has its result after `// becomes`, or it is a near miss and opens
with `// case NAME: stays`. That result is for the target litert; with the default targets, a case
must also keep its results on TFLite Micro. GRAFT_UPDATE_GOLDENS=1 writes the results anew.
"""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from micro import run_on_micro

from harness import KERNELS, ROOT, LiteRt, assert_close, graft_opt, operators

FILES = sorted((ROOT / "test/golden/tflite").glob("*.graft"))
# TFLite lacks what these match or make. Their cases are in test/relay and test_onnx_rules.py.
NOT_FOR_TFLITE = {
    "FoldPadIntoAveragePool",
    "NarrowCaptures",
    "RecognizeErfGelu",
    "RecognizeLayerNormalization",
    "RuleOutFailingBranch",
}
BECOMES = "// becomes\n"
ORDER = ["exact", "rounding", "lossy", "interface"]


@dataclass
class Case:
    file: Path
    name: str
    rules: list[str]
    before: str
    after: str


def read_cases(file):
    for block in re.split(r"^(?=// case )", file.read_text("utf-8"), flags=re.MULTILINE)[1:]:
        name, rules = re.match(r"// case (\w+): (?:stays|fires (.+))\n", block).groups("")
        before, _, after = block.partition(BECOMES)
        yield Case(file, name, rules.split(), before.strip() + "\n", after.strip())


CASES = [case for file in FILES for case in read_cases(file)]


def update(case, text):
    def block(each):
        after = text if each.name == case.name else each.after
        return each.before + (f"{BECOMES}{after}\n" if each.rules else "")

    case.file.write_text("\n".join(map(block, list(read_cases(case.file)))), "utf-8")


def rules_in(report):
    return [rule for each in report["passes"] for rule in each["rules"]]


def graphs_of(path):
    return path.read_text("utf-8").partition("\n\n")[2].strip()


def wide_inputs(model, seed):
    """Floats reach beyond the bounds of every activation."""
    return [x * 8 if x.dtype.kind == "f" else x for x in model.random_inputs(seed)]


def check_interface_change(name, old, new, inputs):
    """Does for the new model what its caller must now do."""
    (x,), (want,) = inputs, old(inputs)
    if name == "ConvertInterfaceToNhwc":
        assert_close(new([x.transpose(0, 2, 3, 1).copy()])[0].transpose(0, 3, 1, 2), want, 1e-6)
        return
    scale, zero = new.inputs[0]["quantization"]
    (got,) = new([np.clip(np.round(x / scale) + zero, -128, 127).astype(np.int8)])
    scale, zero = new.outputs[0]["quantization"]
    assert_close((got.astype(np.float32) - zero) * np.float32(scale), want, 1e-6)


def assert_within(exactness, got, want, what):
    if exactness == "lossy" and want.dtype == np.int8:
        np.testing.assert_allclose(got.astype(int), want.astype(int), rtol=0, atol=2, err_msg=what)
    else:
        assert_close(got, want, {"exact": 0, "rounding": 1e-5, "lossy": 1e-2}[exactness], what)


def check_results(case, before, after, exactness, kernels, size):
    signatures = [detail["shape_signature"] for detail in LiteRt(before).inputs]
    shapes = [[size if n < 0 else n for n in shape] for shape in signatures]
    old = LiteRt(before, kernels, shapes)
    if exactness == "interface":
        check_interface_change(case.file.stem, old, LiteRt(after, kernels), wide_inputs(old, 0))
        return
    new = LiteRt(after, kernels, shapes)
    assert new.interface() == old.interface()
    for seed in (0, 2):
        inputs = wide_inputs(old, seed)
        for want, got in zip(old(inputs), new(inputs), strict=True):
            assert_within(exactness, got, want, kernels)


def check_on_micro(before, after, exactness):
    """Where Micro computes the input as LiteRT does, it computes the result so too."""
    model = LiteRt(before, "reference")
    inputs = wide_inputs(model, 0)
    (old,) = run_on_micro(before, [inputs]) or [None]
    if old is None:
        return
    new = run_on_micro(after, [inputs])
    assert new is not None, "TFLite Micro refuses the result"
    for truth, want, got in zip(model(inputs), old, new[0], strict=True):
        if want.shape == truth.shape and np.allclose(want, truth, rtol=1e-2, atol=1):
            assert_within(exactness, got, want, "on TFLite Micro")


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.file.stem}-{case.name}")
def test_case(work, case):
    source, report = work.source(case.before), work.path(".json")
    flags = ["--target", "litert", "--report", report]
    result = work.run(source, case.file.stem, *flags, suffix=".graft")
    fired = [rule for rule in rules_in(json.loads(report.read_text())) if rule["commits"]]
    before = work.run(source, "")
    if not case.rules:
        assert [rule["name"] for rule in fired] == []
        # A near miss proves something only if it is a valid model.
        model = LiteRt(before)
        model(model.random_inputs())
        return

    assert set(case.rules) <= {rule["name"] for rule in fired}
    if os.environ.get("GRAFT_UPDATE_GOLDENS"):
        update(case, graphs_of(result))
    else:
        assert graphs_of(result) == case.after
    after = work.run(result, "")
    assert operators(after).total() <= operators(before).total()
    exactness = max((rule["exactness"] for rule in fired), key=ORDER.index)
    # Most kernels ignore the zero point of weights, which is why that pass exists.
    for kernels in ["reference"] if case.file.stem == "SymmetrizeWeights" else KERNELS:
        for size in (1, 5) if "?" in case.before else (1,):
            check_results(case, before, after, exactness, kernels, size)
    if exactness != "interface" and case.file.stem != "SymmetrizeWeights":
        check_on_micro(before, work.run(source, case.file.stem), exactness)


def test_every_rule_fires_in_some_case(work):
    listed = re.findall(r"^\[ *(\d+)\] (\w+)", graft_opt("--show").stdout, re.MULTILINE)
    passes = {name for index, name in listed if 110 <= int(index) < 160}
    assert passes
    passes |= {file.stem for file in FILES}
    empty = work.source("graph @main() { return }")
    report = work.report(empty, "--run", ",".join(sorted(passes)), "--run-post-hooks=false")
    rules = {rule["name"] for rule in rules_in(report)}
    assert rules - NOT_FOR_TFLITE == {rule for case in CASES for rule in case.rules}
