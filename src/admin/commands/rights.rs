//! The admin right that each command needs, and the rules that keep a lesser admin from becoming
//! a greater one.

use super::destinations::every_name;
use super::{Caller, Command};
use crate::admin::language::{Acl, Listing};
use crate::config::AdminRight::{self, *};
use crate::config::{ADMIN_GROUP, DefinitionKind, Permission, Principal, Right, Setting};
use crate::destination::DestinationKind::{self, Queue, Topic};
use crate::destination::{Destination, Pattern, UNDELIVERED, is_system_queue};
use crate::wire::{ErrorCode, Refusal};

type Verdict = Result<(), Refusal>;

/// What `change-server` may set. The other keys name files, addresses or secrets, and whoever
/// chooses those can read the host's files or become an admin.
const TUNING_KEYS: [&str; 22] = [
    "authorization",
    "client_heartbeat_server",
    "client_timeout_server_connection",
    "cores",
    "flow_control",
    "handshake_timeout",
    "idle",
    "io",
    "logfile_max_count",
    "logfile_max_size",
    "max_client_msg_size",
    "max_connections",
    "max_destinations_per_core",
    "max_msg_memory",
    "max_subscriber_backlog",
    "msg_swapping",
    "multicast",
    "npsend_check_mode",
    "processor_ids",
    "routing",
    "server_heartbeat_client",
    "server_timeout_client_connection",
];

