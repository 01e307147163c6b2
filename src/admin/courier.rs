//! A client of the native protocol inside the broker, for the commands that handle messages. It
//! passes them on as encoded bytes, so their ids, timestamps and headers stay as they are.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::destination::{Destination, DestinationKind};
use crate::local::{Client, records_of};
use crate::runtime::Remote;
use crate::wire::codec::Reader;
use crate::wire::record::Record;
use crate::wire::refusals::lost;
use crate::wire::{BrokerFrame, ClientFrame, Consumed, ErrorCode, Publish, Refusal, Subscribe};

/// The most messages in one transaction.
const BATCH_MESSAGES: u64 = 250;
/// A batch is planned to stay within this, going by the longest message of the one before.
const BATCH_BYTES: usize = 8 << 20;
/// How long the broker may leave the courier waiting.
const PATIENCE: Duration = Duration::from_secs(60);
/// The courier has one request, one consumer and one transaction at a time.
const ONLY: u32 = 1;

/// A message as it was delivered, or its start.
#[derive(Debug)]
pub struct Parcel {
    pub bytes: Vec<u8>,
    /// The length of the whole.
    pub length: usize,
}

/// What a target can still take. A refused commit counts as a failed delivery of its messages, so
/// the courier stops short of one.
#[derive(Debug, Clone, Copy)]
pub struct Room {
    pub messages: u64,
    pub bytes: u64,
}

impl Room {
    /// Whether a message of `length` fits. If so, it is counted.
    fn take(&mut self, length: usize) -> bool {
        let left = self.messages.checked_sub(1).zip(self.bytes.checked_sub(length as u64));
        left.map(|(messages, bytes)| *self = Self { messages, bytes }).is_some()
    }
}

#[derive(Debug)]
pub struct Courier {
    client: Client,
    output: Vec<u8>,
    heard: Heard,
    /// The number of the newest producer.
    producer: u32,
}

/// What the broker's frames have come to.
#[derive(Debug, Default)]
struct Heard {
    answer: Option<Result<(), Refusal>>,
    /// What may still be published.
    window: usize,
    has_ended: bool,
    parcels: VecDeque<Parcel>,
    partial: Vec<u8>,
    /// The most that is kept of a message.
    kept_bytes: usize,
    /// Byte credit that the consumer has yet to give.
    owed_bytes: u32,
}

impl Courier {
    pub async fn connect(remote: &Remote, user: &str) -> Result<Self, Refusal> {
        let client = Client::connect_privileged(remote, user, "").await?;
        let heard = Heard { window: client.window_bytes as usize, ..Heard::default() };
        Ok(Self { client, output: Vec::new(), heard, producer: 0 })
    }

    /// Shows `see` up to `most` messages of `queue`, each cut to `kept_bytes`, while it says so.
    pub async fn browse(
        &mut self,
        (queue, selector): (&str, &str),
        most: u64,
        kept_bytes: usize,
        mut see: impl FnMut(Parcel) -> bool,
    ) -> Result<(), Refusal> {
        self.subscribe(queue, selector, true, kept_bytes).await?;
        let messages = most.try_into().unwrap_or(u32::MAX);
        self.send(ClientFrame::Credit { consumer: ONLY, messages, bytes: 0 });
        for _ in 0..messages {
            self.wait(|heard| heard.has_ended || !heard.parcels.is_empty()).await?;
            if !self.heard.parcels.pop_front().is_some_and(&mut see) {
                break;
            }
        }
        self.unsubscribe(0).await
    }

    /// Moves up to `most` messages from `queue` to `target`, a transaction at a time. Returns how
    /// many have moved, and why it stopped early, if it did.
    pub async fn carry(
        &mut self,
        (queue, selector): (&str, &str),
        (target, room): (&Destination, Room),
        most: u64,
    ) -> (u64, Result<(), Refusal>) {
        let (kind, name) = (target.kind(), target.name());
        let ready = async {
            self.ask(ClientFrame::Lookup { request: ONLY, kind, name }).await?;
            self.subscribe(queue, selector, false, usize::MAX).await
        };
        if let Err(refusal) = ready.await {
            return (0, Err(refusal));
        }
        self.producer += 1;
        let (producer, id) = (self.producer, crate::random::random_u64());
        self.send(ClientFrame::OpenProducer { producer, id, transaction: ONLY });
        let mut moved = 0;
        let outcome = self.carry_batches((target, room), most, &mut moved).await;
        self.send(ClientFrame::RollBack { transaction: ONLY });
        self.send(ClientFrame::CloseProducer { producer });
        // What was taken and not committed counts as unread, and so returns untouched.
        let left = self.unsubscribe(moved).await;
        (moved, outcome.and(left))
    }

    /// Ends the connection in good order, so that it is not counted as lost.
    pub async fn close(self) {
        self.client.close(self.output).await;
    }

