//! Makes a harder version of an exercise's starter (the code that the learner begins with), for the
//! `reset --blank` command. The bodies of the main functions are replaced with `todo!()`.

use anyhow::{Context, Result, ensure};

use crate::{
    Course, Exercise,
    report::{comma_separated, single_spaced},
    sources::Sources,
};

/// Text that is added to `main.rs`, to silence warnings about code that only the removed bodies
/// used. It does not allow all of `unused`, which would also hide an unused `Result` or a future
/// that is never awaited.
const ALLOW_UNUSED: &str = "// The bodies that use these are yours to write. Remove this line when you have written them.\n\
    #![allow(dead_code, unused_imports, unused_mut, unused_variables)]";

/// The starter's sources, without the bodies of the functions listed under `[blank]` in the
/// exercise's `exercise.toml`.
pub fn blank(course: &Course, exercise: &Exercise) -> Result<Sources> {
    let supported = course.exercises.iter().filter(|it| !it.config.blank.is_empty());
    ensure!(
        !exercise.config.blank.is_empty(),
        "exercise {} has no blank start. These have one: {}.",
        exercise.number,
        comma_separated(supported.map(|it| it.number))
    );
    let mut sources = course.starter_sources(exercise)?;
    for text in sources.0.values_mut() {
        *text = strip_todos_and_anchors(text);
    }
    for (location, task) in &exercise.config.blank {
        let missing = || format!("the starter of exercise {} has no {location}", exercise.number);
        let (file, function) = location.split_once(':').with_context(missing)?;
        let text = sources.0.get_mut(&format!("src/{file}")).with_context(missing)?;
        *text = replace_body_with_todo(text, function, task).with_context(missing)?;
    }
    let main = sources.0.get_mut("src/main.rs").context("the starter has no main.rs")?;
    *main = main.replacen("\n\n", &format!("\n\n{ALLOW_UNUSED}\n\n"), 1);
    Ok(sources)
}

/// Removes mdBook's `ANCHOR` comments, and the TODO comments, which describe code that is about to
/// be removed.
fn strip_todos_and_anchors(text: &str) -> String {
    let mut is_in_todo = false;
    let is_kept = |line: &&str| {
        let comment =
            line.trim_start().strip_prefix("//").map(|it| it.trim_start_matches(['/', '!']).trim());
        is_in_todo = comment
            .is_some_and(|it| it.starts_with("TODO") || (is_in_todo && !it.is_empty()))
            && !(is_in_todo && line.trim_start().starts_with("///"));
        !is_in_todo && !comment.is_some_and(|it| it.starts_with("ANCHOR"))
    };
    let kept: String = text.split_inclusive('\n').filter(is_kept).collect();
    kept.replace("//!\n\n", "\n").replace("\n\n\n", "\n\n")
}

/// Replaces the body of `function` with `task` as a TODO comment, and `todo!()`. Returns `None` if
/// there is no such function. The starter is formatted with rustfmt, so a body ends at the first
/// `}` that is indented like its `fn`.
fn replace_body_with_todo(text: &str, function: &str, task: &str) -> Option<String> {
    let lines: Vec<&str> = text.lines().collect();
    let declares =
        |line: &&str| ['(', '<'].iter().any(|next| line.contains(&format!("fn {function}{next}")));
    let signature = lines.iter().position(declares)?;
    let indent = &lines[signature][..lines[signature].len() - lines[signature].trim_start().len()];
    let opening = signature + lines[signature..].iter().position(|line| line.ends_with('{'))?;
    let closing =
        opening + lines[opening..].iter().position(|line| *line == format!("{indent}}}"))?;

    let comment_prefix = format!("{indent}    // ");
    let options = textwrap::Options::new(100)
        .initial_indent(&comment_prefix)
        .subsequent_indent(&comment_prefix);
    let task = single_spaced(task);
    let body =
        format!("{}\n{indent}    todo!()", textwrap::fill(&format!("TODO: {task}"), options));
    Some([&lines[..=opening], &[&body], &lines[closing..]].concat().join("\n") + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_body_of_the_named_function_is_replaced() {
        let text = "impl A {\n    fn add_all() {\n        1\n    }\n\n    fn add(\n        a: u8,\n    ) {\n        if a {\n        }\n    }\n}\n";
        let expected = "impl A {\n    fn add_all() {\n        1\n    }\n\n    fn add(\n        a: u8,\n    ) {\n        // TODO: Add it.\n        todo!()\n    }\n}\n";
        assert_eq!(replace_body_with_todo(text, "add", "Add\nit.").unwrap(), expected);
        assert_eq!(replace_body_with_todo(text, "take", ""), None);
    }
}
