//! Joins a core's multicast channels to their UDP sockets.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;

use super::driver::{Driver, WatchId};
use crate::broker::{Sent, Shard};
use crate::config::ChannelConfig;
use crate::multicast::SendSocket;

const NAKS_PER_TURN: usize = 64;
/// Longer than any NAK, so that a foreign datagram is not cut into something valid.
const NAK_BUFFER_BYTES: usize = 2048;

#[derive(Debug, Default)]
pub struct ChannelSockets {
    channels: Vec<Channel>,
}

#[derive(Debug)]
struct Channel {
    /// In the configuration.
    index: usize,
    name: String,
    socket: SendSocket,
    has_input: bool,
    has_warned: bool,
}

impl ChannelSockets {
    pub fn open(&mut self, index: usize, config: &ChannelConfig) -> io::Result<()> {
        let socket = SendSocket::open(config.group, config.interface, config.ttl, config.priority)?;
        self.channels.push(Channel {
            index,
            name: config.name.clone(),
            socket,
            has_input: false,
            has_warned: false,
        });
        Ok(())
    }

    /// The watch ids are the positions of the sockets here.
    pub fn watch(&self, driver: &mut impl Driver) -> io::Result<()> {
        self.channels
            .iter()
            .enumerate()
            .try_for_each(|(id, channel)| driver.watch(WatchId(id), channel.socket.as_fd()))
    }

    pub fn note_readable(&mut self, id: WatchId) {
        if let Some(channel) = self.channels.get_mut(id.0) {
            channel.has_input = true;
        }
    }

    pub fn has_input(&self) -> bool {
        self.channels.iter().any(|channel| channel.has_input)
    }

    pub fn receive(&mut self, shard: &mut Shard) {
        for channel in self.channels.iter_mut().filter(|channel| channel.has_input) {
            let mut buffer = [0; NAK_BUFFER_BYTES];
            channel.has_input = (0..NAKS_PER_TURN).all(|_| {
                let received = channel.socket.receive(&mut buffer);
                received
                    .map(|(length, from)| {
                        shard.receive_datagram(channel.index, from, &buffer[..length])
                    })
                    .is_ok()
            });
        }
    }

    pub fn transmit(&mut self, shard: &mut Shard) {
        shard.transmit(|index, transmit| {
            let Some(channel) = self.channels.iter_mut().find(|channel| channel.index == index)
            else {
                return Sent::Failed;
            };
            match channel.socket.send(transmit) {
                Ok(()) => Sent::Taken,
                Err(error) if error.kind() == ErrorKind::WouldBlock => Sent::Blocked,
                Err(error) => {
                    if !std::mem::replace(&mut channel.has_warned, true) {
                        let channel = &channel.name;
                        tracing::warn!(
                            ?channel,
                            "cannot send: {error}; further failures are only counted"
                        );
                    }
                    Sent::Failed
                }
            }
        });
    }
}
