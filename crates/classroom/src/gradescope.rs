//! `gradescope`: the zip that Gradescope builds an autograder from.

use std::path::Path;

use anyhow::{Result, ensure};
use course::{Course, Exit, report};
use editions::{Edition, Packed, Tree, cut};

use crate::{packing::write_zip, rubric::Rubric};

/// What the autograder leaves of Gradescope's time limit, to start and to stop in.
const SPARE_MINUTES: u32 = 2;

pub fn gradescope(
    course: &Course,
    rubric: Option<&Path>,
    minutes: u32,
    out: &Path,
) -> Result<Exit> {
    let checked = Rubric::open(course, rubric)?;
    ensure!(
        checked.items.iter().all(|item| item.choice == 0.0 && item.written == [0.0; 2]),
        "the autograder has no solutions, so it cannot mark the notes. Take `choice` and `written` out of the rubric."
    );
    let handout = cut(Tree::shipped_from(&course.root)?, Edition::Handout, &[].into())?;
    let mut files =
        Tree(handout.0.into_iter().map(|(path, file)| (format!("course/{path}"), file)).collect());
    let bytes = rubric.map(std::fs::read).transpose()?.unwrap_or_default();
    files.0.insert("rubric.toml".into(), Packed { bytes, runs: false });
    files.set_text("minutes", format!("{}\n", minutes - SPARE_MINUTES));
    for (name, script) in [("setup.sh", "setup.sh"), ("run_autograder", "run_autograder.sh")] {
        let bytes = std::fs::read(course.root.join("scripts/gradescope").join(script))?;
        files.0.insert(name.into(), Packed { bytes, runs: true });
    }
    write_zip(out, &files)?;
    anstream::println!(
        "Upload {}. Make the assignment out of {} points, with at least 2 CPUs and 3 GB.\n\
         Set its timeout to {minutes} minutes. With less, a slow submission may get zero.",
        report::shown(out),
        checked.scale.points().unwrap_or(checked.most()),
    );
    Ok(Exit::Pass)
}
