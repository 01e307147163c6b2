"""The command line of tools/compare."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from .bench import Settings
from .commands import ROOT, CompareError, output
from .measure import file_system, measure, needs
from .programs import CHARTS_PYTHON, HOME, PREBUILT
from .report import markdown, results, terminal
from .rows import ROWS

Number = TypeVar("Number", int, float)

ABOUT = """\
Measures Ringcast beside a bare relay, a bare multicast sender, nats-server, Redis, Aeron and
Artemis, and judges it by its targets.

The broker is pinned to one CPU and the load to another. Each trial has fresh processes in network
namespaces of its own, and the contenders take turns, so that a noisy minute costs them all alike.
A cell is the median of the runs, with the least and the most. Only messages received count.
As each row ends it is printed, and every run's figures replace docs/results/ROW.json.

Programs are installed under target/compare, with cargo, go, apt-get for Redis, and mvn and a JDK
for Aeron and Artemis, which also needs libaio. The row system-calls needs root and perf, and the
row cost needs Valgrind. The exit status is 1 if a trial failed or lost a message, and 0 otherwise,
even if a target was missed."""


def main() -> int:
    arguments = _parser().parse_args()
    if arguments.programs:
        os.environ[PREBUILT] = str(arguments.programs.resolve())
    try:
        if arguments.render:
            _render(arguments.docs.resolve())
            return 0
        return 0 if _compare(arguments) else 1
    except (CompareError, OSError) as error:
        print(f"tools/compare: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _compare(arguments: argparse.Namespace) -> bool:
    """False if a trial failed."""
    rows = [ROWS[name] for name in dict.fromkeys(arguments.rows or ROWS)]
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        raise CompareError("two CPUs are needed, one for the broker and one for the load")
    HOME.mkdir(parents=True, exist_ok=True)
    results.folder(arguments.docs).mkdir(parents=True, exist_ok=True)
    if not (disk := arguments.data.resolve()).is_dir():
        raise CompareError(f"--data {arguments.data} is not a directory")
    if any(row.uses_disk for row in rows) and (kind := file_system(disk)) in ("tmpfs", "ramfs"):
        raise CompareError(f"{disk} is a {kind}, where a sync is free; give --data a disk")
    for program in needs(*rows):
        program.install()
    load, failed = (arguments.seconds, arguments.warmup, arguments.size, arguments.topics), []
    for row in rows:
        with tempfile.TemporaryDirectory(prefix="data-", dir=disk) as data:
            settings = Settings(*load, cpus[0], cpus[1], arguments.stored_size, data)
            result = measure(row, arguments.runs, settings)
        print(terminal.text(result), end="\n\n", flush=True)
        result.save(arguments.docs, data)
        if result.failures:
            failed.append(row.name)
    if failed:
        print(f"tools/compare: trials failed in --rows {','.join(failed)}", file=sys.stderr)
    return not failed


def _render(docs: Path) -> None:
    markdown.rewrite(docs)
    CHARTS_PYTHON.install()
    charts = f"{__package__}.report.charts"
    output(str(CHARTS_PYTHON), "-m", charts, str(docs), directory=ROOT / "tools")


def _parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {row.name:18} {row.describe('--stored-size')}" for row in ROWS.values())
    parser = argparse.ArgumentParser(
        prog="tools/compare",
        description=ABOUT,
        epilog=f"rows:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--rows", type=_row_names, metavar="ROW,...", help="the rows to run (default: all)")
    add("--runs", type=_within(int, 1, 100), default=3, help="of each trial (default: 3)")
    add("--seconds", type=_within(float, 0.1, 600), default=2, help="to measure (default: 2)")
    add("--warmup", type=_within(float, 0, 600), default=1, help="seconds before (default: 1)")
    add(
        "--size",
        type=_within(int, 16, 65_536),
        default=64,
        help="of a body, unless a row names one (default: 64)",
    )
    add("--topics", type=_within(int, 1, 10**6), default=10_000, help="in use (default: 10000)")
    add(
        "--stored-size",
        type=_within(int, 16, 65_536),
        default=128,
        help="of a body in the restart row, which stores 22 million of them (default: 128)",
    )
    add(
        "--data",
        type=Path,
        default=HOME,
        metavar="DIR",
        help="on the disk to measure (default: target/compare)",
    )
    add(
        "--programs",
        type=Path,
        metavar="DIR",
        help="with the workspace's programs, such as target/release (default: build them)",
    )
    add(
        "--docs",
        type=Path,
        default=ROOT / "docs",
        metavar="DIR",
        help="has results/, the charts and performance.md (default: docs)",
    )
    add(
        "--render",
        action="store_true",
        help="measure nothing; from the results, draw the charts and rewrite the page's tables",
    )
    return parser


def _row_names(text: str) -> list[str]:
    names = text.split(",")
    if unknown := [name for name in names if name not in ROWS]:
        raise argparse.ArgumentTypeError(f"no row {unknown[0]!r}; choose from {', '.join(ROWS)}")
    return names


def _within(kind: type[Number], least: Number, most: Number) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not from {least} to {most}")
        return kind(text)

    return number
