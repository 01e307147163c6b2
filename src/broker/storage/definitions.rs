//! The durable and shared subscriptions that exist. Changes are made one at a time: first on disk,
//! for a durable one, then known to every shard, and only then answered.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::{StorageContext, Token};
use crate::broker::mail::storage::FromStorage;
use crate::broker::model::denial::Denial;
use crate::broker::model::ids::{Caller, ShardId};
use crate::config::META_STORE;
use crate::store::{
    Ack, Changes, Definition, DurableName, Ending, Holder, Job, Keeping, NewMessage, Next,
    StoreError,
};
use crate::wire::MAX_DURABLES;

#[derive(Debug, Default)]
pub struct Definitions {
    /// Each with its ids in the store.
    known: BTreeMap<u64, (Definition, Range<u64>)>,
    changes: VecDeque<(Change, ShardId)>,
    step: Step,
}

#[derive(Debug)]
enum Change {
    Define(Definition, Caller),
    Undefine(u64, Option<Caller>),
}

/// How far the first of the changes is.
#[derive(Debug, Default, Clone, Copy)]
enum Step {
    #[default]
    NotBegun,
    Writing,
    Written(Result<(), Denial>),
    /// This many shards have yet to take note.
    Announcing(usize),
}

/// The job that stores `definitions`.
pub(super) fn storing<'a>(definitions: impl IntoIterator<Item = &'a Definition>) -> Job<Token> {
    let message = |definition: &Definition| NewMessage {
        holders: [Holder::Definitions].into(),
        topic: None,
        bytes: definition.encode().into(),
        keeping: Keeping::Persistent,
        receipt: None,
    };
    let changes =
        Changes { messages: definitions.into_iter().map(message).collect(), acks: Vec::new() };
    Job::Transact(changes, Ending::Commit, Token::Definition)
}

impl Definitions {
    pub fn durables(&self) -> usize {
        self.iter().filter(|definition| !definition.name.is_transient).count()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Definition> {
        self.known.values().map(|(definition, _)| definition)
    }

    pub fn name(&self, id: u64) -> Option<&DurableName> {
        self.known.get(&id).map(|(definition, _)| &definition.name)
    }

    /// Leaves out the holders of `message` that have been deleted since it was matched. Returns
    /// whether any are left.
    pub fn prune(&self, message: &mut NewMessage) -> bool {
        let exists = |holder: &&Holder| !matches!(holder, Holder::Durable(id) if !self.known.contains_key(id));
        if !message.holders.iter().all(|holder| exists(&holder)) {
            message.holders = message.holders.iter().filter(exists).cloned().collect();
        }
        !message.holders.is_empty()
    }

    pub fn define(&mut self, definition: Definition, home: ShardId, caller: Caller) {
        self.changes.push_back((Change::Define(definition, caller), home));
    }

    pub fn undefine(&mut self, id: u64, home: ShardId, caller: Option<Caller>) {
        self.changes.push_back((Change::Undefine(id, caller), home));
    }

    /// Those who wait for a change.
    pub fn callers(&self) -> impl Iterator<Item = Caller> {
        self.changes.iter().filter_map(|(change, _)| match *change {
            Change::Define(_, caller) => Some(caller),
            Change::Undefine(_, caller) => caller,
        })
    }

    pub fn written(&mut self, result: Result<(), Denial>) {
        self.step = Step::Written(result);
    }

    pub fn noted(&mut self) {
        if let Step::Announcing(awaited) = &mut self.step {
            *awaited -= 1;
        }
    }

    /// Learns the definitions that have been stored. Returns false if some have yet to be read.
    pub(super) fn read(&mut self, context: &mut StorageContext) -> Result<bool, StoreError> {
        let meta = &mut context.stores[usize::from(META_STORE)];
        loop {
            match meta.next(&Holder::Definitions)? {
                Next::Message(kept) => {
                    let definition = Definition::decode(&kept.bytes).map_err(|fault| {
                        StoreError::damaged(&meta.settings().directory, 0, fault)
                    })?;
                    self.known.insert(definition.id, (definition, kept.ids.unwrap_or_default()));
                }
                next => return Ok(matches!(next, Next::End)),
            }
        }
    }

    pub(super) fn advance(&mut self, context: &mut StorageContext) -> Result<(), StoreError> {
        while let Some((change, home)) = self.changes.front() {
            let answer = match (self.step, change) {
                (Step::NotBegun, Change::Define(definition, _))
                    if self.known.contains_key(&definition.id) =>
                {
                    Ok(())
                }
                (Step::NotBegun, Change::Define(..)) if self.known.len() >= MAX_DURABLES => {
                    Err(Denial::TooManyDurables)
                }
                (Step::NotBegun, Change::Define(definition, _)) if definition.name.is_transient => {
                    self.known.insert(definition.id, (definition.clone(), 0..0));
                    self.announce(context);
                    continue;
                }
                (Step::NotBegun, Change::Undefine(id, _))
                    if self.name(*id).is_some_and(|name| name.is_transient) =>
                {
                    self.known.remove(id);
                    self.announce(context);
                    continue;
                }
                (Step::NotBegun, Change::Define(definition, _)) => {
                    context.submit(META_STORE, storing([definition]));
                    self.step = Step::Writing;
                    continue;
                }
                (Step::NotBegun, Change::Undefine(id, _)) => {
                    if let Some((_, ids)) = self.known.remove(id) {
                        context
                            .submit(META_STORE, Job::Ack(Ack { holder: Holder::Definitions, ids }));
                    }
                    context.submit(META_STORE, Job::Barrier(Token::Definition));
                    self.step = Step::Writing;
                    continue;
                }
                (Step::Writing | Step::Announcing(1..), _) => break,
                (Step::Written(Ok(())), _) => {
                    if !self.read(context)? {
                        break;
                    }
                    self.announce(context);
                    continue;
                }
                (Step::Written(Err(denial)), _) => Err(denial),
                (Step::Announcing(0), _) => Ok(()),
            };
            match *change {
                Change::Define(ref definition, caller) => {
                    context.postbox.post(
                        *home,
                        FromStorage::Defined { id: definition.id, caller, result: answer },
                    );
                }
                Change::Undefine(_, caller) => caller
                    .into_iter()
                    .for_each(|caller| context.postbox.post(*home, FromStorage::Flushed(caller))),
            }
            self.changes.pop_front();
            self.step = Step::NotBegun;
        }
        Ok(())
    }

    fn announce(&mut self, context: &mut StorageContext) {
        let (id, definition) = match self.changes.front() {
            Some((Change::Define(definition, _), _)) => {
                (definition.id, Some(Arc::new(definition.clone())))
            }
            Some(&(Change::Undefine(id, _), _)) => {
                // Only now: were its messages compacted away first, a crash could bring it back
                // without them.
                for store in &mut context.stores {
                    context.deleted += store.unread(&Holder::Durable(id)).0;
                    store.submit(Job::DropLane(Holder::Durable(id)));
                }
                (id, None)
            }
            None => return,
        };
        for shard in ShardId::all(context.shard_count) {
            context.postbox.post(
                shard,
                FromStorage::Interest { id, definition: definition.clone(), wants_note: true },
            );
        }
        self.step = Step::Announcing(context.shard_count);
    }
}
