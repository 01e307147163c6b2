//! What the broker's own clients share. Admin commands, STOMP, routes and transports all speak the
//! native protocol to their broker, over a [`Pipe`](crate::runtime::Pipe). Only `client` does I/O.

mod client;
mod publisher;
mod window;

pub use client::Client;
pub use publisher::Publisher;
pub use window::Window;

use crate::wire::record::{MAX_WHOLE_BYTES, Part, Record};
use crate::wire::{ClientFrame, ErrorCode, Hello, Refusal, VERSION};

/// A HELLO for this build's version, with no login and no feature.
pub fn hello<'a>() -> Hello<'a> {
    Hello { oldest_version: VERSION, newest_version: VERSION, ..Hello::default() }
}

/// Appends the CLOSE that ends a connection in good order.
pub fn write_close(out: &mut Vec<u8>) {
    ClientFrame::Close(Refusal::new(ErrorCode::CLOSED, "")).write(out);
}

/// The record of a message, or those of its parts.
pub fn records_of(alias: u32, bytes: &[u8]) -> impl Iterator<Item = Record<'_>> {
    (0..bytes.len()).step_by(MAX_WHOLE_BYTES).map(move |offset| match bytes.len() {
        ..=MAX_WHOLE_BYTES => Record::Message { alias, bytes },
        _ => Record::Part(Part::of(alias, bytes, offset)),
    })
}
