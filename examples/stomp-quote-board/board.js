// Shows the latest price of each topic under `quotes.`. `?broker=ws://HOST:PORT` names the broker.

import { Client } from "@stomp/stompjs";

const brokerURL = new URLSearchParams(location.search).get("broker") ?? "ws://127.0.0.1:61613";
const board = document.querySelector("tbody");
const status = document.querySelector("[role=status]");
const rows = new Map();

function addRow(destination) {
  const row = document.createElement("tr");
  row.innerHTML = '<th scope="row"></th><td class="price"></td><td class="price"></td><td></td>';
  row.cells[0].textContent = destination.split(".").at(-1);
  rows.set(destination, row);
  board.append(...[...rows.keys()].sort().map((name) => rows.get(name)));
  return row;
}

function show({ headers, body }) {
  const { bid, ask } = JSON.parse(body);
  const row = rows.get(headers.destination) ?? addRow(headers.destination);
  row.classList.toggle("up", bid > Number(row.dataset.bid));
  row.classList.toggle("down", bid < Number(row.dataset.bid));
  row.dataset.bid = bid;
  row.cells[1].textContent = bid.toFixed(bid < 100 ? 5 : 3);
  row.cells[2].textContent = ask.toFixed(ask < 100 ? 5 : 3);
  row.cells[3].textContent = new Date(Number(headers.timestamp)).toLocaleTimeString();
}

let refusal;
const client = new Client({
  brokerURL,
  reconnectDelay: 1000,
  onConnect() {
    refusal = undefined;
    status.textContent = "Live";
    board.classList.remove("stale");
    client.subscribe("/topic/quotes.>", show, { snapshot: "true" });
  },
  onStompError(frame) {
    refusal = frame.body;
  },
  // A browser does not tell a page why a WebSocket could not be opened.
  onWebSocketClose() {
    const cause = refusal ?? `is ${location.origin} in stomp_allowed_origins of ${brokerURL}?`;
    status.textContent = `Not connected: ${cause}`;
    board.classList.add("stale");
  },
});
client.activate();
