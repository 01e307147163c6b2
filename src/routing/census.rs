//! Who wants which topics at this broker, and what one peer has been told of that.

use foldhash::{HashMap, HashSet};

use super::frames::{Frame, Level};
use crate::broker::routes::{Side, Want};
use crate::config::Catalog;
use crate::destination::Pattern;

/// For each pattern, how many of each kind of subscription there are.
#[derive(Debug, Default)]
pub struct Census(HashMap<Pattern, Vec<(Option<Side>, Level, usize)>>);

impl Census {
    /// Returns whether this is the first or the last of its kind.
    pub fn count(&mut self, want: &Want, is_new: bool) -> bool {
        let level = if want.is_durable { Level::Durable } else { Level::Live };
        let kinds = self.0.entry(want.pattern.clone()).or_default();
        let found = kinds.iter().position(|kind| (&kind.0, kind.1) == (&want.side, level));
        let before = kinds.len();
        match found {
            None if is_new => kinds.push((want.side.clone(), level, 1)),
            Some(index) if is_new => kinds[index].2 += 1,
            Some(index) if kinds[index].2 > 1 => kinds[index].2 -= 1,
            Some(index) => drop(kinds.swap_remove(index)),
            None => {}
        }
        let after = kinds.len();
        if after == 0 {
            self.0.remove(&want.pattern);
        }
        after != before
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.0.keys()
    }

    /// What comes from one side is not passed to the same side, so what that wants does not count.
    fn level_for(&self, side: &Side, pattern: &Pattern) -> Level {
        let kinds = self.0.get(pattern).into_iter().flatten();
        let others = kinds.filter(|kind| kind.0.as_ref() != Some(side));
        others.map(|kind| kind.1).max().unwrap_or_default()
    }
}

#[derive(Debug, Default)]
pub struct Told(HashMap<Pattern, Level>);

impl Told {
    /// Appends what has changed of these patterns for a peer on `side`.
    pub fn update(
        &mut self,
        patterns: HashSet<Pattern>,
        (census, catalog): (&Census, &Catalog),
        side: &Side,
        out: &mut Vec<u8>,
    ) {
        for pattern in patterns {
            let level = census.level_for(side, &pattern);
            let level = if catalog.could_be_global(&pattern) { level } else { Level::None };
            let before = match level {
                Level::None => self.0.remove(&pattern),
                _ => self.0.insert(pattern.clone(), level),
            };
            if before.unwrap_or_default() != level {
                Frame::Interest(pattern, level).write(out);
            }
        }
    }
}
