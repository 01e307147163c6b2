//! A running broker, as the side threads reach it. Each call is a series of short errands, so
//! that no core is kept from its messages.

mod arrivals;
mod listings;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::core::Core;
use super::errands::Runner;
use crate::broker::admin::{self, AdminRequest, Walk};
use crate::broker::rows::Purge;
use crate::broker::{ClientKey, Shard, Storage};
use crate::config::Config;
use crate::destination::Destination;
use crate::session::{Login, Petition, Sessions};
use crate::store::{Definition, DurableName, StoreError};
use crate::wire::{ErrorCode, Refusal};

/// How often something that takes time is asked whether it has ended.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// What connections ask of the control thread, each with its core.
pub type Petitions = tokio::sync::mpsc::UnboundedReceiver<(usize, Petition)>;

#[derive(Debug, Clone)]
pub struct Remote(Arc<Stations>);

#[derive(Debug)]
struct Stations {
    cores: Vec<Runner<Core>>,
    storage: Runner<Storage>,
    endings: mpsc::Sender<Option<StoreError>>,
    /// Numbers requests and purges, and deals connections.
    counter: AtomicU32,
}

impl Remote {
    pub(super) fn new(
        cores: Vec<Runner<Core>>,
        storage: Runner<Storage>,
        endings: mpsc::Sender<Option<StoreError>>,
    ) -> Self {
        Self(Arc::new(Stations { cores, storage, endings, counter: AtomicU32::new(0) }))
    }

    fn cores(&self) -> std::ops::Range<usize> {
        0..self.0.cores.len()
    }

    fn next_number(&self) -> u32 {
        self.0.counter.fetch_add(1, Ordering::Relaxed) & (u32::MAX >> 1)
    }

