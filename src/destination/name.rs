//! The rules that every destination name and pattern obeys.

pub const MAX_NAME_CHARS: usize = 249;
/// The queue that keeps messages that were given up.
pub const UNDELIVERED: &str = "$sys.undelivered";
/// The queue in which messages that wait for a redelivery can be browsed.
pub const REDELIVERY_DELAY: &str = "$sys.redelivery.delay";
/// What the names of the topics that report the broker's events start with.
pub const MONITOR_PREFIX: &str = "$sys.monitor.";
const MAX_ELEMENTS: usize = 64;
const MAX_ELEMENT_CHARS: usize = 127;

/// A destination name or pattern that breaks the naming rules.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("bad name {name:?} at character {position}: {fault}")]
pub struct NameError {
    name: String,
    position: usize,
    fault: &'static str,
}

impl NameError {
    /// Where the fault is, counting characters from 1.
    pub fn position(&self) -> usize {
        self.position
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wildcards {
    Allowed,
    Refused,
}

/// Whether `name` belongs to the broker. A pattern must spell out the `$` element to match one.
pub fn is_system(name: &str) -> bool {
    name.starts_with('$')
}

/// Whether `name` is that of one of the two queues that every broker has.
pub fn is_system_queue(name: &str) -> bool {
    matches!(name, UNDELIVERED | REDELIVERY_DELAY)
}

pub fn is_monitor(name: &str) -> bool {
    name.starts_with(MONITOR_PREFIX)
}

pub fn is_temporary(name: &str) -> bool {
    name.starts_with("$TMP$.")
}

/// What the names of one connection's temporary destinations start with.
pub fn temporary_prefix(connection_id: u64) -> String {
    format!("$TMP$.{connection_id:016x}.")
}

/// The length of the `$sys.monitor.D.E.` that opens `name`, or 0. The limits apply to what follows
/// it, so that the longest name still has monitor topics.
fn monitor_head_bytes(name: &str) -> usize {
    match name.strip_prefix(MONITOR_PREFIX).map(str::as_bytes) {
        Some([b'Q' | b'q' | b'T' | b't' | b'*', b'.', b'a'..=b'z' | b'*', b'.', ..]) => {
            MONITOR_PREFIX.len() + 4
        }
        _ => 0,
    }
}

pub(super) fn check(name: &str, wildcards: Wildcards) -> Result<(), NameError> {
    let (head, tail) = name.split_at(monitor_head_bytes(name));
    let too_long = head.len() + MAX_NAME_CHARS + 1;
    let fail = |position, fault| {
        Err(NameError { name: name.chars().take(too_long).collect(), position, fault })
    };
    if tail.chars().nth(MAX_NAME_CHARS).is_some() {
        return fail(too_long, "a name has at most 249 characters");
    }
    let most_elements = MAX_ELEMENTS + head.matches('.').count();
    let mut position = 1;
    let mut elements = name.split('.').enumerate().peekable();
    while let Some((index, element)) = elements.next() {
        let length = element.chars().count();
        let is_wildcard = matches!(element, "*" | ">");
        if index == most_elements {
            return fail(position, "a name has at most 64 elements");
        } else if length == 0 {
            return fail(position, "an element is empty");
        } else if length > MAX_ELEMENT_CHARS {
            return fail(position, "an element has at most 127 characters");
        } else if is_wildcard && wildcards == Wildcards::Refused {
            return fail(position, "a wildcard can only be used to subscribe to topics");
        } else if element == ">" && elements.peek().is_some() {
            return fail(position, "`>` must be the last element");
        } else if let Some(offset) = element.chars().position(char::is_control) {
            return fail(position + offset, "a name cannot hold a control character");
        }
        position += length + 1;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault_at(name: &str, wildcards: Wildcards) -> Option<usize> {
        check(name, wildcards).err().map(|error| error.position())
    }

    #[test]
    fn a_bad_name_is_refused_with_the_position_of_its_fault() {
        for (name, position) in
            [("", 1), ("a..b", 3), ("a.", 3), (".a", 1), ("é.*", 3), ("a.>", 3), ("ab\nc", 3)]
        {
            assert_eq!(fault_at(name, Wildcards::Refused), Some(position), "{name:?}");
        }
        assert_eq!(fault_at("a.>.b", Wildcards::Allowed), Some(3));
        assert_eq!(fault_at("*.a.>", Wildcards::Allowed), None);
    }

    #[test]
    fn limits_count_characters_and_are_inclusive() {
        let longest = format!("{}.{}", "é".repeat(127), "é".repeat(121));
        assert_eq!(fault_at(&longest, Wildcards::Refused), None);
        assert_eq!(fault_at(&format!("{longest}x"), Wildcards::Refused), Some(250));
        assert_eq!(fault_at(&"x".repeat(128), Wildcards::Refused), Some(1));
        assert_eq!(fault_at(&["a"; 64].join("."), Wildcards::Refused), None);
        assert_eq!(fault_at(&["a"; 65].join("."), Wildcards::Refused), Some(129));
    }

    #[test]
    fn the_longest_names_have_monitor_topics() {
        for longest in [format!("{}.{}", "é".repeat(127), "é".repeat(121)), ["a"; 64].join(".")] {
            let monitor = format!("$sys.monitor.Q.r.{longest}");
            assert_eq!(fault_at(&monitor, Wildcards::Refused), None);
            assert!(fault_at(&format!("{monitor}.x"), Wildcards::Refused).is_some());
            let pattern = format!("$sys.monitor.*.*.{longest}");
            assert_eq!(fault_at(&pattern, Wildcards::Allowed), None);
            assert_eq!(fault_at(&pattern, Wildcards::Refused), Some(14));
            assert!(fault_at(&format!("$sys.other.Q.r.{longest}"), Wildcards::Refused).is_some());
        }
    }
}
