//! A producer. It encodes into a batch of its own, and takes the connection's lock once a frame.

use std::time::Instant;

use super::Wait;
use super::aliases::{Alias, Aliases};
use super::terms::{Terms, is_set_on_send};
use crate::client::engine::{Batch, FRAME_BYTES};
use crate::client::link::Link;
use crate::client::{Error, Result};
use crate::clock::wall_clock_ms;
use crate::destination::Destination;
use crate::message::compression::deflate;
use crate::message::envelope::{Envelope, MAX_HEADER_BYTES, Stamp};
use crate::message::{
    DeliveryMode, MAX_BODY_BYTES, Message, MessageId, RawMessage, header, property,
};
use crate::random::random_u64;
use crate::wire::record::{self, MAX_WHOLE_BYTES, Record};
use crate::wire::{Confirmation, ErrorCode, Refusal, Welcome};

/// Frames are written to the socket once they add up to this: two of TCP's largest segments.
const WRITE_BYTES: usize = 120 * 1024;

/// What a producer is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    New,
    /// It goes on from this message of an earlier producer.
    Resumed(MessageId),
    Transacted,
}

#[derive(Debug)]
pub struct Producer<W: Wait> {
    wait: W,
    number: u32,
    id: u64,
    mode: DeliveryMode,
    pub stamps_ids: bool,
    pub stamps_time: bool,
    confirmation: Confirmation,
    max_body_bytes: usize,
    terms: Terms,
    /// A shorter body with no headers is sent as it is. This is 0 while the terms need headers, so
    /// that a bare quote makes one comparison for both.
    bare_body_bytes: usize,
    /// Where a header block is put together.
    headers: Vec<u8>,
    aliases: Aliases,
    batch: Batch,
    /// When the batch was begun.
    batch_time_ms: u64,
    next_sequence: u64,
    /// The sequence number up to which a confirmation has been asked for.
    confirmation_asked: u64,
}

impl<W: Wait> Producer<W> {
    pub fn open(wait: W, welcome: &Welcome, mode: DeliveryMode, role: Role) -> Result<Self> {
        let first =
            if let Role::Resumed(first) = role { first } else { MessageId::new(random_u64(), 0) };
        let (id, sequence, is_transacted) =
            (first.producer(), first.sequence(), role == Role::Transacted);
        if sequence >> 47 != 0 {
            return Err(Error::Usage(
                "a producer cannot resume from so high a sequence number".into(),
            ));
        }
        let number = wait.with(|link| {
            link.engine.check_open().map(|()| {
                link.engine.producers.open(first, mode, is_transacted, &mut link.engine.out)
            })
        })?;
        Ok(Self {
            wait,
            number,
            id,
            mode,
            stamps_ids: true,
            stamps_time: true,
            confirmation: match mode {
                _ if is_transacted => Confirmation::Never,
                DeliveryMode::Persistent => Confirmation::Always,
                DeliveryMode::NonPersistent => welcome.confirmation,
                DeliveryMode::Reliable => Confirmation::Never,
            },
            max_body_bytes: welcome.max_body_bytes as usize,
            terms: Terms::default(),
            bare_body_bytes: welcome.max_body_bytes as usize,
            headers: Vec::new(),
            aliases: Aliases::default(),
            batch: Batch { first_sequence: sequence, ..Batch::default() },
            batch_time_ms: 0,
            next_sequence: sequence,
            confirmation_asked: sequence,
        })
    }

    #[inline]
    pub fn confirms(&self, destination: &Destination) -> bool {
        self.confirmation.covers(destination.name())
    }

    pub fn number(&self) -> u32 {
        self.number
    }

    pub fn next_id(&self) -> MessageId {
        MessageId::new(self.id, self.next_sequence)
    }

    pub fn set_priority(&mut self, priority: u8) -> Result<()> {
        if priority > 9 {
            return Err(Error::Usage("a priority is from 0 to 9".into()));
        }
        self.change_terms(|terms| terms.priority = priority);
        Ok(())
    }

    pub fn change_terms(&mut self, change: impl FnOnce(&mut Terms)) {
        change(&mut self.terms);
        self.bare_body_bytes = if self.terms == Terms::default() { self.max_body_bytes } else { 0 };
    }

