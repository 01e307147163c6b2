//! routes.conf: a section for each peer.

use std::fmt;
use std::path::{Path, PathBuf};

use super::diagnostic::{Report, quote};
use super::security_keys::{MAX_CERTIFICATE_FILES, client_identity};
use super::source::Line;
use super::syntax::{self, Assignment, Section};
use super::table::Table;
use super::value::{self, Fault};
use super::{Config, Definition, definitions_file};
use crate::destination::Pattern;
use crate::selector::Selector;
use crate::tls::client::ClientFiles;
use crate::wire::url::BrokerUrl;

pub const MAX_ROUTES: usize = 256;
const MAX_URLS: usize = 16;
const MAX_SELECTORS: usize = 1024;
const DEFAULT_ZONE: &str = "default_mhop_zone";
/// Keys of EMS that are recognised, and have no effect.
const INERT_KEYS: &[&str] = &[
    "topic_prefetch",
    "ssl_ciphers",
    "ssl_expected_hostname",
    "ssl_issuer",
    "ssl_password",
    "ssl_verify_host",
    "ssl_verify_hostname",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RouteSection {
    /// The peer's `server`.
    pub name: String,
    /// With none, the route waits for the peer to dial.
    pub urls: Vec<BrokerUrl>,
    pub zone: Zone,
    pub incoming: TopicSelectors,
    pub outgoing: TopicSelectors,
    pub tls: ClientFiles,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Zone {
    pub name: String,
    pub is_one_hop: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TopicSelectors(Vec<(Pattern, Selector)>);

impl TopicSelectors {
    /// A message crosses if its topic has none, or if it matches any.
    pub fn of(&self, topic: &str) -> Vec<Selector> {
        let matching = self.0.iter().filter(|(pattern, _)| pattern.matches(topic));
        matching.map(|(_, selector)| selector.clone()).collect()
    }
}

impl Config {
    pub fn route(&self, peer: &str) -> Option<&RouteSection> {
        self.route_sections.iter().find(|section| section.name == peer)
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} zone {:?}", if self.is_one_hop { "1hop" } else { "mhop" }, self.name)
    }
}

/// The sections as they are listed, and as they are followed.
pub(super) fn read(
    lines: &[Line<'_>],
    config: &Config,
    report: &mut Report,
) -> (Vec<Definition>, Vec<RouteSection>) {
    let folder = report.folder();
    let mut routes = Vec::<RouteSection>::new();
    let listed = definitions_file::read_with(lines, report, |section, report| {
        let (route, line) = (read_section(section, &folder, report), section.line());
        routes.retain(|earlier| earlier.name != route.name);
        let is_rival =
            |it: &&RouteSection| it.zone.name == route.zone.name && it.zone != route.zone;
        if !config.routing {
            let remedy = "write `routing = enabled` in the main file to use it";
            report.warn(line, format!("a route has no effect while routing is off; {remedy}"));
        } else if route.name == config.server_name {
            return report
                .warn(line, "a route with this broker's own `server` name is passed over");
        } else if let Some(rival) = routes.iter().find(is_rival) {
            let (name, zone) = (quote(&rival.name), &rival.zone);
            report.error(line, format!("route {name} is in the {zone}; give a zone one type"));
        } else if routes.len() == MAX_ROUTES {
            report.error(line, format!("there may be at most {MAX_ROUTES} routes; remove some"));
        }
        routes.push(route);
    });
    (listed, routes)
}

fn read_section(section: &Section<'_>, folder: &Path, report: &mut Report) -> RouteSection {
    let (incoming, outgoing) = selectors(section, report);
    let mut table = Table::new(section.body, report);
    let zone = Zone {
        name: table.get("zone_name", value::name).unwrap_or(DEFAULT_ZONE.into()),
        is_one_hop: table
            .get("zone_type", |text| value::choice(text, &[("mhop", false), ("1hop", true)]))
            .unwrap_or(false),
    };
    // Read as a secret, since a URL that is refused may have a password.
    let urls = table.get_secret("url").map_or(Ok(Vec::new()), |text| urls(text.expose()));
    let line = table.line_of("url");
    let urls = urls
        .map_err(|fault| table.report.error(line, format!("bad `url`: {fault}")))
        .unwrap_or_default();
    let path = |text: &str| Ok::<PathBuf, Fault>(folder.join(text));
    let trusted = table.get_all("ssl_trusted", MAX_CERTIFICATE_FILES, path);
    let tls = ClientFiles {
        trusted: trusted.into_iter().map(|(_, path)| path).collect(),
        identity: client_identity(&mut table, folder),
    };
    for key in ["incoming_topic", "outgoing_topic", "selector"] {
        table.get_secret(key);
    }
    table.finish(INERT_KEYS);
    RouteSection { name: section.name.into(), urls, zone, incoming, outgoing, tls }
}

/// A selector follows its topic on the same line, or on the next under the key `selector`.
fn selectors(section: &Section<'_>, report: &mut Report) -> (TopicSelectors, TopicSelectors) {
    let is = |found: &Assignment<'_>, key: &str| found.key.eq_ignore_ascii_case(key);
    let mut all = syntax::assignments(section.body, &mut Report::default());
    all.retain(|found| !found.value.is_empty());
    let (mut incoming, mut outgoing) = (Vec::new(), Vec::new());
    let mut all = all.iter().peekable();
    while let Some(found) = all.next() {
        let list = match found {
            _ if is(found, "incoming_topic") => &mut incoming,
            _ if is(found, "outgoing_topic") => &mut outgoing,
            _ if is(found, "selector") => {
                let remedy = "put an `incoming_topic` or `outgoing_topic` line just above it";
                report.error(found.line, format!("this `selector` has no topic; {remedy}"));
                continue;
            }
            _ => continue,
        };
        match topic_selector(found.value, all.next_if(|next| is(next, "selector"))) {
            Ok(_) if list.len() == MAX_SELECTORS => report.error(
                found.line,
                format!("`{}` may come at most {MAX_SELECTORS} times; remove some", found.key),
            ),
            Ok(pair) => list.push(pair),
            Err(fault) => report.error(found.line, format!("bad `{}`: {fault}", found.key)),
        }
    }
    (TopicSelectors(incoming), TopicSelectors(outgoing))
}

fn topic_selector(text: &str, next: Option<&Assignment<'_>>) -> Result<(Pattern, Selector), Fault> {
    let text = syntax::unquote(text).unwrap_or(text);
    let (topic, rest) = syntax::split_name(text).map_err(|flaw| flaw.fault)?;
    let rest = rest.trim();
    let selector = match (rest.split_once('='), next) {
        (_, Some(next)) if rest.is_empty() => next.value,
        (_, Some(_)) => return Err("it has a selector, and the next line has another".into()),
        (Some((key, value)), None) if key.trim().eq_ignore_ascii_case("selector") => value.trim(),
        _ => rest,
    };
    // A selector's own strings are in single quotes.
    let selector = if selector.starts_with('\'') { selector } else { syntax::unquote(selector)? };
    // A topic with no selector crosses whole, whatever other lines match it.
    let selector = Selector::parse(if selector.trim().is_empty() { "TRUE" } else { selector })?;
    Ok((Pattern::new(topic)?, selector.ok_or("the selector is empty")?))
}

fn urls(text: &str) -> Result<Vec<BrokerUrl>, Fault> {
    if text.split(',').count() > MAX_URLS {
        return Err(format!("write at most {MAX_URLS} URLs").into());
    }
    let remedy = "write tcp://HOST:PORT or ssl://HOST:PORT, or for a pair, two with a comma";
    let urls = text.split(',').map(BrokerUrl::parse).collect::<Result<_, _>>();
    urls.map_err(|fault| format!("{fault}; {remedy}").into())
}
