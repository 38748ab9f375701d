//! Brings a course up to a later copy, and keeps the learner's work.
//!
//! Whatever is to be replaced is first copied into one folder, where a second try finds it, so every
//! decision is the same after a kill. Each file is replaced in one step, and the record comes last.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use course::deals::{REPORT, seed_of};
use host::files::{decode, unused_path};

use crate::{Edition, Packed, Record, Tree, cut, manifest, record::FILE};

/// Nobody keeps files of their own in these, and an old one may break a build.
const OURS: [&str; 5] = ["crates", "solutions", "src/recorded", "scripts/kind-vm", "book"];

#[derive(Default)]
pub struct Updated {
    pub revisions: [u32; 2],
    pub edition: Edition,
    /// Names of exercises: those that are new, and those whose untouched starter was replaced.
    pub added: Vec<String>,
    pub replaced: Vec<String>,
    /// The edited exercises whose starter has changed, each with the files in which it has.
    pub kept: Vec<(String, Vec<String>)>,
    /// What was replaced, and the starters' changes. `None` if there was nothing to do.
    pub backup: Option<PathBuf>,
    pub has_new_book: bool,
}

struct Update<'a> {
    root: &'a Path,
    backup: PathBuf,
    new: Tree,
    gone: BTreeSet<String>,
    steps: Vec<Step>,
}

/// One change to the disk. A kill leaves it either done or not done.
enum Step {
    Write(PathBuf, Packed),
    Remove(PathBuf),
    Rename { from: PathBuf, to: PathBuf },
}

impl Step {
    fn apply(&self) -> Result<()> {
        match self {
            Self::Write(path, file) => file.put(path),
            Self::Remove(path) => {
                fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))
            }
            Self::Rename { from, to } => {
                fs::rename(from, to).with_context(|| format!("cannot rename {}", from.display()))
            }
        }
    }
}

/// `state` is the course's folder for backups. The course stays the edition that it is, but takes
/// on what a sealed `source` has unsealed.
pub fn update(root: &Path, state: &Path, source: Tree) -> Result<Updated> {
    let (told, steps) = prepare(root, state, source)?;
    steps.iter().try_for_each(Step::apply)?;
    Ok(told)
}

/// Works out what is left to do, and changes nothing.
fn prepare(root: &Path, state: &Path, source: Tree) -> Result<(Updated, Vec<Step>)> {
    let (old, theirs) = (Record::at(root)?, Record::of(&source)?);
    ensure!(
        theirs.revision >= old.revision,
        "this course is at revision {}, and would go back to {}. Nothing was changed.",
        old.revision,
        theirs.revision
    );
    ensure!(
        old.edition != Edition::Whole || theirs.edition == Edition::Whole,
        "this course has its solutions, and would lose them to a handout. Nothing was changed."
    );
    ensure!(
        theirs.edition != Edition::Sealed || theirs.unsealed.is_superset(&old.unsealed),
        "this course has answers unsealed, and would lose them to an earlier handout. Nothing was changed."
    );
    let edition = old.edition.max(theirs.edition);
    let unsealed = if theirs.edition == Edition::Sealed { theirs.unsealed } else { old.unsealed };
    let new = cut(source, edition, &unsealed)?;

    let has_new_book = new.0.contains_key("book/index.html");
    let revisions = [old.revision, theirs.revision];
    let mut told = Updated { revisions, edition, has_new_book, ..Updated::default() };
    let backup = state.join("backups/updating");
    let mut update = Update { root, backup, new, gone: BTreeSet::new(), steps: Vec::new() };
    update.plan(&mut told)?;
    told.backup = update.add_steps()?;
    Ok((told, update.steps))
}

