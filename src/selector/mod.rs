//! Message selectors: the SQL subset of Jakarta Messaging 3.1, section 3.8.1. Depends on `message`.
//!
//! A selector is compiled once, and then reads encoded messages in place, without allocating.
//!
//! ```text
//! text → lexer → parser → expression ─→ evaluate      against a message
//!                                    └→ fingerprint   against 12 bytes that stand for one
//! ```

mod error;
mod evaluate;
mod expression;
mod fingerprint;
mod lexer;
mod like;
pub mod limits;
mod literal;
mod number;
mod parser;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use error::{Cause, SelectorError};
use expression::Program;
pub use fingerprint::Fingerprint;
use fingerprint::Requirement;

use crate::message::envelope::Envelope;

/// A compiled selector. Clones share it, and two are equal if their texts are.
#[derive(Clone)]
pub struct Selector(Arc<Compiled>);

struct Compiled {
    text: Box<str>,
    program: Program,
    requirement: Requirement,
}

impl Selector {
    /// Compiles `text`. Empty or blank text means that there is no selector.
    pub fn parse(text: &str) -> Result<Option<Self>, SelectorError> {
        let program = parser::parse(text).map_err(|fault| fault.locate(text))?;
        Ok(program.map(|program| {
            let requirement = Requirement::of(&program);
            Self(Arc::new(Compiled { text: text.into(), program, requirement }))
        }))
    }

    /// The text as it was given.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// Whether the selector is true of `message`, and so neither false nor unknown.
    ///
    /// `delivery_count` is JMSXDeliveryCount as the consumer would see it: 1 for a first delivery.
    pub fn matches(&self, message: &Envelope<'_>, delivery_count: u32) -> bool {
        evaluate::matches(&self.0.program, message, delivery_count)
    }

    /// False only if no message with this fingerprint matches, at any delivery count.
    #[inline]
    pub fn may_match(&self, fingerprint: Fingerprint) -> bool {
        self.0.requirement.is_met_by(fingerprint)
    }
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Selector {}

impl Hash for Selector {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Debug for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Selector").field(&self.as_str()).finish()
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
