"""The rows on a fault-tolerant pair."""

from collections.abc import Callable

from ..bench import Trial
from ..trials.failover import Fault, Kill, SharedFolder, Storage, takeover, takeovers
from ..trials.postgres import Database, Freeze, with_server
from .row import Row, Target

KILLED = ("Files, kill -9", "PostgreSQL, kill -9")
FROZEN = "PostgreSQL, frozen (2 s lease)"
STORED = 100_000
ROUNDS = 100
FAULTS = ("lost", "stored_twice")


def _pairs(measure: Callable[[Storage, Fault, int], Trial], count: int) -> dict[str, Trial]:
    on_files, on_postgres = KILLED
    return {
        on_files: measure(SharedFolder(), Kill(), count),
        on_postgres: with_server(measure(Database(), Kill(), count)),
        FROZEN: with_server(measure(Database(), Freeze(), count)),
    }


ROWS = (
    Row(
        "failover",
        f"From the active broker's failure to the next confirmed send, with {STORED:,} messages "
        "of {stored_size} bytes stored",
        _pairs(takeover, STORED),
        ("failover_s",),
        tuple(Target("failover_s", "≤", 1, subject=name) for name in KILLED),
        uses_disk=True,
    ),
    Row(
        "failovers",
        f"Messages lost or stored twice over {ROUNDS} failovers under load, on a sync store",
        _pairs(takeovers, ROUNDS),
        ("confirmed", *FAULTS),
        tuple(Target(it, "≤", 0, subject=name) for name in (*KILLED, FROZEN) for it in FAULTS),
        uses_disk=True,
        runs_once=True,
    ),
)