impl Update<'_> {
    /// The files below `paths`, as they were before the first try, but for what has been edited since.
    fn before(&self, paths: &[&str]) -> Result<Tree> {
        let (mut now, mut saved) = (Tree::default(), Tree::default());
        for path in paths {
            now.add_folder(self.root, path)?;
            saved.add_folder(&self.backup, path)?;
        }
        let added = host::files::read(&self.backup.join(ADDED)).unwrap_or_default();
        now.0.retain(|path, file| {
            let is_ours = self.new.0.get(path).is_some_and(|new| new.bytes == file.bytes);
            !is_ours || !(saved.0.contains_key(path) || added.lines().any(|it| it == path))
        });
        saved.0.extend(now.0);
        Ok(saved)
    }

    fn plan(&mut self, told: &mut Updated) -> Result<()> {
        let names = self
            .new
            .0
            .keys()
            .filter_map(|it| it.strip_prefix("exercises/")?.strip_suffix("/exercise.toml"));
        let names: Vec<String> = names.map(str::to_owned).collect();
        let mut manifests = Vec::new();
        for name in &names {
            manifests.extend(self.plan_exercise(name, told)?);
        }
        let old = self.before(&["Cargo.toml", "Cargo.lock"])?;
        manifest::carry_over(&mut self.new, &old, &manifests, self.root)?;

        let is_private = |path: &str| {
            let name = path.strip_prefix("solutions/").and_then(|it| it.split('/').next());
            name.is_some_and(|name| !names.iter().any(|it| it == name))
        };
        let ours = self.before(&OURS)?.0.into_keys();
        let ours = ours
            .filter(|path| !is_private(path) && (told.has_new_book || !path.starts_with("book/")));
        // What lies behind a link is outside the course.
        let is_linked = |path: &String| {
            Path::new(path)
                .ancestors()
                .any(|it| it != Path::new("") && self.root.join(it).is_symlink())
        };
        let gone: Vec<String> =
            ours.filter(|path| !self.new.0.contains_key(path) && !is_linked(path)).collect();
        self.gone.extend(gone);
        Ok(())
    }

    /// Returns its manifest, if the learner's is kept.
    fn plan_exercise(&mut self, name: &str, told: &mut Updated) -> Result<Option<String>> {
        let (folder, starter) =
            (format!("exercises/{name}/"), format!("exercises/{name}/.starter/"));
        let old = self.before(&[folder.trim_end_matches('/'), starter.trim_end_matches('/')])?;
        let [theirs, was, is] = [(&old, &folder), (&old, &starter), (&self.new, &starter)]
            .map(|(tree, at)| code(tree, at));
        if old.0.is_empty() {
            told.added.push(name.to_owned());
            return Ok(None);
        }
        let notes = format!("{folder}notes.md");
        if old.text(&notes).is_some_and(|it| Some(it) != old.text(&format!("{starter}notes.md"))) {
            self.new.0.remove(&notes);
        }
        let deal = |tree: &Tree| seed_of(&tree.text(REPORT)?);
        // An instructor has dealt this starter to this student.
        let is_dealt = deal(&was).is_some() && deal(&was) != deal(&is);
        let texts = |tree: &Tree| {
            tree.0.iter().map(|(path, it)| (path.clone(), decode(&it.bytes))).collect::<Vec<_>>()
        };
        let is_kept = is_dealt || texts(&theirs) != texts(&was);
        let differs = |path: &&String| was.text(path) != is.text(path);
        let changed: BTreeSet<&String> = was.0.keys().chain(is.0.keys()).filter(differs).collect();

        for (within, is_kept) in [(&folder, is_kept), (&starter, is_dealt)] {
            let paths =
                changed.iter().copied().chain(is.0.keys()).map(|path| format!("{within}{path}"));
            for path in paths {
                match is_kept {
                    true => drop(self.new.0.remove(&path)),
                    false => self.gone.extend((!self.new.0.contains_key(&path)).then_some(path)),
                }
            }
        }
        if changed.is_empty() || is_dealt {
            return Ok(theirs.text("Cargo.toml").filter(|_| is_kept));
        }
        if is_kept {
            let diff = |path: &&String| {
                let [was, is] = [&was, &is].map(|it| it.text(path).unwrap_or_default());
                let mut options = diffy::DiffOptions::new();
                options
                    .set_original_filename(format!("a/{path}"))
                    .set_modified_filename(format!("b/{path}"));
                options.create_patch(&was, &is).to_string()
            };
            let diffs: String = changed.iter().map(diff).collect();
            let (path, file) = (self.backup.join(format!("{name}.diff")), Packed::text(diffs));
            if Packed::at(&path)?.as_ref() != Some(&file) {
                self.steps.push(Step::Write(path, file));
            }
            told.kept.push((name.to_owned(), changed.into_iter().cloned().collect()));
        } else {
            told.replaced.push(name.to_owned());
        }
        Ok(theirs.text("Cargo.toml").filter(|_| is_kept))
    }

    /// Adds the steps that back up and then change the files. Returns where the backup ends up.
    fn add_steps(&mut self) -> Result<Option<PathBuf>> {
        let (mut added, mut changed) = (String::new(), Vec::new());
        let writes =
            std::mem::take(&mut self.new.0).into_iter().map(|(path, file)| (path, Some(file)));
        for (path, file) in writes.chain(self.gone.iter().map(|path| (path.clone(), None))) {
            match Packed::at(&self.root.join(&path))? {
                found if found == file => continue,
                // It may have been edited since an earlier try saved it.
                Some(found)
                    if Packed::at(&self.backup.join(&path))?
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
        if !self.backup.join(ADDED).exists() {
            self.steps.push(Step::Write(self.backup.join(ADDED), Packed::text(added)));
        }
        // What goes is first, since a folder may take a file's place.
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

/// In the backup, the list of files that were not there before.
const ADDED: &str = "added.txt";

/// What a learner may edit of the crate in `folder`, but for the notes, by its path in there.
fn code(tree: &Tree, folder: &str) -> Tree {
    let within = tree
        .0
        .iter()
        .filter_map(|(path, file)| Some((path.strip_prefix(folder)?.to_owned(), file.clone())));
    let is_code = |path: &str| path.starts_with("src/") || ["Cargo.toml", REPORT].contains(&path);
    Tree(within.filter(|(path, _)| is_code(path)).collect())
}

#[cfg(test)]
mod tests;
