//! The way back for replies. When a message comes whose JMSReplyTo is a temporary destination that
//! this broker lacks, the link makes one of that name, and sends the peer what arrives there.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::outbound::Outbound;
use super::sending::{FULL_CREDIT, subscribe};
use crate::destination::{Destination, is_temporary};
use crate::message::envelope::Envelope;
use crate::message::header::Header;
use crate::wire::ClientFrame;
use crate::wire::codec::{Reader, utf8};
use crate::wire::record::read_kind;

/// Past this many names, those that have been unused the longest are given up.
const MAX_NAMES: usize = 16_384;

/// The names that some link is looking up, or stands in for.
pub type Claims = Rc<RefCell<HashSet<Destination>>>;

#[derive(Debug)]
pub struct StandIns {
    claims: Claims,
    names: HashMap<Destination, Name>,
    /// The oldest first. One that has been used since it was put here gets another turn.
    order: VecDeque<Destination>,
    /// By request. Each holds back the messages that wait, so that no reply can be too early.
    lookups: HashMap<u32, Destination>,
    subscribing: HashSet<u32>,
}

#[derive(Debug, Default)]
struct Name {
    /// `None` for a destination of this broker's own.
    stream: Option<u32>,
    is_used: bool,
}

impl StandIns {
    pub fn new(claims: Claims) -> Self {
        let (names, order, lookups, subscribing) = Default::default();
        Self { claims, names, order, lookups, subscribing }
    }

    pub fn has(&self, destination: &Destination) -> bool {
        self.names.get(destination).is_some_and(|name| name.stream.is_some())
    }

    pub fn prepare_for(&mut self, message: &Envelope<'_>, own: &mut Outbound) {
        let Some(destination) = temporary_reply_to(message) else { return };
        if let Some(name) = self.names.get_mut(&destination) {
            name.is_used = true;
        } else if self.lookups.len() < MAX_NAMES
            && self.claims.borrow_mut().insert(destination.clone())
        {
            let (request, kind) = (own.next_number(), destination.kind());
            own.send(&ClientFrame::Lookup { request, kind, name: destination.name() });
            own.holds += 1;
            self.lookups.insert(request, destination);
        }
    }

    /// Takes the broker's answer to a request, which may be another's.
    pub fn answer(&mut self, request: u32, is_done: bool, own: &mut Outbound) {
        own.holds -= usize::from(self.subscribing.remove(&request));
        let Some(destination) = self.lookups.remove(&request) else { return };
        let stream = (!is_done).then(|| {
            let (kind, name) = (destination.kind(), destination.name());
            let (request, stream) = (own.next_number(), own.next_number());
            own.send(&ClientFrame::CreateTemporary { request, kind, name });
            subscribe(stream, (kind, name), "", FULL_CREDIT, own);
            self.subscribing.insert(stream);
            stream
        });
        own.holds -= usize::from(is_done);
        self.order.push_back(destination.clone());
        self.names.insert(destination, Name { stream, is_used: true });
    }

    /// A stand-in that is to go, if there are too many, with its stream.
    pub fn take_excess(&mut self) -> Option<(Destination, u32)> {
        while self.names.len() > MAX_NAMES {
            let oldest = self.order.pop_front()?;
            if std::mem::take(&mut self.names.get_mut(&oldest)?.is_used) {
                self.order.push_back(oldest);
                continue;
            }
            self.claims.borrow_mut().remove(&oldest);
            if let Some(stream) = self.names.remove(&oldest)?.stream {
                return Some((oldest, stream));
            }
        }
        None
    }
}

impl Drop for StandIns {
    fn drop(&mut self) {
        let mut claims = self.claims.borrow_mut();
        self.names.keys().chain(self.lookups.values()).for_each(|name| _ = claims.remove(name));
    }
}

fn temporary_reply_to(message: &Envelope<'_>) -> Option<Destination> {
    let mut field = Reader::new(message.header(Header::ReplyTo)?);
    let (kind, name) = (read_kind(&mut field).ok()?, utf8(field.rest()).ok()?);
    is_temporary(name).then(|| Destination::new(kind, name).ok())?
}
