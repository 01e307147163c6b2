"""The trials of `type=dbstore`, and the PostgreSQL server that they use.

The server has its default settings, so every commit is synced. It is not pinned, and shares both
CPUs. It refuses to run as root, which everyone in a trial is, so it runs outside, and is reached
by its Unix socket.
"""

import math
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..bench import SCRATCH, START_LIMIT_S, Bench, Figures, Series, Settings, Trial, comes_true
from ..brokers.queues import BODY_BYTES, RingcastQueue
from ..commands import CompareError, output
from ..programs import RINGCAST, HostProgram, Program
from . import failover, queues

NOBODY = 65534
STORES = ("$sys.meta", "$sys.failsafe", "$sys.nonfailsafe")
INITDB, POSTGRES, PSQL, PGBENCH = (
    HostProgram(name, "postgresql") for name in ("initdb", "postgres", "psql", "pgbench")
)


def _socket_folder(settings: Settings) -> Path:
    return (settings.disk / "postgres-socket").readlink()


@contextmanager
def _server(settings: Settings) -> Iterator[None]:
    data, log = settings.disk / "postgres", settings.disk / "postgres.log"
    data.mkdir(mode=0o700)
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as sockets, log.open("w") as notices:
        (settings.disk / "postgres-socket").symlink_to(sockets)
        as_user = []
        if os.geteuid() == 0:
            as_user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            os.chown(data, NOBODY, NOBODY)
            os.chown(sockets, 0, NOBODY)
            Path(sockets).chmod(0o770)
            Path(settings.data).chmod(0o711)

        def start(program: Program, *flags: str) -> subprocess.Popen[bytes]:
            command = [*as_user, str(program), "-D", str(data), *flags]
            return subprocess.Popen(command, cwd="/", stdout=notices, stderr=notices)

        if start(INITDB, "--no-locale", "--auth=trust", "-U", "postgres").wait() != 0:
            raise CompareError(f"initdb failed: {log.read_text().strip()[-1000:]}")
        server = start(POSTGRES, "-h", "", "-k", sockets)
        try:
            if not comes_true(lambda: "ready to accept" in log.read_text()):
                raise CompareError(f"postgres did not start: {log.read_text()[-1000:]}")
            yield
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait()


def with_server(trial: Trial) -> Trial:
    return replace(trial, needs=(*trial.needs, POSTGRES), beside=_server)


def _store_lines(settings: Settings) -> str:
    """The section of a store in the trial's server, and then those of the built-in stores."""
    url = f"postgresql://postgres@/postgres?host={_socket_folder(settings)}"
    lines = f"type = dbstore\ndbstore_driver_url = {url}\n"
    return lines + "".join(f"[{name}]\n{lines}" for name in STORES)


def queue(unconfirmed: int) -> Trial:
    """Messages that are confirmed, consumed and acknowledged."""

    def run(bench: Bench) -> Figures | Series:
        broker = RingcastQueue(is_failsafe=True, store=_store_lines(bench.settings))
        return queues.queue(broker, unconfirmed).run(bench)

    return with_server(Trial(run, (RINGCAST,)))


def bare_insert(rows: int) -> Trial:
    """One connection commits `rows` bodies at a time. Only one of them crosses the socket."""

    def run(bench: Bench) -> Figures:
        settings, script = bench.settings, SCRATCH / "insert.sql"
        server = ["-h", str(_socket_folder(settings)), "-U", "postgres"]
        table = "CREATE TABLE messages (id bigserial PRIMARY KEY, body bytea NOT NULL)"
        output(str(PSQL), "--no-psqlrc", *server, "-c", table)
        body = os.urandom(BODY_BYTES).hex()
        script.write_text(
            f"INSERT INTO messages (body) SELECT '\\x{body}' FROM generate_series(1, {rows});"
        )

        def commits_per_sec(seconds: float) -> float:
            flags = ["-n", "-M", "prepared", "-T", str(max(1, math.ceil(seconds))), "postgres"]
            report = output(str(PGBENCH), *server, "-f", str(script), *flags)
            if not (rate := re.search(r"^tps = ([\d.]+)", report, re.MULTILINE)):
                raise CompareError(f"pgbench gave no rate: {report}")
            return float(rate[1])

        commits_per_sec(settings.warmup)
        return {"messages_per_sec": rows * commits_per_sec(settings.seconds)}

    return with_server(Trial(run, ()))


@dataclass(frozen=True)
class Database:
    """A pair's storage, in the server of a trial that is made `with_server`."""

    def store(self, settings: Settings) -> str:
        return _store_lines(settings)

    def data(self, settings: Settings, host: int) -> Path:
        return settings.disk / f"broker-{host}"


@dataclass(frozen=True)
class Freeze:
    """The database and the clients each give up on a silent broker after two seconds."""

    settings = (
        "ft_activation = 2s\nserver_heartbeat_client = 500ms\n"
        "client_timeout_server_connection = 2s\n"
    )

    def strike(self, pair: failover.Pair, host: int) -> None:
        pair.brokers[host].check_alive()
        pair.brokers[host].child.send_signal(signal.SIGSTOP)

    def repair(self, pair: failover.Pair, host: int) -> None:
        broker = pair.brokers[host]
        broker.child.send_signal(signal.SIGCONT)
        try:
            broker.child.wait(START_LIMIT_S)
        except subprocess.TimeoutExpired:
            raise broker.failure("was replaced, and did not stop") from None
        pair.start(host, "standing by")
