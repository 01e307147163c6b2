"""Runs one trial in a LAN of its own: `launch` from outside, and this module's main inside."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from .bench import LAN, Bench, Figures, Settings
from .programs import ROOT, CompareError
from .rows import ROWS, Row

# Mounted afresh within each LAN, so that no file outlives a trial.
SCRATCH = Path("/dev/shm")
# Time to start, connect, drain and stop, on a slow machine.
OVERHEAD_S = 90


def launch(row: Row, contender: str, settings: Settings) -> Figures:
    trial = row.contenders[contender]
    command = [LAN, "run", str(trial.hosts), "--offload", trial.offload, "--", sys.executable]
    command += ["-m", __name__, row.name, contender, json.dumps(asdict(settings))]
    limit_s = settings.warmup + settings.seconds + OVERHEAD_S + trial.extra_s
    settings.disk.mkdir()
    try:
        with trial.beside(settings):
            done = subprocess.run(
                command, cwd=ROOT / "tools", capture_output=True, text=True, timeout=limit_s
            )
    except subprocess.TimeoutExpired:
        raise CompareError(f"still running after {limit_s:.0f} s") from None
    finally:
        shutil.rmtree(settings.disk)
        # Or the next trial's syncs would wait for what this one left to be written.
        os.sync()
    if done.returncode != 0:
        raise CompareError(done.stderr.strip() or f"ended with status {done.returncode}")
    return dict(json.loads(done.stdout))


def _main(row: str, contender: str, settings: str) -> None:
    subprocess.run(["mount", "-t", "tmpfs", "scratch", SCRATCH], check=True)
    bench = Bench(Settings(**json.loads(settings)), SCRATCH)
    try:
        print(json.dumps(ROWS[row].contenders[contender].run(bench)))
    except (CompareError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(*sys.argv[1:])
