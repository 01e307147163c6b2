//! A disk with a page cache. A power cut keeps any subset of the unsynced sectors, each in any of
//! its versions, and any subset of the unsynced changes to a folder.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use ringcast::store::Disk;

const SECTOR: usize = 512;

#[derive(Debug, Clone)]
pub struct SimulatedDisk(RefCell<State>);

#[derive(Debug, Clone)]
pub struct State {
    random: Rng,
    files: BTreeMap<PathBuf, File>,
    /// What a name led to before a change that has not been synced.
    unsynced_names: BTreeMap<PathBuf, Option<File>>,
    /// The calls so far.
    pub steps: u64,
    /// The process dies part of the way through this call.
    pub dies_at: Option<u64>,
    /// This call fails part of the way through.
    pub fails_at: Option<u64>,
    pub capacity: usize,
    /// A planted fault.
    pub ignores_syncs: bool,
}

#[derive(Debug, Clone, Default)]
struct File {
    cached: Vec<u8>,
    durable: Vec<u8>,
    /// Sectors by offset, in the order that they were written.
    dirty: Vec<(usize, Vec<u8>)>,
}

fn overwrite(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    file.resize(file.len().max(offset + bytes.len()), 0);
    file[offset..offset + bytes.len()].copy_from_slice(bytes);
}

impl File {
    fn synced(bytes: Vec<u8>) -> Self {
        Self { cached: bytes.clone(), durable: bytes, dirty: Vec::new() }
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) {
        overwrite(&mut self.cached, offset, bytes);
        for start in (offset / SECTOR * SECTOR..offset + bytes.len()).step_by(SECTOR) {
            self.dirty
                .push((start, self.cached[start..self.cached.len().min(start + SECTOR)].to_vec()));
        }
    }

    /// The sectors that are not kept count as clean all the same, as they do in Linux.
    fn write_back(&mut self, mut keeps: impl FnMut() -> bool) {
        for (offset, sector) in self.dirty.drain(..).filter(|_| keeps()) {
            overwrite(&mut self.durable, offset, &sector);
        }
    }
}

impl State {
    pub fn is_dead(&self) -> bool {
        self.dies_at.is_some_and(|step| self.steps > step)
    }

    pub fn has_failed(&self) -> bool {
        self.is_dead() || self.fails_at.is_some_and(|step| self.steps > step)
    }

    pub fn used_bytes(&self) -> usize {
        self.files.values().map(|file| file.cached.len()).sum()
    }

    pub fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.files.iter().map(|(path, file)| (path.clone(), file.cached.clone())).collect()
    }

    /// Replaces or removes a file behind the journal's back.
    pub fn set(&mut self, path: &Path, bytes: Option<Vec<u8>>) {
        match bytes {
            Some(bytes) => self.files.insert(path.into(), File::synced(bytes)),
            None => self.files.remove(path),
        };
    }

    /// Keeps each unsynced change with this chance in 100.
    pub fn cut_power(&mut self, kept: u32) {
        for (path, before) in std::mem::take(&mut self.unsynced_names) {
            if self.random.u32(..100) >= kept {
                self.files.remove(&path);
                self.files.extend(before.map(|file| (path, file)));
            }
        }
        for file in self.files.values_mut() {
            file.write_back(|| self.random.u32(..100) < kept);
            file.cached.clone_from(&file.durable);
        }
    }

    /// Counts a call. The inner outcome is that of a call that does part of its work.
    fn begin(&mut self) -> io::Result<io::Result<()>> {
        if self.is_dead() {
            return Err(io::Error::other("the process has died"));
        }
        let is_cut = [self.dies_at, self.fails_at].contains(&Some(self.steps));
        self.steps += 1;
        Ok(if is_cut { Err(io::Error::from_raw_os_error(libc::EIO)) } else { Ok(()) })
    }

    fn file(&mut self, path: &Path) -> io::Result<&mut File> {
        self.files.get_mut(path).ok_or(ErrorKind::NotFound.into())
    }

    fn link(&mut self, path: &Path, file: Option<File>) {
        let before = self.files.remove(path);
        self.files.extend(file.map(|file| (path.into(), file)));
        self.unsynced_names.entry(path.into()).or_insert(before);
    }

    fn sync_names(&mut self, directory: &Path) {
        self.unsynced_names.retain(|path, _| path.parent() != Some(directory));
    }

    fn find_room(&self, bytes: usize) -> io::Result<()> {
        if self.used_bytes() + bytes > self.capacity {
            Err(ErrorKind::StorageFull.into())
        } else {
            Ok(())
        }
    }
}

impl SimulatedDisk {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(State {
            random: Rng::with_seed(seed),
            files: BTreeMap::new(),
            unsynced_names: BTreeMap::new(),
            steps: 0,
            dies_at: None,
            fails_at: None,
            capacity: usize::MAX,
            ignores_syncs: false,
        }))
    }

    pub fn state(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }
}

impl Disk for SimulatedDisk {
    fn list(&self, directory: &Path) -> io::Result<Vec<(String, u64)>> {
        let state = self.state();
        let inside = state.files.iter().filter(|(path, _)| path.parent() == Some(directory));
        Ok(inside
            .map(|(path, file)| {
                (path.file_name().unwrap().to_str().unwrap().into(), file.cached.len() as u64)
            })
            .collect())
    }

    fn read(
        &self,
        path: &Path,
        offset: u64,
        length: usize,
        buffer: &mut Vec<u8>,
    ) -> io::Result<()> {
        let mut state = self.state();
        state.begin()??;
        let rest = state.file(path)?.cached.get(offset as usize..).unwrap_or_default();
        rest[..length.min(rest.len())].clone_into(buffer);
        Ok(())
    }

    fn write(&self, path: &Path, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.state();
        let outcome = state.begin()?;
        let length = if outcome.is_ok() {
            bytes.len()
        } else {
            state.random.usize(..=bytes.len()) / SECTOR * SECTOR
        };
        state.file(path)?.write(offset as usize, &bytes[..length]);
        outcome
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        let mut state = self.state();
        let outcome = state.begin()?;
        if !state.is_dead() && !state.ignores_syncs {
            let mut random = state.random.fork();
            state.file(path)?.write_back(|| outcome.is_ok() || random.bool());
        }
        outcome
    }

    fn create(&self, path: &Path, header: &[u8], length: u64, _: bool) -> io::Result<()> {
        let mut state = self.state();
        let outcome = state.begin()?;
        state.find_room(length as usize)?;
        let mut bytes = vec![0; length as usize];
        if outcome.is_err() && state.random.bool() {
            state.link(&path.with_extension("draft"), Some(File::synced(bytes)));
            return outcome;
        }
        overwrite(&mut bytes, 0, header);
        state.link(&path.with_extension("draft"), None);
        state.link(path, Some(File::synced(bytes)));
        outcome.map(|()| state.sync_names(path.parent().unwrap()))
    }

    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.state();
        let outcome = state.begin()?.and(state.find_room(bytes.len()));
        let mut file = File::default();
        file.write(0, if outcome.is_ok() { bytes } else { &[] });
        state.link(path, Some(file));
        outcome
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.state();
        let outcome = state.begin()?;
        if !state.files.contains_key(path) || (outcome.is_err() && state.random.bool()) {
            return outcome;
        }
        state.link(path, None);
        outcome.map(|()| state.sync_names(path.parent().unwrap()))
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        let mut state = self.state();
        state.begin()?.map(|()| state.sync_names(directory))
    }
}
