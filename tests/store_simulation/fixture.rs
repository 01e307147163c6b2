//! `tests/fixtures/store-v1` is a data directory of format 1. Every later build must open it and
//! find the same, so neither it nor what is expected here may change.

use std::fs;
use std::path::Path;

use ringcast::message::RawMessage;
use ringcast::store::{Definition, Files, Holder, Receipt};
use ringcast::{Message, MessageId};
use tempfile::TempDir;

use crate::sample::{self, DURABLE, PRODUCER, TRANSACTION, queue, read_lane};
use crate::tools::{files, store};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/store-v1");

fn copy() -> TempDir {
    let copy = TempDir::new().unwrap();
    for (path, bytes) in files(Path::new(FIXTURE)) {
        let path = copy.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    copy
}

#[test]
fn a_store_of_format_1_opens_with_its_known_contents() {
    for keeps_index in [false, true] {
        let data = copy();
        let recoveries =
            sample::recover(data.path(), |settings| settings.keeps_index = keeps_index);
        let received = (0..9)
            .filter(|&sequence| recoveries[1].has_receipt(Receipt { source: PRODUCER, sequence }));
        assert_eq!(received.collect::<Vec<_>>(), [0, 1, 2, 3, 4, 5, 7]);
        assert!(recoveries[1].has_receipt(TRANSACTION));

        let mut journals = sample::open(recoveries);
        assert_eq!(
            journals.iter().map(|journal| journal.lanes().count()).collect::<Vec<_>>(),
            [1, 2, 1]
        );
        let definitions = read_lane(&Files, &mut journals[0], &Holder::Definitions);
        let definitions: Vec<_> =
            definitions.iter().map(|kept| Definition::decode(&kept.bytes).unwrap()).collect();
        assert_eq!(definitions, [sample::definition()]);

        let long = sample::long_text();
        let lanes = [
            (
                1,
                queue("orders"),
                vec![(0, 2, Some("first order")), (5, 0, Some(&*long)), (7, 0, Some("last order"))],
            ),
            (1, DURABLE, vec![(3, 0, None), (4, 0, None)]),
            (2, queue("ledger"), vec![(6, 0, Some("booked"))]),
        ];
        for (store, holder, expected) in lanes {
            let lane = read_lane(&Files, &mut journals[store], &holder);
            assert_eq!(lane.len(), expected.len());
            for (kept, (sequence, deliveries, text)) in lane.iter().zip(expected) {
                let message = Message::decode(&kept.bytes).unwrap();
                assert_eq!(
                    (message.id(), kept.deliveries, message.as_text()),
                    (Some(MessageId::new(PRODUCER, sequence)), deliveries, text)
                );
                assert_eq!(
                    kept.topic.as_ref().map(|topic| topic.name()),
                    (holder == DURABLE).then_some("trades.fx")
                );
            }
        }
    }
}

#[test]
fn a_store_of_format_1_dumps_with_its_known_headers_properties_and_bodies() {
    let expected = fs::read_to_string(Path::new(FIXTURE).join("contents.jsonl")).unwrap();
    let found = store("dump", copy().path(), 0).objects();
    assert_eq!(found.len(), expected.lines().count());
    for (found, expected) in found.iter().zip(expected.lines()) {
        let expected: serde_json::Map<_, _> = serde_json::from_str(expected).unwrap();
        expected.iter().for_each(|(key, value)| assert_eq!(&found[key], value, "{key}"));
    }
}
