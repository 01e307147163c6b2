//! The destinations of these runs: each one's line of configuration, what the checks may conclude
//! from that line, and who subscribes to it.

use std::sync::LazyLock;

use ringcast::DestinationKind::{self, Queue, Topic};
use ringcast::config::Config;

/// Messages have a property `key`, below this.
pub const KEYS: u8 = 3;

/// A selector, and a bit for each key that it picks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Choice(pub &'static str, u8);

pub const ALL: Choice = Choice("", 0b111);
pub const FIRST: Choice = Choice("key = 0", 0b001);
pub const OTHERS: Choice = Choice("key > 0 AND JMSPriority >= 0", 0b110);
pub const ENDS: Choice = Choice("key <> 1 OR absent = 1", 0b101);

impl Choice {
    pub fn picks(self, key: u8) -> bool {
        self.1 >> key & 1 == 1
    }
}

/// What keeps a copy of a message until it is consumed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keeper {
    Queue,
    Durable,
    SharedDurable,
    /// Shared, and not durable.
    Shared,
    Live,
}

#[derive(Debug, Clone, Copy)]
pub struct Place {
    pub kind: DestinationKind,
    pub name: &'static str,
    pub properties: &'static str,
    pub keepers: &'static [(Keeper, Choice)],
    /// The queue that a bridge leads to.
    pub bridge: Option<(&'static str, Choice)>,
}

const fn queue(name: &'static str, properties: &'static str) -> Place {
    Place { kind: Queue, name, properties, keepers: &[(Keeper::Queue, ALL)], bridge: None }
}

const fn topic(
    name: &'static str,
    properties: &'static str,
    keepers: &'static [(Keeper, Choice)],
) -> Place {
    Place { kind: Topic, name, properties, keepers, bridge: None }
}

const COLLECTORS: &[(Keeper, Choice)] =
    &[(Keeper::Durable, ALL), (Keeper::SharedDurable, OTHERS), (Keeper::Shared, ENDS)];
const MIXED: &[(Keeper, Choice)] =
    &[(Keeper::Durable, FIRST), (Keeper::Live, ALL), (Keeper::Live, OTHERS)];
const LIVE: &[(Keeper, Choice)] = &[(Keeper::Live, ALL)];

pub const TEMPORARY: Place = queue("$TMP$.>", "");
pub const UNDELIVERED: Place = queue("$sys.undelivered", "");

pub const PLACES: [Place; 27] = [
    queue("plain", ""),
    queue("safe", "failsafe"),
    queue("solo", "exclusive"),
    queue("few", "maxmsgs=20"),
    queue("small", "maxbytes=100KB,overflowPolicy=rejectIncoming"),
    queue("fresh", "maxmsgs=10,overflowPolicy=discardOld"),
    queue("light", "maxbytes=100KB,overflowPolicy=discardOld,preserveUndelivered"),
    queue("paced", "flowControl=20KB"),
    queue("strict", "maxRedelivery=2"),
    queue("patient", "maxRedelivery=3,redeliveryDelay=5msec,preserveUndelivered"),
    queue("solo_strict", "exclusive,maxRedelivery=2,redeliveryDelay=20msec,maxmsgs=50"),
    queue("brief", "expiration=30msec,preserveUndelivered"),
    Place { bridge: Some(("few", OTHERS)), ..queue("forked", "") },
    TEMPORARY,
    topic("kept", "", COLLECTORS),
    topic("kept_few", "maxmsgs=10", COLLECTORS),
    topic("kept_fresh", "maxmsgs=10,overflowPolicy=discardOld,preserveUndelivered", COLLECTORS),
    topic("kept_strict", "maxbytes=100KB,overflowPolicy=rejectIncoming", COLLECTORS),
    topic("kept_brief", "expiration=30msec,failsafe", COLLECTORS),
    topic("mixed_paced", "flowControl=20KB", MIXED),
    topic("mixed_strict", "maxmsgs=20,overflowPolicy=rejectIncoming", MIXED),
    Place { bridge: Some(("safe", ENDS)), ..topic("mixed_forked", "", MIXED) },
    topic("live", "", LIVE),
    topic("live_few", "maxmsgs=5", LIVE),
    topic("live_fresh", "maxbytes=100KB,overflowPolicy=discardOld,preserveUndelivered", LIVE),
    topic("live_conflated", "conflate=key", LIVE),
    topic("prices", "lastValue=key", LIVE),
];

impl Place {
    pub fn named(name: &str) -> Self {
        PLACES.into_iter().find(|place| place.name == name).unwrap()
    }

    pub fn has(&self, property: &str) -> bool {
        self.properties.contains(property)
    }

    /// The number that a property's value starts with.
    pub fn number(&self, property: &str) -> Option<u64> {
        let value = self.properties.split_once(property)?.1.strip_prefix('=')?;
        value.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
    }

    pub fn is_temporary(&self) -> bool {
        self.name == TEMPORARY.name
    }

    pub fn has_limits(&self) -> bool {
        self.has("maxmsgs") || self.has("maxbytes")
    }

    pub fn refuses_when_full(&self) -> bool {
        self.has("rejectIncoming")
            || (self.kind == Queue && self.has_limits() && !self.has("discardOld"))
    }

    /// Whether a send can find it, or its bridge's target, full.
    pub fn may_be_full(&self) -> bool {
        self.refuses_when_full()
            || self.bridge.is_some_and(|(target, _)| Self::named(target).refuses_when_full())
    }

    pub fn has_live_subscriber(&self) -> bool {
        self.keepers.iter().any(|&(keeper, _)| keeper == Keeper::Live)
    }
}

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let lines = |kind| {
        let places = PLACES.iter().filter(|place| place.kind == kind);
        places.map(|place| format!("{} {}\n", place.name, place.properties)).collect()
    };
    let bridge = |Place { kind, name, bridge, .. }: &Place| {
        let (target, Choice(selector, _)) = (*bridge)?;
        Some(format!("[{kind}:{name}]\nqueue={target} selector=\"{selector}\"\n"))
    };
    let main = "flow_control = on\nmsg_swapping = on\nnpsend_check_mode = always\n\
                client_heartbeat_server = 3600\nserver_heartbeat_client = 3600";
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("ringcast.conf", main.to_owned()),
        ("queues.conf", lines(Queue)),
        ("topics.conf", lines(Topic)),
        ("bridges.conf", PLACES.iter().filter_map(bridge).collect()),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    Config::load(folder.path()).unwrap().config
});
