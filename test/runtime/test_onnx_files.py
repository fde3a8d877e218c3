"""What an .onnx file can hold, external data, damaged files, and the tool's other flags."""

import json
import os
import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import cases_for, parse, save
from onnx_judge import assert_same, operators, session
from onnx_node_tests import canonical

from harness import graft_opt

LAYERS = "g (float[N,64] x) => (float[N,64] y) { a = MatMul(x, v) r = Relu(a) i = Identity(r) s = Sin(i) y = MatMul(s, w) }"
UNKNOWN_FIELD = b"\xfa\x07\x03abc"


def layers():
    return parse(LAYERS, v=(64, 64), w=(64, 64))


def refusal(work, model):
    path = model if isinstance(model, os.PathLike) else save(work, model)
    return graft_opt("--input", path, "--output", work.path(".onnx"), "--optimize", status=1).stderr


def assert_kept(work, model):
    path = save(work, model)
    for source in (path, work.run(path, "", suffix=".graft")):
        assert canonical(onnx.load(work.run(source, "", suffix=".onnx"))) == canonical(model)


def test_metadata_and_unknown_fields_are_kept(work):
    model = parse("g (float[N,2] x) => (float[N,2] y) <float[N,2] a> { a = Add(x, c) y = Elu<alpha=1.0>(a) }", c=(2,))  # fmt: skip
    graph = model.graph
    graph.input[0].type.denotation = "IMAGE"
    graph.output[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    graph.node[0].name = "naïve\nname"
    parts = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info]
    for part in [*parts, graph.initializer[0], graph.node[1].attribute[0]]:
        part.doc_string = "said"
        part.MergeFromString(UNKNOWN_FIELD)
    for part in parts:
        part.metadata_props.add(key="k", value="v")
    assert_kept(work, model)
    written = work.run(save(work, model), "", suffix=".onnx").read_bytes()
    assert written.count(UNKNOWN_FIELD) == len(parts) + 2


def test_other_domains_and_every_kind_of_attribute_are_kept(work):
    model = parse("g (float[2] x) => (seq(map(int64, float)) y) { a = Neg(x) y = Neg(a) }")
    model.opset_import.add(domain="my.domain", version=3)
    tensor = numpy_helper.from_array(np.arange(2), "t")
    sparse = helper.make_sparse_tensor(tensor, tensor, [4])
    inner = parse("i () => (float[2] o) { o = Abs(x) }").graph
    kind = helper.make_tensor_type_proto(1, [1])
    values = [0.5, 0, "", tensor, inner, sparse, kind]
    attributes = {f"one{i}": x for i, x in enumerate(values)} | {f"many{i}": [x] for i, x in enumerate(values)}  # fmt: skip
    node = helper.make_node("Odd.op", ["a", "", "x"], ["", "y"], domain="my.domain", **attributes)
    node.attribute.append(helper.make_attribute("none", [], attr_type=onnx.AttributeProto.FLOATS))
    model.graph.node[1].CopyFrom(node)
    assert_kept(work, model)
    assert onnx.load(work.optimize(save(work, model), suffix=".onnx")).graph.node[1].op_type == "Odd.op"  # fmt: skip


@pytest.mark.parametrize("code", range(1, max(TensorProto.DataType.values()) + 1))
def test_tensors_of_every_type_are_read_from_their_own_fields(work, code):
    values = [b"a", b"", b"\xff", b"d", b"e"] if code == TensorProto.STRING else [1, 0, 1, 1, 0]
    array = np.array(values).astype(helper.tensor_dtype_to_np_dtype(code))
    tensor = helper.make_tensor("c", code, [5], values if code == TensorProto.STRING else array)
    model = parse("g () => (y) { y = Identity(c) }", 25)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", code, [5]))
    model.graph.initializer.append(tensor)
    (read,) = onnx.load(work.run(save(work, model), "", suffix=".onnx")).graph.initializer
    if code == TensorProto.STRING:
        assert read == tensor
    else:
        assert read.raw_data == numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data


