//! What a journal needs of a file system, as blocking calls, and as tasks for someone else to do.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::FallocateFlags;

use super::format::Position;
use super::slot::Slot;

const ZEROS_BYTES: usize = 256 * 1024;

pub trait Disk: std::fmt::Debug {
    /// The names and lengths of the files in `directory`, which need not exist.
    fn list(&self, directory: &Path) -> io::Result<Vec<(String, u64)>>;

    /// Reads into the emptied `buffer`. It gets less than `length` only at the file's end.
    fn read(&self, path: &Path, offset: u64, length: usize, buffer: &mut Vec<u8>)
    -> io::Result<()>;

    /// Nothing written is safe from a crash until the file is synced.
    fn write(&self, path: &Path, offset: u64, bytes: &[u8]) -> io::Result<()>;

    fn sync(&self, path: &Path) -> io::Result<()>;

    /// Makes a file of `length` bytes that starts with `header`, and its directory if need be. It
    /// appears whole or not at all, and for good. `is_filled` asks that all of it be written once.
    fn create(&self, path: &Path, header: &[u8], length: u64, is_filled: bool) -> io::Result<()>;

    /// Makes `bytes` a file's content, with no promise about a crash.
    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()>;

    /// Removes a file for good, if it exists.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Finishes each `create` and `remove` in `directory` that the process's death cut short. A disk
    /// on which they take one step has nothing to do.
    fn sync_directory(&self, _directory: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Whether `directory` is in a database, where each write is whole and safe once it returns.
    fn is_database(&self, _directory: &Path) -> bool {
        false
    }
}

/// One step of I/O. Whoever does it hands it back to its journal with the outcome.
#[derive(Debug)]
pub struct Task {
    pub op: Op,
    pub path: Arc<Path>,
    /// What to write, or what was read.
    pub buffer: Vec<u8>,
    pub(super) purpose: Purpose,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Op {
    Write {
        offset: u64,
    },
    Sync,
    Read {
        offset: u64,
        length: usize,
    },
    Create {
        length: u64,
        is_filled: bool,
    },
    /// Writes the buffer at the file's start, and syncs it.
    Relabel,
    Replace,
    Remove,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The batch that goes at this offset of this segment.
    Append(Position),
    Sync,
    Spare(Slot),
    /// Gives up a segment's file, and with a slot, keeps it as a spare.
    Retire(Option<Slot>),
    /// Work on index files and surplus spares, whose failure does no harm.
    Housekeeping,
    Feed {
        lane: u32,
        start: Position,
    },
    Compact,
}

impl Op {
    /// What this does, for an error message.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Write { .. } | Self::Relabel | Self::Replace => "write",
            Self::Sync => "sync",
            Self::Read { .. } => "read",
            Self::Create { .. } => "create",
            Self::Remove => "remove",
        }
    }
}

impl Task {
    pub fn perform(&mut self, disk: &(impl Disk + ?Sized)) -> io::Result<()> {
        let Self { path, buffer, .. } = self;
        match self.op {
            Op::Write { offset } => disk.write(path, offset, buffer),
            Op::Sync => disk.sync(path),
            Op::Read { offset, length } => disk.read(path, offset, length, buffer),
            Op::Create { length, is_filled } => disk.create(path, buffer, length, is_filled),
            Op::Relabel => disk.write(path, 0, buffer).and_then(|()| disk.sync(path)),
            Op::Replace => disk.replace(path, buffer),
            Op::Remove => disk.remove(path),
        }
    }
}

/// The real file system.
#[derive(Debug, Clone, Copy)]
pub struct Files;

impl Disk for Files {
    fn list(&self, directory: &Path) -> io::Result<Vec<(String, u64)>> {
        let entries = match fs::read_dir(directory) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let describe = |entry: fs::DirEntry| {
            Ok((entry.file_name().to_string_lossy().into_owned(), entry.metadata()?.len()))
        };
        entries.map(|entry| describe(entry?)).collect()
    }

    fn read(
        &self,
        path: &Path,
        offset: u64,
        length: usize,
        buffer: &mut Vec<u8>,
    ) -> io::Result<()> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(offset))?;
        buffer.clear();
        buffer.reserve(length.min(file.metadata()?.len() as usize));
        file.take(length as u64).read_to_end(buffer).map(drop)
    }

    fn write(&self, path: &Path, offset: u64, bytes: &[u8]) -> io::Result<()> {
        File::options().write(true).open(path)?.write_all_at(bytes, offset)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        File::options().write(true).open(path)?.sync_data()
    }

    fn create(&self, path: &Path, header: &[u8], length: u64, is_filled: bool) -> io::Result<()> {
        create_directories(parent_of(path))?;
        let draft = path.with_extension("draft");
        let made =
            write_draft(&draft, header, length, is_filled).and_then(|()| fs::rename(&draft, path));
        if made.is_err() {
            // A full disk gets its room back. Recovery removes the draft if this cannot.
            let _ = fs::remove_file(&draft);
        }
        made.and_then(|()| sync_directory(parent_of(path)))
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        sync_directory(directory).and_then(|()| sync_directory(parent_of(directory)))
    }

    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        fs::write(path, bytes)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        match fs::remove_file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| sync_directory(parent_of(path))),
        }
    }
}

fn write_draft(path: &Path, header: &[u8], length: u64, is_filled: bool) -> io::Result<()> {
    let file = File::create(path)?;
    // Overwriting written blocks syncs several times faster than filling reserved ones, since the
    // file system has no metadata of its own to sync.
    if is_filled || rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, length).is_err() {
        let zeros = vec![0; ZEROS_BYTES];
        for offset in (0..length).step_by(ZEROS_BYTES) {
            file.write_all_at(&zeros[..ZEROS_BYTES.min((length - offset) as usize)], offset)?;
        }
    }
    file.write_all_at(header, 0)?;
    file.sync_all()
}

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn sync_directory(directory: &Path) -> io::Result<()> {
    File::open(directory)?.sync_all()
}

/// As `create_dir_all`, and syncs each new name into its parent.
pub fn create_directories(directory: &Path) -> io::Result<()> {
    let missing: Vec<PathBuf> = directory
        .ancestors()
        .take_while(|path| !path.as_os_str().is_empty() && !path.exists())
        .map(Path::to_owned)
        .collect();
    fs::create_dir_all(directory)?;
    missing.iter().try_for_each(|path| sync_directory(parent_of(path)))
}
