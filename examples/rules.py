"""A plug-in in Python, for models of every format.

graft-opt --plugin examples/rules.py --input model.onnx --run CancelNegations --verify
"""

import graft
from graft.meanings import Arithmetic, arithmetic

x = graft.wildcard()
twice = arithmetic(Arithmetic.Kind.NEGATE, arithmetic(Arithmetic.Kind.NEGATE, x))


def cancel(match: graft.Match, edit: graft.Edit) -> graft.Outcome:
    return edit.replace(match.root, match[x])


mine = graft.Pass("CancelNegations", [graft.Rule("Cancel", twice, cancel)], "Turns -(-x) into x")
