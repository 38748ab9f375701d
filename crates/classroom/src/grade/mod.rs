//! `grade`: from a class's submissions to a grade book.
//!
//! Its own state is the traces in `runs`, each named by a digest of all that its verdict rests on.
//! Every output is worked out afresh from those, so resuming, regrading and merging are one thing.
//! The `history` adds which upload each override was for, and which grades went into the grade book.

mod class_page;
mod code;
mod credit;
mod deadline;
mod decisions;
mod feedback;
mod filling;
mod fingerprint;
mod folder;
mod gradebook;
mod handed_in;
mod history;
mod intake;
mod lateness;
mod likeness;
mod marking;
mod marks;
mod markup;
mod migration;
mod notices;
mod options;
mod outputs;
mod overrides;
mod pages;
mod recovery;
mod results;
mod runner;
mod runs;
mod seats;
mod summary;
mod tables;
mod teaching;
mod upgrade;
mod worksheet;
mod written;

use std::{cell::RefCell, time::Duration};

use anyhow::{Context, Result};
use course::{Course, Exit, carried::File};
use host::files::{replace, unused_path};

pub use self::{credit::scenes_of, marking::mark, options::Options};
use self::{
    decisions::Decider,
    folder::RubricSource,
    gradebook::Gradebook,
    history::History,
    intake::Intake,
    marks::Marker,
    outputs::{GRADEBOOK, Outputs},
    overrides::Overrides,
    pages::Pages,
    results::{FORMAT, Results, Status, rounded},
    runs::Runs,
    seats::Seat,
    written::Marks,
};
use crate::sandbox::Wanted;

pub async fn grade(course: &Course, carried: &[File], options: &Options) -> Result<Exit> {
    let limit = options.minutes.map(|it| Duration::try_from_secs_f64(it * 60.0)).transpose();
    let limit = limit.context("--minutes is not a length of time")?;
    let (out, time_is_up) = (&options.out, tokio::time::sleep(limit.unwrap_or(Duration::MAX)));
    let (rubric, source) = folder::rubric(course, options)?;
    let intake = Intake::read(course, &rubric, options)?;
    if let RubricSource::Recovered(folder, results) = &source {
        recovery::ensure_same_work(course, results, &intake.uploads)
            .with_context(|| folder::no_rubric_in(folder))?;
    }
    outputs::ensure_usable(out, folder::results_in(out).is_some())?;
    let _lock = runs::claim(out)?;
    let inputs = [options.gradebook.as_deref(), options.roster.as_deref()];
    let earlier = folder::earlier_results(out, inputs, &rubric)?;
    let earlier = earlier.as_ref();
    let overrides =
        Overrides::open(&out.join("overrides.toml"), course, &rubric, |id| intake.knows(id))?;
    let mut marks =
        Marks::open(&out.join("marks.toml"), &marks::columns(&rubric), |id| intake.knows(id))?;
    let earlier_column = intake.earlier_export.as_ref().map(Gradebook::column_key);
    let mut history = History::open(out)?
        .unwrap_or_else(|| History::from_results(earlier, earlier_column.as_deref()));
    let seats = seats_to_grade(&intake, &overrides, &history, options.shard);
    let groups: Vec<Seat> = seats.iter().filter_map(Seat::as_its_group).collect();

    marks.tie_to_answers(earlier, &mut history.marks);
    let decider = Decider {
        course,
        rubric: &rubric,
        intake: &intake,
        overrides: &overrides,
        is_first_grading: earlier.is_none(),
    };
    let standings = decider.decide(seats.iter().chain(&groups), &mut history);
    if let RubricSource::Recovered(folder, results) = &source {
        if folder == out {
            recovery::ensure_same_overrides(results, |id| Some(&standings.get(id)?.own))
                .with_context(|| folder::no_rubric_in(folder))?;
        }
        anstream::eprintln!(
            "The rubric was worked out from the earlier results. Give it once with --rubric to have it kept."
        );
    }

    let mut runs = Runs::open(course, carried, out, &options.merge)?;
    let marker = Marker::new(course, &rubric, &intake.uploads, (&standings, &marks), &runs)?;
    let (outputs, history) = (Outputs::open(out, earlier)?, RefCell::new(history));
    let before_the_upgrade = folder::before_the_upgrade(&outputs, earlier, &runs.grader)?;
    intake.remember(out)?;
    if let RubricSource::File(file) = &source {
        file.keep(out)?;
    }
    let publish = |runs: &Runs| {
        let results = Results {
            format: FORMAT,
            most: rounded(rubric.most()),
            late_penalty: rubric.late_penalty,
            exercises: marks::columns(&rubric),
            students: seats.iter().map(|seat| marker.student(seat, runs)).collect(),
            scale: intake.scale,
            grader: runs.grader.clone(),
        };
        let remarks =
            write_tables(options, &intake, &results, &outputs, &mut history.borrow_mut())?;
        anyhow::Ok((results, remarks))
    };

    let jobs = marker.jobs(&seats);
    tokio::select! {
        biased;
        ran = runner::run(plan(course, options), &jobs, &mut runs, |runs| publish(runs).map(drop)) => ran?,
        () = time_is_up => anstream::eprintln!("The time is up. The same command goes on from here."),
    }
    let (results, remarks) = publish(&runs)?;
    let notices =
        &[remarks, notices::all(options, &intake, &standings, &results, earlier)].concat();

    let groups: Vec<_> = groups.iter().map(|seat| marker.student(seat, &runs)).collect();
    let uploads = seats.iter().map(|seat| seat.upload.map(|at| &intake.uploads[at])).collect();
    let passed_over = &intake.passed_over;
    let pages =
        Pages { course, outputs: &outputs, results: &results, uploads, passed_over, notices };
    pages.write(&groups, before_the_upgrade.as_ref())?;
    summary::print(out, &results, before_the_upgrade.as_ref(), notices);
    let is_ours = |status| [Status::Inconclusive, Status::Pending].contains(&status);
    Ok(if results.students.iter().any(|it| is_ours(it.status)) {
        Exit::Inconclusive
    } else {
        Exit::Pass
    })
}

