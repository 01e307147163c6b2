//! What all of a shard's consumers share at their outlet, and what they have to report. The outlet
//! calls nobody, so the shard collects the reports at the end of each turn.

use std::sync::Arc;

use super::feed::Pool;
use crate::broker::copier::Retained;
use crate::broker::discard::Reason;
use crate::broker::ids::ConsumerKey;
use crate::broker::mail::Content;
use crate::broker::subject::Subject;
use crate::broker::traits::{Traits, Wishes};
use crate::config::Trace;

#[derive(Debug, Default)]
pub struct Hall {
    pub pool: Pool,
    /// The memory that all lobbies take.
    pub lobby_bytes: usize,
    /// No message in a lobby expires before this.
    pub first_expiry_ms: u64,
    pub now_ms: u64,
    /// Whether a monitor wants to hear of messages.
    pub is_watched: bool,
    pub reports: Vec<Report>,
}

/// A topic's message, for one subscriber.
#[derive(Debug, Clone, Copy)]
pub struct Copy<'a> {
    pub subject: &'a Arc<Subject>,
    pub traits: Traits,
    pub content: Content<'a>,
}

#[derive(Debug)]
pub enum Report {
    /// The message has left a backlog that its topic's owner keeps track of.
    Relieved { consumer: ConsumerKey, subject: Arc<Subject>, length: usize },
    /// It has been sent, or discarded for a reason. It comes along if anyone wants to see it.
    Fate {
        subject: Arc<Subject>,
        wishes: Wishes,
        message: Option<Retained>,
        reason: Option<Reason>,
    },
}

impl Hall {
    pub fn sent(&mut self, consumer: ConsumerKey, copy: Copy<'_>) {
        self.relieve(consumer, copy);
        if self.is_observed(copy) {
            self.report(copy, true, None);
        }
    }

    pub fn discard(&mut self, consumer: ConsumerKey, copy: Copy<'_>, reason: Reason) {
        self.relieve(consumer, copy);
        self.report(copy, reason == Reason::Expired || self.is_observed(copy), Some(reason));
    }

    pub fn relieve(&mut self, consumer: ConsumerKey, Copy { subject, content, .. }: Copy<'_>) {
        if subject.is_weighed() {
            let (subject, length) = (subject.clone(), content.bytes().len());
            self.reports.push(Report::Relieved { consumer, subject, length });
        }
    }

    fn is_observed(&self, copy: Copy<'_>) -> bool {
        self.is_watched || copy.traits.wishes.trace.max(copy.subject.policy.trace) != Trace::Off
    }

    fn report(&mut self, copy: Copy<'_>, has_message: bool, reason: Option<Reason>) {
        let message = has_message.then(|| Retained::new(copy.content));
        let (subject, wishes) = (copy.subject.clone(), copy.traits.wishes);
        self.reports.push(Report::Fate { subject, wishes, message, reason });
    }
}
