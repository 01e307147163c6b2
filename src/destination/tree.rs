//! Finds the patterns that match a name, at a cost that does not grow with unrelated patterns.

use std::str::Split;

use foldhash::HashMap;

use super::{Pattern, is_system};

/// Values filed under patterns, one level for each element.
#[derive(Debug, Clone)]
pub struct PatternTree<T> {
    values: Vec<T>,
    children: HashMap<Box<str>, PatternTree<T>>,
}

impl<T> Default for PatternTree<T> {
    fn default() -> Self {
        Self { values: Vec::new(), children: HashMap::default() }
    }
}

impl<T> PatternTree<T> {
    pub fn insert(&mut self, pattern: &Pattern, value: T) {
        let elements = pattern.as_str().split('.');
        let node =
            elements.fold(self, |node, element| node.children.entry(element.into()).or_default());
        node.values.push(value);
    }

    /// Removes one `value` filed under `pattern`, and the branch that this leaves empty.
    pub fn remove(&mut self, pattern: &Pattern, value: &T)
    where
        T: PartialEq,
    {
        self.remove_below(pattern.as_str().split('.'), value);
    }

    fn remove_below(&mut self, mut elements: Split<'_, char>, value: &T)
    where
        T: PartialEq,
    {
        let Some(element) = elements.next() else {
            if let Some(index) = self.values.iter().position(|filed| filed == value) {
                self.values.swap_remove(index);
            }
            return;
        };
        if let Some(child) = self.children.get_mut(element) {
            child.remove_below(elements, value);
            if child.is_empty() {
                self.children.remove(element);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.children.is_empty()
    }

    /// Calls `visit` with each value whose pattern matches `name`, which has no wildcard.
    pub fn for_each_match<'a>(&'a self, name: &str, mut visit: impl FnMut(&'a T)) {
        self.visit_below(name.split('.'), !is_system(name), &mut visit);
    }

    fn visit_below<'a>(
        &'a self,
        mut elements: Split<'_, char>,
        wildcards_apply: bool,
        visit: &mut impl FnMut(&'a T),
    ) {
        let Some(element) = elements.next() else {
            return self.values.iter().for_each(visit);
        };
        if wildcards_apply {
            if let Some(child) = self.children.get(">") {
                child.values.iter().for_each(&mut *visit);
            }
            if let Some(child) = self.children.get("*") {
                child.visit_below(elements.clone(), true, visit);
            }
        }
        if let Some(child) = self.children.get(element) {
            child.visit_below(elements, true, visit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_name(random: &mut fastrand::Rng, elements: &[&'static str]) -> String {
        let length = random.usize(1..=4);
        (0..length).map(|_| elements[random.usize(..elements.len())]).collect::<Vec<_>>().join(".")
    }

    #[test]
    fn the_tree_agrees_with_matching_each_pattern_and_empties_again() {
        let mut random = fastrand::Rng::with_seed(1);
        let patterns: Vec<Pattern> = (0..400)
            .filter_map(|_| {
                Pattern::new(&random_name(&mut random, &["a", "b", "$s", "*", ">"])).ok()
            })
            .collect();
        let mut tree = PatternTree::default();
        for (index, pattern) in patterns.iter().enumerate() {
            tree.insert(pattern, index);
        }
        for _ in 0..400 {
            let name = random_name(&mut random, &["a", "b", "c", "$s"]);
            let mut found = Vec::new();
            tree.for_each_match(&name, |&index| found.push(index));
            found.sort_unstable();
            let expected: Vec<_> =
                (0..patterns.len()).filter(|&i| patterns[i].matches(&name)).collect();
            assert_eq!(found, expected, "{name}");
        }
        for (index, pattern) in patterns.iter().enumerate() {
            tree.remove(pattern, &index);
        }
        assert!(tree.is_empty());
    }
}
