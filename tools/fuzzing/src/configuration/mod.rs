//! Configuration files, and changes to them. A part's first byte says which file the rest is, or
//! that it is an admin command, or a size, duration or URL.

mod changes;

use std::fs;
use std::path::Path;
use std::time::Duration;

use ringcast::config::units::{format_size, parse_duration, parse_size};
use ringcast::config::{Config, Folder};
use ringcast::wire::url::BrokerUrl;
use ringcast::{Destination, DestinationKind};

use crate::input::{join, prefixed, steps};
use crate::{admin, repository};

const FILES: [&str; 14] = [
    "ringcast.conf",
    "channels.conf",
    "stores.conf",
    "transports.conf",
    "queues.conf",
    "topics.conf",
    "bridges.conf",
    "durables.conf",
    "users.conf",
    "groups.conf",
    "acl.conf",
    "factories.conf",
    "routes.conf",
    "jndinames.conf",
];
const MAIN: u8 = 0;
const COMMAND: u8 = 14;
const VALUE: u8 = 15;

pub fn check(input: &[u8]) {
    let (directory, mut commands) = (tempfile::tempdir().unwrap(), Vec::new());
    let write = |file: u8, bytes: &[u8]| {
        fs::write(directory.path().join(FILES[usize::from(file)]), bytes).unwrap()
    };
    write(MAIN, b"multicast = on\nrouting = on\nflow_control = on\nserver = A");
    for (first, rest) in steps(input) {
        match first % 16 {
            MAIN => write(MAIN, &confined(rest)),
            COMMAND => commands.extend(String::from_utf8(confined(rest))),
            VALUE => check_value(&String::from_utf8_lossy(rest)),
            file => write(file, rest),
        }
    }
    check_folder(directory.path(), &commands);
}

/// The main file names files, which changes then write. So that none is outside the folder, only
/// the slashes after a URL's scheme stay.
fn confined(text: &[u8]) -> Vec<u8> {
    let mut kept: Vec<u8> = Vec::new();
    for &byte in text {
        let before = kept.strip_suffix(b"/").unwrap_or(&kept);
        let schemes = ["tcp:", "ssl:", "http:", "ws:"];
        let stays = byte != b'/' || schemes.iter().any(|it| before.ends_with(it.as_bytes()));
        kept.push(if stays { byte } else { b'_' });
    }
    kept
}

fn check_value(text: &str) {
    if let Ok(bytes) = parse_size(text)
        && bytes < 1 << 63
    {
        let again = parse_size(&format_size(bytes)).unwrap();
        assert!(again.abs_diff(bytes) <= bytes / 16, "{bytes} is shown as {again}");
    }
    if let Ok(url) = BrokerUrl::parse(text) {
        assert_eq!(BrokerUrl::parse(&url.to_string()), Ok(url));
    }
    if let Ok(duration) = parse_duration(text, None) {
        assert_eq!(parse_duration(text, Some(Duration::from_secs(1))), Ok(duration));
    }
}

fn check_folder(directory: &Path, commands: &[String]) {
    let (mut folder, loaded) = match Folder::open_offline(directory) {
        Ok(opened) => opened,
        Err(error) => return assert!(error.to_string().contains(directory.to_str().unwrap())),
    };
    consult(&loaded.config);
    let mut changed = None;
    for command in commands {
        let config = changed.as_ref().unwrap_or(&loaded.config);
        changed = changes::apply(&mut folder, config, command).or(changed);
    }
    if let Some(changed) = changed {
        let (_, restarted) = Folder::open_offline(directory).expect("changed files load");
        assert_eq!(changes::entries(&restarted.config), changes::entries(&changed));
    }
}

/// Asks what a broker would ask about each name that has an entry.
fn consult(config: &Config) {
    let catalog = &config.catalog;
    for kind in [DestinationKind::Queue, DestinationKind::Topic] {
        for pattern in catalog.patterns(kind) {
            assert!(catalog.has_entry(kind, pattern));
            config.properties_of(kind, pattern);
            catalog.resolve_subscription(pattern);
            if let Ok(name) = Destination::new(kind, &pattern.as_str().replace(['*', '>'], "a")) {
                catalog.resolve(&name);
                catalog.bridges(&name);
            }
        }
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let (mut seeds, mut fixture) = (Vec::new(), Vec::new());
    for (file, name) in (0..).zip(FILES) {
        // The samples show each key in a comment that has no blank after its `#`.
        if let Ok(sample) = fs::read_to_string(repository::path("conf").join(name)) {
            let lines = sample.lines().filter(|line| !line.starts_with("# ") && line.len() > 1);
            let lines = Vec::from_iter(lines.map(|line| line.trim_start_matches('#')));
            let size = if file == MAIN { 4 } else { usize::MAX };
            seeds.extend(lines.chunks(size).map(|lines| prefixed(file, lines.join("\n"))));
        }
        let name = if file == MAIN { "tibemsd.conf" } else { name };
        if let Ok(bytes) = fs::read(repository::path("tests/fixtures/ems-config").join(name)) {
            fixture.push(prefixed(file, bytes));
        }
    }
    let script = admin::script();
    let commands = Vec::from_iter(script.lines().map(|line| prefixed(COMMAND, line)));
    let wide = "\u{FEFF}a secure\r\n# é\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    let database = "[s]\ntype=dbstore\ndbstore_driver_url=postgresql://u:p@h:1/d?sslmode=require";
    seeds.extend([
        join(&fixture),
        join(&commands),
        join(&[prefixed(4, Vec::from_iter(wide)), commands[1].clone()]),
        join(&[prefixed(VALUE, "1.5 GiB"), prefixed(VALUE, "0.25min")]),
        join(&[prefixed(VALUE, "ssl://[::1]:7243"), prefixed(VALUE, "tcp://host/")]),
        prefixed(2, database),
    ]);
    seeds.extend(fixture.into_iter().chain(commands));
    seeds
}
