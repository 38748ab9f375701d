//! The `grade` command: runs the code in a class's submissions, and writes grades, feedback and a
//! filled-in grade book into a results folder.
//!
//! Each run (one check of one program) is saved under a digest of everything that its verdict
//! depends on. All outputs are computed again from the saved runs, so resuming, regrading and
//! merging the results of several machines work in the same way.
//!
//! The instructor supplies three files: a rubric, which sets the points; marks for the written
//! answers; and overrides, which change a computed grade.
//!
//! The steps, in order: [`inputs`] reads the [`uploads`] and the [`gradebook`], [`folder`] reads
//! what earlier gradings saved, [`running`] runs the code, [`scoring`] computes the [`results`],
//! and [`reports`] writes them out.

mod folder;
mod gradebook;
mod inputs;
mod marking;
mod migration;
mod options;
mod reports;
mod results;
mod running;
mod scoring;
mod uploads;

use std::{cell::RefCell, time::Duration};

use anyhow::{Context, Result};
use course::{Course, Exit, bundled::File};
use host::files::{replace, unused_path};

use self::{
    folder::{GRADEBOOK, History, Outputs, RubricSource},
    gradebook::Gradebook,
    inputs::Inputs,
    marking::MarksFile,
    reports::Pages,
    results::{FORMAT, Results, Status, StudentResult, rounded},
    running::RunStore,
    scoring::{Adjuster, Overrides, Scorer},
    uploads::Recipient,
};
pub use self::{marking::mark, options::Options, scoring::scene_count};

pub async fn grade(course: &Course, bundled_files: &[File], options: &Options) -> Result<Exit> {
    let limit = options.minutes.map(|it| Duration::try_from_secs_f64(it * 60.0)).transpose();
    let limit = limit.context("--minutes is not a length of time")?;
    let (out, time_is_up) = (&options.out, tokio::time::sleep(limit.unwrap_or(Duration::MAX)));
    let (rubric, source) = folder::rubric(course, options)?;
    let inputs = Inputs::read(course, &rubric, options)?;
    if let RubricSource::Recovered(folder, results) = &source {
        migration::ensure_same_work(course, results, &inputs.uploads)
            .with_context(|| folder::missing_rubric_advice(folder))?;
    }
    folder::ensure_nothing_left_out(options)?;
    folder::ensure_usable(out, Results::in_folder(out).is_some())?;
    let _lock = folder::lock(out)?;
    let input_files = [options.gradebook.as_deref(), options.roster.as_deref()];
    let earlier = folder::earlier_results(out, input_files, &rubric)?;
    let earlier = earlier.as_ref();
    let (exercises, is_known) = (scoring::graded_exercises(&rubric), |id: &str| inputs.has_id(id));
    let overrides = Overrides::open(&out.join("overrides.toml"), course, &rubric, is_known)?;
    let mut marks = MarksFile::open(&out.join("marks.toml"), &exercises, is_known)?;
    let earlier_column = inputs.earlier_export.as_ref().map(Gradebook::column_key);
    let mut history = History::open(out)?
        .unwrap_or_else(|| History::from_results(earlier, earlier_column.as_deref()));
    let recipients = recipients_to_grade(&inputs, &overrides, &history, options.shard);
    let groups: Vec<Recipient> = recipients.iter().filter_map(Recipient::as_group).collect();

    marks.tie_to_answers(earlier, &mut history.marks);
    let adjuster = Adjuster {
        course,
        rubric: &rubric,
        inputs: &inputs,
        overrides: &overrides,
        is_first_grading: earlier.is_none(),
    };
    let adjustments = adjuster.decide(recipients.iter().chain(&groups), &mut history);
    if let RubricSource::Recovered(folder, results) = &source {
        if folder == out {
            migration::ensure_same_overrides(results, |id| Some(&adjustments.get(id)?.overrides))
                .with_context(|| folder::missing_rubric_advice(folder))?;
        }
        anstream::eprintln!(
            "The rubric was worked out from the earlier results. Pass your rubric once with --rubric, and it will be saved with them."
        );
    }

    let mut runs = RunStore::open(course, bundled_files, out, &options.merge)?;
    let scorer = Scorer::new(course, &rubric, &recipients, &adjustments, &marks, &runs)?;
    let (outputs, history) = (Outputs::open(out, earlier)?, RefCell::new(history));
    let before_upgrade = folder::before_upgrade(&outputs, earlier, &runs.grader_digest)?;
    inputs.save_copies(out)?;
    if let RubricSource::File(file) = &source {
        file.save(out)?;
    }
    let publish = |runs: &RunStore| {
        let results = Results {
            format: FORMAT,
            max_points: rounded(rubric.max_points()),
            late_penalty: rubric.late_penalty,
            exercises: scoring::graded_exercises(&rubric),
            students: recipients.iter().map(|recipient| scorer.student(recipient, runs)).collect(),
            scale: inputs.scale,
            grader: runs.grader_digest.clone(),
        };
        let remarks =
            write_tables(options, &inputs, &results, &outputs, &mut history.borrow_mut())?;
        anyhow::Ok((results, remarks))
    };

    let jobs = scorer.jobs(&recipients);
    tokio::select! {
        biased;
        ran = running::run(course, options, &jobs, &mut runs, |runs| publish(runs).map(drop)) => ran?,
        () = time_is_up => anstream::eprintln!("The time is up. Run the same command again to resume."),
    }
    let (results, remarks) = publish(&runs)?;
    let notices =
        &[remarks, reports::notices(options, &inputs, &adjustments, &results, earlier)].concat();

    let groups: Vec<_> = groups.iter().map(|recipient| scorer.student(recipient, &runs)).collect();

    let ignored_files = &inputs.ignored_files;
    let pages = Pages {
        course,
        outputs: &outputs,
        results: &results,
        recipients: &recipients,
        ignored_files,
        notices,
    };
    pages.write(&groups, before_upgrade.as_ref())?;
    reports::print_summary(out, &results, before_upgrade.as_ref(), notices);
    let is_unfinished =
        |it: &StudentResult| [Status::Inconclusive, Status::Pending].contains(&it.status);
    Ok(if results.students.iter().any(is_unfinished) { Exit::Inconclusive } else { Exit::Pass })
}

