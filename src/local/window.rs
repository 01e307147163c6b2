//! Keeps a connection's PUBLISH frames within the broker's window, and other frames in order with them.

use std::collections::VecDeque;

use crate::wire::ClientFrame;

#[derive(Debug, Default)]
pub struct Window {
    bytes: usize,
    /// Frames that may not leave yet, each with its cost.
    held: VecDeque<(usize, Vec<u8>)>,
    held_bytes: usize,
}

impl Window {
    /// What the broker has given, in WELCOME or in WINDOW.
    pub fn widen(&mut self, bytes: u32) {
        self.bytes += bytes as usize;
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Appends `frame` to `out`, or holds it if it must wait.
    pub fn send(&mut self, frame: &ClientFrame<'_>, out: &mut Vec<u8>) {
        match self.bytes.checked_sub(cost(frame)).filter(|_| !self.is_holding()) {
            Some(left) => {
                self.bytes = left;
                frame.write(out);
            }
            None => self.hold(frame),
        }
    }

    /// Keeps `frame` for a later [`Self::release`].
    pub fn hold(&mut self, frame: &ClientFrame<'_>) {
        let mut bytes = Vec::new();
        frame.write(&mut bytes);
        self.held_bytes += bytes.len();
        self.held.push_back((cost(frame), bytes));
    }

    /// Appends to `out` the held frames that the window covers.
    pub fn release(&mut self, out: &mut Vec<u8>) {
        while let Some((cost, frame)) = self.held.front().filter(|(cost, _)| *cost <= self.bytes) {
            (self.bytes, self.held_bytes) = (self.bytes - cost, self.held_bytes - frame.len());
            out.extend_from_slice(frame);
            self.held.pop_front();
        }
    }
}

fn cost(frame: &ClientFrame<'_>) -> usize {
    if let ClientFrame::Publish(publish) = frame { publish.cost() } else { 0 }
}
