//! The few changes that the broker makes to a message: what a destination's properties add, and
//! what only the broker may say. Most messages need none, and are never encoded again.

use bytes::Bytes;

use crate::broker::buffers::copier::Copier;
use crate::broker::buffers::memory::Charge;
use crate::broker::context::Context;
use crate::broker::model::content::{Content, envelope_of};
use crate::broker::model::denial::Denial;
use crate::broker::model::headers::{copy_properties, imposed_expiration, is_among, merge};
use crate::broker::model::identity::Identity;
use crate::config::{Policy, SenderName};
use crate::message::envelope::{Envelope, MAX_HEADER_BYTES, MessageId};
use crate::message::header::Header;
use crate::message::property::{BROKERS_OWN, DISABLE_SENDER, SENDER};
use crate::message::value::{Value, write_entry};
use crate::random::random_u64;
use crate::wire::record::MAX_WHOLE_BYTES;

const SLAB_BYTES: usize = 32 * 1024;

/// Keeps its buffers from one message to the next.
#[derive(Debug, Default)]
pub struct Stamper {
    properties: Vec<u8>,
    headers: Vec<u8>,
    message: Vec<u8>,
    copier: Copier,
    /// The last id that it has given.
    last_id: Option<MessageId>,
}

impl Stamper {
    /// The message as a destination with `policy` takes it, unless that is as it was sent.
    /// `is_marked` says that a subscriber must be able to tell its publisher.
    #[inline]
    pub fn stamp(
        &mut self,
        content: Content<'_>,
        policy: &Policy,
        publisher: &Identity,
        is_marked: bool,
        context: &Context,
    ) -> Result<Option<Bytes>, Denial> {
        let is_imposed_on =
            is_marked || policy.expiration.is_some() || policy.sender_name != SenderName::Off;
        if !is_imposed_on && !content.has_headers() {
            return Ok(None);
        }
        let message = envelope_of(content.bytes());
        if message.headers.len() > MAX_HEADER_BYTES {
            Err(Denial::HeadersTooLarge)
        } else if !publisher.is_privileged && (is_imposed_on || is_forged(&message)) {
            self.rewrite(&message, policy, publisher, is_marked, context).map(Some)
        } else {
            Ok(None)
        }
    }

    /// The message with an id, unless it has one. A route's peer knows a resend by that.
    pub fn identify(&mut self, message: &[u8]) -> Option<Bytes> {
        let mut message = Some(envelope_of(message)).filter(|it| it.stamp.id.is_none())?;
        let next = |last: MessageId| MessageId::new(last.producer(), last.sequence() + 1);
        self.last_id = Some(self.last_id.map_or_else(|| MessageId::new(random_u64(), 0), next));
        message.stamp.id = self.last_id;
        Some(message.to_vec().into())
    }

    fn rewrite(
        &mut self,
        message: &Envelope<'_>,
        policy: &Policy,
        publisher: &Identity,
        is_marked: bool,
        context: &Context,
    ) -> Result<Bytes, Denial> {
        self.properties.clear();
        let unwanted = if publisher.is_transport { &[SENDER][..] } else { &BROKERS_OWN };
        copy_properties(message, unwanted, &mut self.properties);
        if policy.sender_name == SenderName::Enforced
            || (policy.sender_name == SenderName::On && !message.has_flag(DISABLE_SENDER))
        {
            write_entry(&mut self.properties, SENDER, &Value::from(&*publisher.user));
        }
        let imposed = policy.expires_ms(context.now_ms).map(imposed_expiration);
        let expiration = match (policy.expiration, &imposed) {
            (None, _) => message.header(Header::Expiration).unwrap_or_default(),
            (Some(_never), None) => &[],
            (_, Some(imposed)) => imposed.as_slice(),
        };
        let mark = publisher.mark.to_le_bytes();
        let changes = [
            (Header::Expiration, expiration),
            (Header::Publisher, if is_marked { &mark } else { &[] }),
            (Header::ProviderProperties, &self.properties),
        ];
        self.headers.clear();
        merge(message.headers, &changes, &mut self.headers);
        let stamped = Envelope { headers: &self.headers, ..*message };
        if stamped.length() > MAX_WHOLE_BYTES {
            let mut charge = Charge::new(&context.memory);
            // The original is about to go, and was let in with this much room.
            let fits =
                charge.grow(stamped.length() as u64, context.headroom() + message.length() as u64);
            return fits.then(|| charge.attach(stamped.to_vec())).ok_or(Denial::OutOfMemory);
        }
        self.message.clear();
        stamped.write(&mut self.message);
        Ok(self.copier.keep(Content::Short(&self.message), SLAB_BYTES))
    }
}

fn is_forged(message: &Envelope<'_>) -> bool {
    message.header(Header::Publisher).is_some()
        || message.entries(Header::ProviderProperties).any(|(name, _)| is_among(name, &BROKERS_OWN))
}
