//! Shares readings of the broker's statistics, so that no number of requests can keep the cores
//! busy counting. A request never gets a reading that began before it came.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::runtime::Remote;
use crate::wire::{Refusal, Statistic};

/// From the start of one reading to the start of the next.
const MIN_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub struct Survey(Mutex<Latest>);

#[derive(Debug, Default)]
struct Latest {
    began: Option<Instant>,
    /// `None` if the reading failed, or its request was given up.
    rows: Option<Arc<[Statistic]>>,
}

impl Survey {
    pub async fn read(&self, remote: &Remote) -> Result<Arc<[Statistic]>, Refusal> {
        let asked = Instant::now();
        let mut latest = self.0.lock().await;
        match (latest.began, &latest.rows) {
            (Some(began), Some(rows)) if began >= asked => return Ok(rows.clone()),
            (Some(began), _) => sleep_until(began + MIN_INTERVAL).await,
            (None, _) => {}
        }
        *latest = Latest { began: Some(Instant::now()), rows: None };
        let rows = remote.statistics().await?;
        Ok(latest.rows.insert(rows.into()).clone())
    }
}

pub fn label<'a>(row: &'a Statistic, name: &str) -> Option<&'a str> {
    row.labels.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}
