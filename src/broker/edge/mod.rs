//! The first station: the clients whose connections this shard serves. It checks what they send,
//! passes it to the owners, and gathers the answers.

mod binding;
mod bridging;
pub mod bus;
mod client;
mod consumer;
mod consuming;
mod preload;
mod producer;
mod publishing;
mod replies;
mod resolving;
mod rounds;
mod subscribing;
mod temporaries;
mod transacting;

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use slotmap::{Key, SecondaryMap};

use self::bus::Bus;
use self::client::Client;
pub use self::rounds::Round;
use super::mail::ToEdge;
use super::model::denial::Denial;
use super::model::identity::Identity;
use super::model::ids::{ClientKey, ConsumerKey};
use super::outlet::Signal;
use crate::wire::{BrokerFrame, ClientFrame, Refusal, Statistic};

#[derive(Debug, Default)]
pub struct Edge {
    clients: SecondaryMap<ClientKey, Box<Client>>,
    ready: VecDeque<ClientKey>,
    expelled: Vec<(ClientKey, Denial)>,
    signals: Vec<(ConsumerKey, Signal)>,
    /// Of administrators' requests, by number.
    pub outcomes: HashMap<u32, Result<(), Denial>>,
}

impl Edge {
    pub fn open(&mut self, key: ClientKey, identity: Arc<Identity>, now_ms: u64) {
        self.clients.insert(key, Client::new(key, identity, now_ms).into());
    }

    /// Returns who the client was, if it had been admitted.
    pub fn close(
        &mut self,
        key: ClientKey,
        out: &mut Vec<u8>,
        bus: &mut Bus,
    ) -> Option<Arc<Identity>> {
        let client = self.clients.remove(key)?;
        let identity = client.identity.clone();
        client.close(out, bus);
        Some(identity)
    }

    pub fn request(
        &mut self,
        key: ClientKey,
        frame: ClientFrame<'_>,
        bus: &mut Bus,
    ) -> Result<(), Refusal> {
        self.with_client(key, |client| client.request(frame, bus)).unwrap_or(Ok(()))
    }

    /// Lets `act` change a client, if that is still connected, then notes whether it has output.
    fn with_client<T>(&mut self, key: ClientKey, act: impl FnOnce(&mut Client) -> T) -> Option<T> {
        let client = self.clients.get_mut(key)?;
        let result = act(client);
        if client.has_output() && !std::mem::replace(&mut client.is_ready, true) {
            self.ready.push_back(key);
        }
        if client.replies.take_overflow() {
            self.expelled.push((key, Denial::RepliesUnread));
        }
        Some(result)
    }

    pub fn handle(&mut self, mail: ToEdge, bus: &mut Bus) {
        match mail {
            ToEdge::Settled(ticket) => {
                self.with_client(ticket.client, |client| {
                    client.publishing.settle(ticket, &mut client.replies)
                });
            }
            ToEdge::Refused { origin, sequence, denial } => {
                self.with_client(origin.client, |client| {
                    client.replies.refuse(origin.producer, sequence, denial)
                });
            }
            ToEdge::Bridged { client, producer, result } => {
                self.with_client(client, |Client { publishing, replies, transacting, .. }| {
                    publishing.bridged(producer, result, replies, transacting, bus)
                });
            }
            ToEdge::Pause(origin) => {
                self.reply(
                    origin.client,
                    BrokerFrame::Pause { producer: origin.producer, alias: origin.alias },
                );
            }
            ToEdge::Resume(origin) => {
                self.reply(
                    origin.client,
                    BrokerFrame::Resume { producer: origin.producer, alias: origin.alias },
                );
            }
            ToEdge::Expel { client, denial } => self.expelled.push((client, denial)),
            ToEdge::Cancel { consumer, denial } => {
                if let Some((client, handle)) = bus.context.outlets.address(consumer) {
                    self.with_client(client, |Client { consuming, identity, replies, .. }| {
                        consuming.cancel(handle, denial, identity, replies, bus)
                    });
                }
            }
            ToEdge::Invite { consumer, invite } => {
                if let Some((client, consumer)) = bus.context.outlets.address(consumer) {
                    self.reply(client, BrokerFrame::Join { consumer, invite: *invite });
                }
            }
            ToEdge::StreamEnd { consumer, channel, next_sequence } => {
                if let Some((client, _)) = bus.context.outlets.address(consumer) {
                    self.reply(
                        client,
                        BrokerFrame::StreamEnd { channel: channel as u32, next_sequence },
                    );
                }
            }
            ToEdge::Answer { asker, result } if asker.client.is_null() => {
                self.outcomes.insert(asker.request, result);
            }
            ToEdge::Answer { asker, result } => {
                self.with_client(asker.client, |client| {
                    client.answer(asker.request, result, Vec::new(), bus)
                });
            }
            ToEdge::Statistics { asker, rows } => {
                self.with_client(asker.client, |client| {
                    client.answer(asker.request, Ok(()), rows, bus)
                });
            }
        }
    }

    fn reply(&mut self, key: ClientKey, frame: BrokerFrame<'_>) {
        self.with_client(key, |client| client.replies.push(frame));
    }

    /// Acts on what the outlets have signalled.
    pub fn end_turn(&mut self, bus: &mut Bus) {
        let mut signals = std::mem::take(&mut self.signals);
        bus.context.outlets.take_signals(bus.context.now, &mut signals);
        for (key, signal) in signals.drain(..) {
            let Some((client, handle)) = bus.context.outlets.address(key) else { continue };
            match signal {
                Signal::Ready => {
                    self.with_client(client, |client| client.consuming.mark_ready(handle))
                }
                Signal::Backlog { is_full } => self.with_client(client, |client| {
                    client.consuming.report_backlog(handle, is_full, bus)
                }),
                Signal::Expel(denial) => {
                    self.expelled.push((client, denial));
                    continue;
                }
            };
        }
        self.signals = signals;
    }

    pub fn poll_ready(&mut self) -> Option<ClientKey> {
        self.ready.pop_front()
    }

    pub fn poll_expelled(&mut self) -> Option<(ClientKey, Denial)> {
        self.expelled.pop()
    }

    pub fn write_output(&mut self, key: ClientKey, out: &mut Vec<u8>, bus: &mut Bus) {
        if let Some(client) = self.clients.get_mut(key) {
            client.write_output(out, bus);
            client.is_ready = client.has_output();
        }
    }

    /// Those of the whole shard.
    pub fn statistics(&self, bus: &Bus) -> Vec<Statistic> {
        let mut rows = bus.context.statistics(bus.owner.channels().messages());
        bus.owner.statistics(&mut rows);
        if bus.context.shard.index() == 0 {
            bus.owner.route_statistics(&mut rows);
        }
        rows.push(Statistic::new("connections", &[], self.clients.len() as u64));
        rows
    }
}
