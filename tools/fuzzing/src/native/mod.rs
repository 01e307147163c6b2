//! The native protocol. An input's first byte says what the rest is.

mod codec;
mod conversation;

use crate::input::prefixed;
use crate::repository;

const FRAMES: u8 = 0;
const RECORDS: u8 = 1;
const MESSAGE: u8 = 2;
const CONVERSATION: u8 = 3;

pub fn check(input: &[u8]) {
    let Some((&first, rest)) = input.split_first() else { return };
    match first % 4 {
        FRAMES => codec::check_frames(rest, first / 4),
        RECORDS => codec::check_records(rest),
        MESSAGE => codec::check_message(rest),
        _ => conversation::check(rest),
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let vectors = repository::vectors();
    let seed = |(name, bytes): &(String, Vec<u8>)| match name.split('-').next() {
        Some("message") => prefixed(MESSAGE, bytes),
        Some("record") => prefixed(RECORDS, bytes),
        _ => prefixed(FRAMES, bytes),
    };
    let conversations = conversation::seeds(&vectors).into_iter();
    let mut seeds = Vec::from_iter(vectors.iter().map(seed));
    seeds.push(prefixed(FRAMES, codec::route_frames()));
    seeds.extend(conversations.map(|steps| prefixed(CONVERSATION, steps)));
    seeds
}
