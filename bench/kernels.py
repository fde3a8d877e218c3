"""Times the evaluator and LiteRT's reference kernels on the same models, on one thread.

Usage: ./dev bench kernels [MODEL...]. Without models it takes the MobileNets of the corpus.
The evaluator's time includes passing inputs and outputs through a pipe.
"""

import sys
import timeit
from functools import partial
from pathlib import Path

from evaluator import Evaluator

from harness import LiteRt, corpus_models

ROUNDS = 9


def main() -> None:
    models = [Path(name).resolve() for name in sys.argv[1:]]
    models = models or [m for m in corpus_models() if "mobilenet" in m.stem and "ssd" not in m.stem]
    if not models:
        sys.exit("Name the .tflite models to time.")
    print("| Model | Reference kernels (ms) | Evaluator (ms) | Speedup |")
    print("| --- | --- | --- | --- |")
    with Evaluator() as evaluator:
        for model in models:
            reference = LiteRt(model, "reference")
            evaluator.load(model)
            inputs = reference.random_inputs(1)
            # They take turns, so that other load on the machine meets both alike.
            runs = [partial(reference, inputs), partial(evaluator, inputs)]
            times = [[timeit.timeit(run, number=1) for run in runs] for _ in range(ROUNDS)]
            theirs, ours = (1000 * min(column) for column in zip(*times, strict=True))
            print(f"| {model.stem} | {theirs:.1f} | {ours:.1f} | {theirs / ours:.1f}x |")


if __name__ == "__main__":
    main()
