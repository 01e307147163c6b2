// Tables: a plain one, and a listing that the broker filters, sorts and cuts into pages.

import { get } from "./api.js";
import { card, element, patch } from "./dom.js";
import { count } from "./format.js";

const PAGE_ROWS = 50;
const TYPING_PAUSE_MS = 200;

/** A column of text, or of whatever `show` makes of the row. */
export function text(key, title, show = (row) => row[key] ?? "") {
  return { key, title, show, className: "" };
}

/** A column of figures. Those above zero get the class `alarm`. */
export function number(key, title, format = count, alarm = "") {
  const show = (row) => element("span", { className: row[key] ? alarm : "zero" }, format(row[key]));
  return { key, title, show, className: "number" };
}

export const queueName = text("name", "Queue", ({ name }) =>
  element("a", { href: `#queues?${new URLSearchParams({ browse: name })}`, title: "Browse" }, name),
);

export function table(columns, whenEmpty, heading = (column) => column.title) {
  const cell = (tag, column, content) => element(tag, { className: column.className }, content);
  const headings = columns.map((column) => cell("th", column, heading(column)));
  const body = element("tbody");
  const empty = element("p", { className: "empty", hidden: true }, whenEmpty);
  const grid = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
  return {
    node: element("div", { className: "scroller" }, grid, empty),
    headings,
    show(rows) {
      const cells = (row) => columns.map((column) => cell("td", column, column.show(row)));
      patch(
        body,
        rows.map((row) => element("tr", {}, ...cells(row))),
      );
      empty.hidden = rows.length > 0;
    },
  };
}

/** The few rows of a resource that have the most of the fields in `sorts`. */
export function leaders({ title, resource, sorts, columns, whenEmpty }) {
  const rows = table(columns, whenEmpty);
  return {
    node: card({ title, isHalf: true }, rows.node),
    async refresh() {
      const answer = await get(resource, { sort: sorts.map((key) => `-${key}`).join(), limit: 5 });
      rows.show(answer.rows.filter((row) => sorts.some((key) => row[key] > 0)));
    },
  };
}

export function listing({ title, resource, sort, columns, takesPatterns = false }, redraw) {
  let offset = 0;
  let typing;
  let asked = 0;
  const turnTo = (first) => {
    offset = first;
    redraw();
  };
  const button = (label, onclick) => element("button", { type: "button", onclick }, label);
  const sortBy = ({ key, className }) => {
    const [first, second] = className === "number" ? [`-${key}`, key] : [key, `-${key}`];
    sort = sort === first ? second : first;
    turnTo(0);
  };
  const rows = table(columns, "Nothing to show.", (column) =>
    button(column.title, () => sortBy(column)),
  );
  const filter = element("input", {
    type: "search",
    ariaLabel: "Filter",
    maxLength: 249,
    placeholder: takesPatterns ? "Filter by text, or a pattern such as a.*" : "Filter by text",
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(turnTo, TYPING_PAUSE_MS, 0);
    },
  });
  const position = element("span", { className: "note" });
  const previous = button("Previous", () => turnTo(Math.max(0, offset - PAGE_ROWS)));
  const next = button("Next", () => turnTo(offset + PAGE_ROWS));
  const pager = element("div", { className: "pager" }, position, previous, next);

  async function refresh() {
    const isPattern = takesPatterns && /(^|\.)[*>](\.|$)/.test(filter.value);
    const query = {
      [isPattern ? "pattern" : "contains"]: filter.value,
      sort,
      offset,
      limit: PAGE_ROWS,
    };
    const turn = ++asked;
    const answer = await get(resource, query);
    if (turn !== asked) return;
    if (offset > 0 && offset >= answer.total) return turnTo(0);
    rows.show(answer.rows);
    columns.forEach(({ key }, index) => {
      rows.headings[index].ariaSort =
        { [key]: "ascending", [`-${key}`]: "descending" }[sort] ?? null;
    });
    const end = offset + answer.rows.length;
    position.textContent = end
      ? `${count(offset + 1)}–${count(end)} of ${count(answer.total)}`
      : "";
    previous.disabled = offset === 0;
    next.disabled = end >= answer.total;
  }
  return { node: card({ title, controls: [filter] }, rows.node, pager), refresh };
}
