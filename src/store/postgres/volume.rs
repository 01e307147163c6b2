//! A database as a [`Disk`], for recovery and the tools, which wait for each answer. Its address
//! stands for a folder, with a folder in it for each store.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::files::Listed;
use crate::store::disk::Purpose;
use crate::store::{Disk, Files, Op, Task};

pub trait Volume: std::fmt::Debug {
    fn root(&self) -> &Path;

    fn files(&self) -> io::Result<Vec<Listed>>;

    fn perform(&self, task: Task) -> io::Result<Task>;
}

/// The database whose address a path starts with, and otherwise the file system.
#[derive(Debug)]
pub struct Disks<'a, V>(pub &'a [V]);

impl<V: Volume> Disks<'_, V> {
    fn volume(&self, path: &Path) -> Option<&V> {
        self.0.iter().find(|volume| path.starts_with(volume.root()))
    }

    fn perform(&self, op: Op, path: &Path, buffer: Vec<u8>) -> io::Result<Vec<u8>> {
        let mut task = Task { op, path: path.into(), buffer, purpose: Purpose::Housekeeping };
        match self.volume(path) {
            Some(volume) => volume.perform(task).map(|task| task.buffer),
            None => task.perform(&Files).map(|()| task.buffer),
        }
    }
}

impl<V: Volume> Disk for Disks<'_, V> {
    fn list(&self, directory: &Path) -> io::Result<Vec<(String, u64)>> {
        let Some(volume) = self.volume(directory) else { return Files.list(directory) };
        let files = volume.files()?.into_iter();
        if directory == volume.root() {
            return Ok(Vec::from_iter(BTreeSet::from_iter(files.map(|(store, ..)| (store, 0)))));
        }
        let inside = files.filter(|(store, ..)| volume.root().join(store) == directory);
        Ok(inside.map(|(_, name, length)| (name, length)).collect())
    }

    fn read(
        &self,
        path: &Path,
        offset: u64,
        length: usize,
        buffer: &mut Vec<u8>,
    ) -> io::Result<()> {
        *buffer = self.perform(Op::Read { offset, length }, path, std::mem::take(buffer))?;
        Ok(())
    }

    fn write(&self, path: &Path, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.perform(Op::Write { offset }, path, bytes.into()).map(drop)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.perform(Op::Sync, path, Vec::new()).map(drop)
    }

    fn create(&self, path: &Path, header: &[u8], length: u64, is_filled: bool) -> io::Result<()> {
        self.perform(Op::Create { length, is_filled }, path, header.into()).map(drop)
    }

    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.perform(Op::Replace, path, bytes.into()).map(drop)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.perform(Op::Remove, path, Vec::new()).map(drop)
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        self.volume(directory).map_or_else(|| Files.sync_directory(directory), |_| Ok(()))
    }

    fn is_database(&self, directory: &Path) -> bool {
        self.volume(directory).is_some()
    }
}
