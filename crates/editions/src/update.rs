//! Updates a copy of the course to a later release, and keeps the learner's work. An exercise
//! counts as edited if it differs from its starter, the original code in its `.starter` folder.
//!
//! An update can be killed at any point and then repeated. Every file that will be replaced is
//! first copied into a backup folder, and a repeated update makes its decisions from those copies.
//! Each file is replaced atomically, and `course.toml`, which records the release, is written last.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use course::{
    deals::{REPORT_FILE, seed_of},
    files::read_if_exists,
};
use host::files::{decode, unused_path};

use crate::{CourseInfo, Edition, FileData, FileTree, course_info::FILE, make_edition, manifest};

/// Folders that hold only the course's own files. If the new release lacks a file in one of them,
/// the file is removed, because it could break a build.
const COURSE_OWNED: [&str; 5] = ["crates", "solutions", "src/recorded", "scripts/kind-vm", "book"];

/// What an update did.
#[derive(Default)]
pub struct UpdateSummary {
    /// The release numbers before and after.
    pub revisions: [u32; 2],
    pub edition: Edition,
    /// The names of the exercises that are new.
    pub added: Vec<String>,
    /// The names of the exercises that the learner had not edited, and that got new starting code.
    pub replaced: Vec<String>,
    /// The exercises that the learner has edited and whose starting code has changed. Each has its
    /// name, and the files that changed.
    pub kept: Vec<(String, Vec<String>)>,
    /// The folder with the replaced files, and a diff for each exercise in `kept`. `None` if the
    /// course was up to date.
    pub backup: Option<PathBuf>,
    pub has_new_book: bool,
}

/// An update that is being planned.
struct Update<'a> {
    root: &'a Path,
    backup: PathBuf,
    /// The files to write.
    new: FileTree,
    to_remove: BTreeSet<String>,
    steps: Vec<Step>,
}

/// One atomic change to the disk.
enum Step {
    Write(PathBuf, FileData),
    Remove(PathBuf),
    Rename { from: PathBuf, to: PathBuf },
}

impl Step {
    fn apply(&self) -> Result<()> {
        match self {
            Self::Write(path, file) => file.write_to(path),
            Self::Remove(path) => {
                fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))
            }
            Self::Rename { from, to } => {
                fs::rename(from, to).with_context(|| format!("cannot rename {}", from.display()))
            }
        }
    }
}

/// Updates the course at `root` from `source`, with backups under the folder `state`.
///
/// A handout, the students' edition, has no solutions and does not gain them. The exception is a
/// sealed `source`, a handout that releases answers as they fall due: its `unsealed` exercises
/// bring their solutions.
pub fn update(root: &Path, state: &Path, source: FileTree) -> Result<UpdateSummary> {
    let (summary, steps) = prepare(root, state, source)?;
    steps.iter().try_for_each(Step::apply)?;
    Ok(summary)
}

/// Plans the remaining steps of an update, without changing anything.
fn prepare(root: &Path, state: &Path, source: FileTree) -> Result<(UpdateSummary, Vec<Step>)> {
    let (current, incoming) = (CourseInfo::at(root)?, CourseInfo::of(&source)?);
    ensure!(
        incoming.revision >= current.revision,
        "this course is at revision {}, and would go back to {}. Nothing was changed.",
        current.revision,
        incoming.revision
    );
    ensure!(
        current.edition != Edition::Full || incoming.edition == Edition::Full,
        "this course has its solutions, and would lose them to a handout. Nothing was changed."
    );
    ensure!(
        incoming.edition != Edition::Sealed || incoming.unsealed.is_superset(&current.unsealed),
        "this course has answers unsealed, and would lose them to an earlier handout. Nothing was changed."
    );
    let edition = current.edition.max(incoming.edition);
    let unsealed =
        if incoming.edition == Edition::Sealed { incoming.unsealed } else { current.unsealed };
    let new = make_edition(source, edition, &unsealed)?;

    let has_new_book = new.0.contains_key("book/index.html");
    let revisions = [current.revision, incoming.revision];
    let mut summary =
        UpdateSummary { revisions, edition, has_new_book, ..UpdateSummary::default() };
    let backup = state.join("backups/updating");
    let mut update = Update { root, backup, new, to_remove: BTreeSet::new(), steps: Vec::new() };
    update.plan(&mut summary)?;
    summary.backup = update.add_steps()?;
    Ok((summary, update.steps))
}

