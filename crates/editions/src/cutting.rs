//! Takes out of a course what an edition must not have.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::{Edition, Record, Tree, record::FILE, sealing};

/// How the notice at the top of a handout's README begins.
const NOTICE: &str = "> This is a handout";

/// `tree` as that edition. To cut a tree that has been cut in the same way changes nothing.
pub fn cut(mut tree: Tree, edition: Edition, unsealed: &BTreeSet<u32>) -> Result<Tree> {
    if edition == Edition::Whole {
        return Ok(tree);
    }
    let mut record = Record::of(&tree)?;
    if edition > record.edition {
        // Its pages are those of the edition that it came from.
        tree.0.retain(|path, _| !path.starts_with("book/"));
    }
    tree.edit("README.md", |text| with_notice(text, record.edition, edition));
    (record.edition, record.unsealed) = (edition, unsealed.clone());
    tree.set_text(FILE, toml::to_string(&record)?);

    tree.0.retain(|path, _| match path.split_once('/') {
        Some(("solutions", rest)) => {
            sealing::number_in(rest).is_some_and(|it| unsealed.contains(&it))
        }
        Some((".ci" | ".github", _)) => false,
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

/// Adds the notice under the title, or renews the one that is there. The README of a handout that has
/// no notice is the instructor's own, and stays as it is.
fn with_notice(readme: &str, from: Edition, to: Edition) -> String {
    let lacks = match to {
        Edition::Sealed => {
            ". Until an exercise is due, its solution, its later hints and the book's\n\
                            > discussion of its answer are sealed."
        }
        _ => ", with no solutions.",
    };
    let notice = format!(
        "{NOTICE}{lacks}\n> Open `book/index.html` to read it. Run `make demo` for a first look, `make watch` to work,\n\
         > and `make submit` to hand in. `make test` needs the full course."
    );
    match readme.split("\n\n").find(|block| block.starts_with(NOTICE)) {
        Some(old) => readme.replacen(old, &notice, 1),
        None if from == Edition::Whole => readme.replacen("\n\n", &format!("\n\n{notice}\n\n"), 1),
        None => readme.to_owned(),
    }
}
