//! Takes the answers out of the book's source and the hints, and leaves the recorded runs.
//!
//! The rules list what stays, so text that nobody has classified is sealed.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use course::SEALED_HINT;

use crate::Tree;

const SEALED: &str = "*This is sealed until the exercise is due.*";
/// The sections of a chapter that set its task. Every other section discusses the answer.
const OPEN_SECTIONS: [&str; 6] = ["Claim", "Setup", "Do", "Observe", "Write down", "Teardown"];
/// The first hint says where to look. Later ones give the fix, or answer a question of the notes.
const OPEN_HINTS: usize = 1;
/// It is built on the capstone's solution, and so is sealed with that.
const SHIP_IT: (&str, &str) = ("examples/ship-it/src/", "28");
const GUIDE: &str = "# The instructor's guide\n\nThis handout does not have it.\n";

/// The `9` of `09-empty-is-not-absent`.
pub fn number_in(name: &str) -> Option<u32> {
    name.split(['-', ' ']).next()?.parse().ok()
}

pub fn seal(tree: &mut Tree, unsealed: &BTreeSet<u32>) -> Result<()> {
    // The checker's own tests quote solutions, and cannot run without them.
    tree.0.retain(|path, _| !path.split('/').take(3).any(|folder| folder == "tests"));
    tree.set_text("src/instructors-guide.md", GUIDE);
    let is_sealed = |name: &str| number_in(name).is_some_and(|it| !unsealed.contains(&it));
    tree.0.retain(|path, _| !(path.starts_with(SHIP_IT.0) && is_sealed(SHIP_IT.1)));
    for path in tree.0.keys().cloned().collect::<Vec<_>>() {
        let name_between = |prefix, suffix| path.strip_prefix(prefix)?.strip_suffix(suffix);
        if let Some(name) = name_between("src/", ".md") {
            tree.edit(&path, |text| page(text, is_sealed(name), &is_sealed));
        } else if name_between("exercises/", "/exercise.toml").is_some_and(is_sealed)
            && let Some(text) = tree.text(&path)
        {
            let sealed =
                hints(&text).with_context(|| format!("cannot seal the hints of {path}"))?;
            tree.set_text(path, sealed);
        }
    }
    Ok(())
}

/// An `exercise.toml` with a notice in place of each sealed hint.
fn hints(text: &str) -> Result<String> {
    let mut about: toml::Table = text.parse()?;
    let hints = about.get_mut("hints").and_then(toml::Value::as_array_mut);
    for hint in hints.context("it has no list of hints")?.iter_mut().skip(OPEN_HINTS) {
        *hint = SEALED_HINT.into();
    }
    Ok(toml::to_string(&about)?)
}

fn page(text: &str, is_a_sealed_chapter: bool, is_sealed: &dyn Fn(&str) -> bool) -> String {
    let (mut kept, mut is_answer) = (Vec::new(), false);
    for Section { heading, body } in sections(text) {
        kept.extend(heading);
        let title = heading.map(|line| line.trim_start_matches('#').trim());
        let is_open = !is_a_sealed_chapter || title.is_none_or(|it| OPEN_SECTIONS.contains(&it));
        let may_stay = |line: &str| is_frame(line) || (title == Some("Expect") && is_a_run(line));
        for block in body.trim_matches('\n').split("\n\n").filter(|block| !block.is_empty()) {
            // Outside a chapter, the marker names the exercises: `<!-- answer 7 9 -->`.
            if let Some((_, rest)) = block.split_once("<!-- answer ") {
                let mut numbers = rest.split_whitespace().take_while(|word| *word != "-->");
                is_answer = is_a_sealed_chapter || numbers.any(is_sealed);
            }
            let quotes_one = block.split("#include ../solutions/").skip(1).any(is_sealed)
                || (block.contains(&format!("#include ../{}", SHIP_IT.0)) && is_sealed(SHIP_IT.1));
            if !is_answer && !quotes_one && (is_open || block.lines().all(may_stay)) {
                kept.push(block);
            } else if kept.last() != Some(&SEALED) {
                kept.push(SEALED);
            }
            is_answer &= !block.contains("<!-- /answer -->");
        }
    }
    kept.join("\n\n") + "\n"
}

