//! Keeps administrators from waiting for a database that is down.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use crate::peers::Peers;
use crate::wire::refusals::shutting_down;
use crate::wire::{ErrorCode, Refusal};

/// What has not ended by then, while a database is down, is taken to be waiting for that.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Outages {
    peers: Peers,
    /// Each command that has been answered and has not ended holds a clone.
    overdue: Arc<()>,
}

impl Outages {
    pub fn new(peers: Peers) -> Self {
        Self { peers, overdue: Arc::default() }
    }

    /// Waits for something that has no effect until it is ready.
    pub async fn wait_for<T>(&self, turn: impl Future<Output = T>) -> Result<T, Refusal> {
        self.unless_down(turn).await.map_err(blocked)
    }

    /// Runs a command that waits for the stores. It cannot be taken back, so if a database is down it
    /// goes on unattended. No other is begun meanwhile, or they would pile up.
    pub async fn see_through<T: Send + 'static>(
        &self,
        command: impl Future<Output = Result<T, Refusal>> + Send + 'static,
    ) -> Result<T, Refusal> {
        let has_overdue = Arc::strong_count(&self.overdue) > 1;
        if let Some(database) = self.peers.down_database().filter(|_| has_overdue) {
            return Err(blocked(database));
        }
        let mut task = tokio::spawn(command);
        let database = match self.unless_down(&mut task).await {
            Ok(joined) => return joined.map_err(|_| shutting_down())?,
            Err(database) => database,
        };
        let overdue = self.overdue.clone();
        tokio::spawn(async move { drop((task.await, overdue)) });
        let reason =
            format!("the database {database} is down; the command goes on when it is back");
        Err(Refusal::new(ErrorCode::STORE_FAILED, reason))
    }

    /// The error is the database's name.
    async fn unless_down<T>(&self, work: impl Future<Output = T>) -> Result<T, String> {
        let mut work = pin!(work);
        loop {
            match timeout(PATIENCE, &mut work).await {
                Ok(outcome) => return Ok(outcome),
                Err(_) => self.peers.down_database().map_or(Ok(()), Err)?,
            }
        }
    }
}

fn blocked(database: String) -> Refusal {
    let reason = format!(
        "the database {database} is down, and an earlier command waits for it; nothing has changed"
    );
    Refusal::new(ErrorCode::CHANGE_FAILED, reason)
}
