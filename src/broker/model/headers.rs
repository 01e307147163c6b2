//! Edits the headers and the provider's properties of an encoded message.

use crate::message::envelope::Envelope;
use crate::message::header::{self, Header};
use crate::wire::codec::Put;

const LATEST_MS: u64 = (1 << 48) - 1;

/// The field of an `Expiration` header that consumers do not see.
pub fn imposed_expiration(time_ms: u64) -> [u8; 7] {
    let [a, b, c, d, e, f, ..] = time_ms.min(LATEST_MS).to_le_bytes();
    [a, b, c, d, e, f, header::IMPOSED]
}

pub fn is_among(name: &[u8], names: &[&str]) -> bool {
    names.iter().any(|other| other.as_bytes() == name)
}

/// Appends the provider's properties, but for the `unwanted`.
pub fn copy_properties(message: &Envelope<'_>, unwanted: &[&str], out: &mut Vec<u8>) {
    for (name, value) in message.entries(Header::ProviderProperties) {
        if !is_among(name, unwanted) {
            out.put_bytes(name);
            out.put(value.bytes());
        }
    }
}

/// Appends `block` with these `changes`, which ascend. An empty field removes its header.
pub fn merge(block: &[u8], changes: &[(Header, &[u8])], out: &mut Vec<u8>) {
    let mut put = |(tag, field): (u8, &[u8])| {
        out.put_u8(tag);
        out.put_bytes(field);
    };
    let mut fields = header::fields(block).peekable();
    for &(header, field) in changes {
        std::iter::from_fn(|| fields.next_if(|&(tag, _)| tag < header as u8)).for_each(&mut put);
        fields.next_if(|&(tag, _)| tag == header as u8);
        if !field.is_empty() {
            put((header as u8, field));
        }
    }
    fields.for_each(put);
}
