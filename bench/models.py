"""What --optimize does to each model: operators, file size, peak memory and latency on LiteRT.

Prints the table of docs/optimize.md. Run it as `./dev bench models MODEL.tflite ...`.
"""

import argparse
import json
import math
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import LiteRt, Workspace, corpus_models, kernels_that_run

# A timed batch of runs lasts at least this long, so that the clock's own cost does not count.
BATCH_SECONDS = 0.002
MIN_PAIRS = 9
TRUST_CUSTOM = "--shape-inference-ignore-custom-operators"


def timed(model: LiteRt, runs: int) -> float:
    start = time.thread_time()
    for _ in range(runs):
        model.interpreter.invoke()
    return time.thread_time() - start


def latency_ratio(before: Path, after: Path, kernels: str, seconds: float) -> float:
    """The median of after / before over pairs of runs, which take turns at going first."""
    old, new = LiteRt(before, kernels), LiteRt(after, kernels)
    inputs = old.random_inputs()
    old(inputs)
    new(inputs)
    runs = math.ceil(BATCH_SECONDS / timed(old, 1))
    ratios: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(ratios) < MIN_PAIRS or time.perf_counter() < deadline:
        order = (old, new) if len(ratios) % 2 else (new, old)
        times = {model: timed(model, runs) for model in order}
        ratios.append(times[new] / times[old])
    return statistics.median(ratios)


def change(report: Any, key: str, unit: int = 1) -> str:
    old, new = (f"{math.ceil(report[side][key] / unit):,}" for side in ("before", "after"))
    return old if old == new else f"{old} → {new}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, default=corpus_models())
    parser.add_argument("--static", action="store_true", help="run ShapeInference first")
    parser.add_argument("--seconds", type=float, default=1, help="to time each pair of models")
    args = parser.parse_args()
    if not args.models:
        parser.error("name at least one model")

    print("| Model | Operators | File, KiB | Peak memory, KiB | Builtin | XNNPACK |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    unchanged, totals = [], {"before": 0, "after": 0}
    for model in args.models:
        with tempfile.TemporaryDirectory() as folder:
            work = Workspace(Path(folder))
            before = work.run(model, "ShapeInference", TRUST_CUSTOM) if args.static else model
            after = work.optimize(before, "--report", path := work.path(".json"))
            report = json.loads(path.read_text("utf-8"))
            for side in totals:
                totals[side] += report[side]["operators"]
            if report["before"]["operator_counts"] == report["after"]["operator_counts"]:
                unchanged.append(model.stem)
                continue
            cells = [model.stem, change(report, "operators"), change(report, "bytes", 1024)]
            cells.append(change(report, "peak_activation_bytes", 1024))
            first = kernels_that_run(before)
            for kernels, runs in (("builtin", first == "builtin"), ("xnnpack", first is not None)):
                cells.append(
                    f"{latency_ratio(before, after, kernels, args.seconds):.2f}" if runs else "–"
                )
            print("|", " | ".join(cells), "|", flush=True)
    print(f"\nOperators in all: {totals['before']:,} → {totals['after']:,}.")
    print(f"With the same operators as before: {', '.join(unchanged) or 'none'}.")


if __name__ == "__main__":
    main()
