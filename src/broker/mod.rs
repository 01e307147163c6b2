//! One shard of the broker, as a state machine: requests, other shards' mail and the time go in;
//! frames, mail and datagrams come out. It touches no socket, file or clock.
//!
//! A message passes three stations, each of which may be on another shard:
//!
//! ```text
//! edge                    owner                      outlet
//! the producer's shard ─► the destination's shard ─► each consumer's shard
//! checks, routes          matches, or queues         holds the backlog, applies credit
//! ```
//!
//! Forward, a station on the same shard is called directly. Backward, replies always go by mail,
//! so no station re-enters another. A message that must be kept makes a detour, from its owner
//! through the one [`Storage`] station and back.

mod context;
mod copier;
mod counters;
mod denial;
mod discard;
mod edge;
mod identity;
mod ids;
mod line;
mod mail;
mod memory;
mod meter;
mod monitor;
mod outlet;
mod owner;
mod postbox;
mod quota;
mod recent;
mod rights;
pub mod routes;
pub mod rows;
mod stamping;
pub mod steward;
mod storage;
mod subject;
mod switchboard;
mod traits;
mod warming;

use std::sync::Arc;
use std::time::Instant;

pub use denial::Denial;
pub use edge::WINDOW_BYTES;
pub use identity::{Identity, SessionIds};
pub use ids::{ClientKey, MAX_SHARDS, ShardId};
pub use memory::Memory;
pub use meter::Meter;
pub use owner::Sent;
pub use postbox::{Batch, Station};
pub use storage::Storage;

use self::context::Context;
use self::edge::Edge;
use self::mail::{Mail, ToEdge};
use self::postbox::Item;
use self::switchboard::Switchboard;
use crate::config::Config;
use crate::multicast::Transmit;
use crate::wire::{ClientFrame, ErrorCode, Refusal};

