//! Files whose checksums are right and whose numbers are not, as the fuzzer has made them.

use std::fs;
use std::path::Path;
use std::time::Instant;

use ringcast::config::StoreConfig;
use ringcast::store::format::{
    BATCH_HEADER_BYTES, BatchHeader, DATA_START, Head, Piece, Position, Record, SegmentHeader,
    Shares,
};
use ringcast::store::inspect::{Survey, salvage};
use ringcast::store::{Files, Recovery, Settings};
use tempfile::TempDir;

use crate::sample::queue;

const HEADER: SegmentHeader =
    SegmentHeader { size: 4096, store: 1, salt: 1, number: 1, previous_length: 0 };

fn put(id: u64) -> Head<'static> {
    Head::Put(Piece { id, shares: Shares(&[0, 0]), ..Piece::default() })
}

/// A segment with one batch, which names lane 0 and then has `head`.
fn segment(header: SegmentHeader, synced: Position, head: Head<'_>) -> Vec<u8> {
    let (mut bytes, start) = (header.encode(), DATA_START as usize);
    bytes.resize(start + BATCH_HEADER_BYTES, 0);
    for head in [Head::Lane { lane: 0, holder: queue("a") }, head] {
        let mut encoded = Vec::new();
        head.encode(&mut encoded);
        Record { head: &encoded, body: b"\x04hi" }.encode(1, bytes.len() as u32, &mut bytes);
    }
    let length = (bytes.len() - start - BATCH_HEADER_BYTES) as u32;
    BatchHeader { length, oldest: header.number, synced }.encode(
        1,
        DATA_START,
        &mut bytes[start..],
    );
    bytes.resize(header.size as usize, 0);
    bytes
}

fn settings(directory: &Path) -> Settings {
    let usual = StoreConfig::built_in()[0].settings(directory);
    Settings { directory: directory.into(), ..usual }
}

fn store(segment: &[u8]) -> TempDir {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("00000001.journal"), segment).unwrap();
    directory
}

fn survey(directory: &TempDir) -> Survey {
    let mut surveys = [Survey::read(&Files, settings(directory.path())).unwrap()];
    Survey::settle(&mut surveys);
    surveys.into_iter().next().unwrap()
}

#[test]
fn a_number_that_cannot_be_counted_on_from_is_damage() {
    let last_segment = SegmentHeader { number: u32::MAX, ..HEADER };
    for (header, head, problem) in [
        (HEADER, put(u64::MAX), "63 bits"),
        (HEADER, Head::Ack { grouped: false, lane: 0, ids: 1..u64::MAX }, "63 bits"),
        (HEADER, Head::Count { lane: 0, ids: 1..u64::MAX, deliveries: 1 }, "63 bits"),
        (last_segment, put(0), "its header"),
    ] {
        let directory = store(&segment(header, Position::default(), head));
        let read = Recovery::read(&Files, settings(directory.path()), Instant::now(), |_, _| {});
        let error = read.unwrap_err().to_string();
        assert!(error.contains("is damaged") && error.contains(problem), "{error}");
    }
}

/// Without that, this tries four billion offsets.
#[test]
fn inspection_looks_for_records_no_further_than_the_end_of_the_file() {
    let survey =
        survey(&store(&segment(HEADER, Position { segment: 1, offset: u32::MAX }, put(0))));
    assert_eq!(survey.messages().count(), 1);
    assert_eq!(survey.damage[0].problem, "the file is cut short");
}

#[test]
fn a_segment_that_has_lost_its_header_and_most_of_its_length_is_salvaged() {
    let mut bytes = segment(HEADER, Position::default(), put(0));
    bytes[0] ^= 1;
    let (damaged, salvaged) = (store(&bytes[..700]), TempDir::new().unwrap());
    salvage(&Files, &mut survey(&damaged), salvaged.path()).unwrap();
    let survey = survey(&salvaged);
    assert_eq!((survey.messages().count(), survey.damage), (1, Vec::new()));
}
