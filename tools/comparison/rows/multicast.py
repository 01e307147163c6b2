"""The rows on multicast between hosts."""

from ..trials import aeron, multicast
from .row import LATENCY, RATE, RINGCAST, Row, Target

AERONS = {"Aeron, whole datagrams": aeron.WHOLE_MTU, "Aeron, IP fragments": aeron.FRAGMENTED_MTU}
BARE = "Bare sender"
FEED_RATE = 100_000


def _rate(name: str, offload: str, times_aeron: float, *goals: Target) -> Row:
    return Row(
        name,
        f"Multicast between two hosts, segmentation offload {offload} (two CPUs cramp Aeron)",
        {
            RINGCAST: multicast.quotes(offload=offload),
            **{name: aeron.multicast(offload, mtu) for name, mtu in AERONS.items()},
            BARE: multicast.bare(offload),
        },
        (RATE, "datagrams_per_sec"),
        (*(Target(RATE, "≥", times_aeron, name) for name in AERONS), *goals),
    )


ROWS = (
    _rate(
        "multicast",
        "off",
        1.5,
        *(Target(RATE, "≥", 2, name, is_goal=True) for name in AERONS),
        Target("datagrams_per_sec", "≥", 0.8, BARE, is_goal=True),
    ),
    _rate("multicast-offload", "on", 5),
    Row(
        "multicast-16",
        f"Bytes leaving the broker's host at {FEED_RATE:,} msg/s, by number of subscribing hosts",
        {"1 host": multicast.quotes(1, FEED_RATE), "16 hosts": multicast.quotes(16, FEED_RATE)},
        ("bytes_per_msg",),
        (Target("bytes_per_msg", "≤", 1.1, "1 host", subject="16 hosts"),),
    ),
    Row(
        "multicast-loss",
        f"Multicast at {FEED_RATE:,} msg/s, with 1% loss at each of 4 hosts",
        {RINGCAST: multicast.quotes(4, FEED_RATE, loss_percent=1)},
        (*LATENCY, "p999_us"),
        (Target("p999_us", "<", 5000),),
    ),
)