struct Section<'a> {
    /// The line that starts with `## `. The text above the first such line has none.
    heading: Option<&'a str>,
    body: &'a str,
}

fn sections(text: &str) -> Vec<Section<'_>> {
    let (mut sections, mut heading, mut is_code) = (Vec::new(), None, false);
    let (mut start, mut end) = (0, 0);
    for line in text.split_inclusive('\n') {
        is_code ^= line.trim_start().starts_with("```");
        if !is_code && line.starts_with("## ") {
            sections.push(Section { heading, body: &text[start..end] });
            (heading, start) = (Some(line.trim_end()), end + line.len());
        }
        end += line.len();
    }
    sections.push(Section { heading, body: &text[start..] });
    sections
}

/// Whether `line` only opens or closes a folded part.
fn is_frame(line: &str) -> bool {
    ["<details>", "</details>"].contains(&line)
        || (line.starts_with("<summary>") && line.ends_with("</summary>"))
}

/// Whether `line` only shows a timeline, or what a check of the starter prints. The outcome of a
/// solution does not count, because its observations can state an answer.
fn is_a_run(line: &str) -> bool {
    let part = line.strip_prefix("<!-- cmdrun --strict workbook dev part ");
    let part = part.and_then(|rest| rest.strip_suffix(" -->")).unwrap_or_default();
    match part.split(' ').collect::<Vec<_>>()[..] {
        ["timeline" | "pair", ..] => true,
        ["outcome" | "verdict", recording] => recording.ends_with("-starter"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMELINE: &str = "<!-- cmdrun --strict workbook dev part timeline 09-solution A -->";
    const CODE: &str = "```rust\n{{#include ../solutions/09-a/src/main.rs}}\n```";

    fn sealed(text: &str) -> String {
        page(text, true, &|_| true)
    }

    #[test]
    fn a_sealed_chapter_keeps_its_task_and_its_runs() {
        let outcome = |of| format!("<!-- cmdrun --strict workbook dev part outcome 09-{of} -->");
        let chapter = |[answer, starter, solution, turn, wild, more]: [&str; 6]| {
            format!(
                "# 9. A\n\n## Do\n\n```sh\n## A comment\n```\n\n{answer}\n\nOpen.\n\n\
                 ## Expect\n\n<details>\n<summary>Predict</summary>\n\n{starter}\n\n{}\n\n\
                 {TIMELINE}\n\n{solution}\n\n</details>\n\n## Wrong turns\n\n{turn}\n\n\
                 ## In the wild\n\n{wild}\n\n## A new heading\n\n{more}\n\n## Teardown\n\nOpen.\n",
                outcome("starter")
            )
        };
        let whole = chapter([
            "<!-- answer -->\n\nThis.\n\n<!-- /answer -->",
            "The starter fails, because it does not wait.",
            &format!("{}\n\n{CODE}\n\nBecause.", outcome("solution")),
            "A sleep.",
            "The fix was to wait.",
            "More.",
        ]);
        assert_eq!(sealed(&whole), chapter([SEALED; 6]));
        assert_eq!(sealed(&sealed(&whole)), sealed(&whole));
        assert_eq!(page(&whole, false, &|_| false), whole);
        assert_eq!(page(&whole, false, &|_| true), whole.replace(CODE, SEALED));
    }

    #[test]
    fn an_answer_is_sealed_with_no_blank_line_around_it() {
        for text in [
            "## Do\nRun it.\n## Expect\nSecret.\n".to_owned(),
            format!("## Expect\n\n{TIMELINE}\nSecret.\n"),
            "## Expect\n\n<details>\nSecret.\n</details>\n".to_owned(),
            "## Do\n\n<!-- answer -->\nSecret.\n<!-- /answer -->\n".to_owned(),
        ] {
            assert!(!sealed(&text).contains("Secret"), "{text}");
        }
    }

    #[test]
    fn an_answer_on_another_page_is_sealed_until_all_its_exercises_are_due() {
        let text = "Open.\n\n<!-- answer 7 9 -->\n\nThis.\n\n<!-- /answer -->\n\nOpen.\n";
        assert_eq!(page(text, false, &|it| it == "9"), format!("Open.\n\n{SEALED}\n\nOpen.\n"));
        assert_eq!(page(text, false, &|it| it == "8"), text);
    }
}
