"""Starts, pins and watches the processes of one trial, from inside its own namespaces.

A trial need not end its processes: they all end with the namespaces.
"""

import ctypes
import json
import os
import shlex
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .commands import ROOT, CompareError, output
from .programs import Program

LAN = str(ROOT / "tools" / "lan")
# Mounted afresh for each trial, so that no file outlives it.
SCRATCH = Path("/dev/shm")
PORT = 7222
START_LIMIT_S = 20
POLL_S = 0.005

Figures = dict[str, float]
# From a trial that has several steps or cases, by their names.
Series = dict[str, Figures]


@dataclass(frozen=True)
class Settings:
    """What the command line sets for every trial."""

    seconds: float
    warmup: float
    size: int
    topics: int
    broker_cpu: int
    load_cpu: int
    stored_size: int
    data: str
    """A directory on a real disk, which is removed after the row's last trial."""

    @property
    def disk(self) -> Path:
        """The part of `data` that is emptied after each trial."""
        return Path(self.data, "trial")


@dataclass(frozen=True)
class Endpoint:
    """Where a server listens. Host 0 is where the trial itself runs, and has the loopback."""

    host: int = 0

    @property
    def ip(self) -> str:
        return f"10.77.0.{self.host}" if self.host else "127.0.0.1"

    @property
    def url(self) -> str:
        return f"tcp://{self}"

    def connect(self) -> socket.socket:
        return socket.create_connection((self.ip, PORT), START_LIMIT_S)

    def is_listening(self) -> bool:
        try:
            self.connect().close()
        except (ConnectionRefusedError, ConnectionResetError):
            return False
        return True

    def __str__(self) -> str:
        return f"{self.ip}:{PORT}"


LOOPBACK = Endpoint()


@dataclass(frozen=True)
class Process:
    command: str
    child: subprocess.Popen[str]
    log: Path

    def cpu_seconds(self) -> float:
        """Of all its threads, in the kernel too."""
        self.check_alive()
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.child.pid, ctypes.byref(clock)) != 0:
            raise self.failure("has no CPU clock")
        return time.clock_gettime(clock.value)

    def resident_mb(self) -> float:
        self.check_alive()
        pages = int(Path(f"/proc/{self.child.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20

    def peak_resident_mb(self) -> float:
        self.check_alive()
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def report(self) -> dict[str, Any]:
        """Waits for its line of JSON."""
        line = self.child.stdout.readline() if self.child.stdout else ""
        try:
            return dict(json.loads(line))
        except ValueError:
            raise self.failure("gave no results") from None

    def await_that(
        self, condition: Callable[[], bool], what: str, limit_s: float = START_LIMIT_S
    ) -> None:
        def is_done() -> bool:
            self.check_alive()
            return condition()

        if not comes_true(is_done, limit_s):
            raise self.failure(f"did not {what}")

    def await_log(self, text: str) -> None:
        self.await_that(lambda: text in self.log.read_text(errors="replace"), f"log {text!r}")

    def kill(self) -> None:
        """As `kill -9` does."""
        self.check_alive()
        self.child.kill()
        self.child.wait()

    def check_alive(self) -> None:
        if self.child.poll() is not None:
            raise self.failure(f"ended with status {self.child.returncode}")

    def failure(self, what: str) -> CompareError:
        last_words = self.log.read_text(errors="replace").strip()[-1000:]
        return CompareError(f"`{self.command}` {what}: {last_words}")


@dataclass
class Bench:
    settings: Settings
    started: list[Process] = field(default_factory=list)

    def start(self, command: list[str], cpu: int, host: int = 0, is_heard: bool = True) -> Process:
        """Each wrapper execs the next, so the process is the command itself."""
        results = subprocess.PIPE if is_heard else subprocess.DEVNULL
        log = SCRATCH / f"{len(self.started)}.log"
        with log.open("w") as errors:
            child = subprocess.Popen(
                placed(command, cpu, host), stdout=results, stderr=errors, text=True
            )
        self.started.append(Process(shlex.join(command), child, log))
        return self.started[-1]

    def start_load(self, command: list[str], host: int = 0, is_heard: bool = True) -> Process:
        return self.start(command, self.settings.load_cpu, host, is_heard)

    def start_server(
        self, command: list[str], endpoint: Endpoint = LOOPBACK, limit_s: float = START_LIMIT_S
    ) -> Process:
        """Returns once it accepts connections."""
        server = self.start(command, self.settings.broker_cpu, endpoint.host)
        server.await_that(endpoint.is_listening, f"listen on {endpoint}", limit_s)
        return server


@dataclass(frozen=True)
class Trial:
    run: Callable[[Bench], Figures | Series]
    needs: tuple[Program, ...]
    hosts: int = 0
    """Of a tools/lan, for a trial that needs more than a loopback."""
    offload: str = "off"
    steps: int = 1
    """How many times it warms up and measures."""
    extra_s: float = 0
    """The most that it may take besides."""
    needs_root: bool = False
    beside: Callable[[Settings], AbstractContextManager[object]] = nullcontext
    """Runs what must be outside the namespaces, for as long as the trial lasts."""


class CpuMeter:
    """A process's use of the CPU since this was made."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._start = (time.monotonic(), process.cpu_seconds())

    def seconds(self) -> float:
        return self._process.cpu_seconds() - self._start[1]

    def percent(self) -> float:
        return 100 * self.seconds() / (time.monotonic() - self._start[0])


def lan(*arguments: object) -> str:
    """Runs a command of tools/lan, and returns what it prints."""
    return output(LAN, *map(str, arguments))


def placed(command: list[str], cpu: int, host: int) -> list[str]:
    on_host = [LAN, "exec", str(host)] if host else []
    return [*on_host, "taskset", "--cpu-list", str(cpu), *command]


def comes_true(
    condition: Callable[[], bool], limit_s: float = START_LIMIT_S, pause_s: float = POLL_S
) -> bool:
    deadline = time.monotonic() + limit_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause_s)
    return True
