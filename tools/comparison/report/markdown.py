"""Rewrites the generated parts of a page from the raw results.

Each part runs from one of these markers to the next `<!-- end -->`:

    <!-- table tcp -->                            One row
    <!-- table tcp: 1 → 1 | tcp-16: 1 → 16 -->    Several in one table, each with a label
    <!-- machine -->                              The hardware, versions and runs of every result
"""

import re
from pathlib import Path

from ..commands import CompareError
from ..rows import ROWS
from ..rows.latency import BY_LOAD, STEPS
from . import cells
from .results import Result, folder

OPENING = r"<!-- (table|machine)\b([^\n]*?) ?-->"
PART = re.compile(rf"^({OPENING})\n(?:(?!<!-- ).*\n)*?<!-- end -->$", re.MULTILINE)

Table = list[list[str]]


def rewrite(docs: Path) -> None:
    page = docs / "performance.md"
    text = page.read_text()
    if unclosed := re.search(OPENING, PART.sub("", text)):
        raise CompareError(f"{page}: {unclosed[0]} needs a line of its own, and an <!-- end -->")

    def part(found: re.Match[str]) -> str:
        table = _machine(docs) if found[2] == "machine" else _rows(docs, found[3])
        return f"{found[1]}\n\n{_markdown(table)}\n\n<!-- end -->"

    page.write_text(PART.sub(part, text))


def _rows(docs: Path, listing: str) -> Table:
    entries = (entry.partition(":") for entry in listing.split("|"))
    labels = {name.strip(): label.strip() for name, _, label in entries}
    if unknown := [name for name in labels if name not in ROWS]:
        raise CompareError(f"<!-- table{listing} --> names {unknown[0]!r}, which is no row")
    results = [Result.load(docs, name) for name in labels]
    if list(labels) == [BY_LOAD.name]:
        return _by_load(results[0])
    shown = dict.fromkeys(figure for result in results for figure in result.row.shown)
    table = [["", "", *(cells.HEADINGS[figure] for figure in shown), "CPU %", "Target"]]
    for result in results:
        label = labels[result.name] or (result.name if len(results) > 1 else "")
        for contender in result.row.contenders:
            for line in result.lines(contender):
                figures = [
                    cells.spread(result, line, figure) if figure in result.row.shown else ""
                    for figure in shown
                ]
                notes = [*_failures(result, contender), *cells.verdicts(result, line, bold="**")]
                table.append([label, line, *figures, cells.cpu(result, line), "<br>".join(notes)])
                label = ""
    return table


def _by_load(result: Result) -> Table:
    """A column for each contender, where a line for each of their steps would fill a page."""

    def cell(contender: str, rate: int) -> str:
        line = f"{contender}, {rate:,}"
        if line not in result.lines(contender):
            return ""
        delivered, p50, p99 = (cells.number(result.median(line, it) or 0) for it in BY_LOAD.shown)
        figures = f"{p50} / {p99}" if result.is_held(line) else f"*only {delivered} msg/s*"
        return f"{figures} ({cells.cpu(result, line)})"

    names = BY_LOAD.contenders
    steps = [[f"{rate:,}", *(cell(name, rate) for name in names)] for rate in STEPS]
    steps.append(["", *("".join(_failures(result, name)) for name in names)])
    return [["msg/s: p50 / p99 µs (CPU %)", *names], *(step for step in steps if any(step[1:]))]


def _failures(result: Result, contender: str) -> list[str]:
    count = len(result.failures.get(contender, []))
    return [f"**{count} failed**"] if count else []


def _machine(docs: Path) -> Table:
    """What most results have in common, and the rows that differ from it."""
    names = [name for name in ROWS if (folder(docs) / f"{name}.json").exists()]
    facts: dict[str, dict[str, list[str]]] = {"Machine": {}, "Runs": {}}
    versions = set[str]()
    for result in (Result.load(docs, name) for name in names):
        machine = "{cpus} CPUs ({cpu}), {memory_gb} GB, Linux {linux}, {file_system}"
        runs = "{runs} of {seconds:g} s, after {warmup:g} s of warm-up"
        facts["Machine"].setdefault(machine.format(**result.machine), []).append(result.name)
        facts["Runs"].setdefault(runs.format(**result.settings), []).append(result.name)
        versions |= {f"{name} {version}" for name, version in result.versions.items()}
    if not names:
        raise CompareError(f"{folder(docs)} has no results")
    table = [["", ""]]
    for heading, rows_by_fact in facts.items():
        usual, *others = sorted(rows_by_fact, key=lambda fact: -len(rows_by_fact[fact]))
        notes = (f"For `{'`, `'.join(rows_by_fact[fact])}`: {fact}" for fact in others)
        table.append([heading, ". ".join([usual, *notes])])
    return [*table, ["Versions", ", ".join(sorted(versions, key=str.lower))]]


def _markdown(table: Table) -> str:
    """Without the columns that have nothing under their heading."""
    columns = [column for column in zip(*table, strict=True) if any(column[1:])]
    heading, *body = zip(*columns, strict=True)
    lines = (heading, ("---",) * len(heading), *body)
    return "\n".join("|" + "".join(f" {it} |" if it else " |" for it in line) for line in lines)
