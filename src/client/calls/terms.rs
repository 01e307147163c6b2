//! The headers that a producer sets as it sends, besides its stamp.

use std::time::Duration;

use crate::message::header::{self, DEFAULT_PRIORITY, Header};
use crate::wire::codec::Put;

/// The latest time that a header can hold, in the year 10889.
const LATEST_MS: u64 = (1 << 48) - 1;

/// The priority, time to live and delivery delay of a producer's messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Terms {
    pub priority: u8,
    /// Zero for ever.
    pub time_to_live: Duration,
    pub delivery_delay: Duration,
}

impl Default for Terms {
    fn default() -> Self {
        let none = Duration::ZERO;
        Self { priority: DEFAULT_PRIORITY, time_to_live: none, delivery_delay: none }
    }
}

impl Terms {
    pub fn are_timed(&self) -> bool {
        !self.time_to_live.is_zero() || !self.delivery_delay.is_zero()
    }

    /// Writes `block` with these terms, and without what an earlier send left in it. `compression`
    /// is the field of that header, if the body has just been compressed.
    pub fn write_headers(
        &self,
        block: &[u8],
        now_ms: u64,
        mut compression: Option<&[u8]>,
        out: &mut Vec<u8>,
    ) {
        let mut put = |tag: u8, field: &[u8]| {
            out.put_u8(tag);
            out.put_bytes(field);
        };
        if self.priority != DEFAULT_PRIORITY {
            put(Header::Priority as u8, &[self.priority]);
        }
        let spans =
            [(Header::Expiration, self.time_to_live), (Header::DeliveryTime, self.delivery_delay)];
        for (header, span) in spans.into_iter().filter(|(_, span)| !span.is_zero()) {
            let time_ms = u128::from(now_ms) + span.as_nanos().div_ceil(1_000_000);
            put(header as u8, &time_ms.min(LATEST_MS.into()).to_le_bytes()[..6]);
        }
        for (tag, field) in header::fields(block).filter(|&(tag, _)| !is_set_on_send(tag)) {
            if let Some(field) = compression.take_if(|_| tag > Header::Compression as u8) {
                put(Header::Compression as u8, field);
            }
            put(tag, field);
        }
        compression.into_iter().for_each(|field| put(Header::Compression as u8, field));
    }
}

pub fn is_set_on_send(tag: u8) -> bool {
    tag <= Header::DeliveryTime as u8 || tag == Header::Publisher as u8
}
