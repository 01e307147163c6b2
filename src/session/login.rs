//! Who a connection says it is, and what it asks of the control thread, which checks passwords and
//! runs admin commands.

use std::fmt;
use std::time::Duration;

use super::Tiding;
use crate::broker::ClientKey;
use crate::config::Config;
use crate::wire::{ErrorCode, Hello, Refusal};

/// How long a login may wait to be checked.
pub const LOGIN_TIME: Duration = Duration::from_secs(10);
/// Goes before a transport's name to make its user. No other user's name can have a colon.
pub const TRANSPORT_USER_PREFIX: &str = "transport:";

#[derive(Debug)]
pub(super) enum Credentials {
    Awaited,
    /// Kept while authorization is off, for an admin command or for when it is turned on.
    Unchecked(Box<Login>),
    Checked(String),
    /// Of a connection within this process.
    Internal {
        user: String,
        is_privileged: bool,
    },
}

impl Credentials {
    pub fn present(&mut self, hello: &Hello<'_>, peer: &str) {
        if let Self::Awaited = self {
            let user = if hello.user.is_empty() { "anonymous" } else { hello.user };
            let login =
                Login { user: user.into(), password: hello.password.into(), peer: peer.into() };
            *self = Self::Unchecked(login.into());
        }
    }

    pub fn user(&self) -> &str {
        match self {
            Self::Awaited => "",
            Self::Unchecked(login) => &login.user,
            Self::Checked(user) | Self::Internal { user, .. } => user,
        }
    }

    pub fn is_internal(&self) -> bool {
        matches!(self, Self::Internal { .. })
    }

    pub fn is_privileged(&self) -> bool {
        matches!(self, Self::Internal { is_privileged: true, .. })
    }

    pub fn is_transport(&self) -> bool {
        self.is_internal() && self.user().starts_with(TRANSPORT_USER_PREFIX)
    }

    pub fn unchecked(&self) -> Option<Login> {
        let Self::Unchecked(login) = self else { return None };
        Some(Login::clone(login))
    }

    pub fn mark_checked(&mut self) {
        if let Self::Unchecked(login) = self {
            *self = Self::Checked(std::mem::take(&mut login.user));
        }
    }

    /// Fails if the user that it was found to be has been deleted.
    pub fn check_standing(&self, config: &Config) -> Result<(), Refusal> {
        match self {
            Self::Checked(user) if config.access.user(user).is_none() => {
                Err(Refusal::new(ErrorCode::BAD_LOGIN, "the user has been deleted"))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone)]
pub struct Login {
    pub user: String,
    pub password: String,
    /// The connection's address, as [`Sessions::accept`](super::Sessions::accept) had it.
    pub peer: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("user", &self.user).finish_non_exhaustive()
    }
}

pub enum Petition {
    /// For the routing thread, and not answered.
    Routing(Tiding),
    /// Answered by [`Sessions::judge`](super::Sessions::judge).
    Login(ClientKey, Login),
    /// Answered by [`Sessions::reply`](super::Sessions::reply). If the login comes with it, that
    /// has yet to be checked.
    Command { client: ClientKey, request: u32, user: String, login: Option<Login>, text: String },
}

// A command may hold a password.
impl fmt::Debug for Petition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Petition").finish_non_exhaustive()
    }
}
