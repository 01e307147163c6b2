//! Checks a SUBSCRIBE frame, and sets its consumer up at its outlet and with its owners.

use std::sync::Arc;

use super::bus::Bus;
use super::consumer::Consumer;
use super::temporaries::Temporaries;
use crate::broker::mail::{AttachRequest, ConsumerMode, DurableRequest, SubscribeRequest, ToOwner};
use crate::broker::model::attributes::Filter;
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{Asker, ClientKey, ConsumerKey, ShardId};
use crate::broker::model::profile::is_hidden;
use crate::broker::model::rights::{Rights, TO_USE_A_DURABLE};
use crate::config::{AdminRight, Config, Prefetch, Right, SubscriptionProperties};
use crate::destination::{
    Destination, DestinationKind, Pattern, REDELIVERY_DELAY, is_system, is_temporary,
};
use crate::random::random_u64;
use crate::selector::Selector;
use crate::store::{Definition, DurableName, LEASE_PREFIX};
use crate::wire::refusals::violation;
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
    /// It has been cancelled, for this reason.
    Nowhere(Denial),
}

impl Source {
    pub fn owners(self, bus: &Bus) -> impl Iterator<Item = ShardId> + use<> {
        bus.shards().filter(move |&shard| match self {
            Self::Queue(owner) | Self::Topic(owner) => shard == owner,
            Self::Everywhere => true,
            Self::Nowhere(_) => false,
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
    pub fn submit(&self, bus: &mut Bus) -> Result<(Consumer, Terms), Refusal> {
        let Subscribe { kind, prefetch, selector, name, wants_snapshot, .. } = self.request;
        if prefetch > MAX_PREFETCH {
            return Err(Refusal::new(ErrorCode::LIMIT_EXCEEDED, "a prefetch is at most 1,000,000"));
        }
        self.check_options().map_err(violation)?;
        let selector = Selector::parse(selector)?;
        let (pattern, rights) = (Pattern::new(self.request.pattern)?, self.rights());
        if let Ok(destination) = Destination::new(kind, pattern.as_str()) {
            self.temporaries.check(&destination)?;
        } else if kind == DestinationKind::Queue {
            Destination::queue(pattern.as_str())?;
        }
        permit(self.identity, kind, &pattern, rights, &bus.context.config)
            .map_err(|denial| denial.about(format_args!("{kind} {pattern}")))?;
        let (key, source, terms) = match kind {
            DestinationKind::Queue => self.attach(selector, bus),
            DestinationKind::Topic => self.subscribe(pattern.clone(), selector, bus),
        }?;
        let consumer = Consumer {
            key,
            source,
            kind,
            pattern,
            rights,
            subscription: (!name.is_empty()).then(|| name.into()),
            wants_snapshots: wants_snapshot,
            committed: 0,
            room_made: 0,
        };
        Ok((consumer, terms))
    }

    fn rights(&self) -> Rights {
        match self.request {
            Subscribe { browses: true, .. } => &[Right::Browse],
            Subscribe { kind: DestinationKind::Queue, .. } => &[Right::Receive],
            Subscribe { name: "", .. }
            | Subscribe { is_transient: true, .. }
            | Subscribe { is_leased: true, .. } => &[Right::Subscribe],
            _ => TO_USE_A_DURABLE,
        }
    }

    fn check_options(&self) -> Result<(), &'static str> {
        let Subscribe { kind, name, is_shared, is_transient, no_local, .. } = self.request;
        let Subscribe { browses, wants_snapshot, no_acknowledge, is_leased, .. } = self.request;
        let (is_queue, is_named) = (kind == DestinationKind::Queue, !name.is_empty());
        let is_anonymous = self.identity.client_id.is_empty() && !is_leased;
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
            (is_leased && self.identity.session.is_none(), "only a session can have a lease"),
            (
                is_leased && (is_shared || !is_named),
                "a leased subscription is named, and not shared",
            ),
            (is_named && no_local && is_shared, "a shared subscription cannot have noLocal"),
            (is_named && no_local && is_anonymous, "noLocal on a durable needs a client id"),
        ];
        faults.into_iter().find(|&(applies, _)| applies).map_or(Ok(()), |(_, fault)| Err(fault))
    }

    fn address(&self) -> (ClientKey, u32) {
        (self.asker.client, self.request.consumer)
    }

    fn mode(&self) -> ConsumerMode {
        match self.request {
            Subscribe { browses: true, .. } => ConsumerMode::Browses,
            Subscribe { no_acknowledge: true, .. } => ConsumerMode::NeverAcknowledges,
            _ => ConsumerMode::Acknowledges,
        }
    }

    fn attach(&self, selector: Option<Selector>, bus: &mut Bus) -> Admission {
        let (asker, mode) = (self.asker, self.mode());
        let queue = Destination::queue(self.request.pattern)?;
        let (owner, properties) =
            bus.locate(&queue).ok_or_else(|| Denial::NoSuchDestination.about(&queue))?;
        let prefetch = match (self.request.prefetch, properties.prefetch) {
            (0, _) if mode == ConsumerMode::Browses => BROWSER_PREFETCH,
            (0, Prefetch::OnDemand) => 0,
            (0, Prefetch::Messages(prefetch)) | (prefetch, _) => prefetch,
        };
        let terms = Terms { prefetch, window_bytes: CONSUMER_WINDOW_BYTES };
        let outlets = &mut bus.context.outlets;
        if queue.name() != REDELIVERY_DELAY {
            let consumer = outlets.add_queue_consumer(self.address(), Some(&queue));
            let request = AttachRequest { mode, selector, identity: self.identity.clone() };
            bus.tell(owner, ToOwner::Attach { asker, consumer, queue, request });
            return Ok((consumer, Source::Queue(owner), terms));
        } else if mode != ConsumerMode::Browses {
            return Err(Refusal::new(
                ErrorCode::NOT_PERMITTED,
                format!("{queue} can only be browsed"),
            ));
        }
        let consumer = outlets.add_subscriber(self.address(), true, Filter::new(selector, None));
        outlets.open_listing(consumer, false, bus.context.shard_count);
        for shard in bus.shards() {
            let identity = self.identity.clone();
            bus.tell(shard, ToOwner::ListRedeliveries { asker, consumer, identity });
        }
        Ok((consumer, Source::Everywhere, terms))
    }

    fn subscribe(&self, pattern: Pattern, selector: Option<Selector>, bus: &mut Bus) -> Admission {
        let Self { asker, request, identity, .. } = *self;
        let unknown = || Denial::NoSuchDestination.about(format_args!("topic {pattern}"));
        let SubscriptionProperties { prefetch, mut channels, has_limits, conflates, .. } =
            bus.context.config.catalog.resolve_subscription(&pattern).ok_or_else(unknown)?;
        let source = match Destination::topic(request.pattern) {
            Ok(topic) if !pattern.reaches_monitor_topics() => {
                channels.retain(|_| !is_hidden(&topic, &bus.context.config));
                Source::Topic(bus.locate(&topic).ok_or_else(unknown)?.0)
            }
            _ => Source::Everywhere,
        };
        let prefetch = if request.prefetch == 0 { prefetch } else { request.prefetch };
        if !request.name.is_empty() {
            let (consumer, home) = self.attach_durable(pattern, selector, bus)?;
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
        channels.retain(|_| request.no_acknowledge && request.accepts_multicast);
        let filter = Filter::new(selector, request.no_local.then_some(identity.mark));
        let (wants_snapshot, owners) = (request.wants_snapshot, source.owners(bus).count());
        let outlets = &mut bus.context.outlets;
        let consumer =
            outlets.add_subscriber(self.address(), !request.no_acknowledge, filter.clone());
        if wants_snapshot {
            outlets.open_listing(consumer, true, owners);
        }
        let request = SubscribeRequest {
            pattern,
            filter,
            identity: identity.clone(),
            channels,
            wants_snapshot,
        };
        for owner in source.owners(bus) {
            bus.tell(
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
        bus: &mut Bus,
    ) -> Result<(ConsumerKey, ShardId), Refusal> {
        let Subscribe { name, is_shared, is_transient, no_local, .. } = self.request;
        if name.len() > MAX_DURABLE_NAME_BYTES || name.contains(char::is_control) {
            let reason = "a subscription's name has at most 255 bytes, and no control character";
            return Err(Refusal::new(ErrorCode::INVALID_NAME, reason));
        } else if name.starts_with(LEASE_PREFIX) {
            let reason = "a subscription's name may not start with $FT$.";
            return Err(Refusal::new(ErrorCode::INVALID_NAME, reason));
        } else if is_system(pattern.as_str()) && !(is_transient && is_temporary(pattern.as_str())) {
            let reason = format!("topic {pattern} can have no durable or shared subscription");
            return Err(Refusal::new(ErrorCode::NOT_PERMITTED, reason));
        }
        let (client_id, name) = if self.request.is_leased {
            let name = format!("{LEASE_PREFIX}{}.{name}", self.identity.connection_id);
            (self.identity.lessee(), name.into())
        } else {
            (self.identity.client_id.clone(), name.into())
        };
        let name = DurableName { client_id, name, is_transient };
        let home = ShardId::of_durable(&name, bus.context.shard_count);
        let consumer = bus.context.outlets.add_queue_consumer(self.address(), None);
        let request = Box::new(DurableRequest {
            definition: Definition {
                id: random_u64(),
                name,
                pattern,
                is_shared,
                selector,
                no_local,
                user: bus.context.config.authorization.then(|| self.identity.user.as_str().into()),
            },
            mode: self.mode(),
            identity: self.identity.clone(),
        });
        bus.tell(home, ToOwner::AttachDurable { asker: self.asker, consumer, request });
        Ok((consumer, home))
    }
}

/// Whether the configuration lets `identity` consume from what `pattern` names.
pub fn permit(
    identity: &Identity,
    kind: DestinationKind,
    pattern: &Pattern,
    rights: Rights,
    config: &Config,
) -> Result<(), Denial> {
    let literal = Destination::new(kind, pattern.as_str()).ok();
    let is_allowed = if literal.as_ref().is_some_and(|it| config.condemned.contains(it)) {
        return Err(Denial::NoSuchDestination);
    } else if kind == DestinationKind::Queue {
        let queue = literal.filter(|queue| config.catalog.resolve(queue).is_some());
        identity.may(rights, &queue.ok_or(Denial::NoSuchDestination)?, config)
    } else if pattern.reaches_monitor_topics() {
        identity.has_admin_right(AdminRight::ViewAll, config)
    } else {
        config.catalog.resolve_subscription(pattern).ok_or(Denial::NoSuchDestination)?;
        identity.may_match(rights, pattern, config)
    };
    is_allowed.then_some(()).ok_or(Denial::NotAuthorized)
}
