"""The rows on what the broker spends: on each quote, and on connections at rest."""

from ..brokers.topics import Nats, Ringcast
from ..trials import idle, quotes
from .row import CPU_PER_MESSAGE, RATE, RINGCAST, Row, Target

# Spinning would count as a cost of the messages, and two shards share the one CPU.
SHARDS = {"One shard": Ringcast("sleep"), "Two shards": Ringcast("sleep", cores=2)}
PACES = {"saturated": 0, "10,000 msg/s": 10_000}
# Each of these cases of benches/cost.rs is held to the one with a hundredth of the topics.
CROWDS = {
    "100,000 of each": "1,000 topics and unrelated subscriptions",
    "100,000 of each, in random order": "1,000 of each, in random order",
}


def _idle(name: str, connections: int, *targets: Target) -> Row:
    return Row(
        name,
        f"Idle, with {connections:,} logged in",
        {
            RINGCAST: idle.logged_in(Ringcast(), connections),
            "nats-server": idle.logged_in(Nats(gc_percent=100), connections),
        },
        ("memory_mb",),
        targets,
    )


ROWS = (
    Row(
        "shards",
        "TCP topic, 1 → 1, across two shards on one CPU, --idle sleep",
        {name: quotes.tcp(server) for name, server in SHARDS.items()},
        (RATE, CPU_PER_MESSAGE),
        (Target(CPU_PER_MESSAGE, "≤", 1.5, "One shard", subject="Two shards"),),
    ),
    Row(
        "system-calls",
        "The broker's system calls for each quote, TCP, 1 → 1, on one CPU, --idle sleep",
        {
            f"{name}, {pace}": quotes.system_calls(server, rate)
            for pace, rate in PACES.items()
            for name, server in SHARDS.items()
        },
        ("calls_per_msg", RATE),
    ),
    Row(
        "cost",
        "Instructions, allocations and time for each quote of 64 bytes, in shards with no sockets",
        {"": quotes.cost()},
        ("instructions", "allocations", "ns"),
        (
            *(Target("allocations", "≤", 0, subject=name) for name in SHARDS),
            Target("instructions", "≤", 1.05, "One shard", "One shard, secured and scraped"),
            *(
                Target(figure, "≤", 1.5, few, subject=many)
                for many, few in CROWDS.items()
                for figure in ("instructions", "ns")
            ),
        ),
        runs_once=True,
    ),
    _idle("idle", 1, Target("broker_cpu_percent", "<", 1), Target("memory_mb", "<", 40)),
    _idle("connections", 10_000, Target("memory_mb", "<", 250)),
)
