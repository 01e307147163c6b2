"""The kinds of measurement. Each is made for one contender, and gives its figures when run."""

import json
import resource
import select
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from .bench import PORT, START_LIMIT_S, Bench, CpuMeter, Endpoint, Figures, Settings, lan
from .programs import BARE_MULTICAST, RINGCAST, CompareError, Program
from .servers import Ringcast, RingcastTls, Server


@dataclass(frozen=True)
class Trial:
    run: Callable[[Bench], Figures]
    needs: tuple[Program, ...]
    hosts: int = 1
    offload: str = "off"
    extra_s: float = 0
    """The most that it may take, besides the warm-up and the measuring."""
    beside: Callable[[Settings], AbstractContextManager[object]] = nullcontext
    """Runs what must be outside the LAN, for as long as the trial lasts."""


def tcp(server: Server, subscribers: int = 1, rate: int = 0, idle: str = "adaptive") -> Trial:
    """One process publishes and subscribes over loopback; without a rate, as fast as it can."""

    def run(bench: Bench) -> Figures:
        endpoint = Endpoint()
        meter = CpuMeter(bench.start_server(server.serve(bench, endpoint), endpoint))
        command = [*server.load(endpoint), "--topic", "ticks", "--idle", idle]
        command += load_flags(bench.settings, subscribers, rate)
        return perf_figures(bench.start(command, bench.settings.load_cpu).report(), meter)

    return Trial(run, server.needs)


def tls(size: int, is_encrypted: bool) -> Trial:
    """As `tcp` with one subscriber, for bodies of `size` bytes, with TLS or without."""

    def run(bench: Bench) -> Figures:
        endpoint, secured, plain = Endpoint(), RingcastTls(bench.scratch), Ringcast()
        serve = secured.serve(endpoint) if is_encrypted else plain.serve(bench, endpoint)
        meter = CpuMeter(bench.start_server(serve, endpoint))
        command = [*(secured if is_encrypted else plain).load(endpoint), "--topic", "ticks"]
        command += load_flags(replace(bench.settings, size=size), subscribers=1, rate=0)
        return perf_figures(bench.start(command, bench.settings.load_cpu).report(), meter)

    return Trial(run, Ringcast.needs)


def multicast(
    subscribers: int = 1,
    rate: int = 0,
    offload: str = "off",
    loss_percent: float = 0,
) -> Trial:
    """The broker and the publisher are on host 1, and each subscriber on a host of its own.

    The publisher and the subscribers share the load's CPU, so none of them may spin.
    """
    server = Ringcast()
    subscriber_hosts = range(2, 2 + subscribers)

    def run(bench: Bench) -> Figures:
        endpoint, cpu = Endpoint(host=1), bench.settings.load_cpu
        broker = bench.start_server(server.serve(bench, endpoint), endpoint)
        perf = [*server.load(endpoint, "require"), "--topic", "quotes.perf", "--idle", "sleep"]
        members = []
        for host in subscriber_hosts:
            if loss_percent:
                lan("loss", host, loss_percent)
            role = ["--role", "subscribe", "--interface", Endpoint(host).ip, "--json", "--quiet"]
            members.append(bench.start([*perf, *role], cpu, host))
        bytes_before, meter = int(lan("sent", 1)), CpuMeter(broker)
        role = ["--role", "publish", *load_flags(bench.settings, subscribers, rate)]
        report = bench.start([*perf, *role], cpu, endpoint.host).report()
        figures = perf_figures(report, meter)
        if report["paths"] != {"multicast": subscribers}:
            raise CompareError(f"not every subscriber used multicast: {report['paths']}")
        figures["load_cpu_percent"] += sum(member.report()["cpu_percent"] for member in members)
        figures["bytes_per_msg"] = (int(lan("sent", 1)) - bytes_before) / report["sent"]
        # Every message came, so every datagram that the broker counts did: it leaves out repairs.
        stats = [str(RINGCAST), "stats", "--server", f"tcp://{endpoint}", "--json"]
        rows = map(json.loads, subprocess.check_output(stats).splitlines())
        datagrams = sum(row["value"] for row in rows if row["name"] == "channel_datagrams_sent")
        figures["datagrams_per_sec"] = report["msgs_per_sec"] * datagrams / report["sent"]
        return figures

    return Trial(run, server.needs, 1 + subscribers, offload)


def bare_multicast(offload: str) -> Trial:
    """The sender has the broker's host and CPU, and the receiver a subscriber's."""

    def run(bench: Bench) -> Figures:
        settings = bench.settings

        def command(host: int, seconds: float) -> list[str]:
            # As long as Ringcast's: a header of 32 bytes, and the default payload.
            flags = ["--group", "239.77.0.1:40456", "--size", "1440", "--seconds", str(seconds)]
            return [str(BARE_MULTICAST), *flags, "--interface", Endpoint(host).ip]

        receive = [*command(2, settings.seconds), "receive", "--warmup", str(settings.warmup)]
        receiver = bench.start(receive, settings.load_cpu, host=2)
        receiver.report()
        send = [*command(1, settings.warmup + settings.seconds + START_LIMIT_S), "send"]
        meter = CpuMeter(bench.start(send, settings.broker_cpu, host=1))
        return {**receiver.report(), "broker_cpu_percent": meter.percent()}

    return Trial(run, (BARE_MULTICAST,), hosts=2, offload=offload)


def idle(server: Server, connections: int) -> Trial:
    """Connections log in and then say nothing."""

    def run(bench: Bench) -> Figures:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        if most_files < connections + 100:
            raise CompareError(f"{connections} connections need a higher `ulimit -Hn`")
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        endpoint = Endpoint()
        broker = bench.start_server(server.serve(bench, endpoint), endpoint)
        with ExitStack() as sockets:
            hangups = select.poll()
            for _ in range(connections):
                connection = socket.create_connection((endpoint.ip, PORT), START_LIMIT_S)
                server.log_in(sockets.enter_context(connection))
                hangups.register(connection, select.POLLRDHUP)
            time.sleep(bench.settings.warmup)
            meter = CpuMeter(broker)
            time.sleep(bench.settings.seconds)
            figures = {"broker_cpu_percent": meter.percent(), "memory_mb": broker.resident_mb()}
            if closed := hangups.poll(0):
                raise broker.failure(f"closed {len(closed)} silent connections; lower --seconds")
        return figures

    return Trial(run, server.needs)


def load_flags(settings: Settings, subscribers: int, rate: int) -> list[str]:
    return [
        *("--size", str(settings.size), "--topics", str(settings.topics)),
        *("--warmup", f"{settings.warmup:f}s", "--duration", f"{settings.seconds:f}s"),
        *("--subscribers", str(subscribers), "--json", "--quiet"),
        *(["--rate", str(rate)] if rate else []),
    ]


def perf_figures(report: dict[str, Any], broker: CpuMeter) -> Figures:
    """From the JSON of `ringcast perf`."""
    if report["latency_us"] is None:
        raise CompareError(f"no message arrived after the warm-up, of {report['sent']} sent")
    return {
        "deliveries_per_sec": report["deliveries_per_sec"],
        **{f"{name}_us": report["latency_us"][name] for name in ("p50", "p99", "p999", "max")},
        "sent": report["sent"],
        "received": report["received"],
        "faults": report["lost"] + report["duplicated"] + report["reordered"],
        "broker_ns_per_msg": 1e9 * broker.seconds() / report["sent"],
        "broker_cpu_percent": broker.percent(),
        "load_cpu_percent": report["cpu_percent"],
    }
