"""Random graphs through all of --optimize. GRAFT_SEEDS=START:STOP tries others, or more."""

import os

import pytest

from harness import KERNELS, LiteRt, assert_same, operators
from random_graphs import random_graph

SEEDS = range(*map(int, os.environ.get("GRAFT_SEEDS", "0:150").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_optimize_keeps_its_promises(work, seed):
    before = work.model(random_graph(seed))
    after = work.optimize(before, "--verify-each")
    assert operators(after).total() <= operators(before).total()
    assert work.optimize(after).read_bytes() == after.read_bytes()

    signatures = [detail["shape_signature"] for detail in LiteRt(before).inputs]
    shapes = [[3 if size < 0 else size for size in shape] for shape in signatures]
    for kernels in KERNELS:
        assert_same(before, after, relative=1e-4, kernels=kernels, shapes=shapes)
    exact = work.optimize(before, "--exact")
    for kernels in ("reference", "builtin"):
        assert_same(before, exact, kernels=kernels, shapes=shapes)


def test_the_graphs_give_many_rules_work(work):
    fired = set()
    for seed in range(60):
        report = work.report(work.source(random_graph(seed)), "--optimize")
        fired |= {rule["name"] for p in report["passes"] for rule in p["rules"] if rule["commits"]}
    assert len(fired) >= 30, sorted(fired)
