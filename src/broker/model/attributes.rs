//! What the broker reads in a message: when it may be delivered, what its producer asks for, and
//! whether a subscriber wants it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::content::{Content, envelope_of};
use crate::config::{Trace, ValueKey};
use crate::message::envelope::Envelope;
use crate::message::header::{DEFAULT_PRIORITY, Header, NEVER, Schedule};
use crate::message::property::{MSG_TRACE, PRESERVE_UNDELIVERED};
use crate::selector::Selector;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Attributes {
    pub schedule: Schedule,
    pub handling: Handling,
}

/// What the provider's properties ask of the broker.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Handling {
    pub preserves: bool,
    pub trace: Trace,
}

impl Attributes {
    #[inline]
    pub fn of(message: &[u8]) -> Self {
        if Content::Short(message).has_headers() {
            Self::read(&envelope_of(message))
        } else {
            Self::default()
        }
    }

    /// Whether a message that is due needs nothing of its outlet but a place in the feed.
    #[inline]
    pub fn are_ordinary(&self) -> bool {
        let Self { schedule, handling } = self;
        (schedule.priority, schedule.expires_ms, handling.trace)
            == (DEFAULT_PRIORITY, NEVER, Trace::Off)
    }

    fn read(message: &Envelope<'_>) -> Self {
        let mut handling = Handling::default();
        for (name, value) in message.entries(Header::ProviderProperties) {
            if name == PRESERVE_UNDELIVERED.as_bytes() {
                handling.preserves = value.is_true();
            } else if name == MSG_TRACE.as_bytes() {
                let has_body =
                    value.as_text().is_some_and(|text| text.eq_ignore_ascii_case("body"));
                handling.trace = if has_body { Trace::Body } else { Trace::Basic };
            }
        }
        Self { schedule: Schedule::read(message.headers), handling }
    }
}

/// Which of its topics' messages a subscription takes.
#[derive(Debug)]
pub struct Filter {
    selector: Option<Selector>,
    /// The mark of the publisher whose messages it leaves out.
    pub excluded: Option<u64>,
}

impl Filter {
    /// `None` takes them all.
    pub fn new(selector: Option<Selector>, excluded: Option<u64>) -> Option<Arc<Self>> {
        (selector.is_some() || excluded.is_some()).then(|| Self { selector, excluded }.into())
    }

    pub fn admits(&self, message: &Envelope<'_>, delivery_count: u32) -> bool {
        let is_excluded =
            |mark: u64| message.header(Header::Publisher) == Some(&mark.to_le_bytes());
        !self.excluded.is_some_and(is_excluded)
            && self
                .selector
                .as_ref()
                .is_none_or(|selector| selector.matches(message, delivery_count))
    }
}

/// Tells the messages of one topic that replace each other from those that do not.
pub type Key = SmallVec<[u8; 24]>;

/// `None` if the message lacks the property.
pub fn key_of(content: Content<'_>, key: &ValueKey) -> Option<Key> {
    match key {
        ValueKey::Topic => Some(Key::new()),
        ValueKey::Property(name) => {
            Some(envelope_of(content.bytes()).property(name)?.bytes().into())
        }
    }
}
