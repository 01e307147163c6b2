//! The settings that a broker runs with, and their defaults. Plain data.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use super::catalog::Catalog;
use super::entry::{Declared, Entry};
use super::transports_file::NatsTransport;
use super::units::{GB, MB};
use super::{
    Access, Alias, Definition, DurableConfig, Failover, RouteSection, Secret, StoreConfig,
};
use crate::Idle;
use crate::destination::{Destination, Pattern};
use crate::message::MAX_BODY_BYTES;
use crate::tls::server::ServerFiles;
use crate::wire::url::DEFAULT_PORT;

/// With its headers, a full datagram fits an MTU of 1,500 with room for a small tunnel.
pub const DEFAULT_PAYLOAD_BYTES: usize = 1408;
pub const MAX_CORES: usize = 255;

/// Everything that a broker is told at its start. The default is that of an empty main file,
/// with no destinations.
#[derive(Debug, Clone)]
pub struct Config {
    pub server_name: String,
    /// The `tcp://` addresses. Empty only if `tls_listen` is not.
    pub listen: Vec<SocketAddr>,
    /// The `ssl://` addresses.
    pub tls_listen: Vec<SocketAddr>,
    pub tls: Option<ServerFiles>,
    pub http: Http,
    /// Further names by which HTTP requests may ask for this host.
    pub http_host_names: Vec<String>,
    pub health_listen: Option<SocketAddr>,
    pub stomp_listen: Option<SocketAddr>,
    /// The origins of the pages that may open a WebSocket for STOMP. `*` is any.
    pub stomp_origins: Vec<String>,
    pub logfile: Option<PathBuf>,
    /// Bytes past which the log file is rotated.
    pub logfile_max_size: Option<u64>,
    /// Log files to keep, the current one included. At least 2.
    pub logfile_max_count: usize,
    pub startup_aborts: StartupAborts,
    /// Whether logins are verified, and rights checked on `secure` destinations.
    pub authorization: bool,
    pub access: Access,
    pub data_dir: PathBuf,
    /// `None` leaves the number to the broker.
    pub cores: Option<usize>,
    /// The CPUs to pin cores to, in order. May repeat; empty leaves the choice to the broker.
    pub processor_ids: Vec<usize>,
    pub idle: Idle,
    pub io: Io,
    pub npsend_check_mode: NpSendCheckMode,
    pub max_connections: Option<usize>,
    /// Bytes of messages in memory, past which they are swapped or refused. `u64::MAX` is no limit.
    pub max_msg_memory: u64,
    /// Bytes in the largest message that a client may send.
    pub max_client_msg_size: usize,
    /// Bytes that may wait for one non-durable subscriber.
    pub max_subscriber_backlog: usize,
    /// Dynamic and temporary destinations that one core may hold. `usize::MAX` is no limit.
    pub max_destinations_per_core: usize,
    /// Whether `flowControl` has an effect. The catalog's policies already allow for it.
    pub flow_control: bool,
    pub handshake_timeout: Duration,
    pub heartbeats: Heartbeats,
    pub failover: Failover,
    pub routing: bool,
    /// What this broker logs in to its peers with.
    pub password: Option<Secret>,
    /// How often a route sends a heartbeat, and the silence after which it gives up.
    pub route_heartbeats: (Option<Duration>, Option<Duration>),
    /// Empty unless multicast is enabled.
    pub channels: Vec<ChannelConfig>,
    pub catalog: Catalog,
    /// Whether backlogs past `max_msg_memory` go to disk, or are refused.
    pub msg_swapping: bool,
    /// The three built-in ones come first.
    pub stores: Vec<StoreConfig>,
    pub durables: Vec<DurableConfig>,
    pub factories: Arc<[Definition]>,
    pub routes: Arc<[Definition]>,
    /// Those of `routes` that are followed.
    pub route_sections: Arc<[RouteSection]>,
    pub transports: Arc<[Definition]>,
    /// Those of `transports` that are started.
    pub nats_transports: Arc<[NatsTransport]>,
    /// What `create jndiname` made.
    pub aliases: Arc<[Alias]>,
    /// The destinations that are being deleted, which no client may use meanwhile.
    pub condemned: Arc<HashSet<Destination>>,
}

