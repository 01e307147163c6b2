//! What an admin command can do to the files, and why that can fail. Plain data.

use std::fmt;
use std::io;
use std::path::PathBuf;

use super::{Alias, DurableConfig, Grant, Password};
use crate::destination::{Destination, DestinationKind, Pattern};

/// A property or key as a command gives it, without quotes. A flag has no value.
#[derive(Clone, PartialEq, Eq)]
pub struct Setting {
    pub name: String,
    pub value: Option<String>,
}

impl fmt::Debug for Setting {
    /// The value could be a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setting").field("name", &self.name).finish_non_exhaustive()
    }
}

/// What becomes of the properties that something has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edit {
    /// `addprop`: those named are added or replaced.
    Add,
    /// `removeprop`: those named go, whatever their values.
    Remove,
    /// `setprop`: those named replace them all.
    Set,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DefinitionKind {
    Factory,
    Route,
}

impl fmt::Display for DefinitionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Factory => "factory",
            Self::Route => "route",
        })
    }
}

#[derive(Debug, Clone)]
pub enum Change {
    CreateDestination {
        kind: DestinationKind,
        name: Pattern,
        properties: Vec<Setting>,
    },
    /// Also removes the grants, bridges and aliases that spell this name.
    DeleteDestination {
        kind: DestinationKind,
        name: Pattern,
    },
    /// The destination must have an entry of its own.
    EditDestination {
        kind: DestinationKind,
        name: Pattern,
        edit: Edit,
        properties: Vec<Setting>,
    },
    /// The password is a hash or empty.
    CreateUser {
        name: String,
        description: String,
        password: Password,
    },
    /// Also removes its memberships and grants.
    DeleteUser {
        name: String,
    },
    SetPassword {
        user: String,
        password: Password,
    },
    CreateGroup {
        name: String,
        description: String,
    },
    /// Also removes its grants.
    DeleteGroup {
        name: String,
    },
    AddMember {
        group: String,
        user: String,
    },
    RemoveMember {
        group: String,
        user: String,
    },
    Grant(Grant),
    /// Revoking the admin right `all` takes every admin right that the principal was granted.
    Revoke(Grant),
    CreateBridge {
        source_kind: DestinationKind,
        source: Pattern,
        target: Destination,
        selector: Option<String>,
    },
    DeleteBridge {
        source_kind: DestinationKind,
        source: Pattern,
        target: Destination,
    },
    CreateDurable(DurableConfig),
    DeleteDurable {
        name: String,
        client_id: String,
    },
    /// A factory's type is its setting `type`.
    CreateDefinition {
        kind: DefinitionKind,
        name: String,
        settings: Vec<Setting>,
    },
    DeleteDefinition {
        kind: DefinitionKind,
        name: String,
    },
    EditDefinition {
        kind: DefinitionKind,
        name: String,
        edit: Edit,
        settings: Vec<Setting>,
    },
    CreateAlias(Alias),
    DeleteAlias {
        name: String,
    },
    /// Sets a key of the main file. No value, or an empty one, unsets it.
    SetServer(Setting),
}

/// Why nothing was changed. The text gives the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    AlreadyExists(String),
    #[error("{0}")]
    Invalid(String),
    /// A file could not be written, or was edited since it was read.
    #[error("cannot change {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}
