//! The specification, written the plain way: a binary tree, decoded values, wide integers and a
//! LIKE that backtracks. It shares no code with the compiled selectors, and never parses.

use std::collections::HashMap;

use ringcast::Value;

/// The value of each header and property, by name.
pub type Fields = HashMap<&'static str, Value>;

#[derive(Debug, Clone)]
pub enum Tree {
    Literal(Value),
    Name(&'static str),
    /// `NOT`, `+` or `-`.
    Prefix(&'static str, Box<Tree>),
    Infix(Box<Tree>, &'static str, Box<Tree>),
    Between {
        is_negated: bool,
        operands: Box<[Tree; 3]>,
    },
    In {
        is_negated: bool,
        name: &'static str,
        list: Vec<String>,
    },
    /// The escape character is `!`.
    Like {
        is_negated: bool,
        name: &'static str,
        pattern: String,
    },
    IsNull {
        is_negated: bool,
        name: &'static str,
    },
}

/// `None` is unknown.
pub fn truth(tree: &Tree, fields: &Fields) -> Option<bool> {
    if let Value::Bool(truth) = evaluate(tree, fields) { Some(truth) } else { None }
}

fn evaluate(tree: &Tree, fields: &Fields) -> Value {
    let field = |name| fields.get(name).cloned().unwrap_or(Value::Null);
    let negate_if = |is_negated: bool, value| if is_negated { not(value) } else { value };
    match tree {
        Tree::Literal(value) => value.clone(),
        Tree::Name(name) => field(name),
        Tree::Prefix("NOT", operand) => not(evaluate(operand, fields)),
        Tree::Prefix(sign, operand) => match evaluate(operand, fields) {
            Value::Float(value) => Value::Float(if *sign == "-" { -value } else { value }),
            Value::Double(value) => Value::Double(if *sign == "-" { -value } else { value }),
            other => infix(&Value::Int(0), sign, &other),
        },
        Tree::Infix(left, operator, right) => {
            infix(&evaluate(left, fields), operator, &evaluate(right, fields))
        }
        Tree::Between { is_negated, operands } => {
            let [value, low, high] = operands.each_ref().map(|tree| evaluate(tree, fields));
            if *is_negated {
                infix(&infix(&value, "<", &low), "OR", &infix(&value, ">", &high))
            } else {
                infix(&infix(&value, ">=", &low), "AND", &infix(&value, "<=", &high))
            }
        }
        Tree::In { is_negated, name, list } => {
            let tests = list.iter().map(|text| infix(&field(name), "=", &text.as_str().into()));
            negate_if(*is_negated, tests.reduce(|left, right| infix(&left, "OR", &right)).unwrap())
        }
        Tree::Like { is_negated, name, pattern } => {
            let characters = |text: &str| text.chars().collect::<Vec<_>>();
            let result = match field(name) {
                Value::Null => Value::Null,
                Value::String(text) => like(&characters(pattern), &characters(&text)).into(),
                _ => false.into(),
            };
            negate_if(*is_negated, result)
        }
        Tree::IsNull { is_negated, name } => {
            negate_if(*is_negated, (field(name) == Value::Null).into())
        }
    }
}

fn not(value: Value) -> Value {
    if let Value::Bool(truth) = value { Value::Bool(!truth) } else { Value::Null }
}

fn infix(left: &Value, operator: &str, right: &Value) -> Value {
    use Value::{Bool, Null, String};
    match (left, operator, right) {
        (Bool(false), "AND", _) | (_, "AND", Bool(false)) => Bool(false),
        (Bool(true), "AND", Bool(true)) => Bool(true),
        (Bool(true), "OR", _) | (_, "OR", Bool(true)) => Bool(true),
        (Bool(false), "OR", Bool(false)) => Bool(false),
        (_, "AND" | "OR", _) | (Null, _, _) | (_, _, Null) => Null,
        (_, "+" | "-" | "*" | "/", _) => arithmetic(left, operator, right).unwrap_or(Null),
        (Bool(_), "=", Bool(_)) | (String(_), "=", String(_)) => Bool(left == right),
        (Bool(_), "<>", Bool(_)) | (String(_), "<>", String(_)) => Bool(left != right),
        _ => Bool(match promotion(left, right) {
            None => false,
            Some(Type::Int | Type::Long) => compare(integer(left), operator, integer(right)),
            Some(to) => compare(real(left, to), operator, real(right, to)),
        }),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Type {
    Int,
    Long,
    Float,
    Double,
}

fn promotion(left: &Value, right: &Value) -> Option<Type> {
    let type_of = |value: &Value| match value {
        Value::Byte(_) | Value::Short(_) | Value::Int(_) => Some(Type::Int),
        Value::Long(_) => Some(Type::Long),
        Value::Float(_) => Some(Type::Float),
        Value::Double(_) => Some(Type::Double),
        _ => None,
    };
    Some(type_of(left)?.max(type_of(right)?))
}

fn integer(value: &Value) -> i128 {
    match *value {
        Value::Byte(value) => value.into(),
        Value::Short(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Long(value) => value.into(),
        _ => unreachable!("{value:?} is not an integer"),
    }
}

fn real(value: &Value, to: Type) -> f64 {
    match *value {
        Value::Float(value) => value.into(),
        Value::Double(value) => value,
        _ if to == Type::Float => (integer(value) as f32).into(),
        _ => integer(value) as f64,
    }
}

fn compare<T: PartialOrd>(left: T, operator: &str, right: T) -> bool {
    match operator {
        "=" => left == right,
        "<>" => left != right,
        "<" => left < right,
        "<=" => left <= right,
        ">" => left > right,
        _ => left >= right,
    }
}

fn arithmetic(left: &Value, operator: &str, right: &Value) -> Option<Value> {
    let to = promotion(left, right)?;
    if to <= Type::Long {
        let (left, right) = (integer(left), integer(right));
        let result = match operator {
            "+" => left + right,
            "-" => left - right,
            "*" => left * right,
            _ => left.checked_div(right)?,
        };
        return match to {
            Type::Int => result.try_into().ok().map(Value::Int),
            _ => result.try_into().ok().map(Value::Long),
        };
    }
    let (left, right) = (real(left, to), real(right, to));
    let result = match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        _ => left / right,
    };
    // A double is wide enough that rounding to it first does not change a float's result.
    let result = if to == Type::Float { Value::Float(result as f32) } else { result.into() };
    real(&result, to).is_finite().then_some(result)
}

fn like(pattern: &[char], text: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['%', rest @ ..] => (0..=text.len()).any(|skipped| like(rest, &text[skipped..])),
        ['_', rest @ ..] => !text.is_empty() && like(rest, &text[1..]),
        ['!', literal, rest @ ..] | [literal, rest @ ..] => {
            text.first() == Some(literal) && like(rest, &text[1..])
        }
    }
}
