//! The stream of bytes to and from the broker: a TCP socket, with or without TLS.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::time::Instant;

use rustix::net::SendFlags;

use super::engine::Engine;
use super::{ConnectOptions, Result};
#[cfg(feature = "tls")]
use crate::tls::{self, Opened, Tunnel, client::SocketWriter};

/// The most plaintext that is encrypted ahead of the socket.
#[cfg(feature = "tls")]
const SEAL_BYTES: usize = 128 * 1024;

#[derive(Debug)]
pub struct BrokerSocket {
    pub tcp: TcpStream,
    #[cfg(feature = "tls")]
    encryption: Option<Box<Encryption>>,
}

#[cfg(feature = "tls")]
#[derive(Debug)]
struct Encryption {
    tunnel: Tunnel,
    /// How much of the engine's output is in the tunnel. The engine keeps that until the socket has
    /// it all, so that its output is empty only when everything has left.
    sealed_bytes: usize,
}

impl BrokerSocket {
    pub fn plain(tcp: TcpStream) -> Self {
        Self {
            tcp,
            #[cfg(feature = "tls")]
            encryption: None,
        }
    }

    /// Connects by `dial`, and has the server prove that it is `host`.
    #[cfg(feature = "tls")]
    pub fn encrypted(
        host: &str,
        options: &ConnectOptions,
        dial: impl FnOnce() -> io::Result<TcpStream>,
    ) -> io::Result<Self> {
        let (connection, tcp) = (options.tls.prepare(host)?, dial()?);
        let tunnel = tls::client::handshake(connection, &tcp, options.timeout)?;
        Ok(Self { tcp, encryption: Some(Box::new(Encryption { tunnel, sealed_bytes: 0 })) })
    }

    #[cfg(not(feature = "tls"))]
    pub fn encrypted(
        _: &str,
        _: &ConnectOptions,
        _: impl FnOnce() -> io::Result<TcpStream>,
    ) -> io::Result<Self> {
        let reason = "this program was built without ringcast's `tls` feature";
        Err(io::Error::new(io::ErrorKind::Unsupported, reason))
    }

    /// Gives `engine` what has been read from the socket.
    #[inline]
    pub fn deliver(&mut self, input: &[u8], engine: &mut Engine, now: Instant) -> Result<()> {
        #[cfg(feature = "tls")]
        if let Some(encryption) = &mut self.encryption {
            return encryption.deliver(input, engine, now);
        }
        engine.receive(input, now)
    }

    /// Returns how much of `output` has left. The next call must start with the rest.
    #[inline]
    pub fn send(&mut self, output: &[u8]) -> io::Result<usize> {
        #[cfg(feature = "tls")]
        if let Some(encryption) = &mut self.encryption {
            return encryption.send(output, &self.tcp);
        }
        Ok(rustix::net::send(&self.tcp, output, SendFlags::NOSIGNAL)?)
    }

    /// Each step fails only if the socket has ended already.
    pub fn shut_down(&mut self) {
        #[cfg(feature = "tls")]
        if let Some(encryption) = &mut self.encryption {
            encryption.tunnel.close();
            let _ = encryption.tunnel.write(&mut SocketWriter(&self.tcp));
        }
        let _ = self.tcp.shutdown(Shutdown::Both);
    }
}

#[cfg(feature = "tls")]
impl Encryption {
    fn deliver(&mut self, input: &[u8], engine: &mut Engine, now: Instant) -> Result<()> {
        use super::Error;
        use crate::wire::{ErrorCode, Refusal};

        let mut outcome = Ok(());
        let opened = self.tunnel.open(input, |plaintext| {
            if outcome.is_ok() {
                outcome = engine.receive(plaintext, now);
            }
        });
        outcome?;
        match opened.map_err(|error| tls::describe(&error, "the broker")) {
            Ok(Opened::MoreMayCome) => Ok(()),
            Ok(Opened::Ended) => Err(Error::hung_up()),
            // In TLS 1.3 a client learns only here that its certificate is refused.
            Err(cause) if engine.welcome().is_none() => {
                Err(Error::Disconnected(Refusal::new(ErrorCode::BAD_HANDSHAKE, cause)))
            }
            Err(cause) => Err(Error::lost(cause)),
        }
    }

    fn send(&mut self, output: &[u8], tcp: &TcpStream) -> io::Result<usize> {
        let mut written = 0;
        while written < output.len() {
            if self.sealed_bytes == 0 {
                self.sealed_bytes = SEAL_BYTES.min(output.len() - written);
                self.tunnel.seal(&output[written..][..self.sealed_bytes])?;
            }
            match self.tunnel.write(&mut SocketWriter(tcp)) {
                Ok(true) => written += std::mem::take(&mut self.sealed_bytes),
                Err(error) if written == 0 => return Err(error),
                // The next call meets the error again.
                Ok(false) | Err(_) => break,
            }
        }
        Ok(written)
    }
}
