//! The `deals` command: makes a zip for each student with their own version of the debugging
//! exercises (the cases). A deal is the pair of bugs that a seed selects for a case, with a report
//! of their symptoms.

use std::path::Path;

use anyhow::{Context, Result};
use course::{
    Course, Exit,
    deals::{BugPool, REPORT_FILE},
    report,
    sources::sha256,
};
use editions::FileTree;

use crate::{
    roster,
    sheet::{csv_of, file_stem, safe_cell},
    zips::{ensure_ours_or_absent, ensure_replaceable, write_zip},
};

pub fn deals(course: &Course, roster: &Path, out: &Path) -> Result<Exit> {
    let read = || roster::read(&std::fs::read(roster)?);
    let people = read().with_context(|| format!("cannot use the roster {}", roster.display()))?;
    let cases: Vec<_> = course.exercises.iter().filter(|it| it.is_case()).collect();
    let pools = cases.iter().map(|case| BugPool::of(course, case)).collect::<Result<Vec<_>>>()?;

    let titles =
        ["id", "name", "file", "deal"].into_iter().chain(cases.iter().map(|it| it.name.as_str()));
    let mut rows = vec![titles.map(str::to_owned).collect::<Vec<_>>()];
    let (table, header) = (out.join("deals.csv"), csv_of(rows.clone())?);
    ensure_ours_or_absent(
        &table,
        host::files::read(&table).is_ok_and(|it| it.starts_with(&header)),
    )?;
    let zip_name = |id: &str| file_stem(id) + ".zip";
    people.iter().try_for_each(|it| ensure_replaceable(&out.join(zip_name(&it.id))))?;
    for person in &people {
        // Derive the seed from the student's identity, so that adding students changes nobody's
        // deal and a group shares one. Seed 1 is the deal that ships with the course.
        let owner = if person.group.is_empty() { &person.id } else { &person.group };
        let seed = 2 + u64::from_str_radix(&sha256(owner.as_bytes())[..4], 16)?;
        let (mut files, name) = (FileTree::default(), zip_name(&person.id));
        let mut row =
            vec![safe_cell(&person.id), safe_cell(&person.name), name.clone(), seed.to_string()];
        for (case, pool) in cases.iter().zip(&pools) {
            let deal = pool.deal(seed)?;
            for (path, text) in
                deal.sources.0.iter().chain([(&REPORT_FILE.to_owned(), &deal.report)])
            {
                files.set_text(format!("{}/{path}", case.path()), text);
                files.set_text(format!("{}/.starter/{path}", case.path()), text);
            }
            row.push(deal.bugs.map(|bug| bug.name.as_str()).join(" and "));
        }
        write_zip(&out.join(name), &files)?;
        rows.push(row);
    }
    host::files::replace(&table, csv_of(rows)?)?;
    anstream::println!(
        "{} has a zip for each of {} students, to unpack in their course before they begin a case.\n\
         Keep deals.csv to yourself: it names the bugs.",
        report::display_path(out),
        people.len()
    );
    Ok(Exit::Pass)
}
