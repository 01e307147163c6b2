//! Messages in the order of delivery: by priority, then by arrival.
//!
//! They lie in short runs, so that both ends are nearly as quick as a deque's, and taking one from
//! the middle, or putting one back there, costs the same at any depth.

use std::collections::{BTreeMap, VecDeque};

const RUN_LENGTH: usize = 64;
const SPARE_RUNS: usize = 2;
const ARRIVAL_BITS: u32 = 60;
pub const RANKS: usize = 10;

/// A message's place in line. It keeps it while it is out, so that it can return there.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(u64);

impl Place {
    #[inline]
    pub fn new(priority: u8, arrival: u64) -> Self {
        Self::in_rank(RANKS - 1 - usize::from(priority), arrival)
    }

    #[inline]
    pub fn in_rank(rank: usize, arrival: u64) -> Self {
        Self((rank as u64) << ARRIVAL_BITS | arrival)
    }

    /// 0 is the highest priority.
    #[inline]
    pub fn rank(self) -> usize {
        (self.0 >> ARRIVAL_BITS) as usize
    }

    pub fn priority(self) -> u8 {
        (RANKS - 1 - self.rank()) as u8
    }

    #[inline]
    pub fn arrival(self) -> u64 {
        self.0 & ((1 << ARRIVAL_BITS) - 1)
    }

    #[inline]
    fn end_of_rank(self) -> Self {
        Self(self.0 | ((1 << ARRIVAL_BITS) - 1))
    }
}

pub trait Placed {
    fn place(&self) -> Place;
}

#[derive(Debug)]
pub struct Line<T> {
    /// Each under the last place that may join it. None is empty, or holds two priorities.
    runs: BTreeMap<Place, VecDeque<T>>,
    spares: Vec<VecDeque<T>>,
    len: usize,
}

impl<T> Default for Line<T> {
    fn default() -> Self {
        Self { runs: BTreeMap::new(), spares: Vec::new(), len: 0 }
    }
}

impl<T: Placed> Line<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn insert(&mut self, item: T) {
        self.len += 1;
        let place = item.place();
        if let Some(mut last) =
            self.runs.last_entry().filter(|last| *last.key() == place.end_of_rank())
            && last.get().len() < RUN_LENGTH
            && last.get().back().is_some_and(|back| back.place() < place)
        {
            last.get_mut().push_back(item);
        } else {
            self.insert_anywhere(item);
        }
    }

    fn insert_anywhere(&mut self, item: T) {
        let place = item.place();
        let Some((_, run)) = self.runs.range_mut(place..=place.end_of_rank()).next() else {
            let mut run = self.spares.pop().unwrap_or_default();
            run.push_back(item);
            self.runs.insert(place.end_of_rank(), run);
            return;
        };
        let is_last = run.back().is_some_and(|back| back.place() < place);
        let index =
            if is_last { run.len() } else { run.partition_point(|other| other.place() < place) };
        if run.len() < RUN_LENGTH {
            return run.insert(index, item);
        }
        let mut earlier = self.spares.pop().unwrap_or_else(|| VecDeque::with_capacity(RUN_LENGTH));
        if is_last {
            std::mem::swap(run, &mut earlier);
        } else {
            earlier.extend(run.drain(..RUN_LENGTH / 2));
        }
        match index.checked_sub(earlier.len()) {
            Some(index) => run.insert(index, item),
            None => earlier.insert(index, item),
        }
        self.runs.insert(earlier[earlier.len() - 1].place(), earlier);
    }

    #[inline]
    pub fn first(&self) -> Option<&T> {
        self.runs.first_key_value()?.1.front()
    }

    #[inline]
    pub fn pop_first(&mut self) -> Option<T> {
        let mut run = self.runs.first_entry()?;
        let item = run.get_mut().pop_front();
        if run.get().is_empty() {
            let run = run.remove();
            self.recycle(run);
        }
        self.len -= 1;
        item
    }

    pub fn get(&self, place: Place) -> Option<&T> {
        let (_, run) = self.runs.range(place..).next()?;
        run.get(run.binary_search_by_key(&place, T::place).ok()?)
    }

    pub fn get_mut(&mut self, place: Place) -> Option<&mut T> {
        let (_, run) = self.runs.range_mut(place..).next()?;
        let index = run.binary_search_by_key(&place, T::place).ok()?;
        run.get_mut(index)
    }

    pub fn remove(&mut self, place: Place) -> Option<T> {
        let (&key, run) = self.runs.range_mut(place..).next()?;
        let item = run.remove(run.binary_search_by_key(&place, T::place).ok()?);
        if run.is_empty() {
            self.runs.remove(&key).into_iter().for_each(|run| self.recycle(run));
        } else if run.len() * 8 <= run.capacity() {
            // What a selector leaves behind may stay for long.
            run.shrink_to(2 * run.len());
        }
        self.len -= 1;
        item
    }

    fn recycle(&mut self, run: VecDeque<T>) {
        if self.spares.len() < SPARE_RUNS {
            self.spares.push(run);
        }
    }

    /// The items at `place` and after it.
    pub fn from(&self, place: Place) -> impl Iterator<Item = &T> {
        self.runs.range(place..).enumerate().flat_map(move |(number, (_, run))| {
            run.range(
                if number == 0 { run.partition_point(|item| item.place() < place) } else { 0 }..,
            )
        })
    }

    /// The place of the item that came first, whatever its priority.
    pub fn oldest(&self) -> Option<Place> {
        let next_rank =
            |place: &Place| self.from(Place::in_rank(place.rank() + 1, 0)).next().map(T::place);
        std::iter::successors(self.first().map(T::place), next_rank)
            .min_by_key(|place| place.arrival())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    impl Placed for Place {
        fn place(&self) -> Place {
            *self
        }
    }

    #[test]
    fn a_line_agrees_with_a_sorted_set_whatever_is_done_to_it() {
        for seed in 0..8 {
            let mut random = fastrand::Rng::with_seed(seed);
            let priorities = [1, 3, 10][seed as usize % 3];
            let (mut line, mut model, mut out) = (Line::default(), BTreeSet::new(), Vec::new());
            for arrival in 0..6000 {
                let any = Place::new(random.u8(..priorities), random.u64(..=arrival));
                match random.u32(..10) {
                    0 => {
                        out.extend(line.pop_first());
                        assert_eq!(
                            model.pop_first().map_or(out.last().copied(), Some),
                            out.last().copied()
                        );
                    }
                    1 | 2 => {
                        assert_eq!(line.get_mut(any).is_some(), model.contains(&any));
                        assert_eq!(
                            line.remove(any).inspect(|&place| out.push(place)),
                            model.take(&any)
                        );
                    }
                    3 if !out.is_empty() => {
                        let back = out.swap_remove(random.usize(..out.len()));
                        line.insert(back);
                        model.insert(back);
                    }
                    _ => {
                        let new = Place::new(any.priority(), arrival);
                        line.insert(new);
                        model.insert(new);
                    }
                }
                assert!(line.from(any).take(3).eq(model.range(any..).take(3)));
                assert_eq!((line.len(), line.first()), (model.len(), model.first()));
            }
            assert_eq!(line.oldest(), model.iter().copied().min_by_key(|place| place.arrival()));
            assert!(line.from(Place::default()).eq(&model));
        }
    }
}
