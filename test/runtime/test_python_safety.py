"""What would be undefined in C++ is an exception in Python."""

import contextlib
import dataclasses
import gc
import random
import signal
import threading
import time

import pytest
from test_python import NEG, cancel, chain, neg, ops, python, text, x

import graft
from graft import Rule, is_op, meanings


def raise_it(*_):
    raise ZeroDivisionError


class Raising(graft.Observer):
    after_commit = raise_it


def picky_target():
    target = graft.Target("picky")
    target.allow(["*"], requirements={"luck": raise_it})
    return target


@pytest.mark.parametrize(
    "run",
    [
        lambda m: graft.rewrite(m, [Rule("R", neg(x), lambda k, e: raise_it(e.replace(k.root, k[x])))]),
        lambda m: graft.rewrite(m, [Rule("R", neg.where("lucky", raise_it), raise_it)]),
        lambda m: graft.rewrite(m, [cancel], observers=[Raising()]),
        lambda m: graft.rewrite(m, [cancel], observers=[graft.Tracer(raise_it)]),
        lambda m: graft.optimize(m, [graft.Pass("P", [Rule("R", neg, raise_it)])]),
        lambda m: graft.legalize(m, [Rule("R", neg, raise_it)], targets=[graft.Target("none")]),
        lambda m: graft.partition(m, neg, "p", check=raise_it),
        lambda m: graft.partition(m, picky_target()),
        lambda m: graft.find_all(m, neg.where("lucky", raise_it)),
        lambda m: graft.apply_edit(m, raise_it),
        lambda m: graft.check_rule(Rule("R", neg, raise_it)),
    ],
)  # fmt: skip
def test_an_exception_keeps_its_traceback_and_the_graph_valid(run):
    module = chain()
    with pytest.raises(ZeroDivisionError) as caught:
        run(module)
    assert caught.traceback[-1].name == "raise_it"
    module.verify()
    graft.rewrite(module, [cancel])
    assert ops(module) == ["tfl.neg"]


def test_handles_keep_their_module():
    match = graft.find_all(chain(), neg(x))[0]
    gc.collect()
    assert match[x].graph.num_operators == 5


def test_an_erased_node_reads_as_empty_and_no_edit_takes_it():
    module = chain()
    node, match = module.graph().operators[0], graft.find_all(module, neg(x))[0]
    graft.rewrite(module, [cancel])
    assert (node.is_alive, node.operands, match.is_alive) == (False, [], False)
    for use in (
        lambda: match.root,
        lambda: module.graph().add_node("tfl.neg", [node]),
        lambda: graft.apply_edit(module, lambda edit: edit.replace(node, edit.graph.inputs[0])),
    ):
        with pytest.raises(graft.Error, match="stale"):
            use()


def test_handles_notice_that_their_graph_is_gone():
    module, kept = chain(), []
    graft.partition(module, neg(neg(x)), "pair")
    body = module.graph(1)
    kept += [body, body.inputs[0], body.operators[0], graft.find_all(body, neg)[0]]
    graft.inline(module)

    def keep(match, edit):
        kept.extend([match, match.root, edit.graph])
        return edit.replace(match.root, match[x])

    graft.check_rule(Rule("Keep", neg(neg(x)), keep), graphs=10)
    for handle in kept:
        names = [name for name in ("inputs", "type", "root") if hasattr(type(handle), name)]
        with pytest.raises(graft.Error, match="gone"):
            getattr(handle, names[0])
        assert "stale" in repr(handle) or "gone" in repr(handle)


def test_an_edit_ends_with_its_callback():
    kept = []
    graft.rewrite(chain(0), [Rule("Keep", neg, lambda _, e: kept.extend([e, e.context]) or graft.accept())])  # fmt: skip
    for use in (lambda: kept[0].constant(1), lambda: kept[1].warn("late")):
        with pytest.raises(graft.Error, match="as long as its callback"):
            use()


def test_a_callback_cannot_change_what_its_run_uses():
    module, target = chain(), graft.Target("all")
    target.allow(["*"])
    for change in (
        lambda: graft.optimize(module),
        lambda: module.add_graph(),
        lambda: module.graph().add_constant(1),
        lambda: target.refuse(["tfl.neg"]),
    ):
        with pytest.raises(graft.Error, match="while a run"):
            graft.rewrite(module, [Rule("R", neg, lambda *_, change=change: change())], targets=[target])  # fmt: skip


