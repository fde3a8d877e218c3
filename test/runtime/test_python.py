"""The Python package, as the build folder holds it."""

import re
import subprocess
import sys
import textwrap
from dataclasses import replace

import numpy as np
import pytest

import graft
from graft import Rule, is_constant, is_op, wildcard
from graft.meanings import Arithmetic, Linear, Reduce, Transpose, arithmetic, as_a, build, is_a

from harness import BIN, ROOT

NEG = {"tflite": "tfl.neg", "onnx": "onnx.Neg", "relay": "negative"}
x, neg = wildcard(), is_op("tfl.neg")
cancel = Rule("Cancel", neg(neg(x)), lambda match, edit: edit.replace(match.root, match[x]))


def chain(length=4, dialect="tflite"):
    module = graft.Module(dialect)
    graph = module.add_graph("main")
    value = graph.add_input(graft.Type("float32", [2, 3]), "x")
    for _ in range(length):
        value = graph.add_node(NEG[dialect], [value])
    graph.add_output(graph.add_node(NEG[dialect], [value]), "y")
    return module


def text(body, dialect="tflite"):
    return graft.load(f"graft 1 {dialect}\ngraph @main{body}")


def ops(module):
    return [node.op for node in module.graph().operators]


def python(program, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(program), *map(str, arguments)]
    return subprocess.run(command, cwd=BIN.parent / "python", capture_output=True, text=True, **options)  # fmt: skip


@pytest.mark.parametrize("dialect", NEG)
@pytest.mark.parametrize("ending", [".graft", ""])
def test_a_rule_rewrites_a_file_of_each_format(tmp_path, dialect, ending):
    path = tmp_path / f"model{ending or '.' + dialect}"
    chain(dialect=dialect).save(path)
    for source in (path, str(path), path.read_bytes()):
        module, op = graft.load(source), is_op(NEG[dialect])
        rule = Rule("Cancel", op(op(x)), lambda match, edit: edit.replace(match.root, match[x]))
        assert graft.rewrite(module, [rule]).commits == 2
        assert len(graft.find_all(module, op(x))) == 1
        assert ops(graft.load(module.to_bytes())) == [NEG[dialect]]


def test_statuses_become_exceptions_with_their_messages(tmp_path):
    with pytest.raises(graft.Error, match="tfl.nge.*tfl.neg") as caught:
        graft.find_all(chain(), is_op("tfl.nge"))
    assert caught.value.code in ("INVALID_ARGUMENT", "NOT_FOUND")
    (tmp_path / "page").write_text("<html>")
    with pytest.raises(graft.Error, match="page: not a model.*web page"):
        graft.load(tmp_path / "page")
    with pytest.raises(FileNotFoundError):
        graft.load("no/such.onnx")
    with pytest.raises(TypeError, match="'overlapping', 'disjoint'"):
        graft.rewrite(chain(), [cancel], reuse="overlap")
    with pytest.raises(TypeError, match="callback of Forgetful returned NoneType"):
        graft.rewrite(chain(), [Rule("Forgetful", neg, lambda match, edit: None)])
    with pytest.raises(KeyError, match="not part of the pattern"):
        graft.find_all(chain(), neg)[0][x]


def test_every_option_of_the_rewriter():
    def sites(**options):
        seen = []
        note = Rule("Note", neg(neg(x)), lambda m, _: seen.append(m.root) or graft.accept())
        module = chain()
        graft.rewrite(module, [note], **options)
        return [module.graph().operators.index(root) for root in seen]

    assert sites() == [1, 2, 3, 4]
    assert sites(reuse="disjoint") == [1, 3]
    assert sites(reuse="disjoint", order="consumers_first") == [4, 2]
    assert graft.rewrite(chain(), [cancel], max_rewrites=1).reached_max_rewrites
    assert graft.rewrite(chain(), [cancel], repeat="until_stable").commits == 2
    lossy = Rule("Drop", neg(x), lambda m, edit: edit.replace(m.root, m[x], "lossy"))
    assert graft.rewrite(chain(), [lossy], allow="rounding").commits == 0
    assert "operand" in repr(graft.rewrite(chain(0), [cancel], explain="Cancel").near_misses)
    assert "an input" in graft.explain(chain(0), neg(is_constant()))[0].reason
    warn = Rule(
        "Warn", neg, lambda _, e: e.context.warn(e.context.option("word")) or graft.accept()
    )
    assert graft.rewrite(chain(), [warn], context={"word": "hm"}).warnings == ["hm"]


