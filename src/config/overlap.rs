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
    /// Calls `visit` with each entry that matches some name that `pattern` matches too.
    pub fn for_each_overlap<'a>(
        &'a self,
        pattern: &Pattern,
        mut visit: impl FnMut(&'a Pattern, &'a T),
    ) {
        let elements: Vec<_> = pattern.as_str().split('.').map(str::as_bytes).collect();
        visit_run(&self.0, 0, &elements, &mut |(entry, value)| {
            // A wildcard never stands for the `$` element that opens a system name.
            if is_system(entry.as_str()) == is_system(pattern.as_str()) {
                visit(entry, value);
            }
        });
    }
}

/// Whether `outer` matches every name that `inner` matches, given that the two overlap.
pub(super) fn covers(outer: &Pattern, inner: &Pattern) -> bool {
    let mut pairs = outer.as_str().split('.').zip(inner.as_str().split('.'));
    pairs.all(|(outer, inner)| outer == ">" || outer == inner || (outer == "*" && inner != ">"))
}

/// Every pattern in `run` begins with the same `offset` bytes, which overlap what came before
/// `wanted`.
fn visit_run<'a, T>(
    run: &'a [(Pattern, T)],
    offset: usize,
    wanted: &[&[u8]],
    visit: &mut impl FnMut(&'a (Pattern, T)),
) {
    let ended = run.iter().take_while(|(pattern, _)| pattern.as_str().len() < offset).count();
    let (ended, mut longer) = run.split_at(ended);
    let Some((&first, rest)) = wanted.split_first() else {
        return ended.iter().for_each(visit);
    };
    let mut descend = |name: &[u8], branch: &'a [(Pattern, T)]| match name {
        _ if branch.is_empty() => {}
        b">" => branch.iter().for_each(&mut *visit),
        _ => visit_run(branch, offset + name.len() + 1, rest, visit),
    };
    match first {
        b">" => descend(first, longer),
        b"*" => {
            while let Some(entry) = longer.first() {
                let name = element(entry, offset);
                let (branch, after) = longer.split_at(branch_length(longer, offset, name));
                descend(name, branch);
                longer = after;
            }
        }
        _ => {
            for name in [first, b"*", b">"] {
                let from = &longer[longer.partition_point(|entry| element(entry, offset) < name)..];
                descend(name, &from[..branch_length(from, offset, name)]);
            }
        }
    }
}

fn element<T>((pattern, _): &(Pattern, T), offset: usize) -> &[u8] {
    let rest = &pattern.as_str().as_bytes()[offset..];
    &rest[..rest.iter().position(|&byte| byte == b'.').unwrap_or(rest.len())]
}

/// How many entries at the start of `run` have the element `name` at `offset`. Searches outward
/// from the start, because a `*` may cross a great many branches of one entry each.
fn branch_length<T>(run: &[(Pattern, T)], offset: usize, name: &[u8]) -> usize {
    let belongs = |entry: &(Pattern, T)| element(entry, offset) == name;
    let mut bound = 1;
    while run.get(bound).is_some_and(belongs) {
        bound *= 2;
    }
    run[..bound.min(run.len())].partition_point(belongs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_agrees_with_comparing_each_pair() {
        let mut random = fastrand::Rng::with_seed(1);
        let elements = ["a", "a-", "ab", "é", "$s", "*", ">"];
        let patterns: Vec<Pattern> = (0..600)
            .filter_map(|_| {
                let chosen: Vec<_> =
                    (0..random.usize(1..=4)).map(|_| elements[random.usize(..7)]).collect();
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
