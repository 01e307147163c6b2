//! Short ways to make the refusals that many parts of the broker give.

use std::fmt::Display;

use super::{ErrorCode, Refusal};

pub fn malformed(reason: impl Display) -> Refusal {
    Refusal::new(ErrorCode::MALFORMED_FRAME, reason)
}

pub fn violation(reason: impl Display) -> Refusal {
    Refusal::new(ErrorCode::PROTOCOL_VIOLATION, reason)
}

pub fn over_limit(reason: impl Display) -> Refusal {
    Refusal::new(ErrorCode::LIMIT_EXCEEDED, reason)
}

pub fn lost(reason: impl Display) -> Refusal {
    Refusal::new(ErrorCode::CONNECTION_LOST, reason)
}

pub fn shutting_down() -> Refusal {
    Refusal::new(ErrorCode::SHUTTING_DOWN, "the broker is shutting down")
}
