//! Reads the head of a queue, as a browser on a connection within the process. Of a long message
//! it keeps only the start.

use std::time::Duration;

use serde_json::{Value as Json, json};
use tokio::time::timeout;

use crate::destination::DestinationKind;
use crate::local::Client;
use crate::message::envelope::Envelope;
use crate::message::header::{self, Header};
use crate::message::{BodyKind, Message, RawMessage, json::message_object};
use crate::runtime::Remote;
use crate::wire::codec::Reader;
use crate::wire::record::{MAX_WHOLE_BYTES, Record};
use crate::wire::{BrokerFrame, ClientFrame, Refusal, Subscribe};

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

/// The first messages of a queue.
#[derive(Debug)]
pub struct Head {
    pub rows: Vec<Json>,
    /// Whether the queue has no more.
    pub is_complete: bool,
}

/// With the rights of `user`.
pub async fn read(
    remote: &Remote,
    user: &str,
    (queue, selector): (&str, &str),
    limit: usize,
) -> Result<Head, Refusal> {
    let mut client = Client::connect(remote, user).await?;
    let (mut browser, mut output) = (Browser { limit, ..Browser::default() }, Vec::new());
    let plain = Subscribe::new(DestinationKind::Queue, queue);
    let subscribe =
        Subscribe { consumer: CONSUMER, no_acknowledge: true, browses: true, selector, ..plain };
    ClientFrame::Subscribe(subscribe).write(&mut output);
    let conversation = async {
        while browser.wants_more() {
            output.append(&mut browser.out);
            client.exchange(&mut output, |frame| browser.handle(frame)).await?;
        }
        Ok(())
    };
    // When the time is up, the answer is what has come so far.
    let outcome = timeout(TIME, conversation).await.unwrap_or(Ok(()));
    client.close(output).await;
    outcome.map(|()| Head { rows: browser.rows, is_complete: browser.is_complete })
}

impl Browser {
    fn wants_more(&self) -> bool {
        !self.is_complete && !self.is_full && self.read_bytes < MAX_READ_BYTES as usize
    }

    fn handle(&mut self, frame: BrokerFrame<'_>) -> Result<(), Refusal> {
        match frame {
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
            BrokerFrame::Failed { refusal, .. } | BrokerFrame::Cancel { refusal, .. } => {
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
