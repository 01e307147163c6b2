// A live line chart over time, drawn by uPlot in the theme's colours.

import { card, element } from "./dom.js";

const HEIGHT = 170;
const MIN_SPAN_SECONDS = 30;
const LINEAR = { range: (_, _least, most) => [0, Math.max(4, 1.15 * most)] };
const LOGARITHMIC = {
  distr: 3,
  range: (_, least, most) => [
    10 ** Math.floor(Math.log10(least || 1)),
    10 ** Math.floor(Math.log10(most || 100) + 1),
  ],
};

const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(name);

/** `lines` are `{ key, label, tone }`, where `key` names a field of the history's points. */
export function chart({ title, note, lines, format, history, isLogarithmic }) {
  const holder = element("div");
  const axis = {
    stroke: colour("--muted"),
    font: `12px ${getComputedStyle(document.documentElement).fontFamily}`,
    grid: { stroke: colour("--line"), width: 1 },
    ticks: { show: false },
  };
  const decades = {
    splits: (_, _axis, least, most) =>
      Array.from({ length: Math.round(Math.log10(most / least)) + 1 }, (_, n) => least * 10 ** n),
    filter: (_, ticks) => ticks,
  };
  const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString("sv");
  // With no point under the cursor, the legend shows the latest.
  const legend = (show) => (plot, value, line, index) =>
    show(index == null ? plot.data[line].at(-1) : value);
  const options = {
    width: 0,
    height: HEIGHT,
    padding: [8, 26, 0, 0],
    legend: { markers: { stroke: (_, line) => line && `var(${lines[line - 1].tone})` } },
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - MIN_SPAN_SECONDS), last] },
      y: isLogarithmic ? LOGARITHMIC : LINEAR,
    },
    axes: [
      { ...axis, size: 30, gap: 10, space: 90, values: (_, ticks) => ticks.map(clock) },
      { ...axis, size: 62, values: (_, ticks) => ticks.map(format), ...(isLogarithmic && decades) },
    ],
    series: [
      { label: "At", value: legend((seconds) => (seconds ? clock(seconds) : "–")) },
      ...lines.map(({ label, tone }) => ({
        label,
        stroke: colour(tone),
        width: 2,
        points: { show: (plot) => plot.data[0].length === 1 },
        value: legend(format),
      })),
    ],
  };
  const columns = () =>
    ["time", ...lines.map(({ key }) => key)].map((key) =>
      history.points.map((point) => point[key]),
    );
  const plot = new uPlot(options, columns(), holder);
  const resizer = new ResizeObserver(() =>
    plot.setSize({ width: holder.clientWidth, height: HEIGHT }),
  );
  resizer.observe(holder);
  return {
    node: card({ title, note, isHalf: true }, holder),
    refresh() {
      plot.setData(columns());
      plot.setLegend({ idx: plot.cursor.idx });
    },
    close() {
      resizer.disconnect();
      plot.destroy();
    },
  };
}