    async fn on<R: Send + 'static>(
        &self,
        core: usize,
        errand: impl FnOnce(&mut Shard) -> R + Send + 'static,
    ) -> Result<R, Refusal> {
        self.0.cores[core].run(|core| errand(core.sessions.shard())).await
    }

    /// The first core is the last to run it.
    pub async fn on_each_core(
        &self,
        errand: impl Fn(&mut Shard) + Clone + Send + 'static,
    ) -> Result<(), Refusal> {
        for core in self.cores().rev() {
            self.on(core, errand.clone()).await?;
        }
        Ok(())
    }

    /// What a walk of each core finds.
    async fn walk<T: Clone + Send + 'static, W: Walk<T>>(
        &self,
        begin: impl Fn() -> W,
    ) -> Result<Vec<T>, Refusal> {
        let mut found = Vec::new();
        for core in self.cores() {
            let mut walk = begin();
            while let (Some(more), rest) = self.on(core, move |shard| (walk(shard), walk)).await? {
                // Copied, so that the core gets its memory back in small amounts: its allocator
                // would stall over 100,000 pieces at once.
                found.extend_from_slice(&more);
                walk = rest;
            }
        }
        Ok(found)
    }

    async fn until<R: Send + 'static>(
        &self,
        core: usize,
        check: impl Fn(&mut Shard) -> Option<R> + Copy + Send + 'static,
    ) -> Result<R, Refusal> {
        loop {
            match self.on(core, check).await? {
                Some(outcome) => return Ok(outcome),
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    async fn request(&self, core: usize, request: AdminRequest) -> Result<(), Refusal> {
        let core = request.home(self.cores().len()).map_or(core, |home| home.index());
        let number = self.next_number();
        self.on(core, move |shard| shard.begin(request, number)).await?;
        Ok(self.until(core, move |shard| shard.take_outcome(number)).await??)
    }

    /// Returns once every core has taken a turn.
    pub async fn ping(&self) -> Result<(), Refusal> {
        for core in self.cores() {
            self.on(core, |_| ()).await?;
        }
        Ok(())
    }

    /// Returns once every destination, producer and consumer is held to `config`.
    pub async fn reconfigure(&self, config: &Arc<Config>) -> Result<(), Refusal> {
        let shared = config.clone();
        self.0.storage.run(move |storage| storage.reconfigure(shared)).await?;
        for core in &self.0.cores {
            let config = config.clone();
            core.run(move |core| core.sessions.reconfigure(config)).await?;
        }
        self.walk(admin::revise_destinations).await?;
        self.walk(admin::revise_channels).await?;
        self.walk(admin::revise_clients).await.map(drop)
    }

    /// Returns once what the cores have done so far has reached its owners and its stores.
    pub async fn settle(&self) -> Result<(), Refusal> {
        for core in self.cores() {
            self.request(core, AdminRequest::Flush).await?;
        }
        Ok(())
    }

    /// The topics that something is using.
    pub async fn busy_topics(&self) -> Result<Vec<Destination>, Refusal> {
        self.walk(admin::busy_topics).await
    }

    /// Returns how many messages have gone, once that is as safe as they were.
    pub async fn purge(&self, what: Purge) -> Result<u64, Refusal> {
        let (number, mut messages) = (self.next_number(), 0);
        self.walk(|| admin::purge(what.clone(), number)).await?;
        for core in self.cores() {
            messages += self.until(core, move |shard| shard.purged(number)).await?;
        }
        self.settle().await.map(|()| messages)
    }

    pub async fn create_durable(&self, definition: Definition) -> Result<(), Refusal> {
        self.request(0, AdminRequest::CreateDurable(definition)).await
    }

    /// Its consumers are cancelled.
    pub async fn delete_durable(&self, name: DurableName) -> Result<(), Refusal> {
        loop {
            match self.request(0, AdminRequest::DeleteDurable(name.clone())).await {
                // A commit of its messages is under way.
                Err(refusal) if refusal.code() == ErrorCode::DURABLE_IN_USE => {}
                outcome => return outcome,
            }
        }
    }

    /// Returns whether there was such a connection.
    pub async fn disconnect(&self, connection_id: u64) -> Result<bool, Refusal> {
        let mut is_found = false;
        for core in self.cores() {
            is_found |= self.on(core, move |shard| shard.disconnect(connection_id)).await?;
        }
        Ok(is_found)
    }

    /// Returns once every full segment of the store has been rewritten, or there is no room to.
    pub async fn compact(&self, store: &str) -> Result<(), Refusal> {
        let name = store.to_owned();
        let missing = || Refusal::new(ErrorCode::NOT_FOUND, format!("there is no store {store:?}"));
        let store = self.0.storage.run(move |it| it.compact(&name)).await?.ok_or_else(missing)?;
        while self.0.storage.run(move |storage| storage.is_compacting(store)).await? {
            tokio::time::sleep(10 * POLL_INTERVAL).await;
        }
        Ok(())
    }

    /// Publishes `$sys.monitor.admin.change`.
    pub async fn announce_change(&self, user: &str, what: &str) -> Result<(), Refusal> {
        let (user, what) = (user.to_owned(), what.to_owned());
        self.on(0, move |shard| shard.announce_change(&user, &what)).await
    }

    /// Has the broker stop in good order.
    pub fn stop(&self) {
        // It fails only if the broker has stopped.
        let _ = self.0.endings.send(None);
    }

    /// Has a core run `errand`, and does not wait for it.
    pub(super) fn send(&self, core: usize, errand: impl FnOnce(&mut Core) + Send + 'static) {
        self.0.cores[core].send(errand);
    }

    /// Lets a core's sessions hear from a side thread.
    pub fn tell(&self, core: usize, errand: impl FnOnce(&mut Sessions) + Send + 'static) {
        self.send(core, |core| errand(&mut core.sessions));
    }

    /// Disconnects the users that no longer exist. Returns the logins that authorization, if it is
    /// on, has yet to check, each with its core and its connection.
    pub async fn call_roll(&self) -> Result<Vec<(usize, ClientKey, Login)>, Refusal> {
        let mut unchecked = Vec::new();
        for (index, core) in self.0.cores.iter().enumerate() {
            for keys in core.run(|core| core.sessions.keys()).await?.chunks(admin::WALK_STEP) {
                let keys = keys.to_vec();
                let logins = core.run(move |core| core.sessions.call_roll(&keys)).await?;
                unchecked.extend(logins.into_iter().map(|(key, login)| (index, key, login)));
            }
        }
        Ok(unchecked)
    }
}
