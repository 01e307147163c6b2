//! Java's numbers, with its promotion: int, long, float, double, the later of the two winning.
//!
//! Where Java would wrap, throw or reach infinity there is no result, which is unknown.

use std::cmp::Ordering;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// Two numbers, promoted to one type.
enum Pair {
    Int(i32, i32),
    Long(i64, i64),
    Float(f32, f32),
    Double(f64, f64),
}

impl Number {
    pub fn to_double(self) -> f64 {
        match self {
            Self::Int(value) => value.into(),
            Self::Long(value) => value as f64,
            Self::Float(value) => value.into(),
            Self::Double(value) => value,
        }
    }

    pub fn to_float(self) -> f32 {
        match self {
            Self::Int(value) => value as f32,
            Self::Long(value) => value as f32,
            Self::Float(value) => value,
            Self::Double(value) => value as f32,
        }
    }

    fn promote(self, other: Self) -> Pair {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Pair::Int(left, right),
            (Self::Int(left), Self::Long(right)) => Pair::Long(left.into(), right),
            (Self::Long(left), Self::Int(right)) => Pair::Long(left, right.into()),
            (Self::Long(left), Self::Long(right)) => Pair::Long(left, right),
            (Self::Double(_), _) | (_, Self::Double(_)) => {
                Pair::Double(self.to_double(), other.to_double())
            }
            _ => Pair::Float(self.to_float(), other.to_float()),
        }
    }

    /// `None` if either is NaN.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        match self.promote(other) {
            Pair::Int(left, right) => left.partial_cmp(&right),
            Pair::Long(left, right) => left.partial_cmp(&right),
            Pair::Float(left, right) => left.partial_cmp(&right),
            Pair::Double(left, right) => left.partial_cmp(&right),
        }
    }

    pub fn negate(self) -> Option<Self> {
        match self {
            Self::Int(value) => value.checked_neg().map(Self::Int),
            Self::Long(value) => value.checked_neg().map(Self::Long),
            Self::Float(value) => Some(Self::Float(-value)),
            Self::Double(value) => Some(Self::Double(-value)),
        }
    }

    pub fn apply(self, operator: Operator, other: Self) -> Option<Self> {
        macro_rules! exact {
            ($left:ident, $right:ident) => {
                match operator {
                    Operator::Add => $left.checked_add($right),
                    Operator::Subtract => $left.checked_sub($right),
                    Operator::Multiply => $left.checked_mul($right),
                    Operator::Divide => $left.checked_div($right),
                }
            };
        }
        macro_rules! approximate {
            ($left:ident, $right:ident) => {
                Some(match operator {
                    Operator::Add => $left + $right,
                    Operator::Subtract => $left - $right,
                    Operator::Multiply => $left * $right,
                    Operator::Divide => $left / $right,
                })
                .filter(|result| result.is_finite())
            };
        }
        match self.promote(other) {
            Pair::Int(left, right) => exact!(left, right).map(Self::Int),
            Pair::Long(left, right) => exact!(left, right).map(Self::Long),
            Pair::Float(left, right) => approximate!(left, right).map(Self::Float),
            Pair::Double(left, right) => approximate!(left, right).map(Self::Double),
        }
    }
}
