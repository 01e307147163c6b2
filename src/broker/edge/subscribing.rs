//! Checks a SUBSCRIBE frame, and sets its consumer up at its outlet and with its owners.

use std::sync::Arc;

use super::temporaries::Temporaries;
use super::violation;
use crate::broker::Denial;
use crate::broker::identity::Identity;
use crate::broker::ids::{Asker, ClientKey, ConsumerKey, ShardId};
use crate::broker::mail::{DurableRequest, Listener, Manner, SubscribeRequest, ToOwner};
use crate::broker::switchboard::Switchboard;
use crate::broker::traits::Filter;
use crate::config::{Prefetch, SubscriptionProperties};
use crate::destination::{
    Destination, DestinationKind, Pattern, REDELIVERY_DELAY, is_system, is_temporary,
};
use crate::random::random_u64;
use crate::selector::Selector;
use crate::store::{Definition, DurableName};
use crate::wire::{
    CONSUMER_WINDOW_BYTES, ErrorCode, MAX_DURABLE_NAME_BYTES, MAX_PREFETCH, PREFETCH_UNCOUNTED,
    Refusal, Subscribe,
};

/// A browser takes nothing from anyone, so it need not be held to the queue's prefetch.
const BROWSER_PREFETCH: u32 = 256;
/// What has left for the client can be neither replaced nor dropped, so where the broker is to do
/// either, little leaves ahead.
const SMALL_WINDOW_BYTES: u32 = 64 * 1024;

/// Whom a consumer gets its messages from.
#[derive(Debug, Clone, Copy)]
pub enum Source {
    /// A queue, or a durable or shared subscription.
    Queue(ShardId),
    Topic(ShardId),
    /// Any shard may have something for it.
    Everywhere,
}

impl Source {
    pub fn owners(self, board: &Switchboard) -> impl Iterator<Item = ShardId> + use<> {
        board.shards().filter(move |&shard| match self {
            Self::Queue(owner) | Self::Topic(owner) => shard == owner,
            Self::Everywhere => true,
        })
    }
}

/// What SUBSCRIBED tells the client.
#[derive(Debug, Clone, Copy)]
pub struct Terms {
    pub prefetch: u32,
    pub window_bytes: u32,
}

/// One request, which each of its source's owners will answer.
#[derive(Debug)]
pub struct Application<'a> {
    pub asker: Asker,
    pub request: Subscribe<'a>,
    pub identity: &'a Arc<Identity>,
    pub temporaries: &'a Temporaries,
}

type Admission = Result<(ConsumerKey, Source, Terms), Refusal>;

