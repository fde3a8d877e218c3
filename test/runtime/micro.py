"""TFLite Micro as a judge. Its kernels may abort, so it runs in a child process."""

import os
import re
import resource
import tempfile
from collections.abc import Callable, Sequence
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_micro import runtime

from harness import Array, assert_close, random_array

Result = TypeVar("Result")
Runs = Sequence[Sequence[Array]]
SECONDS = 60
DTYPES = {2: "i4", 3: "u1", 4: "i8", 6: "?", 7: "i2", 9: "i1"}  # By the schema's codes.


def _serve(pipe: Connection) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send(function(*arguments))
        except (RuntimeError, ValueError, MemoryError):
            pipe.send(None)


class Sandbox:
    """Calls functions in a child process, which is replaced when it dies."""

    def __init__(self) -> None:
        self._child: Any = None

    def __call__(self, function: Callable[..., Result], *arguments: object) -> Result | None:
        """Nothing if the call raises a runtime's error, crashes or hangs."""
        if self._child is None:
            # A plain fork would hold the pipes of this process's other children open.
            context = get_context("forkserver")
            context.set_forkserver_preload([__name__])
            self._pipe, theirs = context.Pipe()
            self._child = context.Process(target=_serve, args=(theirs,), daemon=True)
            self._child.start()
            theirs.close()
        try:
            self._pipe.send((function, arguments))
            if self._pipe.poll(SECONDS):
                result: Result | None = self._pipe.recv()
                return result
        except (EOFError, ConnectionError):
            pass
        self.reset()
        return None

    def reset(self) -> None:
        """A kernel that went wrong may have damaged the child without ending it."""
        if self._child is not None:
            self._child.kill()
            self._child.join()
        self._child = None


isolated = Sandbox()


def _run(model: Path, runs: Runs, arena: int) -> list[list[Array]]:
    data = model.read_bytes()
    device = runtime.Interpreter.from_bytes(data, arena_size=arena)
    count = schema.Model.GetRootAs(data, 0).Subgraphs(0).OutputsLength()
    results = []
    for inputs in runs:
        for index, array in enumerate(inputs):
            device.set_input(array, index)
        device.invoke()
        results.append([device.get_output(index) for index in range(count)])
    return results


def run_on_micro(model: Path, runs: Runs, arena: int = 1 << 20) -> list[list[Array]] | None:
    """The outputs of each run in turn, or nothing if Micro refuses the model."""
    return isolated(_run, model, runs, arena)


def _arena(model: Path) -> tuple[int, int]:
    device = runtime.Interpreter.from_bytes(model.read_bytes(), arena_size=1 << 27)
    with tempfile.TemporaryFile("w+") as log:
        os.dup2(log.fileno(), 2)
        device.print_allocations()
        log.seek(0)
        total, head = re.findall(r"allocation (?:total|head) (\d+)", log.read())
    return int(total), int(head)


def arena_on_micro(model: Path) -> tuple[int, int] | None:
    """The total and the head, as the runtime reports them."""
    return isolated(_arena, model)


def stored_inputs(model: Path, seed: int = 0) -> list[Array]:
    """Seeded inputs of the shapes that the file states, for a model that LiteRT need not load."""
    main = schema.Model.GetRootAs(model.read_bytes(), 0).Subgraphs(0)
    tensors = [main.Tensors(main.Inputs(i)) for i in range(main.InputsLength())]
    rng = np.random.default_rng(seed)
    return [
        random_array(
            [t.Shape(i) for i in range(t.ShapeLength())], DTYPES.get(t.Type(), "f4"), rng, seed
        )
        for t in tensors
    ]


def assert_same_on_micro(
    before: Path,
    after: Path,
    *,
    seeds: Sequence[int] = (0, 1),
    relative: float = 0,
    arena: int = 1 << 20,
) -> bool:
    """Says whether `before` runs there. If it does, `after` must give the same outputs."""
    runs = [stored_inputs(before, seed) for seed in seeds]
    old = run_on_micro(before, runs, arena)
    if old is None:
        return False
    new = run_on_micro(after, runs, 2 * arena)
    assert new is not None, "TFLite Micro ran the model, and refuses the result"
    for wanted, found in zip(old, new, strict=True):
        for want, got in zip(wanted, found, strict=True):
            assert_close(got, want, relative, "on TFLite Micro")
    return True
