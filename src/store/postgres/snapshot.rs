//! A database as it was at one moment, for the tools that read stores. It takes nothing from a broker.

use std::io;
use std::path::Path;
use std::time::Duration;

use tokio::runtime::Runtime;

use super::files::{Listed, Stamp};
use super::session::{Fault, Session, within};
use super::{DatabaseUrl, Volume, start_runtime};
use crate::store::{StoreError, Task};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct Snapshot {
    address: String,
    epoch: i64,
    session: Session,
    runtime: Runtime,
}

impl Snapshot {
    pub fn take(url: &DatabaseUrl) -> Result<Self, StoreError> {
        let runtime = start_runtime(url)?;
        let taken = runtime.block_on(within(PATIENCE, async {
            let session = Session::connect(url, false).await?;
            session.client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
            Ok((session.owner().await?.epoch, session))
        }));
        let (epoch, session) = taken.map_err(|fault| url.error(fault))?;
        Ok(Self { address: url.address.clone(), epoch, session, runtime })
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> io::Result<T> {
        self.runtime.block_on(within(PATIENCE, work)).map_err(io::Error::other)
    }
}

impl Volume for Snapshot {
    fn root(&self) -> &Path {
        Path::new(&self.address)
    }

    fn files(&self) -> io::Result<Vec<Listed>> {
        self.wait(self.session.list())
    }

    fn perform(&self, mut task: Task) -> io::Result<Task> {
        let stamp = Stamp { epoch: self.epoch, change: 0 };
        let outcome = self.wait(self.session.perform(stamp, &mut task))?;
        outcome.unwrap_or_else(|| Err(io::Error::other("the epoch has changed"))).map(|()| task)
    }
}
