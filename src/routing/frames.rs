//! The frames that only routes have. Both ends send each of them.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::Zone;
use crate::destination::Pattern;
use crate::wire::codec::{Malformed, Put, Reader};
use crate::wire::refusals::over_limit;
use crate::wire::{ErrorCode, Refusal, framing};

const GREETING: u8 = 0x40;
const REACH: u8 = 0x41;
const INTEREST: u8 = 0x42;
const INTEREST_END: u8 = 0x43;
const BATCH: u8 = 0x44;
const GRANT: u8 = 0x45;
const STREAM_END: u8 = 0x46;

const VERSION: u16 = 1;
/// The most servers whose messages can reach each other. Their names fill half a frame at most.
pub const MAX_SERVERS: usize = 400;
const MAX_NAME_BYTES: usize = 256;
/// Past this, a server says that all its topics are secure.
const MAX_SECRET_BYTES: usize = 100_000;
/// The stream of the topic messages that are not PERSISTENT. All others are acknowledged.
pub const LIVE_STREAM: u32 = 0;
/// The byte credit with which each stream starts.
pub const STREAM_WINDOW_BYTES: u32 = 2 << 20;
/// What a sender has on its way for all its routed queues together, since the receiver holds all of
/// it while those queues cannot take it.
pub const QUEUES_WINDOW_BYTES: usize = 128 << 20;
/// What a receiver needs for a message that waits, beyond its bytes.
pub const WAITING_OVERHEAD_BYTES: usize = 128;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Frame<'a> {
    Greeting(Greeting),
    Reach(Reach),
    Interest(Pattern, Level),
    /// Any pattern that has not been named on this connection is not wanted.
    InterestEnd,
    Batch {
        stream: u32,
        records: &'a [u8],
    },
    /// More byte credit, and how many more of the stream's messages are safely over.
    Grant {
        stream: u32,
        bytes: u32,
        settled: u32,
    },
    StreamEnd(u32),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Greeting {
    pub name: String,
    /// Random for each run of a broker.
    pub instance: u64,
    pub zone: Zone,
    /// The silence after which it gives up; 0 for none.
    pub timeout_ms: u32,
    pub reach: Reach,
}

/// Whose messages come from a server.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reach {
    /// Its own name and those behind it, each with its instance.
    pub servers: BTreeMap<String, u64>,
    /// The patterns of the topics that are secure at any of them.
    pub secrets: BTreeSet<String>,
}

/// How much a server wants a pattern's messages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    #[default]
    None = 0,
    Live = 1,
    /// Even those that are sent while the route is down.
    Durable = 2,
}

impl<'a> Frame<'a> {
    /// `None` for a frame of the native protocol.
    pub fn read(frame_type: u8, payload: &'a [u8]) -> Result<Option<Self>, Refusal> {
        let fields = &mut Reader::new(payload);
        Ok(Some(match frame_type {
            BATCH => Self::Batch { stream: fields.varint32()?, records: fields.take_rest() },
            GRANT => Self::Grant {
                stream: fields.varint32()?,
                bytes: fields.varint32()?,
                settled: fields.varint32()?,
            },
            GREETING => Self::Greeting(Greeting::read(fields)?),
            REACH => Self::Reach(Reach::read(fields)?),
            INTEREST => {
                let levels = [Level::None, Level::Live, Level::Durable];
                let level = levels.get(usize::from(fields.u8()?));
                let level = *level.ok_or(Malformed("an interest is of an unknown level"))?;
                Self::Interest(Pattern::new(fields.text()?)?, level)
            }
            INTEREST_END => Self::InterestEnd,
            STREAM_END => Self::StreamEnd(fields.varint32()?),
            _ => return Ok(None),
        }))
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let frame_type = match self {
            Self::Greeting(_) => GREETING,
            Self::Reach(_) => REACH,
            Self::Interest(..) => INTEREST,
            Self::InterestEnd => INTEREST_END,
            Self::Batch { .. } => BATCH,
            Self::Grant { .. } => GRANT,
            Self::StreamEnd(_) => STREAM_END,
        };
        let start = framing::start(out, frame_type);
        match *self {
            Self::Greeting(ref greeting) => greeting.write(out),
            Self::Reach(ref reach) => reach.write(out),
            Self::Interest(ref pattern, level) => {
                out.put_u8(level as u8);
                out.put_text(pattern.as_str());
            }
            Self::InterestEnd => {}
            Self::Batch { stream, records } => {
                out.put_varint(stream);
                out.put(records);
            }
            Self::Grant { stream, bytes, settled } => out.put_varints([stream, bytes, settled]),
            Self::StreamEnd(stream) => out.put_varint(stream),
        }
        framing::finish(out, start);
    }
}

