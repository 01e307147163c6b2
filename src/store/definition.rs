//! What defines a durable subscription. Definitions are the messages of one lane of `$sys.meta`.
//!
//! ```text
//! u8 kind (1) | u64 id | text client id | text name | text pattern | u8 flags | text selector
//!             | text user, if any
//! ```

use std::fmt;
use std::sync::Arc;

use crate::destination::Pattern;
use crate::selector::Selector;
use crate::wire::codec::{Malformed, Put, Reader};

/// Starts the name of a leased subscription, and no name that a client chooses.
pub const LEASE_PREFIX: &str = "$FT$.";
const DURABLE: u8 = 1;
const SHARED: u8 = 1;
const NO_LOCAL: u8 = 2;

/// What a client calls a durable subscription. The client id may be empty.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DurableName {
    pub client_id: Arc<str>,
    pub name: Arc<str>,
    /// Of a shared subscription that ends with its last consumer. Such names are a space of their
    /// own, and are never stored.
    pub is_transient: bool,
}

impl DurableName {
    /// Whether it stands in for a fault-tolerant client's plain subscriber, and so ends by itself.
    pub fn is_leased(&self) -> bool {
        self.name.starts_with(LEASE_PREFIX)
    }

    /// Whether it is kept until someone deletes it, which takes the rights of a durable.
    pub fn is_permanent(&self) -> bool {
        !self.is_transient && !self.is_leased()
    }

    /// What statistics call such a subscription.
    pub fn kind(&self) -> &'static str {
        if self.is_transient { "shared" } else { "durable" }
    }
}

impl fmt::Display for DurableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.client_id {
            "" => f.write_str(&self.name),
            client_id => write!(f, "{client_id}:{}", self.name),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Definition {
    /// Random, so that a subscription never inherits the messages of an earlier one of its name.
    pub id: u64,
    pub name: DurableName,
    pub pattern: Pattern,
    pub is_shared: bool,
    pub selector: Option<Selector>,
    /// Whether it leaves out what connections with its client id send.
    pub no_local: bool,
    /// Who made it, if authorization was on. It collects only what that user may have.
    pub user: Option<Arc<str>>,
}

impl Definition {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![DURABLE];
        out.put_u64(self.id);
        [&self.name.client_id, &self.name.name, self.pattern.as_str()]
            .into_iter()
            .for_each(|text| out.put_text(text));
        out.put_u8((u8::from(self.is_shared) * SHARED) | (u8::from(self.no_local) * NO_LOCAL));
        out.put_text(self.selector.as_ref().map_or("", Selector::as_str));
        self.user.iter().for_each(|user| out.put_text(user));
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut fields = Reader::new(bytes);
        if fields.u8()? != DURABLE {
            return Err(Malformed("a definition is of an unknown kind"));
        }
        let (id, client_id, name) = (fields.u64()?, fields.text()?.into(), fields.text()?.into());
        let (pattern, flags, selector) = (fields.text()?, fields.u8()?, fields.text()?);
        // An empty one stands for none, so that a later version can add fields after it.
        let user = if fields.is_empty() { "" } else { fields.text()? };
        Ok(Self {
            id,
            name: DurableName { client_id, name, is_transient: false },
            pattern: Pattern::new(pattern)
                .map_err(|_| Malformed("a definition's pattern is not valid"))?,
            is_shared: flags & SHARED != 0,
            selector: Selector::parse(selector)
                .map_err(|_| Malformed("a definition's selector is not valid"))?,
            no_local: flags & NO_LOCAL != 0,
            user: (!user.is_empty()).then(|| user.into()),
        })
    }

    /// Whether both collect the same messages.
    pub fn collects_as(&self, other: &Self) -> bool {
        (&self.pattern, &self.selector, self.no_local)
            == (&other.pattern, &other.selector, other.no_local)
    }
}
