//! `handout` and `unseal`: the course on disk, without what a class should not have yet.

use std::{collections::BTreeSet, path::Path};

use anstream::println;
use anyhow::{Context, Result, ensure};
use course::{Course, Exit, contents, report};
use editions::{Edition, Record, Tree, cut, update};
use host::process::TempFolder;

use crate::own_files::{self, OwnFiles};

/// `render` builds the book of the course in a folder.
pub async fn handout(
    course: &Course,
    folder: &Path,
    is_sealed: bool,
    render: impl AsyncFn(&Path) -> Result<()>,
) -> Result<Exit> {
    course.need_solutions()?;
    let is_free =
        folder.read_dir().map_or(!folder.exists(), |mut entries| entries.next().is_none());
    ensure!(
        is_free,
        "{} is in the way. Remove it, or choose another folder.",
        report::shown(folder)
    );
    let whole = Tree::shipped_from(&course.root)?;
    let edition = if is_sealed { Edition::Sealed } else { Edition::Handout };
    let mut tree = cut(whole.clone(), edition, &BTreeSet::new())?;
    let book = book_of(if is_sealed { &tree } else { &whole }, render).await?;
    tree.0.extend(book.0);
    tree.write_into(folder)?;
    let remark = if is_sealed {
        own_files::record(&tree, folder)?;
        "Once a part is due, `make unseal PART=I` puts its answers in."
    } else {
        "Its book still shows parts of each solution. With SEALED=1 it would not."
    };
    println!("The handout is in {}\n{remark}", report::shown(folder));
    Ok(Exit::Pass)
}

/// Each of `due` is a part's Roman numeral, or an exercise.
pub async fn unseal(
    course: &Course,
    folder: &Path,
    due: &[String],
    render: impl AsyncFn(&Path) -> Result<()>,
) -> Result<Exit> {
    let shown = report::shown(folder);
    let record = Record::at(folder).ok().filter(|it| it.edition == Edition::Sealed);
    let mut unsealed = record
        .with_context(|| format!("{shown} is not a sealed handout. Name one with OUT=DIR."))?
        .unsealed;
    let pages = contents::pages(course);
    for word in due {
        let numeral = format!("{}. ", word.trim().to_uppercase());
        let part = pages.iter().filter(|page| page.part.starts_with(&numeral));
        let mut exercises: Vec<_> =
            part.filter_map(|page| course.exercise(&page.name).ok()).collect();
        if exercises.is_empty() {
            exercises.push(course.exercise(word).ok().with_context(|| {
                format!("{word:?} is neither a part, such as II, nor an exercise, such as 9.")
            })?);
        }
        for exercise in exercises {
            course.solution(exercise)?;
            unsealed.insert(exercise.number);
        }
    }

    let seal = |tree| cut(tree, Edition::Sealed, &unsealed);
    let (own, mut ours) = (OwnFiles::find(folder)?, seal(Tree::shipped_from(&course.root)?)?);
    let book = book_of(&own.over(&ours, seal)?, render).await?;
    ours.0.extend(book.0);
    // Apart from the course's own backups, where an interrupted `make update` would resume from them.
    let updated = update(folder, &course.state().join("unseal"), own.over(&ours, seal)?)?;
    own_files::record(&ours, folder)?;

    if let Some(backup) = updated.backup {
        println!("Each file that was replaced has a copy in {}.", report::shown(&backup));
    }
    let numbers: Vec<String> = unsealed.iter().map(u32::to_string).collect();
    println!(
        "{shown} has the answers to {}.\nHand it out again. Students take it up with `make update FROM=DIR`, or in a clone with `make update`.",
        numbers.join(", ")
    );
    Ok(Exit::Pass)
}

/// The `book` folder of the course in `tree`. mdBook empties the folder that it builds into, so it
/// builds in a temporary one.
async fn book_of(tree: &Tree, render: impl AsyncFn(&Path) -> Result<()>) -> Result<Tree> {
    let scratch = TempFolder::new()?;
    tree.write_into(scratch.path())?;
    render(scratch.path()).await?;
    let mut book = Tree::default();
    book.add_folder(scratch.path(), "book")?;
    Ok(book)
}
