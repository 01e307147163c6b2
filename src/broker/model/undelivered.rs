//! `$sys.undelivered`, and what it adds to a message.

use super::content::envelope_of;
use super::headers::{copy_properties, imposed_expiration, merge};
use super::reason::Reason;
use crate::destination::{Destination, DestinationKind, UNDELIVERED};
use crate::message::envelope::Envelope;
use crate::message::header::Header;
use crate::message::property::{ORIGIN, ORIGIN_KIND, REASON};
use crate::message::value::write_entry;

pub fn queue() -> Destination {
    Destination::queue(UNDELIVERED).expect("the name is valid")
}

/// `message` as `$sys.undelivered` keeps it: with its origin and the reason, and until `expires_ms`.
pub fn stamp(
    message: &[u8],
    origin: &Destination,
    reason: Reason,
    expires_ms: Option<u64>,
) -> Vec<u8> {
    let (message, mut properties, mut headers) = (envelope_of(message), Vec::new(), Vec::new());
    copy_properties(&message, &[ORIGIN, ORIGIN_KIND, REASON], &mut properties);
    write_entry(&mut properties, ORIGIN, &origin.name().into());
    write_entry(&mut properties, ORIGIN_KIND, &origin.kind().to_string().into());
    write_entry(&mut properties, REASON, &reason.name().into());
    let imposed = expires_ms.map(imposed_expiration);
    let changes = [
        (Header::Expiration, imposed.as_ref().map_or(&[][..], |field| field)),
        (Header::DeliveryTime, &[]),
        (Header::ProviderProperties, &properties),
    ];
    merge(message.headers, &changes, &mut headers);
    Envelope { headers: &headers, ..message }.to_vec()
}

/// Where a message in `$sys.undelivered` was sent to.
pub fn origin_of(message: &[u8]) -> Option<Destination> {
    let message = envelope_of(message);
    let is_topic = message.property(ORIGIN_KIND)?.as_text()? == "topic";
    let kind = if is_topic { DestinationKind::Topic } else { DestinationKind::Queue };
    Destination::new(kind, message.property(ORIGIN)?.as_text()?).ok()
}
