//! What a shard and the routing thread tell each other.
//!
//! A route is a privileged client, known by its client id. It has a subscriber, and a durable
//! subscription named as the client id is, its outbox. Its other durable subscriptions hold nothing:
//! each is a pattern for which the outbox collects even while the route is down.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

pub use super::ids::ConsumerId;
use super::mail::{Content, ToEdge, ToOutlet};
pub use super::mail::{Manner, Parting};
use super::storage::mail::Caller;
use super::{Denial, Identity, Shard};
use crate::config::Zone;
use crate::destination::{Destination, Pattern};
use crate::selector::Selector;
use crate::store::DurableName;
use crate::wire::Refusal;

const CLIENT_ID_PREFIX: &str = "$ROUTE$.";

pub fn client_id(peer: &str) -> String {
    format!("{CLIENT_ID_PREFIX}{peer}")
}

/// The peer whose route has this client id.
pub fn peer_of(client_id: &str) -> Option<&str> {
    client_id.strip_prefix(CLIENT_ID_PREFIX)
}

impl Identity {
    /// The peer, if this is a route's connection.
    pub(super) fn route(&self) -> Option<&str> {
        peer_of(&self.client_id).filter(|_| self.is_privileged)
    }
}

/// What comes by a route is not passed to the routes of the same side: a 1hop zone, or one peer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Side(Arc<str>);

impl Side {
    pub fn of(peer: &str, zone: &Zone) -> Self {
        let (noun, name) = if zone.is_one_hop { ("zone", &*zone.name) } else { ("server", peer) };
        Self(format!("{noun} {name}").into())
    }

    /// The inverse of [`name_of_interest`].
    pub(super) fn of_interest(name: &DurableName, pattern: &Pattern) -> Option<Self> {
        Some(Self(name.name.strip_prefix(pattern.as_str())?.strip_prefix(" for ")?.into()))
    }
}

/// The name of the durable subscription that says that a peer wants `pattern`.
pub fn name_of_interest(client_id: &str, pattern: &Pattern, Side(side): &Side) -> DurableName {
    let name = format!("{pattern} for {side}").into();
    DurableName { client_id: client_id.into(), name, is_transient: false }
}

/// From a shard.
#[derive(Debug)]
pub enum News {
    /// A subscription has come, or with false, gone.
    Want(Want, bool),
    /// All the durable subscriptions that the broker started with have been reported.
    EndOfCensus,
    /// A consumer has come to a queue that another broker owns.
    Borrow(ConsumerId, Box<Loan>),
    /// With the queue's owner.
    Act(ConsumerId, Arc<str>, Act),
}

#[derive(Debug, Clone)]
pub struct Want {
    pub pattern: Pattern,
    pub is_durable: bool,
    /// `None` for a client's.
    pub side: Option<Side>,
}

#[derive(Debug)]
pub struct Loan {
    pub queue: Destination,
    pub owner: Arc<str>,
    pub selector: Option<Selector>,
    pub manner: Manner,
}

/// What the consumer of another broker's queue does.
#[derive(Debug)]
pub enum Act {
    /// `bytes` have left its outlet.
    Credit {
        messages: u32,
        bytes: usize,
    },
    Acknowledge(Range<u64>),
    Reject(Range<u64>),
    Recover {
        first_unread: u64,
    },
    Drain,
    Release(Parting),
    Detach(Option<Parting>),
}

/// What such a consumer hears.
#[derive(Debug)]
pub enum Relayed {
    /// The message's envelope has been checked.
    Deliver {
        count: u32,
        message: Bytes,
    },
    Restart,
    Drained,
    End,
    Parted(Parting),
    Cancel(Denial),
}

impl Shard {
    /// There is none unless `routing` is on.
    pub fn take_news(&mut self) -> Option<Vec<News>> {
        let news = &mut self.board.context.news;
        (!news.is_empty()).then(|| std::mem::take(news))
    }

    pub fn end_census(&mut self) {
        self.board.context.news.push(News::EndOfCensus);
    }

    /// The route to `peer` is connected, or with no side, is not and wants only what is stored.
    pub fn set_route(&mut self, peer: &str, side: Option<Side>) {
        let context = &mut self.board.context;
        self.board.owner.change_route(peer, |route| route.set_side(side, context));
    }

    /// Notes which of these patterns a connected peer wants.
    pub fn set_interest(&mut self, peer: &str, patterns: &[(Pattern, bool)]) {
        let context = &mut self.board.context;
        self.board.owner.change_route(peer, |route| {
            patterns
                .iter()
                .for_each(|(pattern, is_wanted)| route.set_wanted(pattern, *is_wanted, context))
        });
    }

    pub fn relay(&mut self, relayed: Vec<(ConsumerId, Relayed)>) {
        let context = &mut self.board.context;
        for (ConsumerId { home, key: consumer }, relayed) in relayed {
            match relayed {
                Relayed::Deliver { count, message } => {
                    let mail = ToOutlet::Deliver { consumer, count, destination: None };
                    context.tell_outlet(home, mail, Some(Content::of(&message)));
                }
                Relayed::Restart => context.tell_outlet(home, ToOutlet::Restart(consumer), None),
                Relayed::Drained => context.tell_outlet(home, ToOutlet::Drained(consumer), None),
                Relayed::End => context.tell_outlet(home, ToOutlet::End(consumer), None),
                Relayed::Parted(Parting { asker, .. }) => {
                    context.answer(Caller { edge: home, asker }, Ok(()))
                }
                Relayed::Cancel(denial) => {
                    context.postbox.post(home, ToEdge::Cancel { consumer, denial })
                }
            }
        }
    }

    /// Publishes `$sys.monitor.route.ACTION`.
    pub fn announce_route(&mut self, action: &str, peer: &str, why: Option<&Refusal>) {
        self.board.context.announce(&format!("route.{action}"), |details| {
            details.add("route_name", peer);
            if let Some(why) = why {
                details
                    .add("event_reason", why.code().name())
                    .add("event_description", why.reason());
            }
        });
    }
}
