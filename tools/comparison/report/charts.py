"""Draws the charts from the raw results. It runs in a Python of its own, which has Matplotlib.

They have no background, and only colours that can be read on both white and black.
"""

import math
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from ..commands import CompareError
from ..rows.latency import BY_LOAD
from ..rows.quotes import SERVERS, SIZES
from ..rows.row import QUEUE_RATE, RATE, RINGCAST
from .cells import HEADINGS, number
from .results import Result

INK = "#7a828c"
COLOURS = {
    RINGCAST: "#2f81f7",
    "nats-server": "#2da44e",
    "JetStream": "#2da44e",
    "Redis": "#e5534b",
    "Artemis": "#a371f7",
    "Aeron": "#c98a00",
}
MARKERS = "os^D"
WIDTH_INCHES = 9


def rate_by_size(docs: Path) -> Figure:
    results = [Result.load(docs, name) for name in SIZES]
    labels, sizes = zip(*SIZES.values(), strict=True)
    chart, panels = _panels(2, height_inches=3.2)
    for axes, figure in zip(panels, (RATE, "mb_per_sec"), strict=True):
        for name, marker in zip(SERVERS, MARKERS, strict=True):
            runs = (result.values(name, figure) for result in results)
            _curve(axes, name, marker, dict(zip(sizes, runs, strict=True)))
        _log_axes(axes, "body", HEADINGS[figure])
        axes.set_xticks(sizes, labels)
    _legend(chart, panels[0])
    return chart


def latency_by_load(docs: Path) -> Figure:
    """A curve ends at the last rate that its contender held."""
    result = Result.load(docs, BY_LOAD.name)
    chart, panels = _panels(2, height_inches=3.2)
    for axes, figure in zip(panels, ("p50_us", "p99_us"), strict=True):
        for name, marker in zip(BY_LOAD.contenders, MARKERS, strict=True):
            held = filter(result.is_held, result.lines(name))
            points = {
                result.median(step, "offered_per_sec") or 0: result.values(step, figure)
                for step in held
            }
            _curve(axes, name, marker, points)
        _log_axes(axes, "msg/s", HEADINGS[figure])
    _legend(chart, panels[0])
    return chart


def quote_rates(docs: Path) -> Figure:
    titles = {
        "tcp": "TCP, 1 → 1",
        "tcp-16": "TCP, 1 → 16",
        "multicast": "Multicast, offload off",
        "multicast-offload": "Multicast, offload on",
    }
    chart, panels = _panels(2, height_inches=3.6, lines=2)
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        _bars(axes, Result.load(docs, name), RATE, title)
    return chart


def queue_rates(docs: Path) -> Figure:
    titles = {
        "failsafe-1": "Failsafe, one at a time",
        "failsafe-256": "Failsafe, pipelined",
        "nonfailsafe": "Non-failsafe",
    }
    chart, panels = _panels(3, height_inches=1.8)
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        _bars(axes, Result.load(docs, name), QUEUE_RATE, title)
    return chart


CHARTS: dict[str, Callable[[Path], Figure]] = {
    "rate-by-size.svg": rate_by_size,
    "latency-by-load.svg": latency_by_load,
    "quote-rates.svg": quote_rates,
    "queue-rates.svg": queue_rates,
}


def _panels(columns: int, height_inches: float, lines: int = 1) -> tuple[Figure, list[Axes]]:
    # Text stays text, which keeps the files small, and the salt keeps their ids the same.
    matplotlib.rc("svg", fonttype="none", hashsalt="ringcast")
    matplotlib.rc("font", size=10, family="sans-serif", **{"sans-serif": ["DejaVu Sans", "Arial"]})
    matplotlib.rc("text", color=INK)
    matplotlib.rc("axes", edgecolor=INK, labelcolor=INK, titlesize=10, titlelocation="left")
    matplotlib.rc("axes.spines", top=False, right=False)
    matplotlib.rc("xtick", color=INK)
    matplotlib.rc("ytick", color=INK)
    chart = Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")
    return chart, [chart.add_subplot(lines, columns, 1 + it) for it in range(lines * columns)]


def _colour(name: str) -> str:
    """A floor has none of its own."""
    return COLOURS.get(name.partition(",")[0], INK)


def _curve(axes: Axes, name: str, marker: str, runs_by_x: dict[float, list[float]]) -> None:
    """The medians, in a band from the least to the most."""
    xs = [x for x, runs in runs_by_x.items() if runs]
    medians, least, most = (
        [pick(runs_by_x[x]) for x in xs] for pick in (statistics.median, min, max)
    )
    axes.plot(xs, medians, marker=marker, markersize=4, color=_colour(name), label=name)
    axes.fill_between(xs, least, most, color=_colour(name), alpha=0.18, linewidth=0)


def _log_axes(axes: Axes, x_label: str, title: str) -> None:
    axes.set(xscale="log", yscale="log", xlabel=x_label, title=title)
    axes.grid(color=INK, alpha=0.25)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: number(value, digits=1))
        axis.set_minor_locator(NullLocator())
    # Whole decades, so that there are always at least two labels.
    least, most = axes.dataLim.intervaly
    if 0 < least <= most:
        axes.set_ylim(10 ** math.floor(math.log10(least)), 10 ** (math.floor(math.log10(most)) + 1))


def _legend(chart: Figure, axes: Axes) -> None:
    handles, names = axes.get_legend_handles_labels()
    chart.legend(handles, names, loc="outside upper center", ncols=len(names), frameon=False)


def _bars(axes: Axes, result: Result, figure: str, title: str) -> None:
    """The medians, each with a line from the least to the most."""
    for name in result.row.contenders:
        if runs := result.values(name, figure):
            median = statistics.median(runs)
            reach = [[median - min(runs)], [max(runs) - median]]
            colour = _colour(name)
            axes.barh(name, median, xerr=reach, color=colour, alpha=0.7, ecolor=INK, capsize=3)
            place = (max(runs), name)
            axes.annotate(number(median), place, (5, 0), textcoords="offset points", va="center")
    axes.set(title=f"{title}: {HEADINGS[figure]}", xticks=[], xlim=(0, 1.45 * axes.get_xlim()[1]))
    axes.invert_yaxis()
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(length=0)


def _main(docs: Path) -> None:
    try:
        for name, draw in CHARTS.items():
            draw(docs).savefig(docs / name, transparent=True, metadata={"Date": None})
    except (CompareError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
