"""The trials of a fault-tolerant pair: how soon clients go on, and whether anything is lost.

The brokers are hosts 1 and 2, and the clients are `ringcast send` and `ringcast receive` on host 3.
A `Storage` says what the pair shares, and a `Fault` what befalls the active broker.
"""

import random
import statistics
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..bench import SCRATCH, Bench, Endpoint, Figures, Process, Settings, Trial, placed
from ..brokers import ringcast
from ..brokers.queues import PREFETCH, QUEUE
from ..commands import CompareError, output
from ..programs import RINGCAST

BROKER_HOSTS = (1, 2)
CLIENT_HOST = 3
# Sent across each failover, which comes at a random point in their first quarter.
ROUND_MESSAGES = 20_000
# The queue is read out this often, so that recovery takes no longer as the trial goes on.
ROUNDS_PER_AUDIT = 5
SLOWEST_ROUND_S = 20


class Storage(Protocol):
    def store(self, settings: Settings) -> str:
        """The lines of the store's section in stores.conf."""

    def data(self, settings: Settings, host: int) -> Path:
        """A broker's data directory."""


class Fault(Protocol):
    @property
    def settings(self) -> str:
        """Lines for the main file, such as the heartbeats by which the fault is noticed."""

    def strike(self, pair: "Pair", host: int) -> None:
        """Once this returns, the broker confirms nothing more."""

    def repair(self, pair: "Pair", host: int) -> None:
        """Its partner has taken over. Returns once the broker stands by."""


@dataclass(frozen=True)
class SharedFolder:
    def store(self, settings: Settings) -> str:
        return "type = file\nfile = orders.db\nmode = sync\n"

    def data(self, settings: Settings, host: int) -> Path:
        return settings.disk


@dataclass(frozen=True)
class Kill:
    settings = ""

    def strike(self, pair: "Pair", host: int) -> None:
        pair.brokers[host].kill()

    def repair(self, pair: "Pair", host: int) -> None:
        pair.start(host, "standing by")


class Pair:
    """Two brokers with one queue on one store."""

    def __init__(self, bench: Bench, storage: Storage, fault: Fault) -> None:
        self.bench, self.storage, self.fault = bench, storage, fault
        self.brokers = dict[int, Process]()
        self.active, self.standby = BROKER_HOSTS
        self.start(self.active, "listening on")
        self.start(self.standby, "standing by")

    def start(self, host: int, awaited: str) -> None:
        """Returns once the broker has logged `awaited`."""
        settings = self.bench.settings
        (partner,) = (Endpoint(other) for other in BROKER_HOSTS if other != host)
        files = {
            "ringcast.conf": f"server = pair\nft_active = {partner.url}\n{self.fault.settings}",
            "stores.conf": f"[orders]\n{self.storage.store(settings)}",
            "queues.conf": f"{QUEUE} store=orders\n",
        }
        data = self.storage.data(settings, host)
        command = ringcast.serve(SCRATCH / f"broker-{host}", files, Endpoint(host).url, data=data)
        self.brokers[host] = self.bench.start(command, settings.broker_cpu, host, is_heard=False)
        self.brokers[host].await_log(awaited)

    def client(self, command: str, *flags: str) -> list[str]:
        urls = ",".join(Endpoint(host).url for host in BROKER_HOSTS)
        words = [str(RINGCAST), command, "--server", urls, "--queue", QUEUE, *flags]
        return placed(words, self.bench.settings.load_cpu, CLIENT_HOST)

    def drain(self, is_last: bool = True) -> list[int]:
        """The numbers of the queue's messages. The last drain waits for any that are uncounted."""
        command = self.client("receive", "--prefetch", str(PREFETCH), "--timeout", "2s")
        if not is_last and (depth := ringcast.statistic("queue_messages", Endpoint(self.active))):
            command += ["--count", str(depth)]
        return list(map(int, output(*command).splitlines()))


class Sender:
    """One connection that sends PERSISTENT messages, numbered from 1."""

    def __init__(self, pair: Pair) -> None:
        command, pipe = pair.client("send", "--mode", "persistent"), subprocess.PIPE
        self._child = subprocess.Popen(
            [*command, "--print-confirmed"], stdin=pipe, stdout=pipe, stderr=pipe
        )
        self._body_bytes, self._feeder = pair.bench.settings.stored_size, ThreadPoolExecutor(1)
        self.sent = self.confirmed = 0

    def send(self, messages: int) -> None:
        """Does not wait for them to leave."""
        numbers = range(self.sent + 1, self.sent + messages + 1)
        self._feeder.submit(
            self._write, b"".join(b"%*d\n" % (self._body_bytes, n) for n in numbers)
        )
        self.sent += messages

    def _write(self, lines: bytes) -> None:
        assert self._child.stdin
        self._child.stdin.write(lines)
        self._child.stdin.flush()

    def await_confirmed(self, number: int) -> float:
        """Returns the longest that it has waited for one confirmation."""
        assert self._child.stdout and self._child.stderr
        longest_s, last = 0.0, time.monotonic()
        while self.confirmed < number:
            if not (line := self._child.stdout.readline()):
                raise CompareError(self._child.stderr.read().decode(errors="replace").strip())
            self.confirmed, now = int(line), time.monotonic()
            longest_s, last = max(longest_s, now - last), now
        return longest_s


def takeover(storage: Storage, fault: Fault, stored: int) -> Trial:
    """From the fault to the confirmation of a message that is sent just after it."""

    def run(bench: Bench) -> Figures:
        pair = Pair(bench, storage, fault)
        sender = Sender(pair)
        sender.send(stored)
        sender.await_confirmed(stored)
        start = time.monotonic()
        fault.strike(pair, pair.active)
        sender.send(1)
        sender.await_confirmed(stored + 1)
        failover_s = time.monotonic() - start
        return {"failover_s": failover_s, **_audit(pair.drain(), sender.confirmed)}

    return Trial(run, (RINGCAST,), CLIENT_HOST, extra_s=SLOWEST_ROUND_S)


def takeovers(storage: Storage, fault: Fault, rounds: int) -> Trial:
    """Fails whichever broker is active, again and again, while one connection sends flat out."""

    def run(bench: Bench) -> Figures:
        pair = Pair(bench, storage, fault)
        sender, pauses_s, stored = Sender(pair), [], []
        for number in range(1, rounds + 1):
            sender.send(ROUND_MESSAGES)
            sender.await_confirmed(sender.confirmed + random.randint(1, ROUND_MESSAGES // 4))
            fault.strike(pair, pair.active)
            # At least this one is left for the partner, however fast the rest have gone.
            sender.send(1)
            pauses_s.append(sender.await_confirmed(sender.sent))
            fault.repair(pair, pair.active)
            pair.active, pair.standby = pair.standby, pair.active
            if number % ROUNDS_PER_AUDIT == 0 or number == rounds:
                stored += pair.drain(is_last=number == rounds)
        return {"failover_s": statistics.median(pauses_s), **_audit(stored, sender.confirmed)}

    return Trial(run, (RINGCAST,), CLIENT_HOST, extra_s=rounds * SLOWEST_ROUND_S)


def _audit(stored: list[int], confirmed: int) -> Figures:
    copies = Counter(stored)
    lost = sum(number not in copies for number in range(1, confirmed + 1))
    twice, is_in_order = len(stored) - len(copies), list(copies) == sorted(copies)
    wrong = lost + twice + (not is_in_order)
    return {"confirmed": confirmed, "lost": lost, "stored_twice": twice, "faults": wrong}
