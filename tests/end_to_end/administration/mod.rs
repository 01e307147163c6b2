//! `ringcast admin`, and the commands that it sends.

mod changes;
mod messages;
mod rights;
mod scripts;
mod shell;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ringcast::{ConnectOptions, Connection, Error};
use serde_json::Value as Json;

use crate::support::*;

/// A connection that sends admin commands.
struct Admin(Connection);

impl Admin {
    fn of(broker: &Broker) -> Self {
        Self::named(broker, "admin")
    }

    fn named(broker: &Broker, user: &str) -> Self {
        Self(log_in(broker, user, "").unwrap())
    }

    fn attempt(&self, command: &str) -> Result<Json, Error> {
        self.0.administer(command).map(|reply| serde_json::from_str(&reply).unwrap())
    }

    /// Runs each line, and returns the last reply.
    #[track_caller]
    fn run(&self, commands: &str) -> Json {
        let mut reply = Json::Null;
        for line in commands.lines() {
            reply = self.attempt(line).unwrap_or_else(|error| panic!("{line}: {error}"));
        }
        reply
    }

    #[track_caller]
    fn rows(&self, command: &str) -> Vec<Json> {
        self.run(command)["rows"].as_array().unwrap().clone()
    }

    /// One field of each row, joined by blanks.
    #[track_caller]
    fn column(&self, command: &str, key: &str) -> String {
        let text = |row: &Json| row[key].as_str().map_or(row[key].to_string(), str::to_owned);
        Vec::from_iter(self.rows(command).iter().map(text)).join(" ")
    }
}

fn log_in(broker: &Broker, user: &str, password: &str) -> Result<Connection, Error> {
    Connection::connect(ConnectOptions::new(&broker.url).credentials(user, password))
}

/// The configuration files of a broker that a [`Setup`] started.
fn files(broker: &Broker) -> BTreeMap<PathBuf, String> {
    let folder = broker.data_folder().parent().map(Path::to_owned).unwrap();
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter_map(|path| Some((path.clone(), fs::read_to_string(path).ok()?))).collect()
}

/// Serves `folder` as it is, where [`Setup::start_in`] would write its files anew.
fn serve_again(folder: tempfile::TempDir) -> Broker {
    let mut serve = ringcast("serve --http off --config");
    Broker::start(serve.arg(folder.path()), folder)
}
