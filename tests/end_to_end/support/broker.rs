//! Starts `ringcast serve` with a configuration and a data folder of its own.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use ringcast::{ConnectOptions, Connection, Consumer, Statistic, Subscription};
use rustix::process::Signal;
use tempfile::TempDir;

use super::postgres::{hosted, hosting_database};
use super::{PATIENCE, Process, note_skip, ringcast, wait_until};

/// The first elements of names that [`Setup::with_stores`] puts in `$sys.failsafe`, in
/// `$sys.nonfailsafe`, in a synced store of its own and in an mstore.
pub const STORES: [&str; 4] = ["safe", "fast", "custom", "deep"];

/// A configuration. By default it has two cores, allows any name, and has multicast off.
#[derive(Debug, Clone)]
pub struct Setup {
    listen: String,
    main: String,
    queues: String,
    topics: String,
    channels: String,
    stores: String,
    durables: String,
    max_open_files: Option<u32>,
}

/// Whether this host allows io_uring. If not, that is noted.
fn has_uring() -> bool {
    let probe = ringcast::runtime::probe_uring();
    probe.inspect_err(|error| note_skip(&format!("io_uring is unavailable: {error}"))).is_ok()
}

/// Both drivers, each with 1, 2 and 4 shards. A database store is the same to any number.
pub fn layouts() -> impl Iterator<Item = Setup> {
    with_cores(if hosting_database().is_some() { &[2] } else { &[1, 2, 4] })
}

/// Both drivers, with two shards.
pub fn drivers() -> impl Iterator<Item = Setup> {
    with_cores(&[2])
}

fn with_cores(counts: &'static [usize]) -> impl Iterator<Item = Setup> {
    has_uring().then_some("uring").into_iter().chain(["epoll"]).flat_map(move |io| {
        counts.iter().map(move |cores| {
            println!("--- {io} with {cores} cores");
            Setup::new().set("io", io).set("cores", cores)
        })
    })
}

impl Setup {
    pub fn new() -> Self {
        Self {
            listen: "tcp://127.0.0.1:0".into(),
            main: "cores = 2\n".into(),
            queues: ">".into(),
            topics: ">".into(),
            channels: String::new(),
            stores: String::new(),
            durables: String::new(),
            max_open_files: None,
        }
    }

    /// Sets a key of the main file.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        let others = self.main.lines().filter(|line| !line.starts_with(&format!("{key} ")));
        self.main = others.map(|line| format!("{line}\n")).collect();
        self.main += &format!("{key} = {}\n", value.to_string());
        self
    }

    /// Has NON_PERSISTENT sends confirmed, and their refusals reported.
    pub fn confirming(self) -> Self {
        self.set("npsend_check_mode", "always")
    }

    pub fn listen(self, url: &str) -> Self {
        Self { listen: url.into(), ..self }
    }

    pub fn queues(self, file: &str) -> Self {
        Self { queues: file.into(), ..self }
    }

    pub fn topics(self, file: &str) -> Self {
        Self { topics: file.into(), ..self }
    }

    pub fn stores(self, file: &str) -> Self {
        Self { stores: file.into(), ..self }
    }

    pub fn durables(self, file: &str) -> Self {
        Self { durables: file.into(), ..self }
    }

    /// Gives each of [`STORES`] the queues and topics under its name. Others have the default.
    pub fn with_stores(self) -> Self {
        let destinations = ">\nsafe.> failsafe\ncustom.> store=custom\ndeep.> store=deep";
        let stores =
            "[custom]\nfile = custom.db\nmode = sync\n[deep]\ntype = mstore\nfile = deep.db";
        self.stores(stores).queues(destinations).topics(destinations)
    }

    /// Adds a channel for the topics under its name. Only for use inside a network namespace.
    pub fn channel(mut self, name: &str, group: &str, lines: &[&str]) -> Self {
        self.channels += &format!("[{name}]\naddress = {group}\n{}\n", lines.join("\n"));
        self.topics += &format!("\n{name}.> channel={name}");
        self.set("multicast", "enabled")
    }

    pub fn max_open_files(self, count: u32) -> Self {
        Self { max_open_files: Some(count), ..self }
    }

    /// Writes the files into `folder`, and returns the command that serves them.
    pub fn command(&self, folder: &Path) -> Command {
        let main = format!("listen = {}\nstore = data\n{}", self.listen, self.main);
        for (name, text) in [
            ("ringcast.conf", &main),
            ("queues.conf", &self.queues),
            ("topics.conf", &self.topics),
            ("channels.conf", &self.channels),
            ("stores.conf", &hosted(&self.stores, folder)),
            ("durables.conf", &self.durables),
        ] {
            fs::write(folder.join(name), text).unwrap();
        }
        let mut serve = ringcast("serve --config");
        serve.arg(folder);
        if !self.main.contains("monitor_listen") {
            serve.args(["--http", "off"]);
        }
        let Some(count) = self.max_open_files else { return serve };
        let mut limited = Command::new("sh");
        limited.args(["-c", &format!("ulimit -n {count} && exec \"$@\""), "sh"]);
        limited.arg(serve.get_program()).args(serve.get_args());
        limited
    }

    #[track_caller]
    pub fn start(&self) -> Broker {
        self.start_in(TempDir::new().unwrap())
    }

    /// Starts in a folder that [`Broker::stop`] has left.
    #[track_caller]
    pub fn start_in(&self, folder: TempDir) -> Broker {
        Broker::start(&mut self.command(folder.path()), folder)
    }
}

