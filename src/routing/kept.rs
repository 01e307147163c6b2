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

use super::frames::Frame;
use super::link::Desk;
use super::over_limit;
use super::terms::is_lasting_queue;
use super::unpacking::{Credit, Unpacked, undefined_alias, unpack};
use crate::destination::{Destination, DestinationKind};
use crate::message::envelope::Envelope;
use crate::random::random_u64;
use crate::wire::codec::Reader;
use crate::wire::record::{Assembler, Record};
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
    pub seen: Seen,
}

#[derive(Debug, Default)]
struct Stream {
    names: HashMap<u32, Destination>,
    assembler: Assembler,
    credit: Credit,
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
        let (streams, agenda, commits) = Default::default();
        Self { streams, agenda, commits, seen }
    }

    pub fn receive(&mut self, id: u32, records: &[u8], desk: &mut Desk) -> Result<(), Refusal> {
        if self.streams.len() >= MAX_STREAMS && !self.streams.contains_key(&id) {
            return Err(over_limit(format_args!("a route has at most {MAX_STREAMS} streams")));
        }
        let (stream, mut reader) = (self.streams.entry(id).or_default(), Reader::new(records));
        stream.credit.spend(records.len())?;
        while let Some(unpacked) = unpack(&mut reader, &mut stream.assembler)? {
            match unpacked {
                Unpacked::Message(alias, message) => {
                    let destination = stream.names.get(&alias).ok_or_else(undefined_alias)?;
                    stream.waiting_bytes += message.len();
                    stream.waiting.push_back((destination.clone(), message));
                }
                Unpacked::Note(Record::Name { alias, kind, name }) => {
                    stream.names.insert(alias, Destination::new(kind, name)?);
                    if stream.names.len() > MAX_ALIASES_EACH {
                        return Err(over_limit("a stream has too many aliases"));
                    }
                }
                Unpacked::Note(_) => {}
            }
        }
        if !stream.assembler.is_idle() {
            stream.settle(id, 0, desk);
        }
        self.agenda.entry(id).or_insert(desk.now);
        Ok(())
    }

    pub fn end_stream(&mut self, id: u32) {
        self.streams.remove(&id);
    }

    pub fn is_committing(&self) -> bool {
        !self.commits.is_empty()
    }

    pub fn advance(&mut self, desk: &mut Desk) {
        let Self { streams, agenda, commits, seen } = self;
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
                    stream.settle(id, commit.messages, desk);
                } else {
                    *due = desk.now + RETRY;
                }
            }
            false
        });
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
            (Err(refusal), Some((destination, _))) => {
                if is_final(refusal, destination) {
                    desk.terms.note_dropped(1, destination, refusal.reason());
                    stream.settle(id, 1, desk);
                } else {
                    desk.terms.warn(destination, refusal.reason());
                    due += RETRY;
                }
            }
            _ => {
                stream.halvings = stream.halvings.saturating_sub(1);
                stream.settle(id, commit.messages, desk);
            }
        }
        self.agenda.insert(id, due);
    }
}

impl Stream {
    /// Sends the first messages in the transaction `id`. It stops at one that must wait.
    fn stage(&self, id: u32, seen: &Seen, desk: &mut Desk) -> Commit {
        let (mut commit, mut bytes) = (Commit { stream: id, ..Commit::default() }, 0);
        let (mut admissions, mut producers) = (HashMap::default(), HashMap::default());
        let nameless = random_u64();
        let most = (COMMIT_MESSAGES >> self.halvings).max(1);
        for (destination, message) in self.waiting.iter().take(most) {
            let Ok(envelope) = Envelope::read(message) else { break };
            let admission = admissions.entry(destination).or_insert_with(|| {
                // A reply is never sent back to where it came from.
                desk.terms.admit(destination).filter(|_| !desk.stand_ins.has(destination))
            });
            if bytes >= COMMIT_BYTES
                || commit.producers.len() == COMMIT_PRODUCERS
                || (admission.is_none() && is_lasting_queue(destination))
            {
                break;
            }
            commit.messages += 1;
            commit.dropped += u64::from(admission.is_none());
            let message_id = envelope.stamp.id.map(|it| (it.producer(), it.sequence()));
            let (producer_id, sequence) = message_id.unwrap_or((nameless, commit.sent));
            let receipt @ (source, _) = (producer_id ^ digest(destination), sequence);
            if admission.as_ref().is_none_or(|it| !it.admits(&envelope)) || seen.contains(&receipt)
            {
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
    fn settle(&mut self, stream: u32, count: usize, desk: &mut Desk) {
        let count = count.min(self.waiting.len());
        self.waiting_bytes -= self.waiting.drain(..count).map(|(_, it)| it.len()).sum::<usize>();
        let bytes = self.credit.owed(self.waiting_bytes);
        self.credit.grant(bytes);
        Frame::Grant { stream, bytes, settled: count as u32 }.write(&mut desk.to_peer);
    }
}

fn open_producer(id: u64, transaction: u32, to: &Destination, first: u64, desk: &mut Desk) -> u32 {
    let (producer, mut records) = (desk.own.next_number(), Vec::new());
    desk.own.enqueue(&ClientFrame::OpenProducer { producer, id, transaction });
    Record::Name { alias: 0, kind: to.kind(), name: to.name() }.write(&mut records);
    desk.own.publish(producer, first, &records);
    producer
}

fn is_final(refusal: &Refusal, destination: &Destination) -> bool {
    refusal.code() == ErrorCode::MESSAGE_TOO_LARGE
        || (refusal.code() == ErrorCode::NO_SUCH_DESTINATION && !is_lasting_queue(destination))
}

/// A bridge gives its copies one id, so the destination is part of a receipt. Stores keep receipts,
/// so this never changes: it is FNV-1a.
fn digest(destination: &Destination) -> u64 {
    let kind = u8::from(destination.kind() == DestinationKind::Topic);
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    destination.name().bytes().chain([kind]).fold(0xcbf2_9ce4_8422_2325, mix)
}
