//! A name that may hold wildcards: `*` for one element, `>` for one or more at the end.

use std::fmt;
use std::sync::Arc;

use super::name::{self, NameError, Wildcards, is_system};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Pattern(Arc<str>);

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, NameError> {
        name::check(pattern, Wildcards::Allowed)?;
        Ok(Self(pattern.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this has no wildcard, and so matches just one name.
    pub fn is_literal(&self) -> bool {
        !self.0.split('.').any(|element| matches!(element, "*" | ">"))
    }

    /// Whether this matches `name`, which has no wildcard.
    pub fn matches(&self, name: &str) -> bool {
        intersect(&self.0, name)
    }

    /// Whether some name matches both patterns.
    pub fn overlaps(&self, other: &Self) -> bool {
        intersect(&self.0, &other.0)
    }

    /// Whether this matches `$sys.undelivered` or `$sys.redelivery.delay`.
    pub fn reaches_system_queues(&self) -> bool {
        self.matches(name::UNDELIVERED) || self.matches(name::REDELIVERY_DELAY)
    }

    /// Whether this matches some name under `$sys.monitor`.
    pub fn reaches_monitor_topics(&self) -> bool {
        intersect(&self.0, "$sys.monitor.>")
    }
}

fn intersect(left: &str, right: &str) -> bool {
    if is_system(left) != is_system(right) {
        return false;
    }
    let (mut left, mut right) = (left.split('.'), right.split('.'));
    loop {
        match (left.next(), right.next()) {
            (None, None) | (Some(">"), Some(_)) | (Some(_), Some(">")) => return true,
            (Some(a), Some(b)) if a == b || a == "*" || b == "*" => {}
            _ => return false,
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn star_matches_one_element_and_the_arrow_one_or_more() {
        for (pattern, name, expected) in [
            ("a.b", "a.b", true),
            ("a.b", "a.B", false),
            ("a.*", "a.b", true),
            ("a.*", "a", false),
            ("a.*", "a.b.c", false),
            ("a.>", "a.b.c", true),
            ("a.>", "a", false),
            ("a*", "ab", false),
            (">", "$sys.undelivered", false),
            ("*.undelivered", "$sys.undelivered", false),
            ("$sys.>", "$sys.undelivered", true),
        ] {
            assert_eq!(Pattern::new(pattern).unwrap().matches(name), expected, "{pattern} {name}");
        }
    }

    #[test]
    fn patterns_overlap_when_a_name_could_match_both() {
        for (left, right, expected) in [
            ("a.*", "*.b", true),
            ("a.>", "*.*.c", true),
            ("a.>", "b.>", false),
            ("*", "*.>", false),
        ] {
            let (left, right) = (Pattern::new(left).unwrap(), Pattern::new(right).unwrap());
            assert_eq!(left.overlaps(&right), expected, "{left} {right}");
            assert_eq!(right.overlaps(&left), expected, "{right} {left}");
        }
    }
}
