"""Lets a real TVM that still has Relay judge Graft. Run it with the Python that has that TVM.

TVM must parse what Graft prints, compute the same results before and after Graft optimizes, agree
with Graft's kernels, and pick the same sites as `RewriteOptions::Relay()`.
"""

import argparse
import json
import logging
import platform
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import DFPatternCallback, is_constant, is_op, rewrite, wildcard

import relay_cases as cases
from relay_cases import Array, Program

# A plain target, on which requantization computes in integers.
TARGET = f"llvm -mtriple={platform.machine()}-unknown-linux-gnu"
CORPUS = cases.ROOT.parent / "shared/models/relay"
parse = getattr(relay, "parse", None) or tvm.parser.parse


def flattened(value: Any) -> list[Array]:
    if isinstance(value, tvm.nd.NDArray):
        return [value.numpy()]
    return [array for field in value for array in flattened(field)]


def run(text: str, values: dict[str, Array], constants: bool = False) -> list[Array]:
    """With `constants`, the values that are scales or zero points can be, as TVM demands."""
    module = parse(text)
    if constants:
        bound = {name: value for name, value in values.items() if name in ("ps", "z")}
        module["main"] = relay.build_module.bind_params_by_name(module["main"], bound)
    arguments = [values[parameter.name_hint] for parameter in module["main"].params]
    with tvm.transform.PassContext(opt_level=1):
        function = relay.create_executor("vm", mod=module, target=TARGET).evaluate()
        return flattened(function(*arguments))


def judge_operator(body: str, recorded: dict[str, Any], folder: Path) -> None:
    program = Program.of(body)
    printed = cases.graft(folder, program.text, {}, "--run=")
    tvm.ir.assert_structural_equal(parse(printed), parse(program.text))
    want = run(printed, program.inputs, constants=True)
    recorded[body] = [[str(a.dtype), a.shape, " ".join(map(str, a.flat))] for a in want]
    cases.assert_alike(cases.evaluate(folder, program.text, program.inputs), want)


def judge_rewrite(body: str, folder: Path) -> None:
    program = Program.of(body)
    optimized = cases.graft(folder, program.text, program.weights, "--optimize")
    want = run(program.text, program.inputs | program.weights, constants=True)
    cases.assert_alike(run(optimized, program.inputs), want)


def judge_model(path: Path, folder: Path) -> None:
    """Every parameter but the first is bound. A model that TVM cannot read itself is left out."""
    text = path.read_text("utf-8")
    try:
        printed = cases.graft(folder, text, {}, "--run=")
    except AssertionError as refusal:
        assert "cut off" in str(refusal)
        return
    if "meta[" in text and "#[metadata]" not in text:
        return
    text = text if text.startswith("#[version") else f'#[version = "0.0.5"]\n{text}'
    values = {}
    for parameter in parse(printed)["main"].params:
        kind, name = parameter.checked_type, parameter.name_hint
        shape = [int(d) if isinstance(d, tvm.tir.IntImm) else 2 for d in kind.shape]
        values[name] = cases.seeded(name, kind.dtype, shape)
        if kind.dtype.startswith("float"):  # Keeps deep models from overflowing.
            values[name] = (values[name] / np.sqrt(np.prod(shape[1:]))).astype(kind.dtype)
    weights = dict(list(values.items())[1:]) if "?" not in printed.splitlines()[1] else {}
    optimized = cases.graft(folder, text, weights, "--optimize")
    parse(optimized)
    if "Compiler=" in text or "compiler_begin" in text or "_grad(" in text:
        return  # They need a back end, or attributes that TVM's parser gets wrong.
    want = run(printed, values)
    cases.assert_alike(run(optimized, values), want, "optimized")
    cases.assert_alike(cases.evaluate(folder, text, values), want, "by Graft's kernels")


class DoubleBias(DFPatternCallback):  # type: ignore[misc]
    """What examples/relay_callback.cc is a port of."""

    def __init__(self) -> None:
        super().__init__(rewrite_once=True)
        self.bias = is_constant()
        self.first = is_op("nn.conv2d")(wildcard(), is_constant())
        added = is_op("add")(self.first, self.bias)
        self.pattern = is_op("nn.conv2d")(is_op("nn.relu")(added), is_constant())

    def callback(self, pre: Any, post: Any, node_map: Any) -> Any:
        bias = node_map[self.bias][0]
        add = post.args[0].args[0]
        doubled = relay.const(np.asarray(bias.data.numpy() * np.float32(2)))
        added = relay.add(*[doubled if arg.same_as(bias) else arg for arg in add.args])
        return relay.Call(post.op, [relay.nn.relu(added), post.args[1]], post.attrs)


