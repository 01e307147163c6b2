//! The compiled form of a selector: a tree whose chains are flat, so that length adds no depth.

use super::error::Cause;
use super::like::Pattern;
use super::number::{Number, Operator};

#[derive(Debug)]
pub struct Program {
    pub condition: Expression,
    /// The names that [`Field::Property`] counts in, each once.
    pub properties: Vec<Box<str>>,
    /// Whether the message's id must be spelt out before evaluating.
    pub reads_message_id: bool,
}

#[derive(Debug)]
pub enum Expression {
    Bool(bool),
    Number(Number),
    Text(Box<[u8]>),
    Field(Field),
    Sign {
        is_negative: bool,
        operand: Box<Self>,
    },
    /// Applied from left to right.
    Arithmetic(Box<Self>, Vec<(Operator, Self)>),
    Compare(Comparison, Box<[Self; 2]>),
    /// The value, the low bound and the high bound.
    Between {
        is_negated: bool,
        operands: Box<[Self; 3]>,
    },
    /// The list is sorted.
    In(Field, Vec<Box<[u8]>>),
    Like(Field, Box<Pattern>),
    IsNull(Field),
    Not(Box<Self>),
    And(Vec<Self>),
    Or(Vec<Self>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// What an identifier refers to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    CorrelationId,
    DeliveryCount,
    DeliveryMode,
    DeliveryTime,
    Expiration,
    MessageId,
    Priority,
    Redelivered,
    Timestamp,
    Type,
    Property(usize),
}

impl Field {
    /// The header called `name`, or `None` if that is a property's name.
    pub fn header(name: &str) -> Result<Option<Self>, Cause> {
        Ok(Some(match name {
            "JMSCorrelationID" => Self::CorrelationId,
            "JMSDeliveryMode" => Self::DeliveryMode,
            "JMSDeliveryTime" => Self::DeliveryTime,
            "JMSExpiration" => Self::Expiration,
            "JMSMessageID" => Self::MessageId,
            "JMSPriority" => Self::Priority,
            "JMSRedelivered" => Self::Redelivered,
            "JMSTimestamp" => Self::Timestamp,
            "JMSType" => Self::Type,
            "JMSXDeliveryCount" => Self::DeliveryCount,
            "JMSDestination" | "JMSReplyTo" => return Err(Cause::UnselectableHeader),
            _ => return Ok(None),
        }))
    }

    fn kind(self) -> Option<Kind> {
        match self {
            Self::CorrelationId | Self::DeliveryMode | Self::MessageId | Self::Type => {
                Some(Kind::String)
            }
            Self::DeliveryCount
            | Self::DeliveryTime
            | Self::Expiration
            | Self::Priority
            | Self::Timestamp => Some(Kind::Number),
            Self::Redelivered => Some(Kind::Condition),
            Self::Property(_) => None,
        }
    }
}

/// An expression's type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Condition,
    Number,
    String,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Condition => "a condition",
            Self::Number => "a number",
            Self::String => "a string",
        }
    }
}

impl Expression {
    /// `None` for a property, whose type only a message can tell.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Field(field) => field.kind(),
            Self::Text(_) => Some(Kind::String),
            Self::Number(_) | Self::Sign { .. } | Self::Arithmetic(..) => Some(Kind::Number),
            _ => Some(Kind::Condition),
        }
    }

    /// Refuses an expression that cannot be of the `expected` type for any message.
    pub fn check(&self, expected: Kind) -> Result<(), Cause> {
        match self.kind() {
            Some(found) if found != expected => {
                Err(Cause::Type { expected: expected.name(), found: found.name() })
            }
            _ => Ok(()),
        }
    }
}
