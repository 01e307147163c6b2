//! Subscriptions whose patterns may overlap. Each of those that match a message brings a copy, and
//! only the oldest one's counts. So adding a subscription never changes who answers for a name.

use foldhash::{HashMap, HashSet};

use crate::destination::{Pattern, PatternTree};

#[derive(Default)]
pub struct Coverage {
    numbers: HashMap<Pattern, u32>,
    tree: PatternTree<u32>,
    newest: u32,
}

/// What has to be done for a new set of patterns.
#[derive(Debug, Default)]
pub struct Difference {
    pub added: Vec<(u32, Pattern)>,
    pub removed: Vec<u32>,
}

impl Coverage {
    /// Makes `wanted` the patterns. No number is used twice.
    pub fn align(&mut self, wanted: &[Pattern]) -> Difference {
        let kept = HashSet::from_iter(wanted);
        let unwanted = Vec::from_iter(self.numbers.keys().filter(|it| !kept.contains(it)).cloned());
        let removed = unwanted.iter().filter_map(|pattern| self.remove(pattern)).collect();
        let mut added = Vec::new();
        for pattern in wanted {
            if !self.numbers.contains_key(pattern) {
                self.newest = self.newest.wrapping_add(1);
                self.numbers.insert(pattern.clone(), self.newest);
                self.tree.insert(pattern, self.newest);
                added.push((self.newest, pattern.clone()));
            }
        }
        Difference { added, removed }
    }

    /// Returns the number that it had.
    pub fn remove(&mut self, pattern: &Pattern) -> Option<u32> {
        self.numbers.remove(pattern).inspect(|number| self.tree.remove(pattern, number))
    }

    /// Whether the copy that subscription `number` has brought for `name` is the one that counts.
    pub fn is_answerable(&self, number: u32, name: &str) -> bool {
        let mut oldest = None;
        self.tree.for_each_match(name, |&it| oldest = Some(it.min(oldest.unwrap_or(it))));
        oldest == Some(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_match_answers_for_a_name_until_it_goes() {
        let patterns = |all: &[&str]| Vec::from_iter(all.iter().flat_map(|it| Pattern::new(it)));
        let answerable = |coverage: &Coverage, name| {
            Vec::from_iter((1..=3).filter(|&number| coverage.is_answerable(number, name)))
        };
        let mut coverage = Coverage::default();
        coverage.align(&patterns(&["a.*", "*.b"]));
        assert_eq!(coverage.align(&patterns(&[">", "a.*", "*.b"])).added.len(), 1);
        assert_eq!(["a.b", "x.b", "x"].map(|name| answerable(&coverage, name)), [[1], [2], [3]]);
        assert!(answerable(&coverage, "$SYS.b").is_empty());
        assert_eq!(coverage.align(&patterns(&[">", "*.b"])).removed, [1]);
        assert_eq!(["a.b", "a.c"].map(|name| answerable(&coverage, name)), [[2], [3]]);
    }
}
