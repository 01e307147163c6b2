//! How logs, monitors and the shell's questions write a command: never with a password.

use std::fmt;

use super::command::{BridgeEnds, Command, DurableChoice, Who};
use super::scanner;
use crate::config::{DefinitionKind, Edit, Setting};
use crate::destination::Pattern;
use crate::selector::Selector;

impl Command {
    /// Whether a shell asks first, and so whether a script may hold an answer.
    pub fn is_destructive(&self) -> bool {
        let is_destructive = |change: String| {
            ["delete ", "purge ", "shutdown"].iter().any(|verb| change.starts_with(verb))
        };
        self.change().is_some_and(is_destructive)
    }

    pub fn holds_password(&self) -> bool {
        match self {
            Self::CreateUser { password, .. } => password.is_some(),
            Self::SetPassword { .. } => true,
            Self::CreateDefinition { properties, .. }
            | Self::EditDefinition { properties, .. }
            | Self::SetServer(properties) => properties.iter().any(is_secret),
            _ => false,
        }
    }

    /// The command for logs and monitors, without passwords. `None` if it changes nothing.
    pub fn change(&self) -> Option<String> {
        let name_of = |pattern: &Pattern| quoted(pattern.as_str());
        let filter = |pattern: &Option<Pattern>| pattern.as_ref().map(name_of).unwrap_or_default();
        let verb = |grants: &bool| if *grants { "grant" } else { "revoke" };
        let text = match self {
            Self::Create { kind, name, properties } => {
                format!("create {kind} {} {}", name_of(name), listed(properties))
            }
            Self::Edit { kind, name, edit, properties } => {
                format!("{} {kind} {} {}", edit_verb(edit), name_of(name), listed(properties))
            }
            Self::Delete { kind, name } => format!("delete {kind} {}", name_of(name)),
            Self::DeleteAll { kind, pattern } => format!("delete all {kind}s {}", filter(pattern)),
            Self::Purge { kind, name } => format!("purge {kind} {}", name_of(name)),
            Self::PurgeAll { kind, pattern } => format!("purge all {kind}s {}", filter(pattern)),
            Self::CreateUser { name, .. } => format!("create user {}", quoted(name)),
            Self::SetPassword { user, .. } => format!("set password {}", quoted(user)),
            Self::DeleteUser(name) => format!("delete user {}", quoted(name)),
            Self::CreateGroup { name, .. } => format!("create group {}", quoted(name)),
            Self::DeleteGroup(name) => format!("delete group {}", quoted(name)),
            Self::Members { adds, group, users } => {
                let users = joined(users.iter().map(|user| quoted(user)), ",");
                format!("{} member {} {users}", if *adds { "add" } else { "remove" }, quoted(group))
            }
            Self::Rights { grants, kind, name, who, rights } => {
                format!("{} {kind} {} {who} {}", verb(grants), name_of(name), joined(rights, ","))
            }
            Self::AdminRights { grants, who, rights } => {
                format!("{} admin {who} {}", verb(grants), joined(rights, ","))
            }
            Self::CreateBridge { ends, selector } => {
                format!("create bridge {ends} {}", keyed(selector))
            }
            Self::DeleteBridge(ends) => format!("delete bridge {ends}"),
            Self::CreateDurable(durable) => {
                let (topic, name) = (name_of(&durable.pattern), quoted(&durable.name));
                let (id, selector) = (quoted(&durable.client_id), keyed(&durable.selector));
                format!("create durable {topic} {name} clientid={id} {selector}")
            }
            Self::DeleteDurable(durable) => format!("delete durable {durable}"),
            Self::PurgeDurable(durable) => format!("purge durable {durable}"),
            Self::DeleteConnection(id) => format!("delete connection {id}"),
            Self::DeleteMessage(id) => format!("delete message {}", quoted(id)),
            Self::Move { from, to, selector } => {
                let (from, to) = (quoted(from.name()), quoted(to.name()));
                format!("move queue {from} {to} {}", keyed(selector))
            }
            Self::Redeliver { selector } => format!("redeliver {}", keyed(selector)),
            Self::CreateDefinition { kind, name, properties } => {
                let mut properties = listed(properties);
                if *kind == DefinitionKind::Factory {
                    // Its type is the first of them, and is written without a key.
                    properties = properties.replacen("type=", "", 1);
                }
                format!("create {} {} {properties}", noun(kind), quoted(name))
            }
            Self::EditDefinition { kind, name, edit, properties } => {
                format!(
                    "{} {} {} {}",
                    edit_verb(edit),
                    noun(kind),
                    quoted(name),
                    listed(properties)
                )
            }
            Self::DeleteDefinition(kind, name) => format!("delete {} {}", noun(kind), quoted(name)),
            Self::CreateJndiName { alias, destination } => {
                let (kind, name) = (destination.kind(), quoted(destination.name()));
                format!("create jndiname {} {kind} {name}", quoted(alias))
            }
            Self::DeleteJndiName(alias) => format!("delete jndiname {}", quoted(alias)),
            Self::SetServer(properties) => format!("set server {}", listed(properties)),
            Self::Compact(store) => format!("compact {}", quoted(store)),
            Self::Shutdown => "shutdown".into(),
            Self::Browse { .. }
            | Self::ShowDestinations { .. }
            | Self::ShowDestination { .. }
            | Self::Show(..)
            | Self::ShowAcl(_)
            | Self::WhoAmI => return None,
        };
        Some(text.trim_end().to_owned())
    }
}

/// Without quotes, text that has `=` could be taken for a key and its value.
fn quoted(text: &str) -> String {
    let word = scanner::quoted(text);
    if word == text && text.contains('=') { format!("\"{text}\"") } else { word }
}

fn joined(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}

fn keyed(selector: &Option<Selector>) -> String {
    selector.as_ref().map(|it| format!("selector={}", quoted(it.as_str()))).unwrap_or_default()
}

/// Whether the value is a password, or a URL that could hold one.
fn is_secret(setting: &Setting) -> bool {
    let has_login = |value: &String| value.contains("://") && value.contains('@');
    let name = setting.name.to_ascii_lowercase();
    name.contains("pass") || name.contains("credential") || setting.value.iter().any(has_login)
}

fn listed(settings: &[Setting]) -> String {
    let spell = |setting: &Setting| match &setting.value {
        None => setting.name.clone(),
        Some(_) if is_secret(setting) => format!("{}=***", setting.name),
        Some(value) => format!("{}={}", setting.name, quoted(value)),
    };
    joined(settings.iter().map(spell), " ")
}

fn edit_verb(edit: &Edit) -> &'static str {
    match edit {
        Edit::Add => "addprop",
        Edit::Remove => "removeprop",
        Edit::Set => "setprop",
    }
}

fn noun(kind: &DefinitionKind) -> &'static str {
    if *kind == DefinitionKind::Route { "route" } else { "factory" }
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => write!(f, "user={}", quoted(name)),
            Self::Group(name) => write!(f, "group={}", quoted(name)),
            Self::Either(name) => f.write_str(&quoted(name)),
        }
    }
}

impl fmt::Display for BridgeEnds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = quoted(&format!("{}:{}", self.source_kind, self.source));
        let target = quoted(&format!("{}:{}", self.target.kind(), self.target.name()));
        write!(f, "source={source} target={target}")
    }
}

impl fmt::Display for DurableChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quoted(&self.name))?;
        self.client_id.iter().try_for_each(|id| write!(f, " clientid={}", quoted(id)))
    }
}
