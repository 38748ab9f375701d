//! The harder start: a starter whose main functions have lost their bodies.

use anyhow::{Context, Result, ensure};

use crate::{Course, Exercise, sources::Sources};

/// Not all of `unused`, which would hide an unused `Result` or a future that is never awaited.
const ALLOWANCE: &str = "// The bodies that use these are yours to write. Remove this line when you have written them.\n\
    #![allow(dead_code, unused_imports, unused_mut, unused_variables)]";

pub fn blank(course: &Course, exercise: &Exercise) -> Result<Sources> {
    let others = course.exercises.iter().filter(|it| !it.about.blank.is_empty());
    ensure!(
        !exercise.about.blank.is_empty(),
        "exercise {} has no blank start. These have one: {}.",
        exercise.number,
        others.map(|it| it.number.to_string()).collect::<Vec<_>>().join(", ")
    );
    let mut sources = Sources::read(&course.starter(exercise))?;
    for text in sources.0.values_mut() {
        *text = without_remarks(text);
    }
    for (place, wanted) in &exercise.about.blank {
        let missing = || format!("the starter of exercise {} has no {place}", exercise.number);
        let (file, function) = place.split_once(':').with_context(missing)?;
        let text = sources.0.get_mut(&format!("src/{file}")).with_context(missing)?;
        *text = emptied(text, function, wanted).with_context(missing)?;
    }
    let main = sources.0.get_mut("src/main.rs").context("the starter has no main.rs")?;
    *main = main.replacen("\n\n", &format!("\n\n{ALLOWANCE}\n\n"), 1);
    Ok(sources)
}

/// Without the book's anchors, and the TODOs, which speak of bodies that are going.
fn without_remarks(text: &str) -> String {
    let mut is_in_todo = false;
    let is_kept = |line: &&str| {
        let words =
            line.trim_start().strip_prefix("//").map(|it| it.trim_start_matches(['/', '!']).trim());
        is_in_todo = words
            .is_some_and(|it| it.starts_with("TODO") || (is_in_todo && !it.is_empty()))
            && !(is_in_todo && line.trim_start().starts_with("///"));
        !is_in_todo && !words.is_some_and(|it| it.starts_with("ANCHOR"))
    };
    let kept: String = text.split_inclusive('\n').filter(is_kept).collect();
    kept.replace("//!\n\n", "\n").replace("\n\n\n", "\n\n")
}

/// rustfmt has laid the starter out, so a body ends at the first brace in its `fn`'s own column.
fn emptied(text: &str, function: &str, wanted: &str) -> Option<String> {
    let lines: Vec<&str> = text.lines().collect();
    let declares =
        |line: &&str| ['(', '<'].iter().any(|next| line.contains(&format!("fn {function}{next}")));
    let first = lines.iter().position(declares)?;
    let indent = &lines[first][..lines[first].len() - lines[first].trim_start().len()];
    let opening = first + lines[first..].iter().position(|line| line.ends_with('{'))?;
    let closing =
        opening + lines[opening..].iter().position(|line| *line == format!("{indent}}}"))?;

    let margin = format!("{indent}    // ");
    let options = textwrap::Options::new(100).initial_indent(&margin).subsequent_indent(&margin);
    let wanted = wanted.split_whitespace().collect::<Vec<_>>().join(" ");
    let body =
        format!("{}\n{indent}    todo!()", textwrap::fill(&format!("TODO: {wanted}"), options));
    Some([&lines[..=opening], &[&body], &lines[closing..]].concat().join("\n") + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_body_goes() {
        let text = "impl A {\n    fn add_all() {\n        1\n    }\n\n    fn add(\n        a: u8,\n    ) {\n        if a {\n        }\n    }\n}\n";
        let wanted = "impl A {\n    fn add_all() {\n        1\n    }\n\n    fn add(\n        a: u8,\n    ) {\n        // TODO: Add it.\n        todo!()\n    }\n}\n";
        assert_eq!(emptied(text, "add", "Add\nit.").unwrap(), wanted);
        assert_eq!(emptied(text, "take", ""), None);
    }
}
