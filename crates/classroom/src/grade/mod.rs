//! `grade`: from a class's submissions to a grade book.
//!
//! Its own state is the traces in `runs`, each named by a digest of all that its verdict rests on.
//! Every output is worked out afresh from those, so resuming, regrading and merging are one thing.

mod class_page;
mod code;
mod credit;
mod deadline;
mod feedback;
mod folder;
mod gradebook;
mod handed_in;
mod intake;
mod likeness;
mod marking;
mod marks;
mod markup;
mod options;
mod overrides;
mod pages;
mod results;
mod runner;
mod runs;
mod seats;
mod summary;
mod tables;
mod teaching;
mod upgrade;
mod written;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use course::{Course, Exit, carried::File};
use host::files::{replace, unused};

use self::{
    intake::Intake,
    marks::Marker,
    overrides::Overrides,
    pages::Pages,
    results::{FORMAT, Results, Status, rounded},
    runs::Runs,
    seats::Seat,
    written::Marks,
};
pub use self::{marking::mark, options::Options};
use crate::{rubric::Rubric, sandbox::Wanted};

pub async fn grade(course: &Course, carried: &[File], options: &Options) -> Result<Exit> {
    let limit = options.minutes.map(|it| Duration::try_from_secs_f64(it * 60.0)).transpose();
    let limit = limit.context("--minutes is not a length of time")?;
    let (out, time_is_up) = (&options.out, tokio::time::sleep(limit.unwrap_or(Duration::MAX)));
    let mut rubric = Rubric::open(course, options.rubric.as_deref())?;
    folder::keep_the_course_as_it_was(
        options.merge.iter().chain([out]).map(PathBuf::as_path),
        &mut rubric,
    );
    let intake = Intake::read(course, &rubric, options)?;
    let _lock = runs::claim(out)?;
    let earlier = folder::earlier_results(
        out,
        [options.gradebook.as_deref(), options.roster.as_deref()],
        &rubric,
    )?;
    let overrides =
        Overrides::open(&out.join("overrides.toml"), course, &rubric, |id| intake.knows(id))?;
    let marks =
        Marks::open(&out.join("marks.toml"), &marks::columns(&rubric), |id| intake.knows(id))?;
    let seats = seats_to_grade(&intake, &overrides, options.shard);

    let mut runs = Runs::open(course, carried, out, &options.merge)?;
    let marker = Marker::new(course, &rubric, &intake.uploads, (&overrides, &marks), &runs)?;
    let before_the_upgrade = folder::before_the_upgrade(out, earlier.as_ref(), &runs.grader)?;
    intake.remember(out)?;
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
        let remarks = write_tables(options, &intake, &results)?;
        anyhow::Ok((results, remarks))
    };

    let jobs = marker.jobs(&seats);
    tokio::select! {
        biased;
        ran = runner::run(plan(course, options), &jobs, &mut runs, |runs| publish(runs).map(drop)) => ran?,
        () = time_is_up => anstream::eprintln!("The time is up. The same command goes on from here."),
    }
    let (results, remarks) = publish(&runs)?;

    let as_one =
        |seat: &Seat| Seat { id: seat.group.clone(), name: seat.group.clone(), ..seat.clone() };
    let groups = seats
        .iter()
        .filter(|seat| !seat.group.is_empty())
        .map(|seat| marker.student(&as_one(seat), &runs));
    let uploads = seats.iter().map(|seat| seat.upload.map(|at| &intake.uploads[at])).collect();
    let pages = Pages { course, out, results: &results, uploads, passed_over: &intake.passed_over };
    pages.write(&groups.collect::<Vec<_>>(), earlier.as_ref(), before_the_upgrade.as_ref())?;
    summary::print(out, &results, before_the_upgrade.as_ref(), &remarks);
    let is_ours = |status| [Status::Inconclusive, Status::Pending].contains(&status);
    Ok(if results.students.iter().any(|it| is_ours(it.status)) {
        Exit::Inconclusive
    } else {
        Exit::Pass
    })
}

/// Those with an upload, and those for whom the instructor has set something.
fn seats_to_grade(
    intake: &Intake,
    overrides: &Overrides,
    shard: Option<(usize, usize)>,
) -> Vec<Seat> {
    let has_no_seat =
        |id: &String| intake.seats.iter().all(|seat| seat.id.trim_start_matches('0') != id);
    let absent = intake.people.iter().filter(|it| overrides.has(&it.id) && has_no_seat(&it.id));
    let mut seats: Vec<Seat> =
        intake.seats.iter().cloned().chain(absent.map(Seat::without_an_upload)).collect();
    seats.sort_by(|a, b| a.id.cmp(&b.id));
    let (k, n) = shard.unwrap_or((1, 1));
    seats.into_iter().skip(k - 1).step_by(n).collect()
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
fn write_tables(options: &Options, intake: &Intake, results: &Results) -> Result<Vec<String>> {
    let (out, book) = (&options.out, options.out.join("gradebook.csv"));
    replace(&out.join("grades.csv"), tables::csv(results)?)?;
    replace(&out.join("results.json"), serde_json::to_string_pretty(results)?)?;
    replace(&out.join("junit.xml"), tables::junit(results))?;
    if let Some(file) = &options.gradescope {
        replace(file, tables::gradescope(results))?;
    }
    let Some(gradebook) = &intake.gradebook else {
        // The first release kept no copy of the export.
        if book.exists() {
            std::fs::rename(&book, unused(&out.join("gradebook-out-of-date.csv")))?;
            anstream::eprintln!(
                "gradebook.csv is now gradebook-out-of-date.csv. Give your export again for a new one."
            );
        }
        return Ok(Vec::new());
    };
    let (text, remarks) = gradebook.clone().filled(results)?;
    replace(&book, text).map(|()| remarks)
}
