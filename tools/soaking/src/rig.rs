//! The processes of a run: starts and signals them, follows their histories, and fails as soon as
//! one ends unasked.

use std::fs::File;
use std::net::{SocketAddr, TcpStream};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ringcast::{Connection, Statistic};
use rustix::process::{Pid, Signal, kill_process};

use crate::cast::{self, CAST};
use crate::history::{Entry, Follower, History, Time, now};
use crate::site::{self, Site};

/// How long any condition may take. A killed subscriber's messages can keep a store full for the
/// minute of `ft_reconnect_timeout`.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(100);

pub struct Rig {
    pub site: Site,
    pub random: fastrand::Rng,
    /// In the order of [`CAST`].
    pub histories: Vec<History>,
    /// For each kill of the active broker, from when it stopped working until it was gone.
    pub crashes: Vec<Range<Time>>,
    /// The broker that was last found serving.
    pub active: usize,
    program: PathBuf,
    brokers: [Option<Child>; 2],
    frozen_since: Option<Time>,
    clients: Vec<Option<Child>>,
    followers: Vec<Follower>,
}

fn signal(process: &Option<Child>, signal: Signal) -> Result<()> {
    let process = process.as_ref().context("a process to be signalled is not running")?;
    Ok(kill_process(Pid::from_child(process), signal)?)
}

fn kill(process: &mut Option<Child>) -> Result<()> {
    if let Some(mut process) = process.take() {
        process.kill()?;
        process.wait()?;
    }
    Ok(())
}

fn listens(address: SocketAddr) -> bool {
    TcpStream::connect_timeout(&address, POLL).is_ok()
}

/// A killed broker's socket goes on listening until the kernel has torn its ring down.
fn serves(broker: usize) -> bool {
    listens(site::client_address(broker)) && Connection::connect(site::url(broker).as_str()).is_ok()
}

impl Rig {
    pub fn new(site: Site, program: PathBuf, seed: u64) -> Result<Self> {
        let follow = |client| Follower::create(&site::history_file(&site.folder, client));
        Ok(Self {
            followers: (0..CAST.len()).map(follow).collect::<Result<_>>()?,
            site,
            random: fastrand::Rng::with_seed(seed),
            histories: vec![Vec::new(); CAST.len()],
            crashes: Vec::new(),
            active: 0,
            program,
            brokers: [None, None],
            frozen_since: None,
            clients: CAST.iter().map(|_| None).collect(),
        })
    }

    fn spawn(&self, command: &mut Command, name: &str) -> Result<Option<Child>> {
        let path = self.site.folder.join(format!("{name}.log"));
        let log = File::options().create(true).append(true).open(path)?;
        Ok(Some(command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?))
    }

    /// Starts whichever brokers are not running, and waits for an active one and a standby.
    pub fn start_brokers(&mut self) -> Result<()> {
        for broker in 0..2 {
            if self.brokers[broker].is_none() {
                let mut command = self.site.on_host(site::broker_host(broker), &self.program);
                command.args(["serve", "--config"]).arg(self.site.configuration(broker));
                self.brokers[broker] = self.spawn(&mut command, &format!("broker-{broker}"))?;
            }
        }
        self.wait_until("both brokers run", |_| (0..2).map(site::monitor_address).all(listens))?;
        self.await_active()
    }

    pub fn await_active(&mut self) -> Result<()> {
        let mut serving = Vec::new();
        self.wait_until("a broker serves", |_| {
            serving = (0..2).filter(|&broker| serves(broker)).collect();
            !serving.is_empty()
        })?;
        ensure!(serving.len() == 1, "both brokers are active");
        self.active = serving[0];
        Ok(())
    }

    pub fn freeze_active(&mut self) -> Result<()> {
        self.frozen_since = Some(now());
        signal(&self.brokers[self.active], Signal::STOP)
    }

    pub fn thaw_active(&mut self) -> Result<()> {
        self.frozen_since = None;
        signal(&self.brokers[self.active], Signal::CONT)
    }

    pub fn kill_active(&mut self) -> Result<()> {
        let since = self.frozen_since.take().unwrap_or_else(now);
        kill(&mut self.brokers[self.active])?;
        self.crashes.push(since..now());
        Ok(())
    }

    pub fn kill_pair(&mut self) -> Result<()> {
        kill(&mut self.brokers[1 - self.active])?;
        self.kill_active()
    }

    /// Asks a broker to stop, and fails unless it does so cleanly.
    pub fn stop_broker(&mut self, broker: usize) -> Result<()> {
        signal(&self.brokers[broker], Signal::TERM)?;
        let mut process = self.brokers[broker].take().context("the broker is not running")?;
        self.wait_until("the broker stops", |_| !matches!(process.try_wait(), Ok(None)))?;
        let status = process.wait()?;
        ensure!(status.success(), "broker-{broker} was asked to stop, and ended with {status}");
        Ok(())
    }

