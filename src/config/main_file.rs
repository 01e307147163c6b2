//! The keys of ringcast.conf, or tibemsd.conf.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::address::Hosts;
use super::diagnostic::Report;
use super::files::Role;
use super::idle::IdleWord;
use super::settings::{Config, Heartbeats, Http, MAX_CORES, NpSendCheckMode, StartupAborts};
use super::source::Line;
use super::table::{Keys, Table};
use super::units::{KB, format_size, parse_size};
use super::value::{self, DAY, Fault};
use super::{failover, security_keys, transports_file};
use crate::message::MAX_BODY_BYTES;

const MAX_LOG_FILES: usize = 10_000;
const MAX_LISTEN_LINES: usize = 64;
/// The last CPU that the C library's affinity mask can name.
const MAX_PROCESSOR_ID: usize = 1023;
/// Anything shorter is lost in the delays of scheduling.
const MIN_TIMER: Duration = Duration::from_millis(10);

const SPELLINGS: [(&str, &str); 3] = [
    // As an unknown key, this one would leave the broker open with just a warning.
    ("authorisation", "authorization"),
    ("np_send_check_mode", "npsend_check_mode"),
    ("npcheck_send_mode", "npsend_check_mode"),
];

/// What the main file says. What the other files give `config` is still empty.
pub(super) struct MainFile {
    pub config: Config,
    /// The other files, and whether a key names each.
    pub paths: Vec<(Role, PathBuf, bool)>,
    pub is_multicast: bool,
    pub keys: Keys,
}