impl Caller<'_> {
    pub fn authorize(&self, command: &Command) -> Verdict {
        let all_of = |pattern: &Option<Pattern>| pattern.clone().unwrap_or_else(every_name);
        match command {
            Command::Create { kind, name, .. } => self.needs_on(Right::Create, *kind, name),
            Command::Edit { kind, name, .. } => self.needs_on(Right::Modify, *kind, name),
            Command::Delete { kind, name } => self.needs_on(Right::Delete, *kind, name),
            Command::DeleteAll { kind, pattern } => {
                self.needs_on(Right::Delete, *kind, &all_of(pattern))
            }
            Command::Purge { kind, name } => self.needs_on(Right::Purge, *kind, name),
            Command::PurgeAll { kind, pattern } => {
                self.needs_on(Right::Purge, *kind, &all_of(pattern))
            }
            Command::SetPassword { user, .. } if user == self.user => Ok(()),
            // The files may hold rights for a name that is no user yet.
            Command::CreateUser { name, .. }
            | Command::SetPassword { user: name, .. }
            | Command::DeleteUser(name) => {
                self.needs(ChangeUser).and_then(|()| self.outranks(name))
            }
            Command::CreateGroup { .. } => self.needs(ChangeGroup),
            Command::DeleteGroup(group) | Command::Members { adds: false, group, .. } => {
                self.needs(ChangeGroup).and_then(|()| self.matches_group(group, is_admins))
            }
            Command::Members { group, .. } => {
                self.needs(ChangeGroup).and_then(|()| self.matches_group(group, |_| true))
            }
            Command::Rights { grants, kind, name, rights, .. } => {
                rights.iter().try_for_each(|&right| {
                    self.needs(if is_admins(right) { ChangeAdminAcl } else { ChangeAcl })?;
                    if *grants || is_admins(right) {
                        self.needs_on(right, *kind, name)
                    } else {
                        Ok(())
                    }
                })
            }
            Command::AdminRights { rights, .. } => {
                [ChangeAdminAcl].iter().chain(rights).try_for_each(|&right| self.needs(right))
            }
            Command::CreateBridge { .. } | Command::DeleteBridge(_) => self.needs(ChangeBridge),
            Command::CreateDurable(_) | Command::DeleteDurable(_) => self.needs(ChangeDurable),
            Command::PurgeDurable(_) => self.needs(PurgeDurable),
            Command::DeleteConnection(_) => self.needs(ChangeConnection),
            Command::DeleteMessage(_) => self.needs(ChangeMessage),
            Command::Browse { queue, .. } => {
                self.needs_on(Right::View, Queue, &Pattern::new(queue.name())?)
            }
            // These hold the messages of every destination.
            Command::Move { from, .. } if is_system_queue(from.name()) => self.needs(All),
            Command::Move { from, to, .. } => {
                self.needs_on(Right::Purge, Queue, &Pattern::new(from.name())?)?;
                self.needs_if_secure(Right::Receive, from)?;
                self.may_fill(to)
            }
            Command::Redeliver { .. } => {
                self.needs_on(Right::Purge, Queue, &Pattern::new(UNDELIVERED)?)
            }
            Command::CreateDefinition { kind, .. }
            | Command::EditDefinition { kind, .. }
            | Command::DeleteDefinition(kind, _) => {
                self.needs(if *kind == DefinitionKind::Route { ChangeRoute } else { ChangeFactory })
            }
            Command::CreateJndiName { .. } | Command::DeleteJndiName(_) => {
                self.needs(ChangeFactory)
            }
            Command::SetServer(settings) => {
                let tunes = |it: &Setting| TUNING_KEYS.contains(&&*it.name.to_ascii_lowercase());
                self.needs(if settings.iter().all(tunes) { ChangeServer } else { All })
            }
            Command::Compact(_) => self.needs(ChangeServer),
            Command::ShowDestinations { kind, pattern } => {
                let access = &self.config.access;
                let views_some =
                    access.allows_some(self.user, Right::View, *kind, &all_of(pattern));
                if views_some { Ok(()) } else { self.needs(ViewDestination) }
            }
            Command::ShowDestination { kind, name } => self.needs_on(Right::View, *kind, name),
            Command::Show(listing, _) => self.needs(right_to_list(*listing)),
            Command::ShowAcl(Acl::User(user)) if user == self.user => Ok(()),
            Command::ShowAcl(Acl::Admin) => self.needs(ViewAdminAcl),
            Command::ShowAcl(_) => self.needs(ViewAcl),
            Command::WhoAmI => Ok(()),
            Command::Shutdown => self.needs(Shutdown),
        }
    }

    /// Whether messages may be moved to `target`.
    pub fn may_fill(&self, target: &Destination) -> Verdict {
        self.needs_on(Right::Modify, target.kind(), &Pattern::new(target.name())?)?;
        self.needs_if_secure(
            if target.kind() == Topic { Right::Publish } else { Right::Send },
            target,
        )
    }

    pub fn needs(&self, right: AdminRight) -> Verdict {
        let has_it = self.config.access.has_admin_right(self.user, right);
        self.unless(has_it, format_args!("the admin right {right}"))
    }

    fn needs_on(&self, right: Right, kind: DestinationKind, name: &Pattern) -> Verdict {
        let has_it = self.config.access.allows_all(self.user, right, kind, name);
        self.unless(has_it, format_args!("the right {right} on {kind} {name}"))
    }

    fn needs_if_secure(&self, right: Right, destination: &Destination) -> Verdict {
        let is_secure = self.config.catalog.resolve(destination).is_some_and(|it| it.secure);
        if !(self.config.authorization && is_secure) {
            return Ok(());
        }
        self.needs_on(right, destination.kind(), &Pattern::new(destination.name())?)
    }

    /// Whether the caller has every admin right that `user` has, and so gains none by its login.
    fn outranks(&self, user: &str) -> Verdict {
        let mut groups = self.config.access.groups_of(user);
        groups.try_for_each(|group| self.matches_group(group, is_admins))?;
        self.matches(Principal::User(user.into()), is_admins)
    }

    fn matches_group(&self, group: &str, counts: fn(Right) -> bool) -> Verdict {
        if group == ADMIN_GROUP {
            return self.needs(All);
        }
        self.matches(Principal::Group(group.into()), counts)
    }

    /// Whether the caller has the global rights of `other`, and those others that `counts` picks.
    fn matches(&self, other: Principal, counts: fn(Right) -> bool) -> Verdict {
        let mut grants = self.config.access.grants().filter(|grant| grant.principal == other);
        let verdict = grants.try_for_each(|grant| match &grant.permission {
            Permission::Admin(rights) => rights.iter().try_for_each(|&right| self.needs(right)),
            Permission::Destination { kind, pattern, rights } => {
                let mut rights = rights.iter().filter(|&&right| counts(right));
                rights.try_for_each(|&right| self.needs_on(right, *kind, pattern))
            }
        });
        self.unless(
            verdict.is_ok(),
            format_args!("rights that {} {} has", other.noun(), other.name()),
        )
    }

    fn unless(&self, has_it: bool, what: impl std::fmt::Display) -> Verdict {
        let lacks =
            || Refusal::new(ErrorCode::NOT_AUTHORIZED, format!("{} lacks {what}", self.user));
        if has_it { Ok(()) } else { Err(lacks()) }
    }
}

fn right_to_list(listing: Listing) -> AdminRight {
    match listing {
        Listing::Server | Listing::Config | Listing::Channels | Listing::Stores => ViewServer,
        Listing::Transports => ViewServer,
        Listing::Durables => ViewDurable,
        Listing::Consumers | Listing::Connections => ViewConnection,
        Listing::Users => ViewUser,
        Listing::Groups => ViewGroup,
        Listing::Bridges => ViewBridge,
        Listing::Routes => ViewRoute,
        Listing::Factories | Listing::JndiNames => ViewFactory,
    }
}

/// Whether `right` is one for managing a destination, and not for using it.
pub fn is_admins(right: Right) -> bool {
    matches!(right, Right::View | Right::Create | Right::Delete | Right::Modify | Right::Purge)
}
