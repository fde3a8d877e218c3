"""What Vela makes of each model for an Ethos-U55: as it is, optimized, and legalized too.

Prints the table of docs/toolchains.md. Run it as `./dev bench ethos MODEL.tflite ...`.
"""

import argparse
import tempfile
from pathlib import Path

from vela_judge import compile_three_ways, integer_models

from harness import Workspace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, default=integer_models())
    models = parser.parse_args().models
    if not models:
        parser.error("name at least one model")

    print("| Model | On the CPU | Thousands of cycles | `--optimize` | With `--legalize` |")
    print("| --- | ---: | ---: | ---: | ---: |")
    operators = disputed = 0
    for model in models:
        with tempfile.TemporaryDirectory() as folder:
            ways = compile_three_ways(Workspace(Path(folder)), model)
        operators += ways[0].operators
        disputed += ways[0].disputed.total()
        first, last = ways[0].on_cpu.total(), ways[-1].on_cpu.total()
        cells = [model.stem, f"{first}" if first == last else f"{first} → {last}"]
        cells += [f"{way.cycles / 1000:,.0f}" for way in ways]
        print("|", " | ".join(cells), "|", flush=True)
    print(f"\nThe target file and Vela disagree on {disputed} of {operators:,} operators.")


if __name__ == "__main__":
    main()
