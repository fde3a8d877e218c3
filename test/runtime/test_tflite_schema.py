"""Our schema and operator table against those that come with LiteRT."""

import inspect
import re

import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_files import Meaning, opcode, round_trip, save, small_model, table

from harness import ROOT, unpack

TEXT = re.sub(r"//.*", "", (ROOT / "lib/tflite/schema.fbs").read_text())
ENUMS = {
    name: (base, {key: int(value) for key, value in re.findall(r"(\w+) = (\d+)", body)})
    for name, base, body in re.findall(r"enum (\w+) : (\w+) \{(.*?)\}", TEXT, re.S)
}
UNIONS = {
    name: re.findall(r"\w+", body)
    for name, body in re.findall(r"union (\w+) \{(.*?)\}", TEXT, re.S)
}
TABLES = {
    name: re.findall(r"(\w+): (\[?\w+\]?)(?: = (\S+?))?(?: \(.*?\))?;", body)
    for name, body in re.findall(r"table (\w+) \{(.*?)\}", TEXT, re.S)
}
BUILTINS = re.findall(r'\{"(\w+)", "(\w*)", (\d+),', (ROOT / "lib/tflite/builtins.cc").read_text())
# LiteRT's generated code leaves out the fields that the format has retired.
RETIRED = {
    ("ResizeBilinearOptions", "new_height"),
    ("ResizeBilinearOptions", "new_width"),
    ("SignatureDef", "deprecated_tag"),
}
SCALARS = {"bool", "float32"} | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}


def constants(name):
    return {key: value for key, value in vars(getattr(schema, name)).items() if key[0] != "_"}


def camel(field):
    return "".join(word[0].upper() + word[1:] for word in field.split("_"))


def stored(kind):
    return ENUMS[kind][0] if kind in ENUMS else kind


def our_slots(name):
    """(name, slot, stored type, default) for each slot of a table."""
    slots = []
    for field, kind, default in TABLES[name]:
        if kind in UNIONS:
            slots.append((field + "_type", "uint8", 0))
        if stored(kind) in SCALARS:
            words = ENUMS[kind][1] if kind in ENUMS else {"true": 1}
            slots.append((field, stored(kind), float(words.get(default, default or 0))))
        else:
            slots.append((field, "uoffsettrelative", 0))
    return {
        (camel(field), slot, kind, default)
        for slot, (field, kind, default) in enumerate(slots)
        if (name, field) not in RETIRED
    }


def their_slots(name):
    slots = set()
    for function, code in vars(schema).items():
        if function.startswith(name + "Add") and inspect.isfunction(code):
            call = re.search(r"Prepend(\w+)Slot\((\d+), .*, (\S+)\)", inspect.getsource(code))
            if call:
                field = function.removeprefix(name + "Add")
                slots.add((field, int(call[2]), call[1].lower(), float(call[3])))
    return slots


def test_the_same_tables_enums_and_unions_exist():
    classes = {name for name, item in vars(schema).items() if inspect.isclass(item)}
    assert {name for name in classes if name + "T" in classes} == set(TABLES)
    others = classes - set(TABLES) - {name + "T" for name in TABLES}
    assert {name for name in others if getattr(schema, name).__module__ == schema.__name__} == {
        *ENUMS,
        *UNIONS,
    }


def test_enums_and_unions_have_the_same_values():
    for name, (_, values) in ENUMS.items():
        assert values == constants(name), name
    for name, members in UNIONS.items():
        assert {key: tag for tag, key in enumerate(["NONE", *members])} == constants(name), name


def test_fields_have_the_same_slots_types_and_defaults():
    for name, fields in TABLES.items():
        assert our_slots(name) == their_slots(name), name
        for field, kind, _ in fields:
            if kind[0] == "[" and stored(kind[1:-1]) in SCALARS:
                reader = inspect.getsource(getattr(getattr(schema, name), camel(field)))
                assert f"{stored(kind[1:-1])}flags" in reader.lower(), (name, field)


def test_the_operator_table_is_in_the_order_of_codes_and_uses_every_option_table():
    assert {name.upper(): code for code, (name, _, _) in enumerate(BUILTINS)} == constants(
        "BuiltinOperator"
    )
    used = {options + "Options" for _, options, _ in BUILTINS if options}
    assert used == {*UNIONS["BuiltinOptions"], *UNIONS["BuiltinOptions2"]}


def unusual_value(field, kind, default):
    """One that is not the default."""
    if kind[0] == "[":
        return [unusual_value(field, kind[1:-1], "")] * 3
    if kind in ENUMS:
        return max(ENUMS[kind][1].values())
    if "subgraph" in field or field == "called_computations":
        return 1
    others = {"bool": not default, "string": b'a "word"\xff', "float32": 0.1, "int64": -(2**40)}
    return others.get(kind, 7 + len(field))


@pytest.mark.parametrize("filled", [False, True])
def test_every_builtin_survives_with_its_options(work, filled):
    model = small_model()
    model.subgraphs.append(table("SubGraph"))
    graph = model.subgraphs[0]
    for name, options, operands in BUILTINS:
        if name == "custom":
            continue
        op = table("Operator", opcodeIndex=len(model.operatorCodes), inputs=[2] * int(operands))
        model.operatorCodes.append(opcode(name.upper()))
        graph.operators.append(op)
        if not options:
            continue
        options += "Options"
        values = {
            camel(field)[0].lower() + camel(field)[1:]: unusual_value(field, kind, default)
            for field, kind, default in TABLES[options]
            if (options, field) not in RETIRED and (filled or name == "stablehlo_composite")
        }
        union = "BuiltinOptions" if options in UNIONS["BuiltinOptions"] else "BuiltinOptions2"
        setattr(op, "b" + union[1:], table(options, **values))
        setattr(op, "b" + union[1:] + "Type", constants(union)[options])
    before = save(work, model)
    after = round_trip(work, before)
    assert len(unpack(after).operatorCodes) == len(BUILTINS) - 1
    assert Meaning(after).parts == Meaning(before).parts
