//! transports.conf: the other messaging systems that destinations `import` from and `export` to.

use std::path::{Path, PathBuf};

use async_nats::ServerAddr;

use super::Secret;
use super::definitions_file::{self, Definition};
use super::diagnostic::{Report, quote};
use super::main_file::path;
use super::security_keys::client_identity;
use super::source::Line;
use super::syntax::{self, Section};
use super::table::Table;
use super::units::{GB, KB, MB};
use super::value;
use crate::message::DeliveryMode;

/// Each has a connection to the broker, and one to its server.
const MAX_TRANSPORTS: usize = 256;
const DEFAULT_BACKLOG_BYTES: u64 = 64 * MB;
const DELIVERY_MODES: [(&str, DeliveryMode); 3] = [
    ("TIBEMS_PERSISTENT", DeliveryMode::Persistent),
    ("TIBEMS_NON_PERSISTENT", DeliveryMode::NonPersistent),
    ("TIBEMS_RELIABLE", DeliveryMode::Reliable),
];
/// EMS's own types, and the products that they reach.
const CLOSED_TYPES: [(&str, &str); 4] = [
    ("tibrv", "TIBCO Rendezvous"),
    ("tibrvcm", "TIBCO Rendezvous"),
    ("tibftl", "TIBCO FTL"),
    ("tibss", "TIBCO SmartSockets"),
];
/// The main file's keys that switch those types on.
const CLOSED_SWITCHES: [&str; 3] = ["tibrv_transports", "tibftl_transports", "tibss_transports"];

/// A section with `type = nats`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NatsTransport {
    pub name: String,
    /// At least one, and none has a password.
    pub urls: Vec<String>,
    pub login: NatsLogin,
    /// With none, the system's roots are trusted.
    pub trusted: Option<PathBuf>,
    /// The certificates' file and the key's.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub topic_import_mode: DeliveryMode,
    pub queue_import_mode: DeliveryMode,
    pub exports_headers: bool,
    pub exports_properties: bool,
    /// Bytes of messages that may wait, in each direction.
    pub max_backlog: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NatsLogin {
    None,
    User(String, Secret),
    Token(Secret),
    CredentialsFile(PathBuf),
}

