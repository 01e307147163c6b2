//! The keys of ringcast.conf, or tibemsd.conf.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::address::parse_listen;
use super::diagnostic::Report;
use super::settings::{Config, Heartbeats, MAX_CORES, MAX_MESSAGE_BYTES, NpSendCheckMode};
use super::source::Line;
use super::table::Table;
use super::units::{KB, format_size, parse_size};
use super::value::{self, DAY, Fault};

const MAX_SERVER_NAME_CHARS: usize = 64;
const MAX_LISTEN_LINES: usize = 64;
/// The last CPU that the C library's affinity mask can name.
const MAX_PROCESSOR_ID: usize = 1023;
/// Anything shorter is lost in the delays of scheduling.
const MIN_TIMER: Duration = Duration::from_millis(10);

/// Keys of EMS that are recognised, and have no effect.
const INERT_KEYS: &[&str] = &[
    "acl_list",
    "factories",
    "ft_activation",
    "ft_active",
    "ft_heartbeat",
    "ft_reconnect_timeout",
    "groups",
    "health_check_listen",
    "logfile",
    "logfile_max_size",
    "monitor_listen",
    "password",
    "routes",
    "routing",
    "server_heartbeat_server",
    "server_timeout_server_connection",
    "ssl_password",
    "ssl_require_client_cert",
    "ssl_server_identity",
    "ssl_server_issuer",
    "ssl_server_key",
    "ssl_server_trusted",
    "startup_abort_list",
    "transports",
    "users",
];

/// What the main file says. The channels and the catalog of `config` are still empty.
pub(super) struct MainFile {
    pub config: Config,
    pub queues: PathBuf,
    pub topics: PathBuf,
    pub stores: PathBuf,
    pub durables: PathBuf,
    pub bridges: PathBuf,
    /// `None` while multicast is off.
    pub channels: Option<PathBuf>,
}

