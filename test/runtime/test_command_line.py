"""The flags, the files and the messages of graft-opt."""

import os
import pty
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BIN, graft_opt, operators, run_program, unpack

MODEL = """
graph @main(%x: f32[1,4]) {
  %bias = constant f32[4] [1, -2, 3, -4]
  %dead = tfl.abs(%x) : f32[1,4]
  %sum = tfl.add(%x, %bias) : f32[1,4]
  %y = tfl.relu(%sum) : f32[1,4]
  return %y
}"""
WITH_LITERT = {"PATH": str(Path(sys.executable).parent)}
WITHOUT_LITERT = {"PATH": "/nonexistent"}


@pytest.fixture
def model(work):
    return work.model(MODEL)


@pytest.mark.parametrize("program", ["graft-opt", "tflite-optimizer"])
def test_the_output_goes_beside_the_input_and_a_table_to_standard_error(model, program):
    done = run_program(program, f"--input={model}", "--optimize")
    assert operators(model.with_stem(model.stem + "_converted")) == {"ADD": 1}
    assert done.stdout == ""
    assert re.search(r"^operators +3 +1$", done.stderr, re.M)
    assert re.search(r"^  tfl.relu +1 +0$", done.stderr, re.M)


@pytest.mark.parametrize(
    "flags",
    [
        ["--run", "0"],
        ["--run=DeadCodeElimination,3,0"],
        ["--run", " 3, 0 "],
        ["--run", "0", "--run", "3"],
        ["--run", "0", "--optimize", "false"],
    ],
)
def test_passes_go_by_name_or_index(work, model, flags):
    output = work.path(".tflite")
    graft_opt("--input", model, "--output", output, *flags)
    assert operators(output) == {"ADD": 1, "RELU": 1}


@pytest.mark.parametrize(
    ("flags", "runs_hooks"),
    [
        ([], True),
        (["--run-post-hooks"], True),
        (["--run-post-hooks=1"], True),
        (["--run-post-hooks", "true"], True),
        (["--run-post-hooks", "false"], False),
        (["--run-post-hooks=false"], False),
        (["--run-post-hooks", "0"], False),
    ],
)
def test_a_boolean_flag_stands_alone_or_takes_a_value(work, model, flags, runs_hooks):
    passes = work.report(model, *flags, "--run", "ShapeInference")["passes"]
    hooks = ["ConvertShapeToConstant", "RemoveUnusedReshapeShape"] if runs_hooks else []
    assert [entry["name"] for entry in passes] == ["ShapeInference", *hooks]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give --optimize, --run or --legalize"),
        (["--legalize"], "needs --target"),
        (["--optimize", "--partition-min-size", "2"], "needs --partition"),
        (["--extract-inputs", ""], "needs names"),
        (["--run", "7"], "7"),
        (["--run", "DeadCodeEliminaton"], "DeadCodeElimination"),
        (["--optimize", "--skip", "Nothing"], "Nothing"),
        (["--optimise"], "--optimize"),
        (["--optimize", "maybe"], "true, false, 1 or 0"),
        (["--run", "0", "other.tflite"], "belongs to no flag"),
        (["--run"], "--run"),
        (["--optimize", "--max-rewrites", "many"], "whole number"),
        (["--optimize", "--max-rewrites=-1"], "negative"),
        (["--optimize", "--interpreter", "tvm"], "litert, micro, onnxruntime or builtin"),
        (["--optimize", "--explain", "Nothing"], "no rule Nothing"),
        (["--optimize", "--output="], "needs a path"),
        (["--optimize", "--params", "weights"], "for Relay text"),
        (["--strip-comments"], ".tflite model"),
    ],
)
def test_a_wrong_command_is_exit_status_2(work, model, flags, message):
    before = set(work.folder.iterdir())
    assert message in graft_opt("--input", model, *flags, status=2).stderr
    assert set(work.folder.iterdir()) == before


def test_the_input_is_required():
    assert "--input is required" in graft_opt("--optimize", status=2).stderr


