//! A message's body: its id, its length and a filling made from the id, so that a receiver can tell
//! which message it is and that it is whole.

use anyhow::{Context, Result, ensure};

use crate::history::Id;

const HEAD: usize = 24;

pub fn write(id: Id, length: usize) -> Vec<u8> {
    let length = length.max(HEAD);
    // A period that divides no buffer's size shows pieces that have changed places.
    let mut period = [0; 61];
    fastrand::Rng::with_seed(id.producer ^ id.number).fill(&mut period);
    let mut body = [id.producer, id.number, length as u64].map(u64::to_le_bytes).concat();
    body.extend_from_slice(&period.repeat(length / period.len() + 1)[..length - HEAD]);
    body
}

pub fn read(body: &[u8]) -> Result<Id> {
    let (words, _) = body.get(..HEAD).context("a message was cut short")?.as_chunks();
    let id = Id { producer: u64::from_le_bytes(words[0]), number: u64::from_le_bytes(words[1]) };
    ensure!(body == write(id, body.len()), "the body of {id} is damaged");
    Ok(id)
}

#[test]
fn a_changed_or_shortened_body_is_refused() {
    let id = Id { producer: 7, number: 9 };
    let mut body = write(id, 200);
    assert_eq!(read(&body).unwrap(), id);
    assert!(read(&body[..199]).is_err() && read(&body[..10]).is_err());
    body[150] ^= 1;
    assert!(read(&body).is_err());
}
