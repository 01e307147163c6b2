//! The rows of `show server`, `config`, `stores` and `channels`.

use std::net::SocketAddr;
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::admin::Hub;
use crate::config::{Config, Http, NpSendCheckMode};
use crate::wire::Statistic;

/// The sum of the statistics called `name`; with a `label`, of those that have it.
fn total(statistics: &[Statistic], name: &str, label: Option<&str>) -> u64 {
    let has_label =
        |row: &Statistic| label.is_none_or(|it| row.labels.iter().any(|(_, value)| value == it));
    statistics.iter().filter(|row| row.name == name && has_label(row)).map(|row| row.value).sum()
}

pub fn state(hub: &Hub, statistics: &[Statistic]) -> Json {
    let config = hub.config();
    let mut state = json!({
        "name": config.server_name,
        "version": env!("CARGO_PKG_VERSION"),
        "process_id": std::process::id(),
        "uptime_seconds": hub.started.elapsed().unwrap_or_default().as_secs(),
        "authorization": config.authorization,
        "partner": config.failover.partner,
    });
    let names = "cores connections consumers queues topics durables messages_received \
        messages_delivered messages_refused messages_discarded message_memory_bytes \
        store_live_bytes store_file_bytes";
    for name in names.split(' ') {
        state[name] = total(statistics, name, None).into();
    }
    state
}

/// Those in effect, under their keys in the main file. Null is unset, or no limit.
pub fn settings(config: &Config) -> Vec<Json> {
    let urls = |scheme, addresses: &[SocketAddr]| {
        Vec::from_iter(addresses.iter().map(|address| format!("{scheme}://{address}")))
    };
    let time = |time: Option<Duration>| time.map(|time| format!("{}ms", time.as_millis()));
    let (heartbeats, tls) = (config.heartbeats, config.tls.as_ref());
    let settings = json!({
        "server": config.server_name,
        "listen": ([urls("tcp", &config.listen), urls("ssl", &config.tls_listen)].concat()),
        "store": config.data_dir.to_string_lossy(),
        "authorization": config.authorization,
        "flow_control": config.flow_control,
        "multicast": !config.channels.is_empty(),
        "npsend_check_mode": match config.npsend_check_mode {
            NpSendCheckMode::Always => "always",
            NpSendCheckMode::Never => "never",
            NpSendCheckMode::TempDest => "temp_dest",
            NpSendCheckMode::Auth => "auth",
            NpSendCheckMode::TempAuth => "temp_auth",
        },
        "max_connections": config.max_connections,
        "max_msg_memory": Some(config.max_msg_memory).filter(|&bytes| bytes < u64::MAX),
        "msg_swapping": config.msg_swapping,
        "max_client_msg_size": config.max_client_msg_size,
        "max_subscriber_backlog": config.max_subscriber_backlog,
        "max_destinations_per_core": Some(config.max_destinations_per_core).filter(|&it| it < usize::MAX),
        "handshake_timeout": time(Some(config.handshake_timeout)),
        "client_heartbeat_server": time(heartbeats.client_interval),
        "server_timeout_client_connection": time(heartbeats.client_timeout),
        "server_heartbeat_client": time(heartbeats.broker_interval),
        "client_timeout_server_connection": time(heartbeats.broker_timeout),
        "ft_active": config.failover.partner,
        "ft_heartbeat": time(Some(config.failover.heartbeat)),
        "ft_activation": time(Some(config.failover.activation)),
        "ft_reconnect_timeout": time(Some(config.failover.reconnect_timeout)),
        "routing": config.routing,
        "cores": config.cores,
        "processor_ids": config.processor_ids,
        "idle": format!("{:?}", config.idle).to_lowercase(),
        "io": config.io.to_string(),
        "monitor_listen": match config.http {
            Http::Off => Some("off".into()),
            Http::Default => None,
            Http::At(address) => Some(format!("http://{address}")),
        },
        "health_check_listen": config.health_listen.map(|address| format!("http://{address}")),
        "stomp_listen": config.stomp_listen.map(|address| address.to_string()),
        "stomp_allowed_origins": config.stomp_origins,
        "logfile": config.logfile.as_ref().map(|path| path.to_string_lossy()),
        "logfile_max_size": config.logfile_max_size,
        "logfile_max_count": config.logfile_max_count,
        "ssl_server_identity": tls.map(|tls| tls.identity.to_string_lossy()),
        "ssl_require_client_cert": tls.map(|tls| tls.requires_client_certificate),
    });
    let settings = settings.as_object().into_iter().flatten();
    settings.map(|(name, value)| json!({ "name": name, "value": value })).collect()
}

pub fn stores(config: &Config, statistics: &[Statistic]) -> Vec<Json> {
    let rows = config.stores.iter().map(|store| {
        let count = |name| total(statistics, name, Some(&store.name));
        json!({
            "name": store.name,
            "type": store.kind(),
            "mode": if store.is_failsafe { "sync" } else { "async" },
            "file": store.file.to_string_lossy(),
            "live_bytes": count("store_live_bytes"),
            "file_bytes": count("store_file_bytes"),
            "is_full": count("store_full") > 0,
        })
    });
    rows.collect()
}

pub fn channels(config: &Config, statistics: &[Statistic]) -> Vec<Json> {
    let rows = config.channels.iter().map(|channel| {
        let count = |name| total(statistics, name, Some(&channel.name));
        json!({
            "name": channel.name,
            "address": channel.group,
            "interface": channel.interface,
            "ttl": channel.ttl,
            "priority": channel.priority,
            "maxrate": channel.max_rate,
            "maxtime": channel.history_time.as_secs(),
            "datagrams": count("channel_datagrams_sent"),
            "naks": count("channel_naks_received"),
            "repairs": count("channel_multicast_repairs") + count("channel_unicast_repairs"),
        })
    });
    rows.collect()
}