def test_patterns_bind_what_their_kind_says():
    module = text("""(%a: f32[2,4]) {
      %axis = constant i32[] [1]
      %p, %q = tfl.split(%axis, %a) {num_splits = 2}
      %j = tfl.concatenation(%q, %p) {axis = 1}
      %w = constant f32[1,4] [1, 2, 3, 4]
      %y = tfl.fully_connected(%j, %w)
      return %y
    }""")
    split, parts = is_op("tfl.split"), graft.variadic()
    weights, bias = is_constant().has_shape([1, 4]), graft.maybe(wildcard())
    join = is_op("tfl.concatenation")(split.result(1), parts).has_attr("axis", 1)
    wide = join.where("wide", lambda node: node.shape == (2, 4)).has_dtype(np.float32)
    (match,) = graft.find_all(module, is_op("tfl.fully_connected")(wide, weights, bias))
    assert (match[split].op, match[bias], match.has(bias)) == ("tfl.split", None, False)
    assert [value.name for value in match[parts]] == ["p"]
    assert match[weights].constant.tolist() == [[1, 2, 3, 4]]
    assert match.covered == module.graph().operators
    links = graft.repeated(graft.is_var("x"), neg, 5, 8)
    assert [len(found[links]) for found in graft.find_all(chain(), links)] == [5]


def test_constants_are_views_that_cannot_be_written():
    module = text(
        "() { %c = constant f32[2] [1, 2]\n %n = constant i4[2] [-8, 7]\n return %c, %n }"
    )
    floats, nibbles = (output.value for output in module.graph().outputs)
    array = floats.constant
    assert np.shares_memory(array, floats.constant)
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 3
    with pytest.raises(ValueError):
        array.flags.writeable = True
    assert (nibbles.dtype, nibbles.constant.tolist()) == ("i4", [-8, 7])
    del module, floats, nibbles
    assert array.tolist() == [1, 2]


@pytest.mark.parametrize(
    "array",
    [np.arange(6, dtype=kind).reshape(2, 3).T for kind in ("f2", ">f4", "f8", "u1", "i8", "c8")]
    + [np.array(True), np.zeros((0, 3), "f4")],
)
def test_arrays_go_in_as_they_are(array):
    stored = graft.Module("onnx").add_graph().add_constant(array).constant
    assert (stored.dtype.name, stored.shape) == (array.dtype.name, array.shape)
    assert np.array_equal(stored, array)


def test_a_wrong_edit_raises_at_its_line_and_changes_nothing():
    def wrong(match, edit):
        return edit.replace(match.root, edit.op("tfl.add", [match[x], edit.constant([1.0] * 5)]))

    module = chain()
    with pytest.raises(graft.Error, match="tfl.add") as caught:
        graft.rewrite(module, [Rule("Wrong", neg(x), wrong)])
    assert caught.traceback[-1].name == "wrong"
    assert module.to_text() == chain().to_text()


@pytest.mark.parametrize("dialect", NEG)
def test_one_rule_on_meanings_serves_every_dialect(dialect):
    inner = is_a(Transpose)
    outer = is_a(Transpose, inner)

    def merge(match, edit):
        first = match[inner]
        order = [first.permutation[axis] for axis in match[outer].permutation]
        return edit.replace(match.root, build(edit, Transpose(first.input, order)))

    def add_two(edit):
        value = edit.graph.inputs[0]
        for _ in range(2):
            value = build(edit, Transpose(value, [1, 0]))
        edit.set_output(0, build(edit, Reduce(Reduce.Kind.SUM, value, [0])))
        return graft.accept()

    module, rule = chain(0, dialect), Rule("Merge", outer, merge)
    graft.apply_edit(module, add_two)
    before = module.clone()
    assert graft.rewrite(module, [rule]).commits == 1
    assert [each.kind for each in graft.compare(before, module)] == ["none"]
    assert as_a(Reduce, module.graph().operators[-1]).kind is Reduce.Kind.SUM
    graft.check_rule(rule, dialect=dialect, graphs=100)


