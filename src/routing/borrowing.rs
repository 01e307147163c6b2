//! This broker's consumers of the queues that one peer owns. Each has a twin at the peer, which
//! does as it does, so a message stays the owner's until it is acknowledged. A consumer outlasts
//! the route's connections, and gets a new twin with each.

use std::ops::Range;

use foldhash::HashMap;

use super::desk::Desk;
use super::frames::STREAM_WINDOW_BYTES;
use super::sending::plain_subscribe;
use super::unpacking::{Credit, Unpacked, unpack};
use crate::broker::Denial;
use crate::broker::routes::{Act, ConsumerId, ConsumerMode, Loan, Parting, Relayed};
use crate::destination::{Destination, DestinationKind};
use crate::message::envelope::Envelope;
use crate::wire::codec::Reader;
use crate::wire::joining::Assembler;
use crate::wire::record::Record;
use crate::wire::refusals::violation;
use crate::wire::{AckRanges, BrokerFrame, ClientFrame, ErrorCode, Refusal, Subscribe};

#[derive(Debug, Default)]
pub struct Borrowing {
    consumers: HashMap<ConsumerId, Consumer>,
    /// By the number of the twin, which is also that of its SUBSCRIBE.
    twins: HashMap<u32, ConsumerId>,
    /// By request: what its consumer is to hear once it is answered.
    requests: HashMap<u32, (ConsumerId, Relayed)>,
    last_number: u32,
    is_connected: bool,
    pub to_peer: Vec<u8>,
    pub to_cores: Vec<(ConsumerId, Relayed)>,
}

#[derive(Debug)]
struct Consumer {
    loan: Loan,
    /// The messages that it has asked for and not had.
    credit: u32,
    delivered: u64,
    /// What its outlet has, and has not reported written.
    unwritten_bytes: usize,
    is_released: bool,
    twin: Option<Twin>,
}

#[derive(Debug, Default)]
struct Twin {
    number: u32,
    /// The consumer's tag for the twin's first message.
    first_tag: u64,
    /// What the consumer has done while the twin's SUBSCRIBE is open.
    deferred: Option<Vec<Act>>,
    bytes: Credit,
    assembler: Assembler,
    /// The next message's delivery count, if that is not 1.
    count: Option<u32>,
    restarts_owed: usize,
}

impl Borrowing {
    pub fn add(&mut self, id: ConsumerId, loan: Loan) {
        let (credit, delivered, unwritten_bytes, is_released, twin) = Default::default();
        let consumer = Consumer { loan, credit, delivered, unwritten_bytes, is_released, twin };
        self.consumers.insert(id, consumer);
        if self.is_connected {
            self.make_twin(id);
        }
    }

    pub fn is_connected(&self) -> bool {
        self.is_connected
    }

    pub fn connect(&mut self) {
        self.is_connected = true;
        let active = self.consumers.iter().filter(|(_, consumer)| !consumer.is_released);
        Vec::from_iter(active.map(|(&id, _)| id)).into_iter().for_each(|id| self.make_twin(id));
    }

    /// The peer takes back what the twins held. Whatever waits for it is answered here.
    pub fn disconnect(&mut self) {
        self.is_connected = false;
        for (_, id) in std::mem::take(&mut self.twins) {
            self.end_twin(id);
        }
        for (_, (id, relayed)) in std::mem::take(&mut self.requests) {
            self.conclude(id, relayed);
        }
        self.to_peer.clear();
    }

    /// Cancels the consumers of the queues that are no longer the peer's.
    pub fn retain(&mut self, is_routed: impl Fn(&Destination) -> bool) {
        let lost = self.consumers.iter().filter(|(_, consumer)| !is_routed(&consumer.loan.queue));
        self.to_cores.extend(lost.map(|(&id, _)| (id, Relayed::Cancel(Denial::NoSuchDestination))));
    }

    fn next_number(&mut self) -> u32 {
        self.last_number = self.last_number.wrapping_add(1);
        self.last_number
    }

