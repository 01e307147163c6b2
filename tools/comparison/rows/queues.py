"""The rows on the rate of queues, and on what a busy queue costs the quotes."""

from ..bench import Trial
from ..brokers.queues import IN_FLIGHT, Artemis, JetStream, RingcastQueue, Traffic
from ..trials import postgres
from ..trials.queues import floor, queue, quotes
from .row import LATENCY, QUEUE_RATE, RINGCAST, Row, Target

PEERS = ("Artemis", "JetStream")
FAILSAFE_GOAL = Target(QUEUE_RATE, "≥", 5, PEERS, is_goal=True)
PIPELINED = 256


def _contenders(is_failsafe: bool, unconfirmed: int) -> dict[str, Trial]:
    return {
        RINGCAST: queue(RingcastQueue(is_failsafe), unconfirmed),
        "Artemis": queue(Artemis(is_failsafe, groups_syncs=unconfirmed > 1), unconfirmed),
        "JetStream": queue(JetStream(is_failsafe), unconfirmed),
    }


def _pipelined(name: str, is_failsafe: bool, unconfirmed: int, *goals: Target) -> Row:
    kind = "Failsafe" if is_failsafe else "Non-failsafe"
    return Row(
        name,
        f"{kind} queue, 1 KB, {unconfirmed:,} sends in flight, consumed and acknowledged",
        _contenders(is_failsafe, unconfirmed),
        (QUEUE_RATE,),
        (Target(QUEUE_RATE, "≥", 3, PEERS), *goals),
        uses_disk=True,
    )


def _non_persistent(prefetch: int, *targets: Target) -> Row:
    # A plain send of a non-persistent message waits for nothing, with either broker.
    traffic = Traffic(is_persistent=False, body_bytes=64, prefetch=prefetch)
    return Row(
        f"queue-{prefetch}",
        f"Non-persistent queue, 64 bytes, acknowledged, with a prefetch of {prefetch:,}",
        {
            RINGCAST: queue(RingcastQueue(is_failsafe=False), 1, traffic),
            "Artemis": queue(Artemis(is_failsafe=False, groups_syncs=False), 1, traffic),
        },
        (QUEUE_RATE,),
        targets,
    )


def _quotes_beside_orders(rate: int) -> Row:
    return Row(
        "quotes-and-orders",
        f"Latency of 1 KB quotes at {rate:,} msg/s, on a core that also serves a failsafe queue",
        {
            "No orders": quotes(rate),
            "1 order in flight": quotes(rate, unconfirmed_orders=1),
            f"{PIPELINED} orders in flight": quotes(rate, PIPELINED),
        },
        (*LATENCY, "orders_per_sec"),
        uses_disk=True,
    )


ROWS = (
    Row(
        "failsafe-1",
        "Failsafe queue, 1 KB, waiting on each send; the floor is a 1 KB overwrite and fdatasync",
        {**_contenders(is_failsafe=True, unconfirmed=1), "Floor": floor()},
        (QUEUE_RATE,),
        (Target(QUEUE_RATE, "≥", 0.5, "Floor"), Target(QUEUE_RATE, ">", 1, PEERS), FAILSAFE_GOAL),
        uses_disk=True,
    ),
    _pipelined(f"failsafe-{PIPELINED}", True, PIPELINED, FAILSAFE_GOAL),
    _pipelined("nonfailsafe", False, IN_FLIGHT),
    Row(
        "dbstore",
        f"PostgreSQL store, 1 KB, {PIPELINED} sends in flight, consumed and acknowledged; "
        f"the floor commits {PIPELINED} rows at a time. Either target is enough",
        {RINGCAST: postgres.queue(PIPELINED), "Floor": postgres.bare_insert(PIPELINED)},
        (QUEUE_RATE,),
        (Target(QUEUE_RATE, "≥", 20_000), Target(QUEUE_RATE, "≥", 0.5, "Floor")),
        uses_disk=True,
    ),
    _quotes_beside_orders(10_000),
    _non_persistent(1000, Target(QUEUE_RATE, "≥", 10, "Artemis")),
    _non_persistent(5),
)