def test_the_kinds_of_arithmetic_are_those_of_the_header():
    header = (ROOT / "include/graft/meaning/meanings.h").read_text("utf-8")
    lists = re.findall(r"enum Kind : uint8_t \{(.*?)\};", re.sub("//.*", "", header), re.DOTALL)
    for names, kinds in zip(lists, (Arithmetic.Kind, Reduce.Kind), strict=False):
        own = ["k" + kind.name.replace("_", "").lower() for kind in kinds]
        assert re.findall(r"k\w+", names.lower()) == own


def test_a_layer_is_read_and_built_again():
    layer = is_a(Linear)

    def double(match, edit):
        old = match[layer]
        doubled = replace(old, weights=edit.constant(old.weights.constant * 2))
        return edit.replace(match.root, build(edit, doubled), "lossy")

    module = text("(%a: f32[1,2]) { %w = constant f32[1,2] [1, 2]\n %y = tfl.fully_connected(%a, %w)\n return %y }")  # fmt: skip
    graft.rewrite(module, [Rule("Double", layer, double)])
    assert graft.evaluate(module, {"a": [[1.0, 1.0]]})[0].tolist() == [[6]]


def test_checks_find_a_wrong_rule():
    drop = Rule("Drop", neg(x), lambda match, edit: edit.replace(match.root, match[x]))
    with pytest.raises(graft.Error, match="Drop is wrong"):
        graft.check_rule(drop)
    with pytest.raises(graft.Error, match="Drop"):
        graft.rewrite(chain(), [drop], observers=[graft.RewriteChecker()])
    checker, lines = graft.RewriteChecker(), []
    graft.rewrite(chain(), [cancel], observers=[checker, graft.Tracer(lines.append)])
    assert (checker.checked, len(lines)) == (2, 2)


def test_an_observer_sees_and_can_refuse_each_commit():
    class OnlyFirst(graft.Observer):
        erased = None

        def before_commit(self, commit):
            return graft.decline("enough") if self.erased else None

        def after_commit(self, commit):
            self.erased = commit.erased

    observer = OnlyFirst()
    assert graft.rewrite(chain(), [cancel], observers=[observer]).commits == 1
    assert [node.is_alive for node in observer.erased] == [False, False]


def test_passes_of_python_run_beside_the_built_in_ones():
    to_abs = graft.equation("ToAbs", arithmetic(Arithmetic.Kind.NEGATE, x), arithmetic(Arithmetic.Kind.ABS, x))  # fmt: skip
    module = chain()
    report = graft.optimize(module, [graft.Pass("Mine", [to_abs])])
    assert ops(module) == ["tfl.abs"]
    assert "Mine" in repr(report)
    assert "RemoveNoOps" in [each.name for each in graft.passes()]
    assert graft.run_passes(chain(), ["RemoveNoOps"], skip=["RemoveDoubleNegation"]).commits == 0


def test_targets_hold_rules_back_and_guide_lowering_and_partitioning():
    target = graft.Target("npu")
    target.allow(["tfl.mul"], "f32 -> f32", requirements={"a constant": lambda call: call.values[1] is not None})  # fmt: skip
    module = chain(1)
    assert len(target.refusals(module)) == 2
    lower = Rule("Lower", neg(x), lambda m, e: e.replace(m.root, e.op("tfl.mul", [m[x], e.constant(-1.0)])))  # fmt: skip
    assert graft.legalize(module, [lower], targets=[target]).commits == 2
    back = Rule(
        "Back", x * is_constant(-1), lambda m, e: e.replace(m.root, e.op("tfl.neg", [m[x]]))
    )
    assert graft.rewrite(module, [back], targets=[target]).rules[0].blocked_by_target == {"npu": 2}
    graft.partition(module, target)
    assert (len(ops(module)), len(module.graphs)) == (1, 2)
    graft.inline(module)
    assert ops(module) == ["tfl.mul"] * 2
    assert graft.Target.named("micro").judge(module.graph().operators[0])


