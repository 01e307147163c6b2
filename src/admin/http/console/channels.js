// Multicast: what each channel has sent, and the loss and repairs of each receiver.

import { get } from "./api.js";
import { card, element, patch, tiles } from "./dom.js";
import { bytes, count, percent } from "./format.js";
import { number, table, text } from "./table.js";

const RECEIVERS = [
  text("name", "Receiver"),
  number("naks", "NAKs"),
  number("datagrams_asked", "Missed", count, "warning"),
  number("repaired", "Repaired"),
  number("datagrams_refused", "Over its cap", count, "warning"),
  number("datagrams_gone", "Lost", count, "danger"),
];

function receiversOf(channel) {
  // A merged request is served by a repair that is already on its way.
  const repaired = (row) => row.datagrams_repaired + row.datagrams_merged;
  return channel.receivers.map((row) => ({
    ...row,
    channel: channel.name,
    repaired: repaired(row),
  }));
}

function channelCard(channel) {
  const receivers = table(RECEIVERS, "No receivers.");
  receivers.show(receiversOf(channel));
  const repairs = channel.multicast_repairs + channel.unicast_repairs;
  const figures = tiles([
    ["Subscribers", count(channel.subscribers)],
    ["Datagrams sent", count(channel.datagrams_sent)],
    ["Repairs", count(repairs)],
    ["Share resent", percent(channel.datagrams_sent ? repairs / channel.datagrams_sent : null)],
    ["Bytes resent", bytes(channel.repair_bytes)],
    ["Send failures", count(channel.send_failures)],
  ]);
  const worst = `, the ${channel.receivers.length} worst of ${count(channel.receiver_count)} receivers`;
  const note = `${channel.group} on ${channel.interface}${channel.receiver_count > channel.receivers.length ? worst : ""}`;
  return card(
    { title: `Channel ${channel.name}`, note },
    element("dl", { className: "tiles" }, ...figures),
    receivers.node,
  );
}

export function channels() {
  const cards = element("div", { className: "stack" });
  return {
    node: element("div", {}, cards),
    async refresh() {
      const { rows } = await get("channels");
      const none = element(
        "p",
        { className: "card empty" },
        "This broker has no multicast channel.",
      );
      patch(cards, rows.length ? rows.map(channelCard) : [none]);
    },
  };
}

/** The receivers that have missed the most, over all channels. */
export function worstReceivers() {
  const columns = [
    text("channel", "Channel"),
    ...RECEIVERS.filter(({ key }) => !["naks", "datagrams_refused"].includes(key)),
  ];
  const receivers = table(columns, "No multicast receivers.");
  return {
    node: card(
      { title: "Multicast receivers", note: "datagrams, the most missed first", isHalf: true },
      receivers.node,
    ),
    async refresh() {
      const { rows } = await get("channels");
      const all = rows.flatMap(receiversOf);
      receivers.show(all.sort((a, b) => b.datagrams_asked - a.datagrams_asked).slice(0, 5));
    },
  };
}
