//! Sends holders their messages, in order: whole as far as they want them, and beyond that as
//! summaries, if a holder must know what is there.

use foldhash::HashMap;

use super::StorageContext;
use crate::broker::mail::storage::{
    Arrival, FromStorage, Reach, ReadRequest, StoredAs, Summary, wanted_bytes,
};
use crate::broker::model::attributes::Attributes;
use crate::broker::model::content::{Content, envelope_of};
use crate::broker::model::ids::ShardId;
use crate::message::header::DEFAULT_PRIORITY;
use crate::selector::Fingerprint;
use crate::store::{Attempts, Holder, Kept, Next, StoreError};

#[derive(Debug, Default)]
pub struct Readers {
    readers: HashMap<Holder, Reader>,
    /// The holders that want more, and for which there may be more.
    hungry: Vec<Holder>,
}

#[derive(Debug)]
struct Reader {
    home: ShardId,
    /// One message may overdraw it.
    wanted: isize,
    summaries: usize,
    reach: Reach,
    /// What the holder was last told by `Sorting`.
    is_sorting: bool,
    /// The number of the latest `Poll`, until it is echoed.
    poll: Option<u64>,
    is_hungry: bool,
    /// A queue's store. It is read last: a lane elsewhere is from before its `store` was changed.
    own_store: Option<u16>,
    /// The store to read first. A durable's stores take turns, since each has topics of its own.
    turn: usize,
}

impl Readers {
    pub fn want(&mut self, holder: Holder, home: ShardId, want: ReadRequest) {
        let reader = self.readers.entry(holder.clone()).or_insert(Reader {
            home,
            wanted: 0,
            summaries: 0,
            reach: want.reach,
            is_sorting: false,
            poll: None,
            is_hungry: false,
            own_store: want.store,
            turn: 0,
        });
        reader.wanted += want.bytes as isize;
        reader.summaries += want.summaries;
        (reader.reach, reader.own_store) = (want.reach, want.store);
        self.wake(holder);
    }

    pub fn poll(&mut self, holder: Holder, number: u64) {
        self.readers.get_mut(&holder).into_iter().for_each(|reader| reader.poll = Some(number));
        self.wake(holder);
    }

    pub fn unwant(&mut self, holder: &Holder) {
        self.readers.remove(holder);
    }

    pub fn wake(&mut self, holder: Holder) {
        if self
            .readers
            .get_mut(&holder)
            .is_some_and(|reader| !std::mem::replace(&mut reader.is_hungry, true))
        {
            self.hungry.push(holder);
        }
    }

    /// Returns whether anything was sent.
    pub(super) fn serve(&mut self, context: &mut StorageContext) -> Result<bool, StoreError> {
        let (mut outcome, mut has_sent) = (Ok(()), false);
        self.hungry.retain(|holder| {
            let Some(reader) = self.readers.get_mut(holder) else { return false };
            let before = (reader.wanted, reader.summaries);
            reader.is_hungry = reader.serve(holder, context).unwrap_or_else(|error| {
                outcome = Err(error);
                false
            });
            reader.report(holder, context);
            has_sent |= (reader.wanted, reader.summaries) != before;
            reader.is_hungry
        });
        outcome.map(|()| has_sent)
    }
}

impl Reader {
    /// Returns whether it waits for a store.
    fn serve(&mut self, holder: &Holder, context: &mut StorageContext) -> Result<bool, StoreError> {
        self.turn = self.own_store.map_or(self.turn, usize::from) + 1;
        let (count, mut waits) = (context.stores.len(), false);
        for store in (self.turn..).take(count).map(|store| store % count) {
            while self.summaries > 0 && self.wants_more(holder, store, context) {
                // One that is not due would only take the place of those that are.
                let leaves =
                    |bytes: &[u8]| self.wanted <= 0 || Attributes::of(bytes).schedule.due_ms > 0;
                match context.stores[store].next_or_leave(holder, leaves)? {
                    Next::Message(kept) => {
                        let is_recalled = self.reach.wants_attempted && kept.deliveries > 0;
                        let is_left = leaves(&kept.bytes) && !is_recalled;
                        self.send(holder, store as u16, kept, is_left, context);
                    }
                    Next::Wait if self.own_store.is_some() => return Ok(true),
                    Next::Wait => {
                        waits = true;
                        break;
                    }
                    Next::End => break,
                }
            }
        }
        Ok(waits)
    }

    /// A queue's order spans its stores, so there a schedule in any of them counts for all.
    fn wants_more(&self, holder: &Holder, store: usize, context: &mut StorageContext) -> bool {
        let stores =
            if self.own_store.is_some() { 0..context.stores.len() } else { store..store + 1 };
        let Reach { lists_all, has_low_priority, wants_attempted } = self.reach;
        self.wanted > 0
            || lists_all
            || has_low_priority
            || context.stores[stores].iter_mut().any(|journal| {
                let outlook = journal.outlook(holder);
                outlook.has_scheduled || (wants_attempted && outlook.has_attempted)
            })
    }

    fn send(
        &mut self,
        holder: &Holder,
        store: u16,
        kept: Kept,
        is_left: bool,
        context: &mut StorageContext,
    ) {
        let Kept { ids, is_persistent, recovered_bytes, deliveries, topic, bytes } = kept;
        let attributes = Attributes::of(&bytes);
        // The holder would say so too, but only after it could have dealt the message.
        self.reach.has_low_priority |= attributes.schedule.priority < DEFAULT_PRIORITY;
        if is_left {
            self.summaries -= 1;
        } else {
            self.wanted -= wanted_bytes(bytes.len()) as isize;
        }
        let arrival = Arrival {
            stored: ids.map(|ids| StoredAs { store, ids, is_persistent }),
            attempts: Attempts::unpack(deliveries),
            topic,
            recovered_bytes,
            summary: is_left.then(|| Summary {
                length: bytes.len() as u32,
                attributes,
                fingerprint: Fingerprint::of(&envelope_of(&bytes)),
            }),
        };
        let parcel = (!is_left).then(|| Content::of(&bytes));
        context.postbox.post_with(self.home, FromStorage::Arrive(holder.clone(), arrival), parcel);
    }

    /// Tells the holder how it stands with what is safe and has not been sent.
    fn report(&mut self, holder: &Holder, context: &mut StorageContext) {
        let (mut is_sorting, mut is_lagging) = (false, false);
        for outlook in context.stores.iter_mut().map(|journal| journal.outlook(holder)) {
            is_sorting |= outlook.is_ready && (outlook.has_ranked || self.reach.has_low_priority);
            is_lagging |= outlook.is_ready;
        }
        if std::mem::replace(&mut self.is_sorting, is_sorting) != is_sorting {
            context.postbox.post(self.home, FromStorage::Sorting(holder.clone(), is_sorting));
        }
        if let Some(number) = self.poll.take_if(|_| !is_lagging) {
            context.postbox.post(self.home, FromStorage::Polled(holder.clone(), number));
        }
    }
}
