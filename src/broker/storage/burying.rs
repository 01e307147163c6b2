//! Moves messages to `$sys.undelivered`. Each stays in its origin's store, so that one group of
//! records both adds it and acknowledges the original, and it is as safe as it was.

use bytes::Bytes;

use super::mail::{Burial, Placement};
use super::{Storage, Token};
use crate::broker::mail::Content;
use crate::broker::stamping;
use crate::destination::{Destination, UNDELIVERED};
use crate::store::{Ack, Changes, Ending, Holder, Job, Keeping, NewMessage};

impl Storage {
    pub(super) fn bury(&mut self, burial: Burial, message: &[u8]) {
        let Burial { origin, reason, expires_ms, store, stored } = burial;
        let bytes = Bytes::from(stamping::undelivered(message, &origin, reason, expires_ms));
        let queue = Destination::queue(UNDELIVERED).expect("the name is valid");
        let holders = [Holder::Queue(queue)].into();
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
                self.desk
                    .submit(stored.store, Job::Transact(changes, Ending::Commit, Token::Burial));
            }
            _ => {
                stored
                    .into_iter()
                    .for_each(|(holder, stored)| self.desk.acknowledge(holder, stored));
                let placement = Placement { store, holders, topic: None, is_transient: false };
                match self.admit(&placement, Content::of(&bytes), Keeping::InMemory, None) {
                    Ok(message) => self.desk.submit(store, Job::Put(message, Token::Burial)),
                    Err(_) => self.failed_burials += 1,
                }
            }
        }
    }
}
