//! Who may log in, and what each may do: users.conf, groups.conf and acl.conf, indexed.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;

use super::overlap::{OverlapIndex, covers};
use super::{AdminRight, Password, Right};
use crate::destination::{DestinationKind, Pattern, PatternTree};

pub const ADMIN_USER: &str = "admin";
pub const ADMIN_GROUP: &str = "$admin";
/// The group that every user is in.
pub const EVERYONE: &str = "all";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub description: String,
    pub password: Password,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub description: String,
    pub members: Vec<String>,
}

/// Who a grant is for.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Principal {
    User(String),
    Group(String),
}

impl Principal {
    pub fn name(&self) -> &str {
        let (Self::User(name) | Self::Group(name)) = self;
        name
    }

    /// `user` or `group`.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::User(_) => "user",
            Self::Group(_) => "group",
        }
    }
}

/// What a grant gives.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Permission {
    Destination { kind: DestinationKind, pattern: Pattern, rights: Vec<Right> },
    Admin(Vec<AdminRight>),
}

/// One line of acl.conf.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    pub principal: Principal,
    pub permission: Permission,
}

/// Clones share everything. The default has just `admin`, with no password.
#[derive(Clone)]
pub struct Access {
    users: Arc<HashMap<String, User>>,
    groups: Arc<Groups>,
    acl: Arc<Acl>,
}

#[derive(Default)]
struct Groups {
    by_name: BTreeMap<String, Group>,
    of_user: HashMap<String, Vec<String>>,
}

#[derive(Default)]
struct Acl {
    grants: Vec<Grant>,
    of_user: HashMap<String, Holdings>,
    of_group: HashMap<String, Holdings>,
}

/// The rights of one user or group, as bits. The arrays go by kind of destination.
#[derive(Default)]
struct Holdings {
    admin: u32,
    by_name: [PatternTree<u32>; 2],
    by_pattern: [OverlapIndex<u32>; 2],
}

impl Access {
    /// Whether `user` has `right` on the destination called `name`. Whether that is secure, and
    /// whether authorization is on, is for the caller to ask.
    pub fn allows(&self, user: &str, right: Right, kind: DestinationKind, name: &str) -> bool {
        self.has(user, right, |holdings, bits| {
            holdings.by_name[kind as usize].for_each_match(name, |granted| *bits |= granted);
        })
    }

    /// Whether `user` has `right` on some name that `pattern` matches.
    pub fn allows_some(
        &self,
        user: &str,
        right: Right,
        kind: DestinationKind,
        pattern: &Pattern,
    ) -> bool {
        self.has(user, right, |holdings, bits| {
            holdings.by_pattern[kind as usize]
                .for_each_overlap(pattern, |_, granted| *bits |= granted);
        })
    }

    /// Whether one grant gives `user` `right` on every name that `pattern` matches.
    pub fn allows_all(
        &self,
        user: &str,
        right: Right,
        kind: DestinationKind,
        pattern: &Pattern,
    ) -> bool {
        self.has(user, right, |holdings, bits| {
            holdings.by_pattern[kind as usize].for_each_overlap(pattern, |outer, granted| {
                *bits |= if covers(outer, pattern) { *granted } else { 0 };
            });
        })
    }

    /// Whether `user` is `admin`, is in `$admin`, or has the admin right `all`.
    pub fn is_admin(&self, user: &str) -> bool {
        self.has_admin_right(user, AdminRight::All)
    }

    pub fn has_admin_right(&self, user: &str, right: AdminRight) -> bool {
        (self.users.contains_key(user) && self.groups_of(user).any(|group| group == ADMIN_GROUP))
            || self.holdings(user).any(|holdings| holdings.admin & right.sources() != 0)
    }

    pub fn user(&self, name: &str) -> Option<&User> {
        self.users.get(name)
    }

    pub fn group(&self, name: &str) -> Option<&Group> {
        self.groups.by_name.get(name)
    }

    /// By name.
    pub fn users(&self) -> impl Iterator<Item = &User> {
        let mut users = Vec::from_iter(self.users.values());
        users.sort_unstable_by_key(|user| &user.name);
        users.into_iter()
    }