def test_other_threads_go_on_but_cannot_touch_the_module():
    module, seen = chain(200_000), set()
    worker = threading.Thread(target=graft.optimize, args=[module])
    worker.start()
    while worker.is_alive():
        try:
            seen.add(module.dialect)
        except graft.Error as error:
            seen.add(str(error))
        time.sleep(0)
    assert "another thread is using it" in seen
    assert ops(module) == ["tfl.neg"]


def test_a_pattern_too_deep_for_the_stack_is_refused():
    pattern = x
    with pytest.raises(graft.Error, match="deep"):
        for _ in range(100_000):
            pattern = neg(pattern)
    assert graft.find_all(chain(), pattern) == []


ENDLESS = """(%a: f32[256,256]) {
  %y = tfl.while(%a) {cond_subgraph_index = @test, body_subgraph_index = @body} : f32[256,256]
  return %y
}
graph @test(%a: f32[256,256]) { %t = constant bool[] [true]\n return %t }
graph @body(%a: f32[256,256]) { %y = tfl.batch_matmul(%a, %a)\n return %y }"""


@pytest.mark.parametrize("is_loop", [False, True])
def test_a_signal_stops_a_run_that_has_no_callback(is_loop):
    flip = [graft.equation(a, is_op(a)(x), is_op(b)(x)) for a, b in [("tfl.neg", "tfl.abs"), ("tfl.abs", "tfl.neg")]]  # fmt: skip
    module = text(ENDLESS) if is_loop else chain(100_000)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    with pytest.raises(KeyboardInterrupt) as caught:
        graft.compare(module, module) if is_loop else graft.rewrite(module, flip, repeat="until_stable")  # fmt: skip
    signal.signal(signal.SIGALRM, before)
    assert caught.value.__context__ is None
    module.verify()


def test_a_program_ends_quietly_with_all_of_it_alive():
    done = python("""
        import graft
        module = graft.load("graft 1 onnx\\ngraph @g(%a: f32[1]) { %y = onnx.Neg(%a)\\n return %y }")
        rule = graft.Rule("R", graft.is_op(), lambda *_: rule and graft.accept())
        kept = graft.rewrite(module, [rule]), graft.find_all(module, graft.is_op().where("any", id))
    """)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("dialect", NEG)
def test_a_meaning_with_any_fields_is_built_or_refused(dialect):
    rng = random.Random(0)
    shapes = [[2, 3], [], [None, 3, 1, 2], None, [0, 3]]
    module = chain(1, dialect)
    graph = module.graph()
    values = [graph.add_input(graft.Type("float32", shape), f"i{i}") for i, shape in enumerate(shapes)]  # fmt: skip
    values += [chain().graph().inputs[0], None]

    def number():
        return rng.choice([0, 0, 1, 1, 2, 3, -1, -2, 70, 2**31 - 1, 2**62, -(2**63)])

    def several(make):
        return [make() for _ in range(rng.choice([0, 1, 2, 2, 2, 3, 4, 70]))]

    def field(meaning, kind):
        makers = {
            "Sequence[Value]": lambda: several(lambda: rng.choice(values)),
            "Value": lambda: rng.choice(values),
            "Node": lambda: rng.choice([*graph.operators, None]),
            "Range": lambda: several(lambda: meanings.Range(number(), number(), number(), number() > 1)),
            "Margin": lambda: several(lambda: meanings.Margin(number(), number())),
            "Bounds": lambda: meanings.Bounds(number(), number()),
            "Kind": lambda: rng.choice(list(meaning.Kind)),
            "bool": lambda: number() > 0,
            "str": lambda: "int32",
            "[": lambda: rng.choice([several(number), [1, 0]]),
        }  # fmt: skip
        return next((make for name, make in makers.items() if name in kind), number)()

    built = set()
    for meaning in meanings.Meaning.__subclasses__() * 500:
        wanted = meaning(*(field(meaning, str(each.type)) for each in dataclasses.fields(meaning)))
        with contextlib.suppress(graft.Error, ValueError, TypeError):
            graft.apply_edit(module, lambda e, m=wanted: e.add_output(meanings.build(e, m), "") or graft.accept())  # fmt: skip
            built.add(meaning)
    module.verify()
    assert len(built) >= 6