def test_sparse_weights_stay_sparse(work):
    model = parse("g (float[2,3] x) => (float[2,3] y) { n = Neg(s) y = Add(x, n) }")
    values, indices = numpy_helper.from_array(np.ones(2, "f"), "s"), numpy_helper.from_array(np.array([1, 4]))  # fmt: skip
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 3]))
    assert_kept(work, model)
    after = work.optimize(before := save(work, model), "--verify", "--interpreter", "builtin", suffix=".onnx")  # fmt: skip
    assert "the same" in work.log
    assert len(onnx.load(after).graph.sparse_initializer) == 1
    assert_same(before, after, cases_for(model))


def test_nodes_are_sorted(work):
    model = layers()
    model.graph.node.reverse()
    assert canonical(onnx.load(work.run(save(work, model), "", suffix=".onnx"))) == canonical(layers())  # fmt: skip


def test_a_function_stays_as_it_was_until_a_rule_changes_it(work):
    model = parse("""g (float[2] x) => (float[2] y) { a = local.F<k=0.5>(x) y = local.F<k=0.1>(a) }
      <domain: "local", opset_import: ["" : 18]> F <k> (p) => (r) { i = Identity(p) r = Elu<alpha: float = @k>(i) }""")  # fmt: skip
    assert_kept(work, model)
    after = work.run(before := save(work, model), "RemoveNoOps", suffix=".onnx")
    assert operators(after) == {"Elu": 2}
    assert_same(before, after, cases_for(model), exact=True)


def test_a_function_of_an_opset_with_other_meanings_is_left_alone(work):
    model = parse("""g (float[2,3,4] x) => (float[2,3,4] y) { y = local.F(x) }
      <domain: "local", opset_import: ["" : 11]> F (p) => (r) { r = Softmax(p) }""")
    assert canonical(onnx.load(work.optimize(save(work, model), suffix=".onnx"))) == canonical(model)  # fmt: skip


def test_an_unknown_opset_is_carried_along_with_a_warning(work):
    model = parse(LAYERS, 99, v=(64, 64), w=(64, 64))
    assert canonical(onnx.load(work.optimize(save(work, model), suffix=".onnx"))) == canonical(model)  # fmt: skip
    assert "opset 99" in work.log


# External data


def external(work, name="m.onnx", location="m.onnx.data"):
    path = work.folder / name
    onnx.save(layers(), path, save_as_external_data=True, location=location)
    return path


def relocated(work, **entries):
    (work.folder / "inner").mkdir()
    model = onnx.load(external(work), load_external_data=False)
    (work.folder / "inner/d").write_bytes((work.folder / "m.onnx.data").read_bytes())
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            entry.value = ({"location": "d"} | entries).get(entry.key, entry.value)
    (work.folder / "inner/m.onnx").write_bytes(model.SerializeToString())
    return work.folder / "inner/m.onnx"


def files_in(work):
    return {path.name: path.read_bytes() for path in work.folder.iterdir()}


def test_a_pair_is_replaced_in_place(work):
    path, truth = external(work), save(work, layers())
    for _ in range(2):
        graft_opt("--input", path, "--output", path, "--optimize")
        assert files_in(work).keys() == {"m.onnx", "m.onnx.data", truth.name}
        assert_same(truth, path, cases_for(layers()))
    entries = [e for t in onnx.load(path, load_external_data=False).graph.initializer for e in t.external_data]  # fmt: skip
    assert [int(e.value) % 4096 for e in entries if e.key == "offset"] == [0, 0]


def test_a_failure_leaves_the_old_pair(work):
    path = external(work)
    before = files_in(work)
    graft_opt("--input", path, "--output", path, "--optimize", "--report", work.folder / "no/r.json", status=1)  # fmt: skip
    assert files_in(work) == before


