//! `deals`: for each student, a deal of their own of every case.

use std::path::Path;

use anyhow::{Context, Result};
use course::{
    Course, Exit,
    deals::{Pool, REPORT},
    report,
    sources::sha256,
};
use editions::Tree;

use crate::{
    packing::{ensure_not_the_users, ensure_replaceable, write_zip},
    roster,
    sheet::{cell, csv_of, file_stem},
};

pub fn deals(course: &Course, roster: &Path, out: &Path) -> Result<Exit> {
    let read = || roster::read(&std::fs::read(roster)?);
    let people = read().with_context(|| format!("cannot use the roster {}", roster.display()))?;
    let cases: Vec<_> = course.exercises.iter().filter(|it| it.is_case()).collect();
    let pools = cases.iter().map(|case| Pool::of(course, case)).collect::<Result<Vec<_>>>()?;

    let titles =
        ["id", "name", "file", "deal"].into_iter().chain(cases.iter().map(|it| it.name.as_str()));
    let mut rows = vec![titles.map(str::to_owned).collect::<Vec<_>>()];
    let (table, header) = (out.join("deals.csv"), csv_of(rows.clone())?);
    ensure_not_the_users(
        &table,
        host::files::read(&table).is_ok_and(|it| it.starts_with(&header)),
    )?;
    let zip_name = |id: &str| file_stem(id) + ".zip";
    people.iter().try_for_each(|it| ensure_replaceable(&out.join(zip_name(&it.id))))?;
    for person in &people {
        // From who they are, so that a longer roster changes nobody's, and a group shares one.
        let owner = if person.group.is_empty() { &person.id } else { &person.group };
        let seed = 2 + u64::from_str_radix(&sha256(owner.as_bytes())[..4], 16)?;
        let (mut files, name) = (Tree::default(), zip_name(&person.id));
        let mut row = vec![cell(&person.id), cell(&person.name), name.clone(), seed.to_string()];
        for (case, pool) in cases.iter().zip(&pools) {
            let deal = pool.deal(seed)?;
            for (path, text) in deal.sources.0.iter().chain([(&REPORT.to_owned(), &deal.report)]) {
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
        report::shown(out),
        people.len()
    );
    Ok(Exit::Pass)
}
