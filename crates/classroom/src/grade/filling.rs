//! Fills the grades into an export. It changes only cells that are empty, or that it filled before.

use anyhow::Result;

use super::{
    gradebook::{Gradebook, number},
    history::Cells,
    results::{Results, Status},
};
use crate::sheet::{id_in, plain};

/// The columns by which Canvas knows a student. It would import any other column as a change.
const CANVAS_IDENTITY: [&str; 9] = [
    "Student",
    "LastName",
    "FirstName",
    "ID",
    "SIS User ID",
    "SIS Login ID",
    "Integration ID",
    "Root Account",
    "Section",
];

pub struct Filled {
    /// The file to import.
    pub text: String,
    /// What the instructor should know before importing it.
    pub remarks: Vec<String>,
}

/// The students whose cell was not filled, or needs a look.
#[derive(Default)]
struct Lists {
    absent: Vec<String>,
    unscored: Vec<String>,
    unmarked: usize,
    not_ours: Vec<String>,
    lowered: Vec<String>,
    above: Vec<String>,
}

/// `ours` has the grades that earlier gradings wrote, and gains those of this one.
pub fn fill(mut book: Gradebook, results: &Results, ours: &mut Cells) -> Result<Filled> {
    let cells = || book.sheet.rows[1..].iter().flatten();
    let has = |mark| cells().any(|cell| cell.contains(mark) && number(cell).is_some());
    let point = if has(',') || (book.sheet.delimiter == b';' && !has('.')) { "," } else { "." };
    let written = |points: f64| points.to_string().replace('.', point);
    if let Some((row, column)) = book.maximum.filter(|_| book.is_new_column) {
        book.sheet.rows[row][column] = written(results.scaled(results.most));
    }
    let (maximum, mut remarks) = (book.maximum(), about_the_column(&book, results));

    let (mut lists, mut matched, mut filled) = (Lists::default(), Vec::new(), Vec::new());
    for (at, row) in book.sheet.rows.iter_mut().enumerate().skip(1) {
        let id = id_in(&row[book.id_column]).to_owned();
        if id.is_empty() {
            continue;
        }
        let Some(student) = results.students.iter().find(|it| it.id.trim_start_matches('0') == id)
        else {
            lists.absent.push(format!("{} ({id})", row[usize::from(book.id_column == 0)].trim()));
            continue;
        };
        matched.push(&student.id);
        let Some(grade) = results.final_grade(student) else {
            match student.status {
                Status::Unmarked => lists.unmarked += 1,
                _ => lists.unscored.push(student.title()),
            }
            continue;
        };
        let (cell, earlier) = (row[book.grade_column].trim(), ours.entry(id).or_default());
        match earlier.iter().position(|it| number(cell) == Some(*it)) {
            // An older grade of ours that appears after this one must have been typed.
            Some(imported) => drop(earlier.drain(..imported)),
            None if cell.is_empty() => {}
            None if number(cell) == Some(grade) => continue,
            None => {
                let is_lowered = student.late
                    && number(cell)
                        .zip(earlier.last())
                        .is_some_and(|(theirs, ours)| theirs < *ours);
                let list = if is_lowered && results.late_penalty > 0.0 {
                    &mut lists.lowered
                } else {
                    &mut lists.not_ours
                };
                list.push(format!("{} has {cell}, and would get {grade}", student.title()));
                continue;
            }
        }
        earlier.retain(|it| *it != grade);
        earlier.push(grade);
        // What the export shows stays first, since it is read again at each grading.
        if let Some(shown) = earlier.iter().position(|it| number(cell) == Some(*it)) {
            earlier[..=shown].rotate_right(1);
        }
        lists.above.extend(maximum.is_some_and(|most| grade > most).then(|| student.title()));
        row[book.grade_column] = written(grade);
        filled.push(at);
    }

    let strangers = results.students.iter().filter(|it| !matched.contains(&&it.id));
    let Lists { absent, unscored, unmarked, not_ours, lowered, above } = lists;
    remarks.extend(
        (unmarked > 0)
            .then(|| format!("Waiting for your marks, and left as they were: {unmarked}.")),
    );
    for (what, names) in [
        ("Submitted, and not in the grade book", strangers.map(|it| it.title()).collect()),
        ("In the grade book with no submission, and left as they were", absent),
        ("With no grade yet, and left as they were", unscored),
        (
            "These have an entry that the grader did not write, which stays unless you empty its cell in your export",
            not_ours,
        ),
        (
            "These may have had the late penalty twice, since their entry is below what the grader wrote. It was left as it is",
            lowered,
        ),
        ("Above the column's maximum, which Moodle would skip", above),
    ] {
        remarks.extend((!names.is_empty()).then(|| format!("{what}: {}.", names.join("; "))));
    }
    if !book.is_moodles {
        keep_only_our_cells(&mut book, &filled);
    }
    Ok(Filled { text: book.sheet.text()?, remarks })
}

