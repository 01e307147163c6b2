"""The trials of multicast between hosts: Ringcast's, and a bare sender's."""

from ..bench import START_LIMIT_S, Bench, CpuMeter, Endpoint, Figures, Trial, lan
from ..brokers.ringcast import statistic
from ..brokers.topics import Ringcast
from ..commands import CompareError
from ..programs import BARE_MULTICAST
from .perf import load_flags, perf_figures

GROUP = "239.77.0.1:40456"
# As long as Ringcast's: a header of 32 bytes, and the default payload.
DATAGRAM_BYTES = 1440


def quotes(
    subscribers: int = 1, rate: int = 0, offload: str = "off", loss_percent: float = 0
) -> Trial:
    """The broker and the publisher are on host 1, and each subscriber on a host of its own.

    The publisher and the subscribers share the load's CPU, so none of them may spin.
    """
    server, endpoint = Ringcast(), Endpoint(host=1)

    def run(bench: Bench) -> Figures:
        broker = bench.start_server(server.serve(endpoint), endpoint)
        perf = [*server.load(endpoint, "require"), "--topic", "quotes.perf", "--idle", "sleep"]
        members = []
        for host in range(2, 2 + subscribers):
            if loss_percent:
                lan("loss", host, loss_percent)
            role = ["--role", "subscribe", "--interface", Endpoint(host).ip, "--json", "--quiet"]
            members.append(bench.start_load([*perf, *role], host))
        bytes_before, meter = int(lan("sent", 1)), CpuMeter(broker)
        role = ["--role", "publish", *load_flags(bench.settings, subscribers, rate)]
        report = bench.start_load([*perf, *role], endpoint.host).report()
        figures = perf_figures(report, meter)
        if report["paths"] != {"multicast": subscribers}:
            raise CompareError(f"not every subscriber used multicast: {report['paths']}")
        figures["load_cpu_percent"] += sum(member.report()["cpu_percent"] for member in members)
        figures["bytes_per_msg"] = (int(lan("sent", 1)) - bytes_before) / report["sent"]
        # The rate is of messages received, and this count leaves out repairs and heartbeats.
        datagrams_per_msg = statistic("channel_datagrams_sent", endpoint) / report["sent"]
        figures["datagrams_per_sec"] = report["msgs_per_sec"] * datagrams_per_msg
        return figures

    return Trial(run, server.needs, 1 + subscribers, offload)


def bare(offload: str) -> Trial:
    """The sender has the broker's host and CPU, and the receiver a subscriber's."""

    def command(host: int, seconds: float) -> list[str]:
        flags = ["--group", GROUP, "--size", str(DATAGRAM_BYTES), "--seconds", str(seconds)]
        return [str(BARE_MULTICAST), *flags, "--interface", Endpoint(host).ip]

    def run(bench: Bench) -> Figures:
        settings = bench.settings
        receive = [*command(2, settings.seconds), "receive", "--warmup", str(settings.warmup)]
        receiver = bench.start_load(receive, host=2)
        receiver.report()
        send = [*command(1, settings.warmup + settings.seconds + START_LIMIT_S), "send"]
        meter = CpuMeter(bench.start(send, settings.broker_cpu, host=1))
        return {**receiver.report(), "broker_cpu_percent": meter.percent()}

    return Trial(run, (BARE_MULTICAST,), hosts=2, offload=offload)
