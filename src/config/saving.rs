//! Replaces files on disk, so that a crash leaves each one old or new and a failure leaves all old.
//! The only module here that writes.

use std::fs::{self, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};
use tempfile::NamedTempFile;

use super::ChangeError;
use super::files;
use crate::store::disk::create_directories;

const ACL_ATTRIBUTE: &str = "system.posix_acl_access";
const MAX_ATTRIBUTE_BYTES: usize = 64 * 1024;
const OWNER_ONLY: u32 = 0o600;

/// One replacement of one file.
pub(super) struct Step {
    pub path: PathBuf,
    /// `None` if there is no such file.
    pub old: Option<Arc<[u8]>>,
    pub new: Arc<[u8]>,
    /// Whether `old` is to be kept as `NAME.orig`, unless that exists.
    pub keeps_copy: bool,
    /// Whether a new file, and the copy, are for their owner alone.
    pub is_private: bool,
}

/// Where the original of a file is kept.
pub(super) fn copy_of(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(".orig");
    name.into()
}

/// Takes `steps` in order, each on disk before the next. `folder` is locked meanwhile, against
/// other Ringcast processes.
pub(super) fn save(folder: &Path, steps: &[Step]) -> Result<(), ChangeError> {
    let at = |path: &Path| {
        let path = path.to_owned();
        move |cause| ChangeError::Io { path, cause }
    };
    let _lock = lock(folder).map_err(at(folder))?;
    // All that needs room on the disk comes first.
    let mut staged = Vec::new();
    for step in steps {
        staged.push(Staged::new(step).map_err(at(&step.path))?);
    }
    for (index, step) in steps.iter().enumerate() {
        if steps[..index].iter().all(|earlier| earlier.path != step.path) {
            step.check_untouched().map_err(at(&step.path))?;
        }
    }
    let mut done = Vec::new();
    for (step, staged) in steps.iter().zip(staged) {
        if let Err(cause) = staged.install(step, &mut done) {
            return Err(at(&step.path)(undo(done, cause)));
        }
    }
    Ok(())
}

fn lock(folder: &Path) -> io::Result<fs::File> {
    let missing = Vec::from_iter(folder.ancestors().take_while(|path| !path.exists()));
    create_directories(folder)?;
    // The broker must be able to write to what root's `ringcast passwd` makes in its data directory.
    for path in missing.into_iter().rev() {
        let _ = folder_of(path).metadata().and_then(|above| chown(path, Some(above.uid()), None));
    }
    let handle = fs::File::open(folder)?;
    match handle.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(io::Error::other("another process is changing it; try again"))
        }
        // Some network file systems cannot lock a folder. Edits by others are still noticed.
        _ => Ok(handle),
    }
}

impl Step {
    fn check_untouched(&self) -> io::Result<()> {
        if files::read(&self.path)? == self.old {
            return Ok(());
        }
        Err(io::Error::other(
            "it was edited since the broker read it; restart the broker to read it again, or undo the edit",
        ))
    }
}

struct Staged {
    /// Where any symbolic link leads.
    target: PathBuf,
    new: NamedTempFile,
    copy: Option<NamedTempFile>,
}

/// A file that was put in place, and what it held before.
type Done<'a> = (PathBuf, Option<&'a [u8]>);

impl Staged {
    fn new(step: &Step) -> io::Result<Self> {
        let target = match step.path.symlink_metadata() {
            Ok(found) if found.is_symlink() => step.path.canonicalize()?,
            _ => step.path.clone(),
        };
        let new = stage(&target, &step.new, step.is_private && !target.exists())?;
        let lacks_copy = step.keeps_copy && copy_of(&target).symlink_metadata().is_err();
        let original = step.old.as_ref().filter(|_| lacks_copy);
        let copy = original.map(|old| stage(&target, old, step.is_private)).transpose()?;
        Ok(Self { target, new, copy })
    }

