"""Runs one trial in namespaces of its own: `launch` from outside, and this module's main inside."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass

from .bench import LAN, SCRATCH, Bench, Figures, Series, Settings, Trial
from .commands import ROOT, CompareError, output
from .rows import ROWS, Row

# Time to start, connect, drain and stop, on a slow machine.
OVERHEAD_S = 90
# A longer configuration file is part of the load, such as 100,000 queues, and not a setting.
LONGEST_RECORDED_FILE = 1000


@dataclass(frozen=True)
class Outcome:
    lines: Series
    """By the contender's name, followed by that of the step if the trial has several."""
    setup: list[str]
    """The commands that were started, and their configuration files."""


def launch(row: Row, contender: str, settings: Settings) -> Outcome:
    trial = row.contenders[contender]
    command = [*_isolation(trial), sys.executable, "-m", __name__]
    command += [row.name, contender, json.dumps(asdict(settings))]
    limit_s = trial.steps * (settings.warmup + settings.seconds) + OVERHEAD_S + trial.extra_s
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
    return Outcome(**json.loads(done.stdout))


def _isolation(trial: Trial) -> list[str]:
    """The command that runs another in new namespaces, which end with this process."""
    dies_with_parent = ["setpriv", "--pdeathsig", "KILL"]
    if trial.hosts:
        return [*dies_with_parent, LAN, "run", str(trial.hosts), "--offload", trial.offload, "--"]
    if trial.needs_root and os.geteuid() != 0:
        raise CompareError("this row needs root")
    # Root within a user namespace has none of root's rights over the kernel.
    user = [] if trial.needs_root else ["--user", "--map-root-user"]
    namespaces = [*user, "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    loopback = ["sh", "-ec", 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up; "$@"', "sh"]
    return [*dies_with_parent, "unshare", *namespaces, *loopback]


def _lines(contender: str, measured: Figures | Series) -> Series:
    lines = Series()
    for name, value in measured.items():
        if isinstance(value, dict):
            lines[f"{contender}, {name}" if contender else name] = value
        else:
            lines.setdefault(contender, {})[name] = value
    return lines


def _setup(bench: Bench) -> list[str]:
    paths = sorted([*SCRATCH.rglob("*.conf"), *bench.settings.disk.glob("*.conf")])
    files = [
        f"{path.name}: {path.read_text().strip()}"
        for path in paths
        if 0 < path.stat().st_size <= LONGEST_RECORDED_FILE and path.name != "users.conf"
    ]
    return list(dict.fromkeys([*(process.command for process in bench.started), *files]))


def _main(row: str, contender: str, settings: str) -> None:
    bench = Bench(Settings(**json.loads(settings)))
    try:
        output("mount", "-t", "tmpfs", "scratch", str(SCRATCH))
        lines = _lines(contender, ROWS[row].contenders[contender].run(bench))
        print(json.dumps(asdict(Outcome(lines, _setup(bench)))))
    except (CompareError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(*sys.argv[1:])
