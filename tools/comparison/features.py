"""The trials of the message model at scale: a deep, mixed queue, and a large snapshot."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from .backlogs import Queue
from .bench import POLL_S, START_LIMIT_S, Bench, CpuMeter, Endpoint, Figures
from .programs import CompareError
from .queues import QUEUE, RingcastQueue, ringcast
from .trials import Trial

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
        meter = CpuMeter(
            bench.start_server(server.serve(bench.settings.disk, Endpoint()), Endpoint())
        )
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
    flags = (
        "--selector",
        selector,
        "--count",
        str(count),
        "--prefetch",
        "1000",
        "--timeout",
        "30s",
    )
    command = [*ringcast("receive", Endpoint()), "--queue", QUEUE, *flags]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise CompareError(done.stderr.strip())


def snapshot(prices: int, rate: int, multicast: str) -> Trial:
    """From the start of `ringcast receive --snapshot` until it has written every price out."""
    server = RingcastQueue(is_failsafe=False, topics="quotes.> lastValue,channel=quotes")

    def run(bench: Bench) -> Figures:
        settings, endpoint = bench.settings, Endpoint()
        bench.start_server(server.serve(settings.disk, endpoint), endpoint)
        feed = [*ringcast("perf", endpoint), "--topics", str(prices), "--rate", str(rate)]
        feed += [
            "--idle",
            "sleep",
            "--multicast",
            multicast,
            "--duration",
            "5s",
            "--json",
            "--quiet",
        ]
        feeder = bench.start(feed, settings.load_cpu)
        _await_statistic("last_values", prices)
        flags = ["--topic", "quotes.>", "--snapshot", "--multicast", multicast]
        start = time.monotonic()
        screen = bench.start(
            [*ringcast("receive", endpoint), *flags], settings.load_cpu, is_heard=False
        )
        while "snapshot ended" not in (notices := screen.log.read_text()):
            screen.check_alive()
            time.sleep(POLL_S)
        seconds = time.monotonic() - start
        feeder.check_alive()
        if f"snapshot ended: {prices} messages" not in notices:
            raise screen.failure("did not get every price")
        report = feeder.report()
        return {"snapshot_s": seconds, "faults": report["lost"] + report["reordered"]}

    return Trial(run, server.needs, extra_s=30)


def _await_statistic(name: str, value: int) -> None:
    deadline = time.monotonic() + START_LIMIT_S
    while True:
        lines = subprocess.check_output([*ringcast("stats", Endpoint()), "--json"]).splitlines()
        found = sum(row["value"] for row in map(json.loads, lines) if row["name"] == name)
        if found == value:
            return
        if time.monotonic() > deadline:
            raise CompareError(f"{name} is {found:,}, and should be {value:,}")
        time.sleep(10 * POLL_S)
