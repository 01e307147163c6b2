//! Each subscriber's backlog of the topics on which that bears on sends: those with `flowControl`,
//! and those whose limits reject. A message counts from when its topic takes it until the
//! subscriber's home reports that it has gone.

use foldhash::HashMap;

use crate::broker::model::ids::Subscriber;
use crate::broker::model::load::{Load, Shift};
use crate::destination::Destination;

#[derive(Debug, Default)]
pub struct Backlogs {
    loads: HashMap<Subscriber, HashMap<Destination, Load>>,
    /// What has been accepted for live subscribers in this turn, and not released. A transaction's
    /// messages are all accepted in one turn, and must fit together.
    promises: HashMap<(Subscriber, Destination), Load>,
}

impl Backlogs {
    pub fn load(&self, subscriber: Subscriber, topic: &Destination) -> Load {
        self.loads.get(&subscriber).and_then(|loads| loads.get(topic)).copied().unwrap_or_default()
    }

    /// As [`Self::load`], with what it has been promised.
    pub fn prospect(&self, subscriber: Subscriber, topic: &Destination) -> Load {
        let promised = self.promises.get(&(subscriber, topic.clone())).copied();
        self.load(subscriber, topic).plus(promised.unwrap_or_default())
    }

    pub fn promise(&mut self, subscriber: Subscriber, topic: &Destination, more: Load) {
        let promised = self.promises.entry((subscriber, topic.clone())).or_default();
        *promised = promised.plus(more);
    }

    /// Counts a message that has been released to a live subscriber.
    pub fn add(&mut self, subscriber: Subscriber, topic: &Destination, more: Load) {
        if !self.promises.is_empty()
            && let Some(promised) = self.promises.get_mut(&(subscriber, topic.clone()))
        {
            *promised = promised.minus(more);
        }
        self.shift(subscriber, topic, Shift::Up, more);
    }

    pub fn start_turn(&mut self) {
        self.promises.clear();
    }

    pub fn shift(&mut self, subscriber: Subscriber, topic: &Destination, shift: Shift, by: Load) {
        let loads = self.loads.entry(subscriber).or_default();
        match (loads.get_mut(topic), shift) {
            (Some(load), Shift::Up) => *load = load.plus(by),
            (Some(load), Shift::Down) if load.messages > by.messages => *load = load.minus(by),
            (None, Shift::Up) => _ = loads.insert(topic.clone(), by),
            (_, Shift::Down) => _ = loads.remove(topic),
        }
    }

    pub fn forget_topic(&mut self, topic: &Destination) {
        self.loads.values_mut().for_each(|loads| _ = loads.remove(topic));
    }

    pub fn forget(&mut self, subscriber: Subscriber) {
        self.loads.remove(&subscriber);
    }
}
