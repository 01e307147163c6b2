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
mod counters;
mod denial;
mod edge;
mod ids;
mod mail;
mod memory;
mod outlet;
mod owner;
mod postbox;
mod storage;
mod switchboard;

use std::sync::Arc;
use std::time::Instant;

pub use denial::Denial;
pub use edge::WINDOW_BYTES;
pub use ids::{ClientKey, MAX_SHARDS, ShardId};
pub use memory::Memory;
pub use owner::Sent;
pub use postbox::Batch;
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

    /// Sets the time for all that follows in this turn.
    pub fn start_turn(&mut self, now: Instant) {
        self.board.context.now = now;
    }

    /// Finishes all that this turn's input has begun. Mail and output are ready after this.
    pub fn end_turn(&mut self) {
        loop {
            self.board.owner.end_turn(&mut self.board.context);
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

    /// Admits a client. `label` names it in statistics.
    pub fn open(&mut self, client: ClientKey, label: &str, client_id: &str) {
        self.edge.open(client, label, client_id);
    }

    /// Acts on a client's frame. An error means that its connection must close.
    pub fn request(&mut self, client: ClientKey, frame: ClientFrame<'_>) -> Result<(), Refusal> {
        self.edge.request(client, frame, &mut self.board)
    }

    /// Ends all of a client's producers and consumers, and appends the replies that it is owed.
    pub fn close(&mut self, client: ClientKey, out: &mut Vec<u8>) {
        self.edge.close(client, out, &mut self.board);
    }

    /// Counts a connection's end under its reason.
    pub fn count_disconnect(&mut self, reason: ErrorCode) {
        self.board.context.counters.count_disconnect(reason);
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
        batch.drain(|item| match item {
            Item::Published(message) => board.owner.publish(from, message, &mut board.context),
            Item::Forwarded { topic, bytes } => {
                board.context.outlets.fan_out(
                    from,
                    topic,
                    bytes.into(),
                    &mut board.context.counters,
                );
            }
            Item::Mail(Mail::Owner(mail), _) => board.owner.handle(from, mail, &mut board.context),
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
                let mut rows = board.context.statistics();
                board.owner.statistics(&mut rows);
                edge.statistics(&mut rows);
                board.context.postbox.post(from, ToEdge::Statistics { asker, rows });
            }
        });
    }

    /// Whether mail waits for shard `to`.
    pub fn has_mail(&self, to: ShardId) -> bool {
        self.board.context.postbox.has_mail(to)
    }

    /// Exchanges the empty `batch` for the mail that waits for shard `to`.
    pub fn take_mail(&mut self, to: ShardId, batch: &mut Batch) {
        self.board.context.postbox.swap(to, batch);
    }

    /// Offers this turn's datagrams to `send`, with the index of their channel.
    pub fn transmit(&mut self, send: impl FnMut(usize, &Transmit<'_>) -> Sent) {
        self.board.owner.transmit(&mut self.board.context, send);
    }

    /// Handles a datagram that came to a channel's socket.
    pub fn receive_datagram(&mut self, channel: usize, from: std::net::SocketAddrV4, bytes: &[u8]) {
        self.board.owner.channels.receive(channel, from, bytes, self.board.context.now);
    }

    /// Begins the last repairs of this shard's channels, and tells subscribers where each ends.
    /// No shard may accept messages any more.
    pub fn stop_channels(&mut self) {
        self.board.owner.channels.stop(&mut self.board.context);
    }

    /// Whether every backlog has been written, and the channels' repairs have died down.
    pub fn is_flushed(&self) -> bool {
        let Switchboard { owner, context, .. } = &self.board;
        owner.channels.are_settled(context.now)
            && context.outlets.backlog_bytes() == 0
            && !self.awaits_storage()
    }

    /// Whether a client waits for the storage station.
    pub fn awaits_storage(&self) -> bool {
        self.board.context.awaiting_storage > 0
    }

    /// The messages in queues that a stop of the broker would lose.
    pub fn unstored(&self) -> usize {
        self.board.owner.unstored()
    }

    /// A number that changes whenever messages pass through this shard.
    pub fn traffic(&self) -> u64 {
        let counters = &self.board.context.counters;
        counters.messages_received + counters.messages_delivered + counters.batches_received
    }
}
