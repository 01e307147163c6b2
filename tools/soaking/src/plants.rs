//! Real breaches of the guarantees, to show that the checker finds them. Each puts back an older
//! copy of the stores while both brokers are down, which no broker can notice.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::cast::{self, Role};
use crate::history::{Entry, now};
use crate::rig::Rig;
use crate::site::{TRADES_STORE, complete};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Plant {
    /// The stores forget confirmed messages
    Loss,
    /// The stores forget confirmed acknowledgements
    Duplicates,
    /// One store forgets its share of some transactions
    HalfTransactions,
}

impl Plant {
    pub fn inflict(self, rig: &mut Rig) -> Result<()> {
        let clerks = cast::those(|role| role == Role::Clerk);
        let writers = [cast::senders(), clerks].concat();
        // The copy is to have a backlog.
        rig.kill_clients(&cast::receivers())?;
        await_fresh_work(rig, &writers)?;
        if self == Self::Duplicates {
            rig.kill_clients(&writers)?;
        }

        let stores = rig.site.stores();
        let original =
            if self == Self::HalfTransactions { stores.join(TRADES_STORE) } else { stores };
        let copy = rig.site.disk().join("older");
        rig.kill_pair()?;
        complete(Command::new("cp").arg("-a").args([&original, &copy]))?;
        rig.start_brokers()?;

        if self == Self::Duplicates {
            let bookkeeper = cast::those(|role| role.lane() == Some(cast::Lane::Fills));
            let since = now();
            rig.start_clients(&bookkeeper)?;
            rig.await_entry(&bookkeeper, since, "acknowledges", Entry::is_progress)?;
            rig.await_entry(&bookkeeper, now(), "closes", |it| matches!(it, Entry::Closed))?;
        } else {
            await_fresh_work(rig, &writers)?;
        }

        rig.kill_pair()?;
        fs::remove_dir_all(&original)?;
        Ok(fs::rename(copy, original)?)
    }
}

/// The first success may be that of a call from before.
fn await_fresh_work(rig: &mut Rig, clients: &[usize]) -> Result<()> {
    rig.await_progress(clients)?;
    rig.await_progress(clients)
}
