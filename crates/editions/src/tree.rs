//! The files of a course, in memory.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result};
use course::{
    carried::File,
    shipped::{self, Part},
};

#[derive(Clone, PartialEq)]
pub struct Packed {
    pub bytes: Vec<u8>,
    pub runs: bool,
}

/// By path.
#[derive(Clone, Default)]
pub struct Tree(pub BTreeMap<String, Packed>);

impl Packed {
    pub fn text(text: impl Into<String>) -> Self {
        Self { bytes: text.into().into_bytes(), runs: false }
    }

    /// A kill leaves the old file or the new one.
    pub fn put(&self, path: &Path) -> Result<()> {
        match self.runs {
            true => host::files::replace_executable(path, &self.bytes),
            false => host::files::replace(path, &self.bytes),
        }
    }

    /// `None` if there is no such file.
    pub fn at(path: &Path) -> Result<Option<Self>> {
        let read = || {
            anyhow::Ok(Self {
                bytes: fs::read(path)?,
                runs: path.metadata()?.permissions().mode() & 0o100 != 0,
            })
        };
        path.is_file()
            .then(read)
            .transpose()
            .with_context(|| format!("cannot read {}", path.display()))
    }
}

impl Tree {
    pub fn carried(files: &[File]) -> Self {
        let pack =
            |it: &File| (it.path.to_owned(), Packed { bytes: it.bytes.to_vec(), runs: it.runs });
        Self(files.iter().map(pack).collect())
    }

    /// The course at `root` as it ships, whatever has been done to its exercises.
    pub fn shipped_from(root: &Path) -> Result<Self> {
        let mut tree = Self::default();
        let parts =
            shipped::parts(root).with_context(|| format!("{} is not a course", root.display()))?;
        parts.into_iter().try_for_each(|part| tree.add(part))?;
        Ok(tree)
    }

    /// Adds the files at `root/path`, if there are any.
    pub fn add_folder(&mut self, root: &Path, path: &str) -> Result<()> {
        self.add(Part { path: path.into(), source: root.join(path) })
    }

    fn add(&mut self, part: Part) -> Result<()> {
        for file in part.files()? {
            self.0.extend(Packed::at(&file.source)?.map(|packed| (file.path, packed)));
        }
        Ok(())
    }

    pub fn text(&self, path: &str) -> Option<String> {
        self.0.get(path).map(|file| host::files::decode(&file.bytes))
    }

    pub fn set_text(&mut self, path: impl Into<String>, text: impl Into<String>) {
        self.0.insert(path.into(), Packed::text(text));
    }

    pub fn edit(&mut self, path: &str, change: impl FnOnce(&str) -> String) {
        if let Some(text) = self.text(path) {
            self.set_text(path, change(&text));
        }
    }

    pub fn write_into(&self, folder: &Path) -> Result<()> {
        self.0.iter().try_for_each(|(path, file)| file.put(&folder.join(path)))
    }
}
