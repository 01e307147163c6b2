"""The trial of a late subscriber to the last values of many topics."""

import time

from ..bench import LOOPBACK, Bench, Figures, Trial
from ..brokers import ringcast
from ..brokers.queues import RingcastQueue
from .perf import faults

# How long the feed goes on once it has sent every price, and so the most that can be measured.
SLOWEST_S = 3


def beside_feed(prices: int, rate: int, multicast: str) -> Trial:
    """From the start of `ringcast receive --snapshot` until it has written every price out."""
    server = RingcastQueue(is_failsafe=False, topics="quotes.> lastValue,channel=quotes")

    def run(bench: Bench) -> Figures:
        bench.start_server(server.serve(bench.settings.disk, LOOPBACK))
        feed = [*ringcast.client("perf"), "--topics", str(prices), "--rate", str(rate)]
        feed += ["--idle", "sleep", "--multicast", multicast, "--json", "--quiet"]
        feeder = bench.start_load([*feed, "--duration", f"{prices / rate + SLOWEST_S:f}s"])
        ringcast.await_statistic("last_values", prices)
        flags = ["--topic", "quotes.>", "--snapshot", "--multicast", multicast]
        start = time.monotonic()
        screen = bench.start_load([*ringcast.client("receive"), *flags], is_heard=False)
        screen.await_log("snapshot ended")
        seconds = time.monotonic() - start
        if feeder.child.poll() is not None:
            raise feeder.failure(f"ended before the snapshot, which took {seconds:.1f} s")
        if f"snapshot ended: {prices} messages" not in screen.log.read_text():
            raise screen.failure("did not get every price")
        return {"snapshot_s": seconds, "faults": faults(feeder.report())}

    return Trial(run, server.needs, extra_s=30)