def test_the_data_of_another_model_is_not_overwritten(work):
    path = external(work, "backup.onnx")
    data = (work.folder / "m.onnx.data").read_bytes()
    (work.folder / "m.onnx").write_bytes(path.read_bytes())
    for _ in range(2):
        graft_opt("--input", path, "--output", work.folder / "m.onnx", "--optimize")
        assert (work.folder / "m.onnx.data").read_bytes() == data
        assert_same(path, work.folder / "m.onnx", cases_for(layers()))
    assert len(files_in(work)) == 4


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "../m.onnx.data"}, "outside the model's folder"),
        ({"location": "/dev/zero"}, "outside the model's folder"),
        ({"location": "link"}, "a link that leads out"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "gone"}, "must lie beside the model"),
        ({"offset": "99999999999999999999"}, "the offset"),
        ({"offset": "9223372036854775807"}, "pass the end"),
        ({"length": "12"}, "it has 12 bytes"),
    ],
)
def test_wrong_external_data_is_refused(work, entries, cause):
    path = relocated(work, **entries)
    (path.parent / "link").symlink_to("../m.onnx.data")
    os.mkfifo(path.parent / "pipe")
    assert cause in refusal(work, path)


def test_standard_input_has_no_folder(work):
    with external(work).open("rb") as model:
        done = graft_opt("--input", "-", "--optimize", stdin=model, cwd=work.folder, status=1)
    assert "not read from a folder" in done.stderr


def test_weights_past_two_gigabytes(work):
    count = 2**29 + 1024
    model = parse("g (int64[1] i) => (float[1] y) { g = Gather(w, i) y = Identity(g) }")
    tensor = model.graph.initializer.add(name="w", dims=[count], data_type=1, data_location=1)
    tensor.external_data.add(key="location", value="big")
    with (work.folder / "big").open("wb") as data:
        data.seek(4 * count - 4)
        data.write(np.float32(7).tobytes())
    path = work.path(".onnx")
    path.write_bytes(model.SerializeToString())
    assert "at most 2 GB" in graft_opt("--input", path, "--output", "-", "--optimize", status=1).stderr  # fmt: skip
    after = work.optimize(path, suffix=".onnx")
    try:
        assert session(after).run(None, {"i": np.array([-1])}) == [7]
    finally:
        os.remove(f"{after}.data")


# Damaged files


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("g (float x) => (float y) { y = Neg(z) }", 'no value is named "z"'),
        ("g (float x) => (float y) { a = Neg(y) y = Neg(a) }", "is computed from itself"),
        ("g (float x) => (float y) { y = Neg(x) y = Abs(x) }", 'two values are named "y"'),
        ("g (float x) => (float y) { y = Add(x) }", "takes 2 operands"),
        ("g (float[9999999,9999999] x) => (float y) { y = Neg(x) }", "passes the limit"),
        ('g (float x) => (float y) { y = local.F(x) } <domain: "local", opset_import: ["local" : 1]> F (p) => (r) { r = local.F(p) }', "calls itself"),
    ],
)  # fmt: skip
def test_a_wrong_graph_is_refused_with_its_cause(work, text, cause):
    assert cause in refusal(work, parse(text))


def test_functions_that_expand_without_bound_are_refused(work):
    header = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
    levels = [f"{header} F{i} (p) => (r) {{ a = local.F{i + 1}(p) r = local.F{i + 1}(a) }}" for i in range(40)]  # fmt: skip
    text = f"g (float x) => (float y) {{ y = local.F0(x) }} {' '.join(levels)} {header} F40 (p) => (r) {{ r = Neg(p) }}"
    assert "expand to more than" in refusal(work, parse(text))


