//! Frames, records and messages: what is read is written and read again as the same.

use ringcast::config::Zone;
use ringcast::destination::Pattern;
use ringcast::message::RawMessage;
use ringcast::message::compression::deflate;
use ringcast::message::envelope::Envelope;
use ringcast::message::header::{Header, Schedule};
use ringcast::message::json::message_object;
use ringcast::routing::frames::{Frame as RouteFrame, Greeting, Level, Reach};
use ringcast::wire::codec::Reader;
use ringcast::wire::framing::{Deframer, HEADER_BYTES};
use ringcast::wire::joining::{Assembler, join_in_place};
use ringcast::wire::record::Record;
use ringcast::wire::{BrokerFrame, ClientFrame};
use ringcast::{Message, Refusal};

use crate::input::pieces;

type Frames = Vec<(u8, Vec<u8>)>;

pub fn check_frames(stream: &[u8], piece_bytes: u8) {
    let whole = deframe([stream]);
    assert_eq!(deframe(pieces(stream, piece_bytes)), whole, "the cuts change the frames");
    for (frame_type, payload) in &whole.0 {
        check_frame(*frame_type, payload);
    }
    // Once more without a length, which most mutations would break.
    if let Some((header, payload)) = stream.split_first_chunk::<HEADER_BYTES>() {
        check_frame(header[3], payload);
    }
}

fn deframe<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> (Frames, Result<bool, Refusal>) {
    let (mut deframer, mut frames) = (Deframer::default(), Vec::new());
    let outcome = pieces.into_iter().try_for_each(|piece| {
        deframer.feed(piece, |frame_type, payload| {
            frames.push((frame_type, payload.to_vec()));
            Ok(())
        })
    });
    (frames, outcome.map(|()| deframer.is_mid_frame()))
}

fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes);
    bytes
}

fn check_frame(frame_type: u8, payload: &[u8]) {
    if let Ok(frame) = ClientFrame::read(frame_type, payload) {
        let bytes = written(|out| frame.write(out));
        assert_eq!(ClientFrame::read(bytes[3], &bytes[HEADER_BYTES..]).as_ref(), Ok(&frame));
        if let ClientFrame::Publish(publish) = frame {
            check_records(publish.records);
        }
    }
    if let Ok(frame) = BrokerFrame::read(frame_type, payload) {
        let bytes = written(|out| frame.write(out));
        assert_eq!(BrokerFrame::read(bytes[3], &bytes[HEADER_BYTES..]), Ok(frame));
    }
    if let Ok(Some(frame)) = RouteFrame::read(frame_type, payload) {
        let bytes = written(|out| frame.write(out));
        assert_eq!(RouteFrame::read(bytes[3], &bytes[HEADER_BYTES..]), Ok(Some(frame)));
    }
}

pub fn check_records(records: &[u8]) {
    let (mut reader, mut assembler) = (Reader::new(records), Assembler::default());
    let mut moved = records.to_vec();
    let mut joined = join_in_place(&mut moved, 0);
    assert!(joined.is_some() || moved == records);
    while let Ok(record) = Record::read(&mut reader) {
        if record != Record::Unknown {
            let bytes = written(|out| record.write(out));
            let mut again = Reader::new(&bytes);
            assert_eq!((Record::read(&mut again), again.is_empty()), (Ok(record), true));
        }
        if let Record::Part(part) = record
            && let Ok(Some(message)) = assembler.push(part)
        {
            assert!(message.len() == part.total as usize && message.ends_with(part.bytes));
            if let Some(joined) = joined.take() {
                let end = records.len() - reader.rest().len();
                assert_eq!((&moved[joined.message], joined.end), (&message[..], end));
            }
        }
    }
    assert_eq!(joined, None, "only joining in place has found a message");
}

pub fn check_message(bytes: &[u8]) {
    let Ok(envelope) = Envelope::read(bytes) else { return };
    let again = envelope.to_vec();
    assert_eq!((Envelope::read(&again), again.len()), (Ok(envelope), envelope.length()));

    let mut message = Message::decode(bytes).unwrap();
    assert_eq!(Schedule::read(envelope.headers).priority, message.priority());
    let json = message_object(&message);
    assert_eq!(json.to_string().parse::<serde_json::Value>().unwrap(), json);
    check_properties(&message, &envelope);

    let stored = message.clone();
    if message.inflate().is_err() {
        return assert_eq!(message, stored, "a failed inflation has changed the message");
    }
    check_body(&message);
    if stored.is_deflated()
        && let Some(deflated) = deflate(message.body())
    {
        let mut again =
            Message::bytes(deflated.body).with_header(Header::Compression, &deflated.field);
        again.inflate().unwrap();
        assert_eq!(again.body(), message.body());
    }
}

/// The broker skips through properties, and the client decodes them. Both must see the same ones.
fn check_properties(message: &Message<'_>, envelope: &Envelope<'_>) {
    let Ok(properties) = message.properties() else { return };
    let headers = [Header::Properties, Header::ProviderProperties];
    let skipped = headers.into_iter().flat_map(|header| envelope.entries(header));
    assert!(skipped.map(|(name, _)| name).eq(properties.iter().map(|(name, _)| name.as_bytes())));
    for (name, _) in &properties {
        assert_eq!(message.property(name).unwrap().is_some(), envelope.property(name).is_some());
    }
}

/// Values are compared as text, since NaN equals nothing.
fn check_body(message: &Message<'_>) {
    if let Ok(entries) = message.to_map()
        && let Ok(again) = Message::map(entries.clone())
    {
        assert_eq!(format!("{:?}", again.to_map().unwrap()), format!("{entries:?}"));
    } else if let Ok(values) = message.to_stream()
        && let Ok(again) = Message::stream(values.clone())
    {
        assert_eq!(format!("{:?}", again.to_stream().unwrap()), format!("{values:?}"));
    }
}

/// The route protocol has no test vectors.
pub fn route_frames() -> Vec<u8> {
    let reach = Reach { servers: [("A".into(), 7)].into(), secrets: ["s.>".into()].into() };
    let zone = Zone { name: "z".into(), is_one_hop: true };
    let frames = [
        RouteFrame::Reach(reach.clone()),
        RouteFrame::Greeting(Greeting {
            name: "A".into(),
            instance: 7,
            zone,
            timeout_ms: 9,
            reach,
        }),
        RouteFrame::Interest(Pattern::new("a.*").unwrap(), Level::Durable),
        RouteFrame::Grant { stream: 1, bytes: 70_000, settled: 3 },
    ];
    written(|out| frames.iter().for_each(|frame| frame.write(out)))
}
