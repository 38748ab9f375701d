//! The `gradescope` command: makes the zip from which the grading service Gradescope builds an
//! autograder. The zip holds the course without its solutions (a handout), the instructor's rubric,
//! and two scripts.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use course::{Course, Exit, report};
use editions::{Edition, FileData, FileTree, make_edition};

use crate::{
    grade::scene_count,
    rubric::{Rubric, Scale},
    zips::write_zip,
};

/// The part of Gradescope's time limit that is reserved for starting and stopping.
const SPARE_MINUTES: u32 = 2;
/// How many checks the autograder runs at once: the `--jobs` in `run_autograder.sh`.
const JOBS: f64 = 2.0;

pub fn gradescope(
    course: &Course,
    rubric: Option<&Path>,
    minutes: u32,
    out: &Path,
) -> Result<Exit> {
    let parsed_rubric = Rubric::open(course, rubric)?;
    ensure_it_can_work(course, &parsed_rubric, minutes)?;
    let handout = make_edition(
        FileTree::with_original_exercises(&course.root)?,
        Edition::Handout,
        &[].into(),
    )?;
    let mut files = FileTree(
        handout.0.into_iter().map(|(path, file)| (format!("course/{path}"), file)).collect(),
    );
    let bytes = rubric.map(std::fs::read).transpose()?.unwrap_or_default();
    files.0.insert("rubric.toml".into(), FileData { bytes, is_executable: false });
    files.set_text("minutes", format!("{}\n", minutes - SPARE_MINUTES));
    for (name, script) in [("setup.sh", "setup.sh"), ("run_autograder", "run_autograder.sh")] {
        let bytes = std::fs::read(course.root.join("scripts/gradescope").join(script))?;
        files.0.insert(name.into(), FileData { bytes, is_executable: true });
    }
    write_zip(out, &files)?;
    anstream::println!(
        "Upload {}. Make the assignment out of {} points, with at least 2 CPUs and 3 GB.\n\
         Set its timeout to {minutes} minutes. With less, a slow submission may get zero.",
        report::display_path(out),
        parsed_rubric.scale.points().unwrap_or(parsed_rubric.max_points()),
    );
    if parsed_rubric.late_penalty > 0.0 {
        anstream::println!(
            "Set no late penalty in Gradescope: the autograder applies the rubric's."
        );
    }
    Ok(Exit::Pass)
}

/// Rejects a rubric that the autograder cannot apply, which would otherwise fail only when students
/// submit.
fn ensure_it_can_work(course: &Course, rubric: &Rubric, minutes: u32) -> Result<()> {
    ensure!(
        rubric.items.iter().all(|item| item.choice == 0.0 && item.written == [0.0; 2]),
        "the autograder has no solutions, so it cannot mark the notes. Take `choice` and `written` out of the rubric."
    );
    ensure!(
        rubric.scale != Scale::ToColumnMaximum,
        "`scale = true` needs a grade book, and the autograder has none. Write the assignment's points, as in scale = 20."
    );
    let mut durations = Vec::new();
    for item in &rubric.items {
        let number = item.exercise.number;
        item.exercise.drill()?;
        if item.partial {
            scene_count(course, item.exercise).with_context(|| {
                format!("`partial` needs a recording of the solution of exercise {number}")
            })?;
        }
        // Estimate the time from a recorded run of the solution. An instructor's own exercise may
        // have none.
        let recorded = course.solution_recording(item.exercise);
        if recorded.exists() {
            durations.push(trace::Trace::open(&recorded)?.header.seconds * item.seeds.len() as f64);
        }
    }
    // Exercises run in parallel, but the checks of one exercise, one for each random seed, run one
    // after another.
    let needed =
        durations.iter().copied().fold(durations.iter().sum::<f64>() / JOBS, f64::max) / 60.0;
    ensure!(
        needed <= f64::from(minutes - SPARE_MINUTES),
        "a correct submission would run for at least {needed:.0} minutes, and the autograder stops after {}. Use fewer seeds or exercises.",
        minutes - SPARE_MINUTES
    );
    Ok(())
}
