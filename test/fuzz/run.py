"""Runs the fuzzers, one after the other. `./dev fuzz` builds them and starts this.

What they learn stays in build/fuzz/corpus. An input that shows a fault goes to build/fuzz/faults;
once the fault is fixed, a small one belongs in test/fuzz/cases.
"""

import argparse
import io
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from harness import ROOT, graft_opt

BUILD = ROOT / "build/fuzz"
ENDINGS = {
    "tflite": ".tflite",
    "onnx": ".onnx",
    "text": ".graft",
    "relay": ".relay",
    "params": ".params",
}


def seed(target: str, corpus: Path) -> None:
    """Fills the corpus with the project's own models."""
    corpus.mkdir(parents=True, exist_ok=True)
    sources = sorted(path for folder in ("test", "examples") for path in (ROOT / folder).rglob("*"))
    for number, path in enumerate(sources):
        if path.suffix == ENDINGS[target]:
            shutil.copy(path, corpus / f"seed{number}")
        if target in ("tflite", "onnx") and path.suffix == ".graft":
            model = corpus / f"seed{number}.{target}"
            graft_opt("--input", path, "--output", model, "--run", "", status=None)
    for model in list(corpus.glob("*.tflite"))[:1]:
        zipped = io.BytesIO(model.read_bytes())
        with zipfile.ZipFile(zipped, "a") as archive:
            archive.writestr(zipfile.ZipInfo("labels.txt"), "cat")
        (corpus / "zipped").write_bytes(zipped.getvalue())


def dictionary(target: str) -> Path:
    """The names that a dialect's source spells out, which a fuzzer would take long to guess."""
    dialects = {"text": ["ir", "tflite", "onnx", "relay"], "onnx": ["onnx"], "relay": ["relay"]}
    folders = dialects.get(target, [])
    text = "".join(
        path.read_text() for name in folders for path in (ROOT / "lib" / name).rglob("*.cc")
    )
    words = {"TFL3", *re.findall(r'"([\w.]{2,40})"', text)}
    path = BUILD / f"{target}.dict"
    path.write_text("".join(f'"{word}"\n' for word in sorted(words)))
    return path


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__, allow_abbrev=False)
    parser.add_argument("--seconds", type=int, default=900, help="for each target")
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(ENDINGS)}; by default all")
    args, for_libfuzzer = parser.parse_known_args()
    if unknown := set(args.targets) - set(ENDINGS):
        parser.error(f"there is no target {', '.join(unknown)}")
    (BUILD / "faults").mkdir(exist_ok=True)
    failed = []
    for target in args.targets or ENDINGS:
        corpus = BUILD / "corpus" / target
        seed(target, corpus)
        command = [
            f"{BUILD}/bin/fuzz_{target}",
            f"-max_total_time={args.seconds}",
            f"-dict={dictionary(target)}",
            f"-artifact_prefix={BUILD}/faults/{target}-",
            *("-max_len=8192", "-timeout=60", "-rss_limit_mb=4096", *for_libfuzzer, str(corpus)),
        ]
        if subprocess.run(command, check=False).returncode != 0:
            failed.append(target)
    print(f"faults in: {', '.join(failed)}" if failed else "no faults")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
