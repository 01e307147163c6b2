//! Reads the head of a queue, as a browser on a connection within the process. Of a long message
//! it keeps only the start.

use std::time::Duration;

use serde_json::{Value as Json, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::timeout;

use crate::destination::DestinationKind;
use crate::message::envelope::Envelope;
use crate::message::header::{self, Header};
use crate::message::{BodyKind, Message, RawMessage, json::message_object};
use crate::wire::codec::Reader;
use crate::wire::framing::Deframer;
use crate::wire::record::{MAX_WHOLE_BYTES, Record};
use crate::wire::{BrokerFrame, ClientFrame, ErrorCode, Hello, Refusal, Subscribe, VERSION};

pub const DEFAULT_MESSAGES: usize = 100;
pub const MAX_MESSAGES: usize = 1000;
/// What is shown of a text or bytes body.
const MAX_BODY_BYTES: usize = 4096;
/// The answer ends once its messages, as JSON, take this much.
const MAX_ANSWER_BYTES: usize = 4 << 20;
/// The credit in bytes, which is all that one request makes the broker copy.
const MAX_READ_BYTES: u32 = 16 << 20;
const TIME: Duration = Duration::from_secs(5);
const CONSUMER: u32 = 0;

#[derive(Debug, Default)]
struct Browser {
    limit: usize,
    rows: Vec<Json>,
    answer_bytes: usize,
    read_bytes: usize,
    is_complete: bool,
    /// Whether something came that the answer has no room for.
    is_full: bool,
    out: Vec<u8>,
}

pub async fn read(
    mut stream: UnixStream,
    queue: &str,
    selector: &str,
    limit: usize,
) -> Result<Json, Refusal> {
    let mut browser = Browser { limit, ..Browser::default() };
    let hello = Hello { oldest_version: VERSION, newest_version: VERSION, ..Hello::default() };
    ClientFrame::Hello(hello).write(&mut browser.out);
    let plain = Subscribe::new(DestinationKind::Queue, queue);
    let subscribe =
        Subscribe { consumer: CONSUMER, no_acknowledge: true, browses: true, selector, ..plain };
    // When the time is up, the answer is what has come so far.
    let outcome = timeout(TIME, browser.converse(&mut stream, subscribe)).await.unwrap_or(Ok(()));
    let mut farewell = Vec::new();
    ClientFrame::Close(Refusal::new(ErrorCode::CLOSED, "")).write(&mut farewell);
    // The broker drops the browser without it too.
    let _ = stream.try_write(&farewell);
    outcome.map(|()| json!({ "is_complete": browser.is_complete, "rows": browser.rows }))
}

impl Browser {
    async fn converse(
        &mut self,
        stream: &mut UnixStream,
        subscribe: Subscribe<'_>,
    ) -> Result<(), Refusal> {
        let lost = |error| Refusal::new(ErrorCode::CONNECTION_LOST, error);
        let (mut deframer, mut buffer) = (Deframer::default(), vec![0; MAX_WHOLE_BYTES]);
        while !self.is_complete && !self.is_full && self.read_bytes < MAX_READ_BYTES as usize {
            stream.write_all(&std::mem::take(&mut self.out)).await.map_err(lost)?;
            let length = match stream.read(&mut buffer).await.map_err(lost)? {
                0 => return Err(lost(std::io::ErrorKind::UnexpectedEof.into())),
                length => length,
            };
            deframer.feed(&buffer[..length], |frame_type, payload| {
                self.handle(BrokerFrame::read(frame_type, payload)?, subscribe)
            })?;
        }
        Ok(())
    }

    fn handle(&mut self, frame: BrokerFrame<'_>, subscribe: Subscribe<'_>) -> Result<(), Refusal> {
        match frame {
            BrokerFrame::Welcome(_) => ClientFrame::Subscribe(subscribe).write(&mut self.out),
            BrokerFrame::Subscribed { .. } => {
                // One more than is shown tells whether there are more.
                let (messages, bytes) = (self.limit as u32 + 1, MAX_READ_BYTES);
                ClientFrame::Credit { consumer: CONSUMER, messages, bytes }.write(&mut self.out);
            }
            BrokerFrame::Deliver { records, .. } => {
                self.read_bytes += records.len();
                let mut records = Reader::new(records);
                while !records.is_empty() {
                    match Record::read(&mut records)? {
                        Record::Message { bytes, .. } => self.add(bytes, bytes.len()),
                        Record::Part(part) if part.offset == 0 => {
                            self.add(part.bytes, part.total as usize)
                        }
                        _ => {}
                    }
                }
            }
            BrokerFrame::End { .. } => self.is_complete = !self.is_full,
            BrokerFrame::Failed { refusal, .. } | BrokerFrame::Close(refusal) => {
                return Err(refusal);
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, start: &[u8], length: usize) {
        self.is_full |= self.rows.len() == self.limit || self.answer_bytes >= MAX_ANSWER_BYTES;
        if !self.is_full {
            // Only a message whose headers run past its first part cannot be previewed.
            let mut row = preview(start, start.len() == length)
                .unwrap_or(json!({ "body": null, "body_is_cut": true }));
            row["bytes"] = length.into();
            self.answer_bytes += row.to_string().len();
            self.rows.push(row);
        }
    }
}

/// The message that `start` begins, with as much of its body as is cheap to show.
fn preview(start: &[u8], is_whole: bool) -> Option<Json> {
    let envelope = Envelope::read(start).ok()?;
    let plain_bytes = header::find(envelope.headers, Header::Compression)
        .map(|field| Reader::new(field.get(1..).unwrap_or_default()).varint().unwrap_or(0));
    let is_structured = matches!(envelope.body_kind, BodyKind::Map | BodyKind::Stream);
    let is_shown = match plain_bytes {
        Some(plain_bytes) => is_whole && plain_bytes <= MAX_WHOLE_BYTES as u64,
        None => is_whole || !is_structured,
    };
    let mut body = if is_shown { envelope.body } else { &[] };
    // The end of the first part may fall within a character.
    if let (false, Err(error)) = (is_whole, str::from_utf8(body))
        && error.error_len().is_none()
    {
        body = &body[..error.valid_up_to()];
    }
    let kept = &start[..start.len() - envelope.body.len() + body.len()];
    let mut row = message_object(&Message::decode(kept).ok()?);
    let mut is_cut = !is_whole || !is_shown;
    match &mut row["body"] {
        body if !is_shown => *body = Json::Null,
        Json::String(text) if text.len() > MAX_BODY_BYTES => {
            let end = (0..=MAX_BODY_BYTES).rfind(|&end| text.is_char_boundary(end));
            text.truncate(end.unwrap_or(0));
            is_cut = true;
        }
        _ => {}
    }
    row["body_is_cut"] = is_cut.into();
    Some(row)
}
