//! Starts a broker's cores, and stops them.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use core_affinity::CoreId;

use super::channel_sockets::ChannelSockets;
use super::core::Core;
use super::data_directory::DataLock;
use super::driver::{Driver, Epoll, Uring};
use super::idle::Idler;
use super::listeners::{Acceptor, Bound};
use super::mesh::{Doorbell, mesh};
use super::shutdown::{Shutdown, StopSignal};
use super::sockets::Sockets;
use crate::broker::{MAX_SHARDS, Memory, Shard, ShardId};
use crate::config::{Config, Io};
use crate::session::{Admission, Sessions};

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
    DataInUse { directory: PathBuf, process: Option<u32> },
    #[error("cannot open multicast channel {name:?}: {cause}")]
    Channel { name: String, cause: io::Error },
    #[error("processor_ids names CPU {0}, which this process may not use")]
    Processor(usize),
    #[error(
        "io_uring is unavailable: {0}; `ringcast doctor` says why, and --io epoll does without it"
    )]
    Uring(io::Error),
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
    /// The driver of each core.
    drivers: Vec<Io>,
    stop: StopSignal,
    cores: Vec<(Arc<Doorbell>, JoinHandle<()>)>,
    _data: DataLock,
}

impl Server {
    /// Returns once every core serves.
    pub fn start(config: Config) -> Result<Self, StartError> {
        let cpus = choose_cpus(&config)?;
        let on = |address| move |cause| StartError::Listen { address, cause };
        let bound = config.listen.iter().map(|&address| Bound::new(address).map_err(on(address)));
        let bound = bound.collect::<Result<Vec<_>, _>>()?;
        let data = DataLock::take(&config.data_dir)?;
        let stop = StopSignal::default();
        let config = Arc::new(config);
        let cores = build_cores(&config, &cpus, &stop)?;
        let listening = bound
            .into_iter()
            .zip(&config.listen)
            .map(|(bound, &address)| bound.listen().map_err(on(address)));
        let (mut listeners, addresses): (Vec<_>, Vec<_>) = listening.collect::<Result<_, _>>()?;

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
        let drivers = launches.iter().map(|launch| launch.driver).collect();
        let cores = launches.into_iter().map(Launch::release).collect();
        Ok(Self { addresses, drivers, stop, cores, _data: data })
    }

    /// Where the broker listens, with the ports that it was given for 0.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// The driver that each core runs.
    pub fn drivers(&self) -> &[Io] {
        &self.drivers
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.raise();
        self.cores.iter().for_each(|(doorbell, _)| doorbell.ring());
        for (_, thread) in self.cores.drain(..) {
            // A core that fails ends the process, so there is no panic to pass on.
            let _ = thread.join();
        }
    }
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

fn build_cores(
    config: &Arc<Config>,
    cpus: &[CoreId],
    stop: &StopSignal,
) -> Result<Vec<Core>, StartError> {
    let (count, now) = (cpus.len(), Instant::now());
    let (memory, admission) =
        (Memory::new(config.max_msg_memory), Admission::new(config.max_connections));
    let nodes = mesh(count).map_err(StartError::Core)?;
    let mut cores: Vec<_> = (ShardId::all(count).zip(nodes).zip(cpus))
        .map(|((id, node), cpu)| {
            let shard = Shard::new(id, count, config.clone(), &memory, now);
            let shares_cpu = cpus.iter().filter(|&other| other == cpu).count() > 1;
            Core {
                sessions: Sessions::new(shard, config.clone(), admission.clone(), now),
                node,
                channels: ChannelSockets::default(),
                acceptor: Acceptor::default(),
                idler: Idler::new(config.idle, shares_cpu, now),
                shutdown: Shutdown::new(stop.clone(), count),
                sockets: Sockets::default(),
            }
        })
        .collect();
    for (index, channel) in config.channels.iter().enumerate() {
        let opened = cores[ShardId::of_channel(index, count).index()].channels.open(index, channel);
        opened.map_err(|cause| StartError::Channel { name: channel.name.clone(), cause })?;
    }
    Ok(cores)
}

/// A core's thread, which has its driver and waits for the word. It exits if this is dropped.
struct Launch {
    doorbell: Arc<Doorbell>,
    thread: JoinHandle<()>,
    word: mpsc::Sender<()>,
    driver: Io,
    /// Why the core fell back to epoll.
    uring_error: Option<io::Error>,
}

type Report = Result<(Io, Option<io::Error>), StartError>;

impl Launch {
    fn new(
        index: usize,
        core: Core,
        cpu: CoreId,
        io: Io,
        listeners: Vec<TcpListener>,
    ) -> Result<Self, StartError> {
        let doorbell = core.node.doorbell.clone();
        let ((report, reported), (word, awaited)) = (mpsc::channel(), mpsc::channel());
        let start = Start { core, listeners, report, awaited };
        let thread = thread::Builder::new().name(format!("core-{index}")).spawn(move || {
            if !core_affinity::set_for_current(cpu) {
                tracing::warn!("cannot pin core {index} to CPU {}; it runs unpinned", cpu.id);
            }
            // The other cores would wait for this one's mail for ever.
            match panic::catch_unwind(AssertUnwindSafe(|| start.choose_driver(io))) {
                Ok(Ok(())) => return,
                Ok(Err(error)) => tracing::error!("core {index} has failed: {error}"),
                Err(_reported_by_the_hook) => {}
            }
            std::process::exit(1);
        });
        let thread = thread.map_err(StartError::Core)?;
        let (driver, uring_error) =
            reported.recv().map_err(|error| StartError::Core(io::Error::other(error)))??;
        Ok(Self { doorbell, thread, word, driver, uring_error })
    }

    fn release(self) -> (Arc<Doorbell>, JoinHandle<()>) {
        // The thread is waiting, so this cannot fail.
        let _ = self.word.send(());
        (self.doorbell, self.thread)
    }
}

/// The thread's side of a [`Launch`].
struct Start {
    core: Core,
    listeners: Vec<TcpListener>,
    report: mpsc::Sender<Report>,
    awaited: mpsc::Receiver<()>,
}

impl Start {
    fn choose_driver(self, io: Io) -> io::Result<()> {
        let epoll = || Epoll::new().map_err(StartError::Core);
        match (io, (io != Io::Epoll).then(Uring::new)) {
            (Io::Auto, Some(Err(error))) => self.run(epoll(), Io::Epoll, Some(error)),
            (_, Some(uring)) => self.run(uring.map_err(StartError::Uring), Io::Uring, None),
            (_, None) => self.run(epoll(), Io::Epoll, None),
        }
    }

    fn run(
        self,
        driver: Result<impl Driver, StartError>,
        kind: Io,
        uring_error: Option<io::Error>,
    ) -> io::Result<()> {
        let Self { core, listeners, report, awaited } = self;
        let prepared = driver.and_then(|mut driver| {
            core.prepare(&mut driver, listeners).map_err(StartError::Core)?;
            Ok(driver)
        });
        match prepared {
            Ok(driver)
                if report.send(Ok((kind, uring_error))).is_ok() && awaited.recv().is_ok() =>
            {
                core.run(driver)
            }
            Ok(_) => Ok(()),
            Err(error) => report.send(Err(error)).map_err(io::Error::other),
        }
    }
}
