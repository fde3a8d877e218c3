"""One rule in Python on a large ONNX graph, in Graft and in onnxscript's rewriter, side by side.

The graph repeats Tanh(Neg(Neg(Relu(x)))). Each side runs in a process of its own, in alternating
rounds, and both must leave the same operators.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from onnx_judge import operators
from onnx_peers import peers_python

# Each defines `load`, `rewrite` and `save`. The second rule only stands for one that makes nodes.
GRAFT = """
import graft
x, neg, relu = graft.wildcard(), graft.is_op("onnx.Neg"), graft.is_op("onnx.Relu")
rule = {
    "cancel": graft.Rule("Cancel", neg(neg(x)), lambda m, e: e.replace(m.root, m[x])),
    "replace": graft.Rule(
        "Replace", neg(relu(x)),
        lambda m, e: e.replace(m.root, e.op("onnx.Abs", [e.op("onnx.Elu", [m[x]])])),
    ),
}[name]
load, save = graft.load, graft.Module.save
rewrite = lambda model: graft.rewrite(model, [rule])
"""
ONNXSCRIPT = """
import onnx_ir
from onnxscript.rewriter import pattern
rule = {
    "cancel": pattern.RewriteRule(lambda op, x: op.Neg(op.Neg(x)), lambda op, x: x),
    "replace": pattern.RewriteRule(
        lambda op, x: op.Neg(op.Relu(x)), lambda op, x: op.Abs(op.Elu(x))
    ),
}[name]
load, save, rewrite = onnx_ir.load, onnx_ir.save, rule.apply_to_model
"""
TIMED = """
import sys, time
_, name, source, result = sys.argv
{}
start = time.perf_counter()
model = load(source)
loaded = time.perf_counter()
rewrite(model)
rewritten = time.perf_counter()
save(model, result)
print([rewritten - loaded, time.perf_counter() - start])
"""


def write_chain(path: Path, count: int) -> None:
    kinds = ("Relu", "Neg", "Neg", "Tanh")
    nodes = [onnx.helper.make_node(kinds[i % 4], [f"v{i}"], [f"v{i + 1}"]) for i in range(count)]
    first, last = (
        onnx.helper.make_tensor_value_info(f"v{i}", onnx.TensorProto.FLOAT, [8]) for i in (0, count)
    )
    graph = onnx.helper.make_graph(nodes, "chain", [first], [last])
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)]), path)


def compare(name: str, source: Path, rounds: int) -> list[str]:
    sides = [(Path(sys.executable), GRAFT), (peers_python(), ONNXSCRIPT)]
    results = [source.with_stem("ours"), source.with_stem("theirs")]
    runs = []
    for _ in range(rounds):
        commands = (
            [str(python), "-c", TIMED.format(code), name, str(source), str(result)]
            for (python, code), result in zip(sides, results, strict=True)
        )
        runs.append([json.loads(subprocess.check_output(command)) for command in commands])
    if not operators(results[0]) == operators(results[1]) != operators(source):
        sys.exit(f"the two sides leave other operators for {name}")
    times = [f"{1000 * statistics.median(run[side][0] for run in runs):,.0f}" for side in (0, 1)]
    ratios = [statistics.median(theirs[i] / ours[i] for ours, theirs in runs) for i in (0, 1)]
    return [f"`{name}`", *times, *(f"{ratio:.0f}" for ratio in ratios)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench python_rule", description=__doc__)
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    print("| Rule | Graft's ms | onnxscript's ms | Ratio | With reading and writing |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        write_chain(source := Path(folder) / "chain.onnx", args.nodes)
        for name in ("cancel", "replace"):
            print("|", " | ".join(compare(name, source, args.rounds)), "|", flush=True)


if __name__ == "__main__":
    main()
