"""Quotes through two brokers and the route between them, and through one broker alone."""

import subprocess
import time
from dataclasses import dataclass

from . import programs
from .bench import POLL_S, START_LIMIT_S, Bench, CpuMeter, Endpoint, Figures, Process
from .programs import CompareError
from .servers import Ringcast
from .trials import Trial, load_flags, perf_figures

TOPIC = "ticks"


@dataclass(frozen=True)
class FarEndpoint(Endpoint):
    """A second address on the same loopback."""

    @property
    def ip(self) -> str:
        return "127.0.0.2"


def quotes(is_routed: bool) -> Trial:
    """One process publishes and another subscribes, with a route between their brokers or not.

    The brokers share the brokers' CPU and the loads share theirs, so none of them may spin.
    `broker_ns_per_msg` is that of the busier broker, which bounds the rate where each has a CPU.
    """

    def run(bench: Bench) -> Figures:
        near, far = Endpoint(), FarEndpoint() if is_routed else Endpoint()
        brokers = [_serve(bench, "NEAR", near, is_routed, routes="")]
        if is_routed:
            brokers.append(_serve(bench, "FAR", far, True, f"[NEAR]\nurl = tcp://{near}\n"))
            _make_interest(bench, near, far)
        cpu, flags = bench.settings.load_cpu, ["--topic", TOPIC, "--idle", "sleep"]
        role = ["--role", "subscribe", "--json", "--quiet"]
        subscriber = bench.start([*Ringcast().load(far), *flags, *role], cpu)
        meters = [CpuMeter(broker) for broker in brokers]
        role = ["--role", "publish", *load_flags(bench.settings, subscribers=1, rate=0)]
        report = bench.start([*Ringcast().load(near), *flags, *role], cpu).report()
        each = [perf_figures(report, meter) for meter in meters]
        figures = max(each, key=lambda figures: figures["broker_ns_per_msg"])
        figures["all_brokers_ns_per_msg"] = sum(one["broker_ns_per_msg"] for one in each)
        figures["load_cpu_percent"] += subscriber.report()["cpu_percent"]
        return figures

    return Trial(run, Ringcast.needs)


def _serve(bench: Bench, name: str, endpoint: Endpoint, is_routed: bool, routes: str) -> Process:
    folder = bench.scratch / name
    folder.mkdir()
    files = {
        "ringcast.conf": f"server = {name}\nlisten = tcp://{endpoint}\nrouting = {is_routed}\n",
        "queues.conf": ">\n",
        "topics.conf": "> global\n" if is_routed else ">\n",
        "routes.conf": routes,
    }
    for file, text in files.items():
        (folder / file).write_text(text)
    command = [
        *(str(programs.RINGCAST), "serve", "--config", str(folder), "--data", str(folder / "data")),
        *("--cores", "1", "--idle", "sleep", "--http", "off"),
    ]
    return bench.start_server(command, endpoint)


def _make_interest(bench: Bench, near: Endpoint, far: Endpoint) -> None:
    """A subscription takes a moment to cross a route, and the load's first messages must not come
    sooner. So these want the load's topics ahead of it, and each ends at its first message."""
    ringcast = str(programs.RINGCAST)
    for pattern in (TOPIC, f"{TOPIC}.>"):
        receive = [ringcast, "receive", "--server", f"tcp://{far}", "--topic", pattern]
        bench.start([*receive, "--count", "1"], bench.settings.load_cpu, is_heard=False)
    deadline = time.monotonic() + START_LIMIT_S
    while time.monotonic() < deadline:
        lines = subprocess.check_output([ringcast, "stats", "--server", f"tcp://{near}"], text=True)
        if any("route_patterns" in line and line.endswith(" 2") for line in lines.splitlines()):
            return
        time.sleep(POLL_S)
    raise CompareError("the far broker's subscriptions did not cross the route")
