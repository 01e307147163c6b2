//! The arguments that several commands share.

use std::ffi::OsStr;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::Context;
use clap::{Args, ValueEnum};

use crate::config::{self, units};
use crate::{ConnectOptions, DEFAULT_URL, DeliveryMode, Multicast};

const PASSWORD_VARIABLE: &str = "RINGCAST_PASSWORD";
const PASSWORD_FILE_VARIABLE: &str = "RINGCAST_PASSWORD_FILE";

#[derive(Debug, Args)]
#[command(next_help_heading = "Connection")]
pub struct Server {
    /// The broker's URL; with several, joined by commas, the connection fails over among them
    #[arg(long, value_name = "URL", env = "RINGCAST_SERVER", default_value = DEFAULT_URL)]
    pub server: String,
    /// The name to log in with
    #[arg(long, env = "RINGCAST_USER")]
    pub user: Option<String>,
    /// The password; other users of this host can see a flag, so prefer the variable or a file
    #[arg(long, env = PASSWORD_VARIABLE, hide_env_values = true)]
    pub password: Option<String>,
    /// A file whose first line is the password
    #[arg(long, value_name = "PATH", env = PASSWORD_FILE_VARIABLE)]
    pub password_file: Option<PathBuf>,
    /// For ssl://, a PEM file of the CAs to trust [default: the system's]
    #[arg(long, value_name = "PATH", env = "RINGCAST_CA")]
    ca: Option<PathBuf>,
    /// For ssl://, a PEM file with this client's certificate, then its issuers'
    #[arg(long, value_name = "PATH", env = "RINGCAST_CERT")]
    cert: Option<PathBuf>,
    /// A PEM file with the certificate's private key [default: the --cert file]
    #[arg(long, value_name = "PATH", env = "RINGCAST_KEY", requires = "cert")]
    key: Option<PathBuf>,
}

impl Server {
    /// The file wins over a password, unless only the password was given by a flag.
    fn password_file(&self) -> Option<&PathBuf> {
        let is_inherited =
            |variable, value: &OsStr| env::var_os(variable).as_deref() == Some(value);
        let has_flag = (self.password.as_ref())
            .is_some_and(|password| !is_inherited(PASSWORD_VARIABLE, password.as_ref()));
        (self.password_file.as_ref())
            .filter(|path| !has_flag || !is_inherited(PASSWORD_FILE_VARIABLE, path.as_os_str()))
    }

    pub fn options(&self) -> anyhow::Result<ConnectOptions> {
        let password = match self.password_file() {
            Some(path) => {
                let text = fs::read_to_string(path)
                    .with_context(|| format!("cannot read {}", path.display()))?;
                text.trim_start_matches('\u{feff}').lines().next().map(str::to_owned)
            }
            None => self.password.clone(),
        };
        let user = self.user.clone().unwrap_or_default();
        let mut options =
            ConnectOptions::new(&self.server).credentials(user, password.unwrap_or_default());
        if let Some(ca) = &self.ca {
            options = options.tls_ca(ca);
        }
        if let Some(cert) = &self.cert {
            options = options.tls_identity(cert, self.key.as_ref().unwrap_or(cert));
        }
        Ok(options)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    /// Kept in the destination's store, and confirmed
    Persistent,
    /// In memory; confirmed if the broker's npsend_check_mode says so
    NonPersistent,
    /// In memory and never confirmed; a lagging subscriber misses messages
    Reliable,
}

impl From<Mode> for DeliveryMode {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Persistent => Self::Persistent,
            Mode::NonPersistent => Self::NonPersistent,
            Mode::Reliable => Self::Reliable,
        }
    }
}

/// How a subscriber takes multicast.
#[derive(Debug, Args)]
pub struct Reception {
    /// Whether to take multicast topics by multicast
    #[arg(long, default_value = "auto")]
    multicast: MulticastUse,
    /// Listen for multicast on this interface [default: the one that reaches the broker]
    #[arg(long, value_name = "ADDR", value_parser = config::parse_interface)]
    interface: Option<Ipv4Addr>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum MulticastUse {
    /// Where it can be heard, and otherwise by TCP
    Auto,
    /// Fail if no topic is on a channel, or a channel cannot be heard
    Require,
    /// Always by TCP
    Off,
}

impl Reception {
    pub fn multicast(&self) -> Multicast {
        match self.multicast {
            MulticastUse::Auto => Multicast::Auto,
            MulticastUse::Require => Multicast::Require,
            MulticastUse::Off => Multicast::Off,
        }
    }

    pub fn apply(&self, options: ConnectOptions) -> ConnectOptions {
        match self.interface {
            Some(interface) => options.multicast_interface(interface),
            None => options,
        }
    }
}

pub fn parse_duration(text: &str) -> anyhow::Result<Duration> {
    Ok(units::parse_duration(text, Some(Duration::from_secs(1)))?)
}
