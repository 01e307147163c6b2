//! The consumers of queues that other brokers own. Such a queue holds only what waits to be sent to
//! its owner, so all that they do is passed to the routing thread.

use std::sync::Arc;

use foldhash::HashMap;

use crate::broker::context::Context;
use crate::broker::mail::routes::{Act, Loan, News};
use crate::broker::mail::{AttachRequest, ToOwner};
use crate::broker::model::ids::{Caller, ConsumerId, ShardId};

/// Each with its queue's owner.
#[derive(Debug, Default)]
pub struct Borrowers(HashMap<ConsumerId, Arc<str>>);

impl Borrowers {
    pub fn contains(&self, consumer: ConsumerId) -> bool {
        self.0.contains_key(&consumer)
    }

    /// Returns whether `mail` concerns such a consumer, and so has been dealt with.
    pub fn intercept(&mut self, home: ShardId, mail: &ToOwner, context: &mut Context) -> bool {
        let (key, act) = match *mail {
            // The broker's own consumers are those that send the messages on, or show them.
            ToOwner::Attach { asker, consumer: key, ref queue, ref request } => {
                let AttachRequest { mode, ref selector, ref identity } = *request;
                let owner = context.config.catalog.owner_of(queue);
                let Some(owner) = owner.filter(|_| !identity.is_privileged).map(Arc::from) else {
                    return false;
                };
                self.0.insert(ConsumerId { home, key }, Arc::clone(&owner));
                let loan = Loan { queue: queue.clone(), owner, selector: selector.clone(), mode };
                context.news.push(News::Borrow(ConsumerId { home, key }, loan.into()));
                context.answer(Caller { edge: home, asker }, Ok(()));
                return true;
            }
            ToOwner::Credit { consumer, messages, bytes } => {
                (consumer, Act::Credit { messages, bytes })
            }
            ToOwner::Acknowledge { consumer, ref tags } => {
                (consumer, Act::Acknowledge(tags.clone()))
            }
            ToOwner::Reject { consumer, ref tags } => (consumer, Act::Reject(tags.clone())),
            ToOwner::Recover { consumer, first_unread } => {
                (consumer, Act::Recover { first_unread })
            }
            ToOwner::Drain(consumer) => (consumer, Act::Drain),
            ToOwner::Release { consumer, parting } => (consumer, Act::Release(parting)),
            ToOwner::Detach { consumer, parting } => (consumer, Act::Detach(parting)),
            _ => return false,
        };
        self.report(ConsumerId { home, key }, act, context)
    }

    /// Returns whether there is such a consumer.
    pub fn report(&mut self, consumer: ConsumerId, act: Act, context: &mut Context) -> bool {
        let owner = match act {
            Act::Detach(_) => self.0.remove(&consumer),
            _ => self.0.get(&consumer).cloned(),
        };
        owner.map(|owner| context.news.push(News::Act(consumer, owner, act))).is_some()
    }
}
