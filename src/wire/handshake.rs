//! HELLO and WELCOME, by which the two sides agree on a version, features and limits.

use super::codec::{Malformed, Put, Reader};
use super::{FAULT_TOLERANT, MAGIC};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Hello<'a> {
    pub oldest_version: u16,
    pub newest_version: u16,
    pub features: u64,
    pub client_id: &'a str,
    pub user: &'a str,
    pub password: &'a str,
    /// The token of a session to resume; empty for a new one.
    pub session_token: &'a [u8],
}

impl std::fmt::Debug for Hello<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Hello").field("user", &self.user).finish_non_exhaustive()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Welcome {
    pub version: u16,
    pub features: u64,
    pub server_name: String,
    /// Names the session for a later resume; empty if it cannot be resumed.
    pub session_token: Vec<u8>,
    pub window_bytes: u32,
    pub max_body_bytes: u32,
    /// How long the client may stay silent before it sends a heartbeat; 0 for never.
    pub heartbeat_interval_ms: u32,
    /// How long a silence of the broker the client should bear; 0 for any.
    pub timeout_ms: u32,
    pub confirmation: Confirmation,
    /// The same for all of a session's connections. The names of its temporary destinations contain it.
    pub connection_id: u64,
    /// What the `Publisher` header holds on this connection's own messages.
    pub publisher_mark: u64,
    /// How long the session waits for its client's return. 0 without [`FAULT_TOLERANT`].
    pub reconnect_timeout_ms: u32,
}

/// Which NON_PERSISTENT sends the broker confirms.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Confirmation {
    Never = 0,
    Temporary = 1,
    Always = 2,
}

impl<'a> Hello<'a> {
    pub(super) fn read(fields: &mut Reader<'a>) -> Result<Self, Malformed> {
        if fields.array() != Ok(MAGIC) {
            return Err(Malformed("HELLO does not start with RCST"));
        }
        Ok(Self {
            oldest_version: fields.u16()?,
            newest_version: fields.u16()?,
            features: fields.varint()?,
            client_id: fields.text()?,
            user: fields.text()?,
            password: fields.text()?,
            session_token: fields.bytes()?,
        })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.put(&MAGIC);
        out.put_u16(self.oldest_version);
        out.put_u16(self.newest_version);
        out.put_varint(self.features);
        out.put_text(self.client_id);
        out.put_text(self.user);
        out.put_text(self.password);
        out.put_bytes(self.session_token);
    }
}

impl Welcome {
    pub(super) fn read(fields: &mut Reader<'_>) -> Result<Self, Malformed> {
        if fields.array() != Ok(MAGIC) {
            return Err(Malformed("WELCOME does not start with RCST"));
        }
        let (version, features) = (fields.u16()?, fields.varint()?);
        Ok(Self {
            version,
            features,
            server_name: fields.text()?.to_owned(),
            session_token: fields.bytes()?.to_owned(),
            window_bytes: fields.varint32()?,
            max_body_bytes: fields.varint32()?,
            heartbeat_interval_ms: fields.varint32()?,
            timeout_ms: fields.varint32()?,
            confirmation: match fields.u8()? {
                0 => Confirmation::Never,
                1 => Confirmation::Temporary,
                2 => Confirmation::Always,
                _ => return Err(Malformed("WELCOME has an unknown confirmation policy")),
            },
            connection_id: fields.u64()?,
            publisher_mark: fields.u64()?,
            reconnect_timeout_ms: if features & FAULT_TOLERANT == 0 {
                0
            } else {
                fields.varint32()?
            },
        })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.put(&MAGIC);
        out.put_u16(self.version);
        out.put_varint(self.features);
        out.put_text(&self.server_name);
        out.put_bytes(&self.session_token);
        out.put_varints([self.window_bytes, self.max_body_bytes]);
        out.put_varints([self.heartbeat_interval_ms, self.timeout_ms]);
        out.put_u8(self.confirmation as u8);
        out.put_u64(self.connection_id);
        out.put_u64(self.publisher_mark);
        if self.features & FAULT_TOLERANT != 0 {
            out.put_varint(self.reconnect_timeout_ms);
        }
    }
}

impl Confirmation {
    /// Whether a NON_PERSISTENT send to the destination called `name` is confirmed.
    #[inline]
    pub fn covers(self, name: &str) -> bool {
        match self {
            Self::Never => false,
            Self::Temporary => crate::destination::is_temporary(name),
            Self::Always => true,
        }
    }
}
