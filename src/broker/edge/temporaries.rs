//! A client's temporary destinations. It alone may consume from them, and they end with it.

use foldhash::HashSet;

use super::bus::Bus;
use super::consuming::Consuming;
use crate::broker::mail::ToOwner;
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::Asker;
use crate::destination::{Destination, is_temporary, temporary_prefix};
use crate::wire::{ErrorCode, Refusal};

const MAX_TEMPORARIES: usize = 65_536;

#[derive(Debug)]
pub struct Temporaries {
    connection_id: u64,
    /// A route stands in for the temporary destinations of other brokers.
    is_route: bool,
    owned: HashSet<Destination>,
}

impl Temporaries {
    pub fn new(identity: &Identity) -> Self {
        Self {
            connection_id: identity.connection_id,
            is_route: identity.route().is_some(),
            owned: HashSet::default(),
        }
    }

    /// Its owner will answer `asker`.
    pub fn create(
        &mut self,
        destination: Destination,
        asker: Asker,
        bus: &mut Bus,
    ) -> Result<(), Refusal> {
        let prefix = temporary_prefix(self.connection_id);
        let is_stand_in = self.is_route && is_temporary(destination.name());
        if !is_stand_in && !destination.name().starts_with(&prefix) {
            let reason = format!("this connection's temporary names start with {prefix}");
            return Err(Refusal::new(ErrorCode::NOT_PERMITTED, reason));
        } else if self.owned.len() >= MAX_TEMPORARIES {
            let reason = "the connection has 65,536 temporary destinations";
            return Err(Refusal::new(ErrorCode::LIMIT_EXCEEDED, reason));
        } else if !self.owned.insert(destination.clone()) {
            let reason = format!("{destination} exists already");
            return Err(Refusal::new(ErrorCode::DESTINATION_IN_USE, reason));
        }
        bus.tell(bus.owner_of(&destination), ToOwner::CreateTemporary { asker, destination });
        Ok(())
    }

    /// Its owner could not make it.
    pub fn forget(&mut self, destination: &Destination) {
        self.owned.remove(destination);
    }

    /// Its owner will answer `asker`.
    pub fn delete(
        &mut self,
        destination: Destination,
        asker: Asker,
        consuming: &Consuming,
        bus: &mut Bus,
    ) -> Result<(), Refusal> {
        if !self.owned.contains(&destination) {
            return Err(self.disown(&destination));
        } else if consuming.reads(&destination) {
            let reason = format!("{destination} has a consumer; close that first");
            return Err(Refusal::new(ErrorCode::DESTINATION_IN_USE, reason));
        }
        self.owned.remove(&destination);
        let asker = Some(asker);
        bus.tell(bus.owner_of(&destination), ToOwner::DeleteTemporary { asker, destination });
        Ok(())
    }

    /// Whether the client may consume from `destination`, as far as its being temporary goes.
    pub fn check(&self, destination: &Destination) -> Result<(), Refusal> {
        let is_foreign = is_temporary(destination.name()) && !self.owned.contains(destination);
        if is_foreign { Err(self.disown(destination)) } else { Ok(()) }
    }

    fn disown(&self, destination: &Destination) -> Refusal {
        if destination.name().starts_with(&temporary_prefix(self.connection_id)) {
            return Denial::NoSuchTemporary.about(destination);
        }
        let reason = format!("{destination} is not a temporary destination of this connection");
        Refusal::new(ErrorCode::NOT_PERMITTED, reason)
    }

    pub fn close_all(self, bus: &mut Bus) {
        for destination in self.owned {
            let owner = bus.owner_of(&destination);
            bus.tell(owner, ToOwner::DeleteTemporary { asker: None, destination });
        }
    }
}
