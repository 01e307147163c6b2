//! Reads stores while no broker runs, damaged ones too. Only `salvage` writes.

mod salvage;
mod survey;
mod walk;

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

pub use salvage::salvage;
pub use survey::Survey;
pub(crate) use walk::{Step, walk};

/// A part of a store that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Damage {
    pub path: PathBuf,
    /// Empty if what is lost lies between files.
    pub bytes: Range<u64>,
    pub problem: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, bytes, problem } = self;
        if bytes.is_empty() {
            write!(f, "{}: {problem}", path.display())
        } else {
            write!(f, "{}, offset {} to {}: {problem}", path.display(), bytes.start, bytes.end)
        }
    }
}
