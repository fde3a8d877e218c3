"""Asks Vela, Arm's compiler for the Ethos-U55, what it leaves to the CPU."""

import csv
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, Workspace, operators

TARGET = ROOT / "examples/ethos-u55.json"


@dataclass
class Compiled:
    on_cpu: Counter[str]
    cycles: float


def compile_with_vela(work: Workspace, model: Path) -> Compiled:
    folder = work.path(".vela")
    flags = ["--accelerator-config", "ethos-u55-256", "--output-dir", str(folder)]
    command = [sys.executable, "-m", "ethosu.vela", *flags, str(model)]
    subprocess.run(command, check=True, capture_output=True)
    on_cpu = operators(next(folder.glob("*.tflite")))
    del on_cpu["ethos-u"]
    with next(folder.glob("*summary*.csv")).open() as summary:
        return Compiled(on_cpu, float(next(csv.DictReader(summary))["cycles_total"]))


def refused_by_file(work: Workspace, model: Path) -> Counter[str]:
    """By the names that `operators` gives."""
    refused: Counter[str] = Counter()
    for entry in work.report(model, "--run", "", "--target", TARGET)["targets"][0]["refused"]:
        name = entry["operator"].removeprefix("tfl.")
        is_custom = name.startswith("custom.")
        refused[name.removeprefix("custom.") if is_custom else name.upper()] += entry["count"]
    return refused
