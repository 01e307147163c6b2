// Figures as people read them.

const NONE = "–";
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

function scaled(value, step, units) {
  if (value == null) return NONE;
  let power = 0;
  while (value >= 1000 * step ** power && power < units.length - 1) power += 1;
  return `${rough.format(value / step ** power)} ${units[power]}`;
}

export const count = (value) => (value == null ? NONE : whole.format(value));
export const short = (value) => (value == null ? NONE : compact.format(value));
export const rate = (value) => (value == null ? NONE : `${compact.format(Math.round(value))}/s`);
export const bytes = (value) => scaled(value, 1024, ["B", "KB", "MB", "GB", "TB"]);
export const microseconds = (value) => scaled(value, 1000, ["µs", "ms", "s"]);
export const percent = (share) => (share == null ? NONE : `${rough.format(100 * share)}%`);
export const time = (ms) => (ms ? new Date(ms).toLocaleString("sv") : NONE);

export function duration(seconds) {
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}
