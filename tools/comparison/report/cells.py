"""How figures and verdicts are worded, in any table."""

import math
import statistics

from .results import Result, Verdict

CPU = ("broker_cpu_percent", "load_cpu_percent")
HEADINGS = {
    "deliveries_per_sec": "deliveries/s",
    "datagrams_per_sec": "datagrams/s",
    "messages_per_sec": "msg/s",
    "orders_per_sec": "orders/s",
    "mb_per_sec": "MB/s of bodies",
    "broker_ns_per_msg": "broker ns/msg",
    "all_brokers_ns_per_msg": "all brokers ns/msg",
    "calls_per_msg": "system calls/msg",
    "instructions": "instructions",
    "allocations": "allocations",
    "ns": "ns",
    "p50_us": "p50 µs",
    "p99_us": "p99 µs",
    "p999_us": "p99.9 µs",
    "bytes_per_msg": "bytes/msg",
    "memory_mb": "resident MB",
    "filled_mb": "peak MB when filled",
    "peak_mb": "peak MB when drained",
    "restart_s": "seconds to serve",
    "failover_s": "seconds to send again",
    "confirmed": "confirmed",
    "lost": "lost",
    "stored_twice": "stored twice",
    "snapshot_s": "seconds to the end",
    "chore_us": "longest turn µs",
    "disk_mb": "MB on disk",
    "broker_cpu_percent": "CPU %",
}
# These are counts, and are not rounded.
EXACT = ("confirmed", "lost", "stored_twice")


def number(value: float, digits: int = 3) -> str:
    """With this many significant digits, and millions as M."""
    value = float(f"{value:.{digits}g}")
    if value >= 1e6:
        return f"{number(value / 1e6, digits)} M"
    decimals = max(0, digits - 1 - math.floor(math.log10(value))) if value else 0
    return f"{value:,.{decimals}f}"


def spread(result: Result, line: str, figure: str) -> str:
    """The median, with the least and the most."""
    values = result.values(line, figure)
    if not values:
        return ""
    picked = (pick(values) for pick in (statistics.median, min, max))
    median, least, most = (f"{it:,.0f}" if figure in EXACT else number(it) for it in picked)
    if least == most:
        return median
    if least.endswith(" M"):
        least, most = least.removesuffix(" M"), most.removesuffix(" M")
    return f"{median} ({least}–{most})"


def cpu(result: Result, line: str) -> str:
    """The broker's, and then the load's."""
    medians = (it for figure in CPU if (it := result.median(line, figure)) is not None)
    return ", ".join(f"{it:.0f}" if it >= 10 else number(it, 2) for it in medians)


def verdicts(result: Result, line: str, bold: str = "") -> list[str]:
    """One for each thing that is measured of this line, with all the bounds on it."""
    groups: dict[tuple[str, str | None], list[Verdict]] = {}
    for verdict in (result.judge(it) for it in result.row.targets if it.subject == line):
        groups.setdefault((verdict.target.figure, verdict.rival), []).append(verdict)
    texts = []
    for (figure, rival), group in groups.items():
        is_plain = (figure,) == result.row.shown and len({it for it, _ in groups}) == 1
        # A ratio has no unit.
        heading = HEADINGS[figure].removesuffix(" µs") if rival else HEADINGS[figure]
        words = [] if is_plain else [heading]
        if (measured := group[0].measured) is None:
            words.append("not measured")
        elif rival:
            words.append(f"{bold}{number(measured)}×{bold} {rival}")
        bounds = ", ".join(_bound(verdict, bold) for verdict in group)
        texts.append(f"{' '.join(words)}: {bounds}" if words else bounds)
    return texts


def _bound(verdict: Verdict, bold: str) -> str:
    target = verdict.target
    goal, times = "goal " if target.is_goal else "", "×" if verdict.rival else ""
    bound = f"{target.bound:,.0f}" if target.bound >= 100 else f"{target.bound:g}"
    outcome = "met" if verdict.is_met else f"{bold}missed{bold}"
    return f"{goal}{target.relation} {bound}{times} {outcome}"
