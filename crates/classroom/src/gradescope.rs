//! `gradescope`: the zip that Gradescope builds an autograder from.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use course::{Course, Exit, report};
use editions::{Edition, Packed, Tree, cut};

use crate::{
    grade::scenes_of,
    packing::write_zip,
    rubric::{Rubric, Scale},
};

/// What the autograder leaves of Gradescope's time limit, to start and to stop in.
const SPARE_MINUTES: u32 = 2;
/// The `--jobs` of `run_autograder.sh`.
const JOBS: f64 = 2.0;

pub fn gradescope(
    course: &Course,
    rubric: Option<&Path>,
    minutes: u32,
    out: &Path,
) -> Result<Exit> {
    let checked = Rubric::open(course, rubric)?;
    ensure_it_can_work(course, &checked, minutes)?;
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
    if checked.late_penalty > 0.0 {
        anstream::println!(
            "Set no late penalty in Gradescope: the autograder applies the rubric's."
        );
    }
    Ok(Exit::Pass)
}

/// Refuses what would otherwise show only when students submit.
fn ensure_it_can_work(course: &Course, rubric: &Rubric, minutes: u32) -> Result<()> {
    ensure!(
        rubric.items.iter().all(|item| item.choice == 0.0 && item.written == [0.0; 2]),
        "the autograder has no solutions, so it cannot mark the notes. Take `choice` and `written` out of the rubric."
    );
    ensure!(
        rubric.scale != Scale::ToTheColumn,
        "`scale = true` needs a grade book, and the autograder has none. Write the assignment's points, as in scale = 20."
    );
    let mut durations = Vec::new();
    for item in &rubric.items {
        let number = item.exercise.number;
        item.exercise.drill()?;
        if item.partial {
            scenes_of(course, number).with_context(|| {
                format!("`partial` needs a recording of the solution of exercise {number}")
            })?;
        }
        // A private exercise need not have a recording.
        let recorded = course.root.join(format!("src/recorded/{number:02}-solution.jsonl"));
        if recorded.exists() {
            durations.push(trace::Trace::open(&recorded)?.header.seconds * item.seeds.len() as f64);
        }
    }
    // One exercise runs its seeds one after another.
    let needed =
        durations.iter().copied().fold(durations.iter().sum::<f64>() / JOBS, f64::max) / 60.0;
    ensure!(
        needed <= f64::from(minutes - SPARE_MINUTES),
        "a correct submission would run for at least {needed:.0} minutes, and the autograder stops after {}. Use fewer seeds or exercises.",
        minutes - SPARE_MINUTES
    );
    Ok(())
}
