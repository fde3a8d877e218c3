"""The exception for all that the library refuses."""


class Error(Exception):
    """A status of the C++ library, with the same message."""

    __module__ = "graft"

    code: str
    """The status's kind, such as "INVALID_ARGUMENT" or "UNIMPLEMENTED"."""
