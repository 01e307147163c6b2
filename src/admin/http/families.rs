//! What each of the broker's statistics means, for the HELP and TYPE of its metric.

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Counter,
    Gauge,
    Unknown,
}

const GAUGES: &[(&str, &str)] = &[
    ("channel_backlog_bytes", "What the channel has yet to send."),
    ("channel_history_bytes", "The memory that the channel keeps for repairs."),
    ("channel_subscribers", "Consumers that listen to the channel."),
    ("connections", "Open client connections."),
    ("consumer_backlog_bytes", "What waits to be written to consumers."),
    ("consumers", "Open consumers."),
    (
        "core_longest_chore_us",
        "The most CPU time that one turn with work for a side thread has taken.",
    ),
    ("cores", "Cores that serve."),
    ("durable_bytes", "The size of the durable subscription's messages."),
    ("durable_consumers", "The durable subscription's consumers."),
    ("durable_messages", "Messages that the durable subscription holds."),
    ("durable_unacknowledged", "The durable subscription's messages that consumers hold."),
    ("durables", "Durable subscriptions."),
    ("last_values", "Last values that topics keep."),
    ("message_memory_bytes", "What counts toward max_msg_memory."),
    ("peer_up", "1 while the route, transport or database is connected."),
    ("queue_bytes", "The size of the queue's messages."),
    ("queue_consumers", "The queue's consumers."),
    ("queue_messages", "Messages that the queue holds."),
    ("queue_unacknowledged", "The queue's messages that consumers hold."),
    ("queues", "Queues in use."),
    ("route_patterns", "Topic patterns that the route's peer wants."),
    ("shared_bytes", "The size of the shared subscription's messages."),
    ("shared_consumers", "The shared subscription's consumers."),
    ("shared_messages", "Messages that the shared subscription holds."),
    ("shared_unacknowledged", "The shared subscription's messages that consumers hold."),
    ("store_file_bytes", "What the store's files take."),
    ("store_full", "1 while the store cannot grow."),
    ("store_live_bytes", "What the store still needs of its files."),
    ("topic_messages_delayed", "Messages that topics hold until they are due."),
    ("topics", "Topics in use."),
];

const COUNTERS: &[(&str, &str)] = &[
    ("batches_between_cores", "Batches of mail between cores."),
    ("channel_bytes_sent", "New data that the channel sent."),
    ("channel_damaged_datagrams", "Datagrams that came to the channel and could not be read."),
    ("channel_datagrams_sent", "Datagrams of new data."),
    ("channel_foreign_datagrams", "Datagrams that came to the channel from another stream."),
    ("channel_gone_answers", "Answers that a datagram is too old to repair."),
    ("channel_heartbeats_sent", "Heartbeats that the channel sent."),
    ("channel_messages_published", "Messages that were published on the channel."),
    ("channel_multicast_repairs", "Datagrams resent to the group."),
    ("channel_naks_received", "NAKs that came to the channel."),
    ("channel_naks_unknown_token", "NAKs with no live receiver's token."),
    ("channel_naks_wrong_address", "NAKs with another host's token."),
    ("channel_names_announced", "Topic names that the channel announced."),
    ("channel_repair_bytes", "What the channel resent."),
    ("channel_repairs_refused", "Datagrams asked for beyond a receiver's cap."),
    ("channel_send_failures", "Sends that the channel's socket refused."),
    ("channel_unicast_repairs", "Datagrams resent to one receiver."),
    ("core_busy_us", "The time that the core spent working."),
    ("core_messages", "Messages that the core received, delivered or multicast."),
    ("disconnects", "Ended connections."),
    ("last_values_dropped", "Last values that did not fit."),
    ("last_values_expired", "Last values that expired."),
    ("messages_abandoned", "Messages that vanished NO_ACKNOWLEDGE queue consumers held."),
    ("messages_acknowledged", "Messages that consumers acknowledged."),
    ("messages_delivered", "Messages delivered by TCP, once for each consumer."),
    ("messages_discarded", "Accepted messages that were given up."),
    ("messages_duplicate", "Resent messages that a store recognised."),
    ("messages_missed", "Messages that lagging TCP subscribers missed."),
    ("messages_not_preserved", "Discarded messages for which $sys.undelivered had no room."),
    ("messages_preserved", "Discarded messages that went on to $sys.undelivered."),
    ("messages_received", "Messages that producers sent, refused ones included."),
    ("messages_redelivered", "Messages delivered again."),
    ("messages_refused", "Messages that the broker refused."),
    ("messages_swapped", "Messages that went to disk for lack of memory."),
    ("peer_connects", "Times that the route, transport or database has been connected."),
    (
        "peer_messages_dropped",
        "Messages that should have crossed to or from the peer, and will not.",
    ),
    ("peer_messages_received", "Messages that came from the peer."),
    ("peer_messages_sent", "Messages that went to the peer."),
    ("producers_paused", "Times that a full destination held a producer back."),
    ("receiver_datagrams_asked", "Datagrams that the receiver missed and asked for."),
    ("receiver_datagrams_gone", "Datagrams that it asked for, and were too old to repair."),
    ("receiver_datagrams_invalid", "Datagrams that it asked for, and were never its to have."),
    ("receiver_datagrams_merged", "Datagrams that it asked for, and were already on their way."),
    ("receiver_datagrams_refused", "Datagrams that it asked for beyond its cap."),
    ("receiver_datagrams_repaired", "Datagrams that it asked for, and were resent."),
    ("receiver_naks", "NAKs that the receiver sent."),
    ("store_read_bytes", "What the store read from its files."),
    ("store_syncs", "Syncs of the store's files."),
];

pub fn describe(statistic: &str) -> (Kind, &'static str) {
    let find = |(kind, table): (_, &[(_, _)])| {
        table.iter().find(|(name, _)| *name == statistic).map(|&(_, help)| (kind, help))
    };
    let tables = [(Kind::Gauge, GAUGES), (Kind::Counter, COUNTERS)];
    tables.into_iter().find_map(find).unwrap_or((Kind::Unknown, "See ringcast stats."))
}
