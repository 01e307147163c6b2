//! The bounds on a selector. Each is checked as it is compiled, so evaluation cannot fail.

/// The longest text: room for an IN list of 3,000 UUIDs, or 10,000 eight-character symbols.
pub const MAX_BYTES: usize = 128 * 1024;

/// How deep parentheses, NOT and signs may nest. This bounds every recursion over a selector,
/// because a chain of ANDs, ORs, sums or products is one level however long it is.
pub const MAX_DEPTH: usize = 100;

/// How many different properties a selector may name. Each costs one pass over a message's
/// properties, however often it is named.
pub const MAX_PROPERTIES: usize = 256;

/// How many LIKE patterns may have something between two `%`. Each costs one pass over its value,
/// whereas other patterns read only the value's ends.
pub const MAX_SEARCHES: usize = 256;

/// The most characters between two `%`, if one of them is `_`. The search keeps a bit for each.
pub const MAX_WILDCARD_RUN: usize = u128::BITS as usize;
