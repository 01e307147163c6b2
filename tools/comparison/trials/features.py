"""The trials of the message model at scale: a deep, mixed queue, and a large snapshot."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from ..bench import LOOPBACK, POLL_S, Bench, CpuMeter, Figures, Trial, comes_true
from ..brokers import ringcast
from ..brokers.queues import QUEUE, RingcastQueue
from ..programs import (
    CompareError,
)
from .backlogs import Queue
from .perf import faults

BODY_BYTES = 64
PRIORITIES = 10
SELECTORS = ("desk = 0", "desk = 1", "desk > 1")
# The queue is filled and drained until this many have passed, whatever its depth.
MESSAGES = 1_000_000


def mixed_queue(mode: str, depth: int) -> Trial:
    """Ten senders, each with a priority, fill a queue. Three consumers with selectors drain it.

    One sender's messages expire in the queue, one's are delayed, and the others' have a time to
    live that outlasts the trial.
    """
    server = RingcastQueue(is_failsafe=False, idle="sleep")

    def flags(priority: int) -> list[str]:
        timing = {3: ["--ttl", "20ms"], 6: ["--delay", "20ms"]}.get(priority, ["--ttl", "10min"])
        return ["--priority", str(priority), "--property", f"desk:int={priority % 3}", *timing]

    def run(bench: Bench) -> Figures:
        queue = Queue(bench, BODY_BYTES)
        meter = CpuMeter(bench.start_server(server.serve(bench.settings.disk, LOOPBACK)))
        share = depth // PRIORITIES
        counts = [
            share * sum(p % 3 == desk and p != 3 for p in range(PRIORITIES)) for desk in range(3)
        ]
        with ThreadPoolExecutor(PRIORITIES) as pool:
            for _ in range(MESSAGES // depth):
                list(
                    pool.map(lambda p: queue.send(range(share), mode, *flags(p)), range(PRIORITIES))
                )
                _await_statistic("queue_messages", depth - share)
                list(pool.map(_consume, SELECTORS, counts))
                queue.expect_depth(0)
        return {"broker_ns_per_msg": 1e9 * meter.seconds() / MESSAGES}

    return Trial(run, server.needs, extra_s=120)


def _consume(selector: str, count: int) -> None:
    command = [*ringcast.client("receive"), "--queue", QUEUE, "--selector", selector]
    command += ["--count", str(count), "--prefetch", "1000", "--timeout", "30s"]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise CompareError(done.stderr.strip())


def snapshot(prices: int, rate: int, multicast: str) -> Trial:
    """From the start of `ringcast receive --snapshot` until it has written every price out."""
    server = RingcastQueue(is_failsafe=False, topics="quotes.> lastValue,channel=quotes")

    def run(bench: Bench) -> Figures:
        bench.start_server(server.serve(bench.settings.disk, LOOPBACK))
        feed = [*ringcast.client("perf"), "--topics", str(prices), "--rate", str(rate)]
        feed += ["--idle", "sleep", "--multicast", multicast, "--json", "--quiet"]
        feeder = bench.start_load(
            [*feed, "--duration", f"{prices / rate + bench.settings.seconds:f}s"]
        )
        _await_statistic("last_values", prices)
        flags = ["--topic", "quotes.>", "--snapshot", "--multicast", multicast]
        start = time.monotonic()
        screen = bench.start_load([*ringcast.client("receive"), *flags], is_heard=False)
        screen.await_log("snapshot ended")
        seconds = time.monotonic() - start
        feeder.check_alive()
        if f"snapshot ended: {prices} messages" not in screen.log.read_text():
            raise screen.failure("did not get every price")
        return {"snapshot_s": seconds, "faults": faults(feeder.report())}

    return Trial(run, server.needs, extra_s=30)


def _await_statistic(name: str, value: int) -> None:
    if not comes_true(lambda: ringcast.statistic(name) == value, pause_s=10 * POLL_S):
        raise CompareError(f"{name} is {ringcast.statistic(name):,}, and should be {value:,}")
