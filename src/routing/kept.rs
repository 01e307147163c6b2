//! Publishes the streams whose messages the peer keeps until they are safe here: its PERSISTENT
//! topic messages, and each of its routed queues.
//!
//! A stream commits what has come as one transaction, so that a refusal never lets a later message
//! pass an earlier one. Each is published under a receipt made from its id, by which a store knows
//! it if it comes again.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use super::desk::Desk;
use super::frames::{Frame, WAITING_OVERHEAD_BYTES};
use super::terms::{Terms, is_lasting_queue};
use super::turns::Turns;
use super::unpacking::{Credit, Joined, Joiner, undefined_alias};
use crate::broker::Denial;
use crate::destination::{Destination, DestinationKind};
use crate::message::envelope::Envelope;
use crate::random::random_u64;
use crate::wire::codec::Reader;
use crate::wire::record::{MAX_WHOLE_BYTES, Record};
use crate::wire::refusals::over_limit;
use crate::wire::{ClientFrame, Consumed, ErrorCode, Refusal};

const MAX_STREAMS: usize = 65_536;
/// A queue's or a durable subscription's deliveries use one alias.
const MAX_ALIASES_EACH: usize = 16;
const MAX_COMMITS: usize = 128;
/// The most messages, producers and bytes in a commit, but for one long message.
const COMMIT_MESSAGES: usize = 4096;
const COMMIT_PRODUCERS: usize = 256;
const COMMIT_BYTES: usize = 1 << 20;
/// How long a message that cannot come in yet waits for its next try.
const RETRY: Duration = Duration::from_millis(100);
/// How many messages are known again without a store's help, at the least.
const SEEN_MESSAGES: usize = 65_536;

type Receipt = (u64, u64);

/// The latest messages from a peer, over all its connections. It spares subscribers that are not
/// durable the copies that a store would turn away.
#[derive(Debug, Default)]
pub struct Seen([HashSet<Receipt>; 2]);

impl Seen {
    fn contains(&self, receipt: &Receipt) -> bool {
        self.0.iter().any(|receipts| receipts.contains(receipt))
    }

    fn insert(&mut self, receipt: Receipt) {
        if self.0[0].len() == SEEN_MESSAGES {
            self.0.swap(0, 1);
            self.0[0].clear();
        }
        self.0[0].insert(receipt);
    }
}

#[derive(Debug)]
pub struct Kept {
    streams: HashMap<u32, Stream>,
    /// Those with something to do, each with the time to do it.
    agenda: BTreeMap<u32, Instant>,
    /// By request.
    commits: HashMap<u32, Commit>,
    turns: Turns,
    /// Why each stream that waits does so, and the cause that the route's listing has.
    stalls: BTreeMap<u32, String>,
    listed_stall: Option<String>,
    pub seen: Seen,
}

#[derive(Debug, Default)]
struct Stream {
    names: HashMap<u32, Destination>,
    joiner: Joiner,
    credit: Credit,
    /// An empty message has the place of one that was too long to keep.
    waiting: VecDeque<(Destination, Bytes)>,
    waiting_bytes: usize,
    is_committing: bool,
    /// Each refusal halves the next commit, until the message at fault is alone.
    halvings: u32,
}

#[derive(Debug, Default)]
struct Commit {
    stream: u32,
    /// How many of the stream's messages it settles, and of those, how many are sent and dropped.
    messages: usize,
    sent: u64,
    dropped: u64,
    receipts: Vec<Receipt>,
    producers: Vec<u32>,
}

impl Kept {
    pub fn new(seen: Seen) -> Self {
        let (streams, agenda, commits, turns, stalls, listed_stall) = Default::default();
        Self { streams, agenda, commits, turns, stalls, listed_stall, seen }
    }

