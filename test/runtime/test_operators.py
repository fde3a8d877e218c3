"""Kernels and type rules against LiteRT's reference kernels, on the table of cases."""

import contextlib
import os
import random
from dataclasses import replace

import cases_arithmetic  # noqa: F401
import cases_layers  # noqa: F401
import cases_movement  # noqa: F401
import numpy as np
import pytest
from case_builder import TABLE, Builder, Element
from evaluator import Evaluator, EvaluatorError

from harness import ROOT, LiteRt, assert_close

SEEDS = int(os.environ.get("GRAFT_SEEDS", "12"))
OPS = sorted({row.op for row in TABLE})
# test_evaluator.py has whole graphs for these, but for `call`, which the runtime lacks.
IN_GRAPHS = ["assign_variable", "call", "call_once", "densify", "if", "read_variable"]
IN_GRAPHS += ["stablehlo_composite", "stablehlo_case", "stablehlo_scatter", "var_handle", "while"]
IN_GRAPHS += ["hashtable", "hashtable_find", "hashtable_import", "hashtable_size"]


@pytest.fixture(scope="module")
def evaluator():
    with Evaluator() as server:
        yield server


def assert_agrees(got, want, rounds, what):
    if want.dtype.kind == "c":
        got, want = (np.stack([x.real, x.imag]) for x in (got, want))
    if want.dtype.kind in "OS":
        want = want.astype(object)
    rounding = 4e-3 if want.dtype == np.float16 else 1e-5
    assert_close(got, want, rounding if rounds else 0, what)


def allows(inferred, shape):
    if inferred is None:
        return True
    pairs = zip(inferred, shape, strict=False)
    return len(inferred) == len(shape) and all(a in (-1, b) for a, b in pairs)


def blurred(shape, rng):
    return None if rng.random() < 0.2 else tuple(-1 if rng.random() < 0.4 else d for d in shape)


@pytest.mark.parametrize("op", OPS)
def test_agrees_with_the_runtime(op, evaluator, tmp_path):
    source, model = tmp_path / "case.graft", tmp_path / "case.tflite"
    rng = random.Random(0)
    _, has_kernel = evaluator.operators()[f"tfl.{op}"]
    for row, seed in ((row, seed) for row in TABLE if row.op == op for seed in range(SEEDS)):
        case = row.case(seed)
        what = f"{row.kind}, seed {seed}:\n{case.text()}"
        source.write_text(case.text())
        evaluator.load(source)
        evaluator.save(model)
        runtime = LiteRt(model, row.kernels)
        # State must carry over to later runs.
        for _ in range(3 if any(x and x.is_variable for x in case.operands) else 1):
            wanted = runtime(case.inputs)
            for got, want in zip(evaluator(case.inputs), wanted, strict=True) if has_kernel else ():
                assert_agrees(got, want, row.rounds, what)

        given, shapes = [x.shape for x in case.inputs], [x.shape for x in wanted]
        if row.is_static:
            assert evaluator.infer(given) == shapes, what
        for hides in (False, True, False, True):
            vague = [blurred(shape, rng) for shape in given]
            assert all(map(allows, evaluator.infer(vague, hides), shapes)), f"{vague}, {what}"


EXTREMES = [0, 1, -1, 2, 7, 64, -65, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63)]


def damaged(case, b):
    """The case with one operand, option or result changed at random."""
    operands, at = list(case.operands), b.randrange(len(case.operands))
    x = operands[at] or b.tensor([], Element("f32"))
    other = b.element(b.choice([1e-30, 4, 1e30]), b.choice(["bool", "f32", "i32", "qi8", "string"]))
    match b.randrange(7):
        case 0 if case.attrs:
            value = b.choice([*EXTREMES, 1e30, "TANH", [b.choice(EXTREMES)]])
            return replace(case, attrs={**case.attrs, b.choice(list(case.attrs)): value})
        case 1 if x.data.dtype.kind == "i" and x.data.size:
            data = x.data.copy()
            data.flat[b.randrange(data.size)] = np.array(b.choice(EXTREMES)).astype(data.dtype)
            operands[at] = replace(x, data=data)
        case 2:
            operands[at] = b.choice([None, b.tensor(x.shape, other)])
        case 3:
            return replace(case, results=[other] * b.choice([len(case.results), 2]))
        case 4 if x.element.scales:
            scales = (b.choice([0, -1, 1e-38, 1e-9, 1e9, 1e38]),)
            element = replace(x.element, scales=scales, zero=b.choice([0, 0, *EXTREMES]))
            operands[at] = replace(x, element=element)
        case _:
            shape = [b.choice([dim, dim, 0, dim + 1]) for dim in b.choice([x.shape, b.shape()])]
            operands[at] = b.tensor(shape, replace(x.element, scales=x.element.scales[:1], zero=0))
    return replace(case, operands=operands)


@pytest.mark.parametrize("op", OPS)
def test_survives_damaged_cases(op, evaluator, tmp_path):
    """Each gives an error, or results of the shapes that the type rule gives."""
    source = tmp_path / "case.graft"
    rows = [row for row in TABLE if row.op == op]
    for seed in range(SEEDS * 5):
        row = rows[seed % len(rows)]
        case = damaged(row.case(seed), Builder(op, "f32", seed))
        source.write_text(case.text())
        with contextlib.suppress(EvaluatorError):
            evaluator.load(source)
            inferred = evaluator.infer([x.shape for x in case.inputs])
            shapes = [x.shape for x in evaluator(case.inputs)]
            assert all(map(allows, inferred, shapes)), case.text()


def test_every_rule_and_kernel_is_compared_with_the_runtime(evaluator):
    defined = {name for name, has in evaluator.operators().items() if any(has)}
    assert defined == {f"tfl.{op}" for op in OPS + IN_GRAPHS}


def test_the_table_in_the_docs_is_current(evaluator):
    operators = {name.removeprefix("tfl."): has for name, has in evaluator.operators().items()}

    def listed(wanted):
        names = [f"`{name}`" for name in sorted(operators) if operators[name] == wanted]
        return f"{len(names)} operators: {', '.join(names)}."

    rows = [
        f"| `{op}` | {' '.join(sorted({row.kind for row in TABLE if row.op == op})) or 'in graphs'} |"
        for op in sorted(op for op, (_, has_kernel) in operators.items() if has_kernel)
    ]
    sections = [
        f"## With a type rule and a kernel\n\n{len(rows)} operators.",
        "\n".join(["| Operator | Compared with LiteRT on |", "| --- | --- |", *rows]),
        f"## With a type rule only\n\n{listed((True, False))}",
        f"## With neither\n\n{listed((False, False))}\n",
    ]
    page = ROOT / "docs/operators.md"
    current = page.read_text().split("## ")[0] + "\n\n".join(sections)
    if os.environ.get("GRAFT_UPDATE"):
        page.write_text(current)
    assert page.read_text() == current, "run this test with GRAFT_UPDATE=1"
