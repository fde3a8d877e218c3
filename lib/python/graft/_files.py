"""Reading models."""

import os
from pathlib import Path

from graft import _core
from graft._error import Error

Source = str | os.PathLike[str] | bytes | bytearray | memoryview


def _content_and_path(source: Source) -> tuple[bytes, str]:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), ""
    if isinstance(source, str) and set(source) & set("\n({") and not os.path.exists(source):
        return source.encode(), ""
    # A mapping would not survive an exporter that writes the same file again.
    return Path(source).read_bytes(), os.path.abspath(source)


def load(
    source: Source, *, params: Source | None = None, registry: _core.Registry | None = None
) -> _core.Module:
    """Reads a model from a path, from bytes or from text. Its content tells the format.

    `params` is a TVM parameter file for Relay text. `registry` makes custom operators known.
    """
    content, path = _content_and_path(source)
    weights = None if params is None else _content_and_path(params)[0]
    try:
        return _core.read(content, path, weights, registry)
    except Error as error:
        if path:
            error.args = (f"{source!s}: {error}",)
        raise
