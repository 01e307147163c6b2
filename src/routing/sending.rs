//! The consumers whose deliveries a link passes to the peer, each as a stream of the same number.

use foldhash::HashMap;

use super::desk::Desk;
use super::frames::{
    Frame, LIVE_STREAM, QUEUES_WINDOW_BYTES, STREAM_WINDOW_BYTES, WAITING_OVERHEAD_BYTES,
};
use super::not_permitted;
use super::outbound::Outbound;
use crate::broker::routes;
use crate::config::Config;
use crate::destination::{Destination, DestinationKind, Pattern};
use crate::wire::codec::Reader;
use crate::wire::record::{Record, read_message};
use crate::wire::refusals::violation;
use crate::wire::{AckRanges, ClientFrame, Refusal, Subscribe};

/// The durable subscription that has the PERSISTENT topic messages.
const OUTBOX_STREAM: u32 = 1;
/// Bytes bound a stream long before this many messages do.
const MESSAGE_CREDIT: u32 = 1 << 30;
/// The messages and the bytes that a stream may have on their way, unless it is a routed queue's.
pub const FULL_CREDIT: (u32, u32) = (MESSAGE_CREDIT, STREAM_WINDOW_BYTES);

#[derive(Debug, Default)]
pub struct Sending {
    /// The two streams of topics are missing where the configuration allows no topic.
    pub has_topics: bool,
    /// How many of those two the broker has yet to confirm.
    awaited: usize,
    queues: HashMap<Destination, u32>,
    /// How many of each stream's messages the peer has settled.
    settled: HashMap<u32, u64>,
    /// By the request that unsubscribes each. Until that is answered, deliveries may come.
    ending: HashMap<u32, u32>,
}

impl Sending {
    pub fn open(desk: &mut Desk) -> Self {
        let mut sending = Self { has_topics: has_topics(&desk.terms.config), ..Self::default() };
        if sending.has_topics {
            let (all, name) = ((DestinationKind::Topic, ">"), routes::client_id(&desk.terms.name));
            subscribe(LIVE_STREAM, all, "", FULL_CREDIT, &mut desk.own);
            subscribe(OUTBOX_STREAM, all, &name, FULL_CREDIT, &mut desk.own);
            sending.awaited = 2;
        }
        sending.revise(desk);
        sending
    }

    /// Whether a topic's message would now reach the peer.
    pub fn is_ready(&self) -> bool {
        self.awaited == 0
    }

    /// Has a stream for each queue that the configuration says the peer owns.
    pub fn revise(&mut self, desk: &mut Desk) {
        let (config, peer) = (desk.terms.config.clone(), desk.terms.name.clone());
        let is_theirs = |queue: &Destination| config.catalog.owner_of(queue) == Some(&peer);
        let gone = Vec::from_iter(self.queues.extract_if(|queue, _| !is_theirs(queue)));
        gone.into_iter().for_each(|(_, stream)| self.end(stream, desk));
        let queues =
            Vec::from_iter(config.catalog.static_destinations().filter(|it| is_theirs(it)));
        let bytes = (QUEUES_WINDOW_BYTES / queues.len().max(1)).min(STREAM_WINDOW_BYTES as usize);
        let credit = (bytes.div_ceil(WAITING_OVERHEAD_BYTES) as u32, bytes as u32);
        for queue in queues {
            self.queues.entry(queue.clone()).or_insert_with(|| {
                let stream = desk.own.next_number();
                subscribe(stream, (queue.kind(), queue.name()), "", credit, &mut desk.own);
                stream
            });
        }
    }

    pub fn end(&mut self, stream: u32, desk: &mut Desk) {
        let request = desk.own.next_number();
        self.ending.insert(request, stream);
        desk.own.send(&ClientFrame::Unsubscribe { request, consumer: stream, read: 0 });
    }

    /// Takes the broker's answer to a request, which may be another's.
    pub fn done(&mut self, request: u32, desk: &mut Desk) {
        if let Some(stream) = self.ending.remove(&request) {
            self.settled.remove(&stream);
            Frame::StreamEnd(stream).write(&mut desk.to_peer);
        }
    }

    pub fn subscribed(&mut self, stream: u32) {
        self.awaited -= usize::from(stream <= OUTBOX_STREAM);
    }

    /// The broker has refused a request, or cancelled a consumer.
    pub fn lose(&mut self, number: u32, why: &Refusal, desk: &mut Desk) -> Result<(), Refusal> {
        if number <= OUTBOX_STREAM {
            return Err(not_permitted(format_args!(
                "the route cannot subscribe: {}",
                why.reason()
            )));
        } else if self.queues.extract_if(|_, &mut stream| stream == number).count() > 0 {
            // Only a change of the configuration does that, and the queue is looked at after it.
            self.end(number, desk);
        }
        Ok(())
    }

    pub fn pass(&mut self, stream: u32, records: &[u8], desk: &mut Desk) {
        if stream == LIVE_STREAM {
            desk.terms.peer.count_sent(count_messages(records));
        }
        self.settled.entry(stream).or_default();
        Frame::Batch { stream, records }.write(&mut desk.to_peer);
    }

    pub fn grant(
        &mut self,
        consumer: u32,
        bytes: u32,
        messages: u32,
        desk: &mut Desk,
    ) -> Result<(), Refusal> {
        let Some(settled) = self.settled.get_mut(&consumer) else { return Ok(()) };
        if messages > MESSAGE_CREDIT {
            return Err(violation("the peer has settled more messages than it was sent"));
        } else if messages > 0 {
            let (mut ranges, first) = (Vec::new(), *settled);
            *settled += u64::from(messages);
            AckRanges::append(&mut ranges, first..*settled);
            desk.own.send(&ClientFrame::Ack { consumer, ranges: AckRanges(&ranges) });
            desk.terms.peer.count_sent(messages.into());
        }
        desk.own.send(&ClientFrame::Credit { consumer, messages, bytes });
        Ok(())
    }
}

pub fn has_topics(config: &Config) -> bool {
    Pattern::new(">").is_ok_and(|all| config.catalog.resolve_subscription(&all).is_some())
}

/// The request has the consumer's number.
pub fn subscribe(
    consumer: u32,
    (kind, pattern): (DestinationKind, &str),
    name: &str,
    (messages, bytes): (u32, u32),
    own: &mut Outbound,
) {
    let no_acknowledge = consumer == LIVE_STREAM;
    own.send(&ClientFrame::Subscribe(Subscribe {
        no_acknowledge,
        name,
        ..plain_subscribe(consumer, kind, pattern)
    }));
    own.send(&ClientFrame::Credit { consumer, messages, bytes });
}

pub fn plain_subscribe(consumer: u32, kind: DestinationKind, pattern: &str) -> Subscribe<'_> {
    Subscribe { request: consumer, consumer, ..Subscribe::new(kind, pattern) }
}

/// Those that end among a broker's own `records`.
pub fn count_messages(records: &[u8]) -> u64 {
    let (mut records, mut count) = (Reader::new(records), 0);
    loop {
        while let Ok(Some(_)) = read_message(&mut records) {
            count += 1;
        }
        match Record::read(&mut records) {
            Ok(Record::Part(part)) => count += u64::from(part.is_last()),
            Ok(_) => {}
            Err(_) => return count,
        }
    }
}