    /// Adds a message to the batch. Returns its id, and whether the caller must now call
    /// [`make_room`](Self::make_room).
    #[inline(always)]
    pub fn append(
        &mut self,
        destination: &Destination,
        message: &Message<'_>,
    ) -> Result<(MessageId, bool)> {
        if self.batch.records.is_empty() {
            self.read_clock();
        }
        let envelope = message.envelope(self.stamp());
        if envelope.body.len() >= self.bare_body_bytes || !envelope.headers.is_empty() {
            return self.append_with_headers(destination, message);
        }
        self.append_envelope(destination, envelope)
    }

    #[inline(always)]
    fn read_clock(&mut self) {
        self.batch_time_ms = wall_clock_ms();
    }

    #[inline(always)]
    fn stamp(&self) -> Stamp {
        Stamp {
            mode: self.mode,
            id: self.stamps_ids.then_some(self.next_id()),
            timestamp_ms: self.stamps_time.then_some(self.batch_time_ms),
        }
    }

    /// Applies the terms, compresses the body if the message asks for that, and checks the sizes.
    #[inline(never)]
    fn append_with_headers(
        &mut self,
        destination: &Destination,
        message: &Message<'_>,
    ) -> Result<(MessageId, bool)> {
        if self.terms.are_timed() {
            // The batch may have been begun long ago.
            self.read_clock();
        }
        let mut envelope = message.envelope(self.stamp());
        let compresses = envelope.has_flag(property::COMPRESS)
            && !message.is_deflated()
            && envelope.body.len() <= MAX_BODY_BYTES;
        let deflated = compresses.then(|| deflate(envelope.body)).flatten();
        let mut headers = std::mem::take(&mut self.headers);
        if deflated.is_some()
            || self.terms != Terms::default()
            || header::fields(envelope.headers).any(|(tag, _)| is_set_on_send(tag))
        {
            let compression = deflated.as_ref().map(|deflated| deflated.field.as_slice());
            headers.clear();
            self.terms.write_headers(
                envelope.headers,
                self.batch_time_ms,
                compression,
                &mut headers,
            );
            envelope.headers = &headers;
            envelope.body = deflated.as_ref().map_or(envelope.body, |deflated| &deflated.body);
        }
        if envelope.body.len() > self.max_body_bytes || envelope.headers.len() > MAX_HEADER_BYTES {
            return Err(self.too_large(envelope.body.len()));
        }
        let outcome = self.append_envelope(destination, envelope);
        self.headers = headers;
        outcome
    }

    #[inline(always)]
    fn append_envelope(
        &mut self,
        destination: &Destination,
        envelope: Envelope<'_>,
    ) -> Result<(MessageId, bool)> {
        let id = self.next_id();
        let alias = match self.aliases.of(destination) {
            Alias::Known(alias) => alias,
            Alias::New(alias) => self.define(alias, destination),
        };
        let (length, wants_confirmation) = (envelope.length(), self.confirms(destination));
        if length > MAX_WHOLE_BYTES {
            self.submit_long(alias, envelope, wants_confirmation)?;
            return Ok((id, true));
        }
        record::write_message_prefix(&mut self.batch.records, alias, length);
        envelope.write(&mut self.batch.records);
        self.batch.wants_confirmation |= wants_confirmation;
        self.next_sequence += 1;
        Ok((id, self.batch.records.len() >= FRAME_BYTES))
    }

    #[cold]
    fn too_large(&self, body_bytes: usize) -> Error {
        let reason = match self.max_body_bytes {
            limit if body_bytes > limit => format!(
                "a body of {body_bytes} bytes is over the broker's max_client_msg_size of {limit}"
            ),
            _ => format!("headers and properties may have {MAX_HEADER_BYTES} bytes together"),
        };
        Error::Refused(Refusal::new(ErrorCode::MESSAGE_TOO_LARGE, reason))
    }

    #[cold]
    fn define(&mut self, alias: u32, destination: &Destination) -> u32 {
        Record::Name { alias, kind: destination.kind(), name: destination.name() }
            .write(&mut self.batch.records);
        self.batch.has_names = true;
        alias
    }

