//! What one subscription holds of each topic whose `maxmsgs` or `maxbytes` it enforces itself. The
//! limits are each topic's own, so that one topic never crowds out another's messages.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::line::Place;
use crate::broker::model::load::Load;
use crate::broker::model::profile::Profile;
use crate::destination::Destination;

#[derive(Debug, Default)]
pub struct Quota {
    topics: HashMap<Destination, Share>,
}

#[derive(Debug, Default)]
struct Share {
    load: Load,
    /// By arrival.
    places: BTreeMap<u64, Place>,
}

/// With `rejectIncoming`, the topic's owner enforces the limits.
#[inline]
fn applies_to(topic: &Profile) -> bool {
    topic.has_limits() && !topic.rejects()
}

impl Quota {
    /// Whether one more message of `length` bytes would be too much.
    #[inline]
    pub fn is_full(&self, topic: &Profile, length: usize) -> bool {
        let load = || self.topics.get(&topic.destination).map(|share| share.load);
        applies_to(topic) && topic.is_exceeded_by(load().unwrap_or_default().plus(Load::of(length)))
    }

    #[inline]
    pub fn add(&mut self, topic: &Profile, place: Place, length: usize) {
        if applies_to(topic) {
            let share = self.topics.entry(topic.destination.clone()).or_default();
            share.load = share.load.plus(Load::of(length));
            share.places.insert(place.arrival(), place);
        }
    }

    #[inline]
    pub fn remove(&mut self, topic: &Profile, place: Place, length: usize) {
        if applies_to(topic)
            && let Some(share) = self.topics.get_mut(&topic.destination)
            && share.places.remove(&place.arrival()).is_some()
        {
            share.load = share.load.minus(Load::of(length));
            if share.places.is_empty() {
                self.topics.remove(&topic.destination);
            }
        }
    }

    /// The topic's messages, the oldest first.
    pub fn places(&self, topic: &Profile) -> impl Iterator<Item = Place> + use<'_> {
        self.topics
            .get(&topic.destination)
            .into_iter()
            .flat_map(|share| share.places.values().copied())
    }
}