    pub fn receive(&mut self, id: u32, records: &[u8], desk: &mut Desk) -> Result<(), Refusal> {
        if self.streams.len() >= MAX_STREAMS && !self.streams.contains_key(&id) {
            return Err(over_limit(format_args!("a route has at most {MAX_STREAMS} streams")));
        }
        let (stream, mut reader) = (self.streams.entry(id).or_default(), Reader::new(records));
        stream.credit.spend(records.len())?;
        let longest = desk.terms.longest_message();
        while !reader.is_empty() {
            match Record::read(&mut reader)? {
                Record::Message { alias, bytes } => {
                    let bytes = stream.line_up(alias, Some(Bytes::copy_from_slice(bytes)))?;
                    self.turns.add_waiting(bytes, longest)?;
                }
                Record::Part(part) => {
                    let before = stream.joiner.held_bytes();
                    let joined = stream.joiner.push(part, longest)?;
                    self.turns.count(id, before, stream.joiner.held_bytes(), longest)?;
                    let bytes = match joined {
                        Joined::Unfinished => continue,
                        Joined::Whole(whole) => stream.line_up(part.alias, Some(whole.into()))?,
                        Joined::Skipped => stream.line_up(part.alias, None)?,
                    };
                    self.turns.add_waiting(bytes, longest)?;
                }
                Record::Name { alias, kind, name } => {
                    stream.names.insert(alias, Destination::new(kind, name)?);
                    if stream.names.len() > MAX_ALIASES_EACH {
                        return Err(over_limit("a stream has too many aliases"));
                    }
                }
                _ => {}
            }
        }
        if !stream.joiner.is_idle() {
            self.turns.ask(id);
        }
        self.agenda.entry(id).or_insert(desk.now);
        Ok(())
    }

    pub fn end_stream(&mut self, id: u32) {
        if let Some(stream) = self.streams.remove(&id) {
            self.turns.leave(id, stream.joiner.held_bytes());
            self.turns.remove_waiting(stream.footprint());
            self.stalls.remove(&id);
        }
    }

    pub fn is_committing(&self) -> bool {
        !self.commits.is_empty()
    }

    pub fn advance(&mut self, desk: &mut Desk) {
        let Self { streams, agenda, commits, turns, stalls, listed_stall, seen } = self;
        turns.serve(|id, turn| {
            let Some(stream) = streams.get_mut(&id) else { return true };
            // One whose earlier messages wait may have no credit to finish with.
            let may_go = stream.joiner.held_bytes() == 0 || turn.take(stream.waiting.is_empty());
            if may_go {
                stream.grant(id, 0, desk);
            }
            may_go
        });
        agenda.retain(|&id, due| {
            let Some(stream) = streams.get_mut(&id) else { return false };
            while !stream.is_committing && !stream.waiting.is_empty() {
                if *due > desk.now || commits.len() >= MAX_COMMITS {
                    return true;
                }
                let commit = stream.stage(id, seen, desk);
                if commit.sent > 0 {
                    let (request, consumed) = (desk.own.next_number(), Consumed(&[]));
                    desk.own.enqueue(&ClientFrame::Commit { request, transaction: id, consumed });
                    commits.insert(request, commit);
                    stream.is_committing = true;
                } else if commit.messages > 0 {
                    desk.terms.peer.count_dropped(commit.dropped);
                    stream.settle(id, commit.messages, turns, desk);
                    stalls.remove(&id);
                } else {
                    let (destination, _) = &stream.waiting[0];
                    let obstacle = desk.terms.obstacle(destination);
                    stalls.extend(obstacle.map(|why| (id, stall(destination, why))));
                    *due = desk.now + RETRY;
                }
            }
            false
        });
        let first = stalls.values().next();
        if first != listed_stall.as_ref() {
            *listed_stall = first.cloned();
            desk.terms.peer.mark_waiting(listed_stall.as_deref());
        }
    }

    /// Takes the broker's answer to a request, which may be another's.
    pub fn answer(&mut self, request: u32, outcome: Result<(), &Refusal>, desk: &mut Desk) {
        let Some(commit) = self.commits.remove(&request) else { return };
        for &producer in &commit.producers {
            desk.own.send(&ClientFrame::CloseProducer { producer });
        }
        if outcome.is_ok() {
            commit.receipts.iter().for_each(|&receipt| self.seen.insert(receipt));
            desk.terms.peer.count_received(commit.sent);
            desk.terms.peer.count_dropped(commit.dropped);
        }
        let id = commit.stream;
        let Some(stream) = self.streams.get_mut(&id).filter(|it| it.is_committing) else { return };
        stream.is_committing = false;
        let mut due = desk.now;
        match (outcome, stream.waiting.front()) {
            (Err(_), _) if commit.messages > 1 => {
                stream.halvings = (COMMIT_MESSAGES / commit.messages).ilog2() + 1
            }
            (Err(refusal), Some(first @ (destination, _))) => {
                if let Some(cause) = final_cause(refusal, first, &desk.terms) {
                    desk.terms.note_dropped(1, destination, cause);
                    stream.settle(id, 1, &mut self.turns, desk);
                    self.stalls.remove(&id);
                } else {
                    self.stalls.insert(id, stall(destination, refusal.reason()));
                    desk.terms.warn(destination, refusal.reason());
                    due += RETRY;
                }
            }
            _ => {
                stream.halvings = stream.halvings.saturating_sub(1);
                self.stalls.remove(&id);
                stream.settle(id, commit.messages, &mut self.turns, desk);
            }
        }
        self.agenda.insert(id, due);
    }
}

