//! `course.toml`: which revision a course is, and which edition. See `docs/formats.md`.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::Tree;

pub const FILE: &str = "course.toml";
const FORMAT: u32 = 1;

/// In order of how much is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edition {
    #[default]
    Whole,
    /// With no `solutions`.
    Handout,
    /// With no answers in its book either.
    Sealed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub revision: u32,
    #[serde(default)]
    pub edition: Edition,
    /// The exercises of a sealed edition whose answers are in it after all.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unsealed: BTreeSet<u32>,
}

impl Record {
    pub fn at(root: &Path) -> Result<Self> {
        let file = root.join(FILE);
        let text = file.exists().then(|| host::files::read(&file)).transpose()?;
        Self::read(text, root.join("solutions").is_dir())
            .with_context(|| format!("cannot use {}", file.display()))
    }

    pub fn of(tree: &Tree) -> Result<Self> {
        Self::read(tree.text(FILE), tree.0.keys().any(|path| path.starts_with("solutions/")))
    }

    /// A course of the first revision has no such file.
    fn read(text: Option<String>, has_solutions: bool) -> Result<Self> {
        let Some(text) = text else {
            let edition = if has_solutions { Edition::Whole } else { Edition::Handout };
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
    fn a_format_1_record_opens_whole_and_a_later_one_does_not() {
        let stored = include_str!("../../workbook/tests/fixtures/course-1.toml");
        let record = Record::read(Some(stored.into()), false).unwrap();
        assert_eq!(
            (record.edition, toml::to_string(&record).unwrap()),
            (Edition::Sealed, stored.into())
        );
        assert!(Record::read(Some("format = 2".into()), true).is_err());
    }
}
