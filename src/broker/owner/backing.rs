//! A queue's dealings with the storage station: how much of it is there, how much of that to ask
//! for, and what to report of the messages that came from there.

use std::sync::Arc;

use crate::broker::context::Context;
use crate::broker::storage::mail::{Placement, StoredAs, ToStorage, wanted_bytes};
use crate::store::Holder;

/// What a queue with consumers keeps ready of its stored messages: a few of the store's reads.
const READ_AHEAD_BYTES: usize = 2 << 20;

#[derive(Debug)]
pub struct Backing {
    holders: Arc<[Holder]>,
    /// A queue's store. A durable subscription's messages are in those of their topics.
    store: Option<u16>,
    /// A queue's messages that the station has and has not sent back. While there are any, every
    /// new message must go the same way, to keep its place.
    behind: u64,
    /// What has been asked for and has not come. `None` until the first asking.
    wanted: Option<isize>,
}

impl Backing {
    pub fn new(holder: Holder, store: Option<u16>) -> Self {
        Self { holders: [holder].into(), store, behind: 0, wanted: None }
    }

    pub fn holder(&self) -> &Holder {
        &self.holders[0]
    }

    pub fn is_behind(&self) -> bool {
        self.behind > 0
    }

    /// Whether any message can have come from a store.
    pub fn is_in_use(&self) -> bool {
        self.wanted.is_some()
    }

    /// Counts `messages` as being with the station, and says where a queue's go.
    pub fn add_behind(&mut self, messages: u64) -> Placement {
        self.behind += messages;
        Placement {
            store: self.store.unwrap_or_default(),
            holders: self.holders.clone(),
            topic: None,
        }
    }

    /// One message has come, with this length, or will never come.
    pub fn catch_up(&mut self, length: Option<usize>) {
        self.behind = self.behind.saturating_sub(1);
        if let (Some(wanted), Some(length)) = (&mut self.wanted, length) {
            *wanted -= wanted_bytes(length) as isize;
        }
    }

    /// Asks for more, if `ready_bytes` and what is on its way leave room for a worthwhile amount.
    pub fn read_ahead(&mut self, ready_bytes: usize, context: &mut Context) {
        let room = READ_AHEAD_BYTES as isize - ready_bytes as isize - self.wanted.unwrap_or(0);
        let may_have_more = self.is_behind() || self.store.is_none();
        if may_have_more && room >= READ_AHEAD_BYTES as isize / 4 && ready_bytes < READ_AHEAD_BYTES
        {
            *self.wanted.get_or_insert(0) += room;
            context.tell_storage(
                ToStorage::Want {
                    holder: self.holder().clone(),
                    store: self.store,
                    bytes: room as usize,
                },
                None,
            );
        }
    }

    pub fn close(&self, context: &mut Context) {
        if self.is_in_use() {
            context.tell_storage(ToStorage::Unwant(self.holder().clone()), None);
        }
    }
}

/// Gathers stored messages into runs, for one report about each run.
#[derive(Debug)]
pub struct Report<'a, F> {
    backing: &'a Backing,
    mail: F,
    run: Option<(StoredAs, u32)>,
}

impl<'a, F: Fn(Holder, StoredAs, u32) -> ToStorage> Report<'a, F> {
    /// `mail` makes the report for a run whose messages all have the same number.
    pub fn new(backing: &'a Backing, mail: F) -> Self {
        Self { backing, mail, run: None }
    }

    #[inline]
    pub fn add(&mut self, stored: Option<StoredAs>, number: u32, context: &mut Context) {
        let Some(stored) = stored else { return };
        match &mut self.run {
            Some((run, same))
                if (run.store, run.ids.end, *same) == (stored.store, stored.ids.start, number) =>
            {
                run.ids.end = stored.ids.end
            }
            _ => {
                self.send(context);
                self.run = Some((stored, number));
            }
        }
    }

    pub fn send(&mut self, context: &mut Context) {
        if let Some((run, number)) = self.run.take() {
            context.tell_storage((self.mail)(self.backing.holder().clone(), run, number), None);
        }
    }
}
