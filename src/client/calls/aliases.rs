//! A producer's aliases for its destinations.
//!
//! With thousands of topics, a hash table misses the CPU's cache on every message. So a small
//! table indexed by the destination's serial number sits in front of it: a feed's destinations
//! were made one after another, and lie side by side there.

use foldhash::HashMap;

use crate::destination::Destination;
use crate::wire::MAX_ALIASES;

/// Past this many destinations, the aliases start again from 0.
const ALIASES: usize = MAX_ALIASES / 4;
const ALIAS_BITS: u32 = ALIASES.ilog2();

#[derive(Debug)]
pub struct Aliases {
    by_name: HashMap<Destination, u32>,
    /// A serial number above an alias, or 0. The length is a power of two.
    recent: Vec<u64>,
}

/// An alias, and whether the broker has yet to be told of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alias {
    Known(u32),
    New(u32),
}

impl Default for Aliases {
    fn default() -> Self {
        Self { by_name: HashMap::default(), recent: vec![0; 16] }
    }
}

impl Aliases {
    #[inline(always)]
    pub fn of(&mut self, destination: &Destination) -> Alias {
        let serial = destination.serial();
        match self.recent[serial as usize & (self.recent.len() - 1)] {
            entry if entry >> ALIAS_BITS == serial => Alias::Known(entry as u32 % ALIASES as u32),
            _ => self.look_up(destination),
        }
    }

    #[cold]
    fn look_up(&mut self, destination: &Destination) -> Alias {
        let known = self.by_name.get(destination).copied();
        let alias = known.unwrap_or_else(|| self.add(destination));
        let (serial, mask) = (destination.serial(), self.recent.len() - 1);
        if serial.leading_zeros() >= ALIAS_BITS {
            self.recent[serial as usize & mask] = serial << ALIAS_BITS | u64::from(alias);
        }
        known.map_or(Alias::New(alias), Alias::Known)
    }

    fn add(&mut self, destination: &Destination) -> u32 {
        if self.by_name.len() == ALIASES {
            *self = Self::default();
        } else if self.by_name.len() * 2 > self.recent.len() {
            self.recent = vec![0; self.recent.len() * 2];
        }
        let alias = self.by_name.len() as u32;
        self.by_name.insert(destination.clone(), alias);
        alias
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topic(number: usize) -> Destination {
        Destination::topic(&format!("t.{number}")).unwrap()
    }

    #[test]
    fn a_name_keeps_its_alias_whichever_value_carries_it() {
        let (mut aliases, topics) = (Aliases::default(), (0..100).map(topic).collect::<Vec<_>>());
        for (number, destination) in topics.iter().enumerate() {
            assert_eq!(aliases.of(destination), Alias::New(number as u32));
        }
        for (number, destination) in topics.iter().enumerate() {
            for value in [destination, destination, &topic(number)] {
                assert_eq!(aliases.of(value), Alias::Known(number as u32));
            }
        }
        assert_eq!(aliases.of(&Destination::queue("t.0").unwrap()), Alias::New(100));
    }

    #[test]
    fn past_the_limit_every_name_is_defined_again() {
        let (mut aliases, last) = (Aliases::default(), topic(ALIASES - 1));
        (0..ALIASES - 1)
            .for_each(|number| assert_eq!(aliases.of(&topic(number)), Alias::New(number as u32)));
        assert_eq!(aliases.of(&last), Alias::New(ALIASES as u32 - 1));
        assert_eq!(aliases.of(&topic(ALIASES)), Alias::New(0));
        assert_eq!(aliases.of(&last), Alias::New(1));
    }
}
