//! The monitor topics, and message tracing.
//!
//! No shard owns a monitor topic. Every shard knows the subscribers and sends them its own events,
//! so with no subscriber an event costs one test.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::Context;
use crate::broker::mail::ToOutlet;
use crate::broker::model::attributes::Handling;
use crate::broker::model::content::{Content, envelope_of};
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::ConsumerId;
use crate::broker::model::profile::Profile;
use crate::broker::model::reason::Reason;
use crate::broker::model::rights::to_see;
use crate::config::Trace;
use crate::destination::{
    Destination, DestinationKind, MONITOR_PREFIX, Pattern, PatternTree, is_monitor,
};
use crate::message::envelope::{Envelope, Stamp};
use crate::message::header::{self, Header};
use crate::message::value::{Value, write_entry};
use crate::message::{BodyKind, DeliveryMode};
use crate::wire::record::MAX_MESSAGE_BYTES;

/// The first elements, after the prefix, of the topics that tell of messages.
const MESSAGE_CLASSES: [&str; 4] = ["Q", "T", "q", "t"];
/// How much of a body the log shows.
const TRACED_BODY_BYTES: usize = 4096;

#[derive(Debug, Default)]
pub struct Monitor {
    patterns: HashMap<ConsumerId, (Pattern, Arc<Identity>)>,
    tree: PatternTree<ConsumerId>,
    /// How many subscribers could want an event about a message.
    message_watchers: usize,
    watches_channels: bool,
}

/// What has happened to a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Received,
    Sent,
    Acknowledged,
    Discarded(Reason),
}

/// An event's properties.
#[derive(Debug, Default)]
pub struct Details(Vec<u8>);

impl Details {
    pub fn add(&mut self, name: &str, value: impl Into<Value>) -> &mut Self {
        write_entry(&mut self.0, name, &value.into());
        self
    }

    pub fn add_connection(&mut self, client: &Identity) -> &mut Self {
        self.add("conn_connid", client.connection_id as i64)
            .add("conn_hostname", client.label.as_str());
        self.add("conn_username", client.user.as_str()).add("conn_clientid", &*client.client_id)
    }

    pub fn add_destination(&mut self, destination: &Destination) -> &mut Self {
        self.add_target(destination.kind(), destination.name())
    }

    pub fn add_target(&mut self, kind: DestinationKind, name: &str) -> &mut Self {
        self.add("target_dest_name", name).add("target_dest_type", kind.to_string())
    }
}

impl Monitor {
    fn subscribe(&mut self, consumer: ConsumerId, pattern: Pattern, identity: Arc<Identity>) {
        self.message_watchers += usize::from(is_about_messages(&pattern));
        self.tree.insert(&pattern, consumer);
        self.patterns.insert(consumer, (pattern, identity));
    }

    fn unsubscribe(&mut self, consumer: ConsumerId) -> bool {
        let Some((pattern, _)) = self.patterns.remove(&consumer) else { return false };
        self.message_watchers -= usize::from(is_about_messages(&pattern));
        self.tree.remove(&pattern, &consumer);
        true
    }

    #[inline]
    pub fn watches_messages(&self) -> bool {
        self.message_watchers > 0
    }

    pub fn watches_channels(&self) -> bool {
        self.watches_channels
    }

    fn subscribers(&self, topic: &str) -> Vec<ConsumerId> {
        let mut subscribers = Vec::new();
        self.tree.for_each_match(topic, |&consumer| subscribers.push(consumer));
        subscribers
    }
}

fn is_about_messages(pattern: &Pattern) -> bool {
    let overlaps = |class| {
        Pattern::new(&format!("{MONITOR_PREFIX}{class}.*.>")).is_ok_and(|all| all.overlaps(pattern))
    };
    MESSAGE_CLASSES.into_iter().any(overlaps)
}

impl Context {
    /// Subscribes `consumer` to a pattern, or with none, ends that. Returns whether it is or was a
    /// monitor.
    pub fn watch(
        &mut self,
        consumer: ConsumerId,
        pattern: Option<(Pattern, Arc<Identity>)>,
    ) -> bool {
        let monitor = &mut self.monitor;
        match pattern {
            Some((pattern, identity)) => monitor.subscribe(consumer, pattern, identity),
            None if monitor.unsubscribe(consumer) => {}
            None => return false,
        }
        monitor.watches_channels =
            !monitor.subscribers(&format!("{MONITOR_PREFIX}multicast.stats")).is_empty();
        self.outlets.set_conditions(self.now_ms, monitor.watches_messages());
        true
    }

    pub fn announce_about(&mut self, event: &str, destination: &Destination) {
        self.announce(event, |details| _ = details.add_destination(destination));
    }

    /// A destination's limit has turned a message away, or pushed one out.
    pub fn announce_limit(&mut self, Profile { destination, .. }: &Profile) {
        match destination.kind() {
            DestinationKind::Queue => self.announce_about("limits.queue", destination),
            DestinationKind::Topic if is_monitor(destination.name()) => {}
            DestinationKind::Topic => self.announce_about("limits.topic", destination),
        }
    }