def test_show_lists_passes_with_options_and_hooks_and_help_explains_each_flag():
    shown = graft_opt("--show").stdout
    assert shown.startswith("Available TFlite graph passes:\n[ 0] DeadCodeElimination ")
    assert len({line.index(" - ") for line in shown.splitlines() if line[0] == "["}) == 1
    assert "Post hooks: ConvertShapeToConstant, RemoveUnusedReshapeShape" in shown
    flags = re.findall(r"^ +(--\S+) - ", shown, re.M)
    assert "--shape-inference-input-shapes" in flags
    explained = graft_opt("--help").stdout
    for flag in [*flags, "--input", "--run-after-optimize"]:
        assert re.search(rf"^  {flag}\s", explained, re.M), flag


def test_a_dash_is_standard_input_or_output(work, model):
    command = [BIN / "graft-opt", "--input", "-", "--optimize"]
    piped = subprocess.run(command, input=model.read_bytes(), capture_output=True, check=True)
    assert piped.stdout == work.optimize(model).read_bytes()


def test_the_input_is_known_by_content_and_the_output_by_name(work, model):
    misnamed = model.rename(work.path(".graft"))
    assert work.run(misnamed, "", suffix=".bin").read_bytes() == misnamed.read_bytes()
    assert work.run(misnamed, "", suffix=".dot").read_text().startswith("digraph")
    assert work.run(work.source(MODEL), "", suffix=".txt").read_text().startswith("graft 1")


def test_skip_and_max_rewrites_hold_the_pipeline_back(work, model):
    assert "ABS" in operators(work.optimize(model, "--skip", "DeadCodeElimination"))
    assert work.optimize(model, "--max-rewrites", 0).read_bytes() == model.read_bytes()
    assert work.report(model, "--optimize", "--max-rewrites", 1)["commits"] == 1
    assert "stopped after 1 rewrites" in work.log


def test_optimize_fixes_shapes_only_if_it_is_given_some(work):
    path = work.model(MODEL.replace("[1,4]", "[?,4]"))
    assert "%x: f32[?,4]" in work.text(work.optimize(path))
    fixed = work.optimize(path, "--shape-inference-input-shapes", "3,4", "--verify")
    assert "%x: f32[3,4]" in work.text(fixed)


def test_a_flag_of_a_pass_that_does_not_run_gets_a_warning(work, model):
    work.optimize(model, "--convert-uint8-to-int8-convert-inputs")
    assert "had no effect, as ConvertUint8ToInt8 did not run" in work.log


def test_the_report_has_sizes_and_each_rule(work, model):
    report = work.report(model, "--optimize")
    before, after = report["before"], report["after"]
    assert (before["operators"], before["bytes"]) == (3, model.stat().st_size)
    assert (after["operators"], after["bytes"]) == (1, work.optimize(model).stat().st_size)
    assert (after["operator_counts"], after["peak_activation_bytes"]) == ({"tfl.add": 1}, 32)
    rules = [rule for entry in report["passes"] for rule in entry["rules"]]
    assert sum(rule["commits"] for rule in rules) == report["commits"] >= 2
    assert all(rule["seconds"] > 0 for rule in rules if rule["commits"])


def test_explain_says_what_stopped_a_rule(work, model):
    passes = work.report(work.run(model, "0"), "--optimize")["passes"]
    (fusion,) = [rule["name"] for entry in passes for rule in entry["rules"] if rule["commits"]]
    work.optimize(work.model(MODEL.replace("return %y", "return %y, %sum")), "--explain", fusion)
    assert re.search(rf"{fusion} .* made 0 rewrites.*\n  at %y: .*%sum", work.log), work.log


def test_new_operators_versions_and_a_higher_peak_get_a_notice(work):
    kind = "u8[1,4]<0.5:128>"
    path = work.model(f"graph @main(%x: {kind}) {{ %y = tfl.add(%x, %x) : {kind} return %y }}")
    work.run(path, "ConvertUint8ToInt8")
    assert "note: the result needs tfl.quantize (version 1), a kind of operator" in work.log
    assert "note: the result needs version 2 of tfl.add" in work.log
    work.run(work.model(MODEL), "KeepVariableTensors")
    assert "note: peak activation memory rises" in work.log


def test_odd_names_stay_text_in_every_output(work):
    name = r"q\"\n\033[2J\377"
    path = work.model(f"""graph @main(%"{name}": f32[2]) {{
        %y = "tfl.custom.{name}"(%"{name}") : f32[2]
        return %y as "{name}!" }}""")
    assert unpack(path).subgraphs[0].tensors[0].name == b'q"\n\033[2J\xff'
    for suffix in (".graft", ".dot"):
        assert "\033" not in work.run(path, "", suffix=suffix).read_text("utf-8")
    counts = work.report(path, "--optimize", "--verify")["after"]["operator_counts"]
    assert list(counts) == ['tfl.custom.q"\n\033[2J\ufffd']
    assert "\033" not in work.log


