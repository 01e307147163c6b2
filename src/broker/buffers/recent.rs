//! A set that keeps only its newest members.

use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::HashSet;

#[derive(Debug)]
pub struct Recent<T, const MOST: usize> {
    members: HashSet<T>,
    in_order: VecDeque<T>,
}

impl<T, const MOST: usize> Default for Recent<T, MOST> {
    fn default() -> Self {
        Self { members: HashSet::default(), in_order: VecDeque::new() }
    }
}

impl<T: Copy + Eq + Hash, const MOST: usize> Recent<T, MOST> {
    /// Returns whether `member` is new.
    pub fn insert(&mut self, member: T) -> bool {
        if !self.members.insert(member) {
            return false;
        }
        self.in_order.push_back(member);
        if self.in_order.len() > MOST
            && let Some(oldest) = self.in_order.pop_front()
        {
            self.members.remove(&oldest);
        }
        true
    }

    pub fn contains(&self, member: T) -> bool {
        self.members.contains(&member)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_member_makes_way_however_often_it_was_inserted() {
        let mut recent = Recent::<u8, 2>::default();
        assert_eq!([1, 2, 1, 3].map(|it| recent.insert(it)), [true, true, false, true]);
        assert_eq!([1, 2, 3].map(|it| recent.contains(it)), [false, true, true]);
    }
}
