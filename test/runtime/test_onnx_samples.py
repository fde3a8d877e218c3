"""The real ONNX models, where they are at hand."""

import onnx
import pytest
from onnx_judge import assert_same, file_bytes, operators, sample_cases, table
from onnx_node_tests import canonical

from harness import corpus_models

TARGETS = {row["file"]: row for row in table("TARGETS.tsv")}
each_model = pytest.mark.parametrize("model", corpus_models("onnx"), ids=lambda path: path.stem)


@each_model
def test_the_round_trip_loses_nothing(work, model):
    again = work.run(model, "", suffix=".onnx")
    assert canonical(onnx.load(again)) == canonical(onnx.load(model))
    by_text = work.run(work.run(model, "", suffix=".graft"), "", suffix=".onnx")
    assert canonical(onnx.load(by_text)) == canonical(onnx.load(model))


@each_model
def test_optimize_keeps_the_results_and_matches_the_best_peer(work, model):
    after = work.optimize(model, "--verify-each", suffix=".onnx")
    assert_same(model, after, sample_cases(model))
    assert operators(after).total() <= int(TARGETS[model.name]["most_nodes"])
    assert file_bytes(after) <= int(TARGETS[model.name]["most_bytes"])
    assert operators(work.optimize(after, suffix=".onnx")) == operators(after)
    exact = work.optimize(model, "--exact", suffix=".onnx")
    assert_same(model, exact, sample_cases(model), exact="fp16" not in model.name)
