//! Twelve bytes that stand for a message, so that a queue can pass over one on disk unread.
//!
//! A fingerprint records equalities that hold for a message. A selector's [`Requirement`] is the
//! equalities without which it cannot be true. The hashes may change from one build to the next,
//! so fingerprints are never stored or sent.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::evaluate::Operand;
use super::expression::{Comparison, Expression, Field, Program};
use super::number::Number;
use crate::message::envelope::Envelope;
use crate::message::header::{self, Header};
use crate::message::value::Entries;

/// With 5 of 64 bits for each, an equality that does not hold seems to in about 1 of 2,000
/// messages with 3 properties, 1 of 250 with 5, and 1 of 20 with 10.
const BITS_PER_EQUALITY: u32 = 5;

/// Below this, no integer is rounded on its way to a float.
const EXACT_IN_FLOAT: f32 = (1 << f32::MANTISSA_DIGITS) as f32;

const TYPE_NAME: &[u8] = b"JMSType";

/// What [`Selector::may_match`](super::Selector::may_match) needs to know of a message. The
/// default is that of a message with no headers or properties.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Fingerprint {
    /// A Bloom filter over the properties and JMSType.
    equalities: u64,
    /// A hash of JMSCorrelationID, or 0 if there is none.
    correlation: u32,
}

const _: () = assert!(size_of::<Fingerprint>() == 12 && align_of::<Fingerprint>() == 4);

impl Fingerprint {
    /// That of `message`. It must be taken again if a header or a property changes.
    #[inline]
    pub fn of(message: &Envelope<'_>) -> Self {
        if message.headers.is_empty() { Self::default() } else { Self::of_block(message.headers) }
    }

    fn of_block(block: &[u8]) -> Self {
        let (mut equalities, mut correlation) = (0, 0);
        for (tag, field) in header::fields(block) {
            if tag == Header::CorrelationId as u8 {
                correlation = correlation_hash(field);
            } else if tag == Header::Type as u8 {
                equalities |= equality_bits(TYPE_NAME, Operand::Text(field));
            } else if tag == Header::Properties as u8 || tag == Header::ProviderProperties as u8 {
                for (name, value) in Entries::new(field) {
                    equalities |= equality_bits(name, value.scalar().into());
                }
            }
        }
        Self { equalities, correlation }
    }
}

fn correlation_hash(id: &[u8]) -> u32 {
    (FixedState::default().hash_one(id) as u32).max(1)
}

fn equality_bits(name: &[u8], value: Operand<'_>) -> u64 {
    let state = FixedState::default();
    let hash = match value {
        Operand::Text(text) => state.hash_one((name, text)),
        Operand::Bool(value) => state.hash_one((name, value)),
        // Every number counts as a double, so that 5 is 5.0. Adding zero turns -0.0 into 0.0.
        Operand::Number(number) => state.hash_one((name, (number.to_double() + 0.0).to_bits())),
        Operand::Unknown | Operand::Other => return 0,
    };
    (0..BITS_PER_EQUALITY).fold(0, |bits, index| bits | 1 << (hash >> (6 * index) & 63))
}

/// What the fingerprint of every message that a selector matches must show.
#[derive(Debug)]
pub(super) enum Requirement {
    /// All of these bits, which may be none.
    Equalities(u64),
    /// One of these hashes, which are sorted.
    Correlation(Vec<u32>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl Requirement {
    const NOTHING: Self = Self::Equalities(0);

    pub fn of(program: &Program) -> Self {
        Self::of_condition(&program.condition, &program.properties)
    }

    fn of_condition(condition: &Expression, names: &[Box<str>]) -> Self {
        let of_term = |term| Self::of_condition(term, names);
        match condition {
            Expression::And(terms) => {
                Self::All(terms.iter().map(of_term).filter(|term| !term.is_nothing()).collect())
            }
            Expression::Or(terms) => Self::any(terms.iter().map(of_term).collect()),
            Expression::Field(field) => Self::one_of(*field, &[Operand::Bool(true)], names),
            Expression::In(field, list) => {
                let values: Vec<_> = list.iter().map(|text| Operand::Text(text)).collect();
                Self::one_of(*field, &values, names)
            }
            Expression::Compare(Comparison::Equal, operands) => match &**operands {
                [Expression::Field(field), other] | [other, Expression::Field(field)] => {
                    equal_values(other)
                        .map_or(Self::NOTHING, |values| Self::one_of(*field, &values, names))
                }
                _ => Self::NOTHING,
            },
            _ => Self::NOTHING,
        }
    }

    /// That `field` has one of `values`.
    fn one_of(field: Field, values: &[Operand<'_>], names: &[Box<str>]) -> Self {
        let name = match field {
            Field::Property(index) => names[index].as_bytes(),
            Field::Type => TYPE_NAME,
            Field::CorrelationId => {
                let hash = |value: &Operand<'_>| match value {
                    Operand::Text(id) => Some(correlation_hash(id)),
                    _ => None,
                };
                let mut hashes: Vec<_> = values.iter().filter_map(hash).collect();
                hashes.sort_unstable();
                return Self::Correlation(hashes);
            }
            _ => return Self::NOTHING,
        };
        Self::any(
            values.iter().map(|&value| Self::Equalities(equality_bits(name, value))).collect(),
        )
    }

    fn any(mut choices: Vec<Self>) -> Self {
        if choices.iter().any(Self::is_nothing) {
            Self::NOTHING
        } else if choices.len() == 1 {
            choices.remove(0)
        } else {
            Self::Any(choices)
        }
    }

    fn is_nothing(&self) -> bool {
        match self {
            Self::Equalities(bits) => *bits == 0,
            Self::All(terms) => terms.is_empty(),
            Self::Correlation(_) | Self::Any(_) => false,
        }
    }

    pub fn is_met_by(&self, fingerprint: Fingerprint) -> bool {
        let Fingerprint { equalities, correlation } = fingerprint;
        match self {
            Self::Equalities(bits) => equalities & bits == *bits,
            Self::Correlation(hashes) => hashes.binary_search(&correlation).is_ok(),
            Self::All(terms) => terms.iter().all(|term| term.is_met_by(fingerprint)),
            Self::Any(choices) => choices.iter().any(|choice| choice.is_met_by(fingerprint)),
        }
    }
}

/// Every value, as a fingerprint records it, that equals `literal`. `None` if they cannot be listed.
fn equal_values(literal: &Expression) -> Option<Vec<Operand<'_>>> {
    Some(match *literal {
        Expression::Text(ref text) => vec![Operand::Text(text)],
        Expression::Bool(value) => vec![Operand::Bool(value)],
        // Many integers round to one large float.
        Expression::Number(Number::Float(value)) if value.abs() >= EXACT_IN_FLOAT => return None,
        // Against a float property, a large integer is itself rounded.
        Expression::Number(exact @ (Number::Int(_) | Number::Long(_)))
            if exact.to_float().abs() >= EXACT_IN_FLOAT =>
        {
            vec![Operand::Number(exact), Operand::Number(Number::Float(exact.to_float()))]
        }
        Expression::Number(number) => vec![Operand::Number(number)],
        _ => return None,
    })
}
