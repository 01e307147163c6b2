"""The rows on what administration takes from the cores."""

from ..trials.administration import listing, logins, quotes
from .row import CPU_PER_MESSAGE, Row, Target

CHORES = {"100,000 queues listed": listing(100_000), "1,000 logins": logins(1000)}

ROWS = (
    Row(
        "watched",
        "Broker CPU for each quote, with authorization on and /metrics read every second",
        {"Unwatched": quotes(is_watched=False), "Watched": quotes(is_watched=True)},
        (CPU_PER_MESSAGE,),
        (Target(CPU_PER_MESSAGE, "≤", 1.05, "Unwatched", subject="Watched"),),
    ),
    Row(
        "chores",
        "The most CPU time of a core's turn that served an administrator or took connections on",
        CHORES,
        ("chore_us",),
        tuple(Target("chore_us", "≤", 1000, subject=name) for name in CHORES),
    ),
)
