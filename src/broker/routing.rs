//! What the routing thread does to a shard.

use super::Shard;
use super::mail::routes::{News, Relayed, Side};
use super::mail::{Parting, ToEdge, ToOutlet};
use super::model::content::Content;
use super::model::ids::{Caller, ConsumerId};
use crate::destination::Pattern;
use crate::wire::Refusal;

impl Shard {
    /// There is none unless `routing` is on.
    pub fn take_news(&mut self) -> Option<Vec<News>> {
        let news = &mut self.bus.context.news;
        (!news.is_empty()).then(|| std::mem::take(news))
    }

    pub fn end_census(&mut self) {
        self.bus.context.news.push(News::EndOfCensus);
    }

    /// The route to `peer` is connected, or with no side, is not and wants only what is stored.
    pub fn set_route(&mut self, peer: &str, side: Option<Side>) {
        let context = &mut self.bus.context;
        self.bus.owner.change_route(peer, |route| route.set_side(side, context));
    }

    /// Notes which of these patterns a connected peer wants.
    pub fn set_interest(&mut self, peer: &str, patterns: &[(Pattern, bool)]) {
        let context = &mut self.bus.context;
        self.bus.owner.change_route(peer, |route| {
            patterns
                .iter()
                .for_each(|(pattern, is_wanted)| route.set_wanted(pattern, *is_wanted, context))
        });
    }

    pub fn relay(&mut self, relayed: Vec<(ConsumerId, Relayed)>) {
        let context = &mut self.bus.context;
        for (ConsumerId { home, key: consumer }, relayed) in relayed {
            match relayed {
                Relayed::Deliver { count, message } => {
                    let mail = ToOutlet::Deliver { consumer, count, destination: None };
                    context.tell_outlet(home, mail, Some(Content::of(&message)));
                }
                Relayed::Restart => context.tell_outlet(home, ToOutlet::Restart(consumer), None),
                Relayed::Drained => context.tell_outlet(home, ToOutlet::Drained(consumer), None),
                Relayed::End => context.tell_outlet(home, ToOutlet::End(consumer), None),
                Relayed::Parted(Parting { asker, .. }) => {
                    context.answer(Caller { edge: home, asker }, Ok(()))
                }
                Relayed::Cancel(denial) => {
                    context.postbox.post(home, ToEdge::Cancel { consumer, denial })
                }
            }
        }
    }

    /// Publishes `$sys.monitor.route.ACTION`.
    pub fn announce_route(&mut self, action: &str, peer: &str, why: Option<&Refusal>) {
        self.bus.context.announce(&format!("route.{action}"), |details| {
            details.add("route_name", peer);
            if let Some(why) = why {
                details
                    .add("event_reason", why.code().name())
                    .add("event_description", why.reason());
            }
        });
    }
}