def test_paths_may_have_spaces_and_accents(work, model):
    folder = work.folder / "mes modèles; $HOME"
    folder.mkdir()
    path = model.rename(folder / "été 1.v2.tflite")
    done = graft_opt(
        "--input", path, "--optimize", "--verify", env=WITH_LITERT | {"TMPDIR": str(folder)}
    )
    assert "on LiteRT" in done.stderr
    assert {file.name for file in folder.iterdir()} == {path.name, "été 1.v2_converted.tflite"}


def test_the_output_may_be_the_input_and_keeps_its_mode_and_links(work, model):
    wanted = work.optimize(model).read_bytes()
    model.chmod(0o640)
    link = work.path(".tflite")
    link.symlink_to(model)
    graft_opt("--input", model, "--output", link, "--optimize")
    assert link.is_symlink()
    assert (model.read_bytes(), model.stat().st_mode & 0o777) == (wanted, 0o640)


def test_the_report_cannot_take_the_place_of_a_model(model):
    other_spelling = model.parent / "." / model.name
    flags = ("--input", model, "--optimize", "--report", other_spelling)
    assert "a path of its own" in graft_opt(*flags, status=2).stderr


def small_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def killed_in_mid_write():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize(
    ("flags", "limit", "status"),
    [
        ([], small_disk, 1),
        ([], killed_in_mid_write, -signal.SIGXFSZ),
        (["--report", "no/such/folder.json"], None, 1),
    ],
)
def test_a_failure_leaves_the_old_output_as_it_was(work, model, flags, limit, status):
    old, files = model.read_bytes(), set(work.folder.iterdir())
    command = ("--input", model, "--output", model, "--optimize", *flags)
    done = graft_opt(*command, status=status, preexec_fn=limit, cwd=work.folder)
    assert model.read_bytes() == old
    if status == 1:
        assert "cannot write" in done.stderr
        assert set(work.folder.iterdir()) == files


def test_a_full_device_is_an_error(model):
    flags = ("--input", model, "--output", "/dev/full", "--optimize")
    assert "No space left" in graft_opt(*flags, status=1).stderr


@pytest.mark.skipif(os.geteuid() == 0, reason="nothing is unwritable for root")
def test_an_unwritable_folder_is_an_error(work, model):
    folder = work.folder / "locked"
    folder.mkdir(0o500)
    flags = ("--input", model, "--output", folder / "out.tflite", "--optimize")
    assert "Permission denied" in graft_opt(*flags, status=1).stderr


def test_a_terminal_that_waits_sees_progress(work, model):
    try:
        terminal, tool_side = pty.openpty()
    except OSError:
        pytest.skip("there are no pseudo-terminals, as in a chroot without /dev/pts")
    command = [BIN / "graft-opt", "--input", "-", "--output", work.path(".tflite"), "--optimize"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=tool_side) as process:
        os.close(tool_side)
        shown = b""
        while b" s)" not in shown:  # It waits for its input meanwhile.
            shown += os.read(terminal, 1000)
        process.communicate(model.read_bytes())
    os.close(terminal)
    assert b"reading (1 s)" in shown
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("flags", "env", "interpreter"),
    [
        ([], WITH_LITERT, "LiteRT"),
        (["--interpreter", "builtin"], WITH_LITERT, "the builtin interpreter"),
        ([], WITHOUT_LITERT, "the builtin interpreter (LiteRT is not installed)"),
    ],
)
def test_checks_say_which_interpreter_ran(model, flags, env, interpreter):
    checks = ("--run-after-optimize", "--verify")
    log = graft_opt("--input", model, "--optimize", *checks, *flags, env=env).stderr
    assert f"the result ran on {interpreter}\n" in log
    assert re.search(rf"after on {re.escape(interpreter)}:\n  .*y: the same\n", log), log


def test_asking_for_litert_without_it_is_an_error(model):
    flags = ("--input", model, "--optimize", "--verify", "--interpreter", "litert")
    assert "pip install" in graft_opt(*flags, status=1, env=WITHOUT_LITERT).stderr


