//! What a session does with each of the broker's frames.

use std::time::Instant;

use super::receipts::Last;
use super::subscriptions::Subscriptions;
use super::{Phase, Session};
use crate::stomp::codec::{MAX_BODY_BYTES, MAX_HEAD_BYTES};
use crate::wire::codec::Reader;
use crate::wire::framing::HEADER_BYTES;
use crate::wire::record::Record;
use crate::wire::{BrokerFrame, ErrorCode, Refusal, Welcome};

impl Session {
    /// Whether `from_broker` has something that can be read.
    pub(super) fn has_reply(&self) -> bool {
        self.delivering.1 > 0 || whole_frame(self.from_broker.waiting()).is_some()
    }

    /// Stops within a DELIVER frame if need be, since its messages may inflate to any size.
    pub(super) fn read_replies(&mut self, now: Instant) -> Result<(), Refusal> {
        let mut input = std::mem::take(&mut self.from_broker);
        while !self.to_client.is_full() && !self.is_over() {
            let length = if self.delivering.1 > 0 {
                self.deliver(&input.waiting()[..self.delivering.1])?
            } else if let Some((frame_type, payload)) = whole_frame(input.waiting()) {
                self.take_reply(BrokerFrame::read(frame_type, payload)?, now);
                HEADER_BYTES + payload.len() - self.delivering.1
            } else {
                break;
            };
            input.take(length);
        }
        self.from_broker = input;
        Ok(())
    }

    /// Returns how many bytes of `records` it has taken.
    fn deliver(&mut self, records: &[u8]) -> Result<usize, Refusal> {
        let (mut reader, is_muted) = (Reader::new(records), self.subscriptions.is_muted);
        match self.subscriptions.touch(self.delivering.0).filter(|_| !is_muted) {
            Some(subscription) => {
                let had = subscription.unfinished_bytes;
                while !reader.is_empty() && !self.to_client.is_full() {
                    let before = reader.rest().len();
                    let record = Record::read(&mut reader)?;
                    subscription.take(record, before - reader.rest().len(), &mut self.to_client)?;
                }
                let has = subscription.unfinished_bytes;
                self.subscriptions.unfinished_bytes =
                    self.subscriptions.unfinished_bytes + has - had;
                self.delivering.1 = reader.rest().len();
            }
            None => self.delivering.1 = 0,
        }
        Ok(records.len() - self.delivering.1)
    }

    fn take_reply(&mut self, frame: BrokerFrame<'_>, now: Instant) {
        match frame {
            BrokerFrame::Welcome(welcome) => self.open(&welcome, now),
            BrokerFrame::Deliver { consumer, records } => {
                self.delivering = (consumer, records.len())
            }
            BrokerFrame::Window { bytes } => self.publisher.widen(bytes, &mut self.to_broker),
            BrokerFrame::Pause { producer, alias } => self.publisher.pause(producer, alias),
            BrokerFrame::Resume { producer, alias } => self.publisher.resume(producer, alias),
            BrokerFrame::Confirm { next_sequence, .. } => {
                self.publisher.confirmed = next_sequence;
                self.answer();
            }
            BrokerFrame::Refuse { sequence, refusal, .. } => {
                self.receipts.refuse(sequence, refusal);
                self.leave_off();
            }
            BrokerFrame::Subscribed { prefetch, window_bytes, .. } => {
                if let Some(subscription) = self.subscriptions.touch(self.subscriptions.newest) {
                    // A destination's `prefetch=none` has no meaning where messages are pushed.
                    subscription.start(prefetch.max(1), window_bytes);
                }
                self.conclude();
            }
            BrokerFrame::Done { .. } => {
                let rejections = std::mem::take(&mut self.requests.rejections);
                Subscriptions::reject(&rejections, &mut self.to_broker);
                self.conclude();
            }
            BrokerFrame::Failed { refusal, .. } => {
                let receipt = self.requests.receipt.take();
                receipt.iter().for_each(|id| self.receipts.withdraw(id));
                self.requests.rejections.clear();
                self.finish(Last::Error(refusal, receipt));
                self.conclude();
            }
            BrokerFrame::End { consumer } => {
                self.subscriptions.touch(consumer).into_iter().for_each(|it| it.end_snapshot());
            }
            BrokerFrame::Cancel { consumer, refusal }
                if self.subscriptions.touch(consumer).is_some() =>
            {
                self.fail(refusal, None);
            }
            BrokerFrame::Close(refusal) if refusal.code() == ErrorCode::CLOSED => self.close(),
            BrokerFrame::Close(refusal) => {
                self.receipts.is_brokers_doing = true;
                self.abort(refusal);
            }
            _ => {}
        }
    }

    /// One request has been answered.
    fn conclude(&mut self) {
        self.requests.open = self.requests.open.saturating_sub(1);
        if self.requests.open == 0 {
            self.requests.receipt = None;
            self.answer();
        }
    }

    fn open(&mut self, welcome: &Welcome, now: Instant) {
        (self.phase, self.is_stranger) = (Phase::Open, false);
        self.rules.max_head_bytes = MAX_HEAD_BYTES;
        self.rules.max_body_bytes = MAX_BODY_BYTES.min(welcome.max_body_bytes as usize);
        self.temporaries.connection_id = welcome.connection_id;
        self.publisher.widen(welcome.window_bytes, &mut self.to_broker);
        let heartbeats = self.pulse.start(welcome.heartbeat_interval_ms, now);
        self.to_client.frame("CONNECTED", |mut frame| {
            frame.plain("version", self.rules.version.name());
            frame.plain("server", concat!("Ringcast/", env!("CARGO_PKG_VERSION")));
            frame.plain("session", &format!("{:016x}", welcome.connection_id));
            frame.plain("heart-beat", &heartbeats);
            frame.finish(None);
        });
        self.to_client.version = self.rules.version;
    }
}

/// The type and the payload of the native frame that starts `input`, if all of it has come.
fn whole_frame(input: &[u8]) -> Option<(u8, &[u8])> {
    let (&[low, middle, high, frame_type], rest) = input.split_first_chunk()?;
    Some((frame_type, rest.get(..u32::from_le_bytes([low, middle, high, 0]) as usize)?))
}