    pub fn count_refusal(&mut self, denial: Denial) {
        self.counters.count_refusal(denial);
        if matches!(denial, Denial::OutOfMemory | Denial::DiskFull | Denial::TooManyDestinations) {
            self.announce("limits.server", |details| {
                _ = details.add("event_reason", denial.reason())
            });
        }
    }

    /// Publishes `event`, such as `queue.create`, if anyone listens.
    #[inline]
    pub fn announce(&mut self, event: &str, describe: impl FnOnce(&mut Details)) {
        if !self.monitor.patterns.is_empty() {
            let (class, action) = event.split_once('.').unwrap_or((event, ""));
            self.publish_event(event, None, |details| {
                describe(details.add("event_class", class).add("event_action", action))
            });
        }
    }

    /// Logs a step of a message that is traced, and tells the monitors. A message that is not at
    /// hand goes without its id.
    #[inline]
    pub fn observe(
        &mut self,
        step: Step,
        profile: &Profile,
        handling: Handling,
        content: Option<Content<'_>>,
    ) {
        let trace = handling.trace.max(profile.policy.trace);
        if trace != Trace::Off || self.monitor.watches_messages() {
            self.report_step(step, &profile.destination, trace, content.map(Content::bytes));
        }
    }

    #[cold]
    fn report_step(
        &mut self,
        step: Step,
        destination: &Destination,
        trace: Trace,
        message: Option<&[u8]>,
    ) {
        let (letter, action, reason) = match step {
            Step::Received => ('r', "received", None),
            Step::Sent => ('s', "sent", None),
            Step::Acknowledged => ('a', "acknowledged", None),
            Step::Discarded(reason) => ('p', "discarded", Some(reason.name())),
        };
        let envelope = message.map(envelope_of);
        let id = envelope.and_then(|envelope| envelope.stamp.id).map(|id| id.to_string());
        if trace != Trace::Off {
            let body = envelope.filter(|_| trace == Trace::Body).map(|envelope| {
                String::from_utf8_lossy(
                    &envelope.body[..envelope.body.len().min(TRACED_BODY_BYTES)],
                )
            });
            let (id, body) = (id.as_deref(), body.as_deref());
            tracing::info!(kind = %destination.kind(), destination = destination.name(), id, reason, body, "trace: message {action}");
        }
        // An event about an event would draw another.
        if !self.monitor.watches_messages() || is_monitor(destination.name()) {
            return;
        }
        let classes =
            if destination.kind() == DestinationKind::Queue { ['Q', 'q'] } else { ['T', 't'] };
        for (class, attachment) in classes.into_iter().zip([message, None]) {
            let event = format!("{class}.{letter}.{}", destination.name());
            self.publish_event(&event, attachment.map(|it| (destination, it)), |details| {
                details
                    .add("event_class", "message")
                    .add("event_action", action)
                    .add_destination(destination);
                for (name, value) in [("event_reason", reason), ("msg_id", id.as_deref())] {
                    value.into_iter().for_each(|value| _ = details.add(name, value));
                }
            });
        }
    }

    /// An event is a RELIABLE map message, so that no monitor ever holds anything up.
    fn publish_event(
        &mut self,
        event: &str,
        attachment: Option<(&Destination, &[u8])>,
        describe: impl FnOnce(&mut Details),
    ) {
        let name = format!("{MONITOR_PREFIX}{event}");
        let mut subscribers = self.monitor.subscribers(&name);
        if let Some((origin, _)) = attachment {
            let identity = |subscriber: &ConsumerId| &self.monitor.patterns[subscriber].1;
            subscribers.retain(|it| identity(it).may(to_see(origin, true), origin, &self.config));
        }
        if subscribers.is_empty() {
            return;
        }
        let mut details = Details::default();
        describe(details.add("server", self.config.server_name.as_str()));
        let headers = header::with(&[], Header::Properties, &details.0);
        // The body repeats the details, for tools that print only bodies.
        let mut body = details;
        if let Some((_, message)) = attachment {
            body.add("message_bytes", message);
        }
        let stamp =
            Stamp { mode: DeliveryMode::Reliable, id: None, timestamp_ms: Some(self.now_ms) };
        let message = Bytes::from(
            Envelope { stamp, body_kind: BodyKind::Map, headers: &headers, body: &body.0 }.to_vec(),
        );
        let topic = Destination::topic(&name).ok().filter(|_| message.len() <= MAX_MESSAGE_BYTES);
        let topic = topic.map(|topic| self.profile(&topic));
        for ConsumerId { home, key } in subscribers {
            match topic.clone() {
                Some(profile) => self.tell_outlet(
                    home,
                    ToOutlet::Offer { consumer: key, profile },
                    Some(Content::of(&message)),
                ),
                // The details have made the message too long.
                None => self.tell_outlet(home, ToOutlet::Gap { consumer: key, messages: 1 }, None),
            }
        }
    }
}
