"""Asks Vela, Arm's compiler for the Ethos-U55, what it leaves to the CPU."""

import csv
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, Workspace, corpus_models, operators

TARGET = ROOT / "examples/ethos-u55.json"


@dataclass
class Compiled:
    operators: int
    on_cpu: Counter[str]
    # What only Vela, or only the target file, leaves to the CPU.
    disputed: Counter[str]
    cycles: float


def integer_models() -> list[Path]:
    return [path for path in corpus_models() if re.search("int8|int16|kws", path.name)]


def compile_with_vela(work: Workspace, model: Path) -> Compiled:
    folder = work.path(".vela")
    flags = ["--accelerator-config", "ethos-u55-256", "--output-dir", str(folder)]
    command = [sys.executable, "-m", "ethosu.vela", *flags, str(model)]
    subprocess.run(command, check=True, capture_output=True)
    on_cpu = operators(next(folder.glob("*.tflite")))
    del on_cpu["ethos-u"]
    with next(folder.glob("*summary*.csv")).open() as summary:
        cycles = float(next(csv.DictReader(summary))["cycles_total"])
    refused = refused_by_file(work, model)
    return Compiled(
        operators(model).total(), on_cpu, (on_cpu - refused) + (refused - on_cpu), cycles
    )


def compile_three_ways(work: Workspace, model: Path) -> list[Compiled]:
    """As it is, after --optimize, and after --optimize --legalize."""
    files = [model, work.optimize(model), work.optimize(model, "--legalize", "--target", TARGET)]
    by_content = {file.read_bytes(): file for file in files}
    compiled = {data: compile_with_vela(work, file) for data, file in by_content.items()}
    return [compiled[file.read_bytes()] for file in files]


def refused_by_file(work: Workspace, model: Path) -> Counter[str]:
    """By the names that `operators` gives."""
    refused: Counter[str] = Counter()
    for entry in work.report(model, "--run", "", "--target", TARGET)["targets"][0]["refused"]:
        name = entry["operator"].removeprefix("tfl.")
        is_custom = name.startswith("custom.")
        refused[name.removeprefix("custom.") if is_custom else name.upper()] += entry["count"]
    return refused
