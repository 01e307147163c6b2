//! RECEIPT frames, and the frame that ends a connection. Each waits until the broker has confirmed
//! every message that was sent before it.

use std::collections::VecDeque;

use super::output::Output;
use crate::wire::{ErrorCode, Refusal};

/// With this much in receipts that are not yet due, the client's frames wait.
const FULL_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub enum Last {
    #[default]
    Nothing,
    Receipt(Box<str>),
    /// With the `receipt` of the frame that failed.
    Error(Refusal, Option<Box<str>>),
}

#[derive(Debug)]
struct Receipt {
    id: Box<str>,
    /// How many messages had been sent with its frame.
    sent: u64,
    is_for_send: bool,
}

#[derive(Debug, Default)]
pub struct Receipts {
    waiting: VecDeque<Receipt>,
    bytes: usize,
    /// With the number of messages that were sent before it.
    last: Option<(Last, u64)>,
    /// Whether the broker has closed the native connection for a reason of its own.
    pub is_brokers_doing: bool,
}

impl Receipts {
    pub fn is_full(&self) -> bool {
        self.bytes >= FULL_BYTES
    }

    pub fn push(&mut self, id: &str, sent: u64, is_for_send: bool) {
        self.bytes += size_of::<Receipt>() + id.len();
        self.waiting.push_back(Receipt { id: id.into(), sent, is_for_send });
    }

    /// Of two endings, the one for the earlier frame counts.
    pub fn end_with(&mut self, last: Last, sent: u64) {
        if self.last.as_ref().is_none_or(|&(_, before)| sent < before) {
            self.last = Some((last, sent));
        }
    }

    /// The frame of the open request, which is the last that was taken, has failed.
    pub fn withdraw(&mut self, id: &str) {
        if self.waiting.back().is_some_and(|receipt| *receipt.id == *id) {
            self.waiting.pop_back();
        }
    }

    /// The message with this sequence number was refused, so nothing from it on has a receipt.
    pub fn refuse(&mut self, sequence: u64, refusal: Refusal) {
        let first = self.waiting.partition_point(|receipt| receipt.sent <= sequence);
        let own = self.waiting.drain(first..).next();
        let own = own.filter(|receipt| receipt.is_for_send && receipt.sent == sequence + 1);
        self.end_with(Last::Error(refusal, own.map(|receipt| receipt.id)), sequence);
    }

    /// The end has come before its time. An error that was waiting says more than this one.
    pub fn abort(&mut self, refusal: Refusal, receipt: Option<Box<str>>) {
        if !matches!(self.last, Some((Last::Error(..), _))) {
            self.last = Some((Last::Error(refusal, receipt), 0));
        }
    }

    pub fn write_due(&mut self, confirmed: u64, output: &mut Output) {
        let due = self.waiting.partition_point(|receipt| receipt.sent <= confirmed);
        for receipt in self.waiting.drain(..due) {
            self.bytes -= size_of::<Receipt>() + receipt.id.len();
            write_receipt(&receipt.id, output);
        }
    }

    pub fn is_last_due(&self, confirmed: u64) -> bool {
        self.last.as_ref().is_some_and(|&(_, sent)| sent <= confirmed)
    }

    /// Returns the error, if that is what it wrote.
    pub fn write_last(&mut self, output: &mut Output) -> Option<Refusal> {
        match self.last.take()?.0 {
            Last::Nothing => {}
            Last::Receipt(id) => write_receipt(&id, output),
            Last::Error(refusal, receipt) => {
                write_error(&refusal, receipt.as_deref(), output);
                return Some(refusal);
            }
        }
        None
    }
}

fn write_receipt(id: &str, output: &mut Output) {
    output.frame("RECEIPT", |mut frame| {
        frame.header("receipt-id", id);
        frame.finish(None);
    });
}

fn write_error(refusal: &Refusal, receipt: Option<&str>, output: &mut Output) {
    output.frame("ERROR", |mut frame| {
        frame.header("message", refusal.reason());
        frame.plain("code", refusal.code().name());
        if let Some(id) = receipt {
            frame.header("receipt-id", id);
        }
        if refusal.code() == ErrorCode::UNSUPPORTED_VERSION {
            frame.plain("version", "1.0,1.1,1.2");
        }
        frame.plain("content-type", "text/plain");
        frame.finish(Some(refusal.reason().as_bytes()));
    });
}
