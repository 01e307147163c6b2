"""The trials of queued messages in flight: their rate, and what they cost the quotes."""

import os
import time
from dataclasses import replace

from ..bench import LOOPBACK, Bench, CpuMeter, Figures, Trial
from ..brokers import ringcast
from ..brokers.queues import BODY_BYTES, ORDERS, Load, QueueServer, RingcastQueue, Traffic
from .perf import TOPIC, counts, faults, load_flags, perf_figures

FLOOR_FILE_BYTES = 4 << 20
# How much longer the orders run than the quotes, so that they cover all that is timed.
OVERLAP_S = 0.5


def queue(server: QueueServer, unconfirmed: int, traffic: Traffic = ORDERS, rate: int = 0) -> Trial:
    """One producer and one consumer over loopback; without a rate, as fast as they can."""

    def run(bench: Bench) -> Figures:
        settings = bench.settings
        meter = CpuMeter(bench.start_server(server.serve(settings.disk, LOOPBACK)))
        load = Load(unconfirmed, settings.warmup, settings.seconds, traffic, rate)
        report = bench.start_load(server.load(LOOPBACK, load)).report()
        if rate:
            return perf_figures(report, meter)
        return {"messages_per_sec": report["deliveries_per_sec"], **counts(report, meter)}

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
        settings = replace(bench.settings, size=BODY_BYTES)
        meter = CpuMeter(bench.start_server(server.serve(settings.disk, LOOPBACK)))
        orders = None
        if unconfirmed_orders:
            load = Load(unconfirmed_orders, settings.warmup, settings.seconds + OVERLAP_S)
            command = ["chrt", "--idle", "0", *server.load(LOOPBACK, load), "--idle", "sleep"]
            orders = bench.start_load(command)
        command = [*ringcast.client("perf"), "--topic", TOPIC, "--idle", "sleep"]
        command += load_flags(settings, rate=rate)
        figures = perf_figures(bench.start_load(command).report(), meter)
        if orders:
            report = orders.report()
            figures["orders_per_sec"] = report["deliveries_per_sec"]
            figures["faults"] += faults(report)
            figures["load_cpu_percent"] += report["cpu_percent"]
        return figures

    return Trial(run, server.needs)
