//! The lock that keeps a second broker off a data directory. The file names its holder: a process
//! id, a server name and a random number, on a line each.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::StartError;
use crate::random::random_u64;

/// More than the longest text that a holder writes.
const LABEL_BYTES: usize = 320;

/// Held for as long as the broker runs. The kernel releases it however the process ends.
#[derive(Debug)]
pub struct DataLock {
    file: File,
    path: PathBuf,
    identity: (u64, u64),
    label: [u8; LABEL_BYTES],
}

impl DataLock {
    /// `folder` is Ringcast's own in a data directory. `server` is empty if no broker asks.
    pub fn take(folder: &Path, server: &str) -> Result<Self, StartError> {
        let directory = folder.parent().unwrap_or(folder);
        let failed = |cause| StartError::Data { directory: directory.to_owned(), cause };
        crate::store::disk::create_directories(folder).map_err(failed)?;
        let path = folder.join("lock");
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false);
        let mut file = options.open(&path).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => {
                let text = format!("{}\n{server}\n{:016x}\n", std::process::id(), random_u64());
                // The lock holds without it, so a full disk is no reason not to start.
                let _ = file.set_len(0).and_then(|()| file.write_all(text.as_bytes()));
                let identity = identity(&file.metadata().map_err(failed)?);
                Ok(Self { label: label(&file).map_err(failed)?, file, path, identity })
            }
            Err(TryLockError::WouldBlock) => {
                let text = fs::read_to_string(&path).unwrap_or_default();
                let mut lines = text.lines();
                Err(StartError::DataInUse {
                    directory: directory.to_owned(),
                    process: lines.next().and_then(|line| line.parse().ok()),
                    server: lines.next().filter(|name| !name.is_empty()).map(str::to_owned),
                })
            }
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fails if another broker may have the directory: the file has been removed or replaced, or
    /// has another's label. NFSv4 fails the read itself once it has taken a lock away.
    pub fn check(&self) -> io::Result<()> {
        if identity(&fs::metadata(&self.path)?) != self.identity {
            Err(io::Error::other("the file has been replaced"))
        } else if label(&self.file)? != self.label {
            Err(io::Error::other("another process has written to the file"))
        } else {
            Ok(())
        }
    }
}

fn identity(metadata: &fs::Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

fn label(file: &File) -> io::Result<[u8; LABEL_BYTES]> {
    let mut label = [0; LABEL_BYTES];
    file.read_at(&mut label, 0).map(|_| label)
}
