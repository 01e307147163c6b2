//! Reads the messages that their holders know only by a summary, in the order asked for.

use std::collections::VecDeque;

use bytes::Bytes;
use foldhash::HashMap;

use super::StorageContext;
use crate::broker::mail::storage::{Claim, FromStorage, StoredAs, Undelivered};
use crate::broker::model::content::Content;
use crate::broker::model::ids::ShardId;
use crate::store::{Holder, Next, StoreError};

/// How many of the fetches that follow one may share its read.
const LOOK_AHEAD: usize = 1024;
/// Messages for `$sys.undelivered` are read no further than this ahead of their journal.
const PRESERVE_BYTES: usize = 1 << 20;

/// What a message is fetched for.
#[derive(Debug)]
pub enum Purpose {
    Deliver { home: ShardId, claim: Claim },
    Preserve(Box<Undelivered>),
}

#[derive(Debug, Default)]
pub struct Fetches {
    by_holder: HashMap<Holder, Line>,
}

#[derive(Debug, Default)]
struct Line {
    fetches: VecDeque<(StoredAs, Purpose)>,
    /// What has been read of the first: how many pieces, and their bytes.
    pieces: u64,
    joined: Vec<u8>,
}

impl Fetches {
    pub fn push(&mut self, holder: Holder, stored: StoredAs, purpose: Purpose) {
        self.by_holder.entry(holder).or_default().fetches.push_back((stored, purpose));
    }

    /// Sends what has been read for consumers, and returns what is for `$sys.undelivered`.
    pub(super) fn serve(
        &mut self,
        context: &mut StorageContext,
    ) -> Result<Vec<(Undelivered, Bytes)>, StoreError> {
        let mut read = Vec::new();
        for (holder, line) in &mut self.by_holder {
            line.serve(holder, context, &mut read)?;
        }
        self.by_holder.retain(|_, line| !line.fetches.is_empty());
        Ok(read)
    }
}

impl Line {
    fn serve(
        &mut self,
        holder: &Holder,
        context: &mut StorageContext,
        read: &mut Vec<(Undelivered, Bytes)>,
    ) -> Result<(), StoreError> {
        let (mut run_end, mut preserved_bytes) = (0..0, 0);
        while let Some((stored, purpose)) = self.fetches.front() {
            let journal = &mut context.stores[usize::from(stored.store)];
            if matches!(purpose, Purpose::Preserve(_))
                && (journal.is_busy() || preserved_bytes > PRESERVE_BYTES)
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
                (Some((_, Purpose::Deliver { home, claim })), message) => {
                    let mail = FromStorage::Fetched(claim);
                    context.postbox.post_with(home, mail, message.as_ref().map(Content::of));
                }
                (Some((_, Purpose::Preserve(undelivered))), Some(message)) => {
                    preserved_bytes += message.len();
                    read.push((*undelivered, message));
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
