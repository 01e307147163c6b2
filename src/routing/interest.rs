//! Gives the shards what one peer wants. What it wants durably is also stored, each pattern as a
//! durable subscription that holds nothing itself, so that it outlasts connections and restarts.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tokio::sync::Notify;

use super::frames::Level;
use crate::broker::routes::{self, Side};
use crate::destination::{Pattern, is_system};
use crate::random::random_u64;
use crate::runtime::Remote;
use crate::store::{Definition, DurableName};
use crate::wire::Refusal;
use crate::wire::refusals::over_limit;

const MAX_PATTERNS: usize = 1_000_000;
/// How many changes a core is given at once.
const CHANGES_PER_ERRAND: usize = 256;

/// Shared by a link, which adds to it, and the task that [`keep`]s it.
#[derive(Debug, Default)]
pub struct Interest {
    state: RefCell<State>,
    bell: Notify,
}

#[derive(Debug, Default)]
struct State {
    wanted: HashSet<Pattern>,
    changes: HashMap<Pattern, Level>,
    /// Whether the peer has named all that it wanted at the start.
    is_complete: bool,
    is_over: bool,
}

impl Interest {
    pub fn set(&self, pattern: Pattern, level: Level) -> Result<(), Refusal> {
        let mut state = self.state.borrow_mut();
        match level {
            _ if is_system(pattern.as_str()) => return Ok(()),
            Level::None => state.wanted.remove(&pattern),
            _ => state.wanted.insert(pattern.clone()),
        };
        state.changes.insert(pattern, level);
        self.bell.notify_one();
        if state.wanted.len().max(state.changes.len()) > MAX_PATTERNS {
            return Err(over_limit(format_args!(
                "a peer may want {MAX_PATTERNS} patterns at most"
            )));
        }
        Ok(())
    }

    pub fn complete(&self) {
        self.state.borrow_mut().is_complete = true;
        self.bell.notify_one();
    }

    /// [`keep`] returns once it has stored what has come.
    pub fn end(&self) {
        self.state.borrow_mut().is_over = true;
        self.bell.notify_one();
    }
}

pub async fn keep(
    interest: Rc<Interest>,
    peer: Arc<str>,
    side: Side,
    remote: Remote,
) -> Result<(), Refusal> {
    let client_id = routes::client_id(&peer);
    let mut stored = stored_names(&client_id, &remote).await?;
    stored.retain(|name| name.name != name.client_id);
    let mut stale = stored.clone();
    loop {
        interest.bell.notified().await;
        let (changes, is_complete, is_over) = {
            let state = &mut *interest.state.borrow_mut();
            (Vec::from_iter(state.changes.drain()), state.is_complete, state.is_over)
        };
        for changes in changes.chunks(CHANGES_PER_ERRAND) {
            let wanted = changes.iter().map(|(it, level)| (it.clone(), *level != Level::None));
            let (peer, wanted) = (peer.clone(), Arc::<[_]>::from_iter(wanted));
            remote.on_each_core(move |shard| shard.set_interest(&peer, &wanted)).await?;
        }
        let mut unwanted = Vec::new();
        for (pattern, level) in changes {
            let name = routes::name_of_interest(&client_id, &pattern, &side);
            stale.remove(&name);
            if level != Level::Durable {
                unwanted.push(name);
            } else if !stored.contains(&name) {
                match remote.create_durable(definition(name.clone(), pattern)).await {
                    Ok(()) => drop(stored.insert(name)),
                    Err(refusal) => tracing::error!(
                        "nothing will be kept for {name} while its route is down: {refusal}"
                    ),
                }
            }
        }
        if is_complete {
            unwanted.extend(stale.drain());
        }
        for name in unwanted.into_iter().filter(|name| stored.remove(name)) {
            // An administrator may have deleted it.
            let _ = remote.delete_durable(name).await;
        }
        if is_over {
            return Ok(());
        }
    }
}

/// Deletes all that is stored for a peer, its waiting topic messages included.
pub async fn forget(peer: &str, remote: &Remote) -> Result<(), Refusal> {
    for name in stored_names(&routes::client_id(peer), remote).await? {
        remote.delete_durable(name).await?;
    }
    Ok(())
}

async fn stored_names(client_id: &str, remote: &Remote) -> Result<HashSet<DurableName>, Refusal> {
    let rows = remote.durables().await?.into_iter().filter(|row| row.client_id == client_id);
    let name = |name: String| DurableName {
        client_id: client_id.into(),
        name: name.into(),
        is_transient: false,
    };
    Ok(rows.map(|row| name(row.name)).collect())
}

fn definition(name: DurableName, pattern: Pattern) -> Definition {
    let (id, is_shared, no_local) = (random_u64(), false, false);
    Definition { id, name, pattern, is_shared, selector: None, no_local, user: None }
}
