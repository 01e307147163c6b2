// The console's pages, and the columns of those that are listings.

import { get } from "./api.js";
import { channels } from "./channels.js";
import { card } from "./dom.js";
import { bytes, count, time } from "./format.js";
import { overview } from "./overview.js";
import { listing, number, queueName, table, text } from "./table.js";

const origin = text("is_static", "Origin", (row) => (row.is_static ? "configured" : "dynamic"));
const users = [number("producers", "Producers"), number("consumers", "Consumers")];
const backlog = [
  number("unacknowledged", "Unacknowledged"),
  number("messages", "Messages"),
  number("bytes", "Size", bytes),
];
const client = [text("user", "User"), text("client_id", "Client id"), text("peer", "Address")];

function listed(name, title, sort, columns) {
  const takesPatterns = name !== "connections";
  const panels = ({ redraw }) => [
    listing({ title, resource: name, sort, columns, takesPatterns }, redraw),
  ];
  return { name, title, panels };
}

function stores() {
  const columns = [
    text("name", "Store"),
    text("file", "File"),
    text("mode", "Mode"),
    number("live_bytes", "Needed", bytes),
    number("file_bytes", "On disk", bytes),
    number("read_bytes", "Read", bytes),
    number("syncs", "Syncs"),
    number("full", "Full", (full) => (full ? "yes" : "no"), "danger"),
  ];
  const rows = table(columns, "No stores.");
  return {
    node: card({ title: "Stores" }, rows.node),
    refresh: async () => rows.show((await get("stores")).rows),
  };
}

function peers() {
  const columns = [
    text("name", "Peer"),
    text("kind", "Kind"),
    text("address", "Address"),
    text("is_up", "State", (row) => (row.is_up ? "connected" : "down")),
    text("since_ms", "Since", (row) => time(row.since_ms)),
    text("problem", "Problem"),
    number("messages_sent", "Sent"),
    number("messages_received", "Received"),
    number("messages_dropped", "Dropped", count, "danger"),
    text("last_drop", "Last drop"),
  ];
  const rows = table(columns, "No routes, transports or databases.");
  return {
    node: card({ title: "Routes, transports and databases" }, rows.node),
    refresh: async () => rows.show((await get("peers")).rows),
  };
}

export const PAGES = [
  { name: "overview", title: "Overview", panels: overview },
  listed("queues", "Queues", "-messages", [queueName, origin, ...users, ...backlog]),
  listed("topics", "Topics", "name", [
    text("name", "Topic"),
    origin,
    ...users,
    number("durables", "Durables"),
    ...backlog,
  ]),
  listed("durables", "Durables", "-messages", [
    text("name", "Subscription"),
    text("client_id", "Client id"),
    text("topic", "Topic"),
    text("selector", "Selector"),
    text("is_shared", "Kind", (row) =>
      [!row.is_transient && "durable", row.is_shared && "shared"].filter(Boolean).join(", "),
    ),
    number("consumers", "Consumers"),
    ...backlog,
  ]),
  listed("consumers", "Consumers", "-backlog_bytes", [
    text("destination", "Destination"),
    text("kind", "Kind", (row) => (row.is_browser ? "browser" : row.kind)),
    text("subscription", "Subscription"),
    ...client,
    number("unacknowledged", "Unacknowledged"),
    number("backlog_bytes", "Backlog", bytes, "warning"),
    number("missed", "Missed", count, "danger"),
  ]),
  listed("connections", "Connections", "connected_ms", [
    text("connection_id", "Id"),
    ...client,
    text("connected_ms", "Since", (row) => time(row.connected_ms)),
    number("core", "Core"),
    ...users,
  ]),
  { name: "multicast", title: "Multicast", panels: () => [channels()] },
  { name: "stores", title: "Stores", panels: () => [stores()] },
  { name: "peers", title: "Peers", panels: () => [peers()] },
];
