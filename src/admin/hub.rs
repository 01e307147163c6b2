//! What the control thread's tasks share: the configuration, its files, and the way to the cores.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use foldhash::{HashMap, HashSet};
use tokio::sync::{Mutex, mpsc, oneshot, watch};
use tokio::task::JoinSet;

use super::logins::{Logins, Occasion};
use super::outages::Outages;
use crate::broker::rows::Purge;
use crate::config::{Catalog, Change, ChangeError, Config, Folder, Password};
use crate::destination::Destination;
use crate::peers::Peers;
use crate::runtime::Remote;
use crate::session::{Login, Tiding};
use crate::wire::{ErrorCode, Refusal};

/// How long a change waits for the transports to follow it.
const FOLLOWING_TIME: Duration = Duration::from_secs(2);

/// What the cores have for the routing thread, each with its core.
pub type Tidings = mpsc::UnboundedReceiver<(usize, Tiding)>;

#[derive(Debug)]
pub struct Hub {
    pub remote: Remote,
    pub peers: Peers,
    pub started: SystemTime,
    config: watch::Sender<Arc<Config>>,
    follower: OnceLock<mpsc::Sender<oneshot::Sender<()>>>,
    pub(super) tidings: mpsc::UnboundedSender<(usize, Tiding)>,
    unclaimed_tidings: Mutex<Option<Tidings>>,
    /// Held for the whole of a change.
    files: Arc<Mutex<Files>>,
    logins: Logins,
    pub(super) outages: Outages,
    is_stopping: AtomicBool,
}

/// Destinations that a change deletes, and the purge that covers them.
#[derive(Debug)]
pub struct Doomed {
    pub destinations: HashSet<Destination>,
    pub purge: Purge,
}

#[derive(Debug)]
struct Files {
    folder: Folder,
    /// Whether some topic is kept on a channel that its entries no longer give it.
    has_pins: bool,
}

impl Hub {
    pub(super) fn new(remote: Remote, peers: Peers, config: Config, folder: Folder) -> Self {
        let (tidings, receiver) = mpsc::unbounded_channel();
        Self {
            remote,
            tidings,
            unclaimed_tidings: Mutex::new(Some(receiver)),
            outages: Outages::new(peers.clone()),
            peers,
            started: SystemTime::now(),
            config: watch::Sender::new(config.into()),
            follower: OnceLock::new(),
            files: Arc::new(Mutex::new(Files { folder, has_pins: false })),
            logins: Logins::new(),
            is_stopping: false.into(),
        }
    }

    pub fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    /// Tells of each new configuration, a moment before the cores have it.
    pub fn watch_config(&self) -> watch::Receiver<Arc<Config>> {
        self.config.subscribe()
    }

    /// Tells the first who asks of each change that the cores have. The change is answered once
    /// what came for it is dropped.
    pub fn follow_changes(&self) -> mpsc::Receiver<oneshot::Sender<()>> {
        let (sender, changes) = mpsc::channel(1);
        self.follower.get_or_init(|| sender);
        changes
    }

    async fn await_follower(&self) {
        let (done, is_done) = oneshot::channel();
        // If it is behind, the change that waits for it stands for this one too.
        if self.follower.get().is_some_and(|follower| follower.try_send(done).is_ok()) {
            let _ = tokio::time::timeout(FOLLOWING_TIME, is_done).await;
        }
    }

    /// Only the first who asks gets them.
    pub fn take_tidings(&self) -> Option<Tidings> {
        self.unclaimed_tidings.try_lock().ok()?.take()
    }

    /// Returns once no change is under way, and so the cores have the latest configuration.
    pub async fn await_change(&self) {
        drop(self.files.lock().await);
    }

    /// Whether the broker takes connections.
    pub fn is_ready(&self) -> bool {
        !self.is_stopping.load(Ordering::Relaxed)
    }

