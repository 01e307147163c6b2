//! Writes configuration folders, loads them, and asks the catalog about names.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use ringcast::config::{
    Change, ChangeError, Config, Folder, Password, Policy, Properties, Setting,
};
use ringcast::destination::Pattern;
use ringcast::{Destination, DestinationKind};
use tempfile::TempDir;

pub const MAIN: &str = "ringcast.conf";
pub const QUEUES: &str = "queues.conf";
pub const TOPICS: &str = "topics.conf";
pub const CHANNELS: &str = "channels.conf";
pub const STORES: &str = "stores.conf";
pub const DURABLES: &str = "durables.conf";
pub const BRIDGES: &str = "bridges.conf";
pub const USERS: &str = "users.conf";
pub const GROUPS: &str = "groups.conf";
pub const ACL: &str = "acl.conf";

/// A copy of the EMS folder among the fixtures.
pub fn ems_folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/ems-config");
    for (name, bytes) in contents(&fixture) {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

/// Every file of a folder, by name.
pub fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap()))
        .collect()
}

pub fn text(folder: &TempDir, file: &str) -> String {
    fs::read_to_string(folder.path().join(file)).unwrap()
}

/// Opens the folder and commits `changes`. Gives the notices, and what a restart then loads.
pub fn change(folder: &TempDir, changes: &[Change]) -> Result<(Config, Vec<String>), ChangeError> {
    let (mut files, _) = Folder::open(folder.path()).unwrap();
    let draft = files.draft(changes)?;
    let notices = draft.notices.clone();
    files.commit(draft)?;
    Ok((load(folder.path()).unwrap().0, notices))
}

pub fn pattern(text: &str) -> Pattern {
    Pattern::new(text).unwrap()
}

fn setting(name: &str, value: Option<&str>) -> Setting {
    Setting { name: name.into(), value: value.map(str::to_owned) }
}

/// `name=value` and `name`, separated by blanks.
pub fn settings(text: &str) -> Vec<Setting> {
    let setting = |word: &str| match word.split_once('=') {
        Some((name, value)) => setting(name, Some(value)),
        None => setting(word, None),
    };
    text.split_whitespace().map(setting).collect()
}

pub fn create_queue(name: &str, properties: &str) -> Change {
    let (kind, properties) = (DestinationKind::Queue, settings(properties));
    Change::CreateDestination { kind, name: pattern(name), properties }
}

pub fn create_user(name: &str, description: &str) -> Change {
    Change::CreateUser {
        name: name.into(),
        description: description.into(),
        password: Password::Empty,
    }
}

pub fn set_server(key: &str, value: &str) -> Change {
    Change::SetServer(setting(key, Some(value)))
}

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
