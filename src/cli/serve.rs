//! `ringcast serve`

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use clap::Args;
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::logging::{Log, LogFlags};
use super::process::raise_open_file_limit;
use super::standby::await_turn;
use crate::Idle;
use crate::admin::Control;
use crate::admin::http::{Ports, Standby};
use crate::config::{self, Config, Folder, Http, Io, Listen, Loaded, MAX_CORES, StoreConfig};
use crate::routing::Routing;
use crate::runtime::{Server, Tenure};
use crate::stomp;
use crate::transport::Transports;

#[derive(Debug, Args)]
#[command(after_help = "Flags override the files. With no configuration the broker listens on \
    127.0.0.1:7222, makes any queue or topic on first use, and multicasts the topics under \
    `quotes.>` on loopback.")]
pub struct Serve {
    /// The main configuration file, or a directory with ringcast.conf or tibemsd.conf
    #[arg(long, value_name = "FILE|DIR")]
    config: Option<PathBuf>,
    /// Where to listen, such as tcp://0.0.0.0:7222 or ssl://0.0.0.0:7243; may be repeated
    #[arg(long, value_name = "URL", value_parser = config::parse_listen)]
    listen: Vec<Listen>,
    /// The data directory [default: ./ringcast-data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// How many cores serve [default: the CPUs that the process may use]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_CORES as i64))]
    cores: Option<u16>,
    /// What a core does with no work [default: adaptive]
    #[arg(long, value_parser = config::idle_parser())]
    idle: Option<Idle>,
    /// The kernel interface for sockets [default: auto]
    #[arg(long)]
    io: Option<Io>,
    /// Where to serve the console, the metrics and the API [default: 127.0.0.1:7280]
    #[arg(long, value_name = "ADDR|off", value_parser = parse_http)]
    http: Option<Http>,
    /// Where to serve STOMP, over TCP and WebSocket, such as 127.0.0.1:61613 [default: nowhere]
    #[arg(long, value_name = "ADDR", value_parser = config::parse_stomp_listen)]
    stomp: Option<SocketAddr>,
    /// Send multicast on the interface with this address or name
    #[arg(long, value_name = "ADDR", value_parser = config::parse_interface)]
    multicast_interface: Option<Ipv4Addr>,
    #[command(flatten)]
    log: LogFlags,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<()> {
        let signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
        let (config, folder, warnings) = self.configure()?;
        let log = Log::start(self.log, &config)?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        self.serve(config, folder, signals, &log).inspect_err(|error| log.note_fatal(error))
    }

    fn serve(
        &self,
        mut config: Config,
        mut folder: Folder,
        mut signals: Signals,
        log: &Log,
    ) -> anyhow::Result<()> {
        raise_open_file_limit();
        let (ports, mut standby, mut tenure) = (Ports::open(&config)?, None, None);
        if config.failover.partner.is_some() {
            standby = Some(Standby::serve(&ports)?);
            tenure = self.stand_by(&mut config, &mut folder, &mut signals, log)?;
            if tenure.is_none() {
                tracing::info!("stopped");
                return Ok(());
            }
        }
        let stomp_port = config.stomp_listen.map(stomp::Port::open).transpose()?;
        let mut server = Server::start(config.clone(), tenure)?;
        drop(standby);
        let control = Control::start(&mut server, config.clone(), folder, ports)?;
        let _stomp = stomp_port
            .map(|port| port.serve(control.hub.clone(), server.way_maker()))
            .transpose()?;
        let _transports = Transports::start(control.hub.clone(), server.way_maker())?;
        let _routing = Routing::start(control.hub.clone(), server.way_maker())?;
        announce(&config, &server);
        tell_systemd(NotifyState::Ready);
        let (hub, stop, reopen) = (control.hub.clone(), server.stopper(), log.reopener());
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            for signal in signals.forever() {
                if signal == SIGHUP {
                    reopen();
                    tracing::info!("SIGHUP: the logfile, if there is one, is opened again");
                } else {
                    hub.note_stopping();
                    stop();
                }
            }
        })?;
        server.wait(|| tell_systemd(NotifyState::Stopping))?;
        tracing::info!("stopped");
        Ok(())
    }

    /// Waits for the stores, and reads the files again: the partner may have changed them. `None`
    /// if a signal has said to stop.
    fn stand_by(
        &self,
        config: &mut Config,
        folder: &mut Folder,
        signals: &mut Signals,
        log: &Log,
    ) -> anyhow::Result<Option<Tenure>> {
        let reopen = log.reopener();
        loop {
            let is_stopping = || signals.pending().inspect(|_| reopen()).any(|it| it != SIGHUP);
            let on_standby = || tell_systemd(NotifyState::Ready);
            let Some(tenure) = await_turn(config, on_standby, is_stopping)? else {
                return Ok(None);
            };
            match self.configure() {
                Ok((read, files, _)) => (*config, *folder) = (read, files),
                // The queues are worth more than the latest change.
                Err(error) => tracing::error!("going on with the earlier configuration: {error}"),
            }
            if tenure.covers(config) {
                return Ok(Some(tenure));
            }
        }
    }

    /// The warnings are returned, since the configuration says where to log them.
    fn configure(&self) -> anyhow::Result<(Config, Folder, Vec<String>)> {
        let (folder, Loaded { mut config, warnings, .. }) = match (&self.config, &self.data) {
            (Some(path), _) => Folder::open(path)?,
            (None, Some(data)) => Folder::in_data_dir(data)?,
            (None, None) => Folder::in_data_dir(&Config::standalone().data_dir)?,
        };
        let mut warnings = Vec::from_iter(warnings.iter().map(ToString::to_string));
        if !self.listen.is_empty() {
            let addresses = |is_tls| {
                let chosen = self.listen.iter().filter(|listen| listen.is_tls == is_tls);
                chosen.flat_map(|listen| listen.addresses.clone()).collect()
            };
            (config.listen, config.tls_listen) = (addresses(false), addresses(true));
            if !config.tls_listen.is_empty() {
                warnings.retain(|warning| !warning.ends_with(config::WITHOUT_TLS));
            }
        }
        config.data_dir = self.data.clone().unwrap_or(config.data_dir);
        config.cores = self.cores.map(usize::from).or(config.cores);
        config.idle = self.idle.unwrap_or(config.idle);
        config.http = self.http.unwrap_or(config.http);
        config.stomp_listen = self.stomp.or(config.stomp_listen);
        config.io = self.io.unwrap_or(config.io);
        if let Some(interface) = self.multicast_interface {
            if config.channels.is_empty() {
                warnings.push(
                    "--multicast-interface has no effect: the configuration enables no channel"
                        .into(),
                );
            }
            config.set_multicast_interface(interface);
        }
        Ok((config, folder, warnings))
    }
}

fn parse_http(text: &str) -> Result<Http, config::AddressError> {
    if text == "off" { Ok(Http::Off) } else { config::parse_http_listen(text).map(Http::At) }
}

/// Does nothing unless systemd has asked for it.
fn tell_systemd(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot write to NOTIFY_SOCKET: {error}");
    }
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
    for (scheme, addresses) in [("tcp", server.addresses()), ("ssl", server.tls_addresses())] {
        for address in addresses {
            tracing::info!(server = name, cores, %io, %idle, "listening on {scheme}://{address}");
        }
    }
}
