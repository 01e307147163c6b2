//! Users, groups and their rights: changing them, and `showacl`.

use serde_json::json;

use super::rights::is_admins;
use super::{Caller, Outcome, Reply, Rows, bad_command, not_found};
use crate::admin::language::{Acl, Who};
use crate::config::{AdminRight, Change, EVERYONE, Grant, Password, Permission, Principal, Secret};
use crate::wire::Refusal;

/// With a name and a client id, it has to fit the first frame of a connection.
const MAX_PASSWORD_BYTES: usize = 1_024;

impl Caller<'_> {
    pub async fn create_user(
        &self,
        name: String,
        description: String,
        password: Option<Secret>,
    ) -> Outcome {
        let password = self.hash(password.as_ref().map_or("", Secret::expose)).await?;
        let (done, notice) = (format!("Created user {name}"), warn_if_empty(&name, &password));
        Ok(self
            .change(Change::CreateUser { name, description, password }, done)
            .await?
            .noting(notice))
    }

    pub async fn set_password(&self, user: String, password: Secret) -> Outcome {
        let password = self.hash(password.expose()).await?;
        let (done, notice) =
            (format!("Set the password of {user}"), warn_if_empty(&user, &password));
        Ok(self.change(Change::SetPassword { user, password }, done).await?.noting(notice))
    }

    async fn hash(&self, password: &str) -> Result<Password, Refusal> {
        if password.len() > MAX_PASSWORD_BYTES {
            return Err(bad_command(format_args!(
                "a password has at most {MAX_PASSWORD_BYTES} bytes"
            )));
        }
        Ok(self.hub.hash(password).await)
    }

    pub async fn members(&self, adds: bool, group: String, users: Vec<String>) -> Outcome {
        let (verb, way) = if adds { ("Added", "to") } else { ("Removed", "from") };
        let reply = Reply::said(format_args!("{verb} {} {way} group {group}", users.join(", ")));
        let change = |user| match group.clone() {
            group if adds => Change::AddMember { group, user },
            group => Change::RemoveMember { group, user },
        };
        Ok(reply.noting(self.hub.change(users.into_iter().map(change).collect()).await?))
    }

    pub fn principal(&self, who: Who) -> Result<Principal, Refusal> {
        let name = match who {
            Who::User(name) => return Ok(Principal::User(name)),
            Who::Group(name) => return Ok(Principal::Group(name)),
            Who::Either(name) => name,
        };
        let (user, group) = (Principal::User(name.clone()), Principal::Group(name.clone()));
        match (self.config.access.knows(&user), self.config.access.knows(&group)) {
            (true, false) => Ok(user),
            (false, true) => Ok(group),
            (false, false) => Err(not_found(format_args!("user or group {name}"))),
            (true, true) => Err(bad_command(format_args!(
                "{name} is a user and a group; write user= or group="
            ))),
        }
    }

    pub async fn grant(&self, grants: bool, grant: Grant) -> Outcome {
        let done =
            format!("Changed the rights of {} {}", grant.principal.noun(), grant.principal.name());
        self.change(if grants { Change::Grant(grant) } else { Change::Revoke(grant) }, done).await
    }

    /// A user's rights include those of its groups, and a destination's those of its patterns.
    pub fn show_acl(&self, acl: &Acl) -> Outcome {
        let access = &self.config.access;
        let principals = match acl {
            Acl::User(name) => {
                let groups = access.groups_of(name).chain([EVERYONE]);
                let groups = groups.map(|group| Principal::Group(group.into()));
                [Principal::User(name.clone())].into_iter().chain(groups).collect()
            }
            Acl::Group(name) => vec![Principal::Group(name.clone())],
            Acl::Destination(..) | Acl::Admin => Vec::new(),
        };
        if let Some(unknown) = principals.first().filter(|asked| !access.knows(asked)) {
            return Err(not_found(format_args!("{} {}", unknown.noun(), unknown.name())));
        }
        let is_wanted = |grant: &&Grant| match (acl, &grant.permission) {
            (Acl::Admin, permission) => matches!(permission, Permission::Admin(_)),
            (Acl::Destination(wanted, name), Permission::Destination { kind, pattern, .. }) => {
                kind == wanted && pattern.overlaps(name)
            }
            _ => principals.contains(&grant.principal),
        };
        let sees_admins =
            *acl == Acl::User(self.user.into()) || self.needs(AdminRight::ViewAdminAcl).is_ok();
        let row = |Grant { principal, permission }: &Grant| {
            let (kind, name, rights): (_, _, Vec<_>) = match permission {
                Permission::Admin(rights) => {
                    let shown = rights.iter().filter(|_| sees_admins);
                    ("admin".into(), None, shown.map(|right| right.name()).collect())
                }
                Permission::Destination { kind, pattern, rights } => {
                    let shown = rights.iter().filter(|&&right| sees_admins || !is_admins(right));
                    (kind.to_string(), Some(pattern.as_str()), shown.map(|it| it.name()).collect())
                }
            };
            let (noun, who) = (principal.noun(), principal.name());
            (!rights.is_empty()).then(|| {
                json!({ "kind": kind, "destination": name, "principal": noun, "name": who, "rights": rights })
            })
        };
        let rows = access.grants().filter(is_wanted).filter_map(row).collect();
        let notice = match acl {
            Acl::User(name) if sees_admins && access.is_admin(name) => {
                Some(format!("{name} is an admin, and has every right"))
            }
            _ => None,
        };
        Ok(Reply::listing("grants", Rows::Objects(rows)).noting(notice))
    }
}

fn warn_if_empty(user: &str, password: &Password) -> Option<String> {
    (*password == Password::Empty).then(|| format!("{user} has no password"))
}
