//! A set of files in memory, usually a copy of the course.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result};
use course::{
    bundled::File,
    shipped::{self, Entry},
};

#[derive(Clone, PartialEq)]
pub struct FileData {
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

/// The files, by their paths relative to the tree's root.
#[derive(Clone, Default)]
pub struct FileTree(pub BTreeMap<String, FileData>);

impl FileData {
    pub fn text(text: impl Into<String>) -> Self {
        Self { bytes: text.into().into_bytes(), is_executable: false }
    }

    /// Writes the file atomically.
    pub fn write_to(&self, path: &Path) -> Result<()> {
        match self.is_executable {
            true => host::files::replace_executable(path, &self.bytes),
            false => host::files::replace(path, &self.bytes),
        }
    }

    /// Returns `None` if there is no such file.
    pub fn read_from(path: &Path) -> Result<Option<Self>> {
        let read = || {
            anyhow::Ok(Self {
                bytes: fs::read(path)?,
                is_executable: path.metadata()?.permissions().mode() & 0o100 != 0,
            })
        };
        path.is_file()
            .then(read)
            .transpose()
            .with_context(|| format!("cannot read {}", path.display()))
    }
}

impl FileTree {
    /// The copy of the course that is compiled into `workbook`, the course's command-line program.
    pub fn from_bundled(files: &[File]) -> Self {
        let entry = |it: &File| {
            (
                it.path.to_owned(),
                FileData { bytes: it.bytes.to_vec(), is_executable: it.is_executable },
            )
        };
        Self(files.iter().map(entry).collect())
    }

    /// A fresh copy of the course at `root`: each exercise has its original code, and not the
    /// learner's.
    pub fn with_original_exercises(root: &Path) -> Result<Self> {
        let mut tree = Self::default();
        let parts =
            shipped::parts(root).with_context(|| format!("{} is not a course", root.display()))?;
        parts.into_iter().try_for_each(|entry| tree.add(entry))?;
        Ok(tree)
    }

    /// Adds the files at `root/path`, if there are any.
    pub fn add_folder(&mut self, root: &Path, path: &str) -> Result<()> {
        self.add(Entry { path: path.into(), source: root.join(path) })
    }

    fn add(&mut self, entry: Entry) -> Result<()> {
        for file in entry.files()? {
            self.0.extend(FileData::read_from(&file.source)?.map(|data| (file.path, data)));
        }
        Ok(())
    }

    pub fn text(&self, path: &str) -> Option<String> {
        self.0.get(path).map(|file| host::files::decode(&file.bytes))
    }

    pub fn set_text(&mut self, path: impl Into<String>, text: impl Into<String>) {
        self.0.insert(path.into(), FileData::text(text));
    }

    /// Changes the text of the file at `path`, if there is one.
    pub fn edit(&mut self, path: &str, change: impl FnOnce(&str) -> String) {
        if let Some(text) = self.text(path) {
            self.set_text(path, change(&text));
        }
    }

    pub fn write_into(&self, folder: &Path) -> Result<()> {
        self.0.iter().try_for_each(|(path, file)| file.write_to(&folder.join(path)))
    }
}
