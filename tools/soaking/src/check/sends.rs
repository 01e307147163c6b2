//! What the senders and clerks know of the PERSISTENT messages that they sent.

use std::collections::BTreeMap;

use crate::cast::{CAST, Role};
use crate::history::{Entry, History, Id, Span, Time};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// No answer was recorded. It may have arrived or not.
    Unknown,
    Confirmed,
    Refused,
    /// Its transaction was rolled back, or never asked to commit.
    RolledBack,
}

pub struct Sent {
    pub client: usize,
    pub fate: Fate,
}

pub struct Transaction<'a> {
    pub client: usize,
    pub sent: &'a Span,
    pub consumed: &'a [Id],
    /// When its commit succeeded.
    pub committed: Option<Time>,
}

#[derive(Default)]
pub struct Sends<'a> {
    pub messages: BTreeMap<Id, Sent>,
    /// Those that were committed, or may have been.
    pub transactions: Vec<Transaction<'a>>,
}

impl<'a> Sends<'a> {
    pub fn gather(histories: &'a [History]) -> Self {
        let mut sends = Self::default();
        for (client, history) in histories.iter().enumerate() {
            match CAST[client].role {
                Role::Sender(_) => sends.add_sender(client, history),
                Role::Clerk => sends.add_clerk(client, history),
                _ => {}
            }
        }
        sends
    }

    pub fn set(&mut self, client: usize, span: &Span, fate: Fate) {
        for id in span.ids() {
            let sent = self.messages.entry(id).or_insert(Sent { client, fate });
            if sent.fate != Fate::Refused {
                sent.fate = fate;
            }
        }
    }

    fn add_sender(&mut self, client: usize, history: &History) {
        for (_, entry) in history {
            match entry {
                Entry::Sending(span) => self.set(client, span, Fate::Unknown),
                Entry::Refused(span) => self.set(client, span, Fate::Refused),
                Entry::Confirmed(span) => self.set(client, span, Fate::Confirmed),
                _ => {}
            }
        }
    }

    fn add_clerk(&mut self, client: usize, history: &'a History) {
        let mut open = None;
        for (index, (_, entry)) in history.iter().enumerate() {
            match (entry, open) {
                (Entry::Sending(span), _) => {
                    self.set(client, span, Fate::RolledBack);
                    open = Some(span);
                }
                (Entry::Committing(consumed), Some(sent)) => {
                    let (fate, committed) = match history.get(index + 1) {
                        Some((_, Entry::RolledBack)) => continue,
                        Some((time, Entry::Committed)) => (Fate::Confirmed, Some(*time)),
                        _ => (Fate::Unknown, None),
                    };
                    self.set(client, sent, fate);
                    self.transactions.push(Transaction { client, sent, consumed, committed });
                }
                _ => {}
            }
        }
    }
}