/// Returns every section, and those that can be started. If it `aborts`, any other is an error.
pub(super) fn read(
    lines: &[Line<'_>],
    aborts: bool,
    report: &mut Report,
) -> (Vec<Definition>, Vec<NatsTransport>) {
    let mut started = Vec::<NatsTransport>::new();
    let definitions = definitions_file::read_with(lines, report, |section, report| {
        started.retain(|earlier| earlier.name != section.name);
        if started.len() == MAX_TRANSPORTS {
            return report.error(section.line(), "there may be 256 transports; remove some");
        }
        started.extend(read_section(section, aborts, report));
    });
    (definitions, started)
}

/// Warns of the main file's keys that switch on what Ringcast lacks.
pub(super) fn check_switches(table: &mut Table<'_>) {
    for key in CLOSED_SWITCHES {
        if table.get(key, value::boolean) == Some(true) {
            table.ignore(key, "here: Ringcast's transports have `type = nats`, and need no switch");
        }
    }
}

fn read_section(section: &Section<'_>, aborts: bool, report: &mut Report) -> Option<NatsTransport> {
    let folder = report.folder();
    let mut table = Table::new(section.body, report);
    let mut mode = |key| {
        let found = table.get(key, |text| value::choice(text, &DELIVERY_MODES));
        found.unwrap_or(DeliveryMode::NonPersistent)
    };
    let (topic_import_mode, queue_import_mode) = (mode("topic_import_dm"), mode("queue_import_dm"));
    let exports_headers = table.get("export_headers", value::boolean).unwrap_or(true);
    let exports_properties = table.get("export_properties", value::boolean).unwrap_or(true);
    let kind = table.get("type", |text| Ok(text.to_ascii_lowercase()));
    if kind.as_deref() != Some("nats") {
        pass_over(section, kind.as_deref(), aborts, table.report);
        return None;
    }
    if section.name.contains(',') {
        let fault = "`import` and `export` cannot name a transport with a comma; rename it";
        table.report.error(section.line(), fault);
    }
    let max_backlog = table.get("max_backlog", |text| value::size(text, 64 * KB..=64 * GB));
    let transport = NatsTransport {
        name: section.name.into(),
        urls: urls(&mut table, section),
        login: login(&mut table, &folder, section),
        trusted: path(&mut table, "ssl_trusted", &folder),
        identity: client_identity(&mut table, &folder),
        topic_import_mode,
        queue_import_mode,
        exports_headers,
        exports_properties,
        max_backlog: max_backlog.unwrap_or(DEFAULT_BACKLOG_BYTES) as usize,
    };
    table.finish(&[]);
    Some(transport)
}

fn pass_over(section: &Section<'_>, kind: Option<&str>, aborts: bool, report: &mut Report) {
    let closed = CLOSED_TYPES.iter().find(|(name, _)| Some(*name) == kind);
    let cause = match (closed, kind) {
        (Some((kind, product)), _) => format!("`{kind}` needs {product}, a closed product"),
        (None, Some(kind)) => format!("its type {} is unknown", quote(kind)),
        (None, None) => "it has no `type`".into(),
    };
    let fault = format!("transport {} is not started: {cause}", quote(section.name));
    if aborts {
        let remedy = "write `type = nats`, remove the section, or take that word out";
        let message = format!("{fault}, and `startup_abort_list` has TRANSPORTS; {remedy}");
        report.error(section.line(), message);
    } else {
        report.warn(section.line(), format!("{fault}; Ringcast has `type = nats`"));
    }
}

/// No error repeats the value, which may hold a password.
fn urls(table: &mut Table<'_>, section: &Section<'_>) -> Vec<String> {
    // Listings show the lines that the last one replaces too.
    let with_login = syntax::assignments(section.body, table.report)
        .into_iter()
        .find(|found| found.key.eq_ignore_ascii_case("url") && found.value.contains('@'));
    let text = table.get_secret("url");
    let urls =
        text.iter().flat_map(|text| text.expose().split(',')).flat_map(str::split_whitespace);
    let urls = Vec::from_iter(urls.map(String::from));
    if let Some(found) = with_login {
        let remedy = "write `user` and `password`, or `token`, on lines of their own";
        table.report.error(found.line, format!("`url` cannot hold a login; {remedy}"));
    } else if !urls.iter().all(|url| is_server(url)) {
        let remedy = "write nats://HOST:PORT or tls://HOST:PORT, with commas between several";
        table.report.error(table.line_of("url"), format!("bad value for `url`: {remedy}"));
    } else if urls.is_empty() {
        let name = quote(section.name);
        let remedy = "add a line such as `url = nats://127.0.0.1:4222`";
        table.report.error(section.line(), format!("transport {name} has no `url`; {remedy}"));
    }
    urls
}

fn is_server(url: &str) -> bool {
    url.parse::<ServerAddr>().is_ok_and(|address| {
        let host = address.host();
        let is_plausible = |c: char| c.is_ascii_alphanumeric() || ".-_:".contains(c);
        let is_host = !host.is_empty() && host.chars().all(is_plausible) && !address.is_websocket();
        let url = address.into_inner();
        is_host && url.path().len() <= 1 && url.query().is_none() && url.fragment().is_none()
    })
}

fn login(table: &mut Table<'_>, folder: &Path, section: &Section<'_>) -> NatsLogin {
    let user = table.get("user", |text| Ok(text.to_owned()));
    let (password, token) = (table.get_secret("password"), table.get_secret("token"));
    table.refuse_mangled("password", password.as_ref());
    match (user, password, token, path(table, "credentials_file", folder)) {
        (None, None, None, None) => NatsLogin::None,
        (Some(user), password, None, None) => {
            NatsLogin::User(user, password.unwrap_or_else(|| Secret::new("")))
        }
        (None, None, Some(token), None) => NatsLogin::Token(token),
        (None, None, None, Some(file)) => NatsLogin::CredentialsFile(file),
        _ => {
            let ways = "`user` with `password`, `token`, or `credentials_file`";
            let message = format!("a transport logs in by just one of {ways}; keep one");
            table.report.error(section.line(), message);
            NatsLogin::None
        }
    }
}
