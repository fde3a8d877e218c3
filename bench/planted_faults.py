"""Takes each guard of some built-in rules away in turn, and asks the checker to notice.

Usage: ./dev bench planted_faults [RULE...]. A guard is each clause of a condition under which a
callback declines, and each `where` of a pattern. A check for null is none: without it the callback
is no valid C++. A copy of the sources is built once, with a switch on every guard.
"""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT

# Some from each family.
RULES = """
    RemoveNeutralOperand RemoveUnitReduction ResolveConstantSelect SkipSoftmaxBeforeArgMax
    RemoveIdentityGather RemoveIdentityResampling RemoveIdentityReshape AbsorbReshapeIntoReduction
    TransposeToReshape FoldTransposeIntoMatMul MergeGathers RejoinPieces MergePads MergeCasts
    RemoveIdleClamp MergeAffineChain RecognizeLeakyRelu RecognizeLogSoftmax FoldAffineAfterLinear
    FoldPreActivationScale
""".split()  # noqa: SIM905
# Guards without which the rule is still right on the evaluator, so that there is nothing to find.
OTHER_PURPOSES = {
    "chain.size() == 1": "it saves no operator",
    "!p.is_identity() &&": "the same transpose would be built again",
    '"all 0 or about 1"': "a quick test before the exact one",
    "!IsNormal(match[a])": "XNNPACK does not take such a slope",
    "IsFloat(between) &&": "C++ leaves such a cast undefined",
    "(kind <= Reduce::kProduct &&": "quantized kernels may round even one element",
    "axes.empty()": "runtimes need not agree on reducing no axis",
    "std::ranges::max(both.indices)": "only a file that states a false shape has such an index",
    "p.rank() < 2": "only an invalid model has such an operand",
}
COPY = ROOT / "build/planted"
SWITCH = """
#include <cstdlib>
#ifndef GRAFT_PLANTED
#define GRAFT_PLANTED
inline bool Planted(int guard) {
  static const int planted = std::atoi(std::getenv("GRAFT_PLANTED"));
  return guard == planted;
}
template <typename Test>
auto OrPlanted(int guard, Test test) {
  return [=](auto x) -> decltype(bool(test(x))) { return Planted(guard) || test(x); };
}
#endif
"""


@dataclass
class Guard:
    rule: str
    text: str


def split(code: str, separator: str) -> tuple[list[str], int]:
    """The parts of `code` before its first unmatched bracket, and the position of that."""
    parts: list[str] = []
    depth = start = 0
    for token in re.finditer(rf'"[^"]*"|//.*|[][(){{}}]|{re.escape(separator)}', code):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth < 0:
            return [*parts, code[start : token.start()]], token.start()
        if depth == 0 and token[0] == separator:
            parts.append(code[start : token.start()])
            start = token.end()
    raise ValueError("the brackets do not match")


def plant(rule: str, body: str, guards: list[Guard]) -> str:
    def number(text: str) -> int:
        guards.append(Guard(rule, " ".join(text.split())))
        return len(guards)

    def switched(clause: str) -> str:
        name = re.fullmatch(r"\s*!(\w+)\s*", clause)
        is_null_check = name and re.search(rf"\*{name[1]}\b|\b{name[1]}->", body)
        return clause if is_null_check else f"(!Planted({number(clause)}) && ({clause}))"

    for start in reversed(list(re.finditer(r"\bif \(|\.where\(", body))):
        head, rest = body[: start.end()], body[start.end() :]
        if start[0] == ".where(":
            (what, test), end = split(rest, ",")
            body = f"{head}{what}, OrPlanted({number(what)}, {test}){rest[end:]}"
            continue
        clauses, end = split(rest, "||")
        if re.match(r"\)[\s{]*return Decline", rest[end:]):
            if len(split(rest, "?")[0]) > 1:
                clauses = [rest[:end]]
            body = head + " || ".join(map(switched, clauses)) + rest[end:]
    return body


def build(rules: list[str]) -> list[Guard]:
    for name in ("cmake", "include", "lib", "patterns"):
        shutil.copytree(ROOT / name, COPY / name, dirs_exist_ok=True)
    for name in ("CMakeLists.txt", "CMakePresets.json", "LICENSE"):
        shutil.copy2(ROOT / name, COPY)
    guards: list[Guard] = []
    pattern = re.compile(rf"^Rule ({'|'.join(rules)})\(\) {{$.*?^}}$", re.MULTILINE | re.DOTALL)
    for file in sorted(COPY.glob("patterns/*/*.cc")):
        text, count = pattern.subn(lambda m: plant(m[1], m[0], guards), file.read_text("utf-8"))
        if count:
            file.write_text(SWITCH + text, "utf-8")
    flags = ["-DGRAFT_BUILD_TESTS=OFF", "-DGRAFT_BUILD_BENCHMARKS=OFF", "--log-level=WARNING"]
    for command in (
        ["--preset", "release", *flags],
        ["--build", "build/release", "-t", "graft-opt"],
    ):
        subprocess.run(["cmake", *command], cwd=COPY, check=True, stdout=sys.stderr)
    return guards


def check(guard: int, *flags: str) -> subprocess.CompletedProcess[str]:
    command: list[str | Path] = [COPY / "build/release/bin/graft-opt", "--check-rules", *flags]
    environment = os.environ | {"GRAFT_PLANTED": str(guard)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def main() -> None:
    guards = build(sys.argv[1:] or RULES)
    if (intact := check(0, "--run", ",".join({guard.rule for guard in guards}))).returncode:
        sys.exit(f"The rules must pass with all their guards:\n{intact.stdout}{intact.stderr}")

    def is_found(index: int) -> bool:
        return " is wrong" in check(index + 1, "--run", guards[index].rule).stdout

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = list(pool.map(is_found, range(len(guards))))
    counts: Counter[str] = Counter()
    for guard, was_found in zip(guards, found, strict=True):
        purposes = [why for start, why in OTHER_PURPOSES.items() if guard.text.startswith(start)]
        outcome = "found" if was_found else "harmless" if purposes else "missed"
        counts[outcome] += 1
        print(f"{outcome:9}{guard.rule}: {guard.text}", *(f"({why})" for why in purposes))
    summary = ", ".join(f"{counts[each]} {each}" for each in ("found", "missed", "harmless"))
    print(f"{len(guards)} guards of {len({guard.rule for guard in guards})} rules: {summary}")


if __name__ == "__main__":
    main()
