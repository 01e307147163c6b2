//! Starts a broker's cores, and stops them.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use core_affinity::CoreId;

use super::channel_sockets::ChannelSockets;
use super::core::Core;
use super::errands::Runner;
use super::idle::Idler;
use super::launch::Launch;
use super::listeners::{Acceptor, Bound};
use super::mesh::{Doorbell, Node, mesh};
use super::recovery::{open_stores, restore};
use super::remote::{Petitions, Remote};
use super::shutdown::{Shutdown, StopSignal};
use super::sockets::Sockets;
use super::storage_thread::StorageThread;
use super::tenure::Tenure;
use super::{SideThread, handshakes};
use crate::broker::{MAX_SHARDS, Memory, Shard, ShardId};
use crate::config::{Config, Io};
use crate::peers::Peers;
use crate::session::{Admission, Sessions};
use crate::store::StoreError;
use crate::store::postgres::ClaimError;
use crate::tls::server::SetupError;
use crate::wire::refusals::shutting_down;
use crate::wire::{ErrorCode, Refusal};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {address}: {cause}{}", listen_remedy(cause))]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot use the data directory {}: {cause}", directory.display())]
    Data { directory: PathBuf, cause: io::Error },
    #[error(
        "the data directory {} is in use by another broker{}; give each broker its own with --data",
        directory.display(),
        process.map(|id| format!(" (process {id})")).unwrap_or_default(),
    )]
    DataInUse { directory: PathBuf, process: Option<u32>, server: Option<String> },
    #[error("stores {:?} and {:?} both have the file {}; give each its own", stores[0], stores[1], file.display())]
    SharedFile { stores: [String; 2], file: PathBuf },
    #[error("cannot open multicast channel {name:?}: {cause}")]
    Channel { name: String, cause: io::Error },
    #[error("processor_ids names CPU {0}, which this process may not use")]
    Processor(usize),
    #[error(
        "io_uring is unavailable: {0}; `ringcast doctor` says why, and --io epoll does without it"
    )]
    Uring(io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Database(#[from] ClaimError),
    #[error(transparent)]
    Tls(#[from] SetupError),
    #[error("cannot start the thread for TLS handshakes: {0}")]
    Handshakes(io::Error),
    #[error("cannot start a core: {0}")]
    Core(io::Error),
}

fn listen_remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::AddrInUse => "; is another broker running? --listen chooses another port",
        ErrorKind::AddrNotAvailable => "; no interface of this host has that address",
        _ => "",
    }
}

/// A running broker. Dropping it stops it in good order.
#[derive(Debug)]
pub struct Server {
    addresses: Vec<SocketAddr>,
    tls_addresses: Vec<SocketAddr>,
    handshakes: Option<SideThread>,
    /// The driver of each core.
    drivers: Vec<Io>,
    stop: StopSignal,
    cores: Vec<(Arc<Doorbell>, JoinHandle<()>)>,
    /// The storage thread, and the flag that ends it.
    storage: Option<(Arc<Doorbell>, JoinHandle<()>, Arc<AtomicBool>)>,
    /// A request to stop, or a store's failure.
    endings: (mpsc::Sender<Option<StoreError>>, mpsc::Receiver<Option<StoreError>>),
    remote: Remote,
    petitions: Option<Petitions>,
    /// The CPUs that no core is pinned to.
    spare_cpus: Vec<CoreId>,
    tenure: Arc<Tenure>,
}