pub(super) fn read(lines: &[Line<'_>], hosts: Hosts, report: &mut Report) -> MainFile {
    let folder = report.folder();
    if lines.is_empty() {
        // What a failed copy leaves must not open the broker to the network unremarked.
        report.warn(None, "no settings, so the broker listens on every interface; add `listen`");
    }
    let mut table = Table::new(lines, report);
    SPELLINGS.iter().for_each(|(spelling, key)| table.alias(spelling, key));
    let mut config = config(&mut table, &folder, hosts);
    security_keys::read(&mut table, &folder, &mut config);
    let paths = Role::OTHERS.map(|(role, key, usual)| match path(&mut table, key, &folder) {
        Some(path) => (role, path, true),
        None => (role, folder.join(usual), false),
    });
    let is_multicast = table.get("multicast", value::boolean).unwrap_or(false);
    read_routing(&mut table, &mut config);
    transports_file::check_switches(&mut table);
    let keys = table.finish(&[]);
    MainFile { config, paths: paths.into(), is_multicast, keys }
}

/// `key` as the documentation spells it.
pub(super) fn usual_spelling(key: &str) -> String {
    let found = SPELLINGS.iter().find(|(spelling, _)| spelling.eq_ignore_ascii_case(key));
    found.map_or(key, |(_, usual)| usual).to_ascii_lowercase()
}

fn read_routing(table: &mut Table<'_>, config: &mut Config) {
    const TIMERS: [&str; 2] = ["server_heartbeat_server", "server_timeout_server_connection"];
    config.routing = table.get("routing", value::boolean).unwrap_or(false);
    config.password = table.get_secret("password");
    if !config.routing {
        let time = |text: &str| value::duration(text, Duration::ZERO..=Duration::MAX);
        let timers =
            Vec::from_iter(TIMERS.into_iter().filter(|key| table.get(key, time).is_some()));
        for key in timers.into_iter().chain(config.password.as_ref().map(|_| "password")) {
            table.ignore(key, "while routing is off");
        }
        return;
    }
    config.route_heartbeats = heartbeat_pair(table, TIMERS[0], TIMERS[1]);
    table.refuse_mangled("password", config.password.as_ref());
}

fn config(table: &mut Table<'_>, folder: &Path, hosts: Hosts) -> Config {
    let default = Config::default();
    let (client_interval, client_timeout) =
        heartbeat_pair(table, "client_heartbeat_server", "server_timeout_client_connection");
    let (broker_interval, broker_timeout) =
        heartbeat_pair(table, "server_heartbeat_client", "client_timeout_server_connection");
    let (listen, tls_listen) = listen(table, hosts);
    Config {
        server_name: table.get("server", value::name).unwrap_or(default.server_name),
        listen: if listen.is_empty() && tls_listen.is_empty() { default.listen } else { listen },
        tls_listen,
        http: table.get("monitor_listen", |text| http(text, hosts)).unwrap_or_default(),
        health_listen: table.get("health_check_listen", |url| Ok(hosts.http_listen(url)?)),
        http_host_names: table
            .get("monitor_host_names", |names| {
                Ok(names.split(',').map(|name| name.trim().to_owned()).collect())
            })
            .unwrap_or_default(),
        stomp_listen: table.get("stomp_listen", |url| Ok(hosts.stomp_listen(url)?)),
        stomp_origins: table.get("stomp_allowed_origins", origins).unwrap_or_default(),
        logfile: path(table, "logfile", folder),
        logfile_max_size: table
            .get("logfile_max_size", |text| Ok(parse_size(text)?))
            .filter(|&bytes| bytes > 0),
        logfile_max_count: table
            .get("logfile_max_count", |text| value::integer(text, 0..=MAX_LOG_FILES))
            .filter(|&count| count > 0)
            .map_or(default.logfile_max_count, |count| count.max(2)),
        startup_aborts: table.get("startup_abort_list", startup_aborts).unwrap_or_default(),
        data_dir: path(table, "store", folder).unwrap_or(default.data_dir),
        cores: table.get("cores", |text| value::integer(text, 1..=MAX_CORES)),
        processor_ids: table.get("processor_ids", processor_ids).unwrap_or_default(),
        idle: table.get("idle", value::flag_choice::<IdleWord>).map(Into::into).unwrap_or_default(),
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
        failover: failover::read(table),
        ..default
    }
}

fn http(text: &str, hosts: Hosts) -> Result<Http, Fault> {
    match value::boolean(text) {
        Ok(false) => Ok(Http::Off),
        _ => Ok(Http::At(hosts.http_listen(text)?)),
    }
}

/// Each as a browser sends it, which is without a path, and without its scheme's usual port.
fn origins(text: &str) -> Result<Vec<String>, Fault> {
    let read = |origin: &str| {
        let origin = origin.strip_suffix('/').unwrap_or(origin).to_ascii_lowercase();
        let usual_port = match origin.split_once("://") {
            None if origin == "*" => "",
            Some((scheme, host))
                if !scheme.is_empty() && !host.is_empty() && !host.contains(['/', '*']) =>
            {
                match scheme {
                    "http" => ":80",
                    "https" => ":443",
                    _ => "",
                }
            }
            _ => return Err("write `*`, or origins such as https://app.example.com:8443".into()),
        };
        Ok(origin.strip_suffix(usual_port).unwrap_or(&origin).to_owned())
    };
    text.split(',').flat_map(str::split_whitespace).map(read).collect()
}

fn startup_aborts(text: &str) -> Result<StartupAborts, Fault> {
    let names = ["CONFIG_ERRORS", "CONFIG_FILES", "DB_FILES", "MULTICAST", "SSL", "TRANSPORTS"];
    let mut aborts = StartupAborts::default();
    for word in text.split(',').flat_map(str::split_whitespace) {
        match value::choice(word, &names.map(|name| (name, name)))? {
            "CONFIG_FILES" => aborts.on_missing_file = true,
            "DB_FILES" => aborts.on_missing_store = true,
            "TRANSPORTS" => aborts.on_transport = true,
            // The others stop a start whether they are listed or not.
            _ => {}
        }
    }
    Ok(aborts)
}

/// The `tcp://` and the `ssl://` addresses.
fn listen(table: &mut Table<'_>, hosts: Hosts) -> (Vec<SocketAddr>, Vec<SocketAddr>) {
    let (mut plain, mut tls) = (Vec::new(), Vec::new());
    for (line, found) in table.get_all("listen", MAX_LISTEN_LINES, |url| Ok(hosts.listen(url)?)) {
        let (addresses, others) =
            if found.is_tls { (&mut tls, &plain) } else { (&mut plain, &tls) };
        for address in found.addresses {
            let clashes = |other: &SocketAddr| {
                (address.port() != 0 && address == *other)
                    || includes(&address, other)
                    || includes(other, &address)
            };
            if others.iter().any(clashes) {
                let remedy = "give tcp:// and ssl:// a port each";
                table
                    .report
                    .error(line, format!("an earlier line has the port of {address}; {remedy}"));
            } else if address.port() != 0 && addresses.contains(&address) {
                table.report.warn(line, format!("an earlier line already listens on {address}"));
            } else {
                addresses.push(address);
            }
        }
    }
    // The kernel refuses to bind one address of a port that is bound on all of them.
    for addresses in [&mut plain, &mut tls] {
        let all = addresses.clone();
        addresses.retain(|address| !all.iter().any(|other| includes(other, address)));
    }
    (plain, tls)
}

fn includes(wide: &SocketAddr, narrow: &SocketAddr) -> bool {
    wide.ip().is_unspecified()
        && !narrow.ip().is_unspecified()
        && wide.is_ipv4() == narrow.is_ipv4()
        && wide.port() == narrow.port()
        && wide.port() != 0
}

pub(super) fn path(table: &mut Table<'_>, key: &'static str, folder: &Path) -> Option<PathBuf> {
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
        None | Some(0) => MAX_BODY_BYTES,
        Some(bytes) if bytes <= MAX_BODY_BYTES as u64 => bytes as usize,
        Some(_) => {
            let most = format_size(MAX_BODY_BYTES as u64);
            let message = format!("`{KEY}` is lowered to {most}, the largest message there is");
            table.report.warn(table.line_of(KEY), message);
            MAX_BODY_BYTES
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
