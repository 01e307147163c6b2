//! Every vector in docs/protocol.md decodes to what it describes, and encodes back to its bytes.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use ringcast::message::envelope::{Envelope, Stamp};
use ringcast::message::header::{Header, IMPOSED};
use ringcast::message::{RawMessage, property};
use ringcast::wire::codec::Reader;
use ringcast::wire::record::{Part, Record};
use ringcast::wire::*;
use ringcast::{BodyKind, DeliveryMode, Destination, DestinationKind, Message, MessageId, Value};

const PAGE: &str = include_str!("../../docs/protocol.md");
const TOKEN: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
const ID: u64 = 0x0123_4567_89ab_cdef;
/// `abc` 20 times, as `java.util.zip.Deflater` compresses it.
const DEFLATED_BY_JAVA: &[u8] = b"\x78\x9c\x4b\x4c\x4a\x4e\x24\x17\x01\x00\xbc\xbe\x16\xf9";
const TIMESTAMP: u64 = 1_700_000_000_000;

pub fn vectors() -> BTreeMap<&'static str, Vec<u8>> {
    let block = PAGE.split("```vectors\n").nth(1).unwrap().split("```").next().unwrap();
    let mut vectors: Vec<(_, Vec<u8>)> = Vec::new();
    for line in block.lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with(' ') {
            let bytes = line.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap());
            vectors.last_mut().unwrap().1.extend(bytes);
        } else {
            vectors.push((line.split_whitespace().next().unwrap(), Vec::new()));
        }
    }
    vectors.into_iter().collect()
}

fn every_value() -> Vec<Value> {
    use Value::*;
    let mut values =
        vec![Null, Bool(true), Byte(-1), Short(-2), Int(3), Long(-4), Float(1.5), Double(-0.25)];
    values.extend([
        Char(0x20ac),
        "é".into(),
        Bytes(vec![0, 0xff]),
        List(vec![Bool(false)]),
        Map(vec![("k".into(), Null)]),
    ]);
    values
}

fn messages() -> Vec<(&'static str, Message<'static>, Stamp)> {
    let id = Some(MessageId::new(ID, 7));
    let quote = Stamp { mode: DeliveryMode::Reliable, id, timestamp_ms: Some(TIMESTAMP) };
    // Set out of order, since the encoding must not depend on that.
    let order = Message::bytes(vec![1, 2])
        .with_property("size", 100)
        .unwrap()
        .with_message_type("order")
        .with_header(Header::DeliveryTime, &(TIMESTAMP + 1000).to_le_bytes()[..6])
        .with_header(Header::Expiration, &(TIMESTAMP + 60_000).to_le_bytes()[..6])
        .with_header(Header::Priority, &[9])
        .with_reply_to(&Destination::queue("replies").unwrap())
        .with_correlation_id("c-1");
    let text = |text: &str| Value::from(text);
    let undelivered = Message::empty()
        .with_unchecked_property(property::ORIGIN, &text("q"))
        .with_unchecked_property(property::ORIGIN_KIND, &text("queue"))
        .with_unchecked_property(property::REASON, &text("expired"));
    let imposed = [&(TIMESTAMP + 60_000).to_le_bytes()[..6], &[IMPOSED]].concat();
    let marked = Message::empty()
        .with_header(Header::Expiration, &imposed)
        .with_header(Header::Publisher, &8u64.to_le_bytes());
    let compressed = Message::bytes(DEFLATED_BY_JAVA)
        .with_compression()
        .with_header(Header::Compression, &[1, 60]);
    // The Rust client only ever carries these headers along.
    let carried = |body_kind, headers| {
        let envelope = Envelope { stamp: Stamp::default(), body_kind, headers, body: &[] };
        Message::decode(&envelope.to_vec()).unwrap().into_owned()
    };
    vec![
        ("message-null-text", carried(BodyKind::Text, &[9, 0]), Stamp::default()),
        (
            "message-later-headers",
            carried(BodyKind::None, &[0x0a, 1, 0xaa, 0x41, 0]),
            Stamp::default(),
        ),
        ("message-undelivered", undelivered, Stamp::default()),
        ("message-marked", marked, Stamp::default()),
        ("message-compressed", compressed, Stamp::default()),
        ("message-empty", Message::empty(), Stamp::default()),
        ("message-quote", Message::text("1.25"), quote),
        ("message-headers", order, Stamp { mode: DeliveryMode::NonPersistent, ..Stamp::default() }),
        ("message-map", Message::map([("bid", 1.25)]).unwrap(), Stamp::default()),
        ("message-stream", Message::stream(every_value()).unwrap(), Stamp::default()),
        ("message-object", Message::object(vec![0xac, 0xed]), Stamp::default()),
    ]
}

