//! Sends holders their messages, in order and as far as they want them.

use foldhash::HashMap;

use super::Desk;
use super::mail::{FromStorage, StoredAs, wanted_bytes};
use crate::broker::ids::ShardId;
use crate::broker::mail::Content;
use crate::store::{Holder, Kept, Next, StoreError};

#[derive(Debug, Default)]
pub struct Feeds {
    feeds: HashMap<Holder, Feed>,
    /// The holders that want more, and for which there may be more.
    hungry: Vec<Holder>,
}

#[derive(Debug)]
struct Feed {
    home: ShardId,
    /// One message may overdraw it.
    wanted: isize,
    is_hungry: bool,
    /// A queue's store. It is read last: a lane elsewhere is from before its `store` was changed.
    own_store: Option<u16>,
    /// The store to read first. A durable's stores take turns, since each has topics of its own.
    turn: usize,
}

impl Feeds {
    pub fn want(&mut self, holder: Holder, home: ShardId, own_store: Option<u16>, bytes: usize) {
        let new = Feed { home, wanted: 0, is_hungry: false, own_store, turn: 0 };
        self.feeds.entry(holder.clone()).or_insert(new).wanted += bytes as isize;
        self.wake(holder);
    }

    pub fn unwant(&mut self, holder: &Holder) {
        self.feeds.remove(holder);
    }

    pub fn wake(&mut self, holder: Holder) {
        if self
            .feeds
            .get_mut(&holder)
            .is_some_and(|feed| !std::mem::replace(&mut feed.is_hungry, true))
        {
            self.hungry.push(holder);
        }
    }

    /// Returns whether anything was sent.
    pub(super) fn serve(&mut self, desk: &mut Desk) -> Result<bool, StoreError> {
        let (mut outcome, mut has_sent) = (Ok(()), false);
        self.hungry.retain(|holder| {
            let Some(feed) = self.feeds.get_mut(holder) else { return false };
            let wanted = feed.wanted;
            feed.is_hungry = feed.serve(holder, desk).unwrap_or_else(|error| {
                outcome = Err(error);
                false
            });
            has_sent |= feed.wanted != wanted;
            feed.is_hungry
        });
        outcome.map(|()| has_sent)
    }
}

impl Feed {
    /// Returns whether it waits for a store.
    fn serve(&mut self, holder: &Holder, desk: &mut Desk) -> Result<bool, StoreError> {
        self.turn = self.own_store.map_or(self.turn, usize::from) + 1;
        let mut waits = false;
        for store in (self.turn..)
            .take(desk.stores.len())
            .map(|store| store % desk.stores.len())
            .collect::<smallvec::SmallVec<[_; 8]>>()
        {
            while self.wanted > 0 {
                match desk.stores[store].next(holder)? {
                    Next::Message(Kept { ids, deliveries, topic, bytes }) => {
                        self.wanted -= wanted_bytes(bytes.len()) as isize;
                        let stored = ids.map(|ids| StoredAs { store: store as u16, ids });
                        let mail = FromStorage::Arrive {
                            holder: holder.clone(),
                            stored,
                            deliveries,
                            topic,
                        };
                        desk.postbox.post_with(self.home, mail, Some(Content::of(&bytes)));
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
        Ok(waits && self.wanted > 0)
    }
}
