//! Selectors, and messages with header blocks, of every shape. A tame one passes the broker's first
//! checks, whatever nonsense it holds beyond them.

use fastrand::Rng;
use ringcast::Value;
use ringcast::message::envelope::HAS_HEADERS;
use ringcast::message::header::Header;
use ringcast::message::property::{BROKERS_OWN, DISABLE_SENDER, MSG_TRACE, PRESERVE_UNDELIVERED};
use ringcast::message::value::write_entry;
use ringcast::wire::codec::Put;
use ringcast::wire::record::MAX_WHOLE_BYTES;

use crate::scenario::{one_in, pick};

const SELECTORS: [&str; 7] = [
    "key = 1",
    "key / 0 > 1 OR key IS NULL",
    "key LIKE '%_a%' OR key IN ('a', 'b')",
    "-key * 9223372036854775807 BETWEEN 0 AND 1e300",
    "JMSPriority > 4 OR JMSXDeliveryCount > 1",
    "JMSType <> JMSCorrelationID OR JMSMessageID LIKE 'ID:%'",
    "NOT JMS_TIBCO_PRESERVE_UNDELIVERED",
];
const TOKENS: [&str; 16] = [
    "key", "(", ")", "NOT ", " AND ", " LIKE ", " ESCAPE ", " IN ", "'", "'%é'", "-", "=", "1e999",
    "0x", ",", "\0",
];

pub fn selector(is_wild: bool, random: &mut Rng) -> String {
    match (is_wild, random.bool()) {
        (false, false) => String::new(),
        (false, true) => pick(random, &SELECTORS).into(),
        (true, false) => (0..random.u32(..12)).map(|_| pick(random, &TOKENS)).collect(),
        (true, true) => pick(random, &TOKENS).repeat(pick(random, &[100, 1000, 10_000])) + "key",
    }
}

/// It has `length` bytes, unless its headers take more. One that was to travel whole still does.
pub fn message(length: usize, is_wild: bool, now_ms: u64, random: &mut Rng) -> Vec<u8> {
    let mut tags = vec![1, 2, 3, 4, 5, 6, 7, 8, 9, 0x3f, 0x40, 0xff];
    tags.retain(|_| random.bool());
    if is_wild && random.bool() {
        tags.push(random.u8(..));
    }
    let mut block = Vec::new();
    for tag in tags {
        block.put_u8(tag);
        let is_noise = is_wild && one_in(random, 3);
        block.put_bytes(&if is_noise { noise(random) } else { field(tag, now_ms, random) });
    }
    if is_wild && random.bool() {
        block.truncate(random.usize(..=block.len()));
    }
    let mut bytes = vec![HAS_HEADERS | random.u8(..6) << 2 | random.u8(..3)];
    bytes.put_bytes(&block);
    // What the broker stamps on a message may take it past the longest that travels whole.
    let is_longest = length <= MAX_WHOLE_BYTES && one_in(random, 100);
    let length = if is_longest { MAX_WHOLE_BYTES } else { length };
    bytes.extend_from_slice(&vec![0; length.saturating_sub(bytes.len())]);
    bytes
}

fn noise(random: &mut Rng) -> Vec<u8> {
    (0..random.u32(..12)).map(|_| random.u8(..) >> random.u32(..8)).collect()
}

fn field(tag: u8, now_ms: u64, random: &mut Rng) -> Vec<u8> {
    let soon_ms = now_ms + random.u64(..20);
    let time = pick(random, &[0, 1, soon_ms, soon_ms, soon_ms, u64::MAX]).to_le_bytes();
    match tag {
        _ if tag == Header::Priority as u8 => vec![random.u8(..10)],
        _ if tag == Header::Expiration as u8 => time[..random.usize(6..=7)].into(),
        _ if tag == Header::DeliveryTime as u8 => time[..6].into(),
        _ if tag == Header::ProviderProperties as u8 => {
            let own = pick(random, &BROKERS_OWN);
            properties(&[PRESERVE_UNDELIVERED, DISABLE_SENDER, MSG_TRACE, own], random)
        }
        _ if tag == Header::Properties as u8 => properties(&["key", "key", ""], random),
        _ => noise(random),
    }
}

/// Names may repeat, and the end may be malformed: the broker checks neither.
fn properties(names: &[&str], random: &mut Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    for _ in 0..random.u32(..4) {
        let value = match random.u32(..6) {
            0 | 1 => Value::Bool(true),
            2 => Value::from(random.i32(0..3)),
            3 => Value::from(pick(random, &[i64::MIN, 1])),
            4 => Value::from(f64::NAN),
            _ => Value::from(pick(random, &["", "a", "body", "topic"])),
        };
        write_entry(&mut bytes, pick(random, names), &value);
    }
    match random.u32(..8) {
        0 => bytes.truncate(random.usize(..=bytes.len())),
        1 => bytes.extend(noise(random)),
        _ => {}
    }
    bytes
}