impl Default for Config {
    fn default() -> Self {
        let heartbeats = Heartbeats::default();
        Self {
            server_name: "ringcast".into(),
            listen: vec![(Ipv4Addr::UNSPECIFIED, DEFAULT_PORT).into()],
            tls_listen: Vec::new(),
            tls: None,
            http: Http::Default,
            http_host_names: Vec::new(),
            health_listen: None,
            stomp_listen: None,
            stomp_origins: Vec::new(),
            logfile: None,
            logfile_max_size: None,
            logfile_max_count: 10,
            startup_aborts: StartupAborts::default(),
            authorization: false,
            access: Access::default(),
            data_dir: "./ringcast-data".into(),
            cores: None,
            processor_ids: Vec::new(),
            idle: Idle::default(),
            io: Io::default(),
            npsend_check_mode: NpSendCheckMode::default(),
            max_connections: None,
            max_msg_memory: GB,
            max_client_msg_size: MAX_BODY_BYTES,
            max_subscriber_backlog: 64 * MB as usize,
            max_destinations_per_core: 1_000_000,
            flow_control: false,
            handshake_timeout: Duration::from_secs(3),
            heartbeats,
            failover: Failover::default(),
            routing: false,
            password: None,
            route_heartbeats: (heartbeats.broker_interval, heartbeats.broker_timeout),
            channels: Vec::new(),
            catalog: Catalog::default(),
            msg_swapping: true,
            stores: StoreConfig::built_in(),
            durables: Vec::new(),
            factories: Arc::default(),
            routes: Arc::default(),
            route_sections: Arc::default(),
            transports: Arc::default(),
            nats_transports: Arc::default(),
            aliases: Arc::default(),
            condemned: Arc::default(),
        }
    }
}

impl Config {
    /// What a broker runs with when it is given no configuration: any queue or topic, multicast
    /// for `quotes.>`, and nothing that reaches beyond this host.
    pub fn standalone() -> Self {
        let quotes = Entry {
            pattern: Pattern::new("quotes.>").expect("the pattern is valid"),
            inert: Vec::new(),
            declared: Declared { channel: Some(0), ..Declared::default() },
        };
        let group = SocketAddrV4::new(Ipv4Addr::new(239, 255, 72, 22), DEFAULT_PORT + 1);
        Self {
            listen: vec![(Ipv4Addr::LOCALHOST, DEFAULT_PORT).into()],
            channels: vec![ChannelConfig {
                interface: Ipv4Addr::LOCALHOST,
                ttl: 0,
                ..ChannelConfig::new("quotes", group)
            }],
            catalog: Catalog::new(vec![Entry::any()], vec![Entry::any(), quotes]),
            ..Self::default()
        }
    }

    /// This running configuration, with all of `drafted` that acts without a restart.
    pub fn adopt(&self, drafted: &Self) -> Self {
        Self {
            authorization: drafted.authorization,
            flow_control: drafted.flow_control,
            npsend_check_mode: drafted.npsend_check_mode,
            max_connections: drafted.max_connections,
            max_msg_memory: drafted.max_msg_memory,
            msg_swapping: drafted.msg_swapping,
            max_client_msg_size: drafted.max_client_msg_size,
            max_subscriber_backlog: drafted.max_subscriber_backlog,
            max_destinations_per_core: drafted.max_destinations_per_core,
            ..self.with_entries_of(drafted)
        }
    }

    /// These settings, with what `other` has from the files that commands change.
    pub(super) fn with_entries_of(&self, other: &Self) -> Self {
        Self {
            catalog: other.catalog.clone(),
            access: other.access.clone(),
            durables: other.durables.clone(),
            factories: other.factories.clone(),
            routes: other.routes.clone(),
            route_sections: other.route_sections.clone(),
            aliases: other.aliases.clone(),
            ..self.clone()
        }
    }

    /// Moves every channel to `interface`. A TTL of 0 would keep datagrams on this host, so it
    /// becomes 1 unless the interface is loopback.
    pub fn set_multicast_interface(&mut self, interface: Ipv4Addr) {
        for channel in &mut self.channels {
            channel.interface = interface;
            if !interface.is_loopback() {
                channel.ttl = channel.ttl.max(1);
            }
        }
    }
}

/// Where the console and the metrics are served.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Http {
    Off,
    #[default]
    Default,
    At(SocketAddr),
}

/// What `startup_abort_list` adds to the faults that always stop a start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StartupAborts {
    pub on_missing_file: bool,
    pub on_missing_store: bool,
    pub on_transport: bool,
}

