"""What the real runtimes make of one-operator models, for every kind of element."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cases_arithmetic  # noqa: F401
import cases_layers  # noqa: F401
import cases_movement  # noqa: F401
import numpy as np
from case_builder import TABLE, Builder, Case, Element
from evaluator import Evaluator, EvaluatorError
from micro import isolated, run_on_micro

from harness import Array, LiteRt

KINDS = ["f32", "f16", "f64", "bool", "i32", "i64", "u32", "qi8", "qu8", "qi16"]
OPS = sorted({row.op for row in TABLE})


@dataclass
class Finding:
    """For each runtime, whether it ran the case rightly. One that could not be judged is absent."""

    case: Case
    works: dict[str, bool]


def with_int16_zero_points(case: Case) -> Case:
    def moved(element: Element) -> Element:
        return replace(element, zero=999) if element.dtype == "i16" and element.scales else element

    operands = [x and replace(x, element=moved(x.element)) for x in case.operands]
    return replace(case, operands=operands, results=list(map(moved, case.results)))


def cases_of(op: str, seeds: int) -> Iterator[Case]:
    """Some have an input for a constant, one scale throughout, or int16 with a zero point."""
    rows = [row for row in TABLE if row.op == op]
    for kind in dict.fromkeys([*KINDS, *(row.kind for row in rows)]):
        own = [row for row in rows if row.kind == kind]
        for row in own or rows[:1]:
            for seed in range(seeds * (3 if own else 1)):
                b = Builder(op, kind, 6 * (seed // 5) + seed % 5)  # The sixth would be bulky.
                # A builder need not cope with a kind that it was not written for.
                with contextlib.suppress(ValueError, TypeError, OverflowError, LookupError):
                    case = row.make(b)
                    constants = [i for i, x in enumerate(case.operands) if x and x.is_constant]
                    if seed % 3 == 2 and constants:
                        at = b.choice(constants)
                        operand = case.operands[at]
                        assert operand
                        case.operands[at] = replace(operand, is_constant=False)
                    first = case.operands[0]
                    if seed % 2 and op.startswith("relu") and first:
                        case.results = [first.element]
                    if op == "rsqrt" and kind == "qi16" and first:
                        # Nearer to 0, LiteRT's lookup table is too coarse to judge by.
                        case.operands[0] = replace(first, data=np.maximum(first.data, 4096))
                    yield with_int16_zero_points(case) if seed % 4 == 3 else case


def agree(got: list[Array], want: list[Array], case: Case) -> bool:
    for element, a, b in zip(case.results, got, want, strict=True):
        if a.size != b.size:
            return False
        if a.dtype.kind in "OS":
            continue
        x, y = (np.nan_to_num(array.astype(np.complex128).ravel()) for array in (a, b))
        steps = 2 if a.itemsize == 1 else 256
        bound = (
            steps if element.scales else 5e-3 * np.abs(y).max(initial=0) * (a.dtype.kind in "fc")
        )
        if np.abs(x - y).max(initial=0) > bound:
            return False
    return True


def run_on_litert(model: Path, inputs: list[Array]) -> list[list[Array]]:
    return [LiteRt(model, kernels)(inputs) for kernels in ("reference", "builtin")]


def examine(case: Case, evaluator: Evaluator, folder: Path) -> Finding | None:
    """Leaves the case loaded. Nothing if no file can state it, or if a result is empty."""
    source, model = folder / "case.graft", folder / "case.tflite"

    def write(stated: Case) -> None:
        source.write_text(stated.text())
        evaluator.load(source)
        evaluator.save(model)

    try:
        write(case)
    except EvaluatorError:
        return None
    outputs = isolated(run_on_litert, model, case.inputs)
    works = {"litert": outputs is not None}
    truth = outputs[0] if outputs else None
    with contextlib.suppress(EvaluatorError):
        truth = truth or evaluator(case.inputs)
    shapes = [x.shape for x in truth] if truth else None
    with contextlib.suppress(EvaluatorError):
        shapes = shapes or evaluator.infer([x.shape for x in case.inputs])  # type: ignore[assignment]
    if shapes is None or any(shape is None or -1 in shape for shape in shapes):
        return Finding(case, works)
    if any(0 in shape for shape in shapes):
        return None

    write(replace(case, shapes=shapes))
    runs = run_on_micro(model, [case.inputs])
    if runs is None or truth is not None:
        works["micro"] = runs is not None and truth is not None and agree(runs[0], truth, case)
    return Finding(case, works)
