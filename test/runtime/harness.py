"""Runs graft-opt, and judges what it writes on the real LiteRT interpreter.

Programs are looked for in the folder that GRAFT_BIN names, by default build/release/bin.
"""

import json
import os
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("GRAFT_BIN", ROOT / "build/release/bin")).resolve()
CORPUS = ROOT.parent / "shared/models"

KERNELS = {
    "reference": OpResolverType.BUILTIN_REF,
    "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "xnnpack": OpResolverType.AUTO,
}

Array = NDArray[Any]
Detail = dict[str, Any]
Shapes = Sequence[Sequence[int]]


def run_program(
    name: str, *args: object, status: int | None = 0, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Runs a program of the build, and expects `status` unless that is None."""
    command = [str(BIN / name), *map(str, args)]
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False, **options
    )
    assert status in (None, done.returncode), f"{command}: exit {done.returncode}\n{done.stderr}"
    return done


def graft_opt(
    *args: object, status: int | None = 0, **options: Any
) -> subprocess.CompletedProcess[str]:
    return run_program("graft-opt", *args, status=status, **options)


class Workspace:
    """Makes and rewrites models in one folder. Tests get one as the fixture `work`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = ""  # What the latest run wrote to standard error.
        self._files = 0

    def path(self, suffix: str) -> Path:
        """A name that is not taken yet."""
        self._files += 1
        return self.folder / f"{self._files}{suffix}"

    def source(self, text: str) -> Path:
        """A file in the text form. The header `graft 1 tflite` may be left out."""
        path = self.path(".graft")
        text = text.lstrip()
        path.write_text(text if text.startswith("graft ") else f"graft 1 tflite\n{text}", "utf-8")
        return path

    def model(self, text: str) -> Path:
        """A .tflite file made from the text form."""
        return self.run(self.source(text), "")

    def run(self, model: Path, passes: str, *flags: object, suffix: str = ".tflite") -> Path:
        return self._rewrite(model, suffix, "--run", passes, *flags)

    def optimize(self, model: Path, *flags: object, suffix: str = ".tflite") -> Path:
        return self._rewrite(model, suffix, "--optimize", *flags)

    def text(self, model: Path) -> str:
        """Any model in the text form."""
        return self.run(model, "", suffix=".graft").read_text("utf-8")

    def report(self, model: Path, *flags: object) -> Any:
        """What `--report` says of a run with these flags."""
        path = self.path(".json")
        self._rewrite(model, model.suffix, "--report", path, *flags)
        return json.loads(path.read_text("utf-8"))

    def _rewrite(self, model: Path, suffix: str, *flags: object) -> Path:
        output = self.path(suffix)
        self.log = graft_opt("--input", model, "--output", output, *flags).stderr
        return output


def corpus_models(kind: str = "tflite") -> list[Path]:
    """The real models of one format, to parametrize a test with. None if they are not at hand."""
    return sorted((CORPUS / kind).glob(f"*.{kind}"))


def unpack(model: Path) -> Any:
    """The file as LiteRT's own schema reads it: a `ModelT`."""
    return schema.ModelT.InitFromPackedBuf(model.read_bytes(), 0)


def operators(model: Path) -> Counter[str]:
    """How often each builtin ("CONV_2D") or custom code occurs, over all subgraphs."""
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    root = schema.Model.GetRootAs(model.read_bytes(), 0)
    kinds = [
        (code.CustomCode() or b"").decode()
        or names[max(code.BuiltinCode(), code.DeprecatedBuiltinCode())]
        for code in map(root.OperatorCodes, range(root.OperatorCodesLength()))
    ]
    return Counter(
        kinds[graph.Operators(i).OpcodeIndex()]
        for graph in map(root.Subgraphs, range(root.SubgraphsLength()))
        for i in range(graph.OperatorsLength())
    )


def random_array(shape: Sequence[int], dtype: Any, rng: np.random.Generator, run: int = 0) -> Array:
    """Even runs give noise, and odd ones a coarse picture, as noise saturates some classifiers."""
    dtype = np.dtype(dtype)
    if dtype.kind in "OSU":
        return np.full(tuple(shape), b"some words")
    if dtype.kind == "b" or (dtype.kind in "iu" and dtype.itemsize > 2):
        return np.asarray(rng.random(tuple(shape)) < 0.5).astype(dtype)  # Valid as an index.
    block = [-(-size // 6) if run % 2 and size else 1 for size in shape]
    unit = np.asarray(rng.random([-(-size // n) for size, n in zip(shape, block, strict=True)]))
    for axis, (size, n) in enumerate(zip(shape, block, strict=True)):
        unit = unit.take(np.arange(size) // n, axis)
    if dtype.kind in "iu":
        return np.asarray(np.floor(unit * 256**dtype.itemsize) + np.iinfo(dtype).min).astype(dtype)
    return np.asarray(2 * unit - 1).astype(dtype)


class LiteRt:
    """A model loaded into the interpreter. State lasts from call to call.

    LiteRT raises RuntimeError or ValueError for a model that it cannot load or run.
    """

    def __init__(
        self, model: Path, kernels: str = "builtin", shapes: Shapes = (), **options: Any
    ) -> None:
        self.interpreter = Interpreter(
            str(model), experimental_op_resolver_type=KERNELS[kernels], num_threads=1, **options
        )
        for detail, shape in zip(self.inputs, shapes, strict=False):
            if list(shape) != list(detail["shape"]):
                self.interpreter.resize_tensor_input(detail["index"], list(shape))
        self.interpreter.allocate_tensors()

    @property
    def inputs(self) -> list[Detail]:
        return list(self.interpreter.get_input_details())

    @property
    def outputs(self) -> list[Detail]:
        return list(self.interpreter.get_output_details())

    def random_inputs(self, seed: int = 0) -> list[Array]:
        rng = np.random.default_rng(seed)
        return [random_array(d["shape"], d["dtype"], rng, seed) for d in self.inputs]

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        for detail, data in zip(self.inputs, inputs, strict=True):
            self.interpreter.set_tensor(detail["index"], data)
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(detail["index"]) for detail in self.outputs]

    def interface(self) -> object:
        def describe(details: list[Detail]) -> list[object]:
            return [(d["name"], d["dtype"], d["quantization"]) for d in details]

        return describe(self.inputs), describe(self.outputs), self.interpreter.get_signature_list()


def kernels_that_run(model: Path, shapes: Shapes = ()) -> str | None:
    """Gives "builtin", or "xnnpack" for a custom operator that only it has, or None."""
    for kernels in ("builtin", "xnnpack"):
        try:
            runner = LiteRt(model, kernels, shapes)
            runner(runner.random_inputs())
        except (RuntimeError, ValueError):
            continue
        return kernels
    return None


def assert_close(got: Array, want: Array, relative: float = 0, what: str = "") -> None:
    """Floats may be off by `relative` times the largest finite one. All else must be equal."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape), (
        f"{what}: {want.dtype}{want.shape} became {got.dtype}{got.shape}"
    )
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want, err_msg=what)
        return
    largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
    np.testing.assert_allclose(got, want, rtol=0, atol=relative * largest, err_msg=what)


def _paired_outputs(old: LiteRt, new: LiteRt, runs: int) -> Iterator[tuple[str, Array, Array]]:
    for seed in range(runs):
        inputs = old.random_inputs(seed)
        for detail, want, got in zip(old.outputs, old(inputs), new(inputs), strict=True):
            yield f"output {detail['name']}, run {seed}", want, got
    signatures = old.interpreter.get_signature_list()
    for key in signatures if len(signatures) > 1 else ():
        first, second = (model.interpreter.get_signature_runner(key) for model in (old, new))
        rng = np.random.default_rng(0)
        details = first.get_input_details()
        named = {name: random_array(d["shape"], d["dtype"], rng) for name, d in details.items()}
        results = second(**named)
        for name, want in first(**named).items():
            yield f"signature {key}, output {name}", want, results[name]


def assert_same(
    before: Path,
    after: Path,
    *,
    relative: float = 0,
    kernels: str = "builtin",
    shapes: Shapes = (),
    runs: int = 2,
) -> None:
    """Both models have one interface, and give the same outputs on seeded inputs.

    By default that means the same bits. 1e-4 for `relative` allows for float rounding.
    """
    old, new = LiteRt(before, kernels, shapes), LiteRt(after, kernels, shapes)
    assert new.interface() == old.interface(), f"{old.interface()} became {new.interface()}"
    for what, want, got in _paired_outputs(old, new, runs):
        assert_close(got, want, relative, what)
