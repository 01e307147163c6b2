//! Why a selector is refused, and where in its text.

use super::limits::{MAX_BYTES, MAX_DEPTH, MAX_PROPERTIES, MAX_SEARCHES, MAX_WILDCARD_RUN};
use crate::wire::{ErrorCode, Refusal};

/// A selector that breaks the grammar, the type rules or a limit.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the selector is invalid at position {position}: {cause}")]
pub struct SelectorError {
    cause: Cause,
    position: usize,
}

impl SelectorError {
    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    /// The character at which the fault starts, from 1. One past the last, if the text ends early.
    pub fn position(&self) -> usize {
        self.position
    }
}

impl From<SelectorError> for Refusal {
    fn from(error: SelectorError) -> Self {
        Self::new(ErrorCode::INVALID_SELECTOR, error)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("{0:?} has no meaning here")]
    Character(char),
    #[error("strings take plain single quotes, as in 'text'")]
    WrongQuote,
    #[error("the comparisons are =, <>, <, <=, > and >=")]
    WrongComparison,
    #[error("the string has no closing quote")]
    UnclosedString,
    #[error("the number is malformed")]
    MalformedNumber,
    #[error("the number is out of range")]
    NumberOutOfRange,
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("NULL is not a value; use IS NULL or IS NOT NULL")]
    NullAsValue,
    #[error("JMSDestination and JMSReplyTo cannot be used in a selector")]
    UnselectableHeader,
    #[error("IN, LIKE and IS apply only to a property or a header")]
    NotAnIdentifier,
    #[error("expected {expected}, but this is {found}")]
    Type { expected: &'static str, found: &'static str },
    #[error("ESCAPE takes exactly one character")]
    EscapeLength,
    #[error("the pattern's escape character must be followed by %, _ or itself")]
    EscapeSequence,
    #[error("it is longer than {MAX_BYTES} bytes")]
    TooLong,
    #[error("it nests more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("it names more than {MAX_PROPERTIES} different properties")]
    TooManyProperties,
    #[error("more than {MAX_SEARCHES} LIKE patterns have something between two %")]
    TooManySearches,
    #[error("a part between two % that holds _ is longer than {MAX_WILDCARD_RUN} characters")]
    WildcardRunTooLong,
}

/// A cause at a byte offset. Characters are counted only once, when compiling has failed.
#[derive(Debug)]
pub(super) struct Fault {
    /// Boxed to keep the parser's stack frames small, which hold many results each.
    cause: Box<Cause>,
    offset: usize,
}

impl Cause {
    pub(super) fn at(self, offset: usize) -> Fault {
        Fault { cause: Box::new(self), offset }
    }
}

impl Fault {
    pub(super) fn locate(self, text: &str) -> SelectorError {
        let started = text.char_indices().take_while(|&(offset, _)| offset <= self.offset).count();
        let position = started + usize::from(self.offset == text.len());
        SelectorError { cause: *self.cause, position }
    }
}
