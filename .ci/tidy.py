#!/usr/bin/env python3
"""Runs clang-tidy on the sources of a build, and remembers which were clean.

A verdict is keyed by the content of the source and of the project's headers that it includes, its
flags, and the version and settings of clang-tidy. Paths do not count, so clones share the cache.

Nearly all of clang-tidy's time goes into the standard library and Abseil, so sources with the same
flags are checked several at a time, as one translation unit. Those that clash are then kept apart.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parents[1]
CONFIG = ROOT / ".clang-tidy"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "graft/tidy"
BATCH_SIZE = 12

INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
FINDING = re.compile(r"^(/.+?):\d+:\d+: (?:error|warning): .*\[([^],]+)[^]]*\]$", re.MULTILINE)
# What these find in a batch may come from putting the sources together.
BATCH_SENSITIVE = ("clang-diagnostic-", "misc-no-recursion", "bugprone-exception-escape")


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...]
    verdict: Path  # Exists if the source was clean.


def parsing_flags(command: str) -> tuple[str, ...]:
    """The flags that decide how a source is parsed."""
    joined = shlex.split(command.replace(" -isystem ", " -isystem"))
    return tuple(flag for flag in joined if flag.startswith(("-D", "-I", "-isystem", "-std=")))


@cache
def read(path: Path) -> str:
    return path.read_text("utf-8")


def with_headers(source: Path, flags: tuple[str, ...]) -> list[Path]:
    folders = [Path(re.sub("^-(I|isystem)", "", f)) for f in flags if f.startswith(("-I", "-is"))]
    files = [source]
    for file in files:
        for name in INCLUDE.findall(read(file)):
            candidates = (folder / name for folder in (file.parent, *folders))
            header = next((path.resolve() for path in candidates if path.is_file()), None)
            if header and header not in files:
                files.append(header)
    return files


def compiled_files(build: Path) -> Iterator[tuple[Path, str]]:
    """Each source with its command. A unity file stands for the sources that it includes."""
    for entry in json.loads(read(build / "compile_commands.json")):
        path = Path(entry["file"]).resolve()
        names = INCLUDE.findall(read(path)) if path.parent.name == "Unity" else [path]
        yield from ((Path(name).resolve(), entry["command"]) for name in names)


def find_sources(build: Path, wanted: list[Path]) -> list[Source]:
    version = subprocess.check_output([TIDY, "--version"], text=True).splitlines()[0]
    sources = {}
    for path, command in compiled_files(build):
        is_foreign = path.is_relative_to(build) or "site-packages" in path.parts
        if is_foreign or (wanted and not any(map(path.is_relative_to, wanted))):
            continue
        flags = parsing_flags(command)
        macros = [flag for flag in flags if flag.startswith(("-D", "-std="))]
        contents = map(read, [CONFIG, *with_headers(path, flags)])
        key = hashlib.sha256(json.dumps([version, macros, *contents]).encode()).hexdigest()
        sources[path] = Source(path, flags, CACHE / key)
    return [sources[path] for path in sorted(sources)]


def run_tidy(batch: list[Source]) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as unit:
        unit.writelines(f'#include "{source.path}"  // NOLINT\n' for source in batch)
        unit.flush()
        options = ["--quiet", f"--config-file={CONFIG}", "--header-filter=.*"]
        command = [TIDY, *options, unit.name, "--", *batch[0].flags]
        return subprocess.run(command, capture_output=True, text=True, check=False)


def check(batch: list[Source]) -> bool:
    """Prints the findings, and says whether there were none."""
    done = run_tidy(batch)
    findings = [(Path(path).resolve(), name) for path, name in FINDING.findall(done.stdout)]
    doubtful = {path for path, name in findings if name.startswith(BATCH_SENSITIVE)}
    if doubtful and len(batch) > 1:
        apart = [source for source in batch if source.path in doubtful]
        if len(apart) in (0, len(batch)):
            apart = batch[::2]
        return check(apart) & check([source for source in batch if source not in apart])

    blamed = {path for path, _ in findings}
    if done.returncode == 0 or (blamed and blamed <= {source.path for source in batch}):
        for source in batch:
            if source.path not in blamed:
                source.verdict.touch()
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def batches(sources: list[Source]) -> list[list[Source]]:
    groups: dict[object, list[Source]] = defaultdict(list)
    for source in sources:
        is_program = re.search(r"^int main\(|^BENCHMARK_MAIN", read(source.path), re.MULTILINE)
        groups[source.path if is_program else source.flags].append(source)
    cut = [g[i : i + BATCH_SIZE] for g in groups.values() for i in range(0, len(g), BATCH_SIZE)]
    return sorted(cut, key=len, reverse=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder, with its generated headers made")
    parser.add_argument("files", type=Path, nargs="*", help="sources or folders; by default all")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()

    sources = find_sources(args.build.resolve(), [path.resolve() for path in args.files])
    if not sources:
        parser.error("the build compiles no such source")
    CACHE.mkdir(parents=True, exist_ok=True)
    stale = [source for source in sources if not source.verdict.exists()]
    with ThreadPoolExecutor(args.jobs) as pool:
        clean = all(list(pool.map(check, batches(stale))))
    verdict = "clean" if clean else "not clean"
    print(f"clang-tidy: {len(sources)} sources, {len(sources) - len(stale)} cached: {verdict}")
    return 0 if clean else 1


if __name__ == "__main__":
    sys.exit(main())