    async fn carry_batches(
        &mut self,
        (target, mut room): (&Destination, Room),
        most: u64,
        moved: &mut u64,
    ) -> Result<(), Refusal> {
        let name = Record::Name { alias: 0, kind: target.kind(), name: target.name() };
        self.publish(name, 0).await?;
        let mut batch = 1;
        while *moved < most {
            let messages = batch.min(most - *moved) as u32;
            // Short of byte credit, the broker would answer in the middle of a long message.
            self.send(ClientFrame::Credit { consumer: ONLY, messages, bytes: u32::MAX });
            self.ask(ClientFrame::Drain { request: ONLY, consumer: ONLY }).await?;
            let lengths = self.heard.parcels.iter().map(|parcel| parcel.length);
            let Some(longest) = lengths.max() else { break };
            batch = ((BATCH_BYTES / longest) as u64).clamp(1, BATCH_MESSAGES);
            let mut read = *moved;
            while self.heard.parcels.front().is_some_and(|next| room.take(next.length))
                && let Some(parcel) = self.heard.parcels.pop_front()
            {
                for record in records_of(0, &parcel.bytes) {
                    self.publish(record, read).await?;
                }
                read += 1;
            }
            let mut consumed = Vec::new();
            Consumed::append(&mut consumed, ONLY, read);
            let consumed = Consumed(&consumed);
            self.ask(ClientFrame::Commit { request: ONLY, transaction: ONLY, consumed }).await?;
            *moved = read;
            if !self.heard.parcels.is_empty() {
                let reason = format!("{target} is at its maxmsgs or maxbytes");
                return Err(Refusal::new(ErrorCode::DESTINATION_FULL, reason));
            }
        }
        Ok(())
    }

    async fn subscribe(
        &mut self,
        queue: &str,
        selector: &str,
        browses: bool,
        kept_bytes: usize,
    ) -> Result<(), Refusal> {
        self.heard.kept_bytes = kept_bytes;
        let subscribe = Subscribe {
            request: ONLY,
            consumer: ONLY,
            no_acknowledge: browses,
            prefetch: BATCH_MESSAGES as u32,
            browses,
            selector,
            ..Subscribe::new(DestinationKind::Queue, queue)
        };
        self.ask(ClientFrame::Subscribe(subscribe)).await
    }

    async fn unsubscribe(&mut self, read: u64) -> Result<(), Refusal> {
        // From here on nothing is kept, and no credit is given.
        self.heard.kept_bytes = 0;
        let outcome = self.ask(ClientFrame::Unsubscribe { request: ONLY, consumer: ONLY, read });
        let outcome = outcome.await;
        self.heard = Heard { window: self.heard.window, ..Heard::default() };
        outcome
    }

    async fn publish(&mut self, record: Record<'_>, first_sequence: u64) -> Result<(), Refusal> {
        let (producer, mut records) = (self.producer, Vec::new());
        record.write(&mut records);
        let frame =
            Publish { producer, wants_confirmation: false, first_sequence, records: &records };
        self.wait(|heard| heard.window >= frame.cost()).await?;
        self.heard.window -= frame.cost();
        self.send(ClientFrame::Publish(frame));
        Ok(())
    }

    fn send(&mut self, frame: ClientFrame<'_>) {
        frame.write(&mut self.output);
    }

    async fn ask(&mut self, request: ClientFrame<'_>) -> Result<(), Refusal> {
        self.send(request);
        self.wait(|heard| heard.answer.is_some()).await?;
        self.heard.answer.take().unwrap_or(Ok(()))
    }

    /// Writes and reads until `is_met`.
    async fn wait(&mut self, is_met: impl Fn(&Heard) -> bool) -> Result<(), Refusal> {
        let mut heard_at = Instant::now();
        while !is_met(&self.heard) {
            if heard_at.elapsed() >= PATIENCE {
                return Err(lost("the broker has left its own client waiting for a minute"));
            }
            let bytes = std::mem::take(&mut self.heard.owed_bytes);
            if bytes > 0 && self.heard.kept_bytes > 0 {
                self.send(ClientFrame::Credit { consumer: ONLY, messages: 0, bytes });
            }
            let take = |frame: BrokerFrame<'_>| {
                heard_at = Instant::now();
                self.heard.take(frame)
            };
            self.client.exchange(&mut self.output, take).await?;
        }
        Ok(())
    }
}

impl Heard {
    fn take(&mut self, frame: BrokerFrame<'_>) -> Result<(), Refusal> {
        match frame {
            BrokerFrame::Subscribed { window_bytes, .. } => {
                (self.owed_bytes, self.answer) = (window_bytes, Some(Ok(())))
            }
            BrokerFrame::Done { .. } => self.answer = Some(Ok(())),
            BrokerFrame::Failed { refusal, .. } => self.answer = Some(Err(refusal)),
            BrokerFrame::Window { bytes } => self.window += bytes as usize,
            BrokerFrame::End { .. } | BrokerFrame::Cancel { .. } => self.has_ended = true,
            BrokerFrame::Deliver { records, .. } => self.take_records(records)?,
            _ => {}
        }
        Ok(())
    }

    fn take_records(&mut self, records: &[u8]) -> Result<(), Refusal> {
        self.owed_bytes += records.len() as u32;
        let mut reader = Reader::new(records);
        while !reader.is_empty() {
            let (piece, length, is_last) = match Record::read(&mut reader)? {
                Record::Message { bytes, .. } => (bytes, bytes.len(), true),
                Record::Part(part) => (part.bytes, part.total as usize, part.is_last()),
                _ => continue,
            };
            let room = self.kept_bytes.saturating_sub(self.partial.len());
            self.partial.extend_from_slice(&piece[..piece.len().min(room)]);
            if is_last {
                self.parcels.push_back(Parcel { bytes: std::mem::take(&mut self.partial), length });
            }
        }
        Ok(())
    }
}
