"""What --minimize-arena and --minimize-flash do to each model on TFLite Micro.

Prints the table of docs/arena.md. Run it as `./dev bench arena MODEL.tflite ... [--plot FILE.svg]`.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

from micro import arena_on_micro, isolated, run_on_micro, stored_inputs
from tflite_micro import runtime

from harness import Workspace, corpus_models

ARENA = 1 << 27
PAIRS = 7
# A timed batch of runs lasts at least this long.
BATCH_SECONDS = 0.01


def times(models: list[Path]) -> tuple[float, float]:
    """The first model's milliseconds, and the median ratio of the second's to them."""
    devices = [
        runtime.Interpreter.from_bytes(model.read_bytes(), arena_size=ARENA) for model in models
    ]
    inputs = stored_inputs(models[0])

    def timed(device: runtime.Interpreter) -> float:
        spent, runs = 0.0, 0
        while spent < BATCH_SECONDS:
            for index, array in enumerate(inputs):
                device.set_input(array, index)
            start = time.thread_time()
            device.invoke()
            spent, runs = spent + time.thread_time() - start, runs + 1
        return spent / runs

    pairs = [[timed(device) for device in devices] for _ in range(PAIRS)]
    return 1000 * statistics.median(old for old, _ in pairs), statistics.median(
        new / old for old, new in pairs
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, default=corpus_models())
    parser.add_argument("--plot", type=Path, help="draws the model that gains most")
    args = parser.parse_args()

    print("| Model | Arena, bytes | Saved | Flash, KiB | Multiplications, millions | Time, ms |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    savings: list[float] = []
    for model in args.models:
        if not run_on_micro(model, [stored_inputs(model)], ARENA):
            continue
        with tempfile.TemporaryDirectory() as folder:
            work = Workspace(Path(folder))
            report, plot = work.path(".json"), work.path(".svg")
            flags = ["--target=micro", "--minimize-arena", "--minimize-flash"]
            result = work.optimize(model, *flags, "--report", report, "--memory-plot", plot)
            old, new = ((arena_on_micro(each) or (0, 0))[0] for each in (model, result))
            savings.append(1 - new / old)
            if args.plot and savings[-1] == max(savings):
                args.plot.write_bytes(plot.read_bytes())
            before, after = (json.loads(report.read_text())[side] for side in ("before", "after"))
            first, ratio = isolated(times, [model, result]) or (0, 0)
        print(
            f"| {model.stem} | {old:,} → {new:,} | {savings[-1]:.0%} "
            f"| {before['bytes'] / 1024:,.0f} → {after['bytes'] / 1024:,.0f} "
            f"| {before['multiplications'] / 1e6:,.1f} → {after['multiplications'] / 1e6:,.1f} "
            f"| {first:,.2f} → {first * ratio:,.2f} |",
            flush=True,
        )
    if not savings:
        parser.error("name at least one model that runs on TFLite Micro")
    print(f"\nOver {len(savings)} models the median saving is {statistics.median(savings):.0%}.")


if __name__ == "__main__":
    main()
