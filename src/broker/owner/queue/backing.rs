//! A queue's dealings with the storage station: how much of it is there, how much of that to ask
//! for, and what to report of the messages that came from there.

use std::sync::Arc;

use super::message::Message;
use crate::broker::context::Context;
use crate::broker::mail::storage::{
    Arrival, Claim, Placement, Reach, ReadRequest, StoreSet, StoredAs, ToStorage, wanted_bytes,
};
use crate::broker::model::ids::{ConsumerId, TransactionId};
use crate::broker::model::load::Load;
use crate::message::header::DEFAULT_PRIORITY;
use crate::store::{Attempts, Holder};

/// What a queue with consumers keeps ready of its stored messages: a few of the store's reads.
const READ_AHEAD_BYTES: usize = 2 << 20;
/// The summaries that may be on their way: a fraction of a millisecond's work.
const SUMMARIES: usize = 4096;

#[derive(Debug)]
pub struct Backing {
    holders: Arc<[Holder]>,
    /// Where the queue puts its messages. With none, others put them, in any store.
    store: Option<u16>,
    is_transient: bool,
    /// What the queue has put and the station has not sent back. While there is any, every new
    /// message must go the same way, to keep its place.
    behind: Load,
    /// `None` until the first asking.
    order: Option<Order>,
    /// The stores that messages have come from.
    sources: StoreSet,
    /// Whether messages that are yet to come may rank above those that have.
    pub is_sorting: bool,
    /// The number of the latest poll that has been echoed.
    pub polled: u64,
    acks: Run<()>,
    counts: Run<Attempts>,
}

/// What has been asked for and has not come.
#[derive(Debug, Default, Clone, Copy)]
struct Order {
    bytes: isize,
    summaries: usize,
    /// `None` if the station may have changed it.
    reach: Option<Reach>,
}

/// What a queue could use of its stored messages.
#[derive(Debug, Clone, Copy)]
pub struct Demand {
    /// If it wants them whole: how much it has ready.
    pub ready_bytes: Option<usize>,
    pub takes_summaries: bool,
    pub reach: Reach,
}

impl Backing {
    pub fn new(holder: Holder, store: Option<u16>, is_transient: bool) -> Self {
        Self {
            holders: [holder].into(),
            store,
            is_transient,
            behind: Load::default(),
            order: None,
            sources: StoreSet::default(),
            is_sorting: false,
            polled: 0,
            acks: Run(None),
            counts: Run(None),
        }
    }

    pub fn holder(&self) -> &Holder {
        &self.holders[0]
    }

    #[inline]
    pub fn behind(&self) -> Load {
        self.behind
    }

    /// Whether not even a PERSISTENT message need outlast the broker.
    pub fn is_transient(&self) -> bool {
        self.is_transient
    }

    /// What is in the old store is read first.
    pub fn set_store(&mut self, store: u16) {
        self.store = self.store.map(|_| store);
        self.order.iter_mut().for_each(|order| order.reach = None);
    }

    pub fn may_have_more(&self) -> bool {
        self.behind.messages > 0 || self.store.is_none()
    }

    /// Whether any message can have come from a store.
    pub fn is_in_use(&self) -> bool {
        self.order.is_some()
    }

    /// The stores that the queue may have written acks to, or preserved a message in.
    pub fn sources(&self) -> Option<StoreSet> {
        let mut sources = self.sources;
        self.store.into_iter().for_each(|store| sources.insert(store));
        self.is_in_use().then_some(sources)
    }

    /// Counts `load` as being with the station, and says where the queue's messages go.
    pub fn add_behind(&mut self, load: Load) -> Placement {
        if self.store.is_some() {
            self.behind = self.behind.plus(load);
        }
        let (store, holders) = (self.store.unwrap_or_default(), self.holders.clone());
        Placement { store, holders, topic: None, is_transient: self.is_transient }
    }

    /// A message that was put will never come.
    pub fn write_off(&mut self, length: usize) {
        self.behind = self.behind.minus(Load::of(length));
    }

    pub fn catch_up(&mut self, arrival: &Arrival, length: usize, priority: u8) {
        if let Some(order) = self.order.as_mut().filter(|_| priority < DEFAULT_PRIORITY) {
            order.reach = None;
        }
        arrival.stored.iter().for_each(|stored| self.sources.insert(stored.store));
        self.write_off(arrival.recovered_bytes.map_or(length, |bytes| bytes as usize));
        match &mut self.order {
            Some(order) if arrival.summary.is_some() => order.summaries -= 1,
            Some(order) => order.bytes -= wanted_bytes(length) as isize,
            None => {}
        }
    }

