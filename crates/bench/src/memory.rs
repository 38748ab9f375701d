//! Measures the memory that checking an exercise takes, and how the checker's cost grows with the
//! number of objects.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};

use crate::{
    checks::EXERCISE_9,
    course_copy::{CourseCopy, WORKBOOK, replaced, run},
    figure::{Cost, Figure, repeated},
};

pub fn scaling(course: &CourseCopy) -> Result<Figure> {
    // With no limit the controller sends a request for every object at once, and the server
    // refuses.
    let limited =
        "watcher::Config::default()).with_config(kube::runtime::Config::default().concurrency(8))";
    let answer = replaced(&course.new_answer(EXERCISE_9)?, "watcher::Config::default())", limited)?;
    course.write_answer(EXERCISE_9, &answer)?;
    let per_thousand = |objects: u32| -> Result<Cost> {
        let output =
            run(&mut course.command(WORKBOOK, &["dev", "many-objects", &objects.to_string()]))?;
        let cost: Cost = serde_json::from_str(output.stdout.lines().last().context("no output")?)?;
        Ok(cost.per(f64::from(objects) / 1000.0))
    };
    let pair = || {
        Ok(Figure::growth(
            "tenfold",
            per_thousand(500)?,
            per_thousand(5000)?,
            "for each 1,000 objects",
        ))
    };
    Ok(Figure::median_of(repeated(pair)?))
}

/// Describes the peak memory of three checks. Exercise 9 needs one API server, 21 also needs the
/// garbage collector, and 27 needs three clusters.
pub fn peak_of_checks(course: &CourseCopy) -> Result<String> {
    let peak = |exercise| Ok(format!("{} MB in {exercise}", peak_megabytes(course, exercise)?));
    let peaks = ["9", "21", "27"].map(peak).into_iter().collect::<Result<Vec<_>>>()?;
    Ok(format!("A check, its servers and its probe take at most {}.", peaks.join(", ")))
}

fn peak_megabytes(course: &CourseCopy, exercise: &str) -> Result<u64> {
    let check = || course.command(WORKBOOK, &["check", exercise, "--solution"]);
    // A first check builds the solution, so that the compiler's memory is not counted.
    run(&mut check())?;
    let (mut checker, mut peak) = (check().stdout(Stdio::null()).stderr(Stdio::null()).spawn()?, 0);
    while checker.try_wait()?.is_none() {
        let table = run(&mut course.command("ps", &["-eo", "pid=,ppid=,rss="]))?.stdout;
        peak = peak.max(kilobytes_under(checker.id().into(), &table) / 1024);
        std::thread::sleep(Duration::from_millis(100));
    }
    ensure!(checker.wait()?.success(), "the solution of {exercise} did not pass");
    Ok(peak)
}

/// The memory of the process `root` and its descendants. `table` has a line for each process: its
/// id, its parent's id, and its size.
fn kilobytes_under(root: u64, table: &str) -> u64 {
    let size = |line: &str| match Vec::from_iter(
        line.split_whitespace().flat_map(str::parse::<u64>),
    )[..]
    {
        [id, _, kilobytes] if id == root => kilobytes,
        [id, parent, _] if parent == root => kilobytes_under(id, table),
        _ => 0,
    };
    table.lines().map(size).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn grandchildren_count_and_siblings_do_not() {
        assert_eq!(super::kilobytes_under(2, "1 0 1\n2 1 10\n3 2 100\n4 3 1000\n5 1 10000"), 1110);
    }
}
