//! `update`: brings the course up to a later one, and says what became of each exercise.

use std::path::Path;

use anstream::{print, println};
use anyhow::Result;
use course::{Course, Exit, report};
use editions::{CourseInfo, Edition, FileTree};

use crate::carried::FILES;

pub fn update(from: Option<&Path>) -> Result<Exit> {
    let source = from.map_or_else(|| Ok(FileTree::from_bundled(FILES)), course_in)?;
    // A damaged `exercise.toml` is among the things that an update mends.
    let course = Course { root: Course::root()?, exercises: Vec::new() };
    let told = editions::update(&course.root, &course.state_dir(), source)?;
    let [was, is] = told.revisions;
    let Some(backup) = &told.backup else {
        println!("The course is up to date, at revision {is}.");
        return Ok(Exit::Pass);
    };
    let before = if was == is { String::new() } else { format!(", up from {was}") };
    println!(
        "The course is at revision {is}{before}. Your code, notes and progress are as you left them.\n"
    );

    let say = |words: &str| print!("{}\n", report::paragraph(words, report::width()));
    for (heading, names) in
        [("New", &told.added), ("Untouched, so given their new starters", &told.replaced)]
    {
        let numbers = names.iter().filter_map(|name| name.split('-').next());
        let numbers: Vec<&str> = numbers.map(|it| it.trim_start_matches('0')).collect();
        if !numbers.is_empty() {
            say(&format!("{heading}: {}.", numbers.join(", ")));
        }
    }
    for (name, files) in &told.kept {
        println!("  The starter of {name} has changed beneath your code, in {}.", files.join(", "));
        println!(
            "{}",
            report::advice_line("how", &report::display_path(&backup.join(format!("{name}.diff"))))
        );
    }
    say(&format!("Each file that was replaced has a copy in {}.", report::display_path(backup)));
    match (told.has_new_book, told.edition) {
        (false, Edition::Handout) => {
            say("The pages in book/ are the old ones. A later handout has the new.")
        }
        (false, _) if course.root.join("book").exists() => {
            say("`make book` renews the pages in book/.")
        }
        _ => {}
    }
    Ok(Exit::Pass)
}

/// A handout comes with its book built.
fn course_in(folder: &Path) -> Result<FileTree> {
    let mut tree = FileTree::shipped_from(folder)?;
    if CourseInfo::of(&tree)?.edition != Edition::Full {
        tree.add_folder(folder, "book")?;
    }
    Ok(tree)
}
