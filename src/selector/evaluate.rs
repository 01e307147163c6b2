//! Evaluates a compiled selector against an encoded message, in three-valued logic.
//!
//! Nothing here allocates or fails: what cannot be computed is unknown.

use std::cmp::Ordering;
use std::io::Write;

use super::expression::{Comparison, Expression, Field, Program};
use super::limits::MAX_PROPERTIES;
use super::number::Number;
use crate::message::envelope::Envelope;
use crate::message::header::{self, Header, Schedule};
use crate::message::value::Scalar;
use crate::message::{DeliveryMode, MessageId};
use crate::wire::codec::Reader;

/// Most selectors name no more properties than this, and so need not clear room for the limit.
const FEW_PROPERTIES: usize = 8;

/// `ID:`, a colon, and twice 16 digits.
const MESSAGE_ID_BYTES: usize = 36;

/// `None` is unknown.
type Truth = Option<bool>;

#[derive(Debug, Clone, Copy)]
pub enum Operand<'a> {
    /// NULL, or the result of arithmetic that has none.
    Unknown,
    Bool(bool),
    Number(Number),
    Text(&'a [u8]),
    /// Of a type that selectors lack. It is not NULL, and is like nothing else.
    Other,
}

impl<'a> From<Scalar<'a>> for Operand<'a> {
    fn from(scalar: Scalar<'a>) -> Self {
        match scalar {
            Scalar::Null => Self::Unknown,
            Scalar::Bool(value) => Self::Bool(value),
            Scalar::Int(value) => Self::Number(Number::Int(value)),
            Scalar::Long(value) => Self::Number(Number::Long(value)),
            Scalar::Float(value) => Self::Number(Number::Float(value)),
            Scalar::Double(value) => Self::Number(Number::Double(value)),
            Scalar::Text(text) => Self::Text(text),
            Scalar::Other => Self::Other,
        }
    }
}

pub fn matches(program: &Program, message: &Envelope<'_>, delivery_count: u32) -> bool {
    let mut buffer = [0; MESSAGE_ID_BYTES];
    let id = message.stamp.id.filter(|_| program.reads_message_id);
    let message_id = id.and_then(|id| spell(id, &mut buffer));
    let found: &mut [_] = if program.properties.len() <= FEW_PROPERTIES {
        &mut [None; FEW_PROPERTIES]
    } else {
        &mut [None; MAX_PROPERTIES]
    };
    let names = &program.properties;
    let mut evaluation = Evaluation { message, message_id, delivery_count, names, found };
    evaluation.truth(&program.condition) == Some(true)
}

fn spell(id: MessageId, buffer: &mut [u8; MESSAGE_ID_BYTES]) -> Option<&[u8]> {
    let mut unused = &mut buffer[..];
    write!(unused, "{id}").ok()?;
    let length = MESSAGE_ID_BYTES - unused.len();
    Some(&buffer[..length])
}

struct Evaluation<'a> {
    message: &'a Envelope<'a>,
    message_id: Option<&'a [u8]>,
    delivery_count: u32,
    names: &'a [Box<str>],
    /// The value of each of `names` that has been looked up.
    found: &'a mut [Option<Operand<'a>>],
}

impl<'a> Evaluation<'a> {
    fn truth(&mut self, expression: &'a Expression) -> Truth {
        match expression {
            Expression::And(terms) => settle(terms.iter().map(|term| self.truth(term)), false),
            Expression::Or(terms) => settle(terms.iter().map(|term| self.truth(term)), true),
            Expression::Not(condition) => self.truth(condition).map(|truth| !truth),
            Expression::Compare(comparison, operands) => {
                compare(self.operand(&operands[0]), *comparison, self.operand(&operands[1]))
            }
            Expression::Between { is_negated, operands } => {
                let [value, low, high] = operands.each_ref().map(|operand| self.operand(operand));
                let tests = if *is_negated {
                    [(Comparison::Less, low), (Comparison::Greater, high)]
                } else {
                    [(Comparison::GreaterOrEqual, low), (Comparison::LessOrEqual, high)]
                };
                settle(tests.map(|(test, bound)| compare(value, test, bound)), *is_negated)
            }
            Expression::In(field, list) => self.test_text(*field, |text| {
                list.binary_search_by(|listed| (**listed).cmp(text)).is_ok()
            }),
            Expression::Like(field, pattern) => {
                self.test_text(*field, |text| pattern.matches(text))
            }
            Expression::IsNull(field) => Some(matches!(self.field(*field), Operand::Unknown)),
            Expression::Bool(value) => Some(*value),
            Expression::Field(field) => match self.field(*field) {
                Operand::Bool(value) => Some(value),
                _ => None,
            },
            Expression::Number(_)
            | Expression::Text(_)
            | Expression::Sign { .. }
            | Expression::Arithmetic(..) => None,
        }
    }

