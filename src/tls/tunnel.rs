//! The encryption of one connection whose handshake is over. Bytes go in and come out.

use std::io::{self, BufRead, ErrorKind, Write};

use rustls::{Connection, Error};

/// What may come without yielding any plaintext: the longest record, with a read's worth to spare.
/// rustls alone would gather 64 KB of handshake messages.
const MAX_UNOPENED_BYTES: usize = 24 * 1024;

#[derive(Debug)]
pub struct Tunnel {
    connection: Connection,
    unopened_bytes: usize,
    has_closed: bool,
}

/// The state of the peer's side after [`Tunnel::open`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Opened {
    MoreMayCome,
    Ended,
}

impl Tunnel {
    pub fn new(connection: impl Into<Connection>) -> Self {
        let mut connection = connection.into();
        // Its callers seal one write's worth at a time.
        connection.set_buffer_limit(None);
        Self { connection, unopened_bytes: 0, has_closed: false }
    }

    /// Shows `read` all the plaintext that `input` completes, and any that came with the handshake.
    pub fn open(&mut self, mut input: &[u8], mut read: impl FnMut(&[u8])) -> Result<Opened, Error> {
        loop {
            let mut reader = self.connection.reader();
            match reader.fill_buf() {
                Ok([]) => return Ok(Opened::Ended),
                Ok(plaintext) => {
                    let length = plaintext.len();
                    read(plaintext);
                    reader.consume(length);
                    self.unopened_bytes = 0;
                }
                Err(_) if input.is_empty() => return Ok(Opened::MoreMayCome),
                Err(_) => {
                    match self.connection.read_tls(&mut input) {
                        Ok(length) if self.unopened_bytes <= MAX_UNOPENED_BYTES => {
                            self.unopened_bytes += length;
                        }
                        _ => return Err(Error::PeerSentOversizedRecord),
                    }
                    self.connection.process_new_packets()?;
                }
            }
        }
    }

    /// Encrypts all of `plaintext`, for [`Self::write`] to send.
    pub fn seal(&mut self, plaintext: &[u8]) -> io::Result<()> {
        self.connection.writer().write_all(plaintext)
    }

    /// Seals the notice that nothing more will come, the first time that it is called.
    pub fn close(&mut self) {
        if !std::mem::replace(&mut self.has_closed, true) {
            self.connection.send_close_notify();
        }
    }

    /// Writes what is sealed, until `out` would block. Returns whether it has all gone.
    pub fn write(&mut self, out: &mut impl Write) -> io::Result<bool> {
        while self.connection.wants_write() {
            match self.connection.write_tls(out) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        Ok(true)
    }
}
