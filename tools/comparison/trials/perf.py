"""The flags that `ringcast perf` takes, and the figures in its report. Other loads share both."""

from typing import Any

from ..bench import CpuMeter, Figures, Settings
from ..commands import CompareError

TOPIC = "ticks"


def load_flags(settings: Settings, subscribers: int = 1, rate: int = 0) -> list[str]:
    return [
        *("--size", str(settings.size), "--topics", str(settings.topics)),
        *("--warmup", f"{settings.warmup:f}s", "--duration", f"{settings.seconds:f}s"),
        *("--subscribers", str(subscribers), "--json", "--quiet"),
        *(["--rate", str(rate)] if rate else []),
    ]


def perf_figures(report: dict[str, Any], broker: CpuMeter) -> Figures:
    if report["latency_us"] is None:
        raise CompareError(f"no message arrived after the warm-up, of {report['sent']} sent")
    return {
        "deliveries_per_sec": report["deliveries_per_sec"],
        **{f"{name}_us": report["latency_us"][name] for name in ("p50", "p99", "p999", "max")},
        "broker_ns_per_msg": 1e9 * broker.seconds() / report["sent"],
        **counts(report, broker),
    }


def counts(report: dict[str, Any], broker: CpuMeter) -> Figures:
    return {
        "sent": report["sent"],
        "received": report["received"],
        "faults": faults(report),
        "broker_cpu_percent": broker.percent(),
        "load_cpu_percent": report["cpu_percent"],
    }


def faults(report: dict[str, Any]) -> int:
    return int(report["lost"] + report["duplicated"] + report["reordered"])