    /// Asks for more, if what is on its way leaves room for a worthwhile amount.
    pub fn read_ahead(&mut self, demand: Demand, context: &mut Context) {
        if !self.may_have_more() {
            return;
        }
        let Demand { ready_bytes, takes_summaries, reach } = demand;
        let order = self.order.get_or_insert_default();
        let room = |ready: usize| (READ_AHEAD_BYTES - ready).saturating_add_signed(-order.bytes);
        let bytes = ready_bytes.filter(|&ready| ready < READ_AHEAD_BYTES).map_or(0, room);
        let bytes = if bytes >= READ_AHEAD_BYTES / 4 { bytes } else { 0 };
        let is_short = takes_summaries && order.summaries <= SUMMARIES / 2;
        let summaries = if is_short { SUMMARIES - order.summaries } else { 0 };
        if bytes > 0 || summaries > 0 || order.reach != Some(reach) {
            order.bytes += bytes as isize;
            order.summaries += summaries;
            order.reach = Some(reach);
            let want = ReadRequest { store: self.store, bytes, summaries, reach };
            context.tell_storage(ToStorage::Want(self.holder().clone(), want), None);
        }
    }

    /// Returns the number that is echoed once all that is safe has come.
    pub fn poll(&self, context: &mut Context) -> u64 {
        context.polls += 1;
        context.tell_storage(ToStorage::Poll(self.holder().clone(), context.polls), None);
        context.polls
    }

    pub fn fetch(&self, message: &Message, consumer: ConsumerId, context: &mut Context) {
        if let Some(stored) = message.stored.clone() {
            let claim = Claim { consumer, place: message.place };
            context.tell_storage(ToStorage::Fetch(self.holder().clone(), stored, claim), None);
        }
    }

    #[inline]
    pub fn acknowledge(&mut self, message: &Message, context: &mut Context) {
        if let Some(stored) = &message.stored {
            let ended = self.acks.add(stored, ());
            self.report(ended, None, context);
        }
    }

    #[inline]
    pub fn count(&mut self, message: &Message, attempts: Attempts, context: &mut Context) {
        if let Some(stored) = message.stored.as_ref().filter(|stored| stored.is_persistent) {
            let ended = self.counts.add(stored, attempts);
            self.report(None, ended, context);
        }
    }

    /// Sends the acks and counts that are being gathered.
    pub fn flush(&mut self, context: &mut Context) {
        let (acks, counts) = (self.acks.0.take(), self.counts.0.take());
        self.report(acks, counts, context);
    }

    fn report(
        &self,
        acks: Option<(StoredAs, ())>,
        counts: Option<(StoredAs, Attempts)>,
        context: &mut Context,
    ) {
        if let Some((stored, attempts)) = counts {
            context.tell_storage(ToStorage::Count(self.holder().clone(), stored, attempts), None);
        }
        if let Some((stored, ())) = acks {
            context.tell_storage(ToStorage::Ack(self.holder().clone(), stored), None);
        }
    }

    pub fn stage_acks(&self, id: TransactionId, messages: &[Message], context: &mut Context) {
        let mut stage = |(stored, ())| {
            context.tell_storage(ToStorage::StageAck(id, self.holder().clone(), stored), None)
        };
        let (mut run, stored) = (Run(None), messages.iter().flat_map(|message| &message.stored));
        stored.filter_map(|stored| run.add(stored, ())).for_each(&mut stage);
        run.0.into_iter().for_each(stage);
    }

    pub fn close(&mut self, context: &mut Context) {
        self.flush(context);
        if self.is_in_use() {
            context.tell_storage(ToStorage::Unwant(self.holder().clone()), None);
        }
    }
}

/// Consecutive stored messages of which the same `T` is to be said.
#[derive(Debug)]
struct Run<T>(Option<(StoredAs, T)>);

impl<T: PartialEq> Run<T> {
    /// Returns the run that this ends.
    fn add(&mut self, stored: &StoredAs, what: T) -> Option<(StoredAs, T)> {
        match &mut self.0 {
            Some((run, same)) if run.is_followed_by(stored) && *same == what => {
                run.ids.end = stored.ids.end;
                None
            }
            run => run.replace((stored.clone(), what)),
        }
    }
}