/// Canvas imports every cell that differs from its own, even an empty one. So a cell that is only
/// copied from the export would undo whatever has been entered since.
fn keep_only_our_cells(book: &mut Gradebook, filled: &[usize]) {
    let is_identity = |title: &str| CANVAS_IDENTITY.iter().any(|it| plain(it) == plain(title));
    let titles = book.sheet.rows[0].iter().enumerate();
    let columns =
        titles.filter(|(at, title)| [0, book.grade_column].contains(at) || is_identity(title));
    let columns: Vec<usize> = columns.map(|(at, _)| at).collect();
    let rows =
        [0].into_iter().chain(book.maximum.map(|(row, _)| row)).chain(filled.iter().copied());
    let cells = |row: usize| columns.iter().map(|at| book.sheet.rows[row][*at].clone()).collect();
    book.sheet.rows = rows.map(cells).collect();
}

fn about_the_column(book: &Gradebook, results: &Results) -> Vec<String> {
    let (title, most) = (book.title(), results.scaled(results.most));
    let mut remarks = vec![match book.is_new_column {
        true => format!(
            "The grades are in a new column, \"{title}\". To fill another, name it with --column."
        ),
        false => format!("The grades are in the column \"{title}\"."),
    }];
    remarks.extend(
        results.scale.map(|_| format!("They are scaled from {} points to {most}.", results.most)),
    );
    remarks.extend(book.maximum().filter(|it| *it != most).map(|maximum| {
        format!("That column is out of {maximum}, and the grades out of {most}. `scale = true` in the rubric makes them fit.")
    }));
    remarks
}

#[cfg(test)]
mod tests {
    use super::{super::results::fixture, *};

    const CANVAS: &str = "Student,ID,Section,Notes,Quiz (7),Lab (8),Override Score\n,,,,Manual Posting,,\n    Points Possible,,,,5.00,2.00,\n\
        \"One, É\",1001,A,ill,4.50,,90\n\"Three, T\",1003,A,,1.00,0.5,\n\"Nine, N\",1009,A,,,,\n";
    const MOODLE: &str = "Identifier,Full name,Grade,Maximum Grade,Last modified (grade)\n\
        Participant 1001,One,,2.00,-\nParticipant 1002,Two,,2.00,-\n";

    fn fill(bytes: impl AsRef<[u8]>, column: Option<&str>) -> (String, String) {
        let book = Gradebook::read(bytes.as_ref(), column).unwrap();
        let Filled { text, remarks } = super::fill(book, &fixture(), &mut Cells::new()).unwrap();
        (text, remarks.join("\n"))
    }

    #[test]
    fn canvas_gets_only_the_cells_that_were_filled_and_the_unmatched_are_listed() {
        let (text, remarks) = fill(CANVAS, Some("lab"));
        assert_eq!(
            text,
            "Student,ID,Section,Lab (8)\n    Points Possible,,,2.00\n\"One, É\",1001,A,1.5\n"
        );
        for words in [
            "not in the grade book: second (1002)",
            "they were: Nine, N (1009)",
            "yet, and left as they were: third",
        ] {
            assert!(remarks.contains(words), "{remarks}");
        }
    }

