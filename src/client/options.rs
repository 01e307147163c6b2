//! How to connect.

use std::fmt;
use std::net::Ipv4Addr;
#[cfg(feature = "tls")]
use std::path::PathBuf;
use std::time::Duration;

use crate::Idle;

/// Where the broker is, and how to talk to it.
///
/// ```no_run
/// use ringcast::{ConnectOptions, Connection, Idle};
///
/// let options = ConnectOptions::new("tcp://127.0.0.1:7222").idle(Idle::Spin);
/// let connection = Connection::connect(options)?;
/// # Ok::<(), ringcast::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ConnectOptions {
    pub(super) url: String,
    pub(super) user: String,
    pub(super) password: String,
    pub(super) client_id: String,
    pub(super) idle: Idle,
    pub(super) interface: Option<Ipv4Addr>,
    pub(super) timeout: Duration,
    pub(super) reconnect_timeout: Duration,
    #[cfg(feature = "tls")]
    pub(super) tls: crate::tls::client::ClientFiles,
}

impl ConnectOptions {
    /// `url` is `tcp://HOST:PORT`, or `ssl://HOST:PORT` for TLS. Several, joined by commas, are
    /// tried in order, and make the connection fault-tolerant: when it loses its broker, it goes on
    /// with whichever of them is active. Give one URL twice to reconnect to a single broker.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            user: String::new(),
            password: String::new(),
            client_id: String::new(),
            idle: Idle::default(),
            interface: None,
            timeout: Duration::from_secs(10),
            reconnect_timeout: Duration::MAX,
            #[cfg(feature = "tls")]
            tls: Default::default(),
        }
    }

    /// Sets the name and password to log in with.
    pub fn credentials(self, user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { user: user.into(), password: password.into(), ..self }
    }

    /// Trusts the certificates in this PEM file, in place of the system's, to vouch for a broker at
    /// an `ssl://` URL. Each call adds a file. The broker's certificate must name the URL's host.
    #[cfg(feature = "tls")]
    pub fn tls_ca(mut self, file: impl Into<PathBuf>) -> Self {
        self.tls.trusted.push(file.into());
        self
    }

    /// Sets what to show a broker at an `ssl://` URL that asks for a certificate. `certificate` is
    /// a PEM file with the client's certificate and then its issuers'. `key` has its private key,
    /// not encrypted, and may be the same file.
    #[cfg(feature = "tls")]
    pub fn tls_identity(
        mut self,
        certificate: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        self.tls.identity = Some((certificate.into(), key.into()));
        self
    }

    /// Sets the name that the broker knows this connection and its durable subscriptions by. One
    /// connection at a time may have it.
    pub fn client_id(self, client_id: impl Into<String>) -> Self {
        Self { client_id: client_id.into(), ..self }
    }

    /// Sets how the blocking client waits. [`Idle::Spin`] busy-polls. The async client always
    /// leaves waiting to its runtime.
    pub fn idle(self, idle: Idle) -> Self {
        Self { idle, ..self }
    }

    /// Sets the interface to receive multicast on, by its address. By default it is the one that
    /// reaches the broker.
    pub fn multicast_interface(self, interface: Ipv4Addr) -> Self {
        Self { interface: Some(interface), ..self }
    }

    /// Sets how long to wait for each address to accept, then for TLS, and then for the broker's
    /// welcome. The default is 10 seconds.
    pub fn connect_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Shortens how long a fault-tolerant connection tries to reconnect, which is otherwise the
    /// broker's `ft_reconnect_timeout`. With zero, the connection is not fault-tolerant.
    pub fn reconnect_timeout(self, reconnect_timeout: Duration) -> Self {
        Self { reconnect_timeout, ..self }
    }

    pub(super) fn is_fault_tolerant(&self) -> bool {
        super::url::is_list(&self.url) && !self.reconnect_timeout.is_zero()
    }
}

impl<T: AsRef<str> + ?Sized> From<&T> for ConnectOptions {
    fn from(url: &T) -> Self {
        Self::new(url.as_ref())
    }
}

impl From<String> for ConnectOptions {
    fn from(url: String) -> Self {
        Self::new(url)
    }
}

impl fmt::Debug for ConnectOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConnectOptions")
            .field("url", &self.url)
            .field("user", &self.user)
            .finish_non_exhaustive()
    }
}
