//! `ringcast serve`

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use clap::Args;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};

use crate::Idle;
use crate::admin::Control;
use crate::config::{self, Config, Folder, Io, Loaded, MAX_CORES, StoreConfig};
use crate::runtime::Server;

/// Log lines that may wait for stderr. Past that they are dropped, so that no core ever waits.
const LOG_LINES: usize = 8192;

#[derive(Debug, Args)]
#[command(after_help = "Flags override the files. With no configuration the broker listens on \
    127.0.0.1:7222, makes any queue or topic on first use, and multicasts the topics under \
    `quotes.>` on loopback.")]
pub struct Serve {
    /// The main configuration file, or a directory with ringcast.conf or tibemsd.conf
    #[arg(long, value_name = "FILE|DIR")]
    config: Option<PathBuf>,
    /// Where to listen, such as tcp://0.0.0.0:7222; may be repeated
    #[arg(long, value_name = "URL", value_parser = |url: &str| config::parse_listen(url).map(|listen| Addresses(if listen.is_tls { Vec::new() } else { listen.addresses })))]
    listen: Vec<Addresses>,
    /// The data directory [default: ./ringcast-data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// How many cores serve [default: the CPUs that the process may use]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_CORES as i64))]
    cores: Option<u16>,
    /// What a core does with no work [default: adaptive]
    #[arg(long)]
    idle: Option<Idle>,
    /// The kernel interface for sockets [default: auto]
    #[arg(long)]
    io: Option<Io>,
    /// Send multicast on the interface with this address or name
    #[arg(long, value_name = "ADDR", value_parser = config::parse_interface)]
    multicast_interface: Option<Ipv4Addr>,
    /// The least severe lines to log: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

/// What one URL stands for.
#[derive(Debug, Clone)]
struct Addresses(Vec<SocketAddr>);

impl Serve {
    pub fn run(self) -> anyhow::Result<()> {
        let _log = start_logging(self.log_level);
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let (config, folder) = self.configure()?;
        raise_open_file_limit();
        let mut server = Server::start(config.clone())?;
        let control = Control::start(&mut server, config.clone(), folder)?;
        announce(&config, &server);
        let (hub, stop) = (control.hub.clone(), server.stopper());
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            signals.forever().for_each(|_| {
                hub.note_stopping();
                stop();
            })
        })?;
        server.wait()?;
        tracing::info!("stopped");
        Ok(())
    }

    fn configure(self) -> anyhow::Result<(Config, Folder)> {
        let (folder, Loaded { mut config, warnings, .. }) = match (&self.config, &self.data) {
            (Some(path), _) => Folder::open(path)?,
            (None, Some(data)) => Folder::in_data_dir(data)?,
            (None, None) => Folder::in_data_dir(&Config::standalone().data_dir)?,
        };
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        if !self.listen.is_empty() {
            config.listen = self.listen.into_iter().flat_map(|addresses| addresses.0).collect();
        }
        config.data_dir = self.data.unwrap_or(config.data_dir);
        config.cores = self.cores.map(usize::from).or(config.cores);
        config.idle = self.idle.unwrap_or(config.idle);
        config.io = self.io.unwrap_or(config.io);
        if let Some(interface) = self.multicast_interface {
            if config.channels.is_empty() {
                tracing::warn!(
                    "--multicast-interface has no effect: the configuration enables no channel"
                );
            }
            config.set_multicast_interface(interface);
        }
        Ok((config, folder))
    }
}

fn start_logging(level: LevelFilter) -> WorkerGuard {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(LOG_LINES).finish(std::io::stderr());
    tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(writer).init();
    guard
}

/// Each connection takes a descriptor, and the usual soft limit is 1,024.
pub fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // The broker works within the lower limit too, and says so when it reaches it.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

fn announce(config: &Config, server: &Server) {
    tracing::info!("data is kept in {}", StoreConfig::folder(&config.data_dir).display());
    for file in config
        .stores
        .iter()
        .map(|store| config.data_dir.join(&store.file))
        .filter(|file| file.is_file())
    {
        tracing::warn!(
            "{} is not Ringcast's; it is left alone, and its messages are not read",
            file.display()
        );
    }
    for channel in &config.channels {
        let (name, group, interface, ttl) =
            (&channel.name, channel.group, channel.interface, channel.ttl);
        tracing::info!(%group, %interface, ttl, "multicast channel {name:?}");
    }
    let mut drivers: Vec<_> = server.drivers().iter().map(Io::to_string).collect();
    drivers.sort();
    drivers.dedup();
    let (name, cores, io, idle) =
        (&config.server_name, server.drivers().len(), drivers.join(","), config.idle);
    for address in server.addresses() {
        tracing::info!(server = ?name, cores, %io, %idle, "listening on tcp://{address}");
    }
}