def test_custom_operators_are_matched_through_a_registry():
    registry = graft.Registry(["my.op"])
    module = graft.load("graft 1 onnx\ngraph @g(%a: f32[1]) { %y = my.op(%a) : f32[1]\n return %y }", registry=registry)  # fmt: skip
    assert len(graft.find_all(module, is_op("my.op")(x))) == 1


def test_names_stay_text_in_a_notebook():
    module = text('(%"<b>": f32[1]) { %"<i>" = tfl.neg(%"<b>")\n return %"<i>" }')
    report = graft.rewrite(module, [Rule("<u>", neg, lambda *_: graft.accept())])
    for shown in (module, module.graph(), graft.find_all(module, neg)[0], report):
        assert re.search("&lt;[biu]&gt;", shown._repr_html_())
        assert not re.search("<[biu]>", shown._repr_html_())
    assert "<table>" in graft.optimize(chain())._repr_html_()


def test_the_manual_runs(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)  # fmt: skip
    program = "\n".join(blocks)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    done = python(f"import graft, os\nos.chdir({str(tmp_path)!r})\n{program}")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == re.findall(r"^ *print\(.*\)  # (.*)", program, re.MULTILINE)


def test_the_tool_loads_a_plugin_in_python(tmp_path):
    def tool(plugin, *flags):
        (tmp_path / "rules.py").write_text(plugin)
        files = ["--input", tmp_path / "in.tflite", "--output", tmp_path / "out.tflite"]
        return python("import sys, graft.tool; sys.exit(graft.tool.main())", "--plugin", tmp_path / "rules.py", *files, *flags)  # fmt: skip

    chain().save(tmp_path / "in.tflite")
    rules = (ROOT / "examples/rules.py").read_text("utf-8")
    assert tool(rules, "--run", "CancelNegations", "--verify", "--verify-each").returncode == 0
    assert ops(graft.load(tmp_path / "out.tflite")) == ["tfl.neg"]
    start = (
        "from graft import *\nx = wildcard()\nr = Rule('Bad', is_op('tfl.neg')(x), lambda m, e: "
    )
    wrong = tool(start + "e.replace(m.root, m[x]))", "--run", "Bad", "--verify-each")
    assert (wrong.returncode, "Bad" in wrong.stderr) == (1, True)
    raising = tool(start + "1 / 0)", "--run", "Bad")
    assert (raising.returncode, 'rules.py", line 3' in raising.stderr) == (1, True)
    assert ops(graft.load(tmp_path / "out.tflite")) == ["tfl.neg"]
    assert "has no Pass" in tool("", "--optimize").stderr


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda e, v: e.op("onnx.Softmax", [v], {"axes": 1}), "no attribute axes"),
        (lambda e, v: e.op("onnx.Softmax", [v], {"axis": 1.0}), "axis must be an integer"),
        (lambda e, v: e.op("onnx.Elu", [v], {"alpha": np.ones(1)}), "alpha must be a number"),
        (lambda e, v: e.op("onnx.Cast", [v], results=v.type), "needs the attribute to"),
        (lambda e, v: e.op("onnx.Reshape", [v, e.constant(np.int32([2, 3]))]), "int64"),
        (lambda e, v: e.op("onnx.Abs", [v]).attr("strydes") or v, "attribute strydes"),
        (lambda e, v: e.constant([300], graft.Type("int8", [1])), "does not fit"),
        (lambda e, v: graft.find_all(chain(), is_op("Neg")), "did you mean onnx.Neg"),
    ],
)
def test_an_edit_that_no_runtime_would_load_is_refused(make, cause):
    rule = Rule("R", is_op("onnx.Neg")(x), lambda m, e: e.replace(m.root, make(e, m[x])))
    with pytest.raises(graft.Error, match=cause):
        graft.rewrite(chain(0, "onnx"), [rule])


def test_one_item_or_any_iterable_stands_for_a_list():
    for rules in (cancel, {cancel}, (rule for rule in [cancel])):
        assert graft.rewrite(chain(), rules, targets="litert").commits == 2
    assert graft.run_passes(chain(), "RemoveNoOps", skip="RemoveDoubleNegation").commits == 0
    assert graft.evaluate(chain(0), np.ones((2, 3), "f"))[0].shape == (2, 3)
