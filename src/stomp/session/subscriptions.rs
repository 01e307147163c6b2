//! A session's subscriptions, and finding the messages that an ACK or a NACK means.

use std::ops::Range;

use foldhash::HashMap;

use super::Requests;
use super::subscription::{AckMode, Subscription, Terms};
use crate::message::MessageId;
use crate::stomp::codec::Frame;
use crate::textual::quoted;
use crate::wire::refusals::{malformed, over_limit, violation};
use crate::wire::{AckRanges, ClientFrame, Refusal, TagRanges};

const MAX_SUBSCRIPTIONS: usize = 65_536;
const MAX_ID_BYTES: usize = 1024;

/// A message that the client has acknowledged or given back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pick {
    consumer: u32,
    tag: u64,
    id: MessageId,
    is_kept: bool,
}

#[derive(Debug, Default)]
pub struct Subscriptions {
    /// Whether deliveries are left unread, for the broker to take back.
    pub is_muted: bool,
    /// By native number. None is used twice, so an old `ack` header means no newer message.
    by_consumer: HashMap<u32, Subscription>,
    by_id: HashMap<Box<str>, u32>,
    /// The number of the newest.
    pub newest: u32,
    /// The sum of theirs.
    pub unfinished_bytes: usize,
    /// Those that may have acks or credit to report.
    listed: Vec<u32>,
}

impl Subscriptions {
    /// Returns its native number.
    pub fn add(&mut self, terms: Terms) -> Result<u32, Refusal> {
        if self.by_id.contains_key(&terms.id) {
            return Err(violation(format!(
                "another subscription has the id {}",
                quoted(&terms.id)
            )));
        } else if terms.id.len() > MAX_ID_BYTES {
            return Err(over_limit("a subscription's id has at most 1,024 bytes"));
        } else if self.by_id.len() == MAX_SUBSCRIPTIONS || self.newest == u32::MAX {
            return Err(over_limit("the connection has 65,536 subscriptions"));
        }
        self.newest += 1;
        self.by_id.insert(terms.id.clone(), self.newest);
        self.by_consumer.insert(self.newest, Subscription::new(self.newest, terms));
        Ok(self.newest)
    }

    /// The subscription, for a change that the next report is to tell of.
    pub fn touch(&mut self, consumer: u32) -> Option<&mut Subscription> {
        let subscription = self.by_consumer.get_mut(&consumer)?;
        if !std::mem::replace(&mut subscription.is_listed, true) {
            self.listed.push(consumer);
        }
        Some(subscription)
    }

    pub fn report(&mut self, out: &mut Vec<u8>) {
        for consumer in self.listed.drain(..) {
            let Some(subscription) = self.by_consumer.get_mut(&consumer) else { continue };
            subscription.is_listed = false;
            subscription.write_acks(out);
            if !self.is_muted {
                subscription.write_credit(out);
            }
        }
    }

    pub fn reads(&self, private_name: &str) -> bool {
        self.by_consumer.values().any(|it| it.terms.private_name.as_deref() == Some(private_name))
    }

    pub fn remove(
        &mut self,
        id: &str,
        requests: &mut Requests,
        out: &mut Vec<u8>,
    ) -> Option<Terms> {
        let consumer = self.by_id.remove(id)?;
        let subscription = self.by_consumer.remove(&consumer)?;
        self.unfinished_bytes -= subscription.unfinished_bytes;
        Some(unsubscribe(consumer, subscription, requests, out))
    }

    /// Ends them before the connection does. One that has unacknowledged messages is left to vanish,
    /// which counts toward `maxRedelivery` for the oldest of them and not for all.
    pub fn part(&mut self, requests: &mut Requests, out: &mut Vec<u8>) {
        self.report(out);
        self.unfinished_bytes = 0;
        for (consumer, subscription) in self.by_consumer.drain() {
            if subscription.unacknowledged.is_empty() {
                unsubscribe(consumer, subscription, requests, out);
            }
        }
    }

