//! A disk in memory, so that an input costs no system call.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use ringcast::store::Disk;

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct MemoryDisk(pub RefCell<BTreeMap<PathBuf, Vec<u8>>>);

impl Disk for MemoryDisk {
    fn list(&self, directory: &Path) -> io::Result<Vec<(String, u64)>> {
        let describe = |(path, bytes): (&PathBuf, &Vec<u8>)| {
            let name = path.file_name().filter(|_| path.parent() == Some(directory))?;
            Some((name.to_string_lossy().into_owned(), bytes.len() as u64))
        };
        Ok(self.0.borrow().iter().filter_map(describe).collect())
    }

    fn read(&self, path: &Path, offset: u64, length: usize, out: &mut Vec<u8>) -> io::Result<()> {
        let files = self.0.borrow();
        let rest = files.get(path).ok_or(ErrorKind::NotFound)?.get(offset as usize..);
        let rest = rest.unwrap_or_default();
        out.clear();
        out.extend_from_slice(&rest[..length.min(rest.len())]);
        Ok(())
    }

    fn write(&self, path: &Path, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut files = self.0.borrow_mut();
        let (file, start) = (files.get_mut(path).ok_or(ErrorKind::NotFound)?, offset as usize);
        file.resize(file.len().max(start + bytes.len()), 0);
        file[start..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn sync(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }

    fn create(&self, path: &Path, header: &[u8], length: u64, _is_filled: bool) -> io::Result<()> {
        self.0.borrow_mut().insert(path.into(), vec![0; length as usize]);
        self.write(path, 0, header)
    }

    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.0.borrow_mut().insert(path.into(), bytes.into());
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.0.borrow_mut().remove(path);
        Ok(())
    }
}
