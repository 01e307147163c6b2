// The messages at the head of a queue. Looking takes none of them.

import { get } from "./api.js";
import { card, element } from "./dom.js";
import { bytes, count, time } from "./format.js";
import { number, table, text } from "./table.js";

const LIMIT = 100;
const HEADERS = ["message_id", "correlation_id", "type", "reply_to"];

function body(message) {
  const content = typeof message.body === "string" ? message.body : JSON.stringify(message.body);
  const remarks = [
    message.body === null && !message.body_is_cut && "no body",
    message.body_encoding,
    message.body_is_cut && (message.body === null ? "too long to show" : "only the start"),
  ];
  return element(
    "div",
    {},
    element("pre", {}, message.body === null ? "" : content),
    element("span", { className: "note" }, remarks.filter(Boolean).join(", ")),
  );
}

function details(message) {
  const pairs = [
    ...HEADERS.map((name) => [name, message[name]]).filter(([, value]) => value),
    ...["expiration", "delivery_time"]
      .filter((name) => message[name] > message.timestamp)
      .map((name) => [name, time(message[name])]),
    ...Object.entries(message.properties ?? {}).map(([name, value]) => [
      name,
      JSON.stringify(value),
    ]),
  ];
  return element("pre", {}, pairs.map(([name, value]) => `${name}: ${value}`).join("\n"));
}

const COLUMNS = [
  { ...text("timestamp", "Sent", (message) => time(message.timestamp)), className: "brief" },
  { ...text("delivery_mode", "Mode"), className: "brief" },
  text("body", "Body", body),
  text("properties", "Headers and properties", details),
  number("priority", "Priority"),
  number("bytes", "Size", bytes),
];

export function browser(queue, redraw) {
  let isWanted = true;
  const rows = table(COLUMNS, "No messages.");
  const summary = element("span");
  const selector = element("input", {
    ariaLabel: "Selector",
    placeholder: "Selector, such as region = 'EU'",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    isWanted = true;
    redraw();
  };
  const form = element("form", { onsubmit }, selector, " ", element("button", {}, "Browse"));
  return {
    node: card({ title: queue, note: summary, controls: [form] }, rows.node),
    // Browsing may read the disk, so it happens only on request.
    isDue: () => isWanted,
    async refresh() {
      isWanted = false;
      const answer = await get("browse", { queue, selector: selector.value, limit: LIMIT });
      rows.show(answer.rows);
      const shown = `${count(answer.rows.length)} message${answer.rows.length === 1 ? "" : "s"}`;
      summary.textContent = answer.is_complete ? shown : `the first ${shown}`;
    },
  };
}
