//! What is encoded decodes to the same, however it is cut, and no bytes can panic a decoder.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringcast::message::RawMessage;
use ringcast::message::envelope::Stamp;
use ringcast::wire::codec::{Put, Reader, varint_length};
use ringcast::wire::framing::{self, Deframer};
use ringcast::wire::joining::{Assembler, join_in_place};
use ringcast::wire::record::{MAX_WHOLE_BYTES, Part, Record, write_message};
use ringcast::wire::{BrokerFrame, ClientFrame, ErrorCode};
use ringcast::{DeliveryMode, Message, MessageId, Value};

fn property_value() -> impl Strategy<Value = Value> {
    prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i8>().prop_map(Value::Byte),
        any::<i16>().prop_map(Value::Short),
        any::<i32>().prop_map(Value::Int),
        any::<i64>().prop_map(Value::Long),
        any::<f32>().prop_map(Value::Float),
        any::<f64>().prop_map(Value::Double),
        any::<String>().prop_map(Value::String),
    ]
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        9 => property_value(),
        1 => any::<u16>().prop_map(Value::Char),
        1 => any::<Vec<u8>>().prop_map(Value::Bytes),
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::List),
            vec((".{1,4}", inner), 0..4).prop_map(Value::Map)
        ]
    })
}

fn stamp() -> impl Strategy<Value = Stamp> {
    let mode = prop::sample::select(vec![
        DeliveryMode::Persistent,
        DeliveryMode::NonPersistent,
        DeliveryMode::Reliable,
    ]);
    let id = prop::option::of(
        (any::<u64>(), 0..1u64 << 48)
            .prop_map(|(producer, sequence)| MessageId::new(producer, sequence)),
    );
    (mode, id, prop::option::of(0..1u64 << 48)).prop_map(|(mode, id, timestamp_ms)| Stamp {
        mode,
        id,
        timestamp_ms,
    })
}

/// Mostly small numbers, which get much further into a decoder than uniform bytes do.
fn plausible_bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(prop_oneof![4 => 0u8..13, 1 => any::<u8>()], 0..48)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 512, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_varint_survives_and_has_its_predicted_length(number: u64, shift in 0..64) {
        let (number, mut out) = (number >> shift, Vec::new());
        out.put_varint(number);
        prop_assert_eq!(out.len(), varint_length(number));
        prop_assert_eq!(Reader::new(&out).varint(), Ok(number));
        prop_assert!(Reader::new(&out[..out.len() - 1]).varint().is_err());
    }

    #[test]
    fn the_quick_way_to_write_a_message_record_agrees_with_the_plain_one(alias: u32, shift in 0..32u32, length in 1..=MAX_WHOLE_BYTES, length_shift in 0..16u32) {
        let (alias, bytes) = (alias >> shift, vec![7; usize::max(length >> length_shift, 1)]);
        let (mut quick, mut plain) = (vec![1], vec![1]);
        write_message(&mut quick, alias, &bytes);
        Record::Message { alias, bytes: &bytes }.write(&mut plain);
        prop_assert!(quick == plain);
    }

    #[test]
    fn a_message_survives_with_its_headers_properties_and_body(
        stamp in stamp(),
        correlation_id: String,
        properties in btree_map("[_$é][a-z0-9]{0,6}", property_value(), 0..4),
        body in vec(value(), 0..4),
    ) {
        let mut message = Message::stream(body.clone()).unwrap();
        let flags = message.properties().unwrap();
        for (name, value) in &properties {
            message = message.with_property(name, "replaced").unwrap().with_correlation_id(&correlation_id).with_property(name, value.clone()).unwrap();
        }
        let bytes = message.envelope(stamp).to_vec();
        prop_assert_eq!(bytes.len(), message.envelope(stamp).length());

        let decoded = Message::decode(&bytes).unwrap();
        prop_assert_eq!((decoded.delivery_mode(), decoded.id()), (stamp.mode, stamp.id));
        prop_assert_eq!(decoded.correlation_id(), (!properties.is_empty()).then_some(correlation_id.as_str()));
        prop_assert_eq!(decoded.to_stream(), Ok(body));
        for (name, value) in &properties {
            prop_assert_eq!(decoded.property(name), Ok(Some(value.clone())));
        }
        prop_assert_eq!(decoded.properties(), Ok(properties.into_iter().chain(flags).collect()));
    }

    #[test]
    fn frames_come_out_whole_wherever_the_stream_is_cut(frames in vec((any::<u8>(), vec(any::<u8>(), 0..40)), 0..8), cuts in vec(1usize..60, 1..8)) {
        let mut stream = Vec::new();
        for (frame_type, payload) in &frames {
            let start = framing::start(&mut stream, *frame_type);
            stream.put(payload);
            framing::finish(&mut stream, start);
        }
        let (mut deframer, mut seen, mut rest) = (Deframer::default(), Vec::new(), stream.as_slice());
        for cut in cuts.into_iter().cycle() {
            let Some(piece) = rest.split_off(..cut.min(rest.len())).filter(|piece| !piece.is_empty()) else { break };
            deframer.feed(piece, |frame_type, payload| {
                seen.push((frame_type, payload.to_vec()));
                Ok(())
            }).unwrap();
        }
        prop_assert_eq!(seen, frames);
        prop_assert!(!deframer.is_mid_frame());
    }

    #[test]
    fn any_frame_that_decodes_encodes_to_the_same_frame(frame_type in 0u8..21, payload in plausible_bytes()) {
        let mut out = Vec::new();
        if let Ok(frame) = ClientFrame::read(frame_type, &payload) {
            frame.write(&mut out);
            prop_assert_eq!(ClientFrame::read(out[3], &out[4..]), Ok(frame));
        }
        let mut out = Vec::new();
        if let Ok(frame) = BrokerFrame::read(frame_type | 0x80, &payload) {
            frame.write(&mut out);
            prop_assert_eq!(BrokerFrame::read(out[3], &out[4..]), Ok(frame));
        }
    }

    #[test]
    fn any_record_that_decodes_encodes_to_the_same_record(bytes in plausible_bytes()) {
        let mut reader = Reader::new(&bytes);
        while let Ok(record) = Record::read(&mut reader) {
            let mut out = Vec::new();
            record.write(&mut out);
            prop_assert!(record == Record::Unknown || Record::read(&mut Reader::new(&out)) == Ok(record));
        }
    }

    #[test]
    fn any_message_that_decodes_can_be_read_and_changed(flags: u8, rest in plausible_bytes()) {
        let bytes = [&[flags][..], &rest].concat();
        if let Ok(message) = Message::decode(&bytes) {
            prop_assert!(message.priority() <= 9);
            let _ = (message.to_map(), message.to_stream(), message.properties(), message.reply_to(), message.delivery_time());
            let _ = (message.expiration(), message.undelivered_origin(), message.clone().inflate());
            let changed = message.with_property("a", 1).unwrap().with_message_type("t");
            prop_assert_eq!(changed.message_type(), Some("t"));
        }
    }
}

