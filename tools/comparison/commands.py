"""Runs a command to its end, and has the error that every failure becomes."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class CompareError(Exception):
    """A failure that needs its message shown, and no traceback."""


def output(*command: str, given: str = "", directory: Path | str = ROOT) -> str:
    """What the command prints."""
    done = subprocess.run(
        command, input=given, cwd=directory, capture_output=True, text=True, errors="replace"
    )
    if done.returncode != 0:
        raise CompareError(done.stderr.strip() or f"{command[0]} ended with {done.returncode}")
    return done.stdout
