"""--partition, --extract-*, --no-weights and --plugin, and the steps of docs/toolchains.md."""

import json
import re
import shlex

import numpy as np
import pytest

from harness import (
    BIN,
    ROOT,
    LiteRt,
    assert_close,
    assert_same,
    graft_opt,
    kernels_that_run,
    operators,
    unpack,
)

CLASSIFIER = ROOT / "examples/classifier.graft"
ETHOS = ROOT / "examples/ethos-u55.json"
PLUGIN = BIN.parent / "examples/libmy_plugin.so"
COMMON = "conv_2d depthwise_conv_2d fully_connected add mul logistic concatenation max_pool_2d average_pool_2d reshape pad relu"
SIGNED = """module {signatures = [["serve", @main, ["in"], ["out"]]]}
graph @main(%x {signature = ["serve", "in"]}: f32[4]) with {exported = true} {
  %a = tfl.neg(%x) %b = tfl.relu(%a) %c = tfl.add(%b, %a) %y = tfl.tanh(%c)
  return %y {signature = ["serve", "out"]}
}"""


def accepting(work, names):
    path = work.path(".json")
    forms = {f"tfl.{name}": {} for name in names.split()}
    path.write_text(json.dumps({"name": "npu", "operators": forms}))
    return path


def test_the_steps_of_the_manual_print_what_it_says(work):
    (work.folder / "examples").symlink_to(ROOT / "examples")
    (work.folder / PLUGIN.name).symlink_to(PLUGIN)
    page = (ROOT / "docs/toolchains.md").read_text().replace("\\\n", "")
    steps = re.findall(r"^\$ graft-opt (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    assert len(steps) >= 4
    for command, shown in steps:
        done = graft_opt(*shlex.split(command), status=None, cwd=work.folder)
        assert (done.returncode == 0) == ("graft-opt: " not in shown), done.stderr
        for line in shown.splitlines():
            assert line == "..." or line in done.stderr.splitlines(), done.stderr


def test_partitioning_and_inlining_keep_every_bit(work, corpus_model):
    parted = work.run(corpus_model, "", "--partition", accepting(work, COMMON))
    inlined = work.run(parted, "InlineCalls")
    assert "STABLEHLO_COMPOSITE" not in operators(inlined)
    if kernels := kernels_that_run(corpus_model):
        assert_same(corpus_model, inlined, kernels=kernels)
    if kernels == "builtin":
        assert_same(corpus_model, parted)


def test_a_real_model_has_few_regions(work, corpus):
    model = corpus / "tflite/yolox_nano_onnxtf_int8.tflite"
    regions = work.report(model, "--optimize", "--partition", accepting(work, COMMON))["regions"]
    assert 1 < len(regions) <= 10


def test_regions_have_a_least_size_and_show_in_a_picture(work):
    flags = ["--legalize", "--partition", ETHOS]
    assert len(work.report(CLASSIFIER, *flags)["regions"]) == 2
    assert len(work.report(CLASSIFIER, *flags, "--partition-min-size=3")["regions"]) == 1
    picture = work.run(CLASSIFIER, "", *flags, suffix=".dot").read_text()
    assert len(set(re.findall(r'fillcolor="(.*?)"', picture))) == 2
    assert re.findall(r'label="(tfl.\w+).*ethos-u55: ', picture) == [
        "tfl.quantize",
        "tfl.l2_normalization",
        "tfl.dequantize",
    ]


def test_all_steps_combine_under_one_report_and_one_limit(work):
    flags = ["--optimize", "--run", "KeepVariableTensors", "--legalize", "--target", ETHOS]
    report = work.report(CLASSIFIER, *flags, "--explain", "SplitStride")
    names = [each["name"] for each in report["passes"]]
    assert names[-2:] == ["KeepVariableTensors", "Legalize"]
    assert "SplitStride (in Legalize) made 2 rewrites" in work.log
    limit = report["commits"] - 1
    assert work.report(CLASSIFIER, *flags, "--max-rewrites", limit)["commits"] == limit


def test_the_halves_of_a_cut_compute_the_whole(work):
    whole = work.model(SIGNED)
    head = work.run(whole, "", "--extract-outputs", "b,a", "--verify")
    tail = work.run(whole, "", "--extract-inputs", "b,a")
    x = np.array([1, -2, 3, -4], np.float32)
    first, second = (LiteRt(m).interpreter.get_signature_runner("serve") for m in (head, tail))
    assert_close(second(**first(**{"in": x}))["out"], LiteRt(whole)([x])[0])
    assert len(unpack(tail).subgraphs[0].operators) == 2


def test_an_incomplete_cut_names_what_is_missing(work):
    output = work.path(".tflite")
    done = graft_opt(
        "--input", work.model(SIGNED), "--output", output, "--extract-inputs=b", status=1
    )
    assert '"a"' in done.stderr
    assert not output.exists()


def test_text_without_weights_still_tells_them_apart(work):
    def text(last):
        weights = f"constant f32[300] {[*range(299), last]}"
        model = work.model(
            f"graph @main(%x: f32[300]) {{ %w = {weights} %y = tfl.add(%x, %w) return %y }}"
        )
        return graft_opt("--input", model, "--no-weights", "--output", "-").stdout

    assert len(text(0)) < 400
    assert text(0) == text(0) != text(1)
    graft_opt("--input", CLASSIFIER, "--no-weights", "--output", work.path(".tflite"), status=2)


def test_a_plugin_of_another_build_is_refused_before_it_is_loaded(work):
    other = work.path(".so")
    other.write_bytes(re.sub(rb"(plug-in for Graft )\d", rb"\g<1>9", PLUGIN.read_bytes()))
    assert "was built for Graft 9." in graft_opt("--plugin", other, "--show", status=2).stderr
    assert "Legalize" in graft_opt("--plugin", PLUGIN, f"--plugin={PLUGIN}", "--show").stdout


@pytest.mark.parametrize(
    ("path", "message"), [(CLASSIFIER, "is no plug-in"), ("none.so", "none.so")]
)
def test_a_file_that_is_no_plugin_is_named(path, message):
    assert message in graft_opt("--plugin", path, "--show", status=2).stderr


def test_a_packed_weight_goes_into_the_region_that_reads_it(work, corpus):
    model = corpus / "tflite/qwen_fc_int4_blockwise.tflite"
    parted = work.run(model, "", "--partition", accepting(work, "*"))
    assert len(unpack(parted).subgraphs[1].inputs) == 1
    assert_same(model, parted)
