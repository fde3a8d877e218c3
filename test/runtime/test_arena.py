"""--minimize-arena and its passes, judged by the arena that TFLite Micro reports."""

import csv
import json
import os
import re
from xml.etree import ElementTree

import pytest
from micro import arena_on_micro, assert_same_on_micro
from plan_checker import check_plan
from random_networks import random_network

from harness import KERNELS, ROOT, assert_same, graft_opt, kernels_that_run, operators, unpack
from random_graphs import random_graph

SEEDS = range(*map(int, os.environ.get("GRAFT_SEEDS", "0:100").split(":")))
ROOMY = 1 << 26
WIDE = """graph @main(%x: f32[1,48,32,2]) {
  %w = constant f32[32,3,3,2] splat 0.25 %b = constant f32[32] splat 1
  %v = constant f32[2,1,1,32] splat 0.5 %c = constant f32[2] splat 1
  %"wide <&>" = tfl.conv_2d(%x, %w, %b) {stride_h = 1, stride_w = 1}
  %y = tfl.conv_2d(%"wide <&>", %v, %c) {stride_h = 1, stride_w = 1} return %y }"""


def minimize(work, model, *flags):
    """Checks what holds for every model, and gives the result with the report."""
    path = work.path(".json")
    result = work.optimize(model, "--target=micro", "--minimize-arena", "--report", path, *flags)
    report = json.loads(path.read_text())
    (old_total, _), (total, head) = arena_on_micro(model), arena_on_micro(result)
    assert total <= old_total
    assert report["after"]["micro_arena_head_bytes"] == pytest.approx(head, rel=0.01)
    check_plan(result)
    return result, report


