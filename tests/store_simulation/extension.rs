//! What a later version may add to the format without raising its number.

use ringcast::store::format::{Head, Piece};
use ringcast::store::{Definition, Holder};

use crate::sample::{TRANSACTION, definition};

/// Makes a journal file's header that of the next version.
pub fn raise_version(file: &mut [u8]) {
    file[8] += 1;
    let checksum = crc32fast::hash(&file[..40]);
    file[40..44].copy_from_slice(&checksum.to_le_bytes());
}

#[test]
fn a_head_means_the_same_with_unknown_flags_and_further_fields() {
    let heads = [
        Head::Put(Piece { id: 7, topic: b"trades", ..Piece::default() }),
        Head::Ack { grouped: true, lane: 1, ids: 3..5 },
        Head::Count { lane: 1, ids: 3..5, deliveries: 2 },
        Head::Lane { lane: 1, holder: Holder::Durable(9) },
        Head::Prepare(TRANSACTION),
        Head::Commit(None),
        Head::Abort,
    ];
    for head in heads {
        let mut bytes = Vec::new();
        head.encode(&mut bytes);
        bytes[1] |= 0b1110_0000;
        bytes.extend(b"more");
        assert_eq!(Head::decode(&bytes).unwrap(), head);
    }
}

#[test]
fn a_definition_means_the_same_with_further_fields() {
    for (user, empty_user) in [(Some("desk".into()), &[][..]), (None, &[0])] {
        let definition = Definition { user, ..definition() };
        let bytes = [&definition.encode(), empty_user, b"more"].concat();
        assert_eq!(Definition::decode(&bytes).unwrap(), definition);
    }
}