    /// By name. `all` is not among them.
    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.by_name.values()
    }

    /// The groups that list `user`.
    pub fn groups_of(&self, user: &str) -> impl Iterator<Item = &str> {
        self.groups.of_user.get(user).into_iter().flatten().map(String::as_str)
    }

    /// In the order of the file.
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.acl.grants.iter()
    }

    pub fn knows(&self, principal: &Principal) -> bool {
        match principal {
            Principal::User(name) => self.user(name).is_some(),
            Principal::Group(name) => name == EVERYONE || self.group(name).is_some(),
        }
    }

    fn has(&self, user: &str, right: Right, collect: impl Fn(&Holdings, &mut u32)) -> bool {
        let mut bits = 0;
        self.holdings(user).for_each(|holdings| collect(holdings, &mut bits));
        bits & right.sources() != 0
            || self.has_admin_right(user, right.everywhere().unwrap_or(AdminRight::All))
    }

    /// Nothing for a user that is not defined, such as one deleted while it was connected.
    fn holdings(&self, user: &str) -> impl Iterator<Item = &Holdings> {
        let is_known = self.users.contains_key(user);
        let groups = self.groups_of(user).chain([EVERYONE]);
        let of_groups = groups.filter_map(|group| self.acl.of_group.get(group));
        self.acl.of_user.get(user).into_iter().chain(of_groups).filter(move |_| is_known)
    }

    pub(super) fn set_users(&mut self, mut users: HashMap<String, User>) {
        users.entry(ADMIN_USER.into()).or_insert_with(|| User {
            name: ADMIN_USER.into(),
            description: "Administrator".into(),
            password: Password::Empty,
        });
        self.users = Arc::new(users);
    }

    pub(super) fn set_groups(&mut self, mut by_name: BTreeMap<String, Group>) {
        let admins = by_name.entry(ADMIN_GROUP.into()).or_insert_with(|| Group {
            name: ADMIN_GROUP.into(),
            description: "Administrators".into(),
            members: Vec::new(),
        });
        admins.members.push(ADMIN_USER.into());
        let mut of_user: HashMap<_, Vec<_>> = HashMap::default();
        for Group { name, members, .. } in by_name.values_mut() {
            members.sort_unstable();
            members.dedup();
            for member in members {
                of_user.entry(member.clone()).or_default().push(name.clone());
            }
        }
        self.groups = Arc::new(Groups { by_name, of_user });
    }

    pub(super) fn set_grants(&mut self, grants: Vec<Grant>) {
        let mut by_principal: HashMap<_, Vec<_>> = HashMap::default();
        for Grant { principal, permission } in &grants {
            by_principal.entry(principal).or_default().push(permission);
        }
        let mut acl = Acl::default();
        for (principal, permissions) in by_principal {
            let holders = match principal {
                Principal::User(_) => &mut acl.of_user,
                Principal::Group(_) => &mut acl.of_group,
            };
            holders.insert(principal.name().into(), Holdings::new(permissions));
        }
        self.acl = Arc::new(Acl { grants, ..acl });
    }
}

impl Holdings {
    fn new(permissions: Vec<&Permission>) -> Self {
        let (mut holdings, mut patterns) = (Self::default(), [Vec::new(), Vec::new()]);
        for permission in permissions {
            match permission {
                Permission::Admin(rights) => {
                    rights.iter().for_each(|it| holdings.admin |= it.bit())
                }
                Permission::Destination { kind, pattern, rights } => {
                    let bits = rights.iter().fold(0, |bits, right| bits | right.bit());
                    holdings.by_name[*kind as usize].insert(pattern, bits);
                    patterns[*kind as usize].push((pattern.clone(), bits));
                }
            }
        }
        Self { by_pattern: patterns.map(OverlapIndex::from_iter), ..holdings }
    }
}

impl Default for Access {
    fn default() -> Self {
        let mut access =
            Self { users: Arc::default(), groups: Arc::default(), acl: Arc::default() };
        access.set_users(HashMap::default());
        access.set_groups(BTreeMap::new());
        access
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access").field("users", &self.users.len()).finish_non_exhaustive()
    }
}
