"""Aeron's multicast between two hosts. It has no broker: each end runs its own media driver.

The publishing end gets the broker's CPU and the subscribing end the load's.
"""

from pathlib import Path

from ..bench import SCRATCH, Bench, Endpoint, Figures, Process, Trial
from ..programs import AERON_JAR, AERON_LOAD
from .multicast import GROUP

# The just-in-time compiler shares the one CPU, and needs this long to finish.
SHORTEST_WARMUP_S = 3
SOCKET_BUFFER_BYTES = 4 << 20
# Aeron's largest datagram, which IP cuts into fragments, was the fastest of those tried. The other
# is the largest that fits a 1,500-byte link whole, as a network that may lose packets would need.
FRAGMENTED_MTU = 65_504
WHOLE_MTU = 1_472
OPENED_PACKAGES = ("jdk.internal.misc", "sun.nio.ch", "java.util.zip")


def multicast(offload: str, mtu: int) -> Trial:
    def run(bench: Bench) -> Figures:
        publisher = _start(bench, "publish", 1, bench.settings.broker_cpu, mtu)
        subscriber = _start(bench, "subscribe", 2, bench.settings.load_cpu, mtu)
        got, gave = subscriber.report(), publisher.report()
        return {
            "deliveries_per_sec": got["msgs_per_sec"],
            "sent": gave["sent"],
            "received": got["received"],
            "faults": abs(gave["sent"] - got["received"]) + got["out_of_sequence"],
            "broker_cpu_percent": gave["cpu_percent"],
            "load_cpu_percent": got["cpu_percent"],
        }

    return Trial(run, (AERON_LOAD,), hosts=2, offload=offload)


def _start(bench: Bench, role: str, host: int, cpu: int, mtu: int) -> Process:
    settings = bench.settings
    receive_bytes = min(SOCKET_BUFFER_BYTES, _kernel_limit("rmem_max"))
    properties = {
        "aeron.dir": SCRATCH / role,
        "aeron.mtu.length": mtu,
        "aeron.term.buffer.length": "16m",
        "aeron.term.buffer.sparse.file": "false",
        "aeron.pre.touch.mapped.memory": "true",
        "aeron.socket.so_sndbuf": min(SOCKET_BUFFER_BYTES, _kernel_limit("wmem_max")),
        "aeron.socket.so_rcvbuf": receive_bytes,
        "aeron.rcv.initial.window.length": receive_bytes,
        "agrona.disable.bounds.checks": "true",
    }
    channel = f"aeron:udp?endpoint={GROUP}|interface={Endpoint(host).ip}|fc=min"
    warmup = max(settings.warmup, SHORTEST_WARMUP_S)
    command = [
        *("java", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp", f"{AERON_JAR}:{AERON_LOAD}"),
        *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED_PACKAGES),
        *(f"-D{name}={value}" for name, value in properties.items()),
        *("AeronLoad", role, channel, str(settings.size), str(warmup), str(settings.seconds)),
    ]
    return bench.start(command, cpu, host)


def _kernel_limit(name: str) -> int:
    return int(Path("/proc/sys/net/core", name).read_text())
