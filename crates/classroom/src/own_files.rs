//! Tells an instructor's own files in a sealed handout from those that the workbook wrote there.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use course::sources::sha256;
use editions::Tree;
use serde::{Deserialize, Serialize};

const FILE: &str = ".handout.toml";
const FORMAT: u32 = 1;
/// The workbook and cargo rewrite these.
const GENERATED: [&str; 2] = ["course.toml", "Cargo.lock"];

/// The stored format of `.handout.toml`.
#[derive(Serialize, Deserialize)]
struct Written {
    format: u32,
    /// The SHA-256 of each file as the workbook made it, by path.
    files: BTreeMap<String, String>,
}

/// Notes that the workbook has written `tree` into `folder`.
pub fn record(tree: &Tree, folder: &Path) -> Result<()> {
    let files = tree.0.iter().map(|(path, file)| (path.clone(), sha256(&file.bytes))).collect();
    host::files::replace(&folder.join(FILE), toml::to_string(&Written { format: FORMAT, files })?)
}

/// The files of a handout that somebody has added or edited.
#[derive(Default)]
pub struct OwnFiles {
    own: Tree,
    written: BTreeMap<String, String>,
}

impl OwnFiles {
    /// In a handout with no `.handout.toml`, no file can be told from ours.
    pub fn find(folder: &Path) -> Result<Self> {
        let file = folder.join(FILE);
        if !file.exists() {
            return Ok(Self::default());
        }
        let Written { format, files: written } = toml::from_str(&host::files::read(&file)?)
            .with_context(|| format!("cannot use {}", file.display()))?;
        ensure!(format <= FORMAT, "{} is from a later workbook: update this one", file.display());

        let mut own = Tree::shipped_from(folder)?;
        own.add_folder(folder, "book")?;
        own.0.retain(|path, file| match written.get(path) {
            Some(_) if is_generated(path) => false,
            digest => digest != Some(&sha256(&file.bytes)),
        });
        Ok(Self { own, written })
    }

    /// `new` with these files in place of its own, after `seal`. It fails, and names the files, if
    /// `new` has a change of its own to any of them, or if `seal` would alter one.
    pub fn over(&self, new: &Tree, seal: impl Fn(Tree) -> Result<Tree>) -> Result<Tree> {
        let (mut merged, mut conflicts) = (new.clone(), Vec::new());
        for (path, own) in &self.own.0 {
            match new.0.get(path) {
                Some(_) if is_generated(path) => {}
                Some(ours) if ours.bytes == own.bytes => {}
                Some(ours) if self.written.get(path) != Some(&sha256(&ours.bytes)) => {
                    conflicts.push(path.as_str());
                }
                _ => drop(merged.0.insert(path.clone(), own.clone())),
            }
        }
        let sealed = seal(merged.clone())?;
        // Sealing also normalises the blank lines of a page, which loses nothing.
        let words = |tree: &Tree, path: &str| {
            tree.text(path).map(|text| text.split_whitespace().collect::<String>())
        };
        let paths = self.own.0.keys().map(String::as_str);
        conflicts.extend(paths.filter(|path| words(&sealed, path) != words(&merged, path)));
        ensure!(
            conflicts.is_empty(),
            "these files of the handout have changes of yours, which unsealing would lose:\n  {}\n\
             Nothing was changed. Make those changes in this course, move the files out of the \
             handout, and run this again.",
            conflicts.join("\n  ")
        );
        Ok(sealed)
    }
}

/// `make book` in the handout rewrites the pages in `book`.
fn is_generated(path: &str) -> bool {
    GENERATED.contains(&path) || path.starts_with("book/")
}
