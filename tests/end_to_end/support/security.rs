//! A broker with users and grants, and connections to it as one of them.

use std::fs;

use ringcast::{ConnectOptions, Connection, Error};
use tempfile::TempDir;

use super::{Broker, Setup};

/// A folder with these grants, and the users that they or `others` name. Each one's password is
/// its name and `-pw`.
pub fn folder_with_grants(acl: &str, others: &[&str]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let granted = acl.split_whitespace().filter_map(|word| word.strip_prefix("USER="));
    let names: std::collections::BTreeSet<_> = granted.chain(others.iter().copied()).collect();
    let users: String = names.iter().map(|name| format!("{name}:{name}-pw:\n")).collect();
    fs::write(folder.path().join("users.conf"), users).unwrap();
    fs::write(folder.path().join("acl.conf"), acl).unwrap();
    folder
}

impl Setup {
    /// Starts with authorization on, the users of `acl`, and `nobody`, who has no rights.
    #[track_caller]
    pub fn start_secured(self, acl: &str) -> Broker {
        self.set("authorization", "enabled").start_in(folder_with_grants(acl, &["nobody"]))
    }
}

impl Broker {
    pub fn try_login(&self, user: &str, password: &str) -> Result<Connection, Error> {
        Connection::connect(ConnectOptions::new(&self.url).credentials(user, password))
    }

    #[track_caller]
    pub fn as_user(&self, user: &str) -> Connection {
        self.try_login(user, &format!("{user}-pw")).unwrap()
    }

    #[track_caller]
    pub fn as_admin(&self) -> Connection {
        self.try_login("admin", "").unwrap()
    }

    /// Runs admin commands, which must succeed.
    #[track_caller]
    pub fn command(&self, commands: &[&str]) {
        let admin = self.as_admin();
        for command in commands {
            admin.administer(command).unwrap_or_else(|error| panic!("{command}: {error}"));
        }
    }
}