const NAME: Record<'static> = Record::Name { alias: 0, kind: DestinationKind::Topic, name: "q.a" };
const RECORDS: [(&str, Record<'static>); 8] = [
    ("record-message", Record::Message { alias: 300, bytes: &[0] }),
    ("record-name", NAME),
    ("record-forget", Record::Forget { alias: 300 }),
    (
        "record-part",
        Record::Part(Part { alias: 1, total: 65_538, offset: 65_536, bytes: &[0xaa, 0xbb] }),
    ),
    ("record-gap", Record::Gap { messages: 1000 }),
    ("record-redelivery", Record::Redelivery { count: 2 }),
    ("record-restart", Record::Restart),
    ("record-last-value", Record::LastValue),
];

fn quote_records() -> Vec<u8> {
    let mut records = Vec::new();
    NAME.write(&mut records);
    Record::Message { alias: 0, bytes: &vectors()["message-quote"] }.write(&mut records);
    records
}

fn client_frames(records: &[u8]) -> Vec<(&'static str, ClientFrame<'_>)> {
    let (request, consumer, producer, channel) = (2, 3, 1, 0);
    let hello = Hello {
        oldest_version: 1,
        newest_version: 1,
        client_id: "app",
        user: "u",
        password: "p",
        ..Hello::default()
    };
    let subscribe = Subscribe {
        request,
        consumer,
        no_acknowledge: true,
        accepts_multicast: true,
        prefetch: 0,
        ..Subscribe::new(DestinationKind::Topic, "q.>")
    };
    let durable = Subscribe {
        no_acknowledge: false,
        accepts_multicast: false,
        is_shared: true,
        prefetch: 10,
        name: "d",
        ..subscribe
    };
    let snapshot = Subscribe { no_local: true, wants_snapshot: true, selector: "a>1", ..subscribe };
    let leased = Subscribe { is_shared: false, is_leased: true, prefetch: 0, name: "1", ..durable };
    let shared = Subscribe { is_transient: true, name: "s", ..durable };
    let browser = Subscribe {
        request,
        consumer,
        no_acknowledge: true,
        browses: true,
        ..Subscribe::new(DestinationKind::Queue, "orders")
    };
    let (kind, name) = (DestinationKind::Queue, "$TMP$.0000000000000007.1");
    vec![
        ("subscribe-snapshot", ClientFrame::Subscribe(snapshot)),
        ("subscribe-shared", ClientFrame::Subscribe(shared)),
        ("subscribe-browse", ClientFrame::Subscribe(browser)),
        ("snapshot", ClientFrame::Snapshot { consumer }),
        ("create-temporary", ClientFrame::CreateTemporary { request, kind, name }),
        ("delete-temporary", ClientFrame::DeleteTemporary { request, kind, name }),
        ("subscribe-leased", ClientFrame::Subscribe(leased)),
        (
            "numbered-commit",
            ClientFrame::NumberedCommit {
                request,
                transaction: 1,
                number: 5,
                consumed: Consumed(&[3, 0xc8, 1]),
            },
        ),
        ("outcome", ClientFrame::Outcome { request, number: 5 }),
        (
            "hello-session",
            ClientFrame::Hello(Hello { features: 1, session_token: &TOKEN, ..hello }),
        ),
        ("hello", ClientFrame::Hello(hello)),
        ("heartbeat", ClientFrame::Heartbeat),
        ("close", ClientFrame::Close(Refusal::new(ErrorCode::SHUTTING_DOWN, "bye"))),
        ("open-producer", ClientFrame::OpenProducer { producer, id: ID, transaction: 0 }),
        ("subscribe-durable", ClientFrame::Subscribe(durable)),
        (
            "commit",
            ClientFrame::Commit { request, transaction: 1, consumed: Consumed(&[3, 0xc8, 1]) },
        ),
        ("roll-back", ClientFrame::RollBack { transaction: 1 }),
        ("reject", ClientFrame::Reject { consumer, ranges: AckRanges(&[5, 2]) }),
        (
            "commit-tags",
            ClientFrame::CommitTags { request, transaction: 1, acks: TagRanges(&[3, 5, 2]) },
        ),
        ("recover", ClientFrame::Recover { consumer, read: 200 }),
        ("delete-durable", ClientFrame::DeleteDurable { request, name: "d" }),
        ("close-producer", ClientFrame::CloseProducer { producer }),
        (
            "publish",
            ClientFrame::Publish(Publish {
                producer,
                wants_confirmation: true,
                first_sequence: 7,
                records,
            }),
        ),
        ("subscribe", ClientFrame::Subscribe(subscribe)),
        ("unsubscribe", ClientFrame::Unsubscribe { request, consumer, read: 200 }),
        ("credit", ClientFrame::Credit { consumer, messages: 5, bytes: 2 << 20 }),
        ("ack", ClientFrame::Ack { consumer, ranges: AckRanges(&[0, 5, 0x82, 1, 1]) }),
        ("drain", ClientFrame::Drain { request, consumer }),
        ("lookup", ClientFrame::Lookup { request, kind: DestinationKind::Queue, name: "orders" }),
        ("move-to-tcp", ClientFrame::MoveToTcp { consumer, channel, sequence: 1000 }),
        ("announce-names", ClientFrame::AnnounceNames { channel }),
        ("statistics", ClientFrame::Statistics { request }),
        ("resolve", ClientFrame::Resolve { request, name: "cf" }),
        ("release", ClientFrame::Release { request, consumer: 3, read: 200 }),
        ("admin", ClientFrame::Admin { request, command: "info" }),
    ]
}

fn broker_frames(records: &[u8]) -> Vec<(&'static str, BrokerFrame<'_>)> {
    let (request, consumer, producer, channel, alias) = (2, 3, 1, 0, 0);
    let welcome = Welcome {
        version: 1,
        features: 0,
        server_name: "ringcast".into(),
        session_token: Vec::new(),
        window_bytes: 1 << 20,
        max_body_bytes: 512 << 20,
        heartbeat_interval_ms: 5000,
        timeout_ms: 17_500,
        confirmation: Confirmation::Always,
        connection_id: 7,
        publisher_mark: 8,
        reconnect_timeout_ms: 0,
    };
    let of_session = Welcome {
        features: 1,
        session_token: TOKEN.into(),
        reconnect_timeout_ms: 60_000,
        ..welcome.clone()
    };
    let invite = ChannelInvite {
        channel,
        name: "quotes".into(),
        group: "239.255.72.22:7223".parse().unwrap(),
        interface: [127, 0, 0, 1].into(),
        stream_id: ID,
        token: 42,
        first_datagram: 10,
        first_sequence: 1000,
    };
    // Only the codec can make one.
    let Ok(BrokerFrame::Statistic { statistic, .. }) =
        BrokerFrame::read(0x8d, &vectors()["statistic"][4..])
    else {
        panic!("the vector is not a statistic");
    };
    assert_eq!(statistic.to_string(), r#"queue_messages{queue="orders"} 5"#);
    vec![
        ("welcome-session", BrokerFrame::Welcome(of_session)),
        ("welcome", BrokerFrame::Welcome(welcome)),
        ("heartbeat", BrokerFrame::Heartbeat),
        ("close", BrokerFrame::Close(Refusal::new(ErrorCode::SHUTTING_DOWN, "bye"))),
        ("done", BrokerFrame::Done { request }),
        (
            "failed",
            BrokerFrame::Failed {
                request,
                refusal: Refusal::new(ErrorCode::NO_SUCH_DESTINATION, "no"),
            },
        ),
        ("window", BrokerFrame::Window { bytes: 1 << 18 }),
        ("confirm", BrokerFrame::Confirm { producer, next_sequence: 8 }),
        (
            "refuse",
            BrokerFrame::Refuse {
                producer,
                sequence: 7,
                count: 2,
                refusal: Refusal::new(ErrorCode::STORE_FULL, "no"),
            },
        ),
        ("pause", BrokerFrame::Pause { producer, alias }),
        ("resume", BrokerFrame::Resume { producer, alias }),
        (
            "subscribed",
            BrokerFrame::Subscribed {
                request,
                prefetch: PREFETCH_UNCOUNTED,
                window_bytes: 2 << 20,
            },
        ),
        ("deliver", BrokerFrame::Deliver { consumer, records }),
        ("join", BrokerFrame::Join { consumer, invite }),
        ("snapshot-at", BrokerFrame::SnapshotAt { consumer, channel, sequence: 1000 }),
        ("end", BrokerFrame::End { consumer }),
        ("stream-end", BrokerFrame::StreamEnd { channel, next_sequence: 1000 }),
        ("answer", BrokerFrame::Answer { request, bytes: b"{}" }),
        (
            "cancel",
            BrokerFrame::Cancel {
                consumer: 3,
                refusal: Refusal::new(ErrorCode::NOT_AUTHORIZED, "no"),
            },
        ),
        ("statistic", BrokerFrame::Statistic { request, statistic }),
    ]
}

fn encoded(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    write(&mut out);
    out
}

#[test]
fn every_vector_on_the_page_matches_the_codec_both_ways() {
    let (vectors, records) = (vectors(), quote_records());
    let mut unchecked = vectors.clone();
    let mut vector = |name| {
        unchecked.remove(name);
        &vectors[name]
    };
    for (name, message, stamp) in messages() {
        let bytes = vector(name);
        assert_eq!(&message.envelope(stamp).to_vec(), bytes, "{name}");
        assert_eq!(
            Message::decode(bytes).unwrap().envelope(stamp),
            message.envelope(stamp),
            "{name}"
        );
    }
    for (name, record) in RECORDS {
        let bytes = vector(name);
        assert_eq!(&encoded(|out| record.write(out)), bytes, "{name}");
        assert_eq!(Record::read(&mut Reader::new(bytes)), Ok(record), "{name}");
    }
    for (name, frame) in client_frames(&records) {
        let bytes = vector(name);
        assert_eq!(&encoded(|out| frame.write(out)), bytes, "{name}");
        assert_eq!(ClientFrame::read(bytes[3], &bytes[4..]), Ok(frame), "{name}");
    }
    for (name, frame) in broker_frames(&records) {
        let bytes = vector(name);
        assert_eq!(&encoded(|out| frame.write(out)), bytes, "{name}");
        assert_eq!(BrokerFrame::read(bytes[3], &bytes[4..]), Ok(frame), "{name}");
    }
    assert_eq!(unchecked, BTreeMap::new());
}

#[test]
fn the_accessors_read_what_the_vectors_describe() {
    let vectors = vectors();
    let decode = |name| Message::decode(&vectors[name]).unwrap();
    let time = |offset| Some(SystemTime::UNIX_EPOCH + Duration::from_millis(TIMESTAMP + offset));

    let quote = decode("message-quote");
    assert_eq!(quote.id().unwrap().to_string(), "ID:0123456789abcdef:7");
    assert_eq!(
        (quote.delivery_mode(), quote.as_text(), quote.priority()),
        (DeliveryMode::Reliable, Some("1.25"), 4)
    );
    assert_eq!(
        (quote.timestamp(), quote.delivery_time(), quote.expiration()),
        (time(0), time(0), None)
    );

    let order = decode("message-headers");
    assert_eq!(
        (order.priority(), order.expiration(), order.delivery_time()),
        (9, time(60_000), time(1000))
    );
    assert_eq!((order.correlation_id(), order.message_type()), (Some("c-1"), Some("order")));
    assert_eq!(order.reply_to(), Destination::queue("replies").ok());
    assert_eq!(order.properties(), Ok(vec![("size".into(), Value::Int(100))]));

    assert_eq!(decode("message-null-text").as_text(), Some(""));
    assert_eq!(decode("message-marked").expiration(), None);
    let undelivered = decode("message-undelivered");
    assert_eq!(undelivered.undelivered_origin(), Destination::queue("q").ok());
    assert_eq!(undelivered.undelivered_reason(), Some("expired"));
    let mut compressed = decode("message-compressed");
    compressed.inflate().unwrap();
    assert_eq!(compressed.body(), b"abc".repeat(20));

    assert_eq!(decode("message-map").to_map(), Ok(vec![("bid".into(), Value::Double(1.25))]));
    assert_eq!(decode("message-stream").to_stream(), Ok(every_value()));
    let ranges: Result<Vec<_>, _> = AckRanges(&vectors["ack"][5..]).collect();
    assert_eq!(ranges, Ok(vec![0..5, 130..131]));
}

#[test]
fn a_reliable_quote_costs_24_bytes_above_its_body() {
    let stamp = Stamp {
        mode: DeliveryMode::Reliable,
        id: Some(MessageId::new(ID, 1 << 47)),
        timestamp_ms: Some(TIMESTAMP),
    };
    let bytes = Message::bytes(&[0; 64][..]).envelope(stamp).to_vec();
    assert_eq!(
        encoded(|out| Record::Message { alias: 16_383, bytes: &bytes }.write(out)).len(),
        64 + 24
    );
}

#[test]
fn the_page_lists_every_error_code_by_number_and_name() {
    for code in (0..=u16::MAX).map(ErrorCode::from_number).filter(|it| it.name() != "unknown") {
        assert!(PAGE.contains(&format!("| {} | `{}` |", code.number(), code.name())), "{code:?}");
    }
}