impl Application<'_> {
    pub fn submit(&self, board: &mut Switchboard) -> Admission {
        let Subscribe { kind, prefetch, selector, .. } = self.request;
        if prefetch > MAX_PREFETCH {
            return Err(Refusal::new(ErrorCode::LIMIT_EXCEEDED, "a prefetch is at most 1,000,000"));
        }
        self.check_options().map_err(violation)?;
        let selector = Selector::parse(selector)?;
        match kind {
            DestinationKind::Queue => self.attach(selector, board),
            DestinationKind::Topic => self.subscribe(selector, board),
        }
    }

    fn check_options(&self) -> Result<(), &'static str> {
        let Subscribe { kind, name, is_shared, is_transient, no_local, .. } = self.request;
        let Subscribe { browses, wants_snapshot, no_acknowledge, .. } = self.request;
        let (is_queue, is_named) = (kind == DestinationKind::Queue, !name.is_empty());
        let is_anonymous = self.identity.client_id.is_empty();
        let faults = [
            (is_queue && is_named, "only a topic subscription can be durable or shared"),
            (!is_queue && browses, "only a queue can be browsed"),
            (
                wants_snapshot && (is_queue || is_named),
                "only a plain topic subscriber has snapshots",
            ),
            (
                is_transient && !(is_shared && is_named),
                "a transient subscription is shared, by name",
            ),
            (is_named && !is_transient && no_acknowledge, "a durable subscriber must acknowledge"),
            (is_named && no_local && is_shared, "a shared subscription cannot have noLocal"),
            (is_named && no_local && is_anonymous, "noLocal on a durable needs a client id"),
        ];
        faults.into_iter().find(|&(applies, _)| applies).map_or(Ok(()), |(_, fault)| Err(fault))
    }

    fn address(&self) -> (ClientKey, u32) {
        (self.asker.client, self.request.consumer)
    }

    fn manner(&self) -> Manner {
        match self.request {
            Subscribe { browses: true, .. } => Manner::Browses,
            Subscribe { no_acknowledge: true, .. } => Manner::NeverAcknowledges,
            _ => Manner::Acknowledges,
        }
    }

    fn attach(&self, selector: Option<Selector>, board: &mut Switchboard) -> Admission {
        let (asker, manner) = (self.asker, self.manner());
        let queue = Destination::queue(self.request.pattern)?;
        self.temporaries.check(&queue)?;
        let (owner, properties) =
            board.locate(&queue).ok_or_else(|| Denial::NoSuchDestination.about(&queue))?;
        let prefetch = match (self.request.prefetch, properties.prefetch) {
            (0, _) if manner == Manner::Browses => BROWSER_PREFETCH,
            (0, Prefetch::OnDemand) => 0,
            (0, Prefetch::Messages(prefetch)) | (prefetch, _) => prefetch,
        };
        let terms = Terms { prefetch, window_bytes: CONSUMER_WINDOW_BYTES };
        let outlets = &mut board.context.outlets;
        if queue.name() != REDELIVERY_DELAY {
            let consumer = outlets.add_queue_consumer(self.address(), Some(&queue));
            board.tell(owner, ToOwner::Attach { asker, consumer, queue, manner, selector });
            return Ok((consumer, Source::Queue(owner), terms));
        } else if manner != Manner::Browses {
            return Err(Refusal::new(
                ErrorCode::NOT_PERMITTED,
                format!("{queue} can only be browsed"),
            ));
        }
        let consumer = outlets.add_subscriber(self.address(), true, Filter::new(selector, None));
        outlets.open_listing(consumer, false, board.context.shard_count);
        board
            .shards()
            .for_each(|all| board.tell(all, ToOwner::ListRedeliveries { asker, consumer }));
        Ok((consumer, Source::Everywhere, terms))
    }

    fn subscribe(&self, selector: Option<Selector>, board: &mut Switchboard) -> Admission {
        let Self { asker, request, identity, .. } = *self;
        let pattern = Pattern::new(request.pattern)?;
        let unknown = || Denial::NoSuchDestination.about(format_args!("topic {pattern}"));
        let SubscriptionProperties { prefetch, channels, has_limits, conflates, .. } =
            board.context.config.catalog.resolve_subscription(&pattern).ok_or_else(unknown)?;
        let source = match Destination::topic(request.pattern) {
            Ok(topic) if !pattern.reaches_monitor_topics() => {
                self.temporaries.check(&topic)?;
                Source::Topic(board.locate(&topic).ok_or_else(unknown)?.0)
            }
            _ => Source::Everywhere,
        };
        let prefetch = if request.prefetch == 0 { prefetch } else { request.prefetch };
        if !request.name.is_empty() {
            let (consumer, home) = self.attach_durable(pattern, selector, board)?;
            let terms = Terms { prefetch, window_bytes: CONSUMER_WINDOW_BYTES };
            return Ok((consumer, Source::Queue(home), terms));
        }
        let terms = Terms {
            prefetch: if request.no_acknowledge { PREFETCH_UNCOUNTED } else { prefetch },
            window_bytes: if has_limits || conflates {
                SMALL_WINDOW_BYTES
            } else {
                CONSUMER_WINDOW_BYTES
            },
        };
        let listens = request.no_acknowledge && request.accepts_multicast && !channels.is_empty();
        let listener = listens.then(|| Listener { channels, identity: identity.clone() });
        let filter = Filter::new(selector, request.no_local.then_some(identity.mark));
        let (wants_snapshot, owners) = (request.wants_snapshot, source.owners(board).count());
        let outlets = &mut board.context.outlets;
        let consumer =
            outlets.add_subscriber(self.address(), !request.no_acknowledge, filter.clone());
        if wants_snapshot {
            outlets.open_listing(consumer, true, owners);
        }
        let request = SubscribeRequest { pattern, filter, listener, wants_snapshot };
        for owner in source.owners(board) {
            board.tell(
                owner,
                ToOwner::Subscribe { asker, consumer, request: request.clone().into() },
            );
        }
        Ok((consumer, source, terms))
    }

    fn attach_durable(
        &self,
        pattern: Pattern,
        selector: Option<Selector>,
        board: &mut Switchboard,
    ) -> Result<(ConsumerKey, ShardId), Refusal> {
        let Subscribe { name, is_shared, is_transient, no_local, .. } = self.request;
        if name.len() > MAX_DURABLE_NAME_BYTES || name.contains(char::is_control) {
            let reason = "a subscription's name has at most 255 bytes, and no control character";
            return Err(Refusal::new(ErrorCode::INVALID_NAME, reason));
        } else if is_system(pattern.as_str()) && !(is_transient && is_temporary(pattern.as_str())) {
            let reason = format!("topic {pattern} can have no durable or shared subscription");
            return Err(Refusal::new(ErrorCode::NOT_PERMITTED, reason));
        }
        let client_id = self.identity.client_id.clone();
        let name = DurableName { client_id, name: name.into(), is_transient };
        let home = ShardId::of_durable(&name, board.context.shard_count);
        let consumer = board.context.outlets.add_queue_consumer(self.address(), None);
        let request = Box::new(DurableRequest {
            definition: Definition {
                id: random_u64(),
                name,
                pattern,
                is_shared,
                selector,
                no_local,
            },
            manner: self.manner(),
            connection: self.identity.connection_id,
        });
        board.tell(home, ToOwner::AttachDurable { asker: self.asker, consumer, request });
        Ok((consumer, home))
    }
}
