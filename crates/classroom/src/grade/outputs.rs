//! Writes the generated files of a results folder, and never destroys one that somebody else wrote.
//!
//! A log has the digest of everything that was written. A file that does not match it is the
//! instructor's: it is never deleted, and it is moved to `replaced` before its name is used again.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fs::{self, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use course::{report, sources::sha256};
use host::files::{files_below, read, replace, unused_path};

use super::results::Results;
use crate::packing::ensure_not_the_users;

pub const GRADEBOOK: &str = "gradebook.csv";
pub const MOODLE_ZIP: &str = "feedback-moodle.zip";
pub const BEFORE_THE_UPGRADE: &str = "results-before-upgrade.json";
const LOG: &str = ".written";
/// These are not made to be edited. The two after them may well have been, in a spreadsheet.
const REPORTS: [&str; 5] =
    ["results.json", "junit.xml", "class.html", MOODLE_ZIP, BEFORE_THE_UPGRADE];
const SHEETS: [&str; 2] = ["grades.csv", GRADEBOOK];

pub struct Outputs {
    pub folder: PathBuf,
    /// The digest of each file that is ours, by its path within the folder.
    ours: RefCell<BTreeMap<String, String>>,
    /// The paths that this grading has written.
    current: RefCell<BTreeSet<String>>,
}

fn digest(bytes: &[u8]) -> String {
    sha256(bytes)[..16].to_owned()
}

/// Refuses a folder that has never held results, if a file in it has the name of one of ours.
pub fn ensure_usable(out: &Path, has_results: bool) -> Result<()> {
    let is_ours = has_results || out.join("runs/lock").exists();
    REPORTS
        .iter()
        .chain(&SHEETS)
        .try_for_each(|name| ensure_not_the_users(&out.join(name), is_ours))
}

impl Outputs {
    pub fn open(out: &Path, earlier: Option<&Results>) -> Result<Self> {
        let log = out.join(LOG);
        let on_disk = |path: &str| Some(digest(&fs::read(out.join(path)).ok()?));
        let ours: BTreeMap<String, String> = if log.exists() {
            let text = read(&log)?;
            let logged: BTreeSet<_> = text.lines().filter_map(|it| it.split_once(' ')).collect();
            let paths: BTreeSet<&str> = logged.iter().map(|(_, path)| *path).collect();
            let found =
                paths.into_iter().filter_map(|path| Some((path.to_owned(), on_disk(path)?)));
            found.filter(|(path, digest)| logged.contains(&(digest, path))).collect()
        } else {
            let paths = earlier.map(|it| written_without_a_log(out, it)).transpose()?;
            paths.into_iter().flatten().filter_map(|it| Some((it.clone(), on_disk(&it)?))).collect()
        };
        let lines = ours.iter().map(|(path, digest)| format!("{digest} {path}\n"));
        replace(&log, lines.collect::<String>())?;
        Ok(Self { folder: out.to_owned(), ours: ours.into(), current: RefCell::default() })
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        let (file, new) = (self.folder.join(path), digest(contents.as_ref()));
        let old = fs::read(&file).ok().map(|bytes| digest(&bytes));
        let is_ours = old.is_some() && self.ours.borrow().get(path) == old.as_ref();
        if !is_ours && old.as_ref() != Some(&new) && file.symlink_metadata().is_ok() {
            self.set_aside(path)?;
        }
        self.current.borrow_mut().insert(path.to_owned());
        if self.ours.borrow_mut().insert(path.to_owned(), new.clone()).as_ref() != Some(&new) {
            // Logged first, so that the file is known to be ours after a kill at any moment.
            let log = OpenOptions::new().append(true).open(self.folder.join(LOG));
            log.and_then(|mut log| log.write_all(format!("{new} {path}\n").as_bytes()))
                .with_context(|| format!("cannot write to {}", self.folder.display()))?;
        }
        replace(&file, contents)
    }

    fn set_aside(&self, path: &str) -> Result<()> {
        let (file, aside) =
            (self.folder.join(path), unused_path(&self.folder.join("replaced").join(path)));
        fs::create_dir_all(aside.parent().unwrap_or(&self.folder))
            .and_then(|()| fs::rename(&file, &aside))
            .with_context(|| format!("cannot move {}", file.display()))?;
        anstream::eprintln!(
            "{path} may have had changes of yours, so it was moved to {}",
            report::shown(&aside)
        );
        Ok(())
    }

    /// Deletes the pages and exports of an earlier grading, which would be sent out with the others.
    pub fn remove_outdated(&self) -> Result<()> {
        let current = self.current.borrow();
        for (path, written) in self.ours.borrow().iter() {
            let file = self.folder.join(path);
            if (path.contains('/') || path == MOODLE_ZIP)
                && !current.contains(path)
                && fs::read(&file).is_ok_and(|bytes| digest(&bytes) == *written)
            {
                fs::remove_file(&file)
                    .with_context(|| format!("cannot remove {}", file.display()))?;
                // JPlag would take an empty folder for a submission. One that is not empty stays.
                let parents = file.ancestors().skip(1).take(path.matches('/').count());
                parents.for_each(|folder| drop(fs::remove_dir(folder)));
            }
        }
        Ok(())
    }
}

/// The files that a release which kept no log wrote for `results`.
fn written_without_a_log(out: &Path, results: &Results) -> Result<Vec<String>> {
    let mut paths = Vec::from(REPORTS.map(str::to_owned));
    paths.extend(results.students.iter().flat_map(|it| [it.page(), it.feedback.clone()]));
    let similarity = out.join("similarity");
    for file in if similarity.is_dir() { files_below(&similarity)? } else { Vec::new() } {
        let path = file.strip_prefix(out)?.to_string_lossy().into_owned();
        paths.extend((path.ends_with(".rs") || path.ends_with("/dolos/info.csv")).then_some(path));
    }
    Ok(paths)
}