impl Stream {
    /// The memory that its waiting messages take.
    fn footprint(&self) -> usize {
        self.waiting_bytes + self.waiting.len() * WAITING_OVERHEAD_BYTES
    }

    /// With `None` for a message that has been skipped. Returns what it adds to the footprint.
    fn line_up(&mut self, alias: u32, message: Option<Bytes>) -> Result<usize, Refusal> {
        let destination = self.names.get(&alias).ok_or_else(undefined_alias)?;
        message.as_deref().map(Envelope::read).transpose()?;
        let (message, before) = (message.unwrap_or_default(), self.footprint());
        self.waiting_bytes += weight(&message);
        self.waiting.push_back((destination.clone(), message));
        Ok(self.footprint() - before)
    }

    /// Sends the first messages in the transaction `id`. It stops at one that must wait.
    fn stage(&self, id: u32, seen: &Seen, desk: &mut Desk) -> Commit {
        let (mut commit, mut bytes) = (Commit { stream: id, ..Commit::default() }, 0);
        let (mut filters, mut producers) = (HashMap::default(), HashMap::default());
        let nameless = random_u64();
        let most = (COMMIT_MESSAGES >> self.halvings).max(1);
        for (destination, message) in self.waiting.iter().take(most) {
            if message.is_empty() {
                // It is settled by itself, and so counted once.
                if commit.messages == 0 {
                    desk.terms.note_dropped(1, destination, Denial::TooLarge.reason());
                    commit.messages = 1;
                }
                break;
            }
            let Ok(envelope) = Envelope::read(message) else { break };
            let filter = filters.entry(destination).or_insert_with(|| {
                // A reply is never sent back to where it came from.
                desk.terms.admit(destination).filter(|_| !desk.stand_ins.has(destination))
            });
            if bytes >= COMMIT_BYTES
                || commit.producers.len() == COMMIT_PRODUCERS
                || (filter.is_none() && is_lasting_queue(destination))
            {
                break;
            }
            commit.messages += 1;
            commit.dropped += u64::from(filter.is_none());
            let message_id = envelope.stamp.id.map(|it| (it.producer(), it.sequence()));
            let (producer_id, sequence) = message_id.unwrap_or((nameless, commit.sent));
            let receipt @ (source, _) =
                (producer_id ^ digest(destination, &desk.terms.name), sequence);
            if filter.as_ref().is_none_or(|it| !it.admits(&envelope)) || seen.contains(&receipt) {
                continue;
            }
            desk.stand_ins.prepare_for(&envelope, &mut desk.own);
            // A producer's numbers only ascend, and priorities can reorder its messages.
            let producer = match producers.get(&(source, destination)) {
                Some(&(producer, last)) if last < sequence => producer,
                _ => {
                    commit.producers.push(open_producer(source, id, destination, sequence, desk));
                    commit.producers[commit.producers.len() - 1]
                }
            };
            producers.insert((source, destination), (producer, sequence));
            desk.own.publish_one(producer, sequence, 0, message);
            commit.receipts.extend(message_id.map(|_| receipt));
            (commit.sent, bytes) = (commit.sent + 1, bytes + message.len());
        }
        commit
    }

    /// Tells the peer that it may forget the first `count` messages, and send more.
    fn settle(&mut self, stream: u32, count: usize, turns: &mut Turns, desk: &mut Desk) {
        let (count, before) = (count.min(self.waiting.len()), self.footprint());
        self.waiting_bytes -= self.waiting.drain(..count).map(|(_, it)| weight(&it)).sum::<usize>();
        turns.remove_waiting(before - self.footprint());
        self.grant(stream, count as u32, desk);
    }

    fn grant(&mut self, stream: u32, settled: u32, desk: &mut Desk) {
        let bytes = self.credit.owed(self.waiting_bytes);
        self.credit.grant(bytes);
        Frame::Grant { stream, bytes, settled }.write(&mut desk.to_peer);
    }
}