#[test]
fn a_long_message_is_rebuilt_from_its_parts_and_only_in_order() {
    let message: Vec<u8> = (0..2 * MAX_WHOLE_BYTES + 1).map(|index| (index % 251) as u8).collect();
    let [first, second, last] =
        [0, 1, 2].map(|index| Part::of(7, &message, index * MAX_WHOLE_BYTES));
    let mut assembler = Assembler::default();
    assert_eq!(assembler.push(first), Ok(None));
    assert!(assembler.push(last).is_err());
    assert!(assembler.push(second).is_err());
    assert_eq!(
        [first, second, last].map(|part| assembler.push(part)),
        [Ok(None), Ok(None), Ok(Some(message.clone()))]
    );
}

#[test]
fn parts_are_joined_in_place_only_if_they_are_all_there_in_order() {
    let message: Vec<u8> = (0..2 * MAX_WHOLE_BYTES + 1).map(|index| (index % 251) as u8).collect();
    let [first, second, last] =
        [0, 1, 2].map(|index| Part::of(7, &message, index * MAX_WHOLE_BYTES));
    let between_other_bytes = |parts: &[Part]| {
        let mut records = b"before".to_vec();
        parts.iter().for_each(|&part| Record::Part(part).write(&mut records));
        assert_eq!(records.len() - 6, parts.iter().map(Part::record_length).sum::<usize>());
        [&records, b"after".as_slice()].concat()
    };
    let mut records = between_other_bytes(&[first, second, last]);
    let joined = join_in_place(&mut records, 6).unwrap();
    assert!(joined.alias == 7 && records[joined.message] == message);
    assert!(records.starts_with(b"before") && records[joined.end..] == *b"after");

    let strange = Part { alias: 8, ..second };
    for parts in [&[first, second][..], &[second, last], &[first, last], &[first, strange, last]] {
        let mut records = between_other_bytes(parts);
        assert_eq!(join_in_place(&mut records, 6), None);
        assert!(records == between_other_bytes(parts));
    }
}

#[test]
fn only_the_first_frame_is_held_to_the_handshake_limit() {
    let header = |length: u32| length.to_le_bytes();
    let refusal = Deframer::default().feed(&header(4097), |_, _| Ok(())).unwrap_err();
    assert_eq!(refusal.code(), ErrorCode::FRAME_TOO_LARGE);
    assert_eq!(
        Deframer::default().feed(&[header(0), header(256 * 1024)].concat(), |_, _| Ok(())),
        Ok(())
    );
    assert!(
        Deframer::default()
            .feed(&[header(0), header(256 * 1024 + 1)].concat(), |_, _| Ok(()))
            .is_err()
    );
}
