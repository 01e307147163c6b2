//! Writes configuration folders, loads them, and asks the catalog about names.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use ringcast::Destination;
use ringcast::config::{Config, Policy, Properties};
use ringcast::destination::Pattern;
use tempfile::TempDir;

pub const MAIN: &str = "ringcast.conf";
pub const QUEUES: &str = "queues.conf";
pub const TOPICS: &str = "topics.conf";
pub const CHANNELS: &str = "channels.conf";
pub const STORES: &str = "stores.conf";
pub const DURABLES: &str = "durables.conf";
pub const BRIDGES: &str = "bridges.conf";

/// A folder with multicast and flow control on, channels `red` and `blue`, and any name allowed,
/// but for `files`.
pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let channels = "[red]\naddress=239.1.1.1:7000\n[blue]\naddress=239.1.1.2:7000";
    let base = [
        (MAIN, "multicast=on\nflow_control=on"),
        (QUEUES, ">"),
        (TOPICS, ">"),
        (CHANNELS, channels),
    ];
    for (name, text) in base.iter().chain(files) {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// The configuration and its warnings, or the errors, with the folder left out of the paths.
pub fn load(folder: &Path) -> Result<(Config, Vec<String>), String> {
    let shorten = |text: String| text.replace(&format!("{}/", folder.display()), "");
    let loaded = Config::load(folder).map_err(|error| shorten(error.to_string()))?;
    Ok((
        loaded.config,
        loaded.warnings.iter().map(|warning| shorten(warning.to_string())).collect(),
    ))
}

pub fn warned(files: &[(&str, &str)]) -> (Config, Vec<String>) {
    load(folder(files).path()).unwrap()
}

#[track_caller]
pub fn clean(files: &[(&str, &str)]) -> Config {
    let (config, warnings) = warned(files);
    assert_eq!(warnings, [""; 0]);
    config
}

/// Asserts that `file` with `text` draws one error, on `line`, that says `cause`.
#[track_caller]
pub fn refused(file: &str, text: &str, line: usize, cause: &str) {
    let error = load(folder(&[(file, text)]).path()).expect_err(text);
    let is_expected = error.starts_with(&format!("{file}:{line}: ")) && error.contains(cause);
    assert!(is_expected && error.lines().count() == 1, "{text:?} gave: {error}");
}

pub fn queue(config: &Config, name: &str) -> Option<Properties> {
    config.catalog.resolve(&Destination::queue(name).unwrap())
}

pub fn topic(config: &Config, name: &str) -> Option<Properties> {
    config.catalog.resolve(&Destination::topic(name).unwrap())
}

pub fn subscription(config: &Config, pattern: &str) -> Option<(u32, Vec<usize>)> {
    let found = config.catalog.resolve_subscription(&Pattern::new(pattern).unwrap())?;
    Some((found.prefetch, found.channels))
}

pub fn addresses(texts: &[&str]) -> Vec<SocketAddr> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

/// Asserts that the one `line` of `file` draws an error that says `cause`, where `^` stands.
#[track_caller]
pub fn refused_at(file: &str, before: &str, line: &str, cause: &str) {
    let column = line.chars().position(|c| c == '^').unwrap() + 1;
    let (text, number) =
        (format!("{before}\n{}", line.replace('^', "")), before.lines().count() + 1);
    refused(file, &text, number, &format!("{number}: column {column}: "));
    refused(file, &text, number, cause);
}

pub fn queue_policy(config: &Config, name: &str) -> Arc<Policy> {
    config.catalog.policy(&Destination::queue(name).unwrap())
}

pub fn topic_policy(config: &Config, name: &str) -> Arc<Policy> {
    config.catalog.policy(&Destination::topic(name).unwrap())
}
