"""How graphs, matches and reports show themselves. All that comes from a model is escaped."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graft._core import Graph, Match, Module, PipelineReport, Report

Rows = list[Sequence[object]]

MOST_NODES = 200
MOST_GRAPHS = 10


def _table(title: str, rows: Rows, notes: Iterable[object] = ()) -> str:
    def row(cells: Sequence[object], tag: str) -> str:
        each = (f'<{tag} style="text-align:left">{escape(str(cell))}</{tag}>' for cell in cells)
        return f"<tr>{''.join(each)}</tr>"

    body = row(rows[0], "th") + "".join(row(cells, "td") for cells in rows[1:])
    below = "".join(f"<p>{escape(str(note))}</p>" for note in notes)
    return f"<table><caption>{escape(title)}</caption>{body}</table>{below}"


def _columns(title: str, rows: Rows, notes: Iterable[object] = ()) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, map(str, cells), widths)).rstrip() for cells in rows)
    return "\n".join([title, *lines, *map(str, notes)])


def _listing(title: object, lines: Iterable[object]) -> str:
    text = "\n".join(map(str, lines))
    return f"<p>{escape(str(title).strip('<>'))}</p><pre>{escape(text)}</pre>"


def _first(items: Sequence[object]) -> list[object]:
    rest = len(items) - MOST_NODES
    return [*items[:MOST_NODES], *([f"... and {rest:,} more"] if rest > 0 else [])]


def show_graph(graph: Graph) -> str:
    inputs = [f"input {value}" for value in graph.inputs]
    outputs = [f"output {each.name} = {each.value}" for each in graph.outputs]
    return _listing(graph, [*_first(inputs), *_first(graph.operators), *_first(outputs)])


def show_module(module: Module) -> str:
    return _listing(module, []) + "".join(map(show_graph, module.graphs[:MOST_GRAPHS]))


def show_match(match: Match) -> str:
    return _listing(match, _first(match.covered) if match.is_alive else [])


def _of_report(report: Report) -> tuple[str, Rows, list[object]]:
    rows: Rows = [("rule", "commits", "declined", "claimed", "outside users", "exactness")]
    rows += [
        (r.name, r.commits, r.declined, r.blocked_by_claim, r.blocked_by_outside_user, r.exactness)
        for r in report.rules
    ]
    return f"commits: {report.commits:,}", rows, [*report.warnings, *_first(report.near_misses)]


def _of_pipeline(pipeline: PipelineReport) -> tuple[str, Rows, list[object]]:
    active = [each for each in pipeline.passes if each.report.commits or each.operators_removed]
    rows: Rows = [("pass", "commits", "operators removed")]
    rows += [(each.name, each.report.commits, each.operators_removed) for each in active]
    notes = [note for each in pipeline.passes for note in _of_report(each.report)[2]]
    return f"commits: {pipeline.commits:,}", rows, notes


def show_report(report: Report) -> str:
    return _table(*_of_report(report))


def describe_report(report: Report) -> str:
    return _columns(*_of_report(report))


def show_pipeline(report: PipelineReport) -> str:
    return _table(*_of_pipeline(report))


def describe_pipeline(report: PipelineReport) -> str:
    return _columns(*_of_pipeline(report))
