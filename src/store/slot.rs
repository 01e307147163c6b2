//! The names of a journal's files.

use std::path::{Path, PathBuf};

/// A file of the journal. It keeps its name as it holds one segment after another.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(pub u64);

impl Slot {
    pub fn of(path: &Path) -> Option<Self> {
        let slot =
            Self(path.file_stem()?.to_str()?.parse().ok().filter(|&number| number < u64::MAX / 2)?);
        (slot.path(path.parent()?) == path).then_some(slot)
    }

    pub fn path(self, directory: &Path) -> PathBuf {
        directory.join(format!("{:08}.journal", self.0))
    }

    pub fn index_beside(path: &Path) -> PathBuf {
        path.with_extension("index")
    }
}