pub(super) fn read(lines: &[Line<'_>], report: &mut Report) -> MainFile {
    let folder = report.path().parent().map(Path::to_owned).unwrap_or_default();
    if lines.is_empty() {
        // What a failed copy leaves must not open the broker to the network unremarked.
        report.warn(None, "no settings, so the broker listens on every interface; add `listen`");
    }
    let mut table = Table::new(lines, report);
    refuse_authorization(&mut table);
    let config = config(&mut table, &folder);
    let mut file =
        |key| path(&mut table, key, &folder).unwrap_or_else(|| folder.join(format!("{key}.conf")));
    let (queues, topics, channels) = (file("queues"), file("topics"), file("channels"));
    let (stores, durables, bridges) = (file("stores"), file("durables"), file("bridges"));
    let is_multicast = table.get("multicast", value::boolean).unwrap_or(false);
    table.finish(INERT_KEYS);
    MainFile {
        config,
        queues,
        topics,
        stores,
        durables,
        bridges,
        channels: is_multicast.then_some(channels),
    }
}

fn refuse_authorization(table: &mut Table<'_>) {
    // As an unknown key, this spelling would leave the broker open with just a warning.
    table.alias("authorisation", "authorization");
    if table.get("authorization", value::boolean) == Some(true) {
        table.report.error(
            table.line_of("authorization"),
            "`authorization` is on, but this version cannot check logins or permissions, and \
             will not run open in its place; to let anyone connect, write \
             `authorization = disabled`",
        );
    }
}

fn config(table: &mut Table<'_>, folder: &Path) -> Config {
    let default = Config::default();
    table.alias("npcheck_send_mode", "npsend_check_mode");
    table.alias("np_send_check_mode", "npsend_check_mode");
    let (client_interval, client_timeout) =
        heartbeat_pair(table, "client_heartbeat_server", "server_timeout_client_connection");
    let (broker_interval, broker_timeout) =
        heartbeat_pair(table, "server_heartbeat_client", "client_timeout_server_connection");
    Config {
        server_name: table.get("server", server_name).unwrap_or(default.server_name),
        listen: listen(table).unwrap_or(default.listen),
        data_dir: path(table, "store", folder).unwrap_or(default.data_dir),
        cores: table.get("cores", |text| value::integer(text, 1..=MAX_CORES)),
        processor_ids: table.get("processor_ids", processor_ids).unwrap_or_default(),
        idle: table.get("idle", value::flag_choice).unwrap_or_default(),
        io: table.get("io", value::flag_choice).unwrap_or_default(),
        npsend_check_mode: table.get("npsend_check_mode", npsend_check_mode).unwrap_or_default(),
        max_connections: table.get("max_connections", value::count).filter(|&count| count > 0),
        max_msg_memory: match table.get("max_msg_memory", |text| Ok(parse_size(text)?)) {
            Some(0) => u64::MAX,
            bytes => bytes.unwrap_or(default.max_msg_memory),
        },
        msg_swapping: table.get("msg_swapping", value::boolean).unwrap_or(default.msg_swapping),
        max_client_msg_size: max_client_msg_size(table),
        max_subscriber_backlog: table
            .get("max_subscriber_backlog", |text| value::size(text, 64 * KB..=usize::MAX as u64))
            .map_or(default.max_subscriber_backlog, |bytes| bytes as usize),
        max_destinations_per_core: match table.get("max_destinations_per_core", value::count) {
            Some(0) => usize::MAX,
            count => count.unwrap_or(default.max_destinations_per_core),
        },
        flow_control: table.get("flow_control", value::boolean).unwrap_or(default.flow_control),
        handshake_timeout: table
            .get("handshake_timeout", |text| value::duration(text, MIN_TIMER..=DAY))
            .unwrap_or(default.handshake_timeout),
        heartbeats: Heartbeats { client_interval, broker_interval, client_timeout, broker_timeout },
        ..default
    }
}

fn server_name(text: &str) -> Result<String, Fault> {
    if text.chars().count() > MAX_SERVER_NAME_CHARS {
        return Err(format!("write at most {MAX_SERVER_NAME_CHARS} characters").into());
    }
    Ok(text.into())
}

fn listen(table: &mut Table<'_>) -> Option<Vec<SocketAddr>> {
    let mut addresses = Vec::new();
    for (line, found) in table.get_all("listen", MAX_LISTEN_LINES, |url| Ok(parse_listen(url)?)) {
        for address in found {
            if address.port() != 0 && addresses.contains(&address) {
                table.report.warn(line, format!("an earlier line already listens on {address}"));
            } else {
                addresses.push(address);
            }
        }
    }
    // The kernel refuses to bind one address of a port that is bound on all of them.
    let all = addresses.clone();
    addresses.retain(|address| !all.iter().any(|other| includes(other, address)));
    (!addresses.is_empty()).then_some(addresses)
}

fn includes(wide: &SocketAddr, narrow: &SocketAddr) -> bool {
    wide.ip().is_unspecified()
        && !narrow.ip().is_unspecified()
        && wide.is_ipv4() == narrow.is_ipv4()
        && wide.port() == narrow.port()
        && wide.port() != 0
}

fn path(table: &mut Table<'_>, key: &'static str, folder: &Path) -> Option<PathBuf> {
    let text = table.get(key, |text| Ok(text.to_owned()))?;
    let path = folder.join(&text);
    if value::is_windows_path(&text) {
        let message = format!(
            "`{key}` looks like a Windows path, which here means {}; write a Linux path",
            path.display()
        );
        table.report.warn(table.line_of(key), message);
    }
    Some(path)
}

/// A list such as `0,2,4-7`.
fn processor_ids(text: &str) -> Result<Vec<usize>, Fault> {
    let id = |text: &str| value::integer(text, 0..=MAX_PROCESSOR_ID).ok();
    let mut ids = Vec::new();
    for item in text.split(',').flat_map(str::split_whitespace) {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let Some((first, last)) = id(first).zip(id(last)).filter(|(first, last)| first <= last)
        else {
            return Err(format!("list CPUs from 0 to {MAX_PROCESSOR_ID}, such as 0,2,4-7").into());
        };
        ids.extend(first..=last);
        if ids.len() > MAX_CORES {
            return Err(format!("list at most {MAX_CORES} CPUs").into());
        }
    }
    Ok(ids)
}

fn npsend_check_mode(text: &str) -> Result<NpSendCheckMode, Fault> {
    let modes = [
        ("always", NpSendCheckMode::Always),
        ("never", NpSendCheckMode::Never),
        ("temp_dest", NpSendCheckMode::TempDest),
        ("auth", NpSendCheckMode::Auth),
        ("temp_auth", NpSendCheckMode::TempAuth),
        ("default", NpSendCheckMode::default()),
    ];
    value::choice(text, &modes)
}

fn max_client_msg_size(table: &mut Table<'_>) -> usize {
    const KEY: &str = "max_client_msg_size";
    match table.get(KEY, |text| Ok(parse_size(text)?)) {
        None | Some(0) => MAX_MESSAGE_BYTES,
        Some(bytes) if bytes <= MAX_MESSAGE_BYTES as u64 => bytes as usize,
        Some(_) => {
            let most = format_size(MAX_MESSAGE_BYTES as u64);
            let message = format!("`{KEY}` is lowered to {most}, the largest message there is");
            table.report.warn(table.line_of(KEY), message);
            MAX_MESSAGE_BYTES
        }
    }
}

/// How often one end sends a heartbeat, and how long the other waits for one.
fn heartbeat_pair(
    table: &mut Table<'_>,
    interval_key: &'static str,
    timeout_key: &'static str,
) -> (Option<Duration>, Option<Duration>) {
    let timer = |text: &str| match value::duration(text, Duration::ZERO..=DAY)? {
        Duration::ZERO => Ok(Duration::ZERO),
        _ => value::duration(text, MIN_TIMER..=DAY),
    };
    let (interval, timeout) = match (table.get(interval_key, timer), table.get(timeout_key, timer))
    {
        (Some(interval), Some(timeout)) => (interval, timeout),
        (None, Some(timeout)) => (Heartbeats::interval_for(timeout), timeout),
        (interval, None) => {
            let interval = interval.unwrap_or(Heartbeats::DEFAULT_INTERVAL);
            (interval, Heartbeats::timeout_for(interval))
        }
    };
    if !timeout.is_zero() && (interval.is_zero() || timeout < interval * 2) {
        let heartbeat = if interval.is_zero() { "off".into() } else { format!("{interval:?}") };
        let risk = format!("`{timeout_key}` is {timeout:?} and `{interval_key}` is {heartbeat}");
        let remedy = "make the timeout 3.5 times the heartbeat, or set just one of the two";
        let line = table.line_of(timeout_key);
        if interval.is_zero() || timeout <= interval {
            table
                .report
                .error(line, format!("{risk}, so an idle connection would be dropped; {remedy}"));
        } else {
            table
                .report
                .warn(line, format!("{risk}, so one late heartbeat drops a connection; {remedy}"));
        }
    }
    let unless_zero = |duration: Duration| (!duration.is_zero()).then_some(duration);
    (unless_zero(interval), unless_zero(timeout))
}
