"""Graft rewrites dataflow graphs: TFLite and ONNX models, and Relay text.

    module = graft.load("model.onnx")
    x, neg = graft.wildcard(), graft.is_op("onnx.Neg")
    cancel = graft.Rule("Cancel", neg(neg(x)), lambda m, edit: edit.replace(m.root, m[x]))
    graft.rewrite(module, [cancel])
    module.save("out.onnx")

The names are those of the C++ library, in Python's spelling.
"""

from graft import _core, meanings
from graft._core import (
    Commit,
    Context,
    Difference,
    Edit,
    Graph,
    GraphRef,
    Match,
    Module,
    NearMiss,
    Node,
    Observer,
    OpCall,
    Outcome,
    Output,
    Pass,
    PassOption,
    PassReport,
    Pattern,
    PipelineReport,
    Quantization,
    Registry,
    Report,
    RewriteChecker,
    Rule,
    RuleReport,
    Stage,
    Target,
    Tracer,
    Trait,
    Type,
    Use,
    Value,
    accept,
    apply_edit,
    check_rule,
    compare,
    decline,
    dominates,
    equation,
    evaluate,
    explain,
    extract,
    find_all,
    guarded,
    inline,
    is_absent,
    is_call,
    is_composite,
    is_constant,
    is_expr,
    is_if,
    is_op,
    is_tuple,
    is_tuple_get_item,
    is_var,
    legalize,
    match_at,
    maybe,
    optimize,
    partition,
    passes,
    repeated,
    rewrite,
    run_passes,
    together,
    variadic,
    wildcard,
)
from graft._error import Error
from graft._files import load

__all__ = [
    "Commit", "Context", "Difference", "Edit", "Error", "Graph", "GraphRef", "Match", "Module",
    "NearMiss", "Node", "Observer", "OpCall", "Outcome", "Output", "Pass", "PassOption",
    "PassReport", "Pattern", "PipelineReport", "Quantization", "Registry", "Report",
    "RewriteChecker", "Rule", "RuleReport", "Stage", "Target", "Tracer", "Trait", "Type", "Use",
    "Value", "accept", "apply_edit", "check_rule", "compare", "decline", "dominates", "equation",
    "evaluate", "explain", "extract", "find_all", "guarded", "inline", "is_absent", "is_call",
    "is_composite", "is_constant", "is_expr", "is_if", "is_op", "is_tuple", "is_tuple_get_item",
    "is_var", "legalize", "load", "match_at", "maybe", "meanings", "optimize", "partition",
    "passes", "repeated", "rewrite", "run_passes", "together", "variadic", "wildcard",
]  # fmt: skip

__version__ = _core.version
