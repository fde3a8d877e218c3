"""Random graphs through all of --optimize. GRAFT_SEEDS=START:STOP tries others, or more."""

import os

import pytest
from random_sweep import sweep

from harness import KERNELS, LiteRt, assert_same, kernels_that_run, operators
from random_graphs import random_graph

SEEDS = range(*map(int, os.environ.get("GRAFT_SEEDS", "0:150").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_optimize_keeps_its_promises(work, seed):
    before = work.model(random_graph(seed))
    after = work.optimize(before, "--verify-each")
    assert operators(after).total() <= operators(before).total()
    assert work.optimize(after).read_bytes() == after.read_bytes()

    if kernels_that_run(before) is None:  # Some have int16 zero points, which only Micro takes.
        return
    signatures = [detail["shape_signature"] for detail in LiteRt(before).inputs]
    shapes = [[3 if size < 0 else size for size in shape] for shape in signatures]
    for kernels in KERNELS:
        assert_same(before, after, relative=1e-4, kernels=kernels, shapes=shapes)
    exact = work.optimize(before, "--exact")
    for kernels in ("reference", "builtin"):
        assert_same(before, exact, kernels=kernels, shapes=shapes)


def test_hundreds_pass_on_both_runtimes():
    """`random_sweep.py` runs as many as it is asked to."""
    facts, faults = sweep(range(4 * SEEDS.start, 4 * SEEDS.stop))
    assert faults == []
    assert min(facts.pop("on LiteRT"), facts.pop("on Micro")) >= 2 * len(SEEDS)
    assert len(facts) >= 30, "the graphs give few rules work"
