//! Reads the messages that their holders know only by a summary, in the order asked for.

use std::collections::VecDeque;

use bytes::Bytes;
use foldhash::HashMap;

use super::Desk;
use super::mail::{Burial, Claim, FromStorage, StoredAs};
use crate::broker::ids::ShardId;
use crate::broker::mail::Content;
use crate::store::{Holder, Next, StoreError};

/// How many of the fetches that follow one may share its read.
const LOOK_AHEAD: usize = 1024;
/// Burials are read no further than this ahead of the journal that takes them.
const BURIAL_BYTES: usize = 1 << 20;

/// What a message is fetched for.
#[derive(Debug)]
pub enum Errand {
    Deliver { home: ShardId, claim: Claim },
    Bury(Box<Burial>),
}

#[derive(Debug, Default)]
pub struct Fetches {
    by_holder: HashMap<Holder, Line>,
}

#[derive(Debug, Default)]
struct Line {
    fetches: VecDeque<(StoredAs, Errand)>,
    /// What has been read of the first: how many pieces, and their bytes.
    pieces: u64,
    joined: Vec<u8>,
}

impl Fetches {
    pub fn push(&mut self, holder: Holder, stored: StoredAs, errand: Errand) {
        self.by_holder.entry(holder).or_default().fetches.push_back((stored, errand));
    }

    /// Sends what has been read for consumers, and returns what has been read for burial.
    pub(super) fn serve(&mut self, desk: &mut Desk) -> Result<Vec<(Burial, Bytes)>, StoreError> {
        let mut burials = Vec::new();
        for (holder, line) in &mut self.by_holder {
            line.serve(holder, desk, &mut burials)?;
        }
        self.by_holder.retain(|_, line| !line.fetches.is_empty());
        Ok(burials)
    }
}

impl Line {
    fn serve(
        &mut self,
        holder: &Holder,
        desk: &mut Desk,
        burials: &mut Vec<(Burial, Bytes)>,
    ) -> Result<(), StoreError> {
        let (mut run_end, mut burial_bytes) = (0..0, 0);
        while let Some((stored, errand)) = self.fetches.front() {
            let journal = &mut desk.stores[usize::from(stored.store)];
            if matches!(errand, Errand::Bury(_))
                && (journal.is_busy() || burial_bytes > BURIAL_BYTES)
            {
                break;
            }
            let id = stored.ids.start + self.pieces;
            if !run_end.contains(&id) {
                run_end = id..self.end_of_run();
            }
            let message = match journal.fetch(holder, id..run_end.end)? {
                Next::Wait => break,
                Next::End => None,
                Next::Message(whole) if stored.ids.end - stored.ids.start == 1 => Some(whole),
                Next::Message(piece) => {
                    self.joined.extend_from_slice(&piece);
                    self.pieces += 1;
                    if id + 1 < stored.ids.end {
                        continue;
                    }
                    Some(std::mem::take(&mut self.joined).into())
                }
            };
            (self.pieces, self.joined) = (0, Vec::new());
            match (self.fetches.pop_front(), message) {
                (Some((_, Errand::Deliver { home, claim })), message) => {
                    let mail = FromStorage::Fetched(claim);
                    desk.postbox.post_with(home, mail, message.as_ref().map(Content::of));
                }
                (Some((_, Errand::Bury(burial))), Some(message)) => {
                    burial_bytes += message.len();
                    burials.push((*burial, message));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The end of the ids that ascend in one store from the first fetch on.
    fn end_of_run(&self) -> u64 {
        let mut stored = self.fetches.iter().take(LOOK_AHEAD).map(|(stored, _)| stored);
        let Some(mut last) = stored.next() else { return 0 };
        for next in stored {
            if next.store != last.store || next.ids.start < last.ids.start {
                break;
            }
            last = next;
        }
        last.ids.end
    }
}
