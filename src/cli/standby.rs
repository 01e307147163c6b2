//! The wait of a fault-tolerant pair's standby for the stores that its partner has.

use std::time::Duration;

use anyhow::bail;

use crate::config::Config;
use crate::runtime::{StartError, Tenure};

/// A lock that is asked for without waiting lets signals in, and holds no other lock meanwhile.
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// Returns once the stores are this broker's, or `None` once `is_stopping` says so. Calls
/// `on_standby` if it has to wait.
pub fn await_turn(
    config: &Config,
    on_standby: impl FnOnce(),
    mut is_stopping: impl FnMut() -> bool,
) -> anyhow::Result<Option<Tenure>> {
    let (mut on_standby, mut stranger) = (Some(on_standby), None);
    while !is_stopping() {
        let (directory, server) = match Tenure::take(config) {
            Ok(tenure) => {
                if on_standby.is_none() {
                    tracing::info!("the stores are free: taking over");
                }
                return Ok(Some(tenure));
            }
            Err(StartError::DataInUse { directory, server, .. }) => (directory, server),
            Err(error) => return Err(error.into()),
        };
        // Seen twice, since a new holder takes a moment to replace the last one's name.
        let other = server.filter(|name| *name != config.server_name);
        if let Some(name) = std::mem::replace(&mut stranger, other)
            && stranger.as_ref() == Some(&name)
        {
            bail!(
                "the data directory {} is in use by the server {name:?}, and this one is {:?}; \
                 both of a pair have the same `server`",
                directory.display(),
                config.server_name
            );
        }
        if let Some(on_standby) = on_standby.take() {
            let partner = config.failover.partner.as_deref().unwrap_or_default();
            tracing::info!("standing by for {partner}: {} is locked", directory.display());
            on_standby();
        }
        std::thread::sleep(RETRY_INTERVAL);
    }
    Ok(None)
}
