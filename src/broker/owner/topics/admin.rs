//! Topics as administrators see and change them, one place of the table at a time. `None`, or
//! false, says that the place is past its end.

use std::sync::Arc;

use super::Topics;
use super::topic::Details;
use crate::broker::context::Context;
use crate::broker::model::ids::TopicId;
use crate::broker::model::profile::Profile;
use crate::broker::model::reason::Reason;
use crate::broker::model::rows::DestinationRow;
use crate::broker::owner::channels::Channels;
use crate::destination::{Destination, Pattern};

impl Topics {
    fn at(&self, index: usize) -> Option<Option<TopicId>> {
        (index < self.topics.capacity())
            .then(|| self.topics.contains(index).then_some(TopicId(index as u32)))
    }

    pub fn describe(
        &self,
        index: usize,
        is_wanted: impl Fn(&str) -> bool,
        context: &Context,
    ) -> Option<Option<DestinationRow>> {
        let details = self.at(index)?.map(|_| &*self.topics[index].details);
        let details =
            details.filter(|it| !it.is_deleted && is_wanted(it.profile.destination.name()));
        Some(details.map(|Details { profile, producers, .. }| {
            let mut row = DestinationRow {
                name: profile.destination.name().into(),
                is_static: profile.is_static,
                producers: (*producers).into(),
                durables: self.subscriptions.durables(profile, context).len() as u64,
                ..DestinationRow::default()
            };
            self.subscriptions.for_each_subscriber(profile, context, |_, _| row.consumers += 1);
            row
        }))
    }

    /// The topic, if it has more to keep it than its entry.
    pub fn busy(&self, index: usize) -> Option<Option<Destination>> {
        let details = self.at(index)?.map(|id| &self.topics[id.0 as usize].details);
        let busy = details.filter(|details| details.pins > details.profile.is_static.into());
        Some(busy.map(|details| details.profile.destination.clone()))
    }

    pub fn revise(&mut self, index: usize, channels: &mut Channels, context: &mut Context) -> bool {
        let Some(found) = self.at(index) else { return false };
        let Some(id) = found else { return true };
        let old = self.profile(id).clone();
        let new = Profile::new(old.destination.clone(), &context.config, context.shard_count)
            .at(context.shard);
        if new == *old {
            return true;
        }
        let new = Arc::new(new);
        // So that it outlasts what follows.
        self.pin(id);
        let loses_values = new.policy.last_value != old.policy.last_value
            && self.last_values.clear(&old.destination).is_some();
        self.last_values.revise(&new);
        if !new.counts_backlogs() && old.counts_backlogs() {
            self.backlogs.forget_topic(&old.destination);
        }
        self.dynamic = self.dynamic + usize::from(old.is_static) - usize::from(new.is_static);
        let topic = &mut self.topics[index];
        topic.details.pins += usize::from(new.is_static);
        topic.details.pins -= usize::from(old.is_static) + usize::from(loses_values);
        topic.adopt(id, new, channels, context);
        self.unpin(id, channels, context);
        true
    }

    /// Returns how many last values and delayed messages this has discarded.
    pub fn purge(
        &mut self,
        index: usize,
        pattern: &Pattern,
        channels: &mut Channels,
        context: &mut Context,
    ) -> Option<u64> {
        let concerns = |topics: &Self, id| pattern.matches(topics.profile(id).destination.name());
        let mut unpinned = Vec::new();
        if index == 0 {
            let delayed = self.delayed.iter().filter(|(_, delayed)| concerns(self, delayed.topic));
            for key in delayed.map(|(&key, _)| key).collect::<Vec<_>>() {
                unpinned.extend(self.delayed.remove(&key).map(|delayed| delayed.topic));
            }
        }
        let mut count = unpinned.len() as u64;
        context.counters.count_discards(Reason::Purged, count);
        if let Some(id) = self.at(index)?.filter(|&id| concerns(self, id))
            && let Some(values) =
                self.last_values.clear(&self.topics[index].details.profile.destination)
        {
            count += values;
            unpinned.push(id);
        }
        unpinned.into_iter().for_each(|id| self.unpin(id, channels, context));
        Some(count)
    }
}
