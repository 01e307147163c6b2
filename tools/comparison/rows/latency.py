"""The rows on the latency of quotes by TCP."""

from ..brokers.topics import Relay, Ringcast
from ..trials.quotes import STEP_TOPICS, rising_load, tcp
from .quotes import SERVERS
from .row import LATENCY, RATE, RINGCAST, Row, Target

RATES = (10_000, 100_000)
STEPS = (1000, 10_000, 100_000, 500_000, *(millions * 10**6 for millions in (1, 2, 5, 10, 20, 40)))


def _spinning(rate: int) -> Row:
    return Row(
        f"spin-{rate // 1000}k",
        f"One-way latency at {rate:,} msg/s, broker and load spinning",
        {
            RINGCAST: tcp(Ringcast("spin"), rate=rate, idle="spin"),
            "Relay": tcp(Relay(spin=True), rate=rate, idle="spin"),
        },
        LATENCY,
        (
            Target("p50_us", "≤", 1.15, "Relay"),
            Target("p50_us", "≤", 1.05, "Relay", is_goal=True),
            Target("p99_us", "≤", 2, "Relay"),
        ),
    )


def _default(rate: int) -> Row:
    return Row(
        f"latency-{rate // 1000}k",
        f"One-way latency at {rate:,} msg/s, default idling",
        {name: tcp(SERVERS[name], rate=rate) for name in (RINGCAST, "nats-server", "Redis")},
        LATENCY,
        (Target("p50_us", "<", 1, "nats-server"),),
    )


BY_LOAD = Row(
    "load",
    f"One-way latency from {STEPS[0]:,} msg/s to saturation, {STEP_TOPICS} topics, default idling",
    {name: rising_load(server, STEPS) for name, server in SERVERS.items()},
    (RATE, *LATENCY),
)
ROWS = (*map(_spinning, RATES), *map(_default, RATES), BY_LOAD)
