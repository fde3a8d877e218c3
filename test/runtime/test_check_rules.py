"""--check-rules, over every built-in rule and over wrong ones."""

import re

import pytest

from harness import graft_opt, run_program

PASSES = re.findall(r"^\[ *\d+\] (\w+)", graft_opt("--show").stdout, re.MULTILINE)
# The evaluator has no kernel for what these match. LiteRT and ONNX Runtime judge them instead.
UNJUDGED = (
    "FeedDetectionWithFloats fired",
    "DequantizeBlocks fired",
    "RespellTransposeConv fired",
    "JoinWithoutSequence fired",
    "PickWithoutSequence fired",
    "SplitWithoutSequence fired",
)


@pytest.mark.parametrize("name", PASSES)
def test_no_built_in_rule_has_a_counterexample(name):
    lines = graft_opt("--check-rules", "--run", name).stdout.splitlines()
    doubts = [line for line in lines if not line.endswith(" is ok")]
    assert [line for line in doubts if not any(rule in line for rule in UNJUDGED)] == []


def test_all_rules_are_checked_by_default():
    skipped = ",".join(name for name in PASSES if name != "SimplifySlices")
    output = graft_opt("--check-rules", "--skip", f"{skipped},MergeGathers").stdout
    assert "SimplifySlices: MergeSlices is ok" in output
    assert "MergeGathers" not in output


def test_a_wrong_rule_fails_with_a_graph_that_shows_it(work):
    done = run_program("test-opt", "--check-rules", "--run", "SwapReluForNeg", status=1)
    assert "SwapReluForNeg is wrong" in done.stdout
    graph = done.stdout[done.stdout.index("graft 1 tflite") :]
    assert len(graph.splitlines()) < 10
    flags = ["--output", work.path(".graft"), "--run", "SwapReluForNeg"]
    run_program("test-opt", "--input", work.source(graph), *flags)
    assert "tfl.neg" in flags[1].read_text("utf-8")


def test_a_rule_that_nothing_could_judge_fails_only_a_strict_check():
    flags = ["--check-rules", "--run", "DequantizeBlocks"]
    graft_opt(*flags)
    assert "1 of 1 rules" in graft_opt(*flags, "--verify-strict", status=1).stderr


def test_an_unknown_name_is_refused():
    assert "MergeSlices" in graft_opt("--check-rules", "--run", "MergeSlice", status=2).stderr
