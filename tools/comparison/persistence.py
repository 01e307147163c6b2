"""The trials of queued messages in flight: their rate, and what they cost the quotes."""

import os
import time
from dataclasses import replace
from typing import Any

from .bench import Bench, CpuMeter, Endpoint, Figures
from .queues import BODY_BYTES, ORDERS, Load, QueueServer, RingcastQueue, Traffic, ringcast
from .trials import Trial, load_flags, perf_figures

FLOOR_FILE_BYTES = 4 << 20
# How much longer the orders run than the quotes, so that they cover all that is timed.
OVERLAP_S = 0.5


def queue(server: QueueServer, unconfirmed: int, traffic: Traffic = ORDERS) -> Trial:
    """One producer and one consumer over loopback, as fast as they can."""

    def run(bench: Bench) -> Figures:
        settings, endpoint = bench.settings, Endpoint()
        meter = CpuMeter(bench.start_server(server.serve(settings.disk, endpoint), endpoint))
        load = Load(unconfirmed, settings.warmup, settings.seconds, traffic)
        report = bench.start(server.load(endpoint, load), settings.load_cpu).report()
        return {
            "messages_per_sec": report["deliveries_per_sec"],
            "sent": report["sent"],
            "received": report["received"],
            "faults": _faults(report),
            "broker_cpu_percent": meter.percent(),
            "load_cpu_percent": report["cpu_percent"],
        }

    return Trial(run, server.needs)


def floor() -> Trial:
    """Overwrites one body after another in a file that is on disk already, and syncs each."""

    def run(bench: Bench) -> Figures:
        settings, body = bench.settings, os.urandom(BODY_BYTES)
        os.sched_setaffinity(0, {settings.broker_cpu})
        with (settings.disk / "floor").open("wb", buffering=0) as file:
            # After large writes the page cache would hold, and sync, the file in large pieces.
            for _ in range(FLOOR_FILE_BYTES // BODY_BYTES):
                file.write(bytes(BODY_BYTES))
            os.fsync(file)

            def syncs_per_second(seconds: float) -> float:
                syncs, start = 0, time.monotonic()
                while syncs == 0 or time.monotonic() - start < seconds:
                    os.pwrite(file.fileno(), body, syncs * BODY_BYTES % FLOOR_FILE_BYTES)
                    os.fdatasync(file)
                    syncs += 1
                return syncs / (time.monotonic() - start)

            syncs_per_second(settings.warmup)
            return {"messages_per_sec": syncs_per_second(settings.seconds)}

    return Trial(run, ())


def quotes(rate: int, unconfirmed_orders: int = 0) -> Trial:
    """Reliable quotes by TCP, while a second process drives a failsafe queue as fast as it can.

    Both share the load's CPU, so neither spins, and the orders run only while the quotes rest.
    """
    server = RingcastQueue(is_failsafe=True)

    def run(bench: Bench) -> Figures:
        settings, endpoint = replace(bench.settings, size=BODY_BYTES), Endpoint()
        meter = CpuMeter(bench.start_server(server.serve(settings.disk, endpoint), endpoint))
        orders = None
        if unconfirmed_orders:
            load = Load(unconfirmed_orders, settings.warmup, settings.seconds + OVERLAP_S)
            command = ["chrt", "--idle", "0", *server.load(endpoint, load), "--idle", "sleep"]
            orders = bench.start(command, settings.load_cpu)
        command = [*ringcast("perf", endpoint), "--topic", "ticks", "--idle", "sleep"]
        command += load_flags(settings, subscribers=1, rate=rate)
        figures = perf_figures(bench.start(command, settings.load_cpu).report(), meter)
        if orders:
            report = orders.report()
            figures["orders_per_sec"] = report["deliveries_per_sec"]
            figures["faults"] += _faults(report)
            figures["load_cpu_percent"] += report["cpu_percent"]
        return figures

    return Trial(run, server.needs)


def _faults(report: dict[str, Any]) -> float:
    return float(report["lost"] + report["duplicated"] + report["reordered"])
