//! A client's transactions: which shards each has touched, and asking those to commit. A commit
//! follows its sends in the same mail, so it cannot overtake them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::bus::Bus;
use super::consuming::Consuming;
use super::subscribing::Source;
use crate::broker::mail::{Committer, Preparation, ToOwner};
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::{Asker, ClientKey, ShardSet, TransactionId};
use crate::store::Receipt;
use crate::wire::codec::Malformed;
use crate::wire::refusals::violation;
use crate::wire::{ErrorCode, Refusal};

const MAX_TRANSACTIONS: usize = 65_536;

/// What a commit acknowledges: ranges of tags, each with its consumer.
pub trait Acks: Iterator<Item = Result<(u32, Range<u64>), Malformed>> {}

impl<T: Iterator<Item = Result<(u32, Range<u64>), Malformed>>> Acks for T {}

#[derive(Debug)]
pub struct Transacting {
    client: ClientKey,
    /// Those with something in them, by the client's number.
    open: BTreeMap<u32, Work>,
    commits: u64,
}

/// What a transaction's sends have come to.
#[derive(Debug, Default, Clone, Copy)]
pub struct Work {
    pub owners: ShardSet,
    /// Why one of them was refused, which dooms the commit.
    pub veto: Option<Denial>,
}

impl Transacting {
    pub fn new(client: ClientKey) -> Self {
        Self { client, open: BTreeMap::new(), commits: 0 }
    }

    pub fn note(&mut self, number: u32, more: Work) -> Result<(), Refusal> {
        let work = self.open.entry(number).or_default();
        more.owners.iter().for_each(|owner| work.owners.insert(owner));
        work.veto = work.veto.or(more.veto);
        if self.open.len() > MAX_TRANSACTIONS {
            return Err(Refusal::new(
                ErrorCode::LIMIT_EXCEEDED,
                "the connection has 65,536 transactions open",
            ));
        }
        Ok(())
    }

    pub fn next_id(&mut self, bus: &Bus) -> TransactionId {
        self.commits += 1;
        TransactionId { edge: bus.context.shard, client: self.client, commit: self.commits }
    }

    /// Returns how many shards will answer `asker`.
    pub fn commit(
        &mut self,
        number: u32,
        receipt: Option<Receipt>,
        asker: Asker,
        consumed: impl Acks,
        consuming: &mut Consuming,
        bus: &mut Bus,
    ) -> Result<usize, Refusal> {
        if number == 0 {
            return Err(violation("a transaction's number is 0"));
        }
        let (mut acks, mut cancellation) = (Vec::new(), None);
        for pair in consumed {
            let (consumer, tags) = pair?;
            match consuming.commit(consumer, &tags)? {
                Some((Source::Queue(owner), key)) => acks.push((owner, key, tags)),
                // What it read has been taken back.
                Some((Source::Nowhere(denial), _)) => cancellation = Some(denial),
                _ => {}
            }
        }
        let (transaction, may_wait) = (self.next_id(bus), acks.is_empty());
        let Work { mut owners, veto } = self.open.remove(&number).unwrap_or_default();
        // This shard takes part in one that has touched none, so that every commit takes one path.
        acks.iter().map(|&(owner, ..)| owner).for_each(|owner| owners.insert(owner));
        if owners.is_empty() {
            owners.insert(bus.context.shard);
        }
        for (owner, consumer, tags) in acks {
            bus.tell(owner, ToOwner::StageAcks { transaction, consumer, tags });
        }
        let participants = owners.iter().count();
        let (committer, veto) = (Committer::Client(asker), veto.or(cancellation));
        let preparation =
            Preparation { transaction, number, committer, participants, veto, may_wait, receipt };
        owners.iter().for_each(|owner| bus.tell(owner, ToOwner::Prepare(preparation)));
        Ok(participants)
    }

    pub fn roll_back(&mut self, number: u32, bus: &mut Bus) {
        for owner in self.open.remove(&number).unwrap_or_default().owners.iter() {
            bus.tell(owner, ToOwner::RollBack { client: self.client, number });
        }
    }

    pub fn roll_back_all(&mut self, bus: &mut Bus) {
        while let Some(&number) = self.open.keys().next() {
            self.roll_back(number, bus);
        }
    }
}