impl Update<'_> {
    /// The files below `paths`, without the changes of an interrupted update. Edits that the
    /// learner has made since the interruption are included.
    fn original_files(&self, paths: &[&str]) -> Result<FileTree> {
        let (mut now, mut saved) = (FileTree::default(), FileTree::default());
        for path in paths {
            now.add_folder(self.root, path)?;
            saved.add_folder(&self.backup, path)?;
        }
        let added = read_if_exists(&self.backup.join(ADDED_LIST))?.unwrap_or_default();
        now.0.retain(|path, file| {
            let matches_new_release =
                self.new.0.get(path).is_some_and(|new| new.bytes == file.bytes);
            !matches_new_release
                || !(saved.0.contains_key(path) || added.lines().any(|it| it == path))
        });
        saved.0.extend(now.0);
        Ok(saved)
    }

    fn plan(&mut self, summary: &mut UpdateSummary) -> Result<()> {
        let names = self
            .new
            .0
            .keys()
            .filter_map(|it| it.strip_prefix("exercises/")?.strip_suffix("/exercise.toml"));
        let names: Vec<String> = names.map(str::to_owned).collect();
        let mut manifests = Vec::new();
        for name in &names {
            manifests.extend(self.plan_exercise(name, summary)?);
        }
        let old = self.original_files(&["Cargo.toml", "Cargo.lock"])?;
        manifest::keep_learner_additions(&mut self.new, &old, &manifests, self.root)?;

        // Keep the solution of an exercise that the instructor has added, and that the new release
        // therefore lacks.
        let is_private_solution = |path: &str| {
            let name = path.strip_prefix("solutions/").and_then(|it| it.split('/').next());
            name.is_some_and(|name| !names.iter().any(|it| it == name))
        };
        let owned = self.original_files(&COURSE_OWNED)?.0.into_keys();
        let owned = owned.filter(|path| {
            !is_private_solution(path) && (summary.has_new_book || !path.starts_with("book/"))
        });
        // A file behind a symbolic link is outside the course, and must not be removed.
        let is_linked = |path: &String| {
            Path::new(path)
                .ancestors()
                .any(|it| it != Path::new("") && self.root.join(it).is_symlink())
        };
        let to_remove: Vec<String> =
            owned.filter(|path| !self.new.0.contains_key(path) && !is_linked(path)).collect();
        self.to_remove.extend(to_remove);
        Ok(())
    }

    /// Plans the update of one exercise. If the learner's code stays, returns their `Cargo.toml`.
    fn plan_exercise(&mut self, name: &str, summary: &mut UpdateSummary) -> Result<Option<String>> {
        let (folder, starter) =
            (format!("exercises/{name}/"), format!("exercises/{name}/.starter/"));
        let old =
            self.original_files(&[folder.trim_end_matches('/'), starter.trim_end_matches('/')])?;
        let [working, old_starter, new_starter] =
            [(&old, &folder), (&old, &starter), (&self.new, &starter)]
                .map(|(tree, prefix)| editable_files(tree, prefix));
        if old.0.is_empty() {
            summary.added.push(name.to_owned());
            return Ok(None);
        }
        let notes = format!("{folder}notes.md");
        if old.text(&notes).is_some_and(|it| Some(it) != old.text(&format!("{starter}notes.md"))) {
            self.new.0.remove(&notes);
        }
        let seed = |tree: &FileTree| seed_of(&tree.text(REPORT_FILE)?);
        // In a debugging exercise, the instructor may have given this student their own pair of
        // bugs, which is called a deal. Their starting code then stays too.
        let has_own_deal = seed(&old_starter).is_some() && seed(&old_starter) != seed(&new_starter);
        let texts = |tree: &FileTree| {
            tree.0.iter().map(|(path, it)| (path.clone(), decode(&it.bytes))).collect::<Vec<_>>()
        };
        let is_kept = has_own_deal || texts(&working) != texts(&old_starter);
        let differs = |path: &&String| old_starter.text(path) != new_starter.text(path);
        let changed: BTreeSet<&String> =
            old_starter.0.keys().chain(new_starter.0.keys()).filter(differs).collect();

        for (prefix, is_kept) in [(&folder, is_kept), (&starter, has_own_deal)] {
            let paths = changed
                .iter()
                .copied()
                .chain(new_starter.0.keys())
                .map(|path| format!("{prefix}{path}"));
            for path in paths {
                match is_kept {
                    true => drop(self.new.0.remove(&path)),
                    false => {
                        self.to_remove.extend((!self.new.0.contains_key(&path)).then_some(path))
                    }
                }
            }
        }
        if changed.is_empty() || has_own_deal {
            return Ok(working.text("Cargo.toml").filter(|_| is_kept));
        }
        if is_kept {
            let diff = |path: &&String| {
                let [old_starter, new_starter] =
                    [&old_starter, &new_starter].map(|it| it.text(path).unwrap_or_default());
                let mut options = diffy::DiffOptions::new();
                options
                    .set_original_filename(format!("a/{path}"))
                    .set_modified_filename(format!("b/{path}"));
                options.create_patch(&old_starter, &new_starter).to_string()
            };
            let diffs: String = changed.iter().map(diff).collect();
            let (path, file) = (self.backup.join(format!("{name}.diff")), FileData::text(diffs));
            if FileData::read_from(&path)?.as_ref() != Some(&file) {
                self.steps.push(Step::Write(path, file));
            }
            summary.kept.push((name.to_owned(), changed.into_iter().cloned().collect()));
        } else {
            summary.replaced.push(name.to_owned());
        }
        Ok(working.text("Cargo.toml").filter(|_| is_kept))
    }

    /// Adds the steps that back up and then change the files. Returns where the backup ends up.
    fn add_steps(&mut self) -> Result<Option<PathBuf>> {
        let (mut added, mut changed) = (String::new(), Vec::new());
        let writes =
            std::mem::take(&mut self.new.0).into_iter().map(|(path, file)| (path, Some(file)));
        for (path, file) in writes.chain(self.to_remove.iter().map(|path| (path.clone(), None))) {
            match FileData::read_from(&self.root.join(&path))? {
                found if found == file => continue,
                // Back the file up, unless an interrupted update has already saved the same
                // content.
                Some(found)
                    if FileData::read_from(&self.backup.join(&path))?
                        .is_none_or(|it| it.bytes != found.bytes) =>
                {
                    self.steps.push(Step::Write(unused_path(&self.backup.join(&path)), found))
                }
                Some(_) => {}
                None => added += &format!("{path}\n"),
            }
            changed.push((path, file));
        }
        if changed.is_empty() && !self.backup.exists() {
            return Ok(None);
        }
        if !self.backup.join(ADDED_LIST).exists() {
            self.steps.push(Step::Write(self.backup.join(ADDED_LIST), FileData::text(added)));
        }
        // Remove files first, because a new folder may have the name of an old file.
        changed.sort_by_key(|(path, file)| (file.is_some(), path == FILE));
        for (path, file) in changed {
            self.steps.push(match file {
                Some(file) => Step::Write(self.root.join(path), file),
                None => Step::Remove(self.root.join(path)),
            });
        }
        let kept = unused_path(&self.backup.with_file_name("before-update"));
        self.steps.push(Step::Rename { from: self.backup.clone(), to: kept.clone() });
        Ok(Some(kept))
    }
}

/// A file in the backup folder that lists the paths which the update adds.
const ADDED_LIST: &str = "added.txt";

/// The files of the crate in `folder` that a learner edits, except the notes, by their paths within
/// it.
fn editable_files(tree: &FileTree, folder: &str) -> FileTree {
    let within = tree
        .0
        .iter()
        .filter_map(|(path, file)| Some((path.strip_prefix(folder)?.to_owned(), file.clone())));
    let is_code =
        |path: &str| path.starts_with("src/") || ["Cargo.toml", REPORT_FILE].contains(&path);
    FileTree(within.filter(|(path, _)| is_code(path)).collect())
}

#[cfg(test)]
mod tests;
