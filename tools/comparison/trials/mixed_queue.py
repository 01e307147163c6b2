"""The trial of a deep queue with priorities, expiry times, delays and selectors."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from ..bench import LOOPBACK, Bench, CpuMeter, Figures, Trial
from ..brokers import ringcast
from ..brokers.queues import QUEUE, RingcastQueue
from ..commands import CompareError
from .backlogs import Queue

BODY_BYTES = 64
PRIORITIES = 10
SELECTORS = ("desk = 0", "desk = 1", "desk > 1")
# The queue is filled and drained until this many have passed, whatever its depth.
MESSAGES = 1_000_000


def fill_and_drain(mode: str, depth: int) -> Trial:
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
                ringcast.await_statistic("queue_messages", depth - share)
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
