//! `ringcast store salvage`: puts what can be read of a damaged store in its place.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::contents;
use crate::config::META_STORE;
use crate::store::inspect::{self, Survey};
use crate::store::{Disk, Files};

/// Beside the stores. A broker looks for stores one level deep, so it opens nothing in here.
const ORIGINALS: &str = "before-salvage";

pub fn salvage(
    disk: &dyn Disk,
    surveys: &mut [Survey],
    out: &mut impl Write,
) -> anyhow::Result<()> {
    Survey::adopt_orphans(disk, surveys, META_STORE.into())?;
    let is_in_database = |survey: &&Survey| disk.is_database(&survey.settings.directory);
    if let Some(survey) = surveys.iter().filter(is_in_database).find(|it| !it.damage.is_empty()) {
        bail!(
            "store {} is in a database, and only files can be salvaged; restore the database from \
             a backup, or keep what `ringcast store dump` can read",
            survey.settings.name
        );
    }
    // Printed at the end, so that a reader that goes away does not leave the work half done.
    let mut report = String::new();
    let outcome = surveys.iter_mut().try_for_each(|survey| {
        let name = survey.settings.name.clone();
        if survey.damage.is_empty() {
            report += &format!("{name}: sound, left as it is\n");
            return Ok(());
        }
        let original = replace(survey).with_context(|| format!("cannot salvage store {name}"))?;
        report += &format!(
            "{name}: salvaged {}; the original is in {}\n",
            contents(survey),
            original.display()
        );
        report.extend(survey.damage.iter().map(|damage| format!("  damaged: {damage}\n")));
        report.extend(survey.losses.iter().map(|loss| format!("  lost: {loss}\n")));
        anyhow::Ok(())
    });
    let printed = out.write_all(report.as_bytes()).and_then(|()| out.flush());
    outcome.and(printed.map_err(Into::into))
}

/// Writes the new store where the original will be kept, then has them change places. Returns that
/// place.
fn replace(survey: &mut Survey) -> anyhow::Result<PathBuf> {
    let store = survey.settings.directory.clone();
    let (folder, name) = store.parent().zip(store.file_name()).context("its folder has no name")?;
    let originals = folder.join(ORIGINALS);
    let places = (1..u32::MAX).map(|number| originals.join(format!("{}.{number}", name.display())));
    let place = { places }.find(|place| !place.exists()).context("every name is taken")?;
    crate::store::disk::create_directories(&place)
        .with_context(|| format!("cannot create {}", place.display()))?;
    if let Err(error) = inspect::salvage(&Files, survey, &place) {
        // It holds only this run's copies, and a full disk needs the room.
        let _ = fs::remove_dir_all(&place);
        return Err(error.into());
    }
    exchange(&store, &place)
        .with_context(|| format!("cannot exchange {} and {}", store.display(), place.display()))?;
    Files.sync_directory(&originals).and_then(|()| Files.sync_directory(folder))?;
    Ok(place)
}

fn exchange(store: &Path, place: &Path) -> io::Result<()> {
    match renameat_with(CWD, store, CWD, place, RenameFlags::EXCHANGE) {
        // Not every file system can do it in one step.
        Err(Errno::INVAL | Errno::NOSYS) => {
            let new = place.with_extension("new");
            fs::rename(place, &new)?;
            fs::rename(store, place)?;
            fs::rename(&new, store)
        }
        exchanged => Ok(exchanged?),
    }
}