    fn make_twin(&mut self, id: ConsumerId) {
        let number = self.next_number();
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        let Loan { queue, selector, mode, .. } = &consumer.loan;
        let wish = Subscribe {
            no_acknowledge: *mode != ConsumerMode::Acknowledges,
            browses: *mode == ConsumerMode::Browses,
            selector: selector.as_ref().map_or("", |selector| selector.as_str()),
            ..plain_subscribe(number, DestinationKind::Queue, queue.name())
        };
        ClientFrame::Subscribe(wish).write(&mut self.to_peer);
        let (messages, bytes) = (consumer.credit, STREAM_WINDOW_BYTES);
        ClientFrame::Credit { consumer: number, messages, bytes }.write(&mut self.to_peer);
        let (first_tag, deferred) = (consumer.delivered, Some(Vec::new()));
        consumer.twin = Some(Twin { number, first_tag, deferred, ..Twin::default() });
        self.twins.insert(number, id);
    }

    fn end_twin(&mut self, id: ConsumerId) {
        let Some(twin) = self.consumers.get_mut(&id).and_then(|it| it.twin.take()) else { return };
        self.to_cores.extend((0..twin.restarts_owed).map(|_| (id, Relayed::Restart)));
        twin.deferred.into_iter().flatten().for_each(|act| self.act(id, act));
    }

    pub fn act(&mut self, id: ConsumerId, act: Act) {
        let request = self.next_number();
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        if let Some(Twin { deferred: Some(deferred), .. }) = &mut consumer.twin {
            return deferred.push(act);
        }
        let has_twin = consumer.twin.is_some();
        let is_end = matches!(act, Act::Detach(_));
        let awaited = match act {
            Act::Recover { .. } if !has_twin => Some(Relayed::Restart),
            Act::Drain => Some(Relayed::Drained),
            Act::Release(parting) | Act::Detach(Some(parting)) => Some(Relayed::Parted(parting)),
            _ => None,
        };
        consumer.act(act, request, &mut self.to_peer);
        if is_end && let Some(Consumer { twin: Some(twin), .. }) = self.consumers.remove(&id) {
            self.twins.remove(&twin.number);
        }
        match awaited {
            Some(relayed) if has_twin => drop(self.requests.insert(request, (id, relayed))),
            Some(relayed) => self.conclude(id, relayed),
            None => {}
        }
    }

    fn conclude(&mut self, id: ConsumerId, relayed: Relayed) {
        if let (Relayed::Drained, Some(consumer)) = (&relayed, self.consumers.get_mut(&id)) {
            consumer.credit = 0;
        }
        self.to_cores.push((id, relayed));
    }

    pub fn hear_peer(&mut self, frame: BrokerFrame<'_>, desk: &mut Desk) -> Result<(), Refusal> {
        match frame {
            BrokerFrame::Deliver { consumer, records } => self.deliver(consumer, records, desk)?,
            BrokerFrame::Subscribed { request, .. } => {
                let Some(&id) = self.twins.get(&request) else { return Ok(()) };
                let twin = self.consumers.get_mut(&id).and_then(|it| it.twin.as_mut());
                let deferred = twin.and_then(|twin| twin.deferred.take());
                deferred.into_iter().flatten().for_each(|act| self.act(id, act));
            }
            BrokerFrame::Done { request } | BrokerFrame::Failed { request, .. }
                if self.requests.contains_key(&request) =>
            {
                let awaited = self.requests.remove(&request);
                awaited.into_iter().for_each(|(id, relayed)| self.conclude(id, relayed));
            }
            BrokerFrame::Done { .. } => {}
            BrokerFrame::Failed { request, refusal } => {
                let Some(id) = self.twins.remove(&request) else { return Ok(()) };
                self.end_twin(id);
                self.cancel(id, &refusal, desk);
            }
            BrokerFrame::Cancel { consumer, refusal } => {
                let id = self.twins.get(&consumer).copied();
                id.into_iter().for_each(|id| self.cancel(id, &refusal, desk));
            }
            BrokerFrame::End { consumer } => {
                self.to_cores.extend(self.twins.get(&consumer).map(|&id| (id, Relayed::End)))
            }
            _ => return Err(violation("a route cannot carry such a frame")),
        }
        Ok(())
    }