    #[test]
    fn canvas_gets_a_new_column_rather_than_a_guess() {
        let (text, remarks) = fill(CANVAS, None);
        assert_eq!(
            text,
            "Student,ID,Section,Cache and Effect\n    Points Possible,,,2\n\"One, É\",1001,A,1.5\n"
        );
        assert!(remarks.contains("new column"));
        assert!(fill("Student,ID,Lab (8)\nOne,1001,\n", None).0.ends_with("(8)\nOne,1001,1.5\n"));
        assert!(
            fill("Student,ID,Lab (8)\nOne,1001,9\n", None).0.ends_with("Effect\nOne,1001,1.5\n")
        );
        assert!(
            fill("Student,ID,Renamed (8)\nOne,1001,\n", Some("Lab (8)"))
                .0
                .contains("ID,Renamed (8)\n")
        );
    }

    #[test]
    fn an_entry_that_we_did_not_write_is_kept_and_listed() {
        for entry in ["EX", "N/A", "0.00", "B+"] {
            let listed = format!("first (1001) has {entry}, and would get 1.5");
            let (text, remarks) =
                fill(format!("Student,ID,Lab (8)\nOne,1001,{entry}\nTwo,1002,\n"), Some("Lab"));
            assert_eq!(text, "Student,ID,Lab (8)\nTwo,1002,0\n");
            assert!(remarks.contains(&listed), "{remarks}");
            let (text, remarks) = fill(MOODLE.replace("One,,", &format!("One,{entry},")), None);
            assert!(text.contains(&format!("One,{entry},")) && remarks.contains(&listed), "{text}");
        }
    }

    #[test]
    fn our_own_grade_is_replaced_in_a_later_export() {
        let (mut results, mut ours) = (fixture(), Cells::new());
        let mut regrade = |cell: &str, total| {
            results.students[1].total = Some(total);
            let export = format!("Student,ID,Lab (8)\nTwo,1002,{cell}\n");
            let book = Gradebook::read(export.as_bytes(), Some("Lab")).unwrap();
            let Filled { text, remarks } = super::fill(book, &results, &mut ours).unwrap();
            (text.ends_with(&format!("1002,{total}\n")), remarks.concat().contains("penalty twice"))
        };
        assert_eq!([regrade("", 1.0), regrade("", 1.25)], [(true, false); 2]);
        assert_eq!([regrade("1.00", 1.5), regrade("1.50", 2.0)], [(true, false); 2]);
        assert_eq!(regrade("1.80", 2.0), (false, true), "a late policy has lowered it");
        assert!(!regrade("1.00", 2.0).0, "the instructor has gone back to an older grade");
    }

    #[test]
    fn moodle_is_filled_as_it_was_saved() {
        let filled = MOODLE.replace("One,,", "One,1.5,").replace("Two,,", "Two,0,");
        let saved: [fn(&str) -> String; 5] = [
            |text| text.into(),
            |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
            |text| text.replace(',', ";").replace('.', ","),
            |text| format!("sep=\t\n{}", text.replace(',', "\t").to_uppercase()),
            |text| {
                text.replace("Identifier", "ID-Nummer")
                    .replace("Participant ", "Teilnehmer/in")
                    .replace("Grade", "Bewertung")
            },
        ];
        for save in saved {
            assert_eq!(fill(save(MOODLE), None).0, save(&filled));
        }
        assert_eq!(fill(MOODLE.replace('\n', "\n\n,,,,\n"), None).0, filled);
        for title in ["Lab 1, autumn\n", "Lab 1,,,,\nExported today,by me,,,\n"] {
            assert_eq!(fill(format!("{title}{MOODLE}"), None).0, filled);
        }
        let (before, after) = MOODLE.split_once("Two").unwrap();
        let old = [before.as_bytes(), b"\x8Aimon d\x92Or", after.as_bytes()].concat();
        assert_eq!(fill(old, None).0, filled.replace("Two", "Šimon d’Or"));
        let wide: Vec<u8> =
            format!("\u{feff}{MOODLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(fill(wide, None).0, filled);
        assert!(fill(MOODLE.replace("2.00", "1.00"), None).1.contains("would skip: first (1001)"));
    }
}
