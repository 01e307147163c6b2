//! The lock that keeps a second broker off a data directory.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::Path;

use super::StartError;

/// Held for as long as the broker runs. The kernel releases it however the process ends.
#[derive(Debug)]
pub struct DataLock {
    _file: File,
}

impl DataLock {
    /// `folder` is Ringcast's own in a data directory.
    pub fn take(folder: &Path) -> Result<Self, StartError> {
        let directory = folder.parent().unwrap_or(folder);
        let failed = |cause| StartError::Data { directory: directory.to_owned(), cause };
        crate::store::disk::create_directories(folder).map_err(failed)?;
        let path = folder.join("lock");
        let mut file =
            File::options().write(true).create(true).truncate(false).open(&path).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => {
                // The number only helps an operator, so a full disk is no reason not to start.
                let _ = file.set_len(0).and_then(|()| writeln!(file, "{}", std::process::id()));
                Ok(Self { _file: file })
            }
            Err(TryLockError::WouldBlock) => {
                let process =
                    fs::read_to_string(&path).ok().and_then(|text| text.trim().parse().ok());
                Err(StartError::DataInUse { directory: directory.to_owned(), process })
            }
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }
}
