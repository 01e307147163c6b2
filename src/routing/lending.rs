//! Lets the peer's clients consume from this broker's global queues. Their frames are passed to a
//! connection that has the rights of the user of the peer's name, and the answers are passed back.

use foldhash::HashMap;

use super::desk::Desk;
use super::sending::count_messages;
use super::terms::Terms;
use super::{changed, frames};
use crate::destination::{Destination, DestinationKind};
use crate::wire::refusals::violation;
use crate::wire::{BrokerFrame, ClientFrame, ErrorCode, Refusal};

#[derive(Debug, Default)]
pub struct Lending {
    /// For that connection.
    pub output: Vec<u8>,
    /// By consumer.
    queues: HashMap<u32, Destination>,
}

impl Lending {
    pub fn hear_peer(
        &mut self,
        frame_type: u8,
        payload: &[u8],
        desk: &mut Desk,
    ) -> Result<(), Refusal> {
        match ClientFrame::read(frame_type, payload)? {
            ClientFrame::Subscribe(wish) if wish.kind == DestinationKind::Queue => {
                let queue = Destination::queue(wish.pattern)?;
                if wish.request != wish.consumer {
                    return Err(violation("a SUBSCRIBE's request is not its consumer's number"));
                } else if !desk.terms.owns(&queue) {
                    let reason = format!("{queue} is not a global queue of this broker");
                    let refusal = Refusal::new(ErrorCode::NO_SUCH_DESTINATION, reason);
                    BrokerFrame::Failed { request: wish.request, refusal }.write(&mut desk.to_peer);
                    return Ok(());
                }
                self.queues.insert(wish.consumer, queue);
            }
            ClientFrame::Unsubscribe { consumer, .. } => drop(self.queues.remove(&consumer)),
            ClientFrame::Credit { .. }
            | ClientFrame::Ack { .. }
            | ClientFrame::Reject { .. }
            | ClientFrame::Recover { .. }
            | ClientFrame::Release { .. }
            | ClientFrame::Drain { .. } => {}
            _ => return Err(violation("a route cannot carry such a frame")),
        }
        frames::copy(frame_type, payload, &mut self.output);
        Ok(())
    }

    pub fn hear_broker(&mut self, raw: (u8, &[u8]), frame: &BrokerFrame<'_>, desk: &mut Desk) {
        match frame {
            BrokerFrame::Deliver { records, .. } => {
                desk.terms.peer.count_sent(count_messages(records))
            }
            BrokerFrame::Failed { request, .. } => drop(self.queues.remove(request)),
            _ => {}
        }
        frames::copy(raw.0, raw.1, &mut desk.to_peer);
    }

    /// Fails if the peer consumes from a queue that it no longer may. The others' consumers come
    /// back with the next connection.
    pub fn check(&self, terms: &Terms) -> Result<(), Refusal> {
        let lost = self.queues.values().find(|queue| !terms.owns(queue));
        lost.map_or(Ok(()), |queue| Err(changed(format_args!("{queue} is no longer global"))))
    }
}
