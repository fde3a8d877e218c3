"""Runs Graft and MLIR in turn on the same workloads, and prints a line for each target.

Usage: ./dev bench versus [--rounds N] [--only TEXT] [--plot docs/images/throughput.svg]

A machine's speed drifts, so the two sides of a ratio run one after the other in every round. The
figure that counts is the median of the rounds' ratios.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bar_chart import Bar, draw

from harness import BIN, CORPUS, ROOT

HARD_SIZES = (10_000, 100_000)
TIME = "per_operator"
# Millions of instructions for `--optimize` as a whole process.
PIPELINE = {"visqol_lattice_f32": 180, "yolox_nano_onnxtf_int8": 50, "basic_pitch_f32": 50}

Counters = dict[str, float]


@dataclass(frozen=True)
class Workload:
    """Its sizes in blocks, what a block must come to, and how much faster than MLIR to be."""

    sizes: tuple[int, ...]
    rewrites: int
    operators_left: float
    greedy: float
    walk: float | None


WORKLOADS = {
    "Fuse": Workload((3_000, 300_000), rewrites=1, operators_left=1.5, greedy=10, walk=2),
    "Cancel": Workload((2_000, 200_000), rewrites=2, operators_left=1, greedy=10, walk=2),
    "Activate": Workload((4_000,), rewrites=1, operators_left=1.5, greedy=5, walk=1),
    "Lower": Workload((5_000,), rewrites=1, operators_left=4, greedy=5, walk=2),
    "Hoist": Workload((2_000,), rewrites=4, operators_left=4, greedy=5, walk=None),
}


@dataclass(frozen=True)
class Case:
    """One benchmark of one side."""

    side: str
    name: str


@dataclass(frozen=True)
class Ratio:
    """`counter` of `over` divided by that of `under`."""

    name: str
    over: Case
    under: Case
    target: float
    at_most: bool = False
    counter: str = TIME


def graft(name: str) -> Case:
    return Case("graft", name)


def mlir(name: str) -> Case:
    return Case("mlir", name)


def against_mlir(work: str, size: int) -> Iterator[Ratio]:
    label, targets = f"{work.lower()}/{size}", WORKLOADS[work]
    greedy, stable = mlir(f"{work}/greedy/{size}"), graft(f"{work}/stable/{size}")
    yield Ratio(f"{label}/stable_vs_greedy", greedy, stable, targets.greedy)
    if work == "Fuse":
        for way in ("by_name", "prepared"):
            trip = graft(f"RoundTrip/{way}/{size}")
            yield Ratio(f"round_trip/{size}/{way}_vs_greedy", greedy, trip, 4)
    if targets.walk:
        walk, once = mlir(f"{work}/walk/{size}"), graft(f"{work}/once/{size}")
        yield Ratio(f"{label}/once_vs_walk", walk, once, targets.walk)


def ratios(hard_shapes: list[str]) -> Iterator[Ratio]:
    for work, workload in WORKLOADS.items():
        for size in workload.sizes:
            yield from against_mlir(work, size)
        for mode in ("once", "stable") if len(workload.sizes) > 1 else ():
            small, large = (graft(f"{work}/{mode}/{size}") for size in workload.sizes)
            yield Ratio(f"{work.lower()}/{mode}/large_over_small", large, small, 2, at_most=True)
    many = graft("Many/once/1000")
    yield Ratio("many/1000/once_vs_pdl", mlir("Many/pdl/1000"), many, 10)
    yield Ratio("many/1000/over_one_rule", many, graft("Many/once/1"), 1.25, at_most=True)
    heaps = graft("Heap/300000"), mlir("Heap/300000")
    yield Ratio("heap/over_mlir", *heaps, 2 / 3, at_most=True, counter="bytes_per_operator")
    yield Ratio("threads/two_vs_one", graft("Threads/1"), graft("Threads/2"), 1.6)
    for shape in hard_shapes:
        few, lots = (graft(f"Hard/{shape}/{size}") for size in HARD_SIZES)
        yield Ratio(f"hard/{shape}/large_over_small", lots, few, 2, at_most=True)


def build_peer() -> Path:
    folder = ROOT / "build/mlir"
    configure = ["cmake", "-S", str(ROOT / "bench/mlir"), "-B", str(folder), "-G", "Ninja"]
    subprocess.run(configure, check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", str(folder)], check=True, stdout=sys.stderr)
    return folder / "mlir_peer"


def output_of(program: Path, *flags: str) -> str:
    return subprocess.run([program, *flags], check=True, capture_output=True, text=True).stdout


def measure(program: Path, name: str) -> Counters:
    flags = [f"--benchmark_filter=^{name}(/|$)", "--benchmark_min_time=0.03"]
    result = json.loads(output_of(program, *flags, "--benchmark_format=json"))["benchmarks"][0]
    if result.get("error_occurred"):
        sys.exit(f"{name}: {result['error_message']}")
    return {key: value for key, value in result.items() if isinstance(value, float)}


def check_work(case: Case, counters: Counters, fingerprints: dict[tuple[str, int], float]) -> None:
    """Both sides must make the stated rewrites, and end in one graph of the stated size."""
    if "fingerprint" not in counters:
        return
    work, _, size = case.name.split("/")
    blocks = WORKLOADS["Fuse"].sizes[0] if work == "Many" else int(size)
    work = work if work in WORKLOADS else "Fuse"
    found = counters["rewrites"], counters["operators_left"], counters["fingerprint"]
    expected = (
        blocks * WORKLOADS[work].rewrites,
        blocks * WORKLOADS[work].operators_left,
        fingerprints.setdefault((work, blocks), counters["fingerprint"]),
    )
    if found != expected:
        sys.exit(f"{case}: (rewrites, operators left, fingerprint) is {found}, not {expected}")


def run_rounds(
    programs: dict[str, Path], wanted: list[Ratio], rounds: int
) -> dict[Case, list[float]]:
    runs: dict[Case, list[float]] = defaultdict(list)
    fingerprints: dict[tuple[str, int], float] = {}
    cases = {case: ratio.counter for ratio in wanted for case in (ratio.over, ratio.under)}
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr)
        for case, counter in cases.items():
            counters = measure(programs[case.side], case.name)
            check_work(case, counters, fingerprints)
            runs[case].append(counters[counter])
    return runs


def million_instructions(model: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={folder}/profile"]
        command += [str(BIN / "graft-opt"), "--input", str(model), "--optimize"]
        command += ["--output", f"{folder}/out.tflite"]
        log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return int(re.findall(r"Collected : (\d+)", log)[0]) / 1e6


def plot(runs: dict[Case, list[float]], path: Path) -> None:
    def bars(work: str, size: int) -> list[Bar]:
        cases = {
            "Graft, once": graft(f"{work}/once/{size}"),
            "MLIR, walk": mlir(f"{work}/walk/{size}"),
            "Graft, until stable": graft(f"{work}/stable/{size}"),
            "MLIR, greedy": mlir(f"{work}/greedy/{size}"),
        }
        return [
            Bar(label, median(runs[case]) * 1e9, is_ours=case.side == "graft")
            for label, case in cases.items()
            if case in runs
        ]

    groups = {work.lower(): bars(work, load.sizes[0]) for work, load in WORKLOADS.items()}
    path.write_text(draw("Nanoseconds per operator; shorter is faster", groups))


def spread(figures: list[float]) -> str:
    return f"{median(figures):8.2f}  ({min(figures):.2f} to {max(figures):.2f})"


def verdict(name: str, measured: float, target: float, at_most: bool) -> bool:
    ok = measured <= target if at_most else measured >= target
    print(f"{name} measured={measured:.2f} target={target:.3g}", "ok" if ok else "short")
    return ok


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", default="", help="only the targets whose names contain this")
    parser.add_argument("--plot", type=Path, help="write a bar chart as SVG")
    parser.add_argument("--models", type=Path, default=CORPUS / "tflite", help="for the pipeline")
    arguments = parser.parse_args()

    programs = {"graft": BIN / "rewrite_bench", "mlir": build_peer()}
    listed = output_of(programs["graft"], "--benchmark_list_tests").split()
    hard = sorted({name.split("/")[1] for name in listed if name.startswith("Hard/")})
    wanted = [ratio for ratio in ratios(hard) if arguments.only in ratio.name]
    runs = run_rounds(programs, wanted, arguments.rounds)
    if arguments.plot:
        plot(runs, arguments.plot)

    print("Per operator, the median and the range:")
    for case, figures in runs.items():
        scale, unit = (1, "bytes") if "Heap" in case.name else (1e9, "ns")
        print(f"  {case.side:5} {case.name:30} {spread([f * scale for f in figures])} {unit}")
    print("Ratios:")
    verdicts = []
    for ratio in wanted:
        figures = [a / b for a, b in zip(runs[ratio.over], runs[ratio.under], strict=True)]
        print(f"  {ratio.name:36} {spread(figures)}")
        verdicts.append((ratio.name, median(figures), ratio.target, ratio.at_most))
    for name, target in PIPELINE.items():
        label, model = f"pipeline/{name}/million_instructions", arguments.models / f"{name}.tflite"
        if arguments.only not in label:
            continue
        if model.exists():
            verdicts.append((label, million_instructions(model), target, True))
        else:
            print(f"There is no {model}, so it is not measured; see --models.")
    results = [verdict(*figures) for figures in verdicts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
