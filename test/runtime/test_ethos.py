"""examples/ethos-u55.json against Vela, the compiler for that hardware."""

import pytest
from vela_judge import compile_three_ways, integer_models

from harness import ROOT


def check(ways):
    *others, legal = ways
    assert [way.disputed for way in ways] == [{}, {}, {}]
    assert legal.on_cpu.total() <= min(way.on_cpu.total() for way in others)


@pytest.mark.parametrize("model", integer_models(), ids=lambda path: path.stem)
def test_vela_agrees_and_has_no_more_to_do(work, model):
    ways = compile_three_ways(work, model)
    check(ways)
    assert ways[-1].cycles == min(way.cycles for way in ways)


def test_legalizing_moves_operators_off_the_cpu(work):
    ways = compile_three_ways(work, work.run(ROOT / "examples/classifier.graft", ""))
    check(ways)
    assert ways[0].on_cpu - ways[-1].on_cpu == {"CONV_2D": 1, "DEPTHWISE_CONV_2D": 1}
