//! The programs that ship with an exercise: its starter, its solution, and the solution's variants.

use std::{collections::BTreeMap, fmt, path::Path};

use anyhow::{Context, Result, ensure};
use host::files::{entries, file_name, files_below, read};
use trace::{Trace, Verdict};

/// A crate's manifest and sources, by their paths within it.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Sources(pub BTreeMap<String, String>);

impl Sources {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut files =
            BTreeMap::from([("Cargo.toml".to_owned(), read(&folder.join("Cargo.toml"))?)]);
        for path in files_below(&folder.join("src"))? {
            // An editor's lock on `main.rs` may be called `.#main.rs`.
            if file_name(&path).ends_with(".rs") && !file_name(&path).starts_with('.') {
                files.insert(
                    path.strip_prefix(folder)?.to_string_lossy().into_owned(),
                    read(&path)?,
                );
            }
        }
        Ok(Self(files))
    }

    /// Progress files hold these, so the way that it is worked out must not change.
    pub fn digest(&self) -> String {
        let text: String = self.0.iter().map(|(path, text)| format!("{path}\0{text}\0")).collect();
        sha256(text.as_bytes())[..16].to_owned()
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
    hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What a run must end in.
#[derive(Clone, Debug, PartialEq)]
pub enum Expect {
    Pass,
    /// A failure whose first finding has this code.
    Finding(String),
    /// A failure on the drill's own terms, and not by a mishap that any probe can have.
    SeenThrough,
    /// A failure that has a finding with each of these codes. With none, any failure.
    Each(Vec<String>),
}

impl Expect {
    /// How `trace` did end, unless it was inconclusive.
    pub fn of(trace: &Trace) -> Option<Self> {
        match trace.header.verdict {
            Verdict::Pass => Some(Self::Pass),
            Verdict::Fail => Some(Self::Finding(trace.findings().next()?.code.clone())),
            Verdict::Inconclusive => None,
        }
    }

    pub fn is_met_by(&self, trace: &Trace) -> bool {
        match (self, Self::of(trace)) {
            (Self::SeenThrough, Some(Self::Finding(code))) => !lab::is_generic_finding(&code),
            (Self::Each(codes), Some(Self::Finding(_))) => {
                codes.iter().all(|code| trace.findings().any(|found| found.code == *code))
            }
            (_, ended) => ended.as_ref() == Some(self),
        }
    }
}

impl fmt::Display for Expect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Finding(code) => code,
            Self::SeenThrough => "a finding of the drill's",
            Self::Each(codes) if codes.is_empty() => "a failure",
            Self::Each(codes) => return f.pad(&codes.join(" and ")),
        })
    }
}

/// A patch to a solution: a wrong turn, or a correct answer of another shape.
#[derive(Debug)]
pub struct Variant {
    pub name: String,
    pub description: String,
    pub expect: Expect,
    /// For a bug of a case, how it looked to whoever was on call.
    pub report: String,
    /// For each file, its path within the crate and a unified diff.
    pub diffs: Vec<(String, String)>,
}

impl Variant {
    /// The variants of the solution in `folder`.
    pub fn all(folder: &Path) -> Result<Vec<Self>> {
        Self::all_in(&folder.join("variants"))
    }

    pub(crate) fn all_in(folder: &Path) -> Result<Vec<Self>> {
        let mut variants = Vec::new();
        for path in entries(folder)? {
            if let Some(name) = file_name(&path).strip_suffix(".patch") {
                let variant = Self::parse(name, &read(&path)?);
                variants.push(variant.with_context(|| path.display().to_string())?);
            }
        }
        Ok(variants)
    }

    fn parse(name: &str, text: &str) -> Result<Self> {
        let mut parts = text.split("\n--- a/");
        let head = parts.next().unwrap_or_default().lines();
        let head =
            head.filter(|line| !line.starts_with("diff --git") && !line.starts_with("index "));
        let report: Vec<&str> =
            head.clone().filter_map(|line| line.strip_prefix("report: ")).collect();
        let (expect, description): (Vec<&str>, Vec<&str>) = head
            .filter(|line| !line.starts_with("report: "))
            .partition(|line| line.starts_with("expect:"));
        let expect =
            match expect.first().context("it has no `expect:` line")?["expect:".len()..].trim() {
                "pass" => Expect::Pass,
                code => Expect::Finding(code.to_owned()),
            };
        let diff = |part: &str| {
            let part = part.split("\ndiff --git").next().unwrap_or(part);
            let path = part.lines().next().unwrap_or_default().trim().to_owned();
            (path, format!("--- a/{}\n", part.trim_end_matches('\n')))
        };
        let diffs: Vec<_> = parts.map(diff).collect();
        ensure!(!diffs.is_empty(), "it has no line that begins `--- a/`");
        let description = description.join(" ").trim().to_owned();
        Ok(Self { name: name.to_owned(), description, expect, report: report.join("\n"), diffs })
    }

    pub fn apply(&self, solution: &Sources) -> Result<Sources> {
        let mut sources = solution.clone();
        for (path, diff) in &self.diffs {
            let stale = || format!("the variant {} no longer fits {path}", self.name);
            let file = sources.0.get_mut(path).with_context(stale)?;
            let patch = diffy::Patch::from_str(diff).with_context(stale)?;
            *file = diffy::apply(file, &patch).with_context(stale)?;
        }
        Ok(sources)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: &str = "Says two\nthings.\nexpect: too-loud\n\n\
        diff --git a/src/a.rs b/src/a.rs\nindex 1..2\n--- a/src/a.rs\n+++ b/src/a.rs\n@@ -1 +1 @@\n-a\n+A\n\
        diff --git a/src/b.rs b/src/b.rs\nindex 1..2\n--- a/src/b.rs\n+++ b/src/b.rs\n@@ -1 +1 @@\n-b\n+B\n";

    fn sources(a: &str, b: &str) -> Sources {
        Sources([("src/a.rs".into(), a.into()), ("src/b.rs".into(), b.into())].into())
    }

    #[test]
    fn a_patch_from_git_changes_each_of_its_files() {
        let variant = Variant::parse("loud", PATCH).unwrap();
        assert_eq!(variant.description, "Says two things.");
        assert_eq!(variant.expect, Expect::Finding("too-loud".into()));
        assert_eq!(variant.apply(&sources("a\n", "b\n")).unwrap(), sources("A\n", "B\n"));
    }

    #[test]
    fn the_digest_is_that_of_format_1() {
        assert_eq!(sources("a", "b").digest(), "3d62956005d4724b");
    }

    #[test]
    fn a_patch_that_no_longer_fits_says_where() {
        let error =
            Variant::parse("loud", PATCH).unwrap().apply(&sources("a\n", "x\n")).unwrap_err();
        assert_eq!(error.to_string(), "the variant loud no longer fits src/b.rs");
    }
}
