//! One shard of the broker, as a state machine: requests, other shards' mail and the time go in;
//! frames, mail and datagrams come out. It touches no socket, file or clock.
//!
//! A message passes three stations, each of which may be on another shard:
//!
//! ```text
//! edge                    owner                      outlet
//! the producer's shard ─► the destination's shard ─► each consumer's shard
//! checks, binds           matches, or queues         holds the backlog, applies credit
//! ```
//!
//! Forward, a station on the same shard is called directly. Backward, replies always go by mail,
//! so no station re-enters another. A message that must be kept makes a detour, from its owner
//! through the one [`Storage`] station and back.
//!
//! `docs/architecture.md` has a map of the folders, and the terms that they use.

pub mod admin;
mod buffers;
mod context;
mod edge;
mod mail;
mod metrics;
mod model;
mod outlet;
mod owner;
mod routing;
mod storage;

use std::sync::Arc;
use std::time::Instant;

pub use self::buffers::memory::Memory;
use self::context::Context;
use self::edge::Edge;
use self::edge::bus::Bus;
use self::mail::postbox::Item;
pub use self::mail::postbox::{Batch, Station};
pub(crate) use self::mail::routes;
use self::mail::{Mail, ToEdge};
pub(crate) use self::metrics::meter::Meter;
pub(crate) use self::model::denial::Denial;
pub use self::model::identity::Identity;
pub(crate) use self::model::identity::SessionIds;
pub(crate) use self::model::ids::MAX_SHARDS;
pub use self::model::ids::{ClientKey, ShardId};
pub use self::model::limits::WINDOW_BYTES;
pub(crate) use self::model::rows;
pub use self::owner::Sent;
pub use self::storage::Storage;
use crate::config::Config;
use crate::multicast::Transmit;
use crate::wire::{ClientFrame, ErrorCode, Refusal};

#[derive(Debug)]
pub struct Shard {
    edge: Edge,
    bus: Bus,
    /// The other half of the double buffer for mail to this shard itself.
    own_mail: Batch,
}

impl Shard {
    /// Shard `id` of `count`. All of them share `config` and `memory`.
    pub fn new(
        id: ShardId,
        count: usize,
        config: Arc<Config>,
        memory: &Memory,
        now: Instant,
    ) -> Self {
        let context = Context::new(id, count, config, memory, now);
        Self { edge: Edge::default(), bus: Bus::new(context), own_mail: Batch::default() }
    }

    /// Sets the time for all that follows in this turn. `now_ms` is the wall clock's, since 1970.
    pub fn start_turn(&mut self, now: Instant, now_ms: u64) {
        self.bus.context.start_turn(now, now_ms);
        self.bus.owner.start_turn(&mut self.bus.context);
    }

    /// Finishes all that this turn's input has begun. Mail and output are ready after this.
    pub fn end_turn(&mut self) {
        loop {
            self.bus.owner.end_turn(&mut self.bus.context);
            self.bus.context.end_turn();
            self.edge.end_turn(&mut self.bus);
            let context = &mut self.bus.context;
            if !context.postbox.swap(context.shard, &mut self.own_mail) {
                return;
            }
            let (shard, mut batch) = (context.shard, std::mem::take(&mut self.own_mail));
            self.receive_mail(shard, &mut batch);
            self.own_mail = batch;
        }
    }

    /// When a turn is next needed even if no input comes.
    pub fn deadline(&self) -> Option<Instant> {
        let Bus { owner, context, .. } = &self.bus;
        if context.postbox.has_mail(context.shard) || context.outlets.has_signals() {
            return Some(context.now);
        }
        [owner.deadline(context), context.outlets.deadline()].into_iter().flatten().min()
    }

    /// Admits a client.
    pub fn open(&mut self, client: ClientKey, identity: Identity) {
        self.bus
            .context
            .announce("connection.connect", |details| _ = details.add_connection(&identity));
        self.edge.open(client, identity.into(), self.bus.context.now_ms);
    }

    /// Acts on a client's frame. An error means that its connection must close.
    pub fn request(&mut self, client: ClientKey, frame: ClientFrame<'_>) -> Result<(), Refusal> {
        self.edge.request(client, frame, &mut self.bus)
    }

    /// Ends all of a client's producers and consumers, if it had been admitted, and appends the
    /// replies that it is owed. Counts the end of the connection from `peer` under its reason.
    pub fn close(&mut self, client: ClientKey, peer: &str, reason: &Refusal, out: &mut Vec<u8>) {
        let (identity, code) = (self.edge.close(client, out, &mut self.bus), reason.code());
        self.bus.context.counters.count_disconnect(code);
        let events = [
            ("connection.disconnect", identity.is_some()),
            ("connection.error", !matches!(code, ErrorCode::CLOSED | ErrorCode::SHUTTING_DOWN)),
            ("limits.connection", code == ErrorCode::TOO_MANY_CONNECTIONS),
        ];
        for (event, _) in events.into_iter().filter(|&(_, applies)| applies) {
            self.bus.context.announce(event, |details| {
                match &identity {
                    Some(identity) => details.add_connection(identity),
                    None => details.add("conn_hostname", peer),
                }
                .add("event_reason", code.name())
                .add("event_description", reason.reason());
            });
        }
    }

