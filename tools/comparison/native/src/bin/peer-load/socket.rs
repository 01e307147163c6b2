//! A TCP connection with a buffer each way: writes wait, and reads do not.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};

const READ_BYTES: usize = 512 * 1024;
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Socket {
    stream: TcpStream,
    pub output: Vec<u8>,
    input: Vec<u8>,
    /// How much of `input` is waiting to be parsed.
    filled: usize,
}

impl Socket {
    pub fn connect(server: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect_timeout(&server, TIMEOUT)
            .with_context(|| format!("cannot connect to {server}"))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        Ok(Self { stream, output: Vec::new(), input: vec![0; READ_BYTES], filled: 0 })
    }

    pub fn flush(&mut self) -> Result<()> {
        self.stream.write_all(&self.output).context("cannot write to the server")?;
        self.output.clear();
        Ok(())
    }

    /// Reads what has come, and gives it to `parse`, which returns how many bytes it used.
    pub fn poll(&mut self, parse: impl FnOnce(&[u8]) -> Result<usize>) -> Result<()> {
        self.read(RecvFlags::DONTWAIT, parse)
    }

    /// Like [`Self::poll`], but waits for input.
    pub fn wait(&mut self, parse: impl FnOnce(&[u8]) -> Result<usize>) -> Result<()> {
        self.read(RecvFlags::empty(), parse)
    }

    fn read(&mut self, flags: RecvFlags, parse: impl FnOnce(&[u8]) -> Result<usize>) -> Result<()> {
        if self.filled == self.input.len() {
            self.input.resize(2 * self.filled, 0);
        }
        match recv(&self.stream, &mut self.input[self.filled..], flags) {
            Ok((0, _)) => bail!("the server closed the connection"),
            Ok((length, _)) => self.filled += length,
            Err(Errno::AGAIN) if flags.is_empty() => bail!("the server did not answer"),
            Err(Errno::AGAIN | Errno::INTR) => return Ok(()),
            Err(error) => return Err(error).context("cannot read from the server"),
        }
        let used = parse(&self.input[..self.filled])?;
        self.input.copy_within(used..self.filled, 0);
        self.filled -= used;
        Ok(())
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}
