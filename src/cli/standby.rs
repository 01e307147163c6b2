//! The wait of a fault-tolerant pair's standby for the stores that its partner has.

use std::time::Duration;

use anyhow::bail;

use crate::config::Config;
use crate::runtime::{Claimant, StartError, Tenure};
use crate::store::postgres::ClaimError;

/// A lock that is asked for without waiting lets signals in.
const RETRY_INTERVAL: Duration = Duration::from_millis(20);
const RECONNECT_INTERVAL: Duration = Duration::from_millis(250);

/// Returns once the stores are this broker's, or `None` once `is_stopping` says so. Calls
/// `on_standby` if it has to wait.
pub fn await_turn(
    config: &Config,
    on_standby: impl FnOnce(),
    mut is_stopping: impl FnMut() -> bool,
) -> anyhow::Result<Option<Tenure>> {
    let (mut on_standby, mut stranger) = (Some(on_standby), None);
    warn_of_mixed_stores(config);
    let mut claimant = Claimant::new(config)?;
    while !is_stopping() {
        let (place, server, pause) = match claimant.claim() {
            Ok(tenure) => {
                if on_standby.is_none() {
                    tracing::info!("the stores are free: taking over");
                }
                return Ok(Some(tenure));
            }
            Err(StartError::DataInUse { directory, server, .. }) => {
                (format!("the data directory {}", directory.display()), server, RETRY_INTERVAL)
            }
            Err(StartError::Database(ClaimError::InUse { address, server, .. })) => {
                (format!("the database {address}"), Some(server), RETRY_INTERVAL)
            }
            Err(StartError::Database(ClaimError::Unreachable(_))) => {
                ("a database".into(), None, RECONNECT_INTERVAL)
            }
            // A login that is barred for a while must not leave the pair without its standby.
            Err(StartError::Database(ClaimError::Rejected(_))) if on_standby.is_none() => {
                ("a database".into(), None, RECONNECT_INTERVAL)
            }
            Err(error) => return Err(error.into()),
        };
        // Seen twice, since a new holder takes a moment to replace the last one's name.
        let other = server.filter(|name| !name.is_empty() && *name != config.server_name);
        if let Some(name) = std::mem::replace(&mut stranger, other)
            && stranger.as_ref() == Some(&name)
        {
            bail!(
                "{place} is in use by the server {name:?}, and this one is {:?}; both of a pair \
                 have the same `server`",
                config.server_name
            );
        }
        if let Some(on_standby) = on_standby.take() {
            let partner = config.failover.partner.as_deref().unwrap_or_default();
            tracing::info!("standing by for {partner}: waiting for {place}");
            on_standby();
        }
        std::thread::sleep(pause);
    }
    Ok(None)
}

fn warn_of_mixed_stores(config: &Config) {
    let files = config.stores.iter().filter(|store| store.database.is_none());
    let files = Vec::from_iter(files.map(|store| store.name.as_str()));
    if !files.is_empty() && files.len() < config.stores.len() {
        tracing::warn!(
            "this pair has file stores beside its database ({}); unless both brokers share those \
             files, they do not fail over, and a broker that has been replaced confirms sends to \
             them until it notices",
            files.join(", ")
        );
    }
}
