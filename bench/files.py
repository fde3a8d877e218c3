"""Times graft-opt as a whole process: ./dev bench files [--gigabytes N] [MODEL ...]

It measures reading and writing in memory, then `--optimize` on each model given, and then on a
generated model of 2.5 GB against copying that file and syncing it.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_files import add_metadata, opcode, pack, table

from harness import BIN, ROOT, LiteRt, operators

WIDTH = 4096
LAYER_BYTES = WIDTH * WIDTH * 4
FIRST_WEIGHTS = 1 << 20  # The flatbuffer ends well before this offset.


def optimize(model: Path, output: Path) -> list[str]:
    return [str(BIN / "graft-opt"), "--input", str(model), "--output", str(output), "--optimize"]


def seconds(*commands: list[str]) -> float:
    start = time.perf_counter()
    for command in commands:
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def peak_heap_megabytes(command: list[str]) -> float:
    """Resident memory that is not a mapped file, sampled every millisecond."""
    peak = 0
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"RssAnon:\s*(\d+)", status))])
            time.sleep(0.001)
    return peak * 1024 / 1e6


def generate(path: Path, layers: int) -> None:
    """Dense layers with an unfused RELU each, and their weights after the flatbuffer."""
    graph = table("SubGraph", tensors=[], operators=[], inputs=[0], outputs=[3 * layers])
    codes = [opcode("FULLY_CONNECTED"), opcode("RELU")]
    buffers = [table("Buffer")]
    graph.tensors.append(table("Tensor", name=b"x", shape=[1, WIDTH]))
    for i in range(layers):
        buffers.append(table("Buffer", offset=FIRST_WEIGHTS + i * LAYER_BYTES, size=LAYER_BYTES))
        graph.tensors += [
            table("Tensor", name=b"weights%d" % i, shape=[WIDTH, WIDTH], buffer=i + 1),
            table("Tensor", name=b"dense%d" % i, shape=[1, WIDTH]),
            table("Tensor", name=b"relu%d" % i, shape=[1, WIDTH]),
        ]
        dense = table("Operator", inputs=[3 * i, 3 * i + 1, -1], outputs=[3 * i + 2])
        dense.builtinOptionsType = schema.BuiltinOptions.FullyConnectedOptions
        dense.builtinOptions = table("FullyConnectedOptions")
        relu = table("Operator", opcodeIndex=1, inputs=[3 * i + 2], outputs=[3 * i + 3])
        graph.operators += [dense, relu]
    model = table("Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers)
    add_metadata(model, "buffer_location", b"outside flatbuffers")
    # This spread keeps the activations from dying out or overflowing.
    weights = np.random.default_rng(0).standard_normal(WIDTH * WIDTH, np.float32)
    weights *= (2 / WIDTH) ** 0.5
    with path.open("wb") as file:
        file.write(pack(model).ljust(FIRST_WEIGHTS, b"\0"))
        for i in range(layers):
            file.write(np.roll(weights, 7919 * i).tobytes())
    subprocess.run(["sync", path], check=True)


def verdict(name: str, measured: float, target: float) -> None:
    print(
        f"{name} measured={measured:.2f} target={target} {'ok' if measured <= target else 'short'}"
    )


def large_model(folder: Path, gigabytes: float) -> None:
    model, output = folder / "large.tflite", folder / "large_optimized.tflite"
    generate(model, max(round(gigabytes * 1e9 / LAYER_BYTES), 1))
    copy = (["cp", "--reflink=never", str(model), str(output)], ["sync", str(output)])
    copying, optimizing = [], []
    for _ in range(3):
        copying.append(seconds(*copy))
        output.unlink()
        optimizing.append(seconds(optimize(model, output)))
        output.unlink()
    heap = peak_heap_megabytes(optimize(model, output))
    copied, optimized = statistics.median(copying), statistics.median(optimizing)
    print(f"{model.stat().st_size / 1e9:.2f} GB: copy {copied:.2f} s, optimize {optimized:.2f} s")
    inputs = [np.random.default_rng(1).standard_normal((1, WIDTH), np.float32)]
    (before,), (after,) = (LiteRt(path)(inputs) for path in (model, output))
    if not (before.any() and np.isfinite(before).all() and np.array_equal(before, after)):
        sys.exit("on LiteRT the result does not give the same outputs")
    print("LiteRT loads the result, and gives the same bits")
    verdict("large_model_time_over_copy", optimized / copied, 1.5)
    verdict("large_model_heap_megabytes", heap, 100)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench files", description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL")
    parser.add_argument("--gigabytes", type=float, default=2.5, help="0 leaves that model out")
    args = parser.parse_args()
    subprocess.run([BIN / "model_io_bench"], check=True)
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        for model in args.models:
            command = optimize(model, Path(folder) / "out.tflite")
            median = statistics.median(seconds(command) for _ in range(21))
            print(f"{model.name}: {operators(model).total()} operators, {median * 1e3:.1f} ms")
        if args.gigabytes > 0:
            large_model(Path(folder), args.gigabytes)


if __name__ == "__main__":
    main()
