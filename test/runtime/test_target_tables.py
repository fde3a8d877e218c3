"""The built-in targets against the real runtimes, in both directions."""

import os
from collections import defaultdict

import pytest
from evaluator import Evaluator
from micro import isolated
from one_operator import OPS, cases_of, examine

SEEDS = int(os.environ.get("GRAFT_TABLE_SEEDS", "4"))
# LiteRT's kernels of these read any bytes as their own type, so running proves nothing.
UNCHECKED = {"fake_quant", "matrix_diag", "matrix_set_diag", "reduce_prod"}
# The table for LiteRT only names these.
NAMED = ("lstm", "rnn", "svdf", "stablehlo", "embedding", "hashtable", "lsh", "random", "non_max")
NAMED += ("multinomial", "reduce_window", "rfft2d", "bitcast", "cast")


@pytest.fixture(scope="module")
def evaluator():
    with Evaluator() as server:
        yield server


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("op", OPS)
def test_table(op, evaluator, tmp_path):
    """What is accepted always works. Each reason for a refusal is borne out by some case."""
    wrongly_accepted, confirmed = [], defaultdict(bool)
    for case in cases_of(op, SEEDS):
        finding = examine(case, evaluator, tmp_path)
        refusals = evaluator.refusals() if finding else {}
        for target, works in finding.works.items() if finding else ():
            if target in refusals:
                confirmed[target, refusals[target]] |= not works
            elif not works and not (target == "litert" and any(part in op for part in NAMED)):
                isolated.reset()
                if not examine(case, evaluator, tmp_path).works[target]:
                    wrongly_accepted.append(f"{target} fails on:\n{case.text()[-900:]}")
    assert not wrongly_accepted, f"{len(wrongly_accepted)} cases, such as " + wrongly_accepted[0]
    exempt = "litert" if op in UNCHECKED else ""
    assert [why for why, is_so in confirmed.items() if not is_so and why[0] != exempt] == []