    fn test_text(&mut self, field: Field, test: impl FnOnce(&[u8]) -> bool) -> Truth {
        match self.field(field) {
            Operand::Unknown => None,
            Operand::Text(text) => Some(test(text)),
            _ => Some(false),
        }
    }

    fn operand(&mut self, expression: &'a Expression) -> Operand<'a> {
        let result = match expression {
            Expression::Field(field) => return self.field(*field),
            Expression::Text(text) => return Operand::Text(text),
            Expression::Number(number) => Some(*number),
            Expression::Sign { is_negative: false, operand } => self.number(operand),
            Expression::Sign { operand, .. } => self.number(operand).and_then(Number::negate),
            Expression::Arithmetic(first, steps) => self.number(first).and_then(|first| {
                steps.iter().try_fold(first, |result, (operator, operand)| {
                    result.apply(*operator, self.number(operand)?)
                })
            }),
            condition => return self.truth(condition).map_or(Operand::Unknown, Operand::Bool),
        };
        result.map_or(Operand::Unknown, Operand::Number)
    }

    fn number(&mut self, expression: &'a Expression) -> Option<Number> {
        if let Operand::Number(number) = self.operand(expression) { Some(number) } else { None }
    }

    /// The value of `field` as a consumer would read it.
    fn field(&mut self, field: Field) -> Operand<'a> {
        let message = self.message;
        let text = |text: Option<&'a [u8]>| text.map_or(Operand::Unknown, Operand::Text);
        let int = |value: u32| Operand::Number(Number::Int(value.try_into().unwrap_or(i32::MAX)));
        let time = |ms: Option<u64>| Operand::Number(Number::Long(ms.unwrap_or(0).cast_signed()));
        let read_ms = |field: &[u8]| Reader::new(field).u48().ok();
        match field {
            Field::Property(index) => *self.found[index].get_or_insert_with(|| {
                let value = message.property(&self.names[index]);
                value.map_or(Operand::Unknown, |value| value.scalar().into())
            }),
            Field::CorrelationId => text(message.header(Header::CorrelationId)),
            Field::Type => text(message.header(Header::Type)),
            Field::MessageId => text(self.message_id),
            Field::DeliveryMode => Operand::Text(match message.stamp.mode {
                DeliveryMode::Persistent => b"PERSISTENT",
                DeliveryMode::NonPersistent => b"NON_PERSISTENT",
                DeliveryMode::Reliable => b"RELIABLE",
            }),
            Field::Priority => int(Schedule::read(message.headers).priority.into()),
            Field::DeliveryCount => int(self.delivery_count),
            Field::Redelivered => Operand::Bool(self.delivery_count > 1),
            Field::Timestamp => time(message.stamp.timestamp_ms),
            Field::DeliveryTime => {
                let delayed = message.header(Header::DeliveryTime).and_then(read_ms);
                time(delayed.or(message.stamp.timestamp_ms))
            }
            Field::Expiration => match message.header(Header::Expiration) {
                Some([_, _, _, _, _, _, header::IMPOSED]) => time(None),
                field => time(field.and_then(read_ms)),
            },
        }
    }
}

/// AND, which one false term decides, or OR, which one true term does.
fn settle(terms: impl IntoIterator<Item = Truth>, decisive: bool) -> Truth {
    let mut result = Some(!decisive);
    for term in terms {
        match term {
            Some(truth) if truth == decisive => return term,
            Some(_) => {}
            None => result = None,
        }
    }
    result
}

fn compare(left: Operand<'_>, comparison: Comparison, right: Operand<'_>) -> Truth {
    let equality = |is_equal: bool| match comparison {
        Comparison::Equal => is_equal,
        Comparison::NotEqual => !is_equal,
        _ => false,
    };
    Some(match (left, right) {
        (Operand::Unknown, _) | (_, Operand::Unknown) => return None,
        (Operand::Text(left), Operand::Text(right)) => equality(left == right),
        (Operand::Bool(left), Operand::Bool(right)) => equality(left == right),
        (Operand::Number(left), Operand::Number(right)) => {
            let order = left.compare(right);
            match comparison {
                Comparison::Less => order.is_some_and(Ordering::is_lt),
                Comparison::LessOrEqual => order.is_some_and(Ordering::is_le),
                Comparison::Greater => order.is_some_and(Ordering::is_gt),
                Comparison::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
                _ => equality(order.is_some_and(Ordering::is_eq)),
            }
        }
        // "If the comparison of non-like type values is attempted, the value of the operation is
        // false", even for `<>`.
        _ => false,
    })
}