/// The students to grade: those who have an upload, and those who never had one and were given
/// points by the instructor. A student whose earlier upload is only missing from this download is
/// left out, and not given zero. `shard` selects every Nth of them.
fn recipients_to_grade(
    inputs: &Inputs,
    overrides: &Overrides,
    history: &History,
    shard: Option<host::Shard>,
) -> Vec<Recipient> {
    let has_no_upload = |id: &String| {
        inputs.recipients.iter().all(|recipient| recipient.id.trim_start_matches('0') != id)
    };
    let absent = inputs.people.iter().filter(|it| {
        overrides.has_points_for(&it.id) && has_no_upload(&it.id) && !history.has_work_of(&it.id)
    });
    let mut recipients: Vec<Recipient> =
        inputs.recipients.iter().cloned().chain(absent.map(Recipient::without_upload)).collect();
    recipients.sort_by(|a, b| a.id.cmp(&b.id));
    let host::Shard { index, count } = shard.unwrap_or(host::Shard::ALL);
    recipients.into_iter().skip(index - 1).step_by(count).collect()
}

/// Writes the history and all machine-readable results together, so that none is older than
/// another. Returns what the instructor should know about the grade book.
fn write_tables(
    options: &Options,
    inputs: &Inputs,
    results: &Results,
    outputs: &Outputs,
    history: &mut History,
) -> Result<Vec<String>> {
    let out = &options.out;
    let fill =
        |book: &Gradebook| gradebook::fill(book.clone(), results, history.written_grades(book));
    let filled =
        inputs.gradebook.as_ref().filter(|_| !inputs.is_export_stale).map(fill).transpose()?;
    // Save the history first, so that it records every grade that was written even if the grader is
    // killed.
    history.save(out)?;
    outputs.write("grades.csv", reports::csv(results)?)?;
    outputs.write("results.json", serde_json::to_string_pretty(results)?)?;
    outputs.write("junit.xml", reports::junit(results))?;
    if let Some(file) = &options.gradescope {
        replace(file, reports::gradescope(results))?;
    }
    let Some(filled) = filled else {
        // Without a usable export, a `gradebook.csv` from an earlier grading cannot be refreshed, and
        // must not be imported.
        if out.join(GRADEBOOK).exists() {
            std::fs::rename(
                out.join(GRADEBOOK),
                unused_path(&out.join("gradebook-out-of-date.csv")),
            )?;
            anstream::eprintln!(
                "gradebook.csv is now gradebook-out-of-date.csv. Give your export again for a new one."
            );
        }
        return Ok(Vec::new());
    };
    outputs.write(GRADEBOOK, filled.text).map(|()| filled.remarks)
}
