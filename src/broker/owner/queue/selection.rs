//! Which of a queue's messages a consumer takes.

use super::message::Message;
use crate::broker::model::content::envelope_of;
use crate::broker::model::rights::Clearance;
use crate::broker::model::undelivered::origin_of;
use crate::destination::Pattern;
use crate::selector::{Fingerprint, Selector};

/// The default takes them all.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub selector: Option<Selector>,
    pub clearance: Option<Clearance>,
    /// Of a subscription's messages, only those of these topics.
    pub topics: Option<Pattern>,
}

impl Selection {
    pub(super) fn takes_all(&self) -> bool {
        self.selector.is_none() && self.clearance.is_none() && self.topics.is_none()
    }

    #[inline]
    pub(super) fn picks(&self, message: &Message, bytes: &[u8]) -> bool {
        let selects =
            |selector: &Selector| selector.matches(&envelope_of(bytes), message.next_count());
        let covers =
            |clearance: &Clearance| origin_of(bytes).is_none_or(|it| clearance.covers(&it));
        self.selector.as_ref().is_none_or(selects)
            && self.picks_topic(message)
            && (message.topic.is_some() || self.clearance.as_ref().is_none_or(covers))
    }

    /// For a message that is in a store.
    #[inline]
    pub(super) fn may_pick(&self, message: &Message, print: Fingerprint) -> bool {
        self.selector.as_ref().is_none_or(|it| it.may_match(print)) && self.picks_topic(message)
    }

    #[inline]
    fn picks_topic(&self, message: &Message) -> bool {
        message.topic.as_ref().map(|topic| &topic.destination).is_none_or(|topic| {
            self.topics.as_ref().is_none_or(|pattern| pattern.matches(topic.name()))
                && self.clearance.as_ref().is_none_or(|clearance| clearance.covers(topic))
        })
    }
}