/// The kernel interface that drives the sockets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Io {
    /// io_uring where the host allows it, else epoll
    #[default]
    Auto,
    /// io_uring, or fail to start
    Uring,
    /// epoll
    Epoll,
}

impl fmt::Display for Io {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Uring => "uring",
            Self::Epoll => "epoll",
        })
    }
}

/// When a NON_PERSISTENT send is confirmed to its producer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum NpSendCheckMode {
    Always,
    Never,
    /// When it goes to a temporary destination.
    TempDest,
    /// When authorization is on.
    #[default]
    Auth,
    /// In either of those cases.
    TempAuth,
}

/// How each end of a connection shows that it is alive. `None` switches that part off. A timeout
/// always comes with a shorter interval on the other end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Heartbeats {
    /// How often a client sends a heartbeat.
    pub client_interval: Option<Duration>,
    /// How often the broker sends a heartbeat.
    pub broker_interval: Option<Duration>,
    /// The silence after which the broker drops a client.
    pub client_timeout: Option<Duration>,
    /// The silence after which a client gives up on the broker.
    pub broker_timeout: Option<Duration>,
}

impl Heartbeats {
    pub(super) const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);

    /// Two heartbeats may go missing, and the third has half an interval to arrive.
    pub(super) fn timeout_for(interval: Duration) -> Duration {
        interval * 7 / 2
    }

    /// The inverse, in whole milliseconds.
    pub(super) fn interval_for(timeout: Duration) -> Duration {
        Duration::from_millis((timeout * 2 / 7).as_millis() as u64)
    }
}

impl Default for Heartbeats {
    fn default() -> Self {
        let interval = Some(Self::DEFAULT_INTERVAL);
        let timeout = interval.map(Self::timeout_for);
        Self {
            client_interval: interval,
            broker_interval: interval,
            client_timeout: timeout,
            broker_timeout: timeout,
        }
    }
}

/// A multicast channel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChannelConfig {
    pub name: String,
    pub group: SocketAddrV4,
    /// The address of the interface to send from. Unspecified leaves it to the routing table.
    pub interface: Ipv4Addr,
    pub ttl: u8,
    /// From -5, the highest, to 5.
    pub priority: i8,
    /// Bytes a second.
    pub max_rate: Option<u64>,
    /// How long sent data is kept for repair, within `history_bytes`.
    pub history_time: Duration,
    pub history_bytes: usize,
    /// The size of a full datagram's payload.
    pub payload_bytes: usize,
}

impl ChannelConfig {
    /// A channel on `group`, with every other setting at its default.
    pub fn new(name: &str, group: SocketAddrV4) -> Self {
        Self {
            name: name.into(),
            group,
            interface: Ipv4Addr::UNSPECIFIED,
            ttl: 16,
            priority: 0,
            max_rate: None,
            history_time: Duration::from_secs(35),
            history_bytes: 128 * MB as usize,
            payload_bytes: DEFAULT_PAYLOAD_BYTES,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::destination::Destination;

    #[test]
    fn without_a_configuration_any_name_works_and_nothing_leaves_the_host() {
        let config = Config::standalone();
        let channel =
            |name| config.catalog.resolve(&Destination::topic(name).unwrap()).unwrap().channel;
        assert_eq!((channel("quotes.fx.EURUSD"), channel("news")), (Some(0), None));
        assert!(config.catalog.resolve(&Destination::queue("orders").unwrap()).is_some());
        assert_eq!(config.listen, ["127.0.0.1:7222".parse().unwrap()]);
        assert_eq!(
            (config.channels[0].interface, config.channels[0].ttl),
            (Ipv4Addr::LOCALHOST, 0)
        );
    }

    #[test]
    fn moving_channels_off_loopback_lets_their_datagrams_leave_the_host() {
        for (ttl, interface, expected) in
            [(0, [192, 0, 2, 1], 1), (16, [192, 0, 2, 1], 16), (0, [127, 0, 0, 1], 0)]
        {
            let mut config = Config::standalone();
            config.channels[0].ttl = ttl;
            config.set_multicast_interface(interface.into());
            assert_eq!(config.channels[0].interface, Ipv4Addr::from(interface));
            assert_eq!(config.channels[0].ttl, expected);
        }
    }
}