#[derive(Debug)]
pub struct Shard {
    edge: Edge,
    board: Switchboard,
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
        Self { edge: Edge::default(), board: Switchboard::new(context), own_mail: Batch::default() }
    }

    /// Sets the time for all that follows in this turn. `now_ms` is the wall clock's, since 1970.
    pub fn start_turn(&mut self, now: Instant, now_ms: u64) {
        self.board.context.start_turn(now, now_ms);
        self.board.owner.start_turn(&mut self.board.context);
    }

    /// Finishes all that this turn's input has begun. Mail and output are ready after this.
    pub fn end_turn(&mut self) {
        loop {
            self.board.owner.end_turn(&mut self.board.context);
            self.board.context.end_turn();
            self.edge.end_turn(&mut self.board);
            let context = &mut self.board.context;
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
        let Switchboard { owner, context, .. } = &self.board;
        if context.postbox.has_mail(context.shard) || context.outlets.has_signals() {
            return Some(context.now);
        }
        [owner.deadline(context), context.outlets.deadline()].into_iter().flatten().min()
    }

    /// Admits a client.
    pub fn open(&mut self, client: ClientKey, identity: Identity) {
        self.board
            .context
            .announce("connection.connect", |details| _ = details.add_connection(&identity));
        self.edge.open(client, identity.into(), self.board.context.now_ms);
    }

    /// Acts on a client's frame. An error means that its connection must close.
    pub fn request(&mut self, client: ClientKey, frame: ClientFrame<'_>) -> Result<(), Refusal> {
        self.edge.request(client, frame, &mut self.board)
    }

    /// Ends all of a client's producers and consumers, if it had been admitted, and appends the
    /// replies that it is owed. Counts the end of the connection from `peer` under its reason.
    pub fn close(&mut self, client: ClientKey, peer: &str, reason: &Refusal, out: &mut Vec<u8>) {
        let (identity, code) = (self.edge.close(client, out, &mut self.board), reason.code());
        self.board.context.counters.count_disconnect(code);
        let events = [
            ("connection.disconnect", identity.is_some()),
            ("connection.error", !matches!(code, ErrorCode::CLOSED | ErrorCode::SHUTTING_DOWN)),
            ("limits.connection", code == ErrorCode::TOO_MANY_CONNECTIONS),
        ];
        for (event, _) in events.into_iter().filter(|&(_, applies)| applies) {
            self.board.context.announce(event, |details| {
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
        self.edge.write_output(client, out, &mut self.board);
    }

    /// Handles and empties a batch from shard `from`.
    pub fn receive_mail(&mut self, from: ShardId, batch: &mut Batch) {
        let Self { edge, board, .. } = self;
        board.context.counters.batches_received += u64::from(from != board.context.shard);
        board.warm_mail(from, batch);
        batch.drain(|item| match item {
            Item::Published(message) => board.owner.publish(from, message, &mut board.context),
            Item::Forwarded { topic, bytes } => {
                board.context.outlets.fan_out(from, topic, bytes, &mut board.context.counters);
            }
            Item::Mail(Mail::Owner(mail), parcel) => {
                board.owner.handle(from, mail, parcel, &mut board.context)
            }
            Item::Mail(Mail::Outlet(mail), parcel) => {
                board.context.handle_outlet(from, mail, parcel)
            }
            Item::Mail(Mail::Edge(mail), _) => edge.handle(mail, board),
            Item::Mail(Mail::Stored(mail), parcel) => {
                board.owner.hear_storage(mail, parcel, &mut board.context)
            }
            Item::Mail(Mail::Storage(_), _) => {
                unreachable!("such mail goes to the storage station")
            }
            Item::Mail(Mail::Survey(asker), _) => {
                let rows = edge.statistics(board);
                board.context.postbox.post(from, ToEdge::Statistics { asker, rows });
            }
        });
    }

    /// Offers this turn's datagrams to `send`, with the index of their channel.
    pub fn transmit(&mut self, send: impl FnMut(usize, &Transmit<'_>) -> Sent) {
        self.board.owner.transmit(&mut self.board.context, send);
    }

    /// Handles a datagram that came to a channel's socket.
    pub fn receive_datagram(&mut self, channel: usize, from: std::net::SocketAddrV4, bytes: &[u8]) {
        self.board.owner.channels_mut().receive(channel, from, bytes, self.board.context.now);
    }

    /// Begins the last repairs of this shard's channels, and tells subscribers where each ends.
    /// No shard may accept messages any more.
    pub fn stop_channels(&mut self) {
        self.board.owner.channels_mut().stop(&mut self.board.context);
    }

    /// Whether every backlog has been written, and the channels' repairs have died down.
    pub fn is_flushed(&self) -> bool {
        let Switchboard { owner, context, .. } = &self.board;
        owner.channels().are_settled(context.now)
            && context.outlets.backlog_bytes() == 0
            && !self.awaits_storage()
    }

    /// Whether some subscription must count its whole backlog toward limits.
    pub fn has_quotas(&self) -> bool {
        self.board.owner.has_quotas()
    }

    /// Whether a client waits for the storage station.
    pub fn awaits_storage(&self) -> bool {
        self.board.context.awaiting_storage > 0
    }

    /// The messages in queues that a stop of the broker would lose.
    pub fn unstored(&self) -> usize {
        self.board.owner.unstored()
    }

    /// For whoever runs this shard's turns, and has a clock.
    pub fn meter(&mut self) -> &mut Meter {
        &mut self.board.context.meter
    }

    /// A number that changes whenever messages pass through this shard.
    pub fn traffic(&self) -> u64 {
        let counters = &self.board.context.counters;
        counters.messages_received + counters.messages_delivered + counters.batches_received
    }
}

impl Station for Shard {
    fn has_mail(&self, to: ShardId) -> bool {
        self.board.context.postbox.has_mail(to)
    }

    fn take_mail(&mut self, to: ShardId, batch: &mut Batch) {
        self.board.context.postbox.swap(to, batch);
    }
}
