"""The rows on the other clients: JMS, the Java multicast subscriber, and STOMP."""

from dataclasses import replace

from ..bench import Trial
from ..brokers.queues import BODY_BYTES, Artemis, RingcastJms, Traffic
from ..brokers.stomp import ArtemisStomp, RingcastStomp
from ..trials import java_multicast
from ..trials.queues import queue
from .row import LATENCY, QUEUE_RATE, RATE, RINGCAST, Row, Target

QUEUED = Traffic(is_persistent=False, body_bytes=64, prefetch=1000)
PUBLISHED = replace(QUEUED, is_topic=True)
PERSISTENT = replace(QUEUED, is_persistent=True, body_bytes=BODY_BYTES)
LATENCY_RATE = 5000
MULTICAST_RATE = 2_000_000


def _jms(traffic: Traffic, unconfirmed: int = 1, rate: int = 0) -> dict[str, Trial]:
    """With equal prefetch. Both sync a persistent message before they confirm it."""
    ringcast = RingcastJms(traffic.is_persistent, traffic.prefetch)
    artemis = Artemis(is_failsafe=traffic.is_persistent, groups_syncs=True)
    return {
        RINGCAST: queue(ringcast, unconfirmed, traffic, rate),
        "Artemis": queue(artemis, unconfirmed, traffic, rate),
    }


def _stomp(name: str, what: str, is_queue: bool) -> Row:
    return Row(
        name,
        f"STOMP 1.2, non-persistent, 64 bytes, 1 → 1, {what}",
        {
            RINGCAST: queue(RingcastStomp(is_queue), 1, QUEUED),
            "Artemis": queue(ArtemisStomp(is_queue), 1, QUEUED),
        },
        (QUEUE_RATE,),
        (Target(QUEUE_RATE, ">", 1, "Artemis"),),
    )


ROWS = (
    Row(
        "jms-topic",
        "One JMS program: non-persistent topic, 64 bytes, 1 → 1, with a prefetch of 1,000",
        _jms(PUBLISHED),
        (QUEUE_RATE,),
        (Target(QUEUE_RATE, "≥", 5, "Artemis"),),
    ),
    Row(
        "jms-queue",
        "One JMS program: non-persistent queue, 64 bytes, with a prefetch of 1,000",
        _jms(QUEUED),
        (QUEUE_RATE,),
        (Target(QUEUE_RATE, "≥", 3, "Artemis"),),
    ),
    Row(
        "jms-persistent",
        "One JMS program: synced queue, 1 KB, with 256 sends in flight and a prefetch of 1,000",
        _jms(PERSISTENT, unconfirmed=256),
        (QUEUE_RATE,),
        (Target(QUEUE_RATE, "≥", 3, "Artemis"),),
        uses_disk=True,
    ),
    Row(
        "jms-latency",
        f"One JMS program: one-way latency of a non-persistent topic at {LATENCY_RATE:,} msg/s",
        _jms(PUBLISHED, rate=LATENCY_RATE),
        LATENCY,
        (Target("p99_us", "<", 1, "Artemis"),),
    ),
    Row(
        "java-multicast",
        f"A Java subscriber on one CPU, fed by multicast over loopback at {MULTICAST_RATE:,} msg/s",
        {RINGCAST: java_multicast.reader(MULTICAST_RATE)},
        (RATE,),
        # It cannot beat the feed, and its own clock decides the last percent. A loss fails it.
        (Target(RATE, "≥", 0.99 * MULTICAST_RATE),),
    ),
    _stomp("stomp-queue", "a queue, each message acknowledged", is_queue=True),
    _stomp("stomp-topic", "a topic", is_queue=False),
)
