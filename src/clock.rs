//! The wall clock, as messages carry it.

use std::time::SystemTime;

/// Milliseconds since 1970.
#[inline]
pub fn wall_clock_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}
