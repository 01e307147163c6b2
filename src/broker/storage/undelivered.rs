//! Moves messages to `$sys.undelivered`. Each stays in its origin's store, so that one group of
//! records both adds it and acknowledges the original, and it is as safe as it was.

use bytes::Bytes;

use super::{Storage, Token};
use crate::broker::mail::storage::{Placement, Undelivered};
use crate::broker::model::content::Content;
use crate::broker::model::undelivered;
use crate::store::{Ack, Changes, Ending, Holder, Job, Keeping, NewMessage};

impl Storage {
    pub(super) fn preserve(&mut self, undelivered: Undelivered, message: &[u8]) {
        let Undelivered { origin, reason, expires_ms, store, stored } = undelivered;
        let bytes = Bytes::from(undelivered::stamp(message, &origin, reason, expires_ms));
        let holders = [Holder::Queue(undelivered::queue())].into();
        match stored {
            // If the disk is full the original stays, and is given up again after a restart.
            Some((holder, stored)) if stored.is_persistent => {
                let keeping = Keeping::Persistent;
                let changes = Changes {
                    messages: vec![NewMessage {
                        holders,
                        topic: None,
                        bytes,
                        keeping,
                        receipt: None,
                    }],
                    acks: vec![Ack { holder, ids: stored.ids }],
                };
                self.context.submit(
                    stored.store,
                    Job::Transact(changes, Ending::Commit, Token::Undelivered),
                );
            }
            _ => {
                stored
                    .into_iter()
                    .for_each(|(holder, stored)| self.context.acknowledge(holder, stored));
                let placement = Placement { store, holders, topic: None, is_transient: false };
                match self.admit(&placement, Content::of(&bytes), Keeping::InMemory, None) {
                    Ok(message) => {
                        self.context.submit(store, Job::Put(message, Token::Undelivered))
                    }
                    Err(_) => self.not_preserved += 1,
                }
            }
        }
    }
}
