"""The command line of tools/compare: installs the programs, interleaves the trials, and reports."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from .bench import Settings
from .launch import launch
from .programs import AERON_VERSION, ARTEMIS_VERSION, HOME, NATS_VERSION, PREBUILT, CompareError
from .results import Result
from .rows import ROWS, Row

Number = TypeVar("Number", int, float)

ABOUT = """\
Measures Ringcast beside a bare byte relay, nats-server, Aeron and Artemis, and judges it by its
targets.

The broker is pinned to one CPU and the load to another. Each trial has fresh processes in network
namespaces of its own, and the contenders take turns, so that a noisy minute costs them all alike.
A cell is the median of the runs, with the least and the most. Only messages received count.

Programs are installed under target/compare, with cargo, go, and mvn and a JDK for Aeron and
Artemis, which also needs libaio. The exit status is 1 if a trial failed or lost a message, and 0
otherwise, even if a target was missed."""


def main() -> int:
    arguments = _parser().parse_args()
    rows = [ROWS[name] for name in dict.fromkeys(arguments.rows or ROWS)]
    if arguments.programs:
        os.environ[PREBUILT] = str(arguments.programs.resolve())
    try:
        cpus = sorted(os.sched_getaffinity(0))
        if len(cpus) < 2:
            raise CompareError("two CPUs are needed, one for the broker and one for the load")
        load = (arguments.seconds, arguments.warmup, arguments.size, arguments.topics)
        _install(rows)
        if any(row.uses_disk for row in rows):
            _check_disk(arguments.data)
        with tempfile.TemporaryDirectory(prefix="data-", dir=arguments.data.resolve()) as data:
            settings = Settings(*load, cpus[0], cpus[1], arguments.stored_size, data)
            results = _measure(rows, arguments.runs, settings)
    except (CompareError, OSError) as error:
        print(f"tools/compare: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    _report(results, arguments.runs, settings, as_json=arguments.json)
    return int(any(result.failures for result in results))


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
    add("--runs", type=_within(int, 1, 100), default=5, help="of each trial (default: 5)")
    add("--seconds", type=_within(float, 0.1, 600), default=3, help="to measure (default: 3)")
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
    add("--json", action="store_true", help="print every run's figures; the table goes to stderr")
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


def _install(rows: list[Row]) -> None:
    trials = [trial for row in rows for trial in row.contenders.values()]
    for install in dict.fromkeys(program.install for trial in trials for program in trial.needs):
        install()


def _check_disk(directory: Path) -> None:
    if not directory.is_dir():
        raise CompareError(f"--data {directory} is not a directory")
    command = ["stat", "--file-system", "--format=%T", "--", str(directory)]
    if (kind := subprocess.check_output(command, text=True).strip()) in ("tmpfs", "ramfs"):
        raise CompareError(f"{directory} is a {kind}, where a sync is free; give --data a disk")


def _measure(rows: list[Row], runs: int, settings: Settings) -> list[Result]:
    results = [Result(row, row.describe(settings.stored_size)) for row in rows]
    for run in range(runs):
        for result in results:
            names = list(result.row.contenders)
            first = run % len(names)
            for name in names[first:] + names[:first]:
                print(f"run {run + 1} of {runs}: {result.row.name}, {name}", file=sys.stderr)
                try:
                    result.add(name, launch(result.row, name, settings))
                except CompareError as error:
                    result.failures[name].append(str(error))
    return results


def _report(results: list[Result], runs: int, settings: Settings, as_json: bool) -> None:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    context = {
        "cpu": model[1] if model else platform.machine(),
        "cpus": os.cpu_count(),
        "linux": platform.release(),
        "nats": NATS_VERSION,
        "aeron": AERON_VERSION,
        "artemis": ARTEMIS_VERSION,
        "runs": runs,
        **{name: value for name, value in asdict(settings).items() if name != "data"},
    }
    heading = ", ".join(f"{name} {value}" for name, value in context.items())
    tables = (result.to_text() for result in results)
    print(heading, *tables, sep="\n\n", file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print(json.dumps({**context, "rows": [result.to_json() for result in results]}, indent=2))
