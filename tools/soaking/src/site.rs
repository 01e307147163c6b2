//! Where a run takes place: its folder, the brokers' configuration, their small disk and the LAN.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::cast::CAST;

const DISK_MEGABYTES: u32 = 256;

/// Short timeouts let a fault outlast them in a second or two, and short histories and backlogs
/// let it cause gaps.
const SETTINGS: &str = "\
server = SOAK
store = disk
cores = 2
idle = sleep
multicast = enabled
max_subscriber_backlog = 1MB
ft_reconnect_timeout = 60
client_heartbeat_server = 400ms
server_heartbeat_client = 400ms
";

const FILES: [(&str, &str); 5] = [
    ("queues.conf", "> failsafe, prefetch=100\nfills exclusive\n"),
    ("topics.conf", "quotes.> channel=quotes\ntrades store=trades, prefetch=200\necho.>\n"),
    ("stores.conf", "[trades]\ntype = mstore\nfile = trades.db\nmode = async\n"),
    ("durables.conf", "trades archive\ntrades audit shared\n"),
    ("channels.conf", "[quotes]\naddress = 239.255.72.22:7223\ninterface = eth0\nmaxtime = 1\n"),
];

/// The store of the topic `trades`, within [`Site::stores`].
pub const TRADES_STORE: &str = "trades.db";

/// Brokers 0 and 1 are on hosts 1 and 2.
pub fn broker_host(broker: usize) -> usize {
    broker + 1
}

pub fn client_address(broker: usize) -> SocketAddr {
    ([10, 77, 0, broker_host(broker) as u8], 7222).into()
}

pub fn monitor_address(broker: usize) -> SocketAddr {
    (client_address(broker).ip(), 7280).into()
}

pub fn url(broker: usize) -> String {
    format!("tcp://{}", client_address(broker))
}

pub fn pair_url() -> String {
    format!("{},{}", url(0), url(1))
}

pub fn history_file(folder: &Path, client: usize) -> PathBuf {
    folder.join(format!("{}.history", CAST[client].name))
}

/// Changes the load for as long as a file of this name exists.
#[derive(Debug, Clone, Copy)]
pub enum Cue {
    /// Long messages, to use up the room that the stores have taken ahead.
    Surge,
    /// Long quotes, which their subscribers do not read.
    Doze,
}

impl Cue {
    fn file(self, folder: &Path) -> PathBuf {
        folder.join(format!("{self:?}.cue"))
    }

    pub fn is_given(self, folder: &Path) -> bool {
        self.file(folder).exists()
    }
}

/// Runs a command to its end, and fails with its words if it does.
pub fn complete(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{command:?} failed: {said}");
    Ok(())
}

pub struct Site {
    pub folder: PathBuf,
    lan: PathBuf,
}

impl Site {
    /// Fills an empty folder.
    pub fn create(folder: PathBuf, lan: PathBuf) -> Result<Self> {
        let site = Self { folder, lan };
        // This fails outside tools/lan, before anything could touch a real network or mount.
        complete(&mut site.on_host(1, "true"))?;
        for (name, text) in FILES {
            fs::write(site.folder.join(name), text)?;
        }
        for broker in 0..2 {
            let (own, partner, monitor) = (url(broker), url(1 - broker), monitor_address(broker));
            let addresses = format!(
                "listen = {own}\nft_active = {partner}\nmonitor_listen = http://{monitor}\n"
            );
            fs::write(site.configuration(broker), addresses + SETTINGS)?;
        }
        fs::create_dir(site.disk())?;
        let size = format!("size={DISK_MEGABYTES}m");
        complete(
            Command::new("mount").args(["-t", "tmpfs", "-o", &size, "none"]).arg(site.disk()),
        )?;
        Ok(site)
    }

    pub fn configuration(&self, broker: usize) -> PathBuf {
        self.folder.join(format!("broker-{broker}.conf"))
    }

    pub fn disk(&self) -> PathBuf {
        self.folder.join("disk")
    }

    pub fn stores(&self) -> PathBuf {
        self.disk().join("ringcast")
    }

    pub fn on_host(&self, host: usize, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(&self.lan);
        command.args(["exec", &host.to_string()]).arg(program.as_ref());
        command
    }

    pub fn give(&self, cue: Cue) -> Result<()> {
        Ok(fs::write(cue.file(&self.folder), "")?)
    }

    pub fn withdraw(&self, cue: Cue) -> Result<()> {
        Ok(fs::remove_file(cue.file(&self.folder))?)
    }

    pub fn fill_disk(&self) -> Result<()> {
        let mut filler =
            File::options().create(true).append(true).open(self.disk().join("filler"))?;
        match io::copy(&mut io::repeat(1), &mut filler) {
            Err(error) if error.kind() == ErrorKind::StorageFull => Ok(()),
            other => bail!("cannot fill the disk: {other:?}"),
        }
    }

    pub fn free_disk(&self) -> Result<()> {
        Ok(fs::remove_file(self.disk().join("filler"))?)
    }

    /// Takes a host off the bridge, or puts it back. The host itself notices nothing.
    pub fn set_connected(&self, host: usize, is_connected: bool) -> Result<()> {
        let place: &[_] = if is_connected { &["master", "lan"] } else { &["nomaster"] };
        complete(Command::new("ip").args(["link", "set", &format!("host{host}")]).args(place))
    }

    /// Drops these percentages of the packets that reach a host.
    pub fn set_loss(&self, host: usize, udp: u32, tcp: u32) -> Result<()> {
        let mut rules = "add table ip soak; \
            add chain ip soak loss { type filter hook input priority 0; }; \
            flush chain ip soak loss"
            .to_owned();
        for (protocol, percent) in [("udp", udp), ("tcp", tcp)] {
            if let Some(last) = percent.checked_sub(1) {
                rules += &format!(
                    "; add rule ip soak loss meta l4proto {protocol} numgen random mod 100 <= {last} drop"
                );
            }
        }
        complete(self.on_host(host, "nft").arg(rules))
    }
}
