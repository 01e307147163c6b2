//! What defines a durable subscription. Definitions are the messages of one lane of `$sys.meta`.
//!
//! ```text
//! u8 kind (1) | u64 id | text client id | text name | text pattern | u8 flags | text selector
//! ```

use std::fmt;
use std::sync::Arc;

use crate::destination::Pattern;
use crate::wire::codec::{Malformed, Put, Reader};

const DURABLE: u8 = 1;
const SHARED: u8 = 1;

/// What a client calls a durable subscription. The client id may be empty.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DurableName {
    pub client_id: Arc<str>,
    pub name: Arc<str>,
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
}

impl Definition {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![DURABLE];
        out.put_u64(self.id);
        [&self.name.client_id, &self.name.name, self.pattern.as_str()]
            .into_iter()
            .for_each(|text| out.put_text(text));
        out.put_u8(if self.is_shared { SHARED } else { 0 });
        // No selector.
        out.put_text("");
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut fields = Reader::new(bytes);
        if fields.u8()? != DURABLE {
            return Err(Malformed("a definition is of an unknown kind"));
        }
        Ok(Self {
            id: fields.u64()?,
            name: DurableName { client_id: fields.text()?.into(), name: fields.text()?.into() },
            pattern: Pattern::new(fields.text()?)
                .map_err(|_| Malformed("a definition's pattern is not valid"))?,
            is_shared: fields.u8()? & SHARED != 0,
        })
    }
}
