//! Gathers a turn's mail into one batch for each shard.
//!
//! Short messages, which are nearly all of the traffic, are packed into a byte buffer:
//!
//! ```text
//! published   u32 length | u32 link | u64 receipt | message
//! forwarded   u32 length + FORWARDED | u32 topic | message
//! ```
//!
//! Other mail is a list beside it, in which each letter remembers its place among them.

use bytes::Bytes;

use super::{Mail, Published};
use crate::broker::model::content::Content;
use crate::broker::model::ids::{LinkId, ShardId, TopicId};
use crate::wire::codec::{Malformed, Put, Reader};

const FORWARDED: u32 = 1 << 31;
/// Sequence numbers have 48 bits, so this is none of them.
const NO_RECEIPT: u64 = u64::MAX;
/// Mail for one shard beyond which producers get no more credit: a few turns' worth.
const CONGESTED_BYTES: usize = 4 << 20;
/// What an emptied batch keeps of the room that a burst made it take.
const KEPT_BYTES: usize = 2 << 20;
const KEPT_LETTERS: usize = 4096;

/// A shard or the storage station, as a sender of mail.
pub trait Station {
    /// Whether mail waits for shard `to`.
    fn has_mail(&self, to: ShardId) -> bool;

    /// Exchanges the empty `batch` for the mail that waits for shard `to`.
    fn take_mail(&mut self, to: ShardId, batch: &mut Batch);
}

/// Mail from one shard to another. The receiver empties it and hands it back to be filled again.
#[derive(Debug, Default)]
pub struct Batch {
    packed: Vec<u8>,
    letters: Vec<Letter>,
}

#[derive(Debug)]
struct Letter {
    /// The length of `packed` when this was posted.
    place: usize,
    mail: Mail,
    parcel: Parcel,
}

#[derive(Debug)]
enum Parcel {
    None,
    /// This many bytes of `packed`, at the letter's place.
    Short(usize),
    Long(Bytes),
}

#[derive(Debug)]
pub enum Item<'a> {
    Published(Published<'a>),
    Forwarded { topic: TopicId, bytes: &'a [u8] },
    Mail(Mail, Option<Content<'a>>),
}

impl Batch {
    fn is_empty(&self) -> bool {
        self.packed.is_empty() && self.letters.is_empty()
    }

    fn bytes(&self) -> usize {
        self.packed.len() + self.letters.len() * size_of::<Letter>()
    }

    /// Visits the short messages that are published or forwarded, and leaves them.
    pub(in crate::broker) fn preview(&self, mut visit: impl FnMut(Item<'_>)) {
        let parcel_bytes =
            |letter: &Letter| if let Parcel::Short(length) = letter.parcel { length } else { 0 };
        let starts = self.letters.iter().map(|letter| letter.place + parcel_bytes(letter));
        let ends = self.letters.iter().map(|letter| letter.place).chain([self.packed.len()]);
        for (start, end) in [0].into_iter().chain(starts).zip(ends) {
            let mut packed = Reader::new(&self.packed[start..end]);
            std::iter::from_fn(|| unpack(&mut packed).ok()).for_each(&mut visit);
        }
    }

    /// Visits everything in the order posted, and leaves the batch empty.
    #[inline(always)]
    pub(in crate::broker) fn drain(&mut self, mut visit: impl FnMut(Item<'_>)) {
        let mut letters = self.letters.drain(..);
        let mut start = 0;
        loop {
            let letter = letters.next();
            let place = letter.as_ref().map_or(self.packed.len(), |letter| letter.place);
            let mut packed = Reader::new(&self.packed[start..place]);
            while !packed.is_empty() {
                visit(unpack(&mut packed).expect("a batch holds whole entries"));
            }
            let Some(Letter { mail, parcel, .. }) = letter else { break };
            start = place;
            let content = match parcel {
                Parcel::None => None,
                Parcel::Short(length) => {
                    start += length;
                    Some(Content::Short(&self.packed[place..start]))
                }
                Parcel::Long(ref bytes) => Some(Content::Long(bytes)),
            };
            visit(Item::Mail(mail, content));
        }
        drop(letters);
        self.packed.clear();
        self.packed.shrink_to(KEPT_BYTES);
        self.letters.shrink_to(KEPT_LETTERS);
    }
}

#[inline(always)]
fn unpack<'a>(packed: &mut Reader<'a>) -> Result<Item<'a>, Malformed> {
    let (length, target) = (packed.u32()?, packed.u32()?);
    if length & FORWARDED != 0 {
        let bytes = packed.take((length & !FORWARDED) as usize)?;
        return Ok(Item::Forwarded { topic: TopicId(target), bytes });
    }
    let receipt = Some(packed.u64()?).filter(|&receipt| receipt != NO_RECEIPT);
    let content = Content::Short(packed.take(length as usize)?);
    Ok(Item::Published(Published { link: LinkId(target), receipt, content }))
}

#[derive(Debug)]
pub struct Postbox {
    /// One for each shard, then one for the storage station.
    batches: Vec<Batch>,
}

impl Postbox {
    pub fn new(shard_count: usize) -> Self {
        Self { batches: (0..=shard_count).map(|_| Batch::default()).collect() }
    }

    #[inline]
    fn index(&self, to: ShardId) -> usize {
        to.index().min(self.batches.len() - 1)
    }

    pub fn post(&mut self, to: ShardId, mail: impl Into<Mail>) {
        self.post_with(to, mail, None);
    }

    pub fn post_with(&mut self, to: ShardId, mail: impl Into<Mail>, content: Option<Content<'_>>) {
        let index = self.index(to);
        let batch = &mut self.batches[index];
        let place = batch.packed.len();
        let parcel = match content {
            None => Parcel::None,
            Some(Content::Short(bytes)) => {
                batch.packed.put(bytes);
                Parcel::Short(bytes.len())
            }
            Some(Content::Long(bytes)) => Parcel::Long(bytes.clone()),
        };
        batch.letters.push(Letter { place, mail: mail.into(), parcel });
    }

    #[inline(always)]
    pub fn publish(&mut self, to: ShardId, link: LinkId, receipt: Option<u64>, bytes: &[u8]) {
        let packed = &mut self.batches[to.index()].packed;
        let receipt = u128::from(receipt.unwrap_or(NO_RECEIPT));
        packed.put(&(bytes.len() as u128 | u128::from(link.0) << 32 | receipt << 64).to_le_bytes());
        packed.put(bytes);
    }

    #[inline(always)]
    pub fn forward(&mut self, to: ShardId, topic: TopicId, bytes: &[u8]) {
        let packed = &mut self.batches[to.index()].packed;
        packed.put_u64(u64::from(bytes.len() as u32 | FORWARDED) | u64::from(topic.0) << 32);
        packed.put(bytes);
    }

    pub fn has_mail(&self, to: ShardId) -> bool {
        !self.batches[self.index(to)].is_empty()
    }

    /// Exchanges the empty `batch` for the mail to shard `to`, and says whether there was any.
    pub fn swap(&mut self, to: ShardId, batch: &mut Batch) -> bool {
        debug_assert!(batch.is_empty());
        let has_mail = self.has_mail(to);
        if has_mail {
            let index = self.index(to);
            std::mem::swap(&mut self.batches[index], batch);
        }
        has_mail
    }

    /// Whether some shard is not keeping up with its mail. The storage station holds back only the
    /// producers that feed it, by settling their frames itself.
    pub fn is_congested(&self) -> bool {
        self.batches.iter().rev().skip(1).any(|batch| batch.bytes() > CONGESTED_BYTES)
    }
}
