//! Makes the change that an admin command asks for. Whatever its names hold, it must add or remove
//! what it says, and nothing else.

use std::collections::BTreeSet;

use ringcast::DestinationKind;
use ringcast::admin::language::{Command, Statement, Who, parse};
use ringcast::config::{Alias, Change, Config, Folder, Grant, Password, Permission, Principal};

/// The configuration after `line`, unless that is refused.
pub fn apply(folder: &mut Folder, before: &Config, line: &str) -> Option<Config> {
    let Ok(Statement::Command(command)) = parse(line) else { return None };
    let change = change_of(command)?;
    let draft = folder.draft(std::slice::from_ref(&change)).ok()?;
    let after = draft.config.clone();
    // The main file may have named a folder, or a file in none.
    folder.commit(draft).ok()?;
    let (old, new) = (entries(before), entries(&after));
    if let Some(start) = added_by(&change) {
        let added = Vec::from_iter(new.difference(&old));
        assert!(new.iter().any(|it| it.starts_with(&start)), "{start} is not among {added:?}");
        assert!(added.iter().all(|it| it.starts_with(&start)), "{start} has added {added:?}");
    }
    Some(after)
}

/// What changes can touch, an entry a line. Inherited properties are left out.
pub fn entries(config: &Config) -> BTreeSet<String> {
    let (catalog, access, mut entries) = (&config.catalog, &config.access, BTreeSet::new());
    for kind in [DestinationKind::Queue, DestinationKind::Topic] {
        entries.extend(catalog.patterns(kind).map(|it| format!("{kind} {:?}", it.as_str())));
    }
    entries.extend(access.users().map(|it| format!("user {:?} {:?}", it.name, it.description)));
    for group in access.groups() {
        entries.insert(format!("group {:?} {:?}", group.name, group.description));
        entries.extend(group.members.iter().map(|it| format!("member {:?} {it:?}", group.name)));
    }
    entries.extend(access.grants().map(|it| format!("grant {:?} {it:?}", it.principal)));
    entries.extend(catalog.all_bridges().map(|it| format!("bridge {:?} {it:?}", it.target)));
    entries.extend(config.durables.iter().map(|it| format!("{it:?}")));
    entries.extend(config.aliases.iter().map(|it| format!("{it:?}")));
    let definitions = config.factories.iter().chain(&*config.routes);
    entries.extend(definitions.map(|it| format!("definition {:?} {it:?}", it.name)));
    entries
}

/// How the entry starts that `change` adds, if it adds one.
fn added_by(change: &Change) -> Option<String> {
    Some(match change {
        Change::CreateDestination { kind, name, .. } => format!("{kind} {:?}", name.as_str()),
        Change::CreateUser { name, description, .. } => format!("user {name:?} {description:?}"),
        Change::CreateGroup { name, description } => format!("group {name:?} {description:?}"),
        Change::AddMember { group, user } => format!("member {group:?} {user:?}"),
        Change::Grant(grant) => format!("grant {:?}", grant.principal),
        Change::CreateBridge { target, .. } => format!("bridge {target:?}"),
        Change::CreateDurable(durable) => format!("{durable:?}"),
        Change::CreateAlias(alias) => format!("{alias:?}"),
        Change::CreateDefinition { name, .. } => format!("definition {name:?}"),
        _ => return None,
    })
}

/// Passwords are left out, since hashing one takes as long as a hundred inputs.
fn change_of(command: Command) -> Option<Change> {
    let grant = |grants, who, permission| {
        let principal = match who {
            Who::Group(name) => Principal::Group(name),
            Who::User(name) | Who::Either(name) => Principal::User(name),
        };
        (if grants { Change::Grant } else { Change::Revoke })(Grant { principal, permission })
    };
    let password = Password::Empty;
    Some(match command {
        Command::Create { kind, name, properties } => {
            Change::CreateDestination { kind, name, properties }
        }
        Command::Edit { kind, name, edit, properties } => {
            Change::EditDestination { kind, name, edit, properties }
        }
        Command::Delete { kind, name } => Change::DeleteDestination { kind, name },
        Command::CreateUser { name, description, .. } => {
            Change::CreateUser { name, description, password }
        }
        Command::SetPassword { user, .. } => Change::SetPassword { user, password },
        Command::DeleteUser(name) => Change::DeleteUser { name },
        Command::CreateGroup { name, description } => Change::CreateGroup { name, description },
        Command::DeleteGroup(name) => Change::DeleteGroup { name },
        Command::Members { adds: true, group, mut users } => {
            Change::AddMember { group, user: users.pop()? }
        }
        Command::Members { group, mut users, .. } => {
            Change::RemoveMember { group, user: users.pop()? }
        }
        Command::Rights { grants, kind, name, who, rights } => {
            grant(grants, who, Permission::Destination { kind, pattern: name, rights })
        }
        Command::AdminRights { grants, who, rights } => {
            grant(grants, who, Permission::Admin(rights))
        }
        Command::CreateBridge { ends, selector } => Change::CreateBridge {
            source_kind: ends.source_kind,
            source: ends.source,
            target: ends.target,
            selector: selector.map(|selector| selector.as_str().into()),
        },
        Command::DeleteBridge(ends) => Change::DeleteBridge {
            source_kind: ends.source_kind,
            source: ends.source,
            target: ends.target,
        },
        Command::CreateDurable(durable) => Change::CreateDurable(durable),
        Command::DeleteDurable(it) => {
            Change::DeleteDurable { name: it.name, client_id: it.client_id.unwrap_or_default() }
        }
        Command::CreateDefinition { kind, name, properties } => {
            Change::CreateDefinition { kind, name, settings: properties }
        }
        Command::EditDefinition { kind, name, edit, properties } => {
            Change::EditDefinition { kind, name, edit, settings: properties }
        }
        Command::DeleteDefinition(kind, name) => Change::DeleteDefinition { kind, name },
        Command::CreateJndiName { alias: name, destination } => {
            Change::CreateAlias(Alias { name, destination })
        }
        Command::DeleteJndiName(name) => Change::DeleteAlias { name },
        Command::SetServer(mut settings) => Change::SetServer(settings.pop()?),
        _ => return None,
    })
}
