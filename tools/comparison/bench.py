"""Starts, pins and watches the processes of one trial, from inside its own tools/lan.

A trial need not end its processes: they all end with the LAN.
"""

import ctypes
import json
import os
import shlex
import socket
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .programs import ROOT, CompareError

LAN = str(ROOT / "tools" / "lan")
PORT = 7222
START_LIMIT_S = 20
POLL_S = 0.005

Figures = dict[str, float]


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
    """A directory on a real disk, which is removed after the last trial."""

    @property
    def disk(self) -> Path:
        """The part of `data` that is emptied after each trial."""
        return Path(self.data, "trial")


@dataclass(frozen=True)
class Endpoint:
    """Where a server listens. Host 0 is the bridge, whose loopback serves one-host trials."""

    host: int = 0

    @property
    def ip(self) -> str:
        return f"10.77.0.{self.host}" if self.host else "127.0.0.1"

    def is_listening(self) -> bool:
        try:
            socket.create_connection((self.ip, PORT), START_LIMIT_S).close()
        except (ConnectionRefusedError, ConnectionResetError):
            return False
        return True

    def __str__(self) -> str:
        return f"{self.ip}:{PORT}"


@dataclass(frozen=True)
class Process:
    name: str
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

    def check_alive(self) -> None:
        if self.child.poll() is not None:
            raise self.failure(f"ended with status {self.child.returncode}")

    def failure(self, what: str) -> CompareError:
        last_words = self.log.read_text(errors="replace").strip()[-1000:]
        return CompareError(f"{self.name} {what}: {last_words}")


@dataclass
class Bench:
    settings: Settings
    scratch: Path
    started: list[Process] = field(default_factory=list)

    def start(self, command: list[str], cpu: int, host: int = 0, is_heard: bool = True) -> Process:
        """Each wrapper execs the next, so the process is the command itself."""
        output = subprocess.PIPE if is_heard else subprocess.DEVNULL
        on_host = [LAN, "exec", str(host)] if host else []
        log = self.scratch / f"{len(self.started)}.log"
        with log.open("w") as errors:
            pinned = [*on_host, "taskset", "--cpu-list", str(cpu), *command]
            child = subprocess.Popen(pinned, stdout=output, stderr=errors, text=True)
        self.started.append(Process(f"`{shlex.join(command)}`", child, log))
        return self.started[-1]

    def start_server(
        self, command: list[str], endpoint: Endpoint, limit_s: float = START_LIMIT_S
    ) -> Process:
        """Returns once it accepts connections."""
        server = self.start(command, self.settings.broker_cpu, endpoint.host)
        deadline = time.monotonic() + limit_s
        while time.monotonic() < deadline:
            server.check_alive()
            if endpoint.is_listening():
                return server
            time.sleep(POLL_S)
        raise server.failure(f"did not listen on {endpoint}")

    def kill_server(self, server: Process, endpoint: Endpoint) -> None:
        """As `kill -9` does. Returns once the port is closed, which io_uring may put off."""
        server.check_alive()
        server.child.kill()
        server.child.wait()
        deadline = time.monotonic() + START_LIMIT_S
        while endpoint.is_listening():
            if time.monotonic() > deadline:
                raise server.failure(f"was killed, and {endpoint} stays open")
            time.sleep(POLL_S)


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
    return subprocess.check_output([LAN, *map(str, arguments)], text=True)