    #[cold]
    fn submit_long(
        &mut self,
        alias: u32,
        envelope: Envelope<'_>,
        wants_confirmation: bool,
    ) -> Result<()> {
        self.submit()?;
        let batch = Batch {
            first_sequence: self.next_sequence,
            end_sequence: self.next_sequence + 1,
            wants_confirmation,
            ..Batch::default()
        };
        // The batch's buffer is free until the next one starts.
        Envelope { body: &[], ..envelope }.write(&mut self.batch.records);
        let pieces = [&self.batch.records, envelope.body];
        self.wait.with(|Link { engine, .. }| {
            engine.producers.submit_long(self.number, alias, batch, pieces, &mut engine.out)
        });
        self.next_sequence += 1;
        self.start_batch(wants_confirmation);
        Ok(())
    }

    /// Hands the batch to the engine, unless it would say nothing.
    fn submit(&mut self) -> Result<()> {
        let wants_confirmation = self.batch.wants_confirmation;
        self.batch.end_sequence = self.next_sequence;
        let outcome = self.wait.with(|link| {
            link.engine.check_open()?;
            if wants_confirmation || !self.batch.records.is_empty() {
                link.engine.producers.submit(self.number, &mut self.batch, &mut link.engine.out);
            }
            Ok(())
        });
        self.start_batch(wants_confirmation);
        outcome
    }

    fn start_batch(&mut self, last_wanted_confirmation: bool) {
        self.batch.records.clear();
        self.batch.first_sequence = self.next_sequence;
        if last_wanted_confirmation {
            self.confirmation_asked = self.next_sequence;
        }
    }

    /// Submits the batch, and waits until fewer than `unwritten_bytes` are left to write.
    async fn write(&mut self, unwritten_bytes: usize) -> Result<()> {
        self.submit()?;
        let number = self.number;
        let written = self.wait.wait_for(|link| {
            let is_waiting = link.engine.producers.has_waiting(number);
            if is_waiting || link.engine.out.len() >= unwritten_bytes {
                link.flush();
            }
            let is_done = !is_waiting
                && link.engine.out.len() < unwritten_bytes
                && link.engine.end().is_none();
            is_done.then(|| link.engine.producers.check_refusals(number))
        });
        written.await
    }

    pub async fn make_room(&mut self) -> Result<()> {
        self.write(WRITE_BYTES).await
    }

    pub async fn feed(
        &mut self,
        destination: &Destination,
        message: &Message<'_>,
    ) -> Result<MessageId> {
        let (id, is_full) = self.append(destination, message)?;
        if is_full {
            self.make_room().await?;
        }
        Ok(id)
    }

    /// Sends a message without waiting for anything, and has any refusal of it reported.
    pub(super) fn post(&mut self, destination: &Destination, message: &Message<'_>) -> Result<()> {
        let is_refusable = self.mode != DeliveryMode::Reliable;
        self.append(destination, message)?;
        self.batch.wants_confirmation |= is_refusable;
        self.submit().map(|()| self.wait.act(|_| ()))
    }

    pub async fn flush(&mut self) -> Result<()> {
        self.write(1).await
    }

    pub async fn send(
        &mut self,
        destination: &Destination,
        message: &Message<'_>,
    ) -> Result<MessageId> {
        let (id, _) = self.append(destination, message)?;
        if self.confirms(destination) { self.sync().await } else { self.flush().await }.map(|()| id)
    }

    pub async fn sync(&mut self) -> Result<()> {
        self.batch.wants_confirmation |= self.confirmation_asked < self.next_sequence;
        self.flush().await?;
        let (number, sent) = (self.number, self.next_sequence);
        let confirmed = self.wait.wait_for(|link| {
            let producers = &mut link.engine.producers;
            (producers.confirmed(number) >= sent).then(|| producers.check_refusals(number))
        });
        confirmed.await
    }

    pub async fn confirmed_sequence(&mut self) -> Result<u64> {
        let (number, sent) = (self.number, self.next_sequence);
        // Gives the link a turn, if there is anything to hear.
        self.wait
            .until(Some(Instant::now()), |link| {
                (link.engine.producers.confirmed(number) >= sent).then_some(())
            })
            .await;
        self.wait.with(|link| {
            link.engine
                .producers
                .check_refusals(number)
                .map(|()| link.engine.producers.confirmed(number))
        })
    }
}

impl<W: Wait> Drop for Producer<W> {
    fn drop(&mut self) {
        if self.submit().is_ok() {
            self.wait.act(|link| link.engine.producers.close(self.number, &mut link.engine.out));
        }
    }
}