def test_a_real_model_reaches_its_target_with_the_same_results(work, corpus, corpus_model):
    arena = arena_on_micro(corpus_model)
    if arena is None or not assert_same_on_micro(
        corpus_model, corpus_model, seeds=[0], arena=ROOMY
    ):
        pytest.skip("it does not run on TFLite Micro")
    result, report = minimize(work, corpus_model)
    assert report["before"]["micro_arena_head_bytes"] == pytest.approx(arena[1], rel=0.01)
    assert report["after"]["multiplications"] <= 1.1 * report["before"]["multiplications"]
    with (corpus / "tflite/ARENA.tsv").open() as table:
        targets = {row["file"]: int(row["target"]) for row in csv.DictReader(table, delimiter="\t")}
    assert arena_on_micro(result)[0] <= targets.get(corpus_model.name, arena[0])
    assert assert_same_on_micro(corpus_model, result, seeds=[0, 1, 2], relative=1e-4, arena=ROOMY)
    if kernels_that_run(corpus_model):
        assert kernels_that_run(result) == "builtin"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_network_keeps_its_results_on_every_runtime(work, seed):
    model = work.path(".tflite")
    flags = ["--output", model, "--run", "ShapeInference"]
    if graft_opt(
        "--input", work.source(random_network(seed)), *flags, status=None
    ).returncode or not kernels_that_run(model):
        pytest.skip("its image has shrunk to nothing")
    if arena_on_micro(model) is None:
        pytest.skip("it has an empty tensor")
    percent = [10, 100][seed // 2 % 2]
    result, report = minimize(work, model, "--max-extra-compute", percent)
    assert (
        report["after"]["multiplications"]
        <= (1 + percent / 100) * report["before"]["multiplications"]
    )
    assert report["after"]["micro_arena_bytes"] >= arena_on_micro(result)[0]
    assert assert_same_on_micro(model, result, relative=1e-4, arena=ROOMY)
    for kernels in KERNELS:
        assert_same(model, result, relative=1e-4, kernels=kernels)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_needs_no_more_than_before(work, seed):
    model = work.run(work.source(random_graph(seed)), "", "--target=micro")
    if "accepts the result" not in work.log:
        pytest.skip("it does not run on TFLite Micro")
    result, _ = minimize(work, model, "--exact")
    assert assert_same_on_micro(model, result)


def test_the_checker_finds_an_overlap(work):
    text = work.text(work.run(work.model(WIDE), "ComputeInStripes,PlanMemory"))
    model = work.model(text)
    assert check_plan(model)
    entry = next(each for each in unpack(model).metadata if each.name == b"OfflineMemoryAllocation")
    plan = bytes(unpack(model).buffers[entry.buffer].data)
    model.write_bytes(model.read_bytes().replace(plan, plan[:12] + bytes(len(plan) - 12)))
    with pytest.raises(AssertionError):
        check_plan(model)


def test_a_limit_does_the_least_that_fits_or_names_the_obstacle(work):
    model = work.model(WIDE)
    sizes = []
    for limit in (300_000, 130_000, 60_000):
        result = work.optimize(model, "--arena-limit", limit)
        assert arena_on_micro(result)[0] <= limit
        sizes.append(operators(result)["CONV_2D"])
    assert 2 == sizes[0] < sizes[1] < sizes[2]
    output = work.path(".tflite")
    done = graft_opt("--input", model, "--output", output, "--arena-limit=9000", status=1)
    assert re.search(
        r"least arena found is \d+ bytes.*\n  \d+ bytes: .*from tfl.conv_2d", done.stderr
    )
    assert not output.exists()


def test_exact_leaves_float_layers_whole(work):
    assert operators(work.optimize(work.model(WIDE), "--minimize-arena", "--exact")) == {
        "CONV_2D": 2
    }


def test_a_wide_layer_is_split_by_channel_where_rows_do_not_help(work):
    model = work.model("""graph @main(%x: f32[1,8,8,4]) {
      %w = constant f32[512,1,1,4] splat 0.25 %b = constant f32[512] splat 1 %axes = constant i32[2] [1, 2]
      %a = tfl.conv_2d(%x, %w, %b) {stride_h = 1, stride_w = 1} %y = tfl.mean(%a, %axes) return %y }""")
    result, _ = minimize(work, model)
    assert arena_on_micro(result)[0] < arena_on_micro(model)[0] / 4
    assert_same(model, result, relative=1e-6)


def test_the_same_passes_serve_relay(work):
    source = work.source("""graft 1 relay graph @main(%x: f32[1,2,32,32]) {
      %w = constant f32[32,2,3,3] splat 0.25
      %a = nn.conv2d(%x, %w) {padding = [1, 1, 1, 1]} %b = nn.relu(%a)
      %y = nn.max_pool2d(%b) {pool_size = [4, 4], strides = [4, 4]} return %y }""")
    report = work.report(
        source, "--run", "OrderForMemory,ComputeInStripes", "--verify", "--verify-strict"
    )
    assert report["after"]["peak_activation_bytes"] < report["before"]["peak_activation_bytes"] / 3


def test_optimize_renews_a_plan(work, corpus):
    model = corpus / "tflite/presence_offline_plan_int8.tflite"
    result = work.optimize(model)
    assert operators(result).total() < operators(model).total()
    assert check_plan(result)
    assert arena_on_micro(result) <= arena_on_micro(model)
    assert assert_same_on_micro(model, result)


def test_the_plot_names_the_peak(work):
    plot = work.path(".svg")
    work.run(work.model(WIDE), "", "--memory-plot", plot)
    texts = [each.text for each in ElementTree.parse(plot).iter("{http://www.w3.org/2000/svg}text")]
    assert "196608 bytes: wide <&>, f32[1,48,32,32] from tfl.conv_2d" in texts


def test_less_flash_computes_the_same(work):
    model = work.run(ROOT / "examples/classifier.graft", "")
    small = work.run(model, "", "--minimize-flash")
    assert small.stat().st_size < 0.9 * model.stat().st_size
    assert assert_same_on_micro(model, small)
    assert_same(model, small)


def test_optimize_never_grows_a_file_whose_operators_it_leaves(work, corpus_model):
    result = work.optimize(corpus_model)
    if operators(result) == operators(corpus_model):
        assert result.stat().st_size <= corpus_model.stat().st_size