/// What a waiting message holds of its stream's credit. A skipped one is not free, or there could be
/// any number of them.
fn weight(message: &Bytes) -> usize {
    if message.is_empty() { MAX_WHOLE_BYTES } else { message.len() }
}

fn open_producer(id: u64, transaction: u32, to: &Destination, first: u64, desk: &mut Desk) -> u32 {
    let (producer, mut records) = (desk.own.next_number(), Vec::new());
    desk.own.enqueue(&ClientFrame::OpenProducer { producer, id, transaction });
    Record::Name { alias: 0, kind: to.kind(), name: to.name() }.write(&mut records);
    desk.own.publish(producer, first, &records);
    producer
}

/// Why a message that has been refused by itself is not to be tried again, if it is not.
fn final_cause<'a>(
    refusal: &'a Refusal,
    (destination, message): &(Destination, Bytes),
    terms: &Terms,
) -> Option<&'a str> {
    match refusal.code() {
        ErrorCode::MESSAGE_TOO_LARGE => Some(refusal.reason()),
        ErrorCode::NO_SUCH_DESTINATION if !is_lasting_queue(destination) => Some(refusal.reason()),
        ErrorCode::NOT_AUTHORIZED => {
            Some("a bridge's target is secure, and the user of the peer's name lacks the right")
        }
        ErrorCode::DESTINATION_FULL if terms.never_fits(destination, message) => {
            Some("the message alone is larger than its maxbytes, or that of a bridge's target")
        }
        ErrorCode::OUT_OF_MEMORY if terms.exceeds_memory(message) => {
            Some("the message alone needs more than max_msg_memory, and msg_swapping is off")
        }
        _ => None,
    }
}

fn stall(destination: &Destination, why: &str) -> String {
    format!("messages wait for {destination}: {why}")
}

/// A bridge gives its copies one id, so the destination is part of a receipt. For a queue so is the
/// peer, since several may bridge one message to it. For a topic it is not: only a change of routes
/// can bring one message by two peers. Stores keep receipts, so this never changes: it is FNV-1a.
fn digest(destination: &Destination, peer: &str) -> u64 {
    let is_topic = destination.kind() == DestinationKind::Topic;
    let peer = if is_topic { "" } else { peer };
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let bytes = destination.name().bytes().chain([is_topic.into()]).chain(peer.bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, mix)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::peers::{PeerKind, Peers};
    use crate::routing::outbound::Outbound;
    use crate::routing::stand_ins::StandIns;
    use crate::{Message, message::RawMessage};

    #[test]
    fn a_peer_that_fills_stream_after_stream_is_refused_at_a_total() {
        let config = Config { max_client_msg_size: 1 << 20, ..Config::standalone() };
        let peer = Peers::default().add(PeerKind::Route, "X", "");
        let mut desk = Desk {
            own: Outbound::new(0),
            to_peer: Vec::new(),
            terms: Terms::new("X", peer, config.into()),
            stand_ins: StandIns::new(Default::default()),
            now: Instant::now(),
        };
        let (mut kept, mut records) = (Kept::new(Seen::default()), Vec::new());
        Record::Name { alias: 0, kind: DestinationKind::Queue, name: "q" }.write(&mut records);
        let bytes = &Message::bytes(&[0; 65_000][..]).envelope(Default::default()).to_vec();
        (0..32).for_each(|_| Record::Message { alias: 0, bytes }.write(&mut records));
        (1..=250).for_each(|stream| kept.receive(stream, &records, &mut desk).unwrap());
        (1..=10).for_each(|stream| kept.end_stream(stream));
        let refusal = |stream| Some((stream, kept.receive(stream, &records, &mut desk).err()?));
        let (stream, refusal) = (251..300).find_map(refusal).unwrap();
        assert_eq!(stream, 269, "the streams that have ended do not count");
        assert_eq!(
            refusal.reason(),
            "the peer has sent 513 MB of messages that cannot come in yet"
        );
    }

    #[test]
    fn digests_are_those_that_stores_already_hold() {
        assert_eq!(digest(&Destination::queue("q").unwrap(), "LDN"), 0x3206_8ea5_0125_8f3e);
        assert_eq!(digest(&Destination::topic("t").unwrap(), "LDN"), 0x8c8_0f07_b56a_7946);
    }
}
