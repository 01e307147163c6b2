// The first page: the broker's figures, its rate and latency, its cores, and what is behind.

import { worstReceivers } from "./channels.js";
import { chart } from "./chart.js";
import { bar, card, element, patch, tiles } from "./dom.js";
import { bytes, count, microseconds, percent, rate, short } from "./format.js";
import { leaders, number, queueName, table, text } from "./table.js";

function figures(history) {
  const list = element("dl", { className: "tiles" });
  return {
    node: element("div", {}, list),
    refresh() {
      const totals = history.server?.totals ?? {};
      const pairs = [
        ["Received", rate(history.points.at(-1)?.received)],
        ["Connections", count(totals.connections)],
        ["Consumers", count(totals.consumers)],
        ["Queues", count(totals.queues)],
        ["Topics", count(totals.topics)],
        ["Message memory", bytes(totals.message_memory_bytes)],
        ["Missed by TCP", short(totals.messages_missed)],
      ];
      patch(list, tiles(pairs, "card"));
    },
  };
}

function cores(history) {
  const columns = [
    text("core", "Core"),
    text("load", "Load", (core) => bar(core.load)),
    number("load", "Busy", (share) => percent(Math.round(100 * share) / 100)),
    number("rate", "Messages", rate),
  ];
  const rows = table(columns, "Measuring…");
  return {
    node: card({ title: "Cores", isHalf: true }, rows.node),
    refresh: () => rows.show(history.points.at(-1)?.cores ?? []),
  };
}

export function overview({ history }) {
  const ofServer = () => [
    figures(history),
    chart({
      title: "Rate",
      note: "messages a second",
      lines: [
        { key: "received", label: "Received", tone: "--accent" },
        { key: "delivered", label: "Delivered by TCP", tone: "--second" },
      ],
      format: short,
      history,
    }),
    chart({
      title: "Latency",
      note: "a core's turn, from reading messages to writing them",
      lines: [
        { key: "median", label: "Median", tone: "--accent" },
        { key: "p99", label: "99th percentile", tone: "--warning" },
      ],
      format: microseconds,
      isLogarithmic: true,
      history,
    }),
    cores(history),
    worstReceivers(),
  ];
  return [
    ...(history.server ? ofServer() : []),
    leaders({
      title: "Deepest queues",
      resource: "queues",
      sorts: ["messages"],
      columns: [
        queueName,
        number("consumers", "Consumers"),
        number("messages", "Messages"),
        number("bytes", "Size", bytes),
      ],
      whenEmpty: "Every queue is empty.",
    }),
    leaders({
      title: "Lagging consumers",
      resource: "consumers",
      sorts: ["backlog_bytes", "missed", "unacknowledged"],
      columns: [
        text("destination", "Destination"),
        text("peer", "Client", (row) => row.client_id || row.peer),
        number("unacknowledged", "Unacknowledged"),
        number("backlog_bytes", "Backlog", bytes, "warning"),
        number("missed", "Missed", count, "danger"),
      ],
      whenEmpty: "No consumer is behind.",
    }),
  ];
}
