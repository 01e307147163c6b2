//! One message: what its sender chose for it, its encoding, and what the sender heard of it.

use fastrand::Rng;
use ringcast::message::RawMessage;
use ringcast::message::envelope::Stamp;
use ringcast::message::header::Header;
use ringcast::message::property::PRESERVE_UNDELIVERED;
use ringcast::wire::record::MAX_WHOLE_BYTES;
use ringcast::{DeliveryMode, DestinationKind, Message, MessageId};

use super::places::{KEYS, Place};
use crate::faults::Fault;
use crate::network::{MILLISECOND, Micros, NEVER};
use crate::scenario::{one_in, pick};
use crate::world::Context;

/// Every delay and time to live, a destination's too, is over by then.
pub const LONGEST_TIMER: Micros = 100 * MILLISECOND;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Uncommitted,
    /// Sent, and not known to have been refused.
    Offered,
    /// Refused, or rolled back.
    Void,
}

/// Which of the headers a sender uses. One that uses none takes the broker's quick paths.
#[derive(Debug, Clone, Copy)]
pub struct Style {
    pub is_transacted: bool,
    mode: Option<DeliveryMode>,
    ranks: bool,
    expires: bool,
    delays: bool,
}

const MODES: [DeliveryMode; 3] =
    [DeliveryMode::Persistent, DeliveryMode::NonPersistent, DeliveryMode::Reliable];

impl Style {
    pub fn draw(random: &mut Rng) -> Self {
        Self {
            is_transacted: one_in(random, 4),
            mode: random.bool().then(|| pick(random, &MODES)),
            ranks: random.bool(),
            expires: random.bool(),
            delays: one_in(random, 3),
        }
    }
}

#[derive(Debug)]
pub struct Letter {
    pub id: MessageId,
    pub place: Place,
    pub mode: DeliveryMode,
    pub key: u8,
    pub priority: u8,
    pub expires_ms: Option<u64>,
    pub due_ms: Option<u64>,
    pub preserves: bool,
    body_bytes: usize,
    pub is_transacted: bool,
    pub status: Status,
    pub sent_at: Micros,
    pub confirmed_at: Micros,
}

impl Letter {
    /// The broker counts a refusal, or an expiry before a topic's fan-out, once for the message and
    /// not for each copy. To keep the books exact, neither happens unseen to one with several.
    pub fn draw(id: MessageId, place: Place, style: Style, context: &mut Context) -> Self {
        let (random, now_ms) = (&mut context.random, context.now / MILLISECOND);
        let (is_live, is_price) = (place.has_live_subscriber(), place.has("lastValue"));
        let may_expire = !is_price && (!is_live || place.keepers.len() == 1);
        // A topic refuses a delayed message for which it has no memory.
        let may_wait = !(is_price || is_live && (style.is_transacted || place.bridge.is_some()));
        let mut time = |is_used: bool, spans: &[u64]| {
            (is_used && one_in(random, 3)).then(|| (now_ms + pick(random, spans)).max(1))
        };
        let expires_ms = time(style.expires && may_expire, &[0, 2, 10, 90]);
        let due_ms = time(style.delays && may_wait, &[1, 5, 40]);
        let must_hear = place.kind == DestinationKind::Topic
            && (is_price || place.may_be_full() || (is_live && due_ms.is_some()));
        let mode = match style.mode.unwrap_or_else(|| pick(random, &MODES)) {
            DeliveryMode::Reliable if must_hear => DeliveryMode::NonPersistent,
            mode => mode,
        };
        Self {
            id,
            place,
            mode,
            key: random.u8(..KEYS),
            priority: if style.ranks && !is_price { pick(random, &[0, 4, 4, 7, 9]) } else { 4 },
            expires_ms,
            due_ms,
            preserves: style.expires && random.bool(),
            body_bytes: match random.u32(..100) {
                _ if is_price => 8,
                0 => MAX_WHOLE_BYTES + random.usize(..200) - 100,
                _ => random.usize(..=context.scenario.usual_body_bytes),
            },
            is_transacted: style.is_transacted,
            status: if style.is_transacted { Status::Uncommitted } else { Status::Offered },
            sent_at: context.now,
            confirmed_at: NEVER,
        }
    }

    pub fn body(&self) -> Vec<u8> {
        vec![self.id.sequence() as u8; self.body_bytes]
    }

    pub fn encode(&self, fault: Option<Fault>) -> Vec<u8> {
        let mut message = Message::bytes(self.body());
        message = message.with_property("key", i32::from(self.key)).unwrap();
        if self.priority != 4 {
            message = message.with_header(Header::Priority, &[self.priority]);
        }
        for (header, time) in
            [(Header::Expiration, self.expires_ms), (Header::DeliveryTime, self.due_ms)]
        {
            if let Some(time) = time {
                message = message.with_header(header, &time.to_le_bytes()[..6]);
            }
        }
        if self.preserves {
            message = message.with_property(PRESERVE_UNDELIVERED, true).unwrap();
        }
        if let Some(Fault::Ignore(header)) = fault {
            message = message.without_header(header);
        }
        message.envelope(Stamp { mode: self.mode, id: Some(self.id), timestamp_ms: None }).to_vec()
    }

    /// The latest that its copy at `place` can expire.
    pub fn expires_at(&self, place: &Place) -> Micros {
        match place.number("expiration") {
            Some(span_ms) => self.confirmed_at.saturating_add(span_ms * MILLISECOND),
            None => self.expires_ms.map_or(NEVER, |time_ms| time_ms * MILLISECOND),
        }
    }
}
