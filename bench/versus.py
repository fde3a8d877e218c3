"""Runs Graft and MLIR in turn on the same workloads, and prints a line for each target ratio.

Usage: ./dev bench versus [--rounds N] [--plot docs/images/throughput.svg]

Other work on a machine only ever adds time, so each case counts with its best of many short runs.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bar_chart import Bar, draw

ROOT = Path(__file__).resolve().parent.parent
SIZES = {"Fuse": (3_000, 300_000), "Cancel": (2_000, 200_000)}
HARD_SIZES = (10_000, 100_000)
TIME = "per_operator"
REPETITIONS = 3

Counters = dict[str, float]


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


def ratios(hard_shapes: list[str]) -> Iterator[Ratio]:
    for work, (small, large) in SIZES.items():
        for size in (small, large):
            label = f"{work.lower()}/{size}"
            stable, once = graft(f"{work}/stable/{size}"), graft(f"{work}/once/{size}")
            yield Ratio(f"{label}/stable_vs_greedy", mlir(f"{work}/greedy/{size}"), stable, 5)
            yield Ratio(f"{label}/once_vs_walk", mlir(f"{work}/walk/{size}"), once, 1)
        for mode in ("once", "stable"):
            sized = graft(f"{work}/{mode}/{large}"), graft(f"{work}/{mode}/{small}")
            yield Ratio(f"{work.lower()}/{mode}/large_over_small", *sized, 2, at_most=True)
    many = graft("Many/once/1000")
    yield Ratio("many/1000/once_vs_pdl", mlir("Many/pdl/1000"), many, 5)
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
    flags = [f"--benchmark_filter=^{name}(/|$)", "--benchmark_min_time=0.01"]
    flags += [f"--benchmark_repetitions={REPETITIONS}", "--benchmark_format=json"]
    results = json.loads(output_of(program, *flags))["benchmarks"][:REPETITIONS]
    for result in results:
        if result.get("error_occurred"):
            sys.exit(f"{name}: {result['error_message']}")
    best = min(results, key=lambda result: result.get(TIME, 0))
    return {key: value for key, value in best.items() if isinstance(value, float)}


def check_same_work(case: Case, counters: Counters) -> None:
    """Both sides must make the stated rewrites, and be left with the stated operators."""
    work, _, size = (*case.name.split("/"), "")[:3]
    if work not in ("Fuse", "Cancel", "Many"):
        return
    blocks = SIZES["Fuse"][0] if work == "Many" else int(size)
    expected = (2 * blocks, blocks) if work == "Cancel" else (blocks, blocks + blocks // 2)
    found = counters["rewrites"], counters["operators_left"]
    if found != expected:
        sys.exit(f"{case}: (rewrites, operators left) is {found}, not {expected}")


def plot(best: dict[Case, float], path: Path) -> None:
    def bar(label: str, case: Case) -> Bar:
        return Bar(label, best[case] * 1e9, is_ours=case.side == "graft")

    groups = {
        f"{work.lower()}, a million operators": [
            bar("Graft, once", graft(f"{work}/once/{size}")),
            bar("MLIR, walk", mlir(f"{work}/walk/{size}")),
            bar("Graft, until stable", graft(f"{work}/stable/{size}")),
            bar("MLIR, greedy", mlir(f"{work}/greedy/{size}")),
        ]
        for work, (_, size) in SIZES.items()
    }
    groups["many, 1,000 rules"] = [
        bar("Graft, once", graft("Many/once/1000")),
        bar("MLIR, PDL", mlir("Many/pdl/1000")),
    ]
    path.write_text(draw("Nanoseconds per operator; shorter is faster", groups))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="only the ratios whose names contain this")
    parser.add_argument("--plot", type=Path, help="write a bar chart as SVG")
    arguments = parser.parse_args()

    programs = {"graft": Path(os.environ["GRAFT_BIN"]) / "rewrite_bench", "mlir": build_peer()}
    listed = output_of(programs["graft"], "--benchmark_list_tests").split()
    hard = sorted({name.split("/")[1] for name in listed if name.startswith("Hard/")})
    wanted = [ratio for ratio in ratios(hard) if arguments.only in ratio.name]
    runs: dict[Case, list[float]] = defaultdict(list)
    # The machine's speed drifts, so the sides take turns.
    cases = {case: ratio.counter for ratio in wanted for case in (ratio.over, ratio.under)}
    for number in range(arguments.rounds):
        print(f"round {number + 1} of {arguments.rounds}", file=sys.stderr)
        for case, counter in cases.items():
            counters = measure(programs[case.side], case.name)
            check_same_work(case, counters)
            runs[case].append(counters[counter])

    best = {case: min(figures) for case, figures in runs.items()}
    for case, value in best.items():
        figure = f"{value:8.1f} bytes" if "Heap" in case.name else f"{value * 1e9:8.1f} ns"
        print(f"{case.side:5} {case.name:30} {figure} per operator")
    if arguments.plot:
        plot(best, arguments.plot)

    all_ok = True
    for ratio in wanted:
        measured = best[ratio.over] / best[ratio.under]
        ok = measured <= ratio.target if ratio.at_most else measured >= ratio.target
        all_ok &= ok
        print(
            f"{ratio.name} measured={measured:.2f} target={ratio.target:.3g}",
            "ok" if ok else "short",
        )
    return 0 if all_ok else 1


if __name__ == "__main__":
    sys.exit(main())
