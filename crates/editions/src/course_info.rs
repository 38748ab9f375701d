//! Reads `course.toml`, which says which release a copy of the course is, and which edition: the
//! full course, or one for students with answers left out.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::FileTree;

pub const FILE: &str = "course.toml";
const FORMAT: u32 = 1;

/// The variants are ordered by how much they leave out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edition {
    #[default]
    #[serde(rename = "whole")]
    Full,
    /// The course without its solutions, for students.
    Handout,
    /// A handout whose book and hints also hide the answers.
    Sealed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CourseInfo {
    format: u32,
    /// The number of the release.
    pub revision: u32,
    #[serde(default)]
    pub edition: Edition,
    /// In a sealed edition, the numbers of the exercises whose answers are no longer hidden.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unsealed: BTreeSet<u32>,
}

impl CourseInfo {
    /// Reads the file from the course at `root`.
    pub fn at(root: &Path) -> Result<Self> {
        let file = root.join(FILE);
        let text = course::files::read_if_exists(&file)?;
        Self::read(text, root.join("solutions").is_dir())
            .with_context(|| format!("cannot use {}", file.display()))
    }

    pub fn of(tree: &FileTree) -> Result<Self> {
        Self::read(tree.text(FILE), tree.0.keys().any(|path| path.starts_with("solutions/")))
    }

    /// `text` is `None` for a course of revision 1, which had no `course.toml`.
    fn read(text: Option<String>, has_solutions: bool) -> Result<Self> {
        let Some(text) = text else {
            let edition = if has_solutions { Edition::Full } else { Edition::Handout };
            return Ok(Self { format: FORMAT, revision: 1, edition, unsealed: BTreeSet::new() });
        };
        let table: toml::Table = text.parse()?;
        let format = table.get("format").and_then(toml::Value::as_integer);
        ensure!(format <= Some(FORMAT.into()), "it is from a later workbook: update this one");
        Ok(table.try_into()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_a_later_format_is_refused() {
        let stored = include_str!("../../workbook/tests/fixtures/course-1.toml");
        let info = CourseInfo::read(Some(stored.into()), false).unwrap();
        assert_eq!(
            (info.edition, toml::to_string(&info).unwrap()),
            (Edition::Sealed, stored.into())
        );
        assert!(CourseInfo::read(Some("format = 2".into()), true).is_err());
    }
}
