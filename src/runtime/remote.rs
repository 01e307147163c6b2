//! A running broker, as the control thread reaches it. Each call is a series of short errands, so
//! that no core is kept from its messages.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use foldhash::HashMap;

use super::core::Core;
use super::errands::Runner;
use super::sockets::Sockets;
use crate::broker::admin::{self, AdminRequest, Walk};
use crate::broker::rows::{ConnectionRow, ConsumerRow, DestinationRow, DurableRow, Purge};
use crate::broker::{ClientKey, Shard, Storage};
use crate::config::Config;
use crate::destination::{Destination, DestinationKind, Pattern, UNDELIVERED};
use crate::session::{Login, Petition, RouteEnd, Sessions};
use crate::store::{Definition, DurableName, Holder, StoreError};
use crate::tls::Tunnel;
use crate::wire::{ErrorCode, Refusal, Statistic};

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

    /// By name.
    pub async fn destinations(
        &self,
        kind: DestinationKind,
        pattern: Option<Pattern>,
    ) -> Result<Vec<DestinationRow>, Refusal> {
        let mut rows = self.walk(|| admin::destinations(kind, pattern.clone())).await?;
        rows.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let find = |rows: &[DestinationRow], name: &str| {
            rows.binary_search_by(|row| row.name.as_str().cmp(name))
        };
        if kind == DestinationKind::Queue {
            let undelivered = Holder::Queue(Destination::queue(UNDELIVERED)?);
            let (messages, bytes) = self.0.storage.run(move |it| it.unread(&undelivered)).await?;
            if let Ok(index) = find(&rows, UNDELIVERED) {
                rows[index].messages += messages;
                rows[index].bytes += bytes;
            }
            return Ok(rows);
        }
        // No core has a dynamic topic that only subscriptions' queues keep.
        let mut kept = BTreeMap::new();
        let is_wanted = |name: &str| {
            Destination::topic(name).is_ok() && pattern.as_ref().is_none_or(|it| it.matches(name))
        };
        for durable in self.durables().await?.into_iter().filter(|it| is_wanted(&it.topic)) {
            let row = match find(&rows, &durable.topic) {
                Ok(index) => &mut rows[index],
                Err(_) => {
                    let new = DestinationRow { name: durable.topic.clone(), ..Default::default() };
                    let row = kept.entry(durable.topic).or_insert(new);
                    row.durables += 1;
                    row
                }
            };
            row.messages += durable.messages;
            row.bytes += durable.bytes;
            row.unacknowledged += durable.unacknowledged;
        }
        rows.extend(kept.into_values());
        rows.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(rows)
    }

    /// By name, shared subscriptions that are not durable among them.
    pub async fn durables(&self) -> Result<Vec<DurableRow>, Refusal> {
        let mut rows = self.walk(admin::durables).await?;
        for rows in rows.chunks_mut(1024) {
            let holders: Vec<_> = rows.iter().map(|row| Holder::Durable(row.id)).collect();
            let count = move |storage: &mut Storage| {
                Vec::from_iter(holders.iter().map(|it| storage.unread(it)))
            };
            for (row, (messages, bytes)) in rows.iter_mut().zip(self.0.storage.run(count).await?) {
                (row.messages, row.bytes) = (row.messages + messages, row.bytes + bytes);
            }
        }
        rows.sort_unstable_by(|a, b| (&a.name, &a.client_id).cmp(&(&b.name, &b.client_id)));
        Ok(rows)
    }

    pub async fn consumers(&self) -> Result<Vec<ConsumerRow>, Refusal> {
        let mut rows = self.walk(admin::consumers).await?;
        let holdings: HashMap<_, _> = self.walk(admin::holdings).await?.into_iter().collect();
        rows.iter_mut()
            .for_each(|row| row.unacknowledged = holdings.get(&row.id).copied().unwrap_or(0));
        rows.sort_by(|a, b| {
            (&a.destination, a.connection_id).cmp(&(&b.destination, b.connection_id))
        });
        Ok(rows)
    }

    /// The oldest first.
    pub async fn connections(&self) -> Result<Vec<ConnectionRow>, Refusal> {
        let mut rows = self.walk(admin::connections).await?;
        rows.sort_by_key(|row| row.connected_ms);
        Ok(rows)
    }

    /// Summed over the cores and the stores, by name and labels.
    pub async fn statistics(&self) -> Result<Vec<Statistic>, Refusal> {
        let mut rows = self.0.storage.run(|storage| storage.statistics()).await?;
        for core in self.cores() {
            rows.extend(self.on(core, |shard| shard.statistics()).await?);
        }
        let mut sums = BTreeMap::new();
        for row in rows {
            let value = row.value;
            *sums.entry(Statistic { value: 0, ..row }).or_default() += value;
        }
        Ok(sums.into_iter().map(|(row, value)| Statistic { value, ..row }).collect())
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

    /// Has the next core in turn serve a connection whose TLS handshake is over.
    pub fn adopt(&self, stream: TcpStream, tunnel: Box<Tunnel>) {
        let core = self.next_number() as usize % self.cores().len();
        self.0.cores[core].send(move |core| core.sockets.arrive_by_tls(stream, tunnel));
    }

    /// Has the next core in turn serve a connection that this broker has made to a peer.
    pub async fn adopt_route(
        &self,
        stream: TcpStream,
        tunnel: Option<Box<Tunnel>>,
    ) -> Result<(usize, RouteEnd), Refusal> {
        let core = self.next_number() as usize % self.cores().len();
        let (reply, end) = tokio::sync::oneshot::channel();
        self.0.cores[core].send(move |core| core.sockets.arrive_by_dialing(stream, tunnel, reply));
        let lost = |_| Refusal::new(ErrorCode::CONNECTION_LOST, "the connection ended at once");
        Ok((core, end.await.map_err(lost)?))
    }

    /// A connection within this process, on which `user` needs no password. If it `is_privileged`
    /// it has every right, and what it sends is neither bridged nor stamped anew.
    pub async fn connect(
        &self,
        user: &str,
        is_privileged: bool,
    ) -> Result<tokio::net::UnixStream, Refusal> {
        let user = user.to_owned();
        self.attach(0, move |sockets, end| sockets.arrive_from_within(end, user, is_privileged))
            .await
    }

    /// A connection on behalf of `peer`, which logs in and counts as if that had made it.
    pub async fn connect_for(&self, peer: SocketAddr) -> Result<tokio::net::UnixStream, Refusal> {
        let core = self.next_number() as usize % self.cores().len();
        self.attach(core, move |sockets, end| sockets.arrive_by_adapter(end, peer)).await
    }

    /// Gives a core one end of a pair of sockets, and returns the other.
    async fn attach(
        &self,
        core: usize,
        arrive: impl FnOnce(&mut Sockets, TcpStream) + Send + 'static,
    ) -> Result<tokio::net::UnixStream, Refusal> {
        let failed = |error: std::io::Error| Refusal::new(ErrorCode::CHANGE_FAILED, error);
        let (ours, theirs) = std::os::unix::net::UnixStream::pair().map_err(failed)?;
        ours.set_nonblocking(true).map_err(failed)?;
        // The drivers only send, receive and shut down, as any stream socket does.
        let theirs = TcpStream::from(OwnedFd::from(theirs));
        self.0.cores[core].run(move |core| arrive(&mut core.sockets, theirs)).await?;
        tokio::net::UnixStream::from_std(ours).map_err(failed)
    }

    /// Lets a core's sessions hear from the control thread.
    pub fn tell(&self, core: usize, errand: impl FnOnce(&mut Sessions) + Send + 'static) {
        self.0.cores[core].send(|core| errand(&mut core.sessions));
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
