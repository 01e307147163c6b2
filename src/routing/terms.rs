//! What the configuration lets one peer send to this broker.

use std::sync::Arc;

use foldhash::HashSet;

use crate::config::{Config, Overflow, Right};
use crate::destination::{Destination, DestinationKind, Pattern, is_temporary};
use crate::message::envelope::{Envelope, MAX_OVERHEAD_BYTES};
use crate::peers::Peer;
use crate::selector::Selector;

/// The most warnings that a connection gives between two changes.
const MAX_WARNINGS: usize = 100;

#[derive(Debug)]
pub struct Terms {
    pub name: String,
    pub peer: Arc<Peer>,
    pub config: Arc<Config>,
    /// The topics that are secure at the peer, or behind it.
    pub secrets: Vec<Pattern>,
    warned: HashSet<Destination>,
}

/// Which of a destination's messages may come in. With no selector, all may.
#[derive(Debug, Clone, Default)]
pub struct Filter(Vec<Selector>);

impl Filter {
    #[inline]
    pub fn is_open(&self) -> bool {
        self.0.is_empty()
    }

    pub fn admits(&self, message: &Envelope<'_>) -> bool {
        self.is_open() || self.0.iter().any(|selector| selector.matches(message, 1))
    }
}

impl Terms {
    pub fn new(name: &str, peer: Arc<Peer>, config: Arc<Config>) -> Self {
        Self { name: name.into(), peer, config, secrets: Vec::new(), warned: HashSet::default() }
    }

    pub fn reconfigure(&mut self, config: Arc<Config>) {
        self.config = config;
        self.warned.clear();
    }

    /// `None`, with a warning, if the peer may send nothing there.
    pub fn admit(&mut self, destination: &Destination) -> Option<Filter> {
        if let Some(obstacle) = self.obstacle(destination) {
            if is_lasting_queue(destination) {
                self.warn(destination, obstacle);
            } else {
                self.note_dropped(0, destination, obstacle);
            }
            return None;
        }
        let route = self.config.route(&self.name);
        let route = route.filter(|_| destination.kind() == DestinationKind::Topic);
        Some(Filter(route.map(|it| it.incoming.of(destination.name())).unwrap_or_default()))
    }

    /// Counts messages that will never come in, and keeps the cause.
    pub fn note_dropped(&self, messages: u64, destination: &Destination, why: &str) {
        self.peer.note_dropped(messages, format_args!("cannot deliver to {destination}: {why}"));
    }

    /// For messages that wait.
    pub fn warn(&mut self, destination: &Destination, why: &str) {
        if self.warned.len() < MAX_WARNINGS && self.warned.insert(destination.clone()) {
            tracing::warn!("route {:?} cannot deliver to {destination}: {why}", self.name);
        }
    }

    /// With its headers. The broker would refuse any that is longer.
    pub fn longest_message(&self) -> usize {
        self.config.max_client_msg_size + MAX_OVERHEAD_BYTES
    }

    /// Whether `destination`, or a bridge's target, would refuse `message` even if it were empty.
    pub fn never_fits(&self, destination: &Destination, message: &[u8]) -> bool {
        let Ok(envelope) = Envelope::read(message) else { return false };
        let catalog = &self.config.catalog;
        let is_too_small = |place: &Destination| {
            let policy = catalog.policy(place);
            (place.kind() == DestinationKind::Queue || policy.overflow == Overflow::RejectIncoming)
                && policy.max_bytes.is_some_and(|limit| message.len() as u64 > limit)
        };
        let bridges = catalog.bridges(destination);
        is_too_small(destination)
            || bridges.iter().any(|it| it.carries(&envelope) && is_too_small(&it.target))
    }

    /// Whether the broker would refuse `message` even if it held nothing else. A long one counts
    /// twice while it is committed.
    pub fn exceeds_memory(&self, message: &[u8]) -> bool {
        !self.config.msg_swapping && 2 * message.len() as u64 > self.config.max_msg_memory
    }

    /// Whether `queue` lives here, and other brokers may use it.
    pub fn owns(&self, queue: &Destination) -> bool {
        let catalog = &self.config.catalog;
        catalog.resolve(queue).is_some_and(|it| it.global) && catalog.owner_of(queue).is_none()
    }

    /// Whether its messages are multicast, or are bridged to a topic that may be.
    fn would_expose(&self, topic: &Destination) -> bool {
        let Config { catalog, authorization, .. } = &*self.config;
        let open =
            |topic| catalog.resolve(topic).filter(|it| !(*authorization && it.is_confidential));
        let bridges = catalog.bridges(topic);
        let targets =
            bridges.iter().map(|it| &it.target).filter(|it| it.kind() == DestinationKind::Topic);
        open(topic).is_some_and(|it| it.channel.is_some())
            || targets.filter_map(open).any(|it| it.channel.is_some() || it.global)
    }

    /// Why the peer may send nothing there.
    pub fn obstacle(&self, destination: &Destination) -> Option<&'static str> {
        let (config, kind, name) = (&self.config, destination.kind(), destination.name());
        let Some(properties) = config.catalog.resolve(destination) else {
            return Some("the configuration does not allow it");
        };
        let right = if kind == DestinationKind::Queue { Right::Send } else { Right::Publish };
        if !properties.global && !is_temporary(name) {
            Some("it is not `global` here")
        } else if config.catalog.owner_of(destination).is_some() {
            Some("this broker is not its owner")
        } else if config.authorization
            && properties.secure
            && !config.access.is_admin(&self.name)
            && !config.access.allows(&self.name, right, kind, name)
        {
            Some("it is secure, and the user of the peer's name lacks the right")
        } else if kind == DestinationKind::Topic
            && self.would_expose(destination)
            && self.secrets.iter().any(|secret| secret.matches(name))
        {
            Some("it is secure where it comes from, and multicast here; make it secure here too")
        } else {
            None
        }
    }
}

/// The messages of such a queue wait for the configuration to let them in.
pub fn is_lasting_queue(destination: &Destination) -> bool {
    destination.kind() == DestinationKind::Queue && !is_temporary(destination.name())
}