@pytest.mark.parametrize("interpreter", ["litert", "builtin"])
def test_passes_are_not_blamed_for_a_model_that_never_ran(work, interpreter):
    path = work.model(MODEL.replace("tfl.relu", "tfl.custom.Mine"))
    flags = ("--input", path, "--optimize", "--run-after-optimize", "--interpreter", interpreter)
    log = graft_opt(*flags, env=WITH_LITERT).stderr
    assert "the original model does not run" in log
    assert "Mine" in log


@pytest.mark.parametrize("interpreter", ["litert", "builtin"])
def test_verify_follows_new_shapes_and_types_at_the_interface(work, interpreter):
    kind = "u8[?,4]<0.5:128>"
    path = work.model(f"graph @main(%x: {kind}) {{ %y = tfl.maximum(%x, %x) : {kind} return %y }}")
    log = graft_opt(
        *("--input", path, "--run", "ShapeInference,ConvertUint8ToInt8"),
        *("--shape-inference-input-shapes", "3,4", "--verify", "--interpreter", interpreter),
        *("--convert-uint8-to-int8-convert-inputs", "--convert-uint8-to-int8-convert-outputs"),
        env=WITH_LITERT,
    ).stderr
    assert "y: the same" in log


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--run", "SwapReluForNeg", "--verify"], "computes something else"),
        (
            ["--run", "SwapReluForNeg", "--verify", "--interpreter=builtin"],
            "computes something else",
        ),
        (["--run", "SwapReluForNeg", "--verify-each"], "SwapReluForNeg"),
        (["--run", "SwapReluForUnknown", "--run-after-optimize"], "where the original runs"),
    ],
)
def test_a_wrong_pass_fails_the_check_and_nothing_is_written(work, model, flags, message):
    output = work.path(".tflite")
    command = ("--input", model, "--output", output, *flags)
    assert message in run_program("test-opt", *command, status=1, env=WITH_LITERT).stderr
    assert not output.exists()


def test_a_lossy_pass_is_measured_and_exact_holds_it_back(work, model):
    flags = ("--input", model, "--output", work.path(".tflite"), "--run", "SwapReluLossily")
    log = run_program("test-opt", *flags, "--verify", env=WITH_LITERT).stderr
    assert "y: off by" in log
    assert "the lossy passes" in log
    for guard in ("--exact", "--no-new-operators"):
        assert "tfl.neg" not in run_program("test-opt", *flags, guard).stderr


def test_a_crash_of_the_runtime_is_a_message(work, model):
    fake = work.folder / "python3"
    fake.write_text("#!/bin/sh\nkill -KILL $$\n")
    fake.chmod(0o755)
    flags = ("--input", model, "--optimize", "--run-after-optimize")
    assert "crashed with signal 9" in graft_opt(*flags, env={"PATH": str(work.folder)}).stderr


RELAY = """#[version = "0.0.5"]
def @main(%x: Tensor[(2), float32] /* ty=Tensor[(2), float32] */) {
  nn.relu(%x) /* span=first:1:2 */ // a note
}
"""


def test_strip_comments_alone_changes_nothing_else(work):
    for text in (RELAY, RELAY[RELAY.index("  nn.relu") :]):
        done = graft_opt("--input", "-", "--strip-comments", input=text)
        assert done.stdout == re.sub(r" /\*.*?\*/| //.*", "", text)


def test_relay_goes_through_passes_and_is_no_tflite_model(work):
    done = graft_opt("--input", "-", "--optimize", input=RELAY)
    assert "nn.relu(%x) /* span=first:1:2 */" in done.stdout
    assert (
        "/*" not in graft_opt("--input", "-", "--optimize", "--strip-comments", input=RELAY).stdout
    )
    flags = ("--input", "-", "--output", work.path(".tflite"))
    assert (
        "cannot be written as .tflite"
        in graft_opt(*flags, "--optimize", status=1, input=RELAY).stderr
    )
    assert "no meaning" in graft_opt(*flags, "--run", "100", status=2, input=RELAY).stderr


def test_a_program_adds_a_format_of_its_own(work):
    source, same, other = work.path(".txt"), work.path(".txt"), work.path(".tflite")
    source.write_text("tfl.relu")
    for output in (same, other):
        run_program("test-opt", "--input", source, "--output", output, "--run", "SwapReluForNeg")
    assert same.read_text() == "tfl.neg"
    assert operators(other) == {"NEG": 1}
