//! Renders a variant, which is a patch to a solution, as a diff with the verdict that it gets.
//!
//! A reader who is stuck must be able to see a wrong turn without seeing the answer. So a variant
//! that lacks most of the solution's fix is shown as a change to the starter. Any other is shown as
//! a change to the solution, and is folded. So is one that passes.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use course::{
    Course, Exercise,
    sources::{Expect, Sources, Variant},
};

use super::markdown::{block, fold};

pub fn render(course: &Course, exercise: &Exercise, name: &str) -> Result<String> {
    let folder = course.solution(exercise)?;
    let variants = Variant::all(&folder)?;
    let variant =
        variants.iter().find(|it| it.name == name).with_context(|| format!("no variant {name}"))?;
    let (starter, solution) = (course.starter_sources(exercise)?, Sources::read(&folder)?);
    let patched = variant.apply(&solution)?;

    let fix = &lines(&solution) - &lines(&starter);
    let has_the_fix = fix.intersection(&lines(&patched)).count() * 3 > fix.len();
    let change = if has_the_fix {
        fold(
            "The code, as a change to our solution (this reveals part of the solution)",
            &diff(&solution, &patched),
        )
    } else if variant.expect == Expect::Pass {
        fold(
            "The code, as a change to the starter (this reveals an answer)",
            &diff(&starter, &patched),
        )
    } else {
        format!("The change to the starter:\n\n{}", diff(&starter, &patched))
    };
    let (label, verdict) = match &variant.expect {
        Expect::Pass => ("Another answer", "This passes.".to_owned()),
        finding => ("Wrong turn", format!("The checker reports `{finding}`.")),
    };
    Ok(format!("**{label}: {}** {verdict}\n\n{change}", variant.description))
}

/// The lines of a source file, without comments. A `TODO` would otherwise be in every diff.
fn code(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//"))
}

fn rust_files(sources: &Sources) -> impl Iterator<Item = (&String, &String)> {
    sources.0.iter().filter(|(path, _)| path.ends_with(".rs"))
}

fn lines(sources: &Sources) -> BTreeSet<&str> {
    rust_files(sources).flat_map(|(_, text)| code(text).map(str::trim)).collect()
}

fn diff(before: &Sources, after: &Sources) -> String {
    let mut hunks = Vec::new();
    for (path, new) in rust_files(after) {
        let old = before.0.get(path).map_or("", String::as_str);
        let [old, new] = [old, new].map(|text| code(text).collect::<String>());
        let patch = diffy::DiffOptions::new().set_context_len(2).create_patch(&old, &new);
        for hunk in patch.hunks() {
            let lines = hunk.lines().iter().map(|line| match line {
                diffy::Line::Context(text) => format!(" {text}"),
                diffy::Line::Delete(text) => format!("-{text}"),
                diffy::Line::Insert(text) => format!("+{text}"),
            });
            // The place of a removed comment leaves only a blank line to differ.
            let lines: Vec<String> = lines.collect();
            if lines.iter().any(|it| !it.starts_with(' ') && !it[1..].trim().is_empty()) {
                hunks.push(lines.concat());
            }
        }
    }
    block("diff", &hunks.join(" …\n"))
}