    /// The process ids of the active broker and the standby.
    pub fn broker_ids(&self) -> Result<[u32; 2]> {
        let id = |broker: usize| self.brokers[broker].as_ref().map(Child::id).context("no broker");
        Ok([id(self.active)?, id(1 - self.active)?])
    }

    pub fn verify_stores(&self) -> Result<()> {
        let mut command = Command::new(&self.program);
        site::complete(command.args(["store", "verify", "--data"]).arg(self.site.disk()))
    }

    /// Starts whichever clients are not running.
    pub fn start_clients(&mut self, clients: &[usize]) -> Result<()> {
        for &client in clients {
            if self.clients[client].is_none() {
                // This very program, even if a build has replaced its file meanwhile.
                let program = format!("/proc/{}/exe", std::process::id());
                let mut command = self.site.on_host(CAST[client].host, program);
                command.args(["client", &client.to_string()]).arg(&self.site.folder);
                command.arg(self.random.u64(..).to_string());
                self.clients[client] = self.spawn(&mut command, CAST[client].name)?;
            }
        }
        Ok(())
    }

    pub fn signal_clients(&self, clients: &[usize], which: Signal) -> Result<()> {
        clients.iter().try_for_each(|&client| signal(&self.clients[client], which))
    }

    pub fn kill_clients(&mut self, clients: &[usize]) -> Result<()> {
        self.look()?;
        for &client in clients {
            kill(&mut self.clients[client])?;
            self.followers[client].read_into(&mut self.histories[client])?;
            self.followers[client].drop_torn_line()?;
        }
        Ok(())
    }

    /// Reads what the clients have recorded, and makes sure that all are alive that should be.
    fn look(&mut self) -> Result<()> {
        for (follower, history) in self.followers.iter_mut().zip(&mut self.histories) {
            follower.read_into(history)?;
        }
        let names = ["broker-0", "broker-1"].into_iter().chain(CAST.iter().map(|it| it.name));
        for (name, process) in names.zip(self.brokers.iter_mut().chain(&mut self.clients)) {
            if let Some(status) = process.as_mut().map(Child::try_wait).transpose()?.flatten() {
                *process = None;
                bail!("{name} ended unasked, with {status}: see {name}.log");
            }
        }
        Ok(())
    }

    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) -> Result<()> {
        let start = Instant::now();
        loop {
            self.look()?;
            if holds(self) {
                return Ok(());
            }
            ensure!(start.elapsed() < PATIENCE, "waited {PATIENCE:?} in vain until {what}");
            sleep(POLL);
        }
    }

    /// Lets the load run for a random number of milliseconds.
    pub fn pause(&mut self, milliseconds: Range<u64>) -> Result<()> {
        sleep(Duration::from_millis(self.random.u64(milliseconds)));
        self.look()
    }

    pub fn has_recorded(&self, client: usize, since: Time, is_it: impl Fn(&Entry) -> bool) -> bool {
        let recent = self.histories[client].iter().rev().take_while(|(time, _)| *time > since);
        recent.map(|(_, entry)| entry).any(is_it)
    }

    /// Waits until each of these clients has recorded such an entry.
    pub fn await_entry(
        &mut self,
        clients: &[usize],
        since: Time,
        what: &str,
        is_it: impl Fn(&Entry) -> bool,
    ) -> Result<()> {
        clients.iter().try_for_each(|&client| {
            let what = format!("{} {what}", CAST[client].name);
            self.wait_until(&what, |rig| rig.has_recorded(client, since, &is_it))
        })
    }

    pub fn await_progress(&mut self, clients: &[usize]) -> Result<()> {
        self.await_entry(clients, now(), "makes progress", Entry::is_progress)
    }

    /// Starts all that is not running, and waits until every client gets work done.
    pub fn restore(&mut self) -> Result<()> {
        self.start_brokers()?;
        self.start_clients(&cast::everyone())?;
        self.await_progress(&cast::everyone())
    }

    /// The sum of some of the active broker's statistics, if it answers.
    pub fn total(&self, is_counted: impl Fn(&Statistic) -> bool) -> Option<u64> {
        let statistics =
            Connection::connect(site::url(self.active).as_str()).ok()?.statistics().ok()?;
        Some(statistics.iter().filter(|it| is_counted(it)).map(|it| it.value).sum())
    }

    pub fn await_total(&mut self, is_counted: impl Fn(&Statistic) -> bool) -> Result<u64> {
        let mut total = None;
        self.wait_until("the broker gives its statistics", |rig| {
            total = rig.total(&is_counted);
            total.is_some()
        })?;
        total.context("no statistics")
    }
}
