"""Optimizes ONNX models with Graft, onnxslim, onnxsim and onnxscript, side by side.

Each runs as a whole process with its default options, in alternating rounds. The table has the
nodes left, the best peer's time and peak memory as multiples of Graft's, and the time that ONNX
Runtime then takes on one thread with its own optimizations on, as a share of that before.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from onnx_judge import Feeds, assert_same, operators, sample_cases, session, table

from harness import BIN, CORPUS, ROOT

PEERS = {
    "onnxslim": "import onnxslim; onnxslim.slim(source, result)",
    "onnxsim": "import onnx, onnxsim; onnx.save(onnxsim.simplify(onnx.load(source))[0], result)",
    "onnxscript": "import onnx_ir as ir, onnxscript.optimizer as o;"
    " ir.save(o.optimize(ir.load(source)), result)",
}
# A process inherits the peak memory of its parent, so a small one starts it.
PEAK = ["/usr/bin/time", "--format=%M", "--output"]


def peers_python() -> Path:
    """The peers get an environment of their own."""
    venv, wanted = ROOT / "build/onnx_peers", Path(__file__).with_suffix(".txt")
    if not (venv / wanted.name).exists() or (venv / wanted.name).read_text() != wanted.read_text():
        subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", "-r", wanted], check=True)
        (venv / wanted.name).write_text(wanted.read_text())
    return venv / "bin/python"


def download(python: Path, row: dict[str, str]) -> Path:
    link = ROOT / "build/models" / row["name"]
    if not link.exists():
        fetch = "import sys, huggingface_hub as h; print(h.hf_hub_download(*sys.argv[1:]))"
        repository = row["source"].removeprefix("hf ")
        path = subprocess.check_output([python, "-c", fetch, repository, row["path"]], text=True)
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(Path(path.strip()).resolve())
    return link


def measure(command: list[str | Path], result: Path) -> tuple[float, float] | None:
    """Seconds and megabytes, unless it fails."""
    result.unlink(missing_ok=True)
    os.sync()
    peak = result.with_suffix(".peak")
    start = time.perf_counter()
    done = subprocess.run([*PEAK, peak, *command], capture_output=True, check=False)
    seconds = time.perf_counter() - start
    return (seconds, int(peak.read_text()) / 1024) if done.returncode == 0 else None


def runtime_ratio(before: Path, after: Path, feeds: Feeds) -> float:
    runners = [session(model, optimized=True) for model in (before, after)]
    ratios: list[float] = []
    end = time.perf_counter() + 1
    while len(ratios) < 6 or time.perf_counter() < end:
        seconds = [0.0, 0.0]
        for side in (0, 1) if len(ratios) % 2 else (1, 0):
            start = time.perf_counter()
            runners[side].run(None, feeds)
            seconds[side] = time.perf_counter() - start
        ratios.append(seconds[1] / seconds[0])
    return statistics.median(ratios[1:])


def compare(model: Path, python: Path, folder: Path, rounds: int) -> list[object]:
    results = {name: folder / f"{name}.onnx" for name in ("graft", *PEERS)}
    commands: dict[str, list[str | Path]] = {
        "graft": [BIN / "graft-opt", "--optimize", "--input", model, "--output"]
    }
    for name, code in PEERS.items():
        commands[name] = [python, "-c", f"import sys; _, source, result = sys.argv; {code}", model]
    runs = defaultdict(list)
    for _ in range(rounds):
        for name, command in commands.items():
            if figures := measure([*command, results[name]], results[name]):
                runs[name].append(figures)
    seconds, peak = (
        {name: statistics.median(run[i] for run in each) for name, each in runs.items()}
        for i in (0, 1)
    )
    own_seconds, own_peak = seconds.pop("graft"), peak.pop("graft")
    is_sample = any(row["name"] == model.name for row in table("MANIFEST.tsv"))
    cases = sample_cases(model) if is_sample else []
    assert_same(model, results["graft"], cases)
    return [
        model.stem,
        operators(model).total(),
        *(operators(results[name]).total() if name in runs else "fails" for name in results),
        f"{1000 * own_seconds:.0f}",
        f"{min(seconds.values()) / own_seconds:.0f}",
        f"{min(peak.values()) / own_peak:.1f}",
        f"{runtime_ratio(model, results['graft'], cases[0]):.2f}" if cases else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench onnx_peers", description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="by default, the sample models")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    python = peers_python()
    models = args.models or [
        download(python, row) if row["set"] == "download" else CORPUS / "onnx" / row["name"]
        for row in table("MANIFEST.tsv")
    ]
    if not models:
        parser.error("name some .onnx files")
    heads = ["Model", "Nodes", "Graft", *PEERS, "Graft's ms", "Time", "Memory", "Runtime"]
    print("|", " | ".join(heads), "|\n|", " | ".join(["---"] * len(heads)), "|")
    for model in models:
        with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
            cells = compare(model, python, Path(folder), args.rounds)
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
