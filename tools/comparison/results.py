"""Turns a row's runs into medians and verdicts, as a table or as JSON."""

import operator
import statistics
from collections import defaultdict
from dataclasses import asdict, dataclass, field

from .bench import Figures
from .rows import Row, Target

RELATIONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
CPU = ("broker_cpu_percent", "load_cpu_percent")
# For each figure that a table may show: its heading, what to divide it by, and its decimals.
COLUMNS = {
    "deliveries_per_sec": ("M deliveries/s", 1e6, 2),
    "datagrams_per_sec": ("datagrams/s", 1, 0),
    "messages_per_sec": ("msg/s", 1, 0),
    "orders_per_sec": ("orders/s", 1, 0),
    "broker_ns_per_msg": ("broker ns/msg", 1, 1),
    "all_brokers_ns_per_msg": ("all brokers ns/msg", 1, 1),
    "p50_us": ("p50 µs", 1, 1),
    "p99_us": ("p99 µs", 1, 1),
    "p999_us": ("p99.9 µs", 1, 0),
    "bytes_per_msg": ("bytes/msg", 1, 1),
    "memory_mb": ("resident MB", 1, 1),
    "filled_mb": ("peak MB when filled", 1, 1),
    "peak_mb": ("peak MB when drained", 1, 1),
    "restart_s": ("seconds to serve", 1, 3),
    "failover_s": ("seconds to send again", 1, 3),
    "confirmed": ("confirmed", 1, 0),
    "lost": ("lost", 1, 0),
    "stored_twice": ("stored twice", 1, 0),
    "snapshot_s": ("seconds to the end", 1, 3),
    "chore_us": ("longest turn µs", 1, 0),
    "disk_mb": ("MB on disk", 1, 0),
    "broker_cpu_percent": ("broker CPU %", 1, 1),
    "load_cpu_percent": ("load CPU %", 1, 1),
}


@dataclass
class Result:
    row: Row
    title: str
    runs: defaultdict[str, list[Figures]] = field(default_factory=lambda: defaultdict(list))
    failures: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, contender: str, figures: Figures) -> None:
        self.runs[contender].append(figures)
        if faults := figures.get("faults"):
            self.failures[contender].append(f"{faults:,} lost, duplicated or out of order")

    def values(self, contender: str, figure: str) -> list[float]:
        return [run[figure] for run in self.runs.get(contender, []) if figure in run]

    def median(self, contender: str, figure: str) -> float | None:
        values = self.values(contender, figure)
        return statistics.median(values) if values else None

    def measured(self, target: Target) -> float | None:
        """What the target bounds."""
        own = self.median(target.subject, target.figure)
        other = self.median(target.versus, target.figure) if target.versus else 1
        return own / other if own is not None and other else None

    def is_met(self, target: Target) -> bool:
        """A failed run on either side, or a lost message, misses the target whatever the rest."""
        measured = self.measured(target)
        if measured is None or target.subject in self.failures or target.versus in self.failures:
            return False
        return bool(RELATIONS[target.relation](measured, target.bound))

    def to_json(self) -> dict[str, object]:
        targets = [
            asdict(target) | {"measured": self.measured(target), "met": self.is_met(target)}
            for target in self.row.targets
        ]
        row = {"name": self.row.name, "title": self.title}
        return {**row, "runs": self.runs, "failures": self.failures, "targets": targets}

    def to_text(self) -> str:
        names = self.row.contenders
        figures = [f for f in (*self.row.shown, *CPU) if any(self.values(n, f) for n in names)]
        table = [["", *(COLUMNS[figure][0] for figure in figures)]]
        table += [[name, *(self._cell(name, figure) for figure in figures)] for name in names]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["   ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        lines += [f"FAILED  {name}: {why}" for name, whys in self.failures.items() for why in whys]
        lines += map(self._verdict, self.row.targets)
        return "\n  ".join([f"{self.row.name}: {self.title}", *lines])

    def _cell(self, contender: str, figure: str) -> str:
        values = self.values(contender, figure)
        if not values:
            return "-"
        _, divisor, decimals = COLUMNS[figure]
        median, least, most = (
            f"{pick(values) / divisor:,.{decimals}f}" for pick in (statistics.median, min, max)
        )
        return median if figure in CPU or len(values) == 1 else f"{median} ({least} to {most})"

    def _verdict(self, target: Target) -> str:
        measured, times = self.measured(target), "×" if target.versus else ""
        value = "unknown" if measured is None else f"{measured:,.2f}{times}"
        versus = f" that of {target.versus}" if target.versus else ""
        subject = "" if target.subject == "ringcast" else f"{target.subject}: "
        return (
            f"{'met   ' if self.is_met(target) else 'MISSED'}  "
            f"{subject}{COLUMNS[target.figure][0]} is "
            f"{value}{versus}; the target is {target.relation} {target.bound:,g}{times}"
        )
