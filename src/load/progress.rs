//! Live progress on stderr: a line a second, or on a terminal one line that is rewritten.

use std::fmt;
use std::io::{IsTerminal, Write, stderr};

use super::clock::{SECOND_NS, now_ns};
use super::latency::Latency;
use super::options::Options;
use super::report::grouped;

const CLEAR_LINE: &str = "\r\x1b[K";

pub fn notice(options: &Options, text: fmt::Arguments<'_>) {
    if !options.quiet {
        write(&format!("{text}\n"));
    }
}

/// A run goes on even if nobody reads its progress.
fn write(text: &str) {
    let _ = stderr().write_all(text.as_bytes());
}

#[derive(Debug)]
pub struct Progress {
    is_quiet: bool,
    is_terminal: bool,
    start_ns: u64,
    shown_ns: u64,
    shown_received: u64,
}

impl Progress {
    pub fn new(options: &Options) -> Self {
        let (start_ns, is_terminal) = (now_ns(), stderr().is_terminal());
        Self {
            is_quiet: options.quiet,
            is_terminal,
            start_ns,
            shown_ns: start_ns,
            shown_received: 0,
        }
    }

    /// Does nothing until a second has passed since the last line.
    pub fn show(&mut self, now_ns: u64, received: u64, (kind, latency): (&str, &Latency)) {
        let passed_ns = now_ns.saturating_sub(self.shown_ns);
        if self.is_quiet || passed_ns < SECOND_NS {
            return;
        }
        let rate = received.saturating_sub(self.shown_received) as f64 * 1e9 / passed_ns as f64;
        (self.shown_ns, self.shown_received) = (now_ns, received);
        let seconds = (now_ns - self.start_ns) / SECOND_NS;
        let mut line = format!("{seconds:4} s {:>12} msg/s", grouped(rate.round() as u64));
        if latency.samples() > 0 {
            let (median, tail) = (latency.microseconds_at(0.5), latency.microseconds_at(0.99));
            line += &format!("   {kind} p50 {median:.1} µs, p99 {tail:.1} µs");
        }
        write(&if self.is_terminal { format!("{CLEAR_LINE}{line}") } else { line + "\n" });
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_terminal && self.shown_ns != self.start_ns {
            write(CLEAR_LINE);
        }
    }
}