/// A running broker. Dropping it kills it.
pub struct Broker {
    pub process: Process,
    pub address: SocketAddr,
    pub url: String,
    /// Reads the statistics. It connects on first use, and counts as a connection from then on.
    monitor: OnceLock<Connection>,
    folder: TempDir,
}

impl Broker {
    #[track_caller]
    pub fn start(command: &mut Command, folder: TempDir) -> Self {
        let process = Process::start(command);
        let line = process.await_line("listening on tcp://");
        let address = line.split_once("tcp://").unwrap().1.split(' ').next().unwrap();
        let (address, url) = (address.parse().unwrap(), format!("tcp://{address}"));
        Self { process, address, url, monitor: OnceLock::new(), folder }
    }

    /// Ends the broker, and returns the folder with its configuration and data.
    #[track_caller]
    pub fn stop(mut self, signal: Signal) -> TempDir {
        self.process.signal(signal);
        assert_eq!(self.process.wait().status, (signal != Signal::KILL).then_some(0));
        self.folder
    }

    /// Waits for the broker to give up by itself. Returns its log and its folder.
    #[track_caller]
    pub fn await_failure(mut self) -> (String, TempDir) {
        (self.process.wait().exited(1).stderr, self.folder)
    }

    /// Ends the broker, and starts another on its data.
    #[track_caller]
    pub fn restart(self, signal: Signal, setup: &Setup) -> Self {
        setup.start_in(self.stop(signal))
    }

    pub fn data_folder(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    #[track_caller]
    pub fn connect(&self) -> Connection {
        Connection::connect(&self.url).unwrap()
    }

    #[track_caller]
    pub fn connect_as(&self, client_id: &str) -> Connection {
        Connection::connect(ConnectOptions::new(&self.url).client_id(client_id)).unwrap()
    }

    /// A consumer on a connection of its own.
    #[track_caller]
    pub fn subscribe(&self, subscription: Subscription) -> Consumer {
        self.connect().subscribe(subscription).unwrap()
    }

    /// A client command that talks to this broker.
    pub fn client(&self, arguments: &str) -> Command {
        ringcast(&format!("{arguments} --server {}", self.url))
    }

    #[track_caller]
    pub fn statistics(&self) -> Vec<Statistic> {
        self.monitor.get_or_init(|| self.connect()).statistics().unwrap()
    }

    /// See [`total`].
    #[track_caller]
    pub fn count(&self, query: &str) -> u64 {
        total(&self.statistics(), query)
    }

    #[track_caller]
    pub fn await_count(&self, query: &str, expected: u64) {
        let deadline = Instant::now() + PATIENCE;
        while self.count(query) != expected && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        assert_eq!(self.count(query), expected, "{query}");
    }

    /// Stops the process, and returns once all its threads stand still.
    pub fn freeze(&self) {
        self.process.signal(Signal::STOP);
        wait_until("the broker is frozen", || self.thread_states().all(|state| state == 'T'));
    }

    pub fn thaw(&self) {
        self.process.signal(Signal::CONT);
    }

    /// Returns once all its threads have been found asleep many times running, which a broker
    /// with a busy loop never is.
    #[track_caller]
    pub fn await_sleep(&self) {
        let mut streak = 0;
        wait_until("the broker sleeps", || {
            streak = if self.thread_states().all(|state| state == 'S') { streak + 1 } else { 0 };
            streak == 10
        });
    }

    pub fn peak_memory_bytes(&self) -> u64 {
        self.status_bytes("VmHWM:")
    }

    pub fn memory_bytes(&self) -> u64 {
        self.status_bytes("VmRSS:")
    }

    fn status_bytes(&self, label: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let kilobytes = status.split_once(label).unwrap().1.split_whitespace().next().unwrap();
        kilobytes.parse::<u64>().unwrap() * 1024
    }

    fn thread_states(&self) -> impl Iterator<Item = char> {
        fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap().filter_map(|task| {
            let stat = fs::read_to_string(task.ok()?.path().join("stat")).ok()?;
            stat.rsplit_once(") ")?.1.chars().next()
        })
    }
}

/// The sum of the rows that `query` picks: a name, then maybe a blank and the start of a label's
/// value, as in `disconnects slow_consumer`.
#[track_caller]
pub fn total(rows: &[Statistic], query: &str) -> u64 {
    let (name, label) = query.split_once(' ').unwrap_or((query, ""));
    let named = || rows.iter().filter(move |row| row.name == name);
    // Labelled rows come and go, but a misspelt plain name must not pass for a zero.
    assert!(!label.is_empty() || named().next().is_some(), "there is no statistic {name:?}");
    let has_label = |row: &&Statistic| {
        label.is_empty() || row.labels.iter().any(|(_, value)| value.starts_with(label))
    };
    named().filter(has_label).map(|row| row.value).sum()
}
