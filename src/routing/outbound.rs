//! The frames that a link has for its own broker.

use crate::local::{Window, records_of};
use crate::wire::record::MAX_WHOLE_BYTES;
use crate::wire::{ClientFrame, Publish};

#[derive(Debug)]
pub struct Outbound {
    /// Frames that may leave now.
    pub ready: Vec<u8>,
    /// Has the frames that keep their order, while they wait.
    pub window: Window,
    /// While there are any, nothing that waits may leave.
    pub holds: usize,
    number: u32,
}

impl Outbound {
    pub fn new(window_bytes: u32) -> Self {
        let mut window = Window::default();
        window.widen(window_bytes);
        Self { ready: Vec::new(), window, holds: 0, number: 1 }
    }

    /// For a request, a producer or a consumer. The lowest two are never given.
    pub fn next_number(&mut self) -> u32 {
        self.number = self.number.checked_add(1).unwrap_or(2);
        self.number
    }

    /// Sends a frame ahead of those that wait.
    pub fn send(&mut self, frame: &ClientFrame<'_>) {
        frame.write(&mut self.ready);
    }

    pub fn enqueue(&mut self, frame: &ClientFrame<'_>) {
        match self.holds {
            0 => self.window.send(frame, &mut self.ready),
            _ => self.window.hold(frame),
        }
    }

    /// `first_sequence` is that of the first message that ends among the records.
    pub fn publish(&mut self, producer: u32, first_sequence: u64, records: &[u8]) {
        let publish = Publish { producer, wants_confirmation: false, first_sequence, records };
        self.enqueue(&ClientFrame::Publish(publish));
    }

    pub fn publish_one(&mut self, producer: u32, sequence: u64, alias: u32, bytes: &[u8]) {
        let mut records = Vec::with_capacity(bytes.len().min(MAX_WHOLE_BYTES) + 32);
        for record in records_of(alias, bytes) {
            records.clear();
            record.write(&mut records);
            self.publish(producer, sequence, &records);
        }
    }

    pub fn is_clear(&self) -> bool {
        !self.window.is_holding() && self.holds == 0
    }

    /// Lets out what the window covers.
    pub fn release(&mut self) {
        if self.holds == 0 {
            self.window.release(&mut self.ready);
        }
    }
}
