"""Runs a row: its contenders take turns, and the result notes what they ran on."""

import os
import platform
import re
import sys
import time
from dataclasses import asdict
from datetime import date
from pathlib import Path

from .bench import Settings
from .commands import CompareError, output
from .launch import launch
from .programs import Program
from .report.results import Result
from .rows import Row


def needs(*rows: Row) -> list[Program]:
    trials = (trial for row in rows for trial in row.contenders.values())
    return list(dict.fromkeys(program for trial in trials for program in trial.needs))


def measure(row: Row, runs: int, settings: Settings) -> Result:
    start, runs = time.monotonic(), 1 if row.runs_once else runs
    result = Result(
        row.name,
        row.describe(settings.stored_size),
        date.today().isoformat(),
        _machine(settings.data),
        {name: version for program in needs(row) for name, version in program.versions().items()},
        {"runs": runs, **{name: it for name, it in asdict(settings).items() if name != "data"}},
    )
    names = list(row.contenders)
    for run in range(runs):
        first = run % len(names)
        for name in names[first:] + names[:first]:
            print(f"{row.name}, run {run + 1} of {runs}: {name}", file=sys.stderr)
            try:
                result.add(name, launch(row, name, settings))
            except CompareError as error:
                result.fail(name, str(error))
    result.took_s = round(time.monotonic() - start)
    return result


def file_system(directory: Path | str) -> str:
    return output("findmnt", "--noheadings", "--output=FSTYPE", f"--target={directory}").split()[-1]


def _machine(data: str) -> dict[str, object]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "cpu": model[1] if model else platform.machine(),
        "cpus": os.cpu_count(),
        "memory_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "linux": platform.release().partition("-")[0],
        "file_system": file_system(data),
    }
