"""What the sources may name and include."""

import re

import pytest

from harness import ROOT

NEUTRAL = ["ir", "pattern", "rewrite", "pass", "eval", "meaning", "memory", "check", "support"]
FOLDERS = [f"{top}/{name}" for top in ("lib", "include/graft") for name in NEUTRAL]
DIALECTS = re.compile(r"tflite|onnx|\btfl\b|litert|relay(?!out)|\bq?nn\.", re.IGNORECASE)


def lines_in(*folders):
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file()]
    assert files
    for file in files:
        for line in file.read_text("utf-8").splitlines():
            yield file.name, line


def test_nothing_below_the_dialects_names_one():
    naming = [each for each in lines_in(*FOLDERS, "patterns/generic") if DIALECTS.search(each[1])]
    # The preset RewriteOptions::Relay() is released.
    assert [each for each in naming if "Relay()" not in each[1]] == []


@pytest.mark.parametrize("dialect", ["tflite", "onnx", "relay"])
def test_the_tool_calls_a_dialect_in_one_file(dialect):
    uses = re.compile(rf"\b{dialect}::|graft/{dialect}/")
    callers = {name for name, line in lines_in("lib/tool") if uses.search(line)}
    assert callers - {"CMakeLists.txt"} == {"built_in.cc"}


def test_patterns_use_only_what_users_can():
    assert [each for each in lines_in("patterns") if re.search(r'"lib/|internal::', each[1])] == []
