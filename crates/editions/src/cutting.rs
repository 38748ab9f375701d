//! Takes out of a course what an edition must not have.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::{Edition, Record, Tree, record::FILE, sealing};

const NOTICE: &str = "> This is a handout, with no solutions. Open `book/index.html` to read it, run `make watch` to\n\
    > work, and `make submit` to hand in. `make demo` and `make test` need the full course.\n\n";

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
    tree.edit("README.md", |text| {
        text.replace(NOTICE, "").replacen("\n\n", &format!("\n\n{NOTICE}"), 1)
    });
    if edition == Edition::Sealed {
        sealing::seal(&mut tree, unsealed);
    }
    Ok(tree)
}
