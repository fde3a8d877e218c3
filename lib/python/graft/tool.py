"""The command line, `graft-opt`, where `--plugin` also takes a Python file."""

import argparse
import os
import runpy
import signal
import sys
from dataclasses import dataclass, field
from typing import Any

from graft import _core
from graft._core import Pass, Rule, Target

__all__ = ["Setup", "main"]


@dataclass
class Setup:
    """What plug-ins add to the tool. A plug-in's function `setup` gets it."""

    passes: list[Pass] = field(default_factory=list)
    optimize: list[str] = field(default_factory=list)
    """The names of passes for `--optimize` to run after its own."""
    targets: list[Target] = field(default_factory=list)
    ops: list[str] = field(default_factory=list)
    """The names of custom operators, so that patterns can match them."""


class _NothingToLoadError(Exception):
    pass


def _load_plugin(path: str, setup: Setup) -> None:
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    names = runpy.run_path(path, run_name="graft_plugin")
    if callable(names.get("setup")):
        names["setup"](setup)
        return

    def every(kind: type) -> list[Any]:
        items = (x for y in names.values() for x in (y if isinstance(y, list | tuple) else [y]))
        return list({id(x): x for x in items if isinstance(x, kind)}.values())

    passes = every(Pass) or [Pass(rule.name, [rule]) for rule in every(Rule)]
    if not passes and not every(Target):
        raise _NothingToLoadError("it has no Pass, Rule or Target, and no function setup()")
    setup.passes += passes
    setup.targets += every(Target)


def main() -> int:
    """Runs the tool on the program's arguments, and gives its exit status."""
    program = os.path.basename(sys.argv[0])
    parser = argparse.ArgumentParser(program, add_help=False, allow_abbrev=False)
    parser.add_argument("--plugin", action="append", default=[])
    flags, arguments = parser.parse_known_args()
    setup = Setup()
    for path in dict.fromkeys(flags.plugin):
        try:
            if not path.endswith(".py"):
                raise _NothingToLoadError("this build of the tool loads only Python files")
            if not os.path.isfile(path):
                raise _NothingToLoadError("there is no such file")
            _load_plugin(path, setup)
        except _NothingToLoadError as error:
            print(f"{program}: the plug-in {path}: {error}", file=sys.stderr)
            return 2
    idle = [each.name for each in setup.passes if each.name not in setup.optimize]
    if (
        idle
        and "--optimize" in arguments
        and not any(x.split("=")[0] == "--run" for x in arguments)
    ):
        print(f"note: to run the plug-ins' passes too, add --run {','.join(idle)}", file=sys.stderr)
    # The tool handles signals as a native program does, and finds the runtimes of this environment.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    sys.stdout.flush()
    argv = [os.fsencode(each) for each in (program, *arguments)]
    return _core.run_tool(argv, setup.ops, setup.passes, setup.optimize, setup.targets)
