"""What a row and a target are."""

from dataclasses import dataclass
from typing import Literal

from ..bench import Trial

RINGCAST = "Ringcast"
RATE = "deliveries_per_sec"
QUEUE_RATE = "messages_per_sec"
CPU_PER_MESSAGE = "broker_ns_per_msg"
LATENCY = ("p50_us", "p99_us")


@dataclass(frozen=True)
class Target:
    """A bound on the median of one of `subject`'s figures."""

    figure: str
    relation: Literal["≥", ">", "≤", "<"]
    bound: float
    versus: str | tuple[str, ...] = ()
    """Makes the bound a multiple of this contender's figure, or of the best of these."""
    subject: str = RINGCAST
    is_goal: bool = False
    """A goal is what to aim for once the targets are met."""

    @property
    def rivals(self) -> tuple[str, ...]:
        return (self.versus,) if isinstance(self.versus, str) else self.versus


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    contenders: dict[str, Trial]
    shown: tuple[str, ...]
    targets: tuple[Target, ...] = ()
    uses_disk: bool = False
    runs_once: bool = False
    """For a slow row whose one run is already many measurements."""

    def describe(self, stored_size: object) -> str:
        """The title, with the setting that it may name."""
        return self.title.format(stored_size=stored_size)
