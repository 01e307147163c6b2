//! SUBSCRIBE, which has the most fields of any frame.

use super::codec::{Malformed, Put, Reader};
use super::record::{read_kind, write_kind};
use crate::destination::DestinationKind;

const NO_ACKNOWLEDGE: u8 = 1;
const ACCEPTS_MULTICAST: u8 = 2;
const SHARED: u8 = 4;
const NO_LOCAL: u8 = 8;
const BROWSES: u8 = 16;
const WANTS_SNAPSHOT: u8 = 32;
const TRANSIENT: u8 = 64;
const LEASED: u8 = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Subscribe<'a> {
    pub request: u32,
    pub consumer: u32,
    pub kind: DestinationKind,
    pub pattern: &'a str,
    pub no_acknowledge: bool,
    pub accepts_multicast: bool,
    /// 0 takes the destination's.
    pub prefetch: u32,
    /// The name of a durable or shared subscription; empty for a plain one.
    pub name: &'a str,
    pub is_shared: bool,
    /// Whether a shared subscription ends with its last consumer.
    pub is_transient: bool,
    /// Whether a named subscription is the session's own, and ends with its consumer or its session.
    pub is_leased: bool,
    /// Whether the connection's own messages are left out.
    pub no_local: bool,
    /// Whether this reads a queue without taking from it.
    pub browses: bool,
    pub wants_snapshot: bool,
    /// Empty for none.
    pub selector: &'a str,
}

impl<'a> Subscribe<'a> {
    /// A plain subscription that acknowledges, as request 0 for consumer 0.
    pub fn new(kind: DestinationKind, pattern: &'a str) -> Self {
        Self {
            request: 0,
            consumer: 0,
            kind,
            pattern,
            no_acknowledge: false,
            accepts_multicast: false,
            prefetch: 0,
            name: "",
            is_shared: false,
            is_transient: false,
            is_leased: false,
            no_local: false,
            browses: false,
            wants_snapshot: false,
            selector: "",
        }
    }

    pub(super) fn read(fields: &mut Reader<'a>) -> Result<Self, Malformed> {
        let (request, consumer) = (fields.varint32()?, fields.varint32()?);
        let (kind, pattern, flags) = (read_kind(fields)?, fields.text()?, fields.u8()?);
        Ok(Self {
            request,
            consumer,
            kind,
            pattern,
            no_acknowledge: flags & NO_ACKNOWLEDGE != 0,
            accepts_multicast: flags & ACCEPTS_MULTICAST != 0,
            is_shared: flags & SHARED != 0,
            is_transient: flags & TRANSIENT != 0,
            is_leased: flags & LEASED != 0,
            no_local: flags & NO_LOCAL != 0,
            browses: flags & BROWSES != 0,
            wants_snapshot: flags & WANTS_SNAPSHOT != 0,
            prefetch: fields.varint32()?,
            name: fields.text()?,
            selector: fields.text()?,
        })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.put_varints([self.request, self.consumer]);
        write_kind(out, self.kind);
        out.put_text(self.pattern);
        let flag = |set, flag| if set { flag } else { 0 };
        out.put_u8(
            flag(self.no_acknowledge, NO_ACKNOWLEDGE)
                | flag(self.accepts_multicast, ACCEPTS_MULTICAST)
                | flag(self.is_shared, SHARED)
                | flag(self.is_transient, TRANSIENT)
                | flag(self.is_leased, LEASED)
                | flag(self.no_local, NO_LOCAL)
                | flag(self.browses, BROWSES)
                | flag(self.wants_snapshot, WANTS_SNAPSHOT),
        );
        out.put_varint(self.prefetch);
        out.put_text(self.name);
        out.put_text(self.selector);
    }
}