impl Greeting {
    fn read(fields: &mut Reader<'_>) -> Result<Self, Refusal> {
        let (oldest, newest) = (fields.u16()?, fields.u16()?);
        if !(oldest..=newest).contains(&VERSION) {
            let reason = format!(
                "one broker speaks route versions {oldest} to {newest}, and the other {VERSION}"
            );
            return Err(Refusal::new(ErrorCode::UNSUPPORTED_VERSION, reason));
        }
        Ok(Self {
            name: read_name(fields)?,
            instance: fields.u64()?,
            zone: Zone { name: read_name(fields)?, is_one_hop: fields.u8()? != 0 },
            timeout_ms: fields.varint32()?,
            reach: Reach::read(fields)?,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_u16(VERSION);
        out.put_u16(VERSION);
        out.put_text(&self.name);
        out.put_u64(self.instance);
        out.put_text(&self.zone.name);
        out.put_u8(self.zone.is_one_hop.into());
        out.put_varint(self.timeout_ms);
        self.reach.write(out);
    }
}

impl Reach {
    fn read(fields: &mut Reader<'_>) -> Result<Self, Refusal> {
        let (mut reach, servers) = (Self::default(), fields.varint32()?);
        if servers as usize > MAX_SERVERS {
            return Err(too_many_servers());
        }
        for _ in 0..servers {
            reach.servers.insert(read_name(fields)?, fields.u64()?);
        }
        for _ in 0..fields.varint32()? {
            reach.secrets.insert(Pattern::new(fields.text()?)?.to_string());
        }
        Ok(reach)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_varint(self.servers.len().min(MAX_SERVERS) as u64);
        for (name, &instance) in self.servers.iter().take(MAX_SERVERS) {
            out.put_text(name);
            out.put_u64(instance);
        }
        if self.secrets.iter().map(|pattern| pattern.len() + 2).sum::<usize>() > MAX_SECRET_BYTES {
            out.put_varint(1u32);
            return out.put_text(">");
        }
        out.put_varint(self.secrets.len() as u64);
        self.secrets.iter().for_each(|pattern| out.put_text(pattern));
    }
}

pub fn too_many_servers() -> Refusal {
    over_limit(format_args!("routes can join at most {MAX_SERVERS} servers"))
}

fn read_name(fields: &mut Reader<'_>) -> Result<String, Malformed> {
    let name = fields.text()?;
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(Malformed("the name of a server or zone is empty, too long or not printable"));
    }
    Ok(name.into())
}

/// Appends a frame as it came.
pub fn copy(frame_type: u8, payload: &[u8], out: &mut Vec<u8>) {
    let start = framing::start(out, frame_type);
    out.put(payload);
    framing::finish(out, start);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_frame_is_read_as_written_and_no_shorter_one_is() {
        let reach = Reach { servers: [("A".into(), 7)].into(), secrets: ["s.>".into()].into() };
        let zone = Zone { name: "z".into(), is_one_hop: true };
        let greeting =
            Greeting { name: "A".into(), instance: 7, zone, timeout_ms: 900, reach: reach.clone() };
        for frame in [
            Frame::Greeting(greeting),
            Frame::Reach(reach),
            Frame::Interest(Pattern::new("a.*").unwrap(), Level::Durable),
            Frame::InterestEnd,
            Frame::Batch { stream: 300, records: &[] },
            Frame::Grant { stream: 1, bytes: 70_000, settled: 3 },
            Frame::StreamEnd(2),
        ] {
            let mut bytes = Vec::new();
            frame.write(&mut bytes);
            assert_eq!(Frame::read(bytes[3], &bytes[4..]), Ok(Some(frame)));
            assert!((4..bytes.len()).all(|end| Frame::read(bytes[3], &bytes[4..end]).is_err()));
        }
    }
}
