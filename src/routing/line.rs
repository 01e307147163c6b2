//! The routing thread's end of a connection to a peer, whose socket a core serves.

use std::sync::Arc;

use crate::runtime::Remote;
use crate::session::{Duct, RouteEnd};
use crate::wire::framing::{Deframer, HEADER_BYTES};
use crate::wire::refusals::{lost, shutting_down};
use crate::wire::{BrokerFrame, Refusal};

const CLOSE: u8 = 0x7f;
const HEARTBEAT: u8 = 0x00;
/// Between two such amounts, the link keeps time and its limits, and other routes have their turn.
const TURN_BYTES: usize = 1 << 20;

/// Dropping it closes the connection.
#[derive(Debug)]
pub struct Line {
    remote: Remote,
    core: usize,
    end: RouteEnd,
    deframer: Deframer,
    input: Vec<u8>,
    used_bytes: usize,
    /// Why nothing follows `input`, if so.
    ending: Option<Refusal>,
}

impl Line {
    pub fn new(remote: Remote, core: usize, end: RouteEnd) -> Self {
        let mut deframer = Deframer::default();
        // The small limit on a first frame is for strangers, and the core has dealt with that.
        let _ = deframer.feed(&[0; HEADER_BYTES], |_, _| Ok(()));
        Self { remote, core, end, deframer, input: Vec::new(), used_bytes: 0, ending: None }
    }

    pub fn duct(&self) -> &Arc<Duct> {
        &self.end.duct
    }

    pub fn address(&self) -> &str {
        &self.end.address
    }

    pub fn has_room(&self) -> bool {
        self.duct().has_room()
    }

    /// Sends, and empties, whole frames.
    pub fn send(&self, frames: &mut Vec<u8>) {
        if !frames.is_empty() && self.duct().send(frames) {
            let client = self.end.client;
            self.remote.tell(self.core, move |sessions| sessions.flush(client));
        }
    }

    /// Shows `handle` the frames that have come, a turn's worth at most. Returns whether any byte has.
    pub fn receive(
        &mut self,
        mut handle: impl FnMut(u8, &[u8]) -> Result<(), Refusal>,
    ) -> Result<bool, Refusal> {
        if self.input.is_empty() {
            self.ending = self.end.duct.receive(&mut self.input);
        } else {
            // The bell may have rung for what is behind this.
            self.duct().bell.notify_one();
        }
        let turn = self.used_bytes..self.input.len().min(self.used_bytes + TURN_BYTES);
        let has_input = !turn.is_empty();
        self.used_bytes = turn.end;
        self.deframer.feed(&self.input[turn], |frame_type, payload| match frame_type {
            HEARTBEAT => Ok(()),
            CLOSE => Err(farewell(payload)),
            _ => handle(frame_type, payload),
        })?;
        if self.used_bytes < self.input.len() {
            self.duct().bell.notify_one();
            return Ok(true);
        }
        self.input.clear();
        self.used_bytes = 0;
        self.ending.take().map_or(Ok(has_input), Err)
    }

    /// Waits for the next frame, and leaves those behind it unread. Only before any [`Self::receive`].
    pub async fn next_frame(&mut self) -> Result<(u8, Vec<u8>), Refusal> {
        loop {
            let ending = self.end.duct.receive(&mut self.input);
            let (mut found, mut used) = (None, 0);
            while found.is_none() && used < self.input.len() {
                self.deframer.feed(&self.input[used..=used], |frame_type, payload| {
                    found = (frame_type != HEARTBEAT).then(|| (frame_type, payload.to_vec()));
                    Ok(())
                })?;
                used += 1;
            }
            self.input.drain(..used);
            match (found, ending) {
                (Some((CLOSE, payload)), _) => return Err(farewell(&payload)),
                (Some(frame), _) => return Ok(frame),
                (None, Some(ending)) => return Err(ending),
                (None, None) => self.duct().bell.notified().await,
            }
        }
    }

    /// Only the first reason counts.
    pub fn close(&self, reason: Refusal) {
        let client = self.end.client;
        self.remote.tell(self.core, move |sessions| sessions.judge(client, Err(reason)));
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.close(shutting_down());
    }
}

fn farewell(payload: &[u8]) -> Refusal {
    match BrokerFrame::read(CLOSE, payload) {
        Ok(BrokerFrame::Close(said)) => {
            let words = String::from_iter(said.reason().chars().take(1000));
            Refusal::new(said.code(), format_args!("the peer says: {words}"))
        }
        _ => lost("the peer has closed the connection"),
    }
}
