//! What this version makes of a later one's bytes, as "How the protocol grows" promises it.

use std::net::TcpListener;
use std::thread;

use ringcast::message::RawMessage;
use ringcast::message::envelope::Stamp;
use ringcast::wire::codec::Reader;
use ringcast::wire::record::Record;
use ringcast::wire::{BrokerFrame, ClientFrame, VERSION};
use ringcast::{Connection, DeliveryMode, Destination, ErrorCode, Message, Subscription};

use crate::script::{PATIENCE, Script, converse};
use crate::vectors::vectors;

const LATER_FIELD: &[u8] = &[0xff, 1, 2];

#[test]
fn a_field_appended_to_a_frame_is_ignored() {
    let open_ended =
        ["publish", "ack", "reject", "commit", "commit-tags", "numbered-commit", "deliver"];
    for (name, bytes) in vectors() {
        if name.starts_with("message-") || name.starts_with("record-") || open_ended.contains(&name)
        {
            continue;
        }
        let (frame_type, payload) = (bytes[3], &bytes[4..]);
        let longer = [payload, LATER_FIELD].concat();
        if let Ok(frame) = ClientFrame::read(frame_type, payload) {
            assert_eq!(ClientFrame::read(frame_type, &longer), Ok(frame), "{name}");
        } else {
            let frame = BrokerFrame::read(frame_type, payload).unwrap();
            assert_eq!(BrokerFrame::read(frame_type, &longer), Ok(frame), "{name}");
        }
    }
}

#[test]
fn a_field_appended_to_a_note_is_ignored() {
    for (name, bytes) in vectors() {
        if name.starts_with("record-") && !["record-message", "record-part"].contains(&name) {
            let mut longer = [&bytes, LATER_FIELD].concat();
            longer[2] += LATER_FIELD.len() as u8;
            let (mut reader, note) = (Reader::new(&longer), Record::read(&mut Reader::new(&bytes)));
            assert_eq!(Record::read(&mut reader), Ok(note.unwrap()), "{name}");
            assert!(reader.is_empty(), "{name}");
        }
    }
}

#[test]
fn unknown_flags_of_a_publish_are_ignored_and_an_unknown_frame_is_not() {
    let bytes = &vectors()["publish"];
    let mut flagged = bytes[4..].to_vec();
    flagged[1] |= 0xfe;
    let plain = ClientFrame::read(bytes[3], &bytes[4..]).unwrap();
    assert_eq!(ClientFrame::read(bytes[3], &flagged), Ok(plain));
    assert!(ClientFrame::read(0x7e, &[]).is_err() && BrokerFrame::read(0xfe, &[]).is_err());
}

#[test]
fn a_client_skips_an_unknown_note_and_sends_unknown_headers_on() {
    let broker = |script: &mut Script| {
        let consumer = script.grant(1 << 20, |_| ());
        script.send(BrokerFrame::Deliver { consumer, records: &[0, 0xee, 2, 1, 2] });
        script.deliver(consumer, &Message::decode(&vectors()["message-later-headers"]).unwrap());
        let (_, forwarded) = script.published();
        let headers = forwarded.envelope(Stamp::default()).headers;
        assert_eq!(headers, [1, 1, 9, 6, 1, b't', 0x0a, 1, 0xaa, 0x41, 0]);
    };
    converse(broker, |connection| {
        let mut consumer = connection.subscribe(Subscription::queue("q").unwrap()).unwrap();
        let delivery = consumer.receive(PATIENCE).unwrap().unwrap().into_delivery().unwrap();
        let mut producer = connection.producer(DeliveryMode::Reliable).unwrap();
        producer.set_priority(9).unwrap();
        let message = delivery.into_message().with_message_type("t");
        producer.send(&Destination::queue("q").unwrap(), &message).unwrap();
    });
}

#[test]
fn a_client_refuses_a_version_that_it_did_not_offer() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = listener.local_addr().unwrap().to_string();
    let broker = thread::spawn(move || Script::accept(&listener).greet(VERSION + 1));
    assert_eq!(Connection::connect(url).unwrap_err().code(), Some(ErrorCode::UNSUPPORTED_VERSION));
    broker.join().unwrap();
}
