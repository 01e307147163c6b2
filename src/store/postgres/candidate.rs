//! A broker's attempts to become a database's owner, over one connection.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::runtime::Runtime;

use super::ownership::{Owner, Term};
use super::session::{Fault, Session, within};
use super::{Database, DatabaseUrl, Terms, start_runtime};
use crate::peers::{Peer, PeerKind, Peers};
use crate::store::StoreError;

/// Why a database is not this broker's.
#[derive(Debug, thiserror::Error)]
pub enum ClaimError {
    #[error(
        "the database {address} is in use by another broker (server {server:?}, {holder}); give \
         each broker a database or a schema of its own, or make them a pair with `ft_active`"
    )]
    InUse { address: String, server: String, holder: String },
    /// A later attempt may succeed.
    #[error(transparent)]
    Unreachable(StoreError),
    /// An administrator may put it right.
    #[error(transparent)]
    Rejected(StoreError),
    #[error(transparent)]
    Refused(StoreError),
}

#[derive(Debug)]
pub struct Candidate {
    url: Arc<DatabaseUrl>,
    terms: Terms,
    peer: Arc<Peer>,
    /// Absent after a failure.
    connection: Option<(Session, Runtime)>,
    deference: Deference,
}

/// A database that restarts frees the lock of an owner that is well. So a candidate that has lost
/// the database too gives that owner a lease's time to come back.
#[derive(Debug, Clone, Copy)]
enum Deference {
    None,
    Due,
    Until { end: Instant, lease_until: SystemTime },
}

impl Deference {
    fn is_owed(&mut self, owner: &Owner, lease: Duration) -> bool {
        let now = Instant::now();
        *self = match *self {
            Self::Due if owner.epoch > 0 => {
                Self::Until { end: now + lease, lease_until: owner.lease_until }
            }
            Self::Until { end, lease_until } if now < end && lease_until == owner.lease_until => {
                *self
            }
            _ => Self::None,
        };
        !matches!(self, Self::None)
    }
}

impl Candidate {
    pub fn new(url: Arc<DatabaseUrl>, terms: Terms, peers: &Peers) -> Self {
        let name = url.address.trim_start_matches("postgresql://");
        let peer = peers.add(PeerKind::Database, name, &url.address);
        Self { url, terms, peer, connection: None, deference: Deference::None }
    }

    /// Makes one attempt, for a broker that has the databases `held`.
    pub fn claim(&mut self, held: &[Database]) -> Result<Database, ClaimError> {
        let (session, runtime) = match self.connection.take() {
            Some((session, runtime)) => (Some(session), runtime),
            None => (None, start_runtime(&self.url).map_err(ClaimError::Refused)?),
        };
        let attempt = runtime.block_on(within(self.terms.patience(), self.attempt(session)));
        let (session, outcome) = attempt.map_err(|fault| self.note(fault))?;
        self.peer.mark_up(&self.url.address);
        match outcome {
            Ok(term) => {
                let (url, terms, peer) = (self.url.clone(), self.terms.clone(), self.peer.clone());
                Database::start(url, terms, peer, (session, runtime), term)
                    .map_err(ClaimError::Refused)
            }
            Err(Owner { server, holder, token, .. }) => {
                if let Some(same) = held.iter().find(|database| database.token == token) {
                    let problem =
                        format!("it is also {}; give its stores one URL", same.url.address);
                    return Err(ClaimError::Refused(self.url.error(problem)));
                }
                self.connection = Some((session, runtime));
                Err(ClaimError::InUse { address: self.url.address.clone(), server, holder })
            }
        }
    }

    async fn attempt(
        &mut self,
        session: Option<Session>,
    ) -> Result<(Session, Result<Term, Owner>), Fault> {
        let session = match session {
            Some(session) => session,
            None => Session::connect(&self.url, true).await?,
        };
        let (owner, Terms { server, activation, .. }) = (session.owner().await?, &self.terms);
        if !self.deference.is_owed(&owner, *activation) {
            if let Some(term) = session.take(server, *activation).await? {
                return Ok((session, Ok(term)));
            } else if owner.has_lapsed && owner.server == *server {
                session.evict_lapsed_owner().await?;
            }
        }
        Ok((session, Err(owner)))
    }

    fn note(&mut self, fault: Fault) -> ClaimError {
        let error = self.url.error(&fault);
        let error = match fault {
            Fault::Final(_) => return ClaimError::Refused(error),
            Fault::Rejected(_) => ClaimError::Rejected(error),
            Fault::Unreachable(_) | Fault::Exhausted(_) => ClaimError::Unreachable(error),
        };
        self.peer.mark_down(fault);
        self.deference = Deference::Due;
        error
    }
}