def judge_chain(seed: int, folder: Path) -> None:
    """A chain of blocks, some broken, with the odd value that a second user reads at the end."""
    rng = random.Random(seed)
    x = value = relay.var("x", shape=(1, 1, 4, 4))
    tapped = []
    for block in range(rng.randint(2, 12)):
        weight = relay.const(np.full((1, 1, 1, 1), block + 1, "float32"))
        convolved = relay.nn.conv2d(value, weight)
        operands = [convolved, relay.const(block + 0.5)]
        added = relay.add(*(operands[::-1] if rng.random() < 0.3 else operands))
        value = relay.nn.relu(added) if rng.random() < 0.85 else relay.tanh(added)
        tapped += [node for node in (convolved, added, value) if rng.random() < 0.06]
    module = tvm.IRModule.from_expr(relay.Function([x], relay.Tuple([value, *tapped])))
    path = folder / "chain.relay"
    path.write_text(relay.transform.InferType()(module).astext(show_meta_data=True))
    command = [str(cases.BIN / "relay_callback"), str(path), "--like-tvm"]
    ours = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    theirs = tvm.IRModule.from_expr(rewrite(DoubleBias(), module["main"]))
    tvm.ir.assert_structural_equal(parse(ours), relay.transform.InferType()(theirs))


def judge_importer_text(folder: Path) -> None:
    """Text and parameters as TVM saves them, with much that its own parser refuses."""
    x, w = relay.var("input:0", shape=(2, 4)), relay.var("_fc.0.weight", shape=(3, 4))
    y = relay.cumsum(relay.nn.dense(x, w), axis=1)
    steps = relay.arange(relay.const(0.0), relay.const(3.0), dtype="float32")
    parts = relay.split(y + steps * relay.const(float("inf")), [1], axis=1)
    module = tvm.IRModule.from_expr(relay.Function([x, w], relay.Tuple([parts[1], y])))
    relay.prelude.Prelude(module)
    weights = {"_fc.0.weight": cases.seeded("w", "float32", [3, 4])}
    assert cases.parameter_file(weights) == bytes(relay.save_param_dict(weights))
    for source in (module, relay.transform.InferType()(module)):
        printed = cases.graft(folder, source.astext(show_meta_data=True), weights, "--run=")
        bound = relay.build_module.bind_params_by_name(source["main"], weights)
        want = relay.transform.InferType()(tvm.IRModule.from_expr(bound))
        tvm.ir.assert_structural_equal(parse(printed)["main"], want["main"])


def checks(recorded: dict[str, Any]) -> Iterator[tuple[str, Callable[[Path], None]]]:
    for body in cases.OPERATORS:
        yield f"operator {body}", partial(judge_operator, body, recorded)
    for body, _ in cases.REWRITES:
        yield f"rewrite {body}", partial(judge_rewrite, body)
    for seed in range(200):
        yield f"chain {seed}", partial(judge_chain, seed)
    yield "importer", judge_importer_text
    for path in sorted(CORPUS.glob("*.relay")):
        yield f"model {path.name}", partial(judge_model, path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="how the checks to run start")
    parser.add_argument("--record", action="store_true", help=f"update {cases.RECORDED.name}")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # Of schedules that are not tuned.
    recorded = json.loads(cases.RECORDED.read_text("utf-8"))
    passed = failed = 0
    for name, check in checks(recorded):
        if not name.startswith(options.only):
            continue
        try:
            with tempfile.TemporaryDirectory() as folder:
                check(Path(folder))
            passed += 1
        except Exception as error:
            failed += 1
            print(f"FAILED {name}\n{str(error)[-600:]}", flush=True)
    if options.record:
        known = [body for body in cases.OPERATORS if body in recorded]
        lines = [f"{json.dumps(body)}:\n  {json.dumps(recorded[body])}" for body in known]
        cases.RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    print(f"TVM {tvm.__version__}\n{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