    /// Takes the messages that an ACK or a NACK covers. There are none if it comes late or twice.
    pub fn pick(&mut self, frame: &Frame<'_>) -> Result<Vec<Pick>, Refusal> {
        let text = frame.header("id").or(frame.header("message-id"));
        let text = text.map_or_else(|| frame.required("id"), Ok)?;
        let found = if let Some((consumer, tag)) = parse_ack(text) {
            let held = self.by_consumer.get(&consumer).map(|it| &it.unacknowledged);
            let index = held.and_then(|held| held.binary_search_by_key(&tag, |it| it.0).ok());
            index.map(|index| (consumer, index))
        } else if let Some(id) = parse_message_id(text) {
            let find = |consumer: &u32| {
                let held = &self.by_consumer.get(consumer)?.unacknowledged;
                Some((*consumer, held.iter().position(|it| it.1 == id)?))
            };
            match frame.header("subscription") {
                Some(subscription) => self.by_id.get(subscription).and_then(find),
                None => self.by_consumer.keys().find_map(find),
            }
        } else {
            return Err(malformed(format!(
                "{} is no ack or message-id of a message",
                quoted(text)
            )));
        };
        let Some((consumer, index)) = found else { return Ok(Vec::new()) };
        let Some(Subscription { terms, unacknowledged, .. }) = self.touch(consumer) else {
            return Ok(Vec::new());
        };
        let (first, is_kept) =
            (if terms.mode == AckMode::Client { 0 } else { index }, terms.is_kept);
        let picked = unacknowledged.drain(first..=index);
        Ok(picked.map(|(tag, id)| Pick { consumer, tag, id, is_kept }).collect())
    }

    pub fn acknowledge(&mut self, picks: &[Pick], out: &mut Vec<u8>) {
        for pick in picks {
            let Some(subscription) = self.touch(pick.consumer) else { continue };
            subscription.acknowledge(pick.tag);
            if subscription.has_many_acks() {
                subscription.write_acks(out);
            }
        }
    }

    /// They are unacknowledged again.
    pub fn restore(&mut self, picks: &[Pick]) {
        for &Pick { consumer, tag, id, .. } in picks.iter().rev() {
            let Some(subscription) = self.by_consumer.get_mut(&consumer) else { continue };
            let held = &mut subscription.unacknowledged;
            held.insert(held.partition_point(|it| it.0 < tag), (tag, id));
        }
    }

    /// Has the broker deliver them again.
    pub fn reject(picks: &[Pick], out: &mut Vec<u8>) {
        for (consumer, tags) in ranges(picks) {
            let mut encoded = Vec::new();
            AckRanges::append(&mut encoded, tags);
            ClientFrame::Reject { consumer, ranges: AckRanges(&encoded) }.write(out);
        }
    }

    /// Commits a native transaction's sends, with these acks.
    pub fn commit(
        &self,
        transaction: u32,
        acks: &[Pick],
        requests: &mut Requests,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let mut encoded = Vec::new();
        for (consumer, tags) in ranges(acks) {
            if !self.by_consumer.contains_key(&consumer) {
                return Err(violation("the transaction has acks of a subscription that has ended"));
            }
            TagRanges::append(&mut encoded, consumer, tags);
        }
        let (request, acks) = (requests.next(), TagRanges(&encoded));
        ClientFrame::CommitTags { request, transaction, acks }.write(out);
        Ok(())
    }
}

fn unsubscribe(
    consumer: u32,
    mut subscription: Subscription,
    requests: &mut Requests,
    out: &mut Vec<u8>,
) -> Terms {
    subscription.write_acks(out);
    let (request, read) = (requests.next(), subscription.delivered);
    ClientFrame::Unsubscribe { request, consumer, read }.write(out);
    subscription.terms
}

/// The runs of tags among those that the broker keeps, each with its consumer.
fn ranges(picks: &[Pick]) -> impl Iterator<Item = (u32, Range<u64>)> {
    picks
        .chunk_by(|a, b| a.consumer == b.consumer && a.tag + 1 == b.tag)
        .filter(|run| run[0].is_kept)
        .map(|run| (run[0].consumer, run[0].tag..run[0].tag + run.len() as u64))
}

fn parse_ack(text: &str) -> Option<(u32, u64)> {
    let (consumer, tag) = text.split_once('-')?;
    Some((consumer.parse().ok()?, tag.parse().ok()?))
}

fn parse_message_id(text: &str) -> Option<MessageId> {
    let (producer, sequence) = text.strip_prefix("ID:")?.split_once(':')?;
    let read = |digits| u64::from_str_radix(digits, 16).ok();
    Some(MessageId::new(read(producer)?, read(sequence)?))
}
