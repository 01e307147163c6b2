//! A session's open transactions. Their sends wait at the broker, and their acks here.

use super::subscriptions::Pick;
use crate::textual::quoted;
use crate::wire::Refusal;
use crate::wire::refusals::{over_limit, violation};

const MAX_OPEN: usize = 256;
const MAX_NAME_BYTES: usize = 255;
/// What one native frame is sure to have room for.
pub const MAX_ACKS: usize = 10_000;
/// No transaction has this number, so a commit under it is of acks alone.
pub const SPARE_NUMBER: u32 = MAX_OPEN as u32 + 1;

#[derive(Debug, Default)]
pub struct Transaction {
    name: Box<str>,
    pub acks: Vec<Pick>,
    pub nacks: Vec<Pick>,
}

/// Each has its place, counted from 1, as its native number.
#[derive(Debug, Default)]
pub struct Transactions(Vec<Option<Transaction>>);

impl Transactions {
    pub fn begin(&mut self, name: &str) -> Result<(), Refusal> {
        if self.place(name).is_some() {
            return Err(violation(format!("the transaction {} has begun already", quoted(name))));
        } else if name.len() > MAX_NAME_BYTES {
            return Err(over_limit("a transaction's name has at most 255 bytes"));
        }
        let transaction = Some(Transaction { name: name.into(), ..Transaction::default() });
        match self.0.iter().position(Option::is_none) {
            Some(place) => self.0[place] = transaction,
            None if self.0.len() < MAX_OPEN => self.0.push(transaction),
            None => return Err(over_limit("the connection has 256 transactions open")),
        }
        Ok(())
    }

    pub fn number(&self, name: &str) -> Result<u32, Refusal> {
        let unknown = || violation(format!("the transaction {} has not begun", quoted(name)));
        self.place(name).map(|place| place as u32 + 1).ok_or_else(unknown)
    }

    pub fn note(&mut self, number: u32, picks: Vec<Pick>, is_ack: bool) -> Result<(), Refusal> {
        let transaction = self.0[number as usize - 1].get_or_insert_default();
        if transaction.acks.len() + transaction.nacks.len() + picks.len() > MAX_ACKS {
            return Err(over_limit("a transaction acknowledges at most 10,000 messages"));
        }
        if is_ack { &mut transaction.acks } else { &mut transaction.nacks }.extend(picks);
        Ok(())
    }

    pub fn end(&mut self, name: &str) -> Result<(u32, Transaction), Refusal> {
        let number = self.number(name)?;
        Ok((number, self.0[number as usize - 1].take().unwrap_or_default()))
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|open| open.as_ref().is_some_and(|open| *open.name == *name))
    }
}