    pub fn note_stopping(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    /// Makes all of `changes` or none, in the files and then on every core. Returns what whoever
    /// asked for them should know. Once begun, it goes on even if its caller is dropped.
    pub async fn change(self: &Arc<Self>, changes: Vec<Change>) -> Result<Vec<String>, Refusal> {
        Ok(self.change_and_empty(changes, None).await?.0)
    }

    /// As [`Self::change`]. Destinations that are to go are closed and emptied under their old
    /// terms, since the new ones may open their names to all. Also returns how many messages went.
    pub async fn change_and_empty(
        self: &Arc<Self>,
        changes: Vec<Change>,
        doomed: Option<Doomed>,
    ) -> Result<(Vec<String>, u64), Refusal> {
        tokio::spawn(self.clone().carry_out(changes, doomed)).await.map_err(failure)?
    }

    async fn carry_out(
        self: Arc<Self>,
        changes: Vec<Change>,
        doomed: Option<Doomed>,
    ) -> Result<(Vec<String>, u64), Refusal> {
        let mut files = self.outages.wait_for(self.files.clone().lock_owned()).await?;
        let old = self.config();
        let running = old.clone();
        let written = tokio::task::spawn_blocking(move || {
            let mut draft = files.folder.draft(&changes)?;
            let (config, notices) =
                (running.adopt(&draft.config), std::mem::take(&mut draft.notices));
            files.folder.commit(draft).map(|()| (files, config, notices))
        });
        let (mut files, mut config, mut notices) =
            written.await.map_err(failure)?.map_err(refusal)?;
        let mut purged = 0;
        if let Some(Doomed { destinations, purge }) = doomed {
            let interim = Config { condemned: destinations.into(), ..Config::clone(&old) };
            self.remote.reconfigure(&interim.into()).await?;
            self.remote.settle().await?;
            purged = self.remote.purge(purge).await?;
        }
        if old.authorization && !config.authorization {
            notices.push(
                "authorization is now off: anyone may connect, and `secure` has no effect".into(),
            );
        }
        if files.has_pins || !config.catalog.has_same_channels(&old.catalog) {
            let pins = self.pins(&old.catalog, &config.catalog).await?;
            if !pins.is_empty() && !config.catalog.has_same_channels(&old.catalog) {
                notices.push(format!(
                    "topics that are in use keep their channel until a restart: {} of them",
                    pins.len()
                ));
            }
            files.has_pins = !pins.is_empty();
            config.catalog.pin_channels(pins.into());
        }
        let config = Arc::new(config);
        self.config.send_replace(config.clone());
        self.remote.reconfigure(&config).await?;
        self.await_follower().await;
        self.call_roll().await?;
        Ok((notices, purged))
    }

    /// A topic's channel decides its core, and a topic in use cannot move without losing order.
    async fn pins(
        &self,
        old: &Catalog,
        new: &Catalog,
    ) -> Result<HashMap<Destination, Option<usize>>, Refusal> {
        let pin = |topic: Destination| {
            let channel = old.resolve(&topic)?.channel;
            (new.resolve(&topic)?.channel != channel).then_some((topic, channel))
        };
        Ok(self.remote.busy_topics().await?.into_iter().filter_map(pin).collect())
    }

    /// Ends the connections whose logins are not good.
    async fn call_roll(self: &Arc<Self>) -> Result<(), Refusal> {
        let mut checks = JoinSet::new();
        for (core, client, login) in self.remote.call_roll().await? {
            let hub = self.clone();
            checks.spawn(async move {
                let verdict = hub.check(&login, Occasion::RollCall).await;
                hub.remote.tell(core, move |sessions| sessions.judge(client, verdict));
            });
        }
        checks.join_all().await;
        self.remote.ping().await
    }

    pub async fn log_in(&self, user: &str, password: &str, peer: IpAddr) -> Result<(), Refusal> {
        self.logins.check(&self.config(), user, password, peer, Occasion::Login).await
    }

    pub(super) async fn check(
        &self,
        Login { user, password, peer }: &Login,
        occasion: Occasion,
    ) -> Result<(), Refusal> {
        let peer = peer.parse().map_or(Ipv4Addr::UNSPECIFIED.into(), |peer: SocketAddr| peer.ip());
        self.logins.check(&self.config(), user, password, peer, occasion).await
    }

    pub async fn hash(&self, password: impl Into<String>) -> Password {
        self.logins.hash(password.into()).await
    }
}

fn refusal(error: ChangeError) -> Refusal {
    let code = match error {
        ChangeError::NotFound(_) => ErrorCode::NOT_FOUND,
        ChangeError::AlreadyExists(_) => ErrorCode::ALREADY_EXISTS,
        ChangeError::Invalid(_) => ErrorCode::BAD_COMMAND,
        ChangeError::Io { .. } => ErrorCode::CHANGE_FAILED,
    };
    Refusal::new(code, error)
}

fn failure(error: tokio::task::JoinError) -> Refusal {
    Refusal::new(ErrorCode::CHANGE_FAILED, error)
}
