"""Sends seeded random graphs through --optimize, and judges them on LiteRT and TFLite Micro.

usage: python test/runtime/random_sweep.py [START:STOP] [--jobs N]

It ends with status 1 if any graph gave a wrong result or a new refusal.
"""

import argparse
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from evaluator import Evaluator, EvaluatorError
from micro import assert_same_on_micro

from harness import KERNELS, LiteRt, assert_close
from random_graphs import random_graph

ROUNDING = 1e-4
BATCH_OF_SEEDS = 250


def check_on_litert(before: Path, after: Path, kernels: str, relative: float) -> bool:
    """Says whether `before` runs there, and gives results of the right shapes."""
    signatures = [detail["shape_signature"] for detail in LiteRt(before).inputs]
    shapes = [[3 if size < 0 else size for size in shape] for shape in signatures]
    try:
        old = LiteRt(before, kernels, shapes)
    except RuntimeError:
        assert kernels == "xnnpack", "the target accepts a model that LiteRT refuses"
        return False
    inputs = old.random_inputs()
    wanted = old(inputs)
    if kernels == "xnnpack":
        # It loses dimensions of some graphs, such as those of a product with zero.
        truth = LiteRt(before, "builtin", shapes)(inputs)
        if [x.shape for x in wanted] != [x.shape for x in truth]:
            return False
    for want, got in zip(wanted, LiteRt(after, kernels, shapes)(inputs), strict=True):
        assert_close(got, want, relative, f"on LiteRT's {kernels} kernels")
    return True


def check_graph(seed: int, evaluator: Evaluator, folder: Path) -> list[str]:
    """Gives the rules that fired, and "on LiteRT" and "on Micro" where the graph ran."""
    source, before, after = (folder / name for name in ("a.graft", "a.tflite", "b.tflite"))
    text = random_graph(seed)
    source.write_text(f"graft 1 tflite\n{text}")
    evaluator.load(source)
    evaluator.save(before)
    refused = evaluator.refusals()
    # Each seed takes one kernel set and one exactness; together they cover all six.
    kernels, exact = list(KERNELS)[seed // 12 % 3], seed // 36 % 2 == 1
    exact |= "tfl.arg_" in text  # Any rounding may break a tie the other way.
    facts = evaluator.optimize(exact)
    evaluator.save(after)
    assert evaluator.refusals().keys() <= refused.keys()

    # What a target refuses may still load, but then computes something else.
    relative = 0 if exact and kernels != "xnnpack" else ROUNDING
    if "litert" not in refused and check_on_litert(before, after, kernels, relative):
        facts.append("on LiteRT")
    if "micro" not in refused:
        ran = assert_same_on_micro(before, after, seeds=[seed], relative=0 if exact else ROUNDING)
        assert ran, "the target accepts a model that TFLite Micro refuses"
        facts.append("on Micro")
    return facts


def sweep(seeds: range) -> tuple[Counter[str], list[str]]:
    facts: Counter[str] = Counter()
    faults = []
    with Evaluator() as evaluator, tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            try:
                facts.update(check_graph(seed, evaluator, Path(folder)))
            except (AssertionError, EvaluatorError, RuntimeError, ValueError) as error:
                faults.append(f"seed {seed}: {' '.join(str(error).split())[:300]}")
    return facts, faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="?", default="0:100000")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    seeds = range(*map(int, arguments.seeds.split(":")))
    batches = [seeds[i : i + BATCH_OF_SEEDS] for i in range(0, len(seeds), BATCH_OF_SEEDS)]
    total: Counter[str] = Counter()
    failed = 0
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
        for facts, faults in pool.map(sweep, batches):
            total += facts
            failed += len(faults)
            for fault in faults:
                print(fault, flush=True)
    on_litert, on_micro = total.pop("on LiteRT", 0), total.pop("on Micro", 0)
    print(f"{len(seeds)} graphs: {on_litert} ran on LiteRT and {on_micro} on TFLite Micro")
    print(f"{len(total)} rules fired; {failed} faults")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
