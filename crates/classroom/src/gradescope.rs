//! `gradescope`: the zip that Gradescope builds an autograder from.

use std::path::Path;

use anyhow::{Result, ensure};
use course::{Course, Exit, report};
use host::files::read;

use crate::{
    handout::without_solutions,
    packing::{Packed, write_zip},
    rubric::Rubric,
};

pub fn gradescope(course: &Course, rubric: Option<&Path>, out: &Path) -> Result<Exit> {
    let checked = Rubric::open(course, rubric)?;
    ensure!(
        checked.items.iter().all(|item| item.choice == 0.0),
        "the autograder has no solutions, so it cannot mark the fixed-choice questions. Take `choice` out of the rubric."
    );
    let mut files = without_solutions(course)?;
    files.iter_mut().for_each(|file| file.path.insert_str(0, "course/"));
    let rubric = rubric.map(std::fs::read).transpose()?.unwrap_or_default();
    files.push(Packed { path: "rubric.toml".into(), bytes: rubric, runs: false });
    for (name, script) in [("setup.sh", "setup.sh"), ("run_autograder", "run_autograder.sh")] {
        let text = read(&course.root.join("scripts/gradescope").join(script))?;
        files.push(Packed { runs: true, ..Packed::text(name, text) });
    }
    write_zip(out, &files)?;
    anstream::println!(
        "Upload {}. Make the assignment out of {} points, with at least 2 CPUs and 3 GB, and a timeout of 40 minutes.",
        report::shown(out),
        checked.most(),
    );
    Ok(Exit::Pass)
}
