//! What a check takes of the machine, and how that grows with the cluster.

use std::{collections::HashMap, process::Stdio, time::Duration};

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::{
    checks::NINE,
    course::{Course, WORKBOOK, replaced, run},
    figure::{Figure, repeated},
};

#[derive(Deserialize)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

pub fn tenfold(course: &Course) -> Result<Figure> {
    // With no limit the controller sends a request for every Mirror at once, and the server refuses.
    let limited =
        "watcher::Config::default()).with_config(kube::runtime::Config::default().concurrency(8))";
    let answer = replaced(&course.new_answer(NINE)?, "watcher::Config::default())", limited)?;
    course.write_answer(NINE, &answer)?;
    let per_thousand = |mirrors: u32| -> Result<Cost> {
        let ran = run(&mut course.command(WORKBOOK, &["dev", "crowd", &mirrors.to_string()]))?;
        let Cost { seconds, megabytes } =
            serde_json::from_str(ran.stdout.lines().last().unwrap_or(""))?;
        let thousands = f64::from(mirrors) / 1000.0;
        Ok(Cost { seconds: seconds / thousands, megabytes: megabytes / thousands })
    };
    let pair = || {
        let (few, many) = (per_thousand(500)?, per_thousand(5000)?);
        let (time, space) = (many.seconds / few.seconds, many.megabytes / few.megabytes);
        let parts = format!("for each 1,000 Mirrors; CPU {time:.2}, memory {space:.2}");
        let worse = |ours, divided_by| Figure::new("tenfold", 1.2, ours, divided_by, parts.clone());
        Ok(match time >= space {
            true => worse(many.seconds, few.seconds),
            false => Figure { unit: "MB", ..worse(many.megabytes, few.megabytes) },
        })
    };
    Ok(Figure::median_of(repeated(pair)?))
}

/// With one server, with the garbage collector, and with a fleet.
pub fn of_checks(course: &Course) -> Result<String> {
    let peak = |exercise| Ok(format!("{} MB in {exercise}", peak_megabytes(course, exercise)?));
    let peaks = ["9", "21", "27"].map(peak).into_iter().collect::<Result<Vec<_>>>()?;
    Ok(format!("A check, its servers and its probe take at most {}.", peaks.join(", ")))
}

fn peak_megabytes(course: &Course, exercise: &str) -> Result<u64> {
    let check = || course.command(WORKBOOK, &["check", exercise, "--solution"]);
    // Once before, so that no compiler is counted.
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

/// `table` has a line for each process: its id, its parent's, and its size.
fn kilobytes_under(top: u64, table: &str) -> u64 {
    let row = |line: &str| {
        let mut numbers = line.split_whitespace().flat_map(str::parse::<u64>);
        Some((numbers.next()?, (numbers.next()?, numbers.next()?)))
    };
    let all: HashMap<u64, (u64, u64)> = table.lines().filter_map(row).collect();
    let ancestors = |id| std::iter::successors(Some(id), |id| Some(all.get(id)?.0));
    all.iter().filter(|(id, _)| ancestors(**id).any(|it| it == top)).map(|(_, it)| it.1).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn grandchildren_count_and_siblings_do_not() {
        assert_eq!(super::kilobytes_under(2, "1 0 1\n2 1 10\n3 2 100\n4 3 1000\n5 1 10000"), 1110);
    }
}