    fn cancel(&mut self, id: ConsumerId, refusal: &Refusal, desk: &mut Desk) {
        if let Some(consumer) = self.consumers.get(&id) {
            let why = format!("its owner says: {}", refusal.reason().escape_debug());
            desk.terms.warn(&consumer.loan.queue, &why);
        }
        let is_forbidden = refusal.code() == ErrorCode::NOT_AUTHORIZED;
        let denial = if is_forbidden { Denial::NotAuthorized } else { Denial::NoSuchDestination };
        self.to_cores.push((id, Relayed::Cancel(denial)));
    }

    fn deliver(&mut self, number: u32, records: &[u8], desk: &mut Desk) -> Result<(), Refusal> {
        let Some(&id) = self.twins.get(&number) else { return Ok(()) };
        let Some(consumer) = self.consumers.get_mut(&id) else { return Ok(()) };
        let Some(twin) = &mut consumer.twin else { return Ok(()) };
        twin.bytes.spend(records.len())?;
        let mut records = Reader::new(records);
        while let Some(unpacked) = unpack(&mut records, &mut twin.assembler)? {
            match unpacked {
                Unpacked::Message(message) => {
                    desk.stand_ins.prepare_for(&Envelope::read(&message)?, &mut desk.own);
                    desk.terms.peer.count_received(1);
                    consumer.credit = consumer.credit.saturating_sub(1);
                    consumer.delivered += 1;
                    consumer.unwritten_bytes += message.len();
                    let count = twin.count.take().unwrap_or(1);
                    self.to_cores.push((id, Relayed::Deliver { count, message }));
                }
                Unpacked::Note(Record::Redelivery { count }) => twin.count = Some(count),
                Unpacked::Note(Record::Restart) if twin.restarts_owed > 0 => {
                    twin.restarts_owed -= 1;
                    self.to_cores.push((id, Relayed::Restart));
                }
                Unpacked::Note(_) => {}
            }
        }
        twin.grant(0, consumer.unwritten_bytes, &mut self.to_peer);
        Ok(())
    }
}

impl Consumer {
    fn act(&mut self, act: Act, request: u32, out: &mut Vec<u8>) {
        if let Act::Credit { messages, bytes } = act {
            self.credit = self.credit.saturating_add(messages);
            self.unwritten_bytes = self.unwritten_bytes.saturating_sub(bytes);
        }
        self.is_released |= matches!(act, Act::Release(_));
        let Some(twin) = &mut self.twin else { return };
        let (consumer, first_tag, mut ranges) = (twin.number, twin.first_tag, Vec::new());
        let theirs = |tag: u64| tag.saturating_sub(first_tag);
        let mut encode = |tags: Range<u64>| {
            AckRanges::append(&mut ranges, theirs(tags.start)..theirs(tags.end.max(tags.start)))
        };
        let frame = match act {
            Act::Credit { messages, .. } => return twin.grant(messages, self.unwritten_bytes, out),
            Act::Acknowledge(tags) => {
                encode(tags);
                ClientFrame::Ack { consumer, ranges: AckRanges(&ranges) }
            }
            Act::Reject(tags) => {
                encode(tags);
                ClientFrame::Reject { consumer, ranges: AckRanges(&ranges) }
            }
            Act::Recover { first_unread } => {
                twin.restarts_owed += 1;
                ClientFrame::Recover { consumer, read: theirs(first_unread) }
            }
            Act::Drain => ClientFrame::Drain { request, consumer },
            Act::Release(Parting { first_unread, .. }) => {
                ClientFrame::Release { request, consumer, read: theirs(first_unread) }
            }
            Act::Detach(parting) => {
                let read = theirs(parting.map_or(self.delivered, |it| it.first_unread));
                ClientFrame::Unsubscribe { request, consumer, read }
            }
        };
        frame.write(out);
    }
}

impl Twin {
    fn grant(&mut self, messages: u32, unwritten_bytes: usize, out: &mut Vec<u8>) {
        let bytes = self.bytes.owed(unwritten_bytes);
        if messages > 0 || bytes >= STREAM_WINDOW_BYTES / 4 {
            self.bytes.grant(bytes);
            ClientFrame::Credit { consumer: self.number, messages, bytes }.write(out);
        }
    }
}
