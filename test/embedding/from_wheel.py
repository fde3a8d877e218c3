"""Uses the installed package as a newcomer would, on a model of each format."""

import subprocess
import sys
from pathlib import Path

import graft
from graft import is_op, wildcard


def negations(dialect: str, op: str) -> graft.Module:
    body = f"%a = {op}(%x)\n %b = {op}(%a)\n %y = {op}(%b)\n return %y"
    return graft.load(f"graft 1 {dialect}\ngraph @main(%x: f32[2]) {{ {body} }}")


def try_format(dialect: str, op: str, examples: Path) -> None:
    before, after = f"model.{dialect}", f"out.{dialect}"
    negations(dialect, op).save(before)
    module, x, neg = graft.load(before), wildcard(), is_op(op)
    cancel = graft.Rule("Cancel", neg(neg(x)), lambda m, edit: edit.replace(m.root, m[x]))
    assert graft.rewrite(module, [cancel], reuse="overlapping").commits == 1
    assert len(graft.find_all(module, neg(x))) == 1
    graft.optimize(module)
    module.save(after)
    assert graft.evaluate(graft.load(after), [[1.0, -2.0]])[0].tolist() == [-1, 2]
    for tool in ("graft-opt", "tflite-optimizer"):
        Path(after).unlink()
        flags = ["--input", before, "--output", after, "--run", "CancelNegations", "--verify"]
        subprocess.run([tool, "--plugin", str(examples / "rules.py"), *flags], check=True)
        assert graft.load(after).num_operators == 1


if __name__ == "__main__":
    package = Path(graft.__file__).parent
    assert package.is_relative_to(sys.prefix)
    assert (package / "_core.pyi").exists() and (package / "py.typed").exists()
    mapped = [line for line in Path("/proc/self/maps").read_text().splitlines() if "absl" in line]
    assert all(sys.prefix in line for line in mapped), "Abseil does not come from the wheel"
    for each in {"tflite": "tfl.neg", "onnx": "onnx.Neg", "relay": "negative"}.items():
        try_format(*each, Path(sys.argv[1]))