    /// A client that has gained output since it was last drained.
    pub fn poll_ready(&mut self) -> Option<ClientKey> {
        self.edge.poll_ready()
    }

    /// A client that the broker must disconnect, and why.
    pub fn poll_expelled(&mut self) -> Option<(ClientKey, Denial)> {
        self.edge.poll_expelled()
    }

    /// Appends a socket write's worth of frames for `client`. Call it again after that write,
    /// until it appends nothing.
    pub fn write_output(&mut self, client: ClientKey, out: &mut Vec<u8>) {
        self.edge.write_output(client, out, &mut self.bus);
    }

    /// Handles and empties a batch from shard `from`.
    pub fn receive_mail(&mut self, from: ShardId, batch: &mut Batch) {
        let Self { edge, bus, .. } = self;
        bus.context.counters.batches_received += u64::from(from != bus.context.shard);
        bus.preload_mail(from, batch);
        batch.drain(|item| match item {
            Item::Published(message) => bus.owner.publish(from, message, &mut bus.context),
            Item::Forwarded { topic, bytes } => {
                bus.context.outlets.fan_out(from, topic, bytes, &mut bus.context.counters);
            }
            Item::Mail(Mail::Owner(mail), parcel) => {
                bus.owner.handle(from, mail, parcel, &mut bus.context)
            }
            Item::Mail(Mail::Outlet(mail), parcel) => bus.context.handle_outlet(from, mail, parcel),
            Item::Mail(Mail::Edge(mail), _) => edge.handle(mail, bus),
            Item::Mail(Mail::Stored(mail), parcel) => {
                bus.owner.hear_storage(mail, parcel, &mut bus.context)
            }
            Item::Mail(Mail::Storage(_), _) => {
                unreachable!("such mail goes to the storage station")
            }
            Item::Mail(Mail::Statistics(asker), _) => {
                let rows = edge.statistics(bus);
                bus.context.postbox.post(from, ToEdge::Statistics { asker, rows });
            }
        });
    }

    /// Offers this turn's datagrams to `send`, with the index of their channel.
    pub fn transmit(&mut self, send: impl FnMut(usize, &Transmit<'_>) -> Sent) {
        self.bus.owner.transmit(&mut self.bus.context, send);
    }

    /// Handles a datagram that came to a channel's socket.
    pub fn receive_datagram(&mut self, channel: usize, from: std::net::SocketAddrV4, bytes: &[u8]) {
        self.bus.owner.channels_mut().receive(channel, from, bytes, self.bus.context.now);
    }

    /// Begins the last repairs of this shard's channels, and tells subscribers where each ends.
    /// No shard may accept messages any more.
    pub fn stop_channels(&mut self) {
        self.bus.owner.channels_mut().stop(&mut self.bus.context);
    }

    /// Whether every backlog has been written, and the channels' repairs have died down.
    pub fn is_flushed(&self) -> bool {
        let Bus { owner, context, .. } = &self.bus;
        owner.channels().are_settled(context.now)
            && context.outlets.backlog_bytes() == 0
            && !self.awaits_storage()
    }

    /// Whether some subscription must count its whole backlog toward limits.
    pub fn has_quotas(&self) -> bool {
        self.bus.owner.has_quotas()
    }

    /// The memory in the blocks of consumers' backlogs.
    pub fn backlog_block_bytes(&self) -> usize {
        self.bus.context.outlets.block_bytes()
    }

    /// Whether a client waits for the storage station.
    pub fn awaits_storage(&self) -> bool {
        self.bus.context.awaiting_storage > 0
    }

    /// The messages in queues that a stop of the broker would lose.
    pub fn unstored(&self) -> usize {
        self.bus.owner.unstored()
    }

    /// For whoever runs this shard's turns, and has a clock.
    pub fn meter(&mut self) -> &mut Meter {
        &mut self.bus.context.meter
    }

    /// A number that changes whenever messages pass through this shard.
    pub fn traffic(&self) -> u64 {
        let counters = &self.bus.context.counters;
        counters.messages_received + counters.messages_delivered + counters.batches_received
    }
}

impl Station for Shard {
    fn has_mail(&self, to: ShardId) -> bool {
        self.bus.context.postbox.has_mail(to)
    }

    fn take_mail(&mut self, to: ShardId, batch: &mut Batch) {
        self.bus.context.postbox.swap(to, batch);
    }
}
