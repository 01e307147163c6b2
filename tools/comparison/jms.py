"""The trials of the Java client: one JMS program against either broker, and a multicast reader."""

from dataclasses import dataclass, replace
from pathlib import Path

from . import programs
from .bench import Bench, CpuMeter, Endpoint, Figures
from .queues import Artemis, Load, QueueServer, RingcastQueue, Traffic, java, ringcast
from .trials import Trial, load_flags, perf_figures

# Long enough for the just-in-time compiler, which shares the reader's CPU.
READER_WARMUP_S = 12


@dataclass(frozen=True)
class RingcastJms:
    """Ringcast, loaded by the program that loads Artemis, and after as long a warm-up."""

    is_failsafe: bool
    prefetch: int
    needs = (programs.RINGCAST, programs.RINGCAST_JMS)

    def serve(self, directory: Path, endpoint: Endpoint) -> list[str]:
        prefetch = f"prefetch={self.prefetch}"
        broker = RingcastQueue(self.is_failsafe, topics=f"> {prefetch}")
        command = broker.serve(directory, endpoint)
        queues = directory / "queues.conf"
        queues.write_text(f"{queues.read_text().rstrip()},{prefetch}\n")
        return command

    def load(self, endpoint: Endpoint, load: Load) -> list[str]:
        factory = ("io.ringcast.jms.RingcastConnectionFactory", f"tcp://{endpoint}")
        return [*java("JmsLoad", programs.RINGCAST_JMS_PATH), *factory, *load.jms_arguments()]


def brokers(traffic: Traffic) -> dict[str, QueueServer]:
    """With equal prefetch. Both sync a persistent message before they confirm it."""
    return {
        "ringcast": RingcastJms(traffic.is_persistent, traffic.prefetch),
        "artemis": Artemis(is_failsafe=traffic.is_persistent, groups_syncs=True),
    }


def latency(server: QueueServer, traffic: Traffic, rate: int) -> Trial:
    """One producer and one consumer over loopback, at a fixed rate."""

    def run(bench: Bench) -> Figures:
        settings, endpoint = bench.settings, Endpoint()
        meter = CpuMeter(bench.start_server(server.serve(settings.disk, endpoint), endpoint))
        load = Load(1, settings.warmup, settings.seconds, traffic, rate)
        report = bench.start(server.load(endpoint, load), settings.load_cpu).report()
        return perf_figures(report, meter)

    return Trial(run, server.needs)


def multicast(rate: int) -> Trial:
    """The Java subscriber has the load's CPU to itself; `ringcast perf` shares the broker's."""
    server = RingcastQueue(is_failsafe=False, topics="quotes.> channel=quotes")

    def run(bench: Bench) -> Figures:
        settings = replace(bench.settings, warmup=max(bench.settings.warmup, READER_WARMUP_S))
        endpoint = Endpoint()
        broker = bench.start_server(server.serve(settings.disk, endpoint), endpoint)
        command = [*java("QuoteReader", programs.RINGCAST_JMS_PATH), f"tcp://{endpoint}"]
        reader = bench.start([*command, "quotes.>"], settings.load_cpu)
        reader.report()
        meter = CpuMeter(broker)
        feed = [*ringcast("perf", endpoint), "--multicast", "require", "--idle", "sleep"]
        feed += load_flags(settings, subscribers=1, rate=rate)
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
