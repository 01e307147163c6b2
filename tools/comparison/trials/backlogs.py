"""The trials of a deep queue: the memory that it takes, and the time to restart with it.

Messages go in by `ringcast send` and come out by `ringcast receive`, as numbered lines.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..bench import LOOPBACK, Bench, Figures, Process, Trial, comes_true
from ..brokers import ringcast
from ..brokers.queues import BODY_BYTES, PREFETCH, QUEUE, RingcastQueue
from ..commands import CompareError

# `ringcast send` waits for its confirmations whenever its pipe runs empty.
PIPE_BYTES = 1 << 20
# The slowest that a store may fill, drain or recover before its trial is given up.
SLOWEST_MESSAGES_PER_SEC = 10_000
# Received and sent before each kill, so that no restart finds the store as a recovery left it.
TURNOVER = 10_000


def memory(mode: str, messages: int, limit_mb: int) -> Trial:
    """Fills a queue of the default store while it has no consumer, and then drains it."""
    server = RingcastQueue(is_failsafe=False, max_msg_memory_mb=limit_mb)

    def run(bench: Bench) -> Figures:
        queue = Queue(bench, BODY_BYTES)
        broker = bench.start_server(server.serve(bench.settings.disk, LOOPBACK))
        queue.send(range(messages), mode)
        queue.expect_depth(messages)
        filled_mb = broker.peak_resident_mb()
        queue.receive(range(messages))
        queue.expect_depth(0)
        return {"filled_mb": filled_mb, "peak_mb": broker.peak_resident_mb()}

    return Trial(run, server.needs, extra_s=2 * messages / SLOWEST_MESSAGES_PER_SEC)


def restart(store_type: str, messages: int) -> Trial:
    """The first run fills a failsafe store, and each run leaves it as deep, its broker killed."""
    server = RingcastQueue(
        is_failsafe=True, store=f"type = {store_type}\nfile = deep.db\nmode = sync\n"
    )
    limit_s = messages / SLOWEST_MESSAGES_PER_SEC

    def run(bench: Bench) -> Figures:
        queue = Queue(bench, bench.settings.stored_size)
        directory = Path(bench.settings.data, f"{store_type}-{messages}")
        is_new, oldest_file = not directory.exists(), directory / "oldest"
        directory.mkdir(exist_ok=True)
        serve = server.serve(directory, LOOPBACK)
        if is_new:
            broker = bench.start_server(serve)
            queue.send(range(messages))
            _kill(broker)
        elif not oldest_file.exists():
            raise CompareError("an earlier run failed, and left the store in no known state")
        oldest = 0 if is_new else int(oldest_file.read_text())
        oldest_file.unlink(missing_ok=True)

        start = time.monotonic()
        broker = bench.start_server(serve, limit_s=limit_s)
        first_delivery = queue.receive(range(oldest, oldest + 1))
        figures = {
            "restart_s": first_delivery - start,
            "memory_mb": broker.resident_mb(),
            "disk_mb": sum(path.stat().st_size for path in _files(directory)) / 2**20,
        }
        queue.expect_depth(messages - 1)
        queue.receive(range(oldest + 1, oldest + TURNOVER))
        queue.send(range(oldest + messages, oldest + messages + TURNOVER))
        _kill(broker)
        oldest_file.write_text(str(oldest + TURNOVER))
        return figures

    return Trial(run, server.needs, extra_s=2 * limit_s)


@dataclass(frozen=True)
class Queue:
    """The broker's queue, of bodies that are their own numbers. This process joins the load."""

    bench: Bench
    body_bytes: int

    def __post_init__(self) -> None:
        os.sched_setaffinity(0, {self.bench.settings.load_cpu})

    def send(self, numbers: range, mode: str = "persistent", *flags: str) -> None:
        """Returns once the broker has accepted them all."""
        with self._start("send", "--mode", mode, *flags) as child:
            assert child.stdin
            # If it has stopped reading, it says why.
            with suppress(BrokenPipeError):
                child.stdin.writelines(self._blocks(numbers))
            _finish(child)

    def receive(self, numbers: range) -> float:
        """Checks that these come next, byte for byte. Returns when the last of them came."""
        flags = ("--count", str(len(numbers)), "--prefetch", str(PREFETCH), "--timeout", "30s")
        with self._start("receive", *flags) as child:
            assert child.stdout
            is_intact = all(child.stdout.read(len(due)) == due for due in self._blocks(numbers))
            arrival = time.monotonic()
            _finish(child)
        if not is_intact:
            raise CompareError(f"messages {numbers.start} to {numbers[-1]} did not come as sent")
        return arrival

    def expect_depth(self, expected: int) -> None:
        if (depth := ringcast.statistic("queue_messages")) != expected:
            raise CompareError(f"the queue holds {depth:,} messages, and should hold {expected:,}")

    def _start(self, command: str, *flags: str) -> subprocess.Popen[bytes]:
        pipe, arguments = subprocess.PIPE, [*ringcast.client(command), "--queue", QUEUE]
        return subprocess.Popen(
            [*arguments, *flags], stdin=pipe, stdout=pipe, stderr=pipe, pipesize=PIPE_BYTES
        )

    def _blocks(self, numbers: range) -> Iterator[bytes]:
        """A thousand lines at a time, since formatting each would be slower than the broker."""
        gap, line_bytes = b"#" * 13, self.body_bytes + 1
        lines = ((gap + b"%03d" % units).ljust(self.body_bytes, b".") for units in range(1000))
        pieces = (b"\n".join(lines) + b"\n").split(gap)
        for thousands in range(numbers.start // 1000, numbers[-1] // 1000 + 1):
            start, stop = max(0, numbers.start - 1000 * thousands), numbers.stop - 1000 * thousands
            yield (b"%013d" % thousands).join(pieces)[start * line_bytes : stop * line_bytes]


def _kill(broker: Process) -> None:
    """Returns once the port is closed, which io_uring may put off."""
    broker.kill()
    if not comes_true(lambda: not LOOPBACK.is_listening()):
        raise broker.failure(f"was killed, and {LOOPBACK} stays open")


def _finish(child: subprocess.Popen[bytes]) -> None:
    _, errors = child.communicate()
    if child.returncode != 0:
        raise CompareError(errors.decode(errors="replace").strip())


def _files(directory: Path) -> Iterator[Path]:
    return (path for path in directory.rglob("*") if path.is_file())
