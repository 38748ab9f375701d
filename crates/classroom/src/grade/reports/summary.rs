//! Prints the summary at the end of the `grade` command: the mean, the students who need attention,
//! the questions whose written answers the instructor has yet to mark, and the files that were
//! written.

use std::path::Path;

use anstream::{print, println};
use course::report::{self, advice_line, paragraph};

use super::upgrade;
use crate::grade::{
    folder::{GRADEBOOK, MOODLE_ZIP},
    results::{Results, Status, rounded},
};

pub fn print_summary(
    out: &Path,
    results: &Results,
    before_upgrade: Option<&Results>,
    remarks: &[String],
) {
    let totals: Vec<f64> = results.students.iter().filter_map(|student| student.total).collect();
    let mean = rounded(totals.iter().sum::<f64>() / totals.len().max(1) as f64);
    let (count, all) = (totals.len(), results.students.len());
    println!("\n{count} of {all} have a grade. Their mean is {mean} of {}.\n", results.max_points);

    let say = |words: &str| println!("{}", paragraph(words, report::width()));
    for student in &results.students {
        match student.status {
            Status::Graded | Status::Overridden | Status::Unmarked => {}
            Status::Review => {
                say(&format!("Look at {}: {}", student.title(), student.review_reasons().join(" ")))
            }
            _ => say(&format!("No grade for {}: {}", student.title(), student.status_text())),
        }
    }
    let changes = before_upgrade.map_or(0, |before| upgrade::changes(before, results).len());
    if changes > 0 {
        say(&format!(
            "Marks that an upgrade of the checker has changed: {changes}. The class page says whose, and why."
        ));
    }
    for (question, _) in results.unmarked() {
        print!(
            "{}",
            advice_line("mark", &format!("make mark {question} OUT={}", report::display_path(out)))
        );
    }
    let files = [
        ("grades", "grades.csv"),
        ("class", "class.html"),
        ("yours", "overrides.toml"),
        ("import", GRADEBOOK),
        ("return", MOODLE_ZIP),
    ];
    for (label, file) in
        files.map(|(label, name)| (label, out.join(name))).iter().filter(|(_, file)| file.exists())
    {
        print!("{}", advice_line(label, &report::display_path(file)));
    }
    remarks.iter().for_each(|remark| {
        print!("\n{}", paragraph(&trace::text::printable(remark), report::width()))
    });
}
