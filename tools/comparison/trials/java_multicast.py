"""The trial of the Java client as a multicast subscriber."""

from dataclasses import replace

from ..bench import LOOPBACK, Bench, CpuMeter, Figures, Trial
from ..brokers import ringcast
from ..brokers.queues import SHORTEST_JAVA_WARMUP_S, RingcastJms, RingcastQueue, java
from ..programs import RINGCAST_JMS_PATH
from .perf import load_flags


def reader(rate: int) -> Trial:
    """The Java subscriber has the load's CPU to itself; `ringcast perf` shares the broker's."""
    server = RingcastQueue(is_failsafe=False, topics="quotes.> channel=quotes")

    def run(bench: Bench) -> Figures:
        settings = replace(
            bench.settings, warmup=max(bench.settings.warmup, SHORTEST_JAVA_WARMUP_S)
        )
        broker = bench.start_server(server.serve(settings.disk, LOOPBACK))
        command = [*java("QuoteReader", RINGCAST_JMS_PATH), LOOPBACK.url]
        reader = bench.start_load([*command, "quotes.>"])
        reader.report()
        meter = CpuMeter(broker)
        feed = [*ringcast.client("perf"), "--multicast", "require", "--idle", "sleep"]
        feed += load_flags(settings, rate=rate)
        sent = bench.start(feed, settings.broker_cpu).report()["sent"]
        broker_cpu_percent = meter.percent()
        report = reader.report()
        return {
            "deliveries_per_sec": report["deliveries_per_sec"],
            "received": report["received"],
            "faults": report["out_of_sequence"] + abs(sent - report["next"]),
            "broker_cpu_percent": broker_cpu_percent,
            "load_cpu_percent": report["cpu_percent"],
        }

    return Trial(run, RingcastJms.needs)
