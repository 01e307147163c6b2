//! Who may use a database, as PostgreSQL alone decides it.
//!
//! The owner's connection holds an advisory lock, which goes as the connection does, and renews a
//! lease by the database's clock. Whoever gets the lock raises the epoch. An owner whose lease has
//! run out has its connection ended, which also frees any row that it had locked.

use std::time::{Duration, SystemTime};

use super::files::Place;
use super::session::{Fault, Session};
use crate::random::random_u64;

/// The lock's first key is "RCST". Its second tells the schemas of one database apart.
const TRY_LOCK: &str =
    "SELECT pg_try_advisory_lock(1380143956, 'ringcast_owner'::regclass::oid::integer)";
/// Ends the connection that has the lock: that of process `$1`, or with none, a lapsed owner's.
const EVICT: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_locks, ringcast_owner
    WHERE locktype = 'advisory' AND granted AND pid <> pg_backend_pid()
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND classid = 1380143956 AND objid = 'ringcast_owner'::regclass::oid AND objsubid = 2
        AND coalesce(pid = $1, lease_until < clock_timestamp())";
const OWNER: &str = "
    SELECT epoch, token, server, holder, lease_until, lease_until < clock_timestamp()
    FROM ringcast_owner";
const TAKE: &str = "
    UPDATE ringcast_owner SET epoch = epoch + 1, token = $1, server = $2, holder = $3, change = 0,
        lease_until = clock_timestamp() + make_interval(secs => $4)
    RETURNING epoch, pg_backend_pid()";
const RENEW: &str = "
    UPDATE ringcast_owner SET change = greatest(change, $2),
        lease_until = clock_timestamp() + make_interval(secs => $3)
    WHERE epoch = $1";
/// Commits are lost only from the end, so if the last is there, all are.
const HAS_CHANGE: &str = "
    SELECT pg_backend_pid(), change >= $2 OR EXISTS (
        SELECT FROM ringcast_extents
        WHERE store = $3 AND name = $4 AND start = $5 AND epoch = $1 AND change = $2
    ) FROM ringcast_owner";
const LOST: &str = "it has come back without commits that it had confirmed, so stored messages may \
    be lost; a broker that starts now goes on from what is left";

/// The owner's row.
#[derive(Debug)]
pub struct Owner {
    pub epoch: i64,
    pub token: i64,
    pub server: String,
    pub holder: String,
    pub lease_until: SystemTime,
    pub has_lapsed: bool,
}

/// What an owner knows of its own time as such.
#[derive(Debug)]
pub struct Term {
    pub epoch: i64,
    /// Tells two owners apart, if a database that lost commits has given out one epoch twice.
    pub token: i64,
    /// The server's process that has the lock.
    backend: i32,
    lease: Duration,
    /// The last write that was confirmed. An append leaves its number only in its extents.
    pub change: i64,
    pub last_append: Place,
}

/// This process, as the owner's row names it.
fn this_holder() -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    format!("process {} on {}", std::process::id(), host.trim())
}

impl Session {
    pub async fn owner(&self) -> Result<Owner, Fault> {
        let row = self.client.query_one(OWNER, &[]).await?;
        Ok(Owner {
            epoch: row.try_get(0)?,
            token: row.try_get(1)?,
            server: row.try_get(2)?,
            holder: row.try_get(3)?,
            lease_until: row.try_get(4)?,
            has_lapsed: row.try_get(5)?,
        })
    }

    async fn try_lock(&self) -> Result<bool, Fault> {
        Ok(self.client.query_one(TRY_LOCK, &[]).await?.try_get(0)?)
    }

    /// Becomes the owner, unless another connection has the lock.
    pub async fn take(&self, server: &str, lease: Duration) -> Result<Option<Term>, Fault> {
        if !self.try_lock().await? {
            return Ok(None);
        }
        let (token, holder, seconds) = (random_u64() as i64, this_holder(), lease.as_secs_f64());
        let row = self.client.query_one(TAKE, &[&token, &server, &holder, &seconds]).await?;
        let (epoch, backend) = (row.try_get(0)?, row.try_get(1)?);
        Ok(Some(Term { epoch, token, backend, lease, change: 0, last_append: Place::default() }))
    }

    /// The lock is free a moment after this, if the lease has run out.
    pub async fn evict_lapsed_owner(&self) -> Result<(), Fault> {
        self.client.execute(EVICT, &[&None::<i32>]).await?;
        Ok(())
    }

    pub async fn renew(&self, term: &Term) -> Result<(), Fault> {
        let seconds = term.lease.as_secs_f64();
        match self.client.execute(RENEW, &[&term.epoch, &term.change, &seconds]).await? {
            0 => Err(self.explain_fence(term).await),
            _ => Ok(()),
        }
    }

    /// Goes on with a term, on this new connection. Returns false while the lock is not free: until
    /// then the last connection's server might still carry out a write.
    pub async fn resume(&self, term: &mut Term) -> Result<bool, Fault> {
        let has_lock = self.try_lock().await?;
        term.check(&self.owner().await?)?;
        if !has_lock {
            self.client.execute(EVICT, &[&Some(term.backend)]).await?;
            return Ok(false);
        }
        let Term { epoch, change, last_append: Place { store, name, start }, .. } = &*term;
        let row = self.client.query_one(HAS_CHANGE, &[epoch, change, store, name, start]).await?;
        term.backend = row.try_get(0)?;
        if row.try_get(1)? { Ok(true) } else { Err(Fault::Final(LOST.into())) }
    }

    /// Why a statement has found another epoch.
    pub async fn explain_fence(&self, term: &Term) -> Fault {
        let cause = self.owner().await.ok().and_then(|owner| term.check(&owner).err());
        cause.unwrap_or_else(|| Fault::Final("another broker has taken over".into()))
    }
}

impl Term {
    fn check(&self, owner: &Owner) -> Result<(), Fault> {
        let Owner { epoch, token, holder, .. } = owner;
        if (*epoch, *token) == (self.epoch, self.token) {
            return Ok(());
        }
        Err(Fault::Final(if *epoch < self.epoch {
            LOST.into()
        } else {
            format!("another broker has taken over ({holder}, epoch {epoch})")
        }))
    }
}