    fn install<'a>(self, step: &'a Step, done: &mut Vec<Done<'a>>) -> io::Result<()> {
        if let Some(copy) = self.copy {
            copy.persist(copy_of(&self.target))?;
            done.push((copy_of(&self.target), None));
            sync_folder_of(&self.target)?;
        }
        self.new.persist(&self.target)?;
        done.push((self.target.clone(), step.old.as_deref()));
        sync_folder_of(&self.target)
    }
}

/// Goes back through the states that the steps passed, and so is as safe against a crash.
fn undo(done: Vec<Done<'_>>, cause: io::Error) -> io::Error {
    for (path, old) in done.into_iter().rev() {
        let restored = match old {
            Some(old) => {
                stage(&path, old, false).and_then(|file| Ok(file.persist(&path).map(drop)?))
            }
            None => fs::remove_file(&path),
        };
        if let Err(error) = restored.and_then(|()| sync_folder_of(&path)) {
            let path = path.display();
            let message = format!(
                "{cause}; nor could {path} be put back ({error}), so part of the change will act at the next start"
            );
            return io::Error::new(cause.kind(), message);
        }
    }
    cause
}

/// A synced file beside `model`, that nobody can read who cannot read `model`.
fn stage(model: &Path, bytes: &[u8], is_private: bool) -> io::Result<NamedTempFile> {
    let like = model.metadata().ok();
    let mode = if like.is_some() || is_private { OWNER_ONLY } else { 0o644 };
    let mut builder = tempfile::Builder::new();
    builder.prefix(".ringcast-").permissions(Permissions::from_mode(mode));
    let mut file = builder.tempfile_in(folder_of(model))?;
    file.write_all(bytes)?;
    // Only root can give a file away. What root makes has to stay readable by the broker.
    let owner = like.clone().map_or_else(|| folder_of(model).metadata(), Ok)?;
    let _ = fchown(&file, Some(owner.uid()), None);
    if let Some(like) = like {
        let is_shared = fchown(&file, None, Some(like.gid())).is_ok() && copy_acl(model, &file);
        let mask = if is_private {
            OWNER_ONLY
        } else if is_shared {
            0o777
        } else {
            0o707
        };
        file.as_file().set_permissions(Permissions::from_mode(like.mode() & mask))?;
    }
    file.as_file().sync_all()?;
    Ok(file)
}

/// Whether `file` now has the access control list of `model`, or none as `model` has.
fn copy_acl(model: &Path, file: &NamedTempFile) -> bool {
    use rustix::io::Errno;
    let mut acl = vec![0; MAX_ATTRIBUTE_BYTES];
    match getxattr(model, ACL_ATTRIBUTE, &mut acl[..]) {
        Ok(length) => fsetxattr(file, ACL_ATTRIBUTE, &acl[..length], XattrFlags::empty()).is_ok(),
        // The folder may have handed one down.
        Err(Errno::NODATA) => {
            matches!(fremovexattr(file, ACL_ATTRIBUTE), Ok(()) | Err(Errno::NODATA))
        }
        Err(error) => error == Errno::OPNOTSUPP,
    }
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    fs::File::open(folder_of(path))?.sync_all()
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_after_some_files_are_in_place_puts_them_back() {
        let folder = tempfile::tempdir().unwrap();
        let step = |name: &str, old: Option<&str>| Step {
            path: folder.path().join(name),
            old: old.map(|text| text.as_bytes().into()),
            new: "new".as_bytes().into(),
            keeps_copy: true,
            is_private: false,
        };
        let steps = [step("a", Some("old")), step("b", None), step("c", None)];
        fs::write(&steps[0].path, "old").unwrap();
        let staged = steps.each_ref().map(|step| Staged::new(step).unwrap());
        fs::create_dir(&steps[2].path).unwrap();

        let mut done = Vec::new();
        let outcome =
            steps.iter().zip(staged).try_for_each(|(step, it)| it.install(step, &mut done));
        assert_eq!(fs::read(&steps[0].path).unwrap(), b"new");
        undo(done, outcome.unwrap_err());
        assert_eq!(fs::read(&steps[0].path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