impl Server {
    /// Returns once every core serves. With no `tenure`, it takes its own, or fails.
    pub fn start(config: Config, tenure: Option<Tenure>) -> Result<Self, StartError> {
        let cpus = choose_cpus(&config)?;
        let tls_settings = config.tls_settings()?;
        let (bound, tls_bound) = (bind(&config.listen)?, bind(&config.tls_listen)?);
        let (stop, config) = (StopSignal::default(), Arc::new(config));
        let memory = Memory::new(config.max_msg_memory);
        let tenure = Arc::new(tenure.map_or_else(|| Tenure::take(&config), Ok)?);
        let mut storage = open_stores(&tenure, &config, &memory, cpus.len())?;
        let spare_cpus: Vec<_> = core_affinity::get_core_ids()
            .into_iter()
            .flatten()
            .filter(|cpu| !cpus.contains(cpu))
            .collect();
        let stations: Vec<_> = ShardId::all(cpus.len()).chain([ShardId::STORAGE]).collect();
        let mut nodes = mesh(&stations).map_err(StartError::Core)?;
        let node = nodes.remove(cpus.len());
        let (mut cores, runners, petitions) =
            build_cores(&config, &memory, nodes, &cpus, !spare_cpus.is_empty(), &stop)?;
        restore(
            &tenure.disks(),
            &mut storage,
            &mut Vec::from_iter(cores.iter_mut().map(|core| core.sessions.shard())),
        )?;
        let (mut listeners, addresses) = listen(bound)?;
        let (tls_listeners, tls_addresses) = listen(tls_bound)?;

        // No core runs until all can, since they can only stop together.
        let mut launches = Vec::new();
        for (index, (core, cpu)) in cores.into_iter().zip(cpus).enumerate() {
            launches.push(Launch::new(
                index,
                core,
                cpu,
                config.io,
                std::mem::take(&mut listeners),
            )?);
        }
        if let Some(error) = launches.iter().find_map(|launch| launch.uring_error.as_ref()) {
            tracing::warn!(
                "io_uring is unavailable, so the broker uses epoll: {error}; see `ringcast doctor`"
            );
        }
        let drivers: Vec<_> = launches.iter().map(|launch| launch.driver).collect();
        let (doorbell, is_closing, endings) =
            (node.doorbell.clone(), Arc::new(AtomicBool::new(false)), mpsc::channel());
        let (runner, errands) = Runner::new(doorbell.clone());
        let remote = Remote::new(runners, runner, endings.0.clone());
        let station = StorageThread {
            storage,
            node,
            errands,
            is_closing: is_closing.clone(),
            tenure: tenure.clone(),
        };
        let thread =
            start_storage(station, drivers[0] == Io::Uring, spare_cpus.clone(), endings.0.clone())?;
        let cores = launches.into_iter().map(Launch::release).collect();
        let mut server = Self {
            addresses,
            tls_addresses,
            handshakes: None,
            drivers,
            stop,
            cores,
            storage: Some((doorbell, thread, is_closing)),
            endings,
            remote,
            petitions: Some(petitions),
            spare_cpus,
            tenure,
        };
        if let Some(settings) = tls_settings {
            let (remote, timeout) = (server.remote(), config.handshake_timeout);
            let adopt = move |stream, tunnel| remote.adopt(stream, tunnel);
            let started =
                handshakes::start(tls_listeners, settings, timeout, server.way_maker(), adopt);
            server.handshakes = Some(started.map_err(StartError::Handshakes)?);
        }
        Ok(server)
    }

    pub fn remote(&self) -> Remote {
        self.remote.clone()
    }

    pub fn peers(&self) -> Peers {
        self.tenure.peers.clone()
    }

    /// They can be taken once.
    pub fn take_petitions(&mut self) -> Option<Petitions> {
        self.petitions.take()
    }

    /// Something for another thread to call, to keep out of the cores' way.
    pub fn way_maker(&self) -> impl Fn() + Send + Sync + use<> {
        let spare_cpus = self.spare_cpus.clone();
        move || keep_to(&spare_cpus)
    }

    /// Something to call, from any thread, to end [`Self::wait`].
    pub fn stopper(&self) -> impl Fn() + Send + use<> {
        let ending = self.endings.0.clone();
        move || drop(ending.send(None))
    }

    /// Serves until it is told to stop or a store fails, then calls `on_stopping` and stops in good
    /// order.
    pub fn wait(mut self, on_stopping: impl FnOnce()) -> Result<(), StoreError> {
        let failure = self.endings.1.recv().ok().flatten();
        tracing::info!("stopping");
        on_stopping();
        if let Some(failure) = &failure {
            self.stop.raise(Refusal::new(ErrorCode::STORE_FAILED, failure));
        }
        self.finish();
        failure.or_else(|| self.endings.1.try_iter().flatten().next()).map_or(Ok(()), Err)
    }

    // A thread that fails ends the process, so there is no panic to pass on from a join.
    fn finish(&mut self) {
        self.handshakes = None;
        self.stop.raise(shutting_down());
        self.cores.iter().for_each(|(doorbell, _)| doorbell.ring());
        self.cores.drain(..).for_each(|(_, thread)| drop(thread.join()));
        if let Some((doorbell, thread, is_closing)) = self.storage.take() {
            is_closing.store(true, Ordering::Release);
            doorbell.ring();
            drop(thread.join());
        }
    }

    /// Where the broker listens, with the ports that it was given for 0.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// The same, of its `ssl://` listeners.
    pub fn tls_addresses(&self) -> &[SocketAddr] {
        &self.tls_addresses
    }

