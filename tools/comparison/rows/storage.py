"""The rows on a broker that holds a great deal: deep queues, and the last values of many topics."""

from ..brokers.queues import BODY_BYTES
from ..trials import backlogs, mixed_queue, snapshot
from .row import CPU_PER_MESSAGE, Row, Target

MODES = {"NON_PERSISTENT": "non-persistent", "PERSISTENT": "persistent"}


def _mixed_queue() -> Row:
    return Row(
        "mixed-queue",
        "Broker CPU by a queue's depth, with priorities, expiry times, delays and selectors",
        {
            f"{name}, {depth:,}": mixed_queue.fill_and_drain(mode, depth)
            for name, mode in MODES.items()
            for depth in (100_000, 1_000_000)
        },
        (CPU_PER_MESSAGE,),
        tuple(
            Target(CPU_PER_MESSAGE, "≤", 1.5, f"{name}, 100,000", f"{name}, 1,000,000")
            for name in MODES
        ),
        uses_disk=True,
    )


def _snapshot() -> Row:
    prices, rate, ways = 100_000, 100_000, {"TCP": "off", "Multicast": "require"}
    return Row(
        "snapshot",
        f"A snapshot of {prices:,} prices, while a feed of {rate:,} msg/s runs",
        {name: snapshot.beside_feed(prices, rate, multicast) for name, multicast in ways.items()},
        ("snapshot_s",),
        tuple(Target("snapshot_s", "<", 0.5, subject=name) for name in ways),
    )


def _backlog() -> Row:
    limit_mb = 64
    messages = 10 * limit_mb * 2**20 // BODY_BYTES
    allowed_mb = 1.3 * limit_mb + 64 * messages / 2**20
    return Row(
        "backlog",
        f"Resident memory with {messages:,} messages of 1 KB, 10× max_msg_memory of {limit_mb} MB",
        {name: backlogs.memory(mode, messages, limit_mb) for name, mode in MODES.items()},
        ("filled_mb", "peak_mb"),
        tuple(Target("peak_mb", "≤", allowed_mb, subject=name) for name in MODES),
        uses_disk=True,
    )


def _restart() -> Row:
    return Row(
        "restart",
        "From start to the first delivery after kill -9, bodies of {stored_size} bytes, "
        "page cache warm",
        {
            f"{kind}, {millions} M": backlogs.restart(kind, millions * 10**6)
            for kind in ("file", "mstore")
            for millions in (1, 10)
        },
        ("restart_s", "memory_mb", "disk_mb"),
        (
            # Linear, with a fifth to spare for noise.
            Target("restart_s", "≤", 12, "file, 1 M", subject="file, 10 M"),
            Target("restart_s", "<", 2, subject="mstore, 1 M"),
            Target("restart_s", "<", 2, subject="mstore, 10 M"),
        ),
        uses_disk=True,
    )


ROWS = (_mixed_queue(), _snapshot(), _backlog(), _restart())
