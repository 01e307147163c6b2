//! A queue's consumers, and whose turn it is.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use slab::Slab;

use super::consumer::Consumer;
use super::scanner::Scanner;

#[derive(Debug, Default)]
pub struct Consumers {
    slots: Slab<(Consumer, Standing)>,
    /// On an exclusive queue: its consumers, but for browsers, in the order in which they came.
    seniority: Option<VecDeque<usize>>,
    /// Those that can take a message, the next in turn first.
    rotation: VecDeque<usize>,
    /// Those that could, but have found none that they want.
    resting: Vec<usize>,
    /// Those that take by a selector.
    selective: Vec<usize>,
    /// Purges count among them.
    browsers: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Standing {
    Out,
    InRotation,
    Resting,
    /// It has seen the end, or has been dismissed.
    Retired,
}

impl Consumers {
    pub fn new(is_exclusive: bool) -> Self {
        Self { seniority: is_exclusive.then(VecDeque::new), ..Self::default() }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Consumer> {
        self.slots.iter().map(|(_, (consumer, _))| consumer)
    }

    pub fn slots(&self) -> Vec<usize> {
        self.slots.iter().map(|(slot, _)| slot).collect()
    }

    pub fn set_exclusive(&mut self, is_exclusive: bool) {
        if is_exclusive != self.seniority.is_some() {
            let slots = self.slots();
            let recipients = slots
                .iter()
                .copied()
                .filter(|&slot| self[slot].mode.is_recipient() && !self.is_retired(slot));
            self.seniority = is_exclusive.then(|| recipients.collect());
            for slot in slots {
                self.leave(slot);
                self.enter(slot);
            }
        }
    }

    /// For a consumer that is not a browser.
    pub fn set_scanner(&mut self, slot: usize, scanner: Option<Box<Scanner>>) {
        self.selective.retain(|&other| other != slot);
        self.selective.extend(scanner.is_some().then_some(slot));
        self[slot].scanner = scanner;
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn has_scanners(&self) -> bool {
        self.browsers > 0 || !self.selective.is_empty()
    }

    /// Returns the consumer's slot.
    pub fn insert(&mut self, consumer: Consumer) -> usize {
        let slot = self.slots.vacant_key();
        if !consumer.mode.is_recipient() {
            self.browsers += 1;
        } else {
            self.seniority.iter_mut().for_each(|seniority| seniority.push_back(slot));
            self.selective.extend(consumer.scanner.is_some().then_some(slot));
        }
        self.slots.insert((consumer, Standing::Out))
    }

    pub fn remove(&mut self, slot: usize) {
        self.leave(slot);
        let (consumer, _) = self.slots.remove(slot);
        if !consumer.mode.is_recipient() {
            self.browsers -= 1;
        } else if consumer.scanner.is_some() {
            self.selective.retain(|&other| other != slot);
        }
        self.resign(slot);
    }

    /// The consumer stays, and has no more turns.
    pub fn dismiss(&mut self, slot: usize) {
        self.retire(slot);
        self.resign(slot);
    }

    fn resign(&mut self, slot: usize) {
        if let Some(seniority) = &mut self.seniority {
            remove_first(seniority, slot);
            seniority.front().copied().into_iter().for_each(|senior| self.enter(senior));
        }
    }

    pub fn is_entitled(&self, slot: usize) -> bool {
        !self[slot].mode.is_recipient()
            || self.seniority.as_ref().is_none_or(|seniority| seniority.front() == Some(&slot))
    }

    /// Gives a consumer its turns, if it can take a message.
    pub fn enter(&mut self, slot: usize) {
        if self.slots[slot].1 == Standing::Out && self[slot].can_take() && self.is_entitled(slot) {
            self.slots[slot].1 = Standing::InRotation;
            self.rotation.push_back(slot);
        }
    }

    pub fn leave(&mut self, slot: usize) {
        match self.slots[slot].1 {
            Standing::InRotation => remove_first(&mut self.rotation, slot),
            Standing::Resting => self.resting.retain(|&other| other != slot),
            Standing::Out | Standing::Retired => return,
        }
        self.slots[slot].1 = Standing::Out;
    }

    pub fn retire(&mut self, slot: usize) {
        self.leave(slot);
        self.slots[slot].1 = Standing::Retired;
    }

    #[inline]
    pub fn next(&mut self) -> Option<&mut Consumer> {
        Some(&mut self.slots[*self.rotation.front()?].0)
    }

    /// Ends the turn of [`Self::next`].
    #[inline]
    pub fn pass(&mut self) {
        let Some(slot) = self.rotation.pop_front() else { return };
        match &mut self.slots[slot] {
            (consumer, _) if consumer.can_take() => self.rotation.push_back(slot),
            (_, standing) => *standing = Standing::Out,
        }
    }

    /// Gives [`Self::next`] no more turns until [`Self::wake`].
    pub fn rest(&mut self) {
        if let Some(slot) = self.rotation.pop_front() {
            self.slots[slot].1 = Standing::Resting;
            self.resting.push(slot);
        }
    }

    #[inline]
    pub fn wake(&mut self) {
        if !self.resting.is_empty() {
            self.resting.iter().for_each(|&slot| self.slots[slot].1 = Standing::InRotation);
            self.rotation.extend(self.resting.drain(..));
        }
    }

    pub fn is_retired(&self, slot: usize) -> bool {
        self.slots[slot].1 == Standing::Retired
    }

    pub fn is_resting(&self, slot: usize) -> bool {
        self.slots[slot].1 == Standing::Resting
    }

    pub fn resting(&self) -> impl Iterator<Item = &Scanner> {
        self.resting.iter().filter_map(|&slot| self[slot].scanner.as_deref())
    }

    /// Visits the scanners of those that take by a selector.
    pub fn for_each_selective(&mut self, mut visit: impl FnMut(&mut Scanner)) {
        for &slot in &self.selective {
            self.slots[slot].0.scanner.as_deref_mut().into_iter().for_each(&mut visit);
        }
    }
}

impl Index<usize> for Consumers {
    type Output = Consumer;

    fn index(&self, slot: usize) -> &Consumer {
        &self.slots[slot].0
    }
}

impl IndexMut<usize> for Consumers {
    fn index_mut(&mut self, slot: usize) -> &mut Consumer {
        &mut self.slots[slot].0
    }
}

/// Consumers mostly leave in the order in which they came, so this seldom looks far.
fn remove_first(slots: &mut VecDeque<usize>, slot: usize) {
    if let Some(index) = slots.iter().position(|&other| other == slot) {
        slots.remove(index);
    }
}
