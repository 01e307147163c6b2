//! Finds the patterns that overlap a pattern, without looking at unrelated ones.

use crate::destination::{Pattern, is_system};

/// Values filed under patterns, sorted by element so that each branch is one run of the list.
pub(super) struct OverlapIndex<T>(Vec<(Pattern, T)>);

impl<T> Default for OverlapIndex<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<(Pattern, T)> for OverlapIndex<T> {
    fn from_iter<I: IntoIterator<Item = (Pattern, T)>>(entries: I) -> Self {
        let mut entries = Vec::from_iter(entries);
        entries.sort_by(|(a, _), (b, _)| a.as_str().split('.').cmp(b.as_str().split('.')));
        Self(entries)
    }
}

impl<T> OverlapIndex<T> {
    /// Calls `visit` with each entry that matches some name that `pattern` matches too. The
    /// system's names are not filed here, so its patterns overlap nothing.
    pub fn for_each_overlap<'a>(
        &'a self,
        pattern: &Pattern,
        mut visit: impl FnMut(&'a Pattern, &'a T),
    ) {
        if !is_system(pattern.as_str()) {
            let elements: Vec<&str> = pattern.as_str().split('.').collect();
            visit_run(&self.0, 0, &elements, &mut |(pattern, value)| visit(pattern, value));
        }
    }
}

/// Every pattern in `run` begins with the same `offset` bytes, which overlap what came before
/// `wanted`.
fn visit_run<'a, T>(
    run: &'a [(Pattern, T)],
    offset: usize,
    wanted: &[&str],
    visit: &mut impl FnMut(&'a (Pattern, T)),
) {
    let element = |(pattern, _): &'a (Pattern, T)| -> Option<&'a str> {
        pattern.as_str().get(offset..)?.split('.').next()
    };
    let (ended, mut longer) = run.split_at(run.iter().take_while(|e| element(e).is_none()).count());
    let Some((&first, rest)) = wanted.split_first() else {
        return ended.iter().for_each(visit);
    };
    let mut descend = |name: &str, branch: &'a [(Pattern, T)]| match name {
        _ if branch.is_empty() => {}
        ">" => branch.iter().for_each(&mut *visit),
        _ => visit_run(branch, offset + name.len() + 1, rest, visit),
    };
    match first {
        ">" => descend(">", longer),
        "*" => {
            while let Some(name) = longer.first().and_then(element) {
                let branch = branch(longer, offset, name);
                descend(name, branch);
                longer = &longer[branch.len()..];
            }
        }
        _ => [first, "*", ">"]
            .into_iter()
            .for_each(|name| descend(name, branch(longer, offset, name))),
    }
}

/// The part of `run` whose element at `offset` is `name`.
fn branch<'a, T>(run: &'a [(Pattern, T)], offset: usize, name: &str) -> &'a [(Pattern, T)] {
    let compare =
        |(pattern, _): &(Pattern, T)| pattern.as_str()[offset..].split('.').next().cmp(&Some(name));
    let run = &run[run.partition_point(|entry| compare(entry).is_lt())..];
    &run[..run.partition_point(|entry| compare(entry).is_eq())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_agrees_with_comparing_each_pair() {
        let mut random = fastrand::Rng::with_seed(1);
        let elements = ["a", "a-", "ab", "é", "*", ">"];
        let patterns: Vec<Pattern> = (0..600)
            .filter_map(|_| {
                let chosen: Vec<_> =
                    (0..random.usize(1..=4)).map(|_| elements[random.usize(..6)]).collect();
                Pattern::new(&chosen.join(".")).ok()
            })
            .collect();
        let index: OverlapIndex<usize> = patterns.iter().cloned().zip(0..).collect();
        for pattern in &patterns {
            let mut found = Vec::new();
            index.for_each_overlap(pattern, |_, &position| found.push(position));
            found.sort_unstable();
            let expected: Vec<_> =
                (0..patterns.len()).filter(|&i| patterns[i].overlaps(pattern)).collect();
            assert_eq!(found, expected, "{pattern}");
        }
    }
}
