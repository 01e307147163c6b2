//! Each subscriber's backlog of the topics on which that bears on sends: those with `flowControl`,
//! and those whose limits reject. A message counts from when its topic takes it until the
//! subscriber's home reports that it has gone.

use foldhash::HashMap;

use crate::broker::mail::{Shift, Subscriber};
use crate::broker::subject::Load;
use crate::destination::Destination;

#[derive(Debug, Default)]
pub struct Scales {
    loads: HashMap<Subscriber, HashMap<Destination, Load>>,
}

impl Scales {
    pub fn load(&self, subscriber: Subscriber, topic: &Destination) -> Load {
        self.loads.get(&subscriber).and_then(|loads| loads.get(topic)).copied().unwrap_or_default()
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

    pub fn forget(&mut self, subscriber: Subscriber) {
        self.loads.remove(&subscriber);
    }
}
