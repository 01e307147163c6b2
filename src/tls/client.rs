//! The client's side of TLS: whom it trusts, who it is, and its handshake.

use std::io::{self, ErrorKind, IoSlice, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::{CertificateError, ClientConfig, ClientConnection, Error, RootCertStore};
use socket2::SockRef;

use super::files::{self, FileError, TlsFile};
use super::{Tunnel, describe, is_foreign, provider};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ClientFiles {
    /// With none, the system's roots are trusted.
    pub trusted: Vec<PathBuf>,
    /// The certificates' file and the key's.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl ClientFiles {
    /// Reads the files, and prepares to talk to `host` and nobody else.
    pub fn prepare(&self, host: &str) -> io::Result<ClientConnection> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| io::Error::other("no certificate can have that host name"))?;
        let config = self.trusting(self.roots()?)?;
        ClientConnection::new(config.into(), name).map_err(io::Error::other)
    }

    pub fn roots(&self) -> io::Result<Arc<RootCertStore>> {
        match &self.trusted[..] {
            [] => Ok(system_roots()),
            paths => files::roots(paths).map(Arc::new).map_err(io::Error::other),
        }
    }

    /// Settings with this identity, for a library that shakes hands itself.
    pub fn trusting(&self, roots: Arc<RootCertStore>) -> io::Result<ClientConfig> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_root_certificates(roots);
        let mut config = match self.read_identity().map_err(io::Error::other)? {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(identity)),
            None => builder.with_no_client_auth(),
        };
        config.resumption = Resumption::disabled();
        Ok(config)
    }

    fn read_identity(&self) -> Result<Option<SingleCertAndKey>, FileError> {
        let Some((certificates, key_path)) = &self.identity else { return Ok(None) };
        let (certificates, key) = (TlsFile::read(certificates)?, TlsFile::read(key_path)?);
        if key.encrypted_key().is_some() {
            return Err(key.fault(format_args!(
                "a client's key cannot be encrypted; decrypt it with \
                 `openssl pkey -in {} -out key.pem`",
                key_path.display()
            )));
        }
        certificates.identity(Vec::new(), key.plain_key()?, &key).map(Some)
    }
}

/// They are read once, which takes longer than a handshake. Any that cannot be read are left out.
fn system_roots() -> Arc<RootCertStore> {
    static ROOTS: OnceLock<Arc<RootCertStore>> = OnceLock::new();
    let read = || {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Arc::new(roots)
    };
    ROOTS.get_or_init(read).clone()
}

/// Shakes hands over a blocking socket.
pub fn handshake(
    mut connection: ClientConnection,
    mut tcp: &TcpStream,
    timeout: Duration,
) -> io::Result<Tunnel> {
    let started = Instant::now();
    tcp.set_nodelay(true)?;
    while connection.is_handshaking() || connection.wants_write() {
        let remaining = timeout.saturating_sub(started.elapsed());
        if remaining.is_zero() {
            let reason = format!("the server did not finish the TLS handshake within {timeout:?}");
            return Err(io::Error::new(ErrorKind::TimedOut, reason));
        }
        let moved = if connection.wants_write() {
            tcp.set_write_timeout(Some(remaining))?;
            connection.write_tls(&mut SocketWriter(tcp))
        } else {
            tcp.set_read_timeout(Some(remaining))?;
            connection.read_tls(&mut tcp)
        };
        match moved {
            Ok(0) => return Err(io::Error::other("the server hung up in the TLS handshake")),
            Err(error)
                if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                return Err(error);
            }
            _ => {}
        }
        if let Err(error) = connection.process_new_packets() {
            // The alert tells the broker's log why, if it can still be sent.
            let _ = connection.write_tls(&mut SocketWriter(tcp));
            return Err(io::Error::other(explain(&error)));
        }
    }
    Ok(Tunnel::new(connection))
}

fn explain(error: &Error) -> String {
    let cause = describe(error, "the broker");
    match error {
        _ if is_foreign(error) => "that port does not speak TLS; try tcp://".into(),
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
            format!("{cause}; name its CA with --ca, or ConnectOptions::tls_ca")
        }
        _ => cause,
    }
}

/// Writes to a socket without raising SIGPIPE, which the application may not be ignoring.
#[derive(Debug)]
pub struct SocketWriter<'a>(pub &'a TcpStream);

impl Write for SocketWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
        SockRef::from(self.0).send_vectored_with_flags(pieces, libc::MSG_NOSIGNAL)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
