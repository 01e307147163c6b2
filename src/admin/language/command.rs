//! What a command asks for, as plain data.

use crate::config::{AdminRight, DefinitionKind, DurableConfig, Edit, Right, Secret, Setting};
use crate::destination::{Destination, DestinationKind, Pattern};
use crate::selector::Selector;

/// One line of a script or of the shell.
#[derive(Debug)]
pub enum Statement {
    Blank,
    Command(Command),
    /// What needs no broker, and only prints this.
    Say(String),
    /// `set password` for this user, with the password left out.
    AskPassword(String),
    Connect(Login),
    Disconnect,
    Echo(bool),
    Exit,
}

/// What is left out stays as it was.
#[derive(Debug, Default)]
pub struct Login {
    pub url: Option<String>,
    pub user: Option<String>,
    pub password: Option<Secret>,
}

/// What a broker can be asked.
#[derive(Debug, Clone)]
pub enum Command {
    Create {
        kind: DestinationKind,
        name: Pattern,
        properties: Vec<Setting>,
    },
    Edit {
        kind: DestinationKind,
        name: Pattern,
        edit: Edit,
        properties: Vec<Setting>,
    },
    Delete {
        kind: DestinationKind,
        name: Pattern,
    },
    DeleteAll {
        kind: DestinationKind,
        pattern: Option<Pattern>,
    },
    Purge {
        kind: DestinationKind,
        name: Pattern,
    },
    PurgeAll {
        kind: DestinationKind,
        pattern: Option<Pattern>,
    },
    CreateUser {
        name: String,
        description: String,
        password: Option<Secret>,
    },
    SetPassword {
        user: String,
        password: Secret,
    },
    DeleteUser(String),
    CreateGroup {
        name: String,
        description: String,
    },
    DeleteGroup(String),
    Members {
        adds: bool,
        group: String,
        users: Vec<String>,
    },
    Rights {
        grants: bool,
        kind: DestinationKind,
        name: Pattern,
        who: Who,
        rights: Vec<Right>,
    },
    AdminRights {
        grants: bool,
        who: Who,
        rights: Vec<AdminRight>,
    },
    CreateBridge {
        ends: BridgeEnds,
        selector: Option<Selector>,
    },
    DeleteBridge(BridgeEnds),
    CreateDurable(DurableConfig),
    DeleteDurable(DurableChoice),
    PurgeDurable(DurableChoice),
    DeleteConnection(u64),
    DeleteMessage(String),
    Browse {
        queue: Destination,
        selector: Option<Selector>,
        limit: Option<usize>,
    },
    Move {
        from: Destination,
        to: Destination,
        selector: Option<Selector>,
    },
    Redeliver {
        selector: Option<Selector>,
    },
    CreateDefinition {
        kind: DefinitionKind,
        name: String,
        properties: Vec<Setting>,
    },
    EditDefinition {
        kind: DefinitionKind,
        name: String,
        edit: Edit,
        properties: Vec<Setting>,
    },
    DeleteDefinition(DefinitionKind, String),
    CreateJndiName {
        alias: String,
        destination: Destination,
    },
    DeleteJndiName(String),
    SetServer(Vec<Setting>),
    Compact(String),
    ShowDestinations {
        kind: DestinationKind,
        pattern: Option<Pattern>,
    },
    ShowDestination {
        kind: DestinationKind,
        name: Pattern,
    },
    /// All rows, or those of one name.
    Show(Listing, Option<String>),
    ShowAcl(Acl),
    WhoAmI,
    Shutdown,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Who {
    User(String),
    Group(String),
    /// Whichever of the two has this name.
    Either(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BridgeEnds {
    pub source_kind: DestinationKind,
    pub source: Pattern,
    pub target: Destination,
}

/// With no client id, `name` is a name that only one durable has, or `CLIENTID:NAME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DurableChoice {
    pub name: String,
    pub client_id: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    Server,
    Config,
    Durables,
    Consumers,
    Connections,
    Users,
    Groups,
    Bridges,
    Channels,
    Stores,
    Routes,
    Factories,
    Transports,
    JndiNames,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Acl {
    Destination(DestinationKind, Pattern),
    User(String),
    Group(String),
    Admin,
}

impl From<Command> for Statement {
    fn from(command: Command) -> Self {
        Self::Command(command)
    }
}
