//! Encoding and decoding a PUBLISH frame of quotes, each with a 64-byte body, an id and a timestamp.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ringcast::message::RawMessage;
use ringcast::message::envelope::{Envelope, Stamp};
use ringcast::wire::codec::Reader;
use ringcast::wire::framing::Deframer;
use ringcast::wire::record::{self, Record};
use ringcast::wire::{ClientFrame, Publish};
use ringcast::{DeliveryMode, Message, MessageId};

const MESSAGES: u32 = 500;
const BODY: [u8; 64] = [7; 64];

fn encode(message: &Message<'_>, records: &mut Vec<u8>, frame: &mut Vec<u8>) {
    records.clear();
    frame.clear();
    for number in 0..MESSAGES {
        let envelope = black_box(message).envelope(Stamp {
            mode: DeliveryMode::Reliable,
            id: Some(MessageId::new(1, number.into())),
            timestamp_ms: Some(1_800_000_000_000),
        });
        // Aliases as long as those of 10,000 topics.
        record::write_message_prefix(records, number * 20, envelope.length());
        envelope.write(records);
    }
    let publish = Publish { producer: 0, wants_confirmation: false, first_sequence: 0, records };
    ClientFrame::Publish(publish).write(frame);
}

/// Checks each message as the broker does, and returns their number.
fn decode(deframer: &mut Deframer, frame: &[u8]) -> u32 {
    let mut count = 0;
    let result = deframer.feed(frame, |frame_type, payload| {
        if let ClientFrame::Publish(publish) = ClientFrame::read(frame_type, payload)? {
            let mut records = Reader::new(publish.records);
            while !records.is_empty() {
                if let Record::Message { alias, bytes } = Record::read(&mut records)? {
                    black_box((alias, Envelope::read(bytes)?));
                    count += 1;
                }
            }
        }
        Ok(())
    });
    result.expect("the frame is well formed");
    count
}

fn codec(criterion: &mut Criterion) {
    let quote = Message::bytes(&BODY[..]);
    let with_headers = quote
        .clone()
        .with_correlation_id("order-17")
        .with_property("venue", "XLON")
        .unwrap()
        .with_property("size", 500)
        .unwrap();
    let (mut records, mut frame, mut deframer) = (Vec::new(), Vec::new(), Deframer::default());
    // A connection's first frame must be short.
    ClientFrame::Heartbeat.write(&mut frame);
    decode(&mut deframer, &frame);

    let mut group = criterion.benchmark_group("codec");
    group.throughput(Throughput::Elements(MESSAGES.into()));
    for (name, message) in [("quote", quote), ("quote_with_headers", with_headers)] {
        encode(&message, &mut records, &mut frame);
        group.bench_function(format!("encode/{name}"), |bencher| {
            bencher.iter(|| encode(&message, &mut records, black_box(&mut frame)))
        });
        group.bench_function(format!("decode/{name}"), |bencher| {
            bencher.iter(|| assert_eq!(decode(&mut deframer, black_box(&frame)), MESSAGES))
        });
    }
}

criterion_group!(benches, codec);
criterion_main!(benches);