def test_a_cut_or_changed_file_never_crashes(work):
    data = parse(LAYERS, v=(2, 2), w=(2, 2)).SerializeToString()
    path, rng = work.path(".onnx"), random.Random(0)
    for size in range(3, len(data), 17):
        path.write_bytes(data[:size])
        assert "cut off" in refusal(work, path)
    for _ in range(100):
        changed = bytearray(data)
        changed[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(changed)
        assert graft_opt("--input", path, "--optimize", status=None).returncode in (0, 1)


# The tool's other flags


def test_verify_runs_onnx_runtime(work):
    path = external(work)
    work.optimize(path, "--verify", "--verify-strict", suffix=".onnx")
    assert "on ONNX Runtime" in work.log
    other = save(work, parse(LAYERS.replace("Sin", "Cos"), v=(64, 64), w=(64, 64)))
    assert "computes something else" in graft_opt("--input", path, "--compare", other, status=1).stderr  # fmt: skip
    np.savez(work.folder / "in.npz", x=np.ones((3, 64)))
    work.optimize(path, "--verify-inputs", work.folder / "in.npz", suffix=".onnx")
    done = graft_opt("--input", path, "--optimize", "--verify", "--interpreter", "litert", status=1)
    assert "only TFLite models" in done.stderr


def test_input_shapes_are_fixed_by_name(work):
    text = """g (float[N,S] x) => (float[M] y) { s = Shape(x) n = Gather(s, i0) k = Equal(n, two)
      y = If(k) <then_branch = t () => (float[M] o) { o = Reshape(x, all) }, else_branch = e () => (float[M] o) { o = Squeeze(x, i0) }> }"""
    before = save(work, parse(text, i0=[0], two=[2], all=[-1]))
    after = work.optimize(before, "--shape-inference-input-shapes", "x=2,5", "--verify", suffix=".onnx")  # fmt: skip
    assert operators(after) == {"Reshape": 1}
    runner = session(after)
    assert (runner.get_inputs()[0].shape, runner.get_outputs()[0].shape) == ([2, 5], [10])


def test_a_part_is_extracted(work):
    flags = ["--extract-inputs", "a", "--extract-outputs", "s"]
    part = work.optimize(save(work, layers()), *flags, suffix=".onnx")
    onnx.checker.check_model(part, full_check=True)
    assert session(part).run(["s"], {"a": np.zeros((3, 64), "f")})[0].shape == (3, 64)
    assert not onnx.load(part).graph.initializer


@pytest.mark.parametrize("opset", [8, 18])
def test_regions_become_functions(work, opset):
    model = parse(LAYERS, opset, v=(64, 64), w=(64, 64))
    target = work.folder / "npu.json"
    target.write_text(json.dumps({"operators": {"onnx.MatMul": {}, "onnx.Relu": {}}}))
    before = save(work, model)
    parted = work.optimize(before, "--partition", target, suffix=".onnx")
    assert [node.op_type for node in onnx.load(parted).graph.node] == ["npu_0", "Sin", "npu_1"]
    assert_same(before, parted, cases_for(model), exact=True)
    assert len(onnx.load(work.optimize(parted, suffix=".onnx")).functions) == 2
    whole = work.run(parted, "InlineCalls,InlineFunctions", suffix=".onnx")
    assert (operators(whole).total(), len(onnx.load(whole).functions)) == (4, 0)


def test_an_operator_that_the_opset_lacks_is_not_written(work):
    source = work.source("graft 1 onnx module {opset = 13} graph @main(%x: f32[2]) { %y = onnx.Gelu(%x) return %y }")  # fmt: skip
    assert "opset 13 lacks it" in refusal(work, source)


@pytest.mark.parametrize("odd", ['f32[2]#"sram"', "i8[2]<0.5:0>"])
def test_a_type_that_a_file_cannot_hold_is_not_written(work, odd):
    source = work.source(f"graft 1 onnx graph @main(%x: f32[2]) {{ %a = onnx.my.Load(%x) : {odd} %y = onnx.my.Store(%a) : f32[2] return %y }}")  # fmt: skip
    assert f"no place for the scales or the host data of {odd}" in refusal(work, source)
