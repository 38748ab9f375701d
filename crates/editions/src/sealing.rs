//! Takes the answers out of the book's source, and leaves its timelines.

use std::collections::BTreeSet;

use crate::Tree;

const SEALED: &str = "*What stands here is sealed until the exercise is due.*";
/// It is built on the capstone's solution, and so is sealed with that.
const SHIP_IT: (&str, &str) = ("examples/ship-it/src/", "28");
const GUIDE: &str = "# The instructor's guide\n\nThis handout does not have it.\n";

/// The `9` of `09-empty-is-not-absent`.
pub fn number_in(name: &str) -> Option<u32> {
    name.split(['-', ' ']).next()?.parse().ok()
}

pub fn seal(tree: &mut Tree, unsealed: &BTreeSet<u32>) {
    // The checker's own tests quote solutions, and cannot run without them.
    tree.0.retain(|path, _| !path.split('/').take(3).any(|folder| folder == "tests"));
    tree.set_text("src/instructors-guide.md", GUIDE);
    let is_sealed = |name: &str| number_in(name).is_some_and(|it| !unsealed.contains(&it));
    tree.0.retain(|path, _| !(path.starts_with(SHIP_IT.0) && is_sealed(SHIP_IT.1)));
    let pages =
        tree.0.keys().filter_map(|path| path.strip_prefix("src/").filter(|it| it.ends_with(".md")));
    for name in pages.map(str::to_owned).collect::<Vec<_>>() {
        tree.edit(&format!("src/{name}"), |text| page(text, is_sealed(&name), &is_sealed));
    }
}

fn page(text: &str, is_a_sealed_chapter: bool, is_sealed: &dyn Fn(&str) -> bool) -> String {
    let (mut kept, mut section, mut is_hidden, mut is_answer) = (Vec::new(), "", false, false);
    for block in text.trim_end().split("\n\n") {
        if let Some(heading) = block.strip_prefix("## ") {
            (section, is_hidden) = (heading, false);
        }
        let is_frame = ["## ", "<details>", "</details>"].iter().any(|it| block.starts_with(it));
        let is_a_run = ["timeline", "pair", "outcome", "verdict"]
            .iter()
            .any(|it| block.contains(&format!("dev part {it} ")));
        // Expect tells what the starter does, and then turns to the solution.
        is_hidden |=
            section == "Wrong turns" || (section == "Expect" && block.contains("solution"));
        is_answer |= block == "<!-- answer -->";
        let quotes_one = block.split("#include ../solutions/").skip(1).any(is_sealed)
            || (block.contains(&format!("#include ../{}", SHIP_IT.0)) && is_sealed(SHIP_IT.1));
        let is_cut = quotes_one
            || (is_a_sealed_chapter && (is_answer || (is_hidden && !is_frame && !is_a_run)));
        is_answer &= block != "<!-- /answer -->";
        if !is_cut {
            kept.push(block);
        } else if kept.last() != Some(&SEALED) {
            kept.push(SEALED);
        }
    }
    kept.join("\n\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_chapter_keeps_its_runs_and_what_the_starter_does() {
        let (run, code) = (
            "<!-- cmdrun workbook dev part timeline 09-solution A -->",
            "```rust\n{{#include ../solutions/09-a/src/main.rs}}\n```",
        );
        let chapter = |solved: &str, why: &str, turn: &str, wild: &str| {
            format!(
                "## Expect\n\n<details>\n\nIt fails.\n\n{solved}\n\n{run}\n\n{why}\n\n</details>\n\n## Wrong turns\n\n{turn}\n\n## In the wild\n\n{wild}\n\nOpen.\n"
            )
        };
        let whole = chapter(
            "The solution waits.",
            &format!("{code}\n\nBecause."),
            "A sleep.",
            "<!-- answer -->\n\nThis.\n\n<!-- /answer -->",
        );
        let sealed = page(&whole, true, &|_| true);
        assert_eq!(sealed, chapter(SEALED, SEALED, SEALED, SEALED));
        assert_eq!(page(&sealed, true, &|_| true), sealed);
        assert_eq!(page(&whole, false, &|_| false), whole);
        assert_eq!(page(&whole, false, &|_| true), whole.replace(code, SEALED));
    }
}
