"""The rows on the rate of quotes by TCP."""

from ..brokers.topics import Nats, Redis, Relay, Ringcast, RingcastTls, Server
from ..trials import routes
from ..trials.quotes import tcp
from .row import CPU_PER_MESSAGE, RATE, RINGCAST, Row, Target

SERVERS: dict[str, Server] = {
    RINGCAST: Ringcast(),
    "nats-server": Nats(),
    "Redis": Redis(),
    "Relay": Relay(),
}
SIZES = {"size-16": ("16 B", 16), "size-1k": ("1 KB", 1024), "size-64k": ("64 KB", 65_536)}


def _rate(name: str, subscribers: int, times_nats: float) -> Row:
    return Row(
        name,
        f"TCP topic, reliable, 1 → {subscribers}",
        {name: tcp(server, subscribers) for name, server in SERVERS.items()},
        (RATE,),
        (
            Target(RATE, "≥", times_nats, "nats-server"),
            Target(RATE, "≥", 10, "nats-server", is_goal=True),
            Target(RATE, "≥", 0.5, "Relay", is_goal=True),
        ),
    )


ROWS = (
    _rate("tcp", subscribers=1, times_nats=5),
    _rate("tcp-16", subscribers=16, times_nats=3),
    *(
        Row(
            row,
            f"TCP topic, reliable, 1 → 1, bodies of {label}",
            {name: tcp(server, size=size) for name, server in SERVERS.items()},
            (RATE, "mb_per_sec"),
        )
        for row, (label, size) in SIZES.items()
    ),
    Row(
        "tls",
        "Topic, reliable, 1 → 1, bodies of 1 KB, with TLS and without",
        {"TLS": tcp(RingcastTls(), size=1024), "TCP": tcp(Ringcast(), size=1024)},
        (RATE, CPU_PER_MESSAGE),
        (Target(RATE, "≥", 0.5, "TCP", subject="TLS"),),
    ),
    Row(
        "route",
        "TCP topic, reliable, 1 → 1, through two routed brokers on one CPU, --idle sleep",
        {"One broker": routes.quotes(is_routed=False), "Route": routes.quotes(is_routed=True)},
        (RATE, CPU_PER_MESSAGE, "all_brokers_ns_per_msg"),
        (Target(CPU_PER_MESSAGE, "≤", 2, "One broker", subject="Route"),),
    ),
)
