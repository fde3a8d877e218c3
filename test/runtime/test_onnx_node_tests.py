"""The node tests of the `onnx` package. docs/onnx.md gives the counts."""

import re

import onnx
from evaluator import Evaluator
from onnx_node_tests import all_cases, check_all

from harness import ROOT


def test_all_pass_and_the_manual_counts_them():
    counts, faults = check_all(all_cases())
    assert faults == []
    assert counts.pop("kernels that agree only with ONNX Runtime") == 1
    manual = (ROOT / "docs/onnx.md").read_text("utf-8")
    assert [name for name, count in counts.items() if f"| {count:,} |" not in manual] == [], counts


def test_every_standard_operator_is_registered():
    standard = {f"onnx.{s.name}" for s in onnx.defs.get_all_schemas() if not s.domain}
    with Evaluator() as evaluator:
        assert standard - evaluator.operators("onnx.").keys() == {"onnx.Constant"}


def test_the_table_of_versions_is_that_of_the_package():
    source = (ROOT / "lib/onnx/opsets.cc").read_text("utf-8")
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain:
            versions = source.split(f'{{"{schema.name}", Versions({{')[1].split("}")[0]
            assert str(schema.since_version) in versions.split(", "), schema.name


def test_the_table_of_attributes_is_that_of_the_package():
    source = (ROOT / "lib/onnx/signatures.cc").read_text("utf-8")
    source = re.sub(r'"\s+"', "", source)
    listed = {
        (name, form.upper(), each.split("@")[0])
        for name, form, types in re.findall(r'{"(\w+)",\s+k(\w+),\s+"([^"]+)"}', source)
        for each in types.split()
    }
    for schema in onnx.defs.get_all_schemas():
        for name, attribute in schema.attributes.items():
            form = attribute.type.name.replace("TYPE_PROTO", "OTHER")
            assert schema.domain or schema.name == "Constant" or (name, form, schema.name) in listed
