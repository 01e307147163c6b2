//! How commands print a message.

use std::io::{self, Write};

use serde_json::Value as Json;

use crate::Delivery;
use crate::message::json::{object, structured_body};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// The body and a newline. A map or stream body is shown as JSON.
    Line,
    Raw,
    Json,
}

impl Format {
    /// The format for stdout, with or without `--json`.
    pub fn printed(is_json: bool) -> Self {
        if is_json { Self::Json } else { Self::Line }
    }

    pub fn write(self, delivery: &Delivery<'_>, out: &mut impl Write) -> io::Result<()> {
        match (self, structured_body(delivery)) {
            (Self::Raw, _) => return out.write_all(delivery.body()),
            (Self::Line, None) => out.write_all(delivery.body())?,
            (Self::Line, Some(body)) => serde_json::to_writer(&mut *out, &body)?,
            (Self::Json, body) => {
                serde_json::to_writer(&mut *out, &delivery_object(delivery, body))?
            }
        }
        out.write_all(b"\n")
    }
}

fn delivery_object(delivery: &Delivery<'_>, structured_body: Option<Json>) -> Json {
    let mut object = object(delivery, structured_body);
    object["destination"] = delivery.destination().name().into();
    object["destination_kind"] = delivery.destination().kind().to_string().into();
    object["redelivered"] = delivery.is_redelivered().into();
    object["delivery_count"] = delivery.delivery_count().into();
    object["snapshot"] = delivery.is_snapshot().into();
    object
}
