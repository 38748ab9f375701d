//! Turns the full course into an edition for students, called a handout, by removing the solutions.
//! A sealed handout also hides the answers in the course's book and hints until they are due.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::{CourseInfo, Edition, FileTree, course_info::FILE, markdown, sealing};

/// How the notice at the top of a handout's README begins.
const NOTICE_START: &str = "> This is a handout";

/// Returns `tree` as `edition`. `unsealed` are the numbers of the exercises whose answers stay.
/// Applying this twice gives the same result as applying it once.
pub fn make_edition(
    mut tree: FileTree,
    edition: Edition,
    unsealed: &BTreeSet<u32>,
) -> Result<FileTree> {
    if edition == Edition::Full {
        return Ok(tree);
    }
    let mut info = CourseInfo::of(&tree)?;
    if edition > info.edition {
        // The built book may show answers that the new edition hides.
        tree.0.retain(|path, _| !path.starts_with("book/"));
    }
    tree.edit("README.md", |text| with_notice(text, info.edition, edition));
    (info.edition, info.unsealed) = (edition, unsealed.clone());
    tree.set_text(FILE, toml::to_string(&info)?);

    tree.0.retain(|path, _| match path.split_once('/') {
        Some(("solutions", rest)) => {
            markdown::exercise_number(rest).is_some_and(|it| unsealed.contains(&it))
        }
        // That file describes the solutions.
        Some((".ci" | ".github", _) | ("tests", "allowed-mutants.toml")) => false,
        _ => true,
    });
    let without = |text: &str, separator: &str, unwanted: &str| {
        text.split_inclusive(separator).filter(|it| !it.contains(unwanted)).collect()
    };
    tree.edit("Cargo.toml", |text| without(text, "\n", "\"solutions/"));
    tree.edit("Cargo.lock", |text| without(text, "\n\n", "name = \"solution-"));
    tree.edit(".gitignore", |text| without(text, "\n", "/book"));
    if edition == Edition::Sealed {
        sealing::seal(&mut tree, unsealed)?;
    }
    Ok(tree)
}

/// Adds the notice under the README's title, or replaces the existing notice. If a handout's README
/// has no notice, the instructor wrote that README, and it is not changed.
fn with_notice(readme: &str, from: Edition, to: Edition) -> String {
    let what_is_missing = match to {
        Edition::Sealed => {
            ". Until an exercise is due, its solution, its later hints and the book's\n\
                            > discussion of its answer are sealed."
        }
        _ => ", with no solutions.",
    };
    let notice = format!(
        "{NOTICE_START}{what_is_missing}\n> Open `book/index.html` to read it. Run `make demo` for a first look, `make watch` to work,\n\
         > and `make submit` to hand in. `make test` needs the full course."
    );
    match readme.split("\n\n").find(|block| block.starts_with(NOTICE_START)) {
        Some(old) => readme.replacen(old, &notice, 1),
        None if from == Edition::Full => readme.replacen("\n\n", &format!("\n\n{notice}\n\n"), 1),
        None => readme.to_owned(),
    }
}
