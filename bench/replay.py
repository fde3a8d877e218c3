"""Builds examples/mlir against an installed Graft, and runs it. Prints a table of the manual."""

import subprocess
import sys

from harness import BIN, ROOT


def main() -> None:
    folder = ROOT / "build/replay"
    flags = [f"-DCMAKE_PREFIX_PATH={folder / 'graft'}", "-DCMAKE_BUILD_TYPE=Release"]
    for arguments in (
        ["--install", str(BIN.parent), "--prefix", str(folder / "graft")],
        ["-S", str(ROOT / "examples/mlir"), "-B", str(folder), "-G", "Ninja", *flags],
    ):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", folder], check=True, stdout=sys.stderr)
    subprocess.run([folder / "replay"], check=True)


if __name__ == "__main__":
    main()
