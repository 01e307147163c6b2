//! The files of a configuration: what each is for, and its bytes as they were read.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::source::read_bounded;

/// What a file is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Main,
    Channels,
    Stores,
    Queues,
    Topics,
    Bridges,
    Durables,
    Users,
    Groups,
    Acl,
    Factories,
    Routes,
    Transports,
    Aliases,
}

impl Role {
    /// Every role but `Main`, with the key that names its file, and the file's usual name. Each
    /// comes after those that it refers to, which is the order of parsing.
    pub const OTHERS: [(Self, &str, &str); 13] = [
        (Self::Channels, "channels", "channels.conf"),
        (Self::Stores, "stores", "stores.conf"),
        (Self::Transports, "transports", "transports.conf"),
        (Self::Queues, "queues", "queues.conf"),
        (Self::Topics, "topics", "topics.conf"),
        (Self::Bridges, "bridges", "bridges.conf"),
        (Self::Durables, "durables", "durables.conf"),
        (Self::Users, "users", "users.conf"),
        (Self::Groups, "groups", "groups.conf"),
        (Self::Acl, "acl_list", "acl.conf"),
        (Self::Factories, "factories", "factories.conf"),
        (Self::Routes, "routes", "routes.conf"),
        (Self::Aliases, "jndinames", "jndinames.conf"),
    ];
}

pub(super) type Files = BTreeMap<Role, File>;

#[derive(Clone)]
pub(super) struct File {
    pub path: PathBuf,
    /// `None` if there is no such file.
    pub bytes: Option<Arc<[u8]>>,
    /// Whether `bytes` stand in for a file that is not there.
    pub is_built_in: bool,
    /// Whether it is still as its owner wrote it.
    pub is_original: bool,
    /// Whether a key of the main file names it.
    pub is_named: bool,
}

/// `None` if there is no such file.
pub(super) fn read(path: &Path) -> io::Result<Option<Arc<[u8]>>> {
    match read_bounded(path) {
        Ok(bytes) => Ok(Some(bytes.into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
