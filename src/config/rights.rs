//! The rights that acl.conf grants, and their names.

use std::fmt;

use super::diagnostic::{quote, suggest};
use crate::destination::DestinationKind;

macro_rules! rights {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $type { $($variant,)* }

        impl $type {
            pub const EVERY: &[Self] = &[$(Self::$variant,)*];

            /// As acl.conf and the admin commands spell it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub(super) fn bit(self) -> u32 {
                1 << self as u32
            }

            fn among(word: &str, rights: impl Iterator<Item = Self> + Clone) -> Result<Self, String> {
                let spelled = |text: &str| text.to_ascii_lowercase().replace('_', "-");
                let found = rights.clone().find(|right| spelled(right.name()) == spelled(word));
                found.ok_or_else(|| unknown(word, rights.map(Self::name).collect()))
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

rights! {
    /// A right on a destination.
    Right {
        Send = "send",
        Receive = "receive",
        Browse = "browse",
        Publish = "publish",
        Subscribe = "subscribe",
        Durable = "durable",
        UseDurable = "use_durable",
        View = "view",
        Create = "create",
        Delete = "delete",
        Modify = "modify",
        Purge = "purge",
    }
}

rights! {
    /// A right over the whole broker.
    AdminRight {
        All = "all",
        ViewAll = "view-all",
        ViewAcl = "view-acl",
        ViewAdminAcl = "view-admin-acl",
        ViewBridge = "view-bridge",
        ViewConnection = "view-connection",
        ViewDestination = "view-destination",
        ViewDurable = "view-durable",
        ViewFactory = "view-factory",
        ViewGroup = "view-group",
        ViewMessage = "view-message",
        ViewRoute = "view-route",
        ViewServer = "view-server",
        ViewUser = "view-user",
        ChangeAcl = "change-acl",
        ChangeAdminAcl = "change-admin-acl",
        ChangeBridge = "change-bridge",
        ChangeConnection = "change-connection",
        ChangeDurable = "change-durable",
        ChangeFactory = "change-factory",
        ChangeGroup = "change-group",
        ChangeMessage = "change-message",
        ChangeRoute = "change-route",
        ChangeServer = "change-server",
        ChangeUser = "change-user",
        CreateDestination = "create-destination",
        ModifyDestination = "modify-destination",
        DeleteDestination = "delete-destination",
        PurgeDestination = "purge-destination",
        PurgeDurable = "purge-durable",
        Shutdown = "shutdown",
    }
}

impl Right {
    /// The rights that `word` names on a destination of `kind`. `all` is those of a client, and
    /// not those of an admin.
    pub fn parse(word: &str, kind: DestinationKind) -> Result<Vec<Self>, String> {
        let rights = Self::EVERY.iter().copied().filter(|right| right.applies_to(kind));
        match word.eq_ignore_ascii_case("all") {
            true => Ok(rights.filter(|right| right.everywhere().is_none()).collect()),
            false => Ok(vec![Self::among(word, rights)?]),
        }
    }

    pub fn applies_to(self, kind: DestinationKind) -> bool {
        let is_of_queues = matches!(self, Self::Send | Self::Receive | Self::Browse);
        self.everywhere().is_some() || is_of_queues == (kind == DestinationKind::Queue)
    }

    /// The admin right that gives this one on every destination.
    pub(super) fn everywhere(self) -> Option<AdminRight> {
        match self {
            Self::View => Some(AdminRight::ViewDestination),
            Self::Create => Some(AdminRight::CreateDestination),
            Self::Delete => Some(AdminRight::DeleteDestination),
            Self::Modify => Some(AdminRight::ModifyDestination),
            Self::Purge => Some(AdminRight::PurgeDestination),
            _ => None,
        }
    }

    /// The bits of the rights that each give this one.
    pub(super) fn sources(self) -> u32 {
        self.bit() | if self == Self::UseDurable { Self::Durable.bit() } else { 0 }
    }
}

impl AdminRight {
    pub fn parse(word: &str) -> Result<Self, String> {
        Self::among(word, Self::EVERY.iter().copied())
    }

    /// The bits of the rights that each give this one.
    pub(super) fn sources(self) -> u32 {
        let view_all = if self.name().starts_with("view-") { Self::ViewAll.bit() } else { 0 };
        self.bit() | Self::All.bit() | view_all
    }
}

fn unknown(word: &str, known: Vec<&'static str>) -> String {
    let remedy = suggest(word, known.clone(), &format!("write one of {}", known.join(", ")));
    format!("{} is not a right here; {remedy}", quote(word))
}
