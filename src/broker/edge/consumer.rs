//! One consumer as its client's edge knows it: what it reads, by what right, and from whom.

use super::bus::Bus;
use super::replies::Replies;
use super::subscribing::{Source, permit};
use crate::broker::mail::{Parting, ToOwner};
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{ConsumerId, ConsumerKey};
use crate::broker::model::rights::Rights;
use crate::broker::model::rows::ConsumerRow;
use crate::broker::outlet::QUEUE_FEED_BYTES;
use crate::config::Right;
use crate::destination::{Destination, DestinationKind, Pattern};
use crate::wire::BrokerFrame;

#[derive(Debug)]
pub struct Consumer {
    pub key: ConsumerKey,
    pub source: Source,
    pub kind: DestinationKind,
    pub pattern: Pattern,
    pub rights: Rights,
    /// The name of its durable or shared subscription.
    pub subscription: Option<Box<str>>,
    pub wants_snapshots: bool,
    /// How many deliveries it had read at its last commit.
    pub committed: u64,
    /// Bytes written since the queue was last told of the room that they left.
    pub room_made: usize,
}

impl Consumer {
    pub fn announce(&self, event: &str, identity: &Identity, bus: &mut Bus) {
        bus.context.announce(event, |details| {
            details.add_connection(identity).add_target(self.kind, self.pattern.as_str());
        });
    }

    /// Whether the configuration still lets it be.
    pub fn check(&self, identity: &Identity, bus: &Bus) -> Result<(), Denial> {
        let topic = || Destination::topic(self.pattern.as_str()).ok();
        match self.source {
            Source::Nowhere(_) => return Ok(()),
            Source::Topic(owner)
                if topic().and_then(|it| bus.locate(&it)).is_some_and(|it| it.0 != owner) =>
            {
                return Err(Denial::TopicMoved);
            }
            _ => {}
        }
        permit(identity, self.kind, &self.pattern, self.rights, &bus.context.config)
    }

    /// Ends it as if it had vanished, and tells its client. Its number stays taken until that
    /// unsubscribes, since frames that name it may be on their way.
    pub fn cancel(
        &mut self,
        handle: u32,
        denial: Denial,
        identity: &Identity,
        replies: &mut Replies,
        bus: &mut Bus,
    ) {
        let refusal = denial.about(format_args!("{} {}", self.kind, self.pattern));
        replies.push(BrokerFrame::Cancel { consumer: handle, refusal });
        for request in self.end(None, identity, bus) {
            replies.push(BrokerFrame::Done { request });
        }
        self.source = Source::Nowhere(denial);
    }

    /// Returns the DRAIN requests that this leaves unanswered.
    pub fn end(&self, parting: Option<Parting>, identity: &Identity, bus: &mut Bus) -> Vec<u32> {
        if !matches!(self.source, Source::Nowhere(_)) {
            self.announce("consumer.destroy", identity, bus);
        }
        for owner in self.source.owners(bus) {
            let mail = match self.source {
                Source::Queue(_) => ToOwner::Detach { consumer: self.key, parting },
                _ => ToOwner::Unsubscribe(self.key),
            };
            bus.tell(owner, mail);
        }
        bus.context.outlets.remove(self.key)
    }

    pub fn made_room(&mut self, bytes: usize, bus: &mut Bus) {
        let Source::Queue(owner) = self.source else { return };
        self.room_made += bytes;
        if self.room_made >= QUEUE_FEED_BYTES / 4 {
            let bytes = std::mem::take(&mut self.room_made);
            // By mail even on this shard: the turn is over, and mail brings another.
            let credit = ToOwner::Credit { consumer: self.key, messages: 0, bytes };
            bus.context.postbox.post(owner, credit);
        }
    }

    /// `None` once it is cancelled.
    pub fn describe(&self, identity: &Identity, bus: &Bus) -> Option<ConsumerRow> {
        let (backlog_bytes, missed) = bus.context.outlets.lag(self.key)?;
        Some(ConsumerRow {
            connection_id: identity.connection_id,
            user: identity.user.clone(),
            client_id: identity.client_id.to_string(),
            peer: identity.label.clone(),
            kind: self.kind.to_string(),
            destination: self.pattern.to_string(),
            subscription: self.subscription.as_deref().map(str::to_owned),
            is_browser: self.rights == [Right::Browse],
            backlog_bytes: backlog_bytes as u64,
            missed,
            unacknowledged: 0,
            id: ConsumerId { home: bus.context.shard, key: self.key },
        })
    }
}
