//! The receivers of a channel: who may ask for repairs, for how much, and what each has asked.

use std::net::Ipv4Addr;
use std::time::Instant;

use super::SenderSettings;
use super::bucket::TokenBucket;
use super::history::History;
use super::repair::{Answer, Requests};
use crate::multicast::counters::counters;
use crate::multicast::datagram::Ranges;

/// What a receiver may have resent at once: more than a socket buffer's overrun.
const REPAIR_BURST_BYTES: u64 = 16 << 20;
/// The burst on a slow channel: still the longest whole message, twice.
const MIN_REPAIR_BURST_BYTES: u64 = 128 << 10;
/// What its allowance grows by with time…
const REPAIR_BYTES_PER_SECOND: u64 = 16 << 20;
/// …and by one byte for this many that the channel sends, so that the cap suits any link.
const SENT_BYTES_PER_REPAIR_BYTE: u64 = 4;

counters! {
    /// Each datagram asked for is also counted in one of the five that follow.
    pub struct MemberCounters {
        naks,
        datagrams_asked,
        datagrams_repaired,
        datagrams_merged,
        datagrams_refused,
        datagrams_gone,
        /// Not sent yet, or sent before the receiver joined.
        datagrams_invalid,
    }
}

#[derive(Debug)]
pub struct Member {
    pub label: String,
    pub joins: usize,
    pub counters: MemberCounters,
    /// The first address to use the token. It is the only one that is ever answered.
    address: Option<Ipv4Addr>,
    first_datagram: u64,
    /// One past the highest datagram asked for. A request below it is a retry.
    asked_end: u64,
    allowance: TokenBucket,
    /// How much the channel had sent when the allowance last grew by that.
    credited_bytes: u64,
}

impl Member {
    pub fn new(label: &str, settings: &SenderSettings, history: &History, now: Instant) -> Self {
        // `maxrate` says what the network can bear, so it bounds repairs too.
        let max_rate = settings.max_rate.unwrap_or(u64::MAX);
        let rate = REPAIR_BYTES_PER_SECOND.min(max_rate / 2);
        let burst_bytes = max_rate.clamp(MIN_REPAIR_BURST_BYTES, REPAIR_BURST_BYTES);
        Self {
            label: label.to_owned(),
            joins: 0,
            counters: MemberCounters::default(),
            address: None,
            first_datagram: history.end(),
            asked_end: 0,
            allowance: TokenBucket::new(rate, burst_bytes, now),
            credited_bytes: history.sent_bytes(),
        }
    }

    pub fn accepts(&mut self, address: Ipv4Addr) -> bool {
        *self.address.get_or_insert(address) == address
    }

    /// Passes on what a NAK asks for, within the allowance. True if some of it is gone.
    pub fn ask(
        &mut self,
        ranges: Ranges<'_>,
        history: &History,
        requests: &mut Requests<'_>,
        now: Instant,
    ) -> bool {
        self.allowance.refill(now);
        let sent_bytes = history.sent_bytes() - self.credited_bytes;
        self.allowance.grant(sent_bytes / SENT_BYTES_PER_REPAIR_BYTE);
        self.credited_bytes = history.sent_bytes();

        let counters = &mut self.counters;
        let gone_before = counters.datagrams_gone;
        counters.naks += 1;
        for number in ranges.iter().flatten() {
            counters.datagrams_asked += 1;
            if !(self.first_datagram..history.unsent()).contains(&number) {
                counters.datagrams_invalid += 1;
            } else if number < history.oldest() {
                counters.datagrams_gone += 1;
            } else {
                let is_retry = number < self.asked_end;
                self.asked_end = self.asked_end.max(number + 1);
                match requests.ask(number, is_retry, self.allowance.available_bytes() > 0) {
                    Answer::Queued => {
                        self.allowance.take(history.bytes(number..number + 1).len());
                        counters.datagrams_repaired += 1;
                    }
                    Answer::Merged => counters.datagrams_merged += 1,
                    Answer::Refused => counters.datagrams_refused += 1,
                }
            }
        }
        counters.datagrams_gone > gone_before
    }
}
