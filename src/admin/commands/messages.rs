//! The commands that look at, move or delete single messages.

use std::collections::BTreeMap;

use super::{Caller, Outcome, Reply, Rows, bad_command, counted, not_found};
use crate::admin::browse;
use crate::admin::courier::{Courier, Room};
use crate::broker::rows::Purge;
use crate::config::Overflow;
use crate::destination::DestinationKind::{Queue, Topic};
use crate::destination::{Destination, DestinationKind, Pattern, UNDELIVERED, is_system_queue};
use crate::message::envelope::MAX_OVERHEAD_BYTES;
use crate::message::property::{ORIGIN, ORIGIN_KIND};
use crate::message::{Message, RawMessage};
use crate::selector::Selector;
use crate::wire::Refusal;

/// The origins that one `redeliver` serves.
const MAX_ORIGINS: usize = 10_000;

impl Caller<'_> {
    pub async fn delete_message(&self, id: String) -> Outcome {
        match self.hub.remote.purge(Purge::Message(id.clone())).await? {
            0 => Err(not_found(format_args!("waiting message {id}"))),
            count => Ok(Reply::counting("Deleted", count)),
        }
    }

    pub async fn browse(
        &self,
        queue: &Destination,
        selector: Option<Selector>,
        limit: Option<usize>,
    ) -> Outcome {
        let limit = limit.unwrap_or(browse::DEFAULT_MESSAGES);
        if !(1..=browse::MAX_MESSAGES).contains(&limit) {
            return Err(bad_command(format_args!(
                "the limit is from 1 to {}",
                browse::MAX_MESSAGES
            )));
        }
        self.depth(queue.name()).await?;
        let source = (queue.name(), text_of(&selector));
        let browse::Head { rows, is_complete } =
            browse::read(&self.hub.remote, self.user, source, limit).await?;
        let notice = (!is_complete).then(|| format!("there are more than these {}", rows.len()));
        Ok(Reply::listing("messages", Rows::Objects(rows)).noting(notice))
    }

    /// Takes no more messages than `from` has at the start, so it ends whatever feeds that.
    pub async fn move_queue(
        &self,
        from: &Destination,
        to: &Destination,
        selector: Option<Selector>,
    ) -> Outcome {
        if from == to {
            return Err(bad_command("the two queues are the same"));
        }
        let (most, target) = (self.depth(from.name()).await?, (to, self.room(to).await?));
        let mut courier = Courier::connect(&self.hub.remote, self.user).await?;
        let (moved, outcome) = courier.carry((from.name(), text_of(&selector)), target, most).await;
        courier.close().await;
        if let Err(refusal) = outcome {
            return Err(self.cut_short(&format!("move {from} to {to}"), moved, refusal).await);
        }
        let notice = (selector.is_none() && moved < most).then(|| {
            format!("left {}: not yet due, or a consumer's", counted(most - moved, "message"))
        });
        Ok(Reply::counting("Moved", moved).noting(notice))
    }

    /// Serves one origin after another, so that one that refuses holds up no other.
    pub async fn redeliver(&self, selector: Option<Selector>) -> Outcome {
        let mut courier = Courier::connect(&self.hub.remote, self.user).await?;
        let origins = self.origins(&mut courier, text_of(&selector)).await?;
        let narrowing = selector.map(|it| format!(" AND ({})", it.as_str())).unwrap_or_default();
        let (mut total, mut notices, mut failure) = (0, Vec::new(), None);
        for ((kind, name), most) in origins {
            let origin = Destination::new(kind, &name)?;
            let name = name.replace('\'', "''");
            let selector = format!("{ORIGIN} = '{name}' AND {ORIGIN_KIND} = '{kind}'{narrowing}");
            let target = (&origin, self.room(&origin).await?);
            let (moved, outcome) = match self.may_fill(&origin) {
                Ok(()) => courier.carry((UNDELIVERED, &selector), target, most).await,
                Err(refusal) => (0, Err(refusal)),
            };
            total += moved;
            if kind == Topic && moved > 0 {
                notices.push(format!("every subscriber of {origin} gets its messages again"));
            }
            if let Err(refusal) = outcome {
                notices.push(format!(
                    "left {} of {origin}: {refusal}",
                    counted(most - moved, "message")
                ));
                failure = Some(refusal);
            }
        }
        courier.close().await;
        match failure {
            Some(refusal) if total == 0 => Err(refusal),
            _ => Ok(Reply::counting("Redelivered", total).noting(notices)),
        }
    }

    /// How many of the undelivered messages that are there now come from each origin.
    async fn origins(
        &self,
        courier: &mut Courier,
        selector: &str,
    ) -> Result<BTreeMap<(DestinationKind, String), u64>, Refusal> {
        let (most, mut origins) = (self.depth(UNDELIVERED).await?, BTreeMap::new());
        let mut count = |bytes: &[u8]| {
            if let Some(origin) = Message::decode(bytes).ok().and_then(|it| it.undelivered_origin())
            {
                *origins.entry((origin.kind(), origin.name().to_owned())).or_default() += 1;
            }
            origins.len() < MAX_ORIGINS
        };
        courier
            .browse((UNDELIVERED, selector), most, MAX_OVERHEAD_BYTES, |it| count(&it.bytes))
            .await?;
        Ok(origins)
    }

    /// The messages that a queue has. Consuming from one that is not there would make it.
    async fn depth(&self, queue: &str) -> Result<u64, Refusal> {
        match self.find(Queue, &Pattern::new(queue)?).await? {
            Some(row) => Ok(row.messages),
            None if is_system_queue(queue) => Ok(0),
            None => Err(not_found(format_args!("queue {queue}"))),
        }
    }

    async fn room(&self, target: &Destination) -> Result<Room, Refusal> {
        let policy = self.config.catalog.policy(target);
        let refuses = target.kind() == Queue && policy.overflow != Overflow::DiscardOld;
        if !refuses || policy.max_messages.or(policy.max_bytes).is_none() {
            return Ok(Room { messages: u64::MAX, bytes: u64::MAX });
        }
        let row = self.find(Queue, &Pattern::new(target.name())?).await?.unwrap_or_default();
        let left = |limit: Option<u64>, used| limit.unwrap_or(u64::MAX).saturating_sub(used);
        Ok(Room {
            messages: left(policy.max_messages, row.messages),
            bytes: left(policy.max_bytes, row.bytes),
        })
    }

    /// The error of a move that stopped. What it had committed is a change like any other.
    async fn cut_short(&self, what: &str, moved: u64, refusal: Refusal) -> Refusal {
        if moved == 0 {
            return refusal;
        }
        let moved = counted(moved, "message");
        self.record(&format!("{what}, stopped after {moved}")).await;
        Refusal::new(refusal.code(), format!("stopped after moving {moved}: {}", refusal.reason()))
    }
}

fn text_of(selector: &Option<Selector>) -> &str {
    selector.as_ref().map_or("", Selector::as_str)
}