/// Those with an upload, and those who have never had one but were given points. An upload that is
/// only missing from this download must not be graded as no work.
fn seats_to_grade(
    intake: &Intake,
    overrides: &Overrides,
    history: &History,
    shard: Option<host::Shard>,
) -> Vec<Seat> {
    let has_no_seat =
        |id: &String| intake.seats.iter().all(|seat| seat.id.trim_start_matches('0') != id);
    let absent = intake.people.iter().filter(|it| {
        overrides.has_points_for(&it.id) && has_no_seat(&it.id) && !history.has_work_of(&it.id)
    });
    let mut seats: Vec<Seat> =
        intake.seats.iter().cloned().chain(absent.map(Seat::without_an_upload)).collect();
    seats.sort_by(|a, b| a.id.cmp(&b.id));
    let host::Shard { index, count } = shard.unwrap_or(host::Shard::ALL);
    seats.into_iter().skip(index - 1).step_by(count).collect()
}

fn plan<'a>(course: &'a Course, options: &'a Options) -> runner::Plan<'a> {
    let sandbox = match (&options.as_user, options.no_sandbox) {
        (Some(user), _) => Wanted::User(user),
        (_, true) => Wanted::Nothing,
        _ => Wanted::Bubblewrap { private: vec![&options.submissions, &options.out] },
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers = options.jobs.map_or((2 * cores).min(8), usize::from);
    runner::Plan { course, backend: options.on.cluster, sandbox, workers }
}

/// They are written together, so that none is older than another. Returns what the instructor should
/// know about the grade book.
fn write_tables(
    options: &Options,
    intake: &Intake,
    results: &Results,
    outputs: &Outputs,
    history: &mut History,
) -> Result<Vec<String>> {
    let out = &options.out;
    let filled = intake
        .gradebook
        .as_ref()
        .map(|book| filling::fill(book.clone(), results, history.cells(book)));
    let filled = filled.transpose()?;
    // First, so that a kill leaves no grade or override that the history does not know of.
    history.save(out)?;
    outputs.write("grades.csv", tables::csv(results)?)?;
    outputs.write("results.json", serde_json::to_string_pretty(results)?)?;
    outputs.write("junit.xml", tables::junit(results))?;
    if let Some(file) = &options.gradescope {
        replace(file, tables::gradescope(results))?;
    }
    let Some(filled) = filled else {
        // The first release kept no copy of the export.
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
