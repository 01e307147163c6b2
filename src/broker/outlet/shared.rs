//! What all of a shard's consumers share at their outlet, and what they have to report. The outlet
//! calls nobody, so the shard collects the reports at the end of each turn.

use std::sync::Arc;

use super::feed::Pool;
use crate::broker::buffers::copier::Retained;
use crate::broker::model::attributes::{Attributes, Handling};
use crate::broker::model::content::Content;
use crate::broker::model::ids::ConsumerKey;
use crate::broker::model::profile::Profile;
use crate::broker::model::reason::Reason;
use crate::config::Trace;

#[derive(Debug, Default)]
pub struct Shared {
    pub pool: Pool,
    /// The memory that all pending messages take.
    pub pending_bytes: usize,
    /// No pending message expires before this.
    pub first_expiry_ms: u64,
    pub now_ms: u64,
    /// Whether a monitor wants to hear of messages.
    pub is_watched: bool,
    pub reports: Vec<Report>,
}

/// A topic's message, for one subscriber.
#[derive(Debug, Clone, Copy)]
pub struct MessageCopy<'a> {
    pub profile: &'a Arc<Profile>,
    pub attributes: Attributes,
    pub content: Content<'a>,
}

#[derive(Debug)]
pub enum Report {
    /// The message has left a backlog that its topic's owner keeps track of.
    Relieved { consumer: ConsumerKey, profile: Arc<Profile>, length: usize },
    /// It has been sent, or discarded for a reason. It comes along if anyone wants to see it.
    Fate {
        profile: Arc<Profile>,
        handling: Handling,
        message: Option<Retained>,
        reason: Option<Reason>,
    },
}

impl Shared {
    pub fn sent(&mut self, consumer: ConsumerKey, copy: MessageCopy<'_>) {
        self.relieve(consumer, copy);
        if self.is_observed(copy) {
            self.report(copy, true, None);
        }
    }

    pub fn discard(&mut self, consumer: ConsumerKey, copy: MessageCopy<'_>, reason: Reason) {
        self.relieve(consumer, copy);
        self.report(copy, reason == Reason::Expired || self.is_observed(copy), Some(reason));
    }

    pub fn relieve(
        &mut self,
        consumer: ConsumerKey,
        MessageCopy { profile, content, .. }: MessageCopy<'_>,
    ) {
        if profile.counts_backlogs() {
            let (profile, length) = (profile.clone(), content.bytes().len());
            self.reports.push(Report::Relieved { consumer, profile, length });
        }
    }

    fn is_observed(&self, copy: MessageCopy<'_>) -> bool {
        self.is_watched
            || copy.attributes.handling.trace.max(copy.profile.policy.trace) != Trace::Off
    }

    fn report(&mut self, copy: MessageCopy<'_>, has_message: bool, reason: Option<Reason>) {
        let message = has_message.then(|| Retained::new(copy.content));
        let (profile, handling) = (copy.profile.clone(), copy.attributes.handling);
        self.reports.push(Report::Fate { profile, handling, message, reason });
    }
}
