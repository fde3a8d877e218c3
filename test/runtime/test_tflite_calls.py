"""`Partition` on TFLite models, through the passes of test/tool/test_opt.cc."""

import pytest

from harness import assert_same, operators, run_program, unpack


def chain(kind):
    return f"""graph @main(%x: {kind}) {{
      %a = tfl.add(%x, %x) : {kind}
      %b = tfl.relu(%a) : {kind}
      %k = constant {kind.replace("?", "1")} [1, -2, 3]
      %c = tfl.add(%b, %k) : {kind}
      %y = tfl.relu(%c) : {kind}
      return %y
    }}"""


def run(work, model, passes):
    output = work.path(".tflite")
    run_program("test-opt", "--input", model, "--output", output, "--run", passes)
    return output


@pytest.mark.parametrize("kernels", ["builtin", "xnnpack"])
@pytest.mark.parametrize("kind", ["f32[1,3]", "f32[?,3]", "i8[1,3]<0.5:-3>"])
def test_the_runtime_runs_composites_and_inlining_undoes_them(work, kind, kernels):
    before = work.model(chain(kind))
    outlined = run(work, before, "OutlineAsComposite")
    assert operators(outlined) == {"STABLEHLO_COMPOSITE": 2, "ADD": 2, "RELU": 2}
    assert unpack(outlined).subgraphs[0].operators[0].builtinOptions2.name == b"test.add_relu"
    shapes = [[4, 3]] if "?" in kind else []
    assert_same(before, outlined, kernels=kernels, shapes=shapes)
    inlined = run(work, outlined, "InlineCalls")
    assert (len(unpack(inlined).subgraphs), operators(inlined)) == (1, operators(before))
    assert_same(before, inlined, kernels=kernels, shapes=shapes)


def test_a_custom_operator_carries_the_bytes_that_its_body_was_compiled_to(work):
    outlined = run(work, work.model(chain("f32[1,3]")), "OutlineAsCustom")
    assert operators(outlined) == {"test.add_relu": 2}
    (graph,) = unpack(outlined).subgraphs
    assert bytes(graph.operators[0].customOptions) == b"tfl.add\0tfl.relu\0"
