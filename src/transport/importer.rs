//! A transport's producer at the broker. The messages of a destination that is full wait aside, so
//! that they hold up no others.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;

use super::backlog::{Backlog, Parcel, Room};
use crate::destination::Destination;
use crate::local::Publisher;
use crate::message::envelope::Envelope;
use crate::peers::Peer;
use crate::textual::names::spell;
use crate::wire::BrokerFrame;

/// The one that sends outside transactions.
const PRODUCER: u32 = 0;

pub struct Importer {
    peer: Arc<Peer>,
    publisher: Publisher,
    aside: HashMap<Destination, VecDeque<Parcel>>,
    room_aside: Room,
}

impl Importer {
    pub fn new(window_bytes: u32, max_backlog: usize, peer: Arc<Peer>, out: &mut Vec<u8>) -> Self {
        let mut publisher = Publisher::default();
        publisher.select(PRODUCER, out);
        publisher.widen(window_bytes, out);
        let room_aside =
            Room::new("imports that wait for full destinations", max_backlog, peer.clone());
        Self { peer, publisher, aside: HashMap::default(), room_aside }
    }

    /// Returns the frame unless it is for a producer.
    pub fn take<'a>(
        &mut self,
        frame: BrokerFrame<'a>,
        out: &mut Vec<u8>,
    ) -> Option<BrokerFrame<'a>> {
        match frame {
            BrokerFrame::Window { bytes } => self.publisher.widen(bytes, out),
            BrokerFrame::Pause { producer, alias } => self.publisher.pause(producer, alias),
            BrokerFrame::Resume { producer, alias } => self.publisher.resume(producer, alias),
            BrokerFrame::Refuse { count, refusal, .. } => {
                let cause = format_args!("the broker refused an import: {refusal}");
                self.peer.note_dropped(count.into(), cause);
            }
            frame => return Some(frame),
        }
        None
    }

    /// Publishes as much as the window allows.
    pub fn pump(&mut self, inbox: &mut Backlog, out: &mut Vec<u8>) {
        let Self { publisher, aside, room_aside, .. } = self;
        aside.retain(|destination, parcels| {
            while !publisher.is_held()
                && let Some(alias) = open_alias(publisher, destination)
                && let Some(parcel) = parcels.pop_front()
            {
                room_aside.give_back(&parcel);
                send(publisher, alias, &parcel, out);
            }
            !parcels.is_empty()
        });
        while !publisher.is_held()
            && let Some(parcel) = inbox.pop()
        {
            if !aside.contains_key(&parcel.destination)
                && let Some(alias) = open_alias(publisher, &parcel.destination)
            {
                send(publisher, alias, &parcel, out);
            } else if room_aside.take(&parcel) {
                aside.entry(parcel.destination.clone()).or_default().push_back(parcel);
            }
        }
        publisher.flush(out);
    }

    /// The connection has ended.
    pub fn abandon(self) {
        let messages: usize = self.aside.values().map(VecDeque::len).sum();
        if messages > 0 {
            self.peer.note_dropped(messages as u64, "the connection to the broker has ended");
        }
    }
}

/// `None` while the destination is paused.
fn open_alias(publisher: &mut Publisher, destination: &Destination) -> Option<u32> {
    let spelling = spell(destination.kind(), destination.name());
    let alias = publisher.alias(&spelling);
    let alias = alias.unwrap_or_else(|| publisher.define(&spelling, destination));
    (!publisher.is_paused(PRODUCER, alias)).then_some(alias)
}

fn send(publisher: &mut Publisher, alias: u32, parcel: &Parcel, out: &mut Vec<u8>) {
    // The mapping wrote it, and so it can be read.
    if let Ok(mut message) = Envelope::read(&parcel.bytes) {
        message.stamp.id = Some(publisher.next_id());
        publisher.send(alias, &message, out);
    }
}
