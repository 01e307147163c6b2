"""Quotes through two brokers and the route between them, and through one broker alone."""

from dataclasses import dataclass

from ..bench import LOOPBACK, SCRATCH, Bench, CpuMeter, Endpoint, Figures, Process, Trial
from ..brokers import ringcast
from ..brokers.topics import Ringcast
from .perf import TOPIC, load_flags, perf_figures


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
        near, far = LOOPBACK, FarEndpoint() if is_routed else LOOPBACK
        brokers = [_serve(bench, "NEAR", near, is_routed, routes="")]
        if is_routed:
            brokers.append(_serve(bench, "FAR", far, True, f"[NEAR]\nurl = {near.url}\n"))
            _make_interest(bench, near, far)
        flags = ["--topic", TOPIC, "--idle", "sleep"]
        role = ["--role", "subscribe", "--json", "--quiet"]
        subscriber = bench.start_load([*Ringcast().load(far), *flags, *role])
        meters = [CpuMeter(broker) for broker in brokers]
        role = ["--role", "publish", *load_flags(bench.settings)]
        report = bench.start_load([*Ringcast().load(near), *flags, *role]).report()
        each = [perf_figures(report, meter) for meter in meters]
        figures = max(each, key=lambda figures: figures["broker_ns_per_msg"])
        figures["all_brokers_ns_per_msg"] = sum(one["broker_ns_per_msg"] for one in each)
        figures["load_cpu_percent"] += subscriber.report()["cpu_percent"]
        return figures

    return Trial(run, Ringcast.needs)


def _serve(bench: Bench, name: str, endpoint: Endpoint, is_routed: bool, routes: str) -> Process:
    files = {
        "ringcast.conf": f"server = {name}\nrouting = {is_routed}\n",
        "queues.conf": ">\n",
        "topics.conf": "> global\n" if is_routed else ">\n",
        "routes.conf": routes,
    }
    return bench.start_server(
        ringcast.serve(SCRATCH / name, files, endpoint.url, "sleep"), endpoint
    )


def _make_interest(bench: Bench, near: Endpoint, far: Endpoint) -> None:
    """A subscription takes a moment to cross a route, and the load's first messages must not come
    sooner. So these want the load's topics ahead of it, and each ends at its first message."""
    for pattern in (TOPIC, f"{TOPIC}.>"):
        receive = [*ringcast.client("receive", far), "--topic", pattern, "--count", "1"]
        bench.start_load(receive, is_heard=False)
    ringcast.await_statistic("route_patterns", 2, near)
