"""Takes the node tests of the `onnx` package through Graft.

usage: python test/runtime/onnx_node_tests.py [PART OF A NAME]
"""

import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from evaluator import DTYPES, Evaluator, EvaluatorError
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_judge import nodes_of, passes_checker, session


def all_cases() -> list[Any]:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return sorted(collect_testcases(None), key=lambda case: case.name)


def canonical(model: Any) -> Any:
    """A copy without what may differ: the form and order of constants, empty strings, and value
    infos of what the graph does not make."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    graphs = [copy.graph]
    for node in list(nodes_of(copy.graph)):
        for field in ("domain", "name", "overload"):
            if not getattr(node, field):
                node.ClearField(field)
        for attribute in node.attribute:
            graphs += [attribute.g] if attribute.HasField("g") else []
            if node.op_type == "Constant" and attribute.name != "sparse_value":
                value = onnx.helper.get_attribute_value(attribute)
                if attribute.name != "value":
                    kind = {"f": np.float32, "i": np.int64, "s": object}[attribute.name[6]]
                    value = numpy_helper.from_array(np.array(value, kind))
                attribute.CopyFrom(onnx.helper.make_attribute("value", value))
            if attribute.HasField("t"):
                respell(attribute.t)
    for graph in reversed(graphs):
        for tensor in graph.initializer:
            respell(tensor)
        graph.initializer.sort(key=lambda tensor: tensor.name)
        graph.node.sort(key=lambda n: (0, n.output[0]) if n.op_type == "Constant" else (1, ""))
        made = {name for node in graph.node for name in node.output}
        made |= {tensor.name for tensor in graph.initializer}
        infos = {info.name: info for info in graph.value_info if info.name in made}
        graph.ClearField("value_info")
        graph.value_info.extend(info for _, info in sorted(infos.items()))
    for each in copy.opset_import:
        each.domain = each.domain
    copy.opset_import.sort(key=lambda each: each.domain)
    return copy


def respell(tensor: Any) -> None:
    plain = numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name)
    plain.doc_string = tensor.doc_string
    plain.metadata_props.extend(tensor.metadata_props)
    tensor.CopyFrom(plain)


def as_value(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def is_plain(value: Any) -> bool:
    """Whether the evaluator's server takes it."""
    return isinstance(value, np.ndarray) and any(value.dtype == t for t in DTYPES.values())


def agree(got: list[Any], want: list[Any], case: Any) -> bool:
    def close(a: Any, b: Any) -> bool:
        if isinstance(b, list):
            return len(a) == len(b) and all(map(close, a, b))
        if b is None or a is None:
            return a is b
        if a.shape != b.shape or a.dtype != b.dtype:
            return False
        if b.dtype.kind not in "fc":
            return bool(np.array_equal(a, b))
        # The tests compute in their own precision, and Graft's kernels in a wider one.
        floor = 2 * np.finfo(b.dtype).eps * np.abs(b[np.isfinite(b)]).max(initial=0)
        return bool(np.allclose(a, b, case.rtol, max(case.atol, floor), equal_nan=True))

    return close(got, want)


def on_runtime(model: Path, feeds: dict[str, Any]) -> list[Any] | None:
    with suppress(Exception):  # Those of ONNX Runtime have no other base class.
        runner = session(model)
        return list(runner.run(None, {x.name: feeds[x.name] for x in runner.get_inputs()}))
    return None


def with_constant_inputs(model: Any, feeds: dict[str, Any]) -> Any:
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    copy.ir_version = max(copy.ir_version, 4)
    arrays = {name: x for name, x in feeds.items() if isinstance(x, np.ndarray)}
    copy.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in arrays.items())
    kept = [each for each in copy.graph.input if each.name not in arrays]
    copy.graph.ClearField("input")
    copy.graph.input.extend(kept)
    return copy


def check_case(case: Any, evaluator: Evaluator, folder: Path) -> Iterator[str]:
    """Gives each check that applied. One that fails is an AssertionError."""
    before, after = folder / "before.onnx", folder / "after.onnx"
    inputs, outputs = ([as_value(x) for x in each] for each in case.data_sets[0])
    feeds = dict(zip((each.name for each in case.model.graph.input), inputs, strict=False))
    onnx.save(case.model, before)
    evaluator.load(before)
    evaluator.save(after)
    assert canonical(onnx.load(after)) == canonical(case.model), "the round trip changes it"
    yield "round trip"

    if all(isinstance(x, np.ndarray) for x in inputs + outputs):
        shapes = evaluator.infer([x.shape for x in inputs])
        for shape, want in zip(shapes, outputs, strict=True):
            fits = len(shape or ()) == want.ndim and np.all(
                np.equal(shape or (), -1) | np.equal(shape or (), want.shape)
            )
            assert shape is None or fits, f"{want.shape} is inferred as {shape}"
        if None not in shapes:
            yield "shapes"

    is_evaluated = all(is_plain(x) and x.dtype != object for x in inputs + outputs)
    is_evaluated &= all(each.type.HasField("tensor_type") for each in case.model.graph.input)
    try:
        if is_evaluated:
            got = evaluator(inputs)
            if not agree(got, outputs, case):  # Then the runtime must take our side.
                outputs = on_runtime(before, feeds) or outputs
                assert agree(got, outputs, case), "the kernel differs"
                yield "kernels that agree only with ONNX Runtime"
            yield "kernels"
    except EvaluatorError as error:
        assert str(error).startswith("UNIMPLEMENTED"), error
        is_evaluated = False

    for label, model in (("", case.model), (" constant", with_constant_inputs(case.model, feeds))):
        onnx.save(model, before)
        evaluator.load(before)
        evaluator.optimize()
        evaluator.save(after)
        assert passes_checker(after) or not passes_checker(before), f"optimized{label}: invalid"
        if is_evaluated:
            got = evaluator([] if label else inputs)
            assert agree(got, outputs, case), f"optimized{label}: the kernels differ"
        truth = on_runtime(before, feeds)
        is_judged = truth is not None and agree(truth, outputs, case)
        if is_judged:
            result = on_runtime(after, feeds)
            assert result is not None, f"optimized{label}: ONNX Runtime refuses it"
            assert agree(result, outputs, case), f"optimized{label}: ONNX Runtime differs"
        if is_judged or is_evaluated:
            yield f"optimized{label}"


def check_all(cases: list[Any]) -> tuple[Counter[str], list[str]]:
    counts: Counter[str] = Counter()
    faults = []
    with Evaluator() as evaluator, tempfile.TemporaryDirectory() as folder:
        for case in cases:
            try:
                counts.update(check_case(case, evaluator, Path(folder)))
            except (AssertionError, EvaluatorError) as error:
                faults.append(f"{case.name}: {str(error)[:200]}")
    return counts, faults


def main() -> int:
    cases = [case for case in all_cases() if "".join(sys.argv[1:]) in case.name]
    counts, faults = check_all(cases)
    print(*faults, f"{len(cases)} tests: {dict(counts)}; {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
