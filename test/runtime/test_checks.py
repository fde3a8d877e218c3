"""The bounds, inputs and runtimes of --verify and --compare, and runs that go wrong."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from harness import BIN, graft_opt, operators, run_program

ENVIRONMENT = {"PATH": str(Path(sys.executable).parent)}
RELU = "graph @main(%x: f32[1,8]) { %y = tfl.relu(%x) return %y }"
ENDLESS = """
graph @main(%x: i32[]) {
  %y = tfl.while(%x) {cond_subgraph_index = @always, body_subgraph_index = @step} : i32[]
  return %y
}
graph @always(%i: i32[]) { %c = tfl.less_equal(%i, %i) return %c }
graph @step(%i: i32[]) { %n = tfl.neg(%i) return %n }"""


def shifted(work, steps):
    return work.model(f"""graph @main(%x: i8[1,8]<0.5:0>) {{
      %y = tfl.quantize(%x) : i8[1,8]<2:0>
      %k = constant i8[1]<2:0> [{steps}]
      %z = tfl.add(%y, %k) : i8[1,8]<2:0> return %z }}""")


def compare(first, second, *flags, status):
    return graft_opt("--input", first, "--compare", second, *flags, status=status, env=ENVIRONMENT)


@pytest.mark.parametrize("interpreter", ["litert", "micro", "builtin"])
def test_a_bound_in_steps(work, interpreter):
    models = shifted(work, 0), shifted(work, 3)
    files = sorted(work.folder.iterdir())
    compare(*models, "--interpreter", interpreter, status=1)
    compare(*models, "--interpreter", interpreter, "--verify-steps", 2, status=1)
    compare(*models, "--interpreter", interpreter, "--verify-steps", 3, status=0)
    assert sorted(work.folder.iterdir()) == files


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["--verify"], 0),
        (["--verify-strict"], 1),
        (["--verify-steps", 100], 1),
        (["--verify-tolerance", 0.5], 1),
        (["--verify-tolerance", 100], 0),
        (["--verify-tolerance", "-1"], 2),
        (["--verify-tolerance", "nan"], 2),
    ],
)
def test_bounds_hold_after_a_lossy_pass(work, flags, status):
    output = work.path(".tflite")
    files = ["--input", work.model(RELU), "--output", output]
    run_program("test-opt", *files, "--run=SwapReluLossily", *flags, status=status, env=ENVIRONMENT)
    assert output.exists() == (status == 0)


def test_strict_fails_where_nothing_could_be_checked(work):
    model = work.model("graph @main(%x: f32[1]) { %y = tfl.custom.Mine(%x) : f32[1] return %y }")
    graft_opt("--input", model, "--optimize", "--verify", env=ENVIRONMENT)
    done = graft_opt("--input", model, "--optimize", "--verify-strict", status=1, env=ENVIRONMENT)
    assert "not checked" in done.stderr


def test_micro_refuses_what_litert_runs(work):
    one = (
        '%k = constant f32[] [1] %y = tfl.mul(%x, %k) {fused_activation_function = "RELU_N1_TO_1"}'
    )
    model = work.model(f"graph @main(%x: f32[4]) {{ {one} return %y }}")
    flags = ["--input", model, "--optimize", "--verify", "--interpreter", "micro"]
    assert "TFLite Micro" in graft_opt(*flags, env=ENVIRONMENT).stderr
    graft_opt(*flags, "--target", "litert", status=1, env=ENVIRONMENT)


@pytest.mark.parametrize("interpreter", ["litert", "micro"])
@pytest.mark.parametrize("shape", [(1, 8), (5, 8), (5, 1, 8)])
def test_the_users_inputs_reach_what_seeded_ones_do_not(work, interpreter, shape):
    models = work.model(RELU), work.model(RELU.replace("relu", "relu6"))
    compare(*models, "--interpreter", interpreter, status=0)
    data, inputs = np.zeros(shape), work.path(".npz")
    data.flat[-1] = 7
    np.savez(inputs, x=data)
    compare(*models, "--interpreter", interpreter, "--verify-inputs", inputs, status=1)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [({"z": np.zeros((1, 8))}, "no array 'x'"), ({"x": np.zeros((1, 9))}, "shape"), (None, ".npz")],
)
def test_wrong_inputs_are_named(work, arrays, message):
    model, inputs = work.model(RELU), work.path(".npz")
    np.savez(inputs, **arrays) if arrays else inputs.write_text("1, 2, 3")
    assert message in compare(model, model, "--verify-inputs", inputs, status=1).stderr


def test_a_name_that_is_not_utf8_is_checked(work):
    model = work.model(RELU.replace("%x", r'%"\377\376"'))
    compare(model, model, "--verify-strict", "--interpreter=litert", status=0)


def test_a_missing_temporary_folder_is_named(work):
    environment = {**ENVIRONMENT, "TMPDIR": str(work.folder / "gone")}
    done = graft_opt(
        "--input", work.model(RELU), "--optimize", "--verify", status=1, env=environment
    )
    assert "TMPDIR" in done.stderr


def test_a_rule_can_be_skipped(work):
    model = work.model(
        "graph @main(%x: f32[4]) { %a = tfl.add(%x, %x) %y = tfl.relu(%a) return %y }"
    )
    rules = [rule for each in work.report(model, "--optimize")["passes"] for rule in each["rules"]]
    (fired,) = [rule["name"] for rule in rules if rule["commits"]]
    assert operators(work.optimize(model, "--skip", fired)).total() == 2


def test_a_terminated_check_leaves_no_child_and_no_folder(work):
    temporary = work.path("")
    temporary.mkdir()
    command = [BIN / "graft-opt", "--input", work.model(ENDLESS), "--optimize", "--verify"]
    tool = subprocess.Popen(command, env={**ENVIRONMENT, "TMPDIR": str(temporary)})
    children = Path(f"/proc/{tool.pid}/task/{tool.pid}/children")
    while not (child := children.read_text().strip()):
        assert tool.poll() is None
        time.sleep(0.01)
    tool.terminate()
    assert tool.wait() != 0
    assert list(temporary.iterdir()) == []
    assert not Path("/proc", child).exists()


@pytest.mark.parametrize("closed", [[2], [1, 2], [0, 1, 2]])
def test_a_warning_never_lands_in_the_model(work, closed):
    model = work.model(RELU)
    clean = model.read_bytes()
    model.write_bytes(clean + b"bytes that are dropped with a warning")
    command = [BIN / "graft-opt", "--input", model, "--output", model, "--optimize"]
    subprocess.run(command, preexec_fn=lambda: [os.close(each) for each in closed], check=True)
    assert model.read_bytes() == clean


def test_a_dangling_link_stays_a_link(work):
    link, target = work.path(".tflite"), work.path(".tflite")
    link.symlink_to(target.name)
    graft_opt("--input", work.model(RELU), "--output", link, "--optimize")
    assert link.is_symlink()
    assert operators(target) == {"RELU": 1}


def test_a_report_on_standard_output_is_appended_to_a_log(work):
    log = work.path(".log")
    log.write_text("earlier\n")
    command = [BIN / "graft-opt", "--input", work.model(RELU), "--optimize", "--report=/dev/stdout"]
    with log.open("a") as stream:
        subprocess.run(command, stdout=stream, check=True)
    assert log.read_text().startswith("earlier\n{")


def test_a_failed_run_writes_no_report(work):
    report, output = work.path(".json"), work.folder / "missing" / "out.tflite"
    flags = ["--optimize", "--output", output, "--report", report]
    graft_opt("--input", work.model(RELU), *flags, status=1)
    assert not report.exists()


def test_a_picture_shows_names_outside_ascii(work):
    picture = work.run(work.source(RELU.replace("%x", '%"größe"')), "", suffix=".dot")
    assert "größe" in picture.read_text("utf-8")
