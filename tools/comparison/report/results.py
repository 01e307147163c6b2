"""A row's raw results: how they are kept, and the medians and verdicts that follow from them."""

import json
import operator
import os
import statistics
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..bench import SCRATCH
from ..commands import ROOT, CompareError
from ..launch import Outcome
from ..programs import HOME, RINGCAST
from ..rows import ROWS, Row, Target
from ..trials.quotes import HELD

RELATIONS = {"≥": operator.ge, ">": operator.gt, "≤": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Verdict:
    target: Target
    rival: str | None
    """The best of the target's rivals."""
    measured: float | None
    """What the target bounds: a figure, or its ratio to the rival's."""
    is_met: bool


@dataclass
class Result:
    name: str
    title: str
    date: str
    machine: dict[str, Any]
    versions: dict[str, str]
    settings: dict[str, Any]
    took_s: int = 0
    figures: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    """For each line of the row's table, each figure in each run."""
    failures: dict[str, list[str]] = field(default_factory=dict)
    setup: dict[str, list[str]] = field(default_factory=dict)
    """For each contender, the commands and configuration files of its first run."""

    @property
    def row(self) -> Row:
        return ROWS[self.name]

    def add(self, contender: str, outcome: Outcome) -> None:
        self.setup.setdefault(contender, outcome.setup)
        for line, figures in outcome.lines.items():
            for figure, value in figures.items():
                kept = value if isinstance(value, int) else float(f"{value:.5g}")
                self.figures.setdefault(line, {}).setdefault(figure, []).append(kept)
            if faults := figures.get("faults"):
                self.fail(contender, f"{faults:,} lost, duplicated or out of order")

    def fail(self, contender: str, why: str) -> None:
        self.failures.setdefault(contender, []).append(why)

    def save(self, docs: Path, data: str) -> None:
        """Leaves this machine's folders, such as `data`, out of the commands and the errors."""

        def entry(value: object) -> str:
            return json.dumps(value, ensure_ascii=False)

        def section(name: str, value: object) -> str:
            if name not in ("figures", "setup") or not isinstance(value, dict):
                return entry(value)
            lines = ",\n".join(f"  {entry(key)}: {entry(each)}" for key, each in value.items())
            return f"{{\n{lines}\n }}"

        parts = (f" {entry(name)}: {section(name, value)}" for name, value in asdict(self).items())
        text = "{\n" + ",\n".join(parts) + "\n}\n"
        folders = {data: "DATA/", os.fspath(SCRATCH): "SCRATCH/", tempfile.gettempdir(): "TEMP/"}
        folders |= {str(it): "" for it in (Path(str(RINGCAST)).parent, HOME, ROOT)}
        for folder in sorted(folders, key=len, reverse=True):
            text = text.replace(f"{folder}/", folders[folder])
        _path(docs, self.name).write_text(text.replace(str(SCRATCH), "SCRATCH"))

    @staticmethod
    def load(docs: Path, name: str) -> "Result":
        path = _path(docs, name)
        try:
            return Result(**json.loads(path.read_text()))
        except FileNotFoundError:
            raise CompareError(f"there is no {path}; run with --rows {name}") from None
        except (ValueError, TypeError) as error:
            raise CompareError(f"{path} is not a row's results: {error}") from None

    def values(self, line: str, figure: str) -> list[float]:
        return self.figures.get(line, {}).get(figure, [])

    def median(self, line: str, figure: str) -> float | None:
        values = self.values(line, figure)
        return statistics.median(values) if values else None

    def lines(self, contender: str) -> list[str]:
        """The contender's lines: its name alone, or its steps up to the first that is not held."""
        steps = [line for line in self.figures if line.startswith(contender and f"{contender}, ")]
        if contender in self.figures or not steps:
            return [contender]
        ends = (number for number, step in enumerate(steps, 1) if not self.is_held(step))
        return steps[: next(ends, len(steps))]

    def is_held(self, line: str) -> bool:
        offered = self.median(line, "offered_per_sec") or 0
        return (self.median(line, "deliveries_per_sec") or 0) >= HELD * offered

    def judge(self, target: Target) -> Verdict:
        """A failed run on any side, or a lost message, misses the target whatever the rest."""
        medians = {name: self.median(name, target.figure) or 0 for name in target.rivals}
        best = max if target.relation in "≥>" else min
        rival = best(medians, key=lambda name: medians[name], default=None)
        own, base = self.median(target.subject, target.figure), medians[rival] if rival else 1
        if own is None or not base:
            return Verdict(target, rival, None, is_met=False)
        has_failed = any(name in self.failures for name in (target.subject, *target.rivals))
        is_within = RELATIONS[target.relation](own / base, target.bound)
        return Verdict(target, rival, own / base, is_within and not has_failed)


def folder(docs: Path) -> Path:
    return docs / "results"


def _path(docs: Path, name: str) -> Path:
    return folder(docs) / f"{name}.json"
