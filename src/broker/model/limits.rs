//! The sizes on which several stations must agree.

/// What a connection may have published and not yet had accepted. It covers a gigabit link for
/// 8 ms, and takes a core a fraction of a millisecond.
pub const WINDOW_BYTES: usize = 1 << 20;

/// With fewer topics than this the tables stay in the cache, and preloading is not worth its cost.
pub const PRELOAD_TOPICS: usize = 16_384;

/// How many things a step of an administrator's walk visits: a few hundred microseconds' work at
/// most.
pub const WALK_STEP: usize = 128;

/// Timers go by the wall clock, which can be set, so it is read again at least this often.
pub const LONGEST_WAIT_MS: u64 = 1000;