    /// The driver that each core runs.
    pub fn drivers(&self) -> &[Io] {
        &self.drivers
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.finish();
    }
}

fn bind(addresses: &[SocketAddr]) -> Result<Vec<(Bound, SocketAddr)>, StartError> {
    let bind = |&address| match Bound::new(address) {
        Ok(bound) => Ok((bound, address)),
        Err(cause) => Err(StartError::Listen { address, cause }),
    };
    addresses.iter().map(bind).collect()
}

fn listen(
    bound: Vec<(Bound, SocketAddr)>,
) -> Result<(Vec<TcpListener>, Vec<SocketAddr>), StartError> {
    bound
        .into_iter()
        .map(|(bound, address)| {
            bound.listen().map_err(|cause| StartError::Listen { address, cause })
        })
        .collect()
}

/// The thread keeps to the CPUs that no core has, if there are any.
fn start_storage(
    station: StorageThread,
    uses_uring: bool,
    spare_cpus: Vec<CoreId>,
    endings: mpsc::Sender<Option<StoreError>>,
) -> Result<JoinHandle<()>, StartError> {
    let thread = thread::Builder::new().name("storage".into()).spawn(move || {
        keep_to(&spare_cpus);
        let run = || station.run(uses_uring, |error| drop(endings.send(Some(error))));
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).is_err() {
            std::process::exit(1);
        }
    });
    thread.map_err(StartError::Core)
}

fn keep_to(spare_cpus: &[CoreId]) {
    let mut cpus = rustix::thread::CpuSet::new();
    spare_cpus.iter().for_each(|cpu| cpus.set(cpu.id));
    // With none to spare this fails, and the thread may run on any.
    let _ = rustix::thread::sched_setaffinity(None, &cpus);
}

/// The CPU of each core.
fn choose_cpus(config: &Config) -> Result<Vec<CoreId>, StartError> {
    let allowed = core_affinity::get_core_ids().filter(|allowed| !allowed.is_empty());
    let allowed = allowed
        .ok_or_else(|| StartError::Core(io::Error::other("the CPU affinity cannot be read")))?;
    let named: Vec<_> = config.processor_ids.iter().map(|&id| CoreId { id }).collect();
    if let Some(forbidden) = named.iter().find(|cpu| !allowed.contains(cpu)) {
        return Err(StartError::Processor(forbidden.id));
    }
    // Unlike the affinity, this heeds a container's CPU quota.
    let usable = thread::available_parallelism().map_or(1, usize::from);
    let (cpus, default_count) =
        if named.is_empty() { (&allowed, usable) } else { (&named, named.len()) };
    Ok(cpus
        .iter()
        .copied()
        .cycle()
        .take(config.cores.unwrap_or(default_count).clamp(1, MAX_SHARDS))
        .collect())
}

/// The cores, the ways to them, and the way from them.
type Crew = (Vec<Core>, Vec<Runner<Core>>, Petitions);

fn build_cores(
    config: &Arc<Config>,
    memory: &Memory,
    nodes: Vec<Node>,
    cpus: &[CoreId],
    storage_has_cpu: bool,
    stop: &StopSignal,
) -> Result<Crew, StartError> {
    let (count, now) = (cpus.len(), Instant::now());
    let (admission, mut runners) = (Admission::default(), Vec::new());
    let (petitions, petitioned) = tokio::sync::mpsc::unbounded_channel();
    let mut cores: Vec<_> = (ShardId::all(count).zip(nodes).zip(cpus))
        .map(|((id, node), cpu)| {
            let shard = Shard::new(id, count, config.clone(), memory, now);
            let shares_cpu = cpus.iter().filter(|&other| other == cpu).count() > 1;
            let (runner, errands) = Runner::new(node.doorbell.clone());
            runners.push(runner);
            Core {
                index: id.index(),
                errands,
                petitions: petitions.clone(),
                sessions: Sessions::new(shard, config.clone(), admission.clone(), now),
                node,
                channels: ChannelSockets::default(),
                acceptor: Acceptor::default(),
                idler: Idler::new(config.idle, shares_cpu, storage_has_cpu, now),
                shutdown: Shutdown::new(stop.clone(), count),
                sockets: Sockets::default(),
            }
        })
        .collect();
    for (index, channel) in config.channels.iter().enumerate() {
        let opened = cores[ShardId::of_channel(index, count).index()].channels.open(index, channel);
        opened.map_err(|cause| StartError::Channel { name: channel.name.clone(), cause })?;
    }
    Ok((cores, runners, petitioned))
}
