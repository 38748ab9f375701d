//! Fills one column of the instructor's own export from Canvas or Moodle, and keeps every other cell.

use anyhow::{Context, Result, bail, ensure};

use super::results::{Results, Status, Student};
use crate::{
    roster::Person,
    sheet::{Sheet, id_in, plain},
};

const USUAL_TITLE: &str = "Cache and Effect";

#[derive(Clone)]
pub struct Gradebook {
    sheet: Sheet,
    pub is_moodles: bool,
    id_column: usize,
    grade_column: usize,
    /// The row and column of the most points that the system allows.
    maximum: Option<(usize, usize)>,
    is_new_column: bool,
}

fn number(cell: &str) -> Option<f64> {
    cell.trim().replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}

/// `Lab 1` of Canvas's `Lab 1 (4711)`.
fn assignment(title: &str) -> Option<&str> {
    let (name, id) = title.trim().strip_suffix(')')?.rsplit_once('(')?;
    id.parse::<u64>().is_ok().then_some(name)
}

impl Gradebook {
    pub fn read(bytes: &[u8], column: Option<&str>) -> Result<Self> {
        let sheet = Sheet::read(bytes)?;
        let mut book = Self {
            sheet,
            is_moodles: false,
            id_column: 0,
            grade_column: 0,
            maximum: None,
            is_new_column: false,
        };
        let is_participant =
            |row: &Vec<String>| number(&row[0]).is_none() && !id_in(&row[0]).is_empty();
        // Some languages call Moodle's first column ID too. Canvas's first is the name.
        match (book.column("Identifier"), book.column("ID")) {
            (Some(ids), _) => book.find_in_moodle(ids, column)?,
            (_, None | Some(0)) if book.sheet.rows[1..].iter().all(is_participant) => {
                book.find_in_moodle(0, column)?
            }
            (_, Some(ids)) => book.find_in_canvas(ids, column)?,
            _ => bail!(
                "its first row has neither Canvas's column ID, nor the Identifier of Moodle's grading worksheet"
            ),
        }
        Ok(book)
    }

    fn column(&self, title: &str) -> Option<usize> {
        self.sheet.rows[0].iter().position(|cell| {
            [cell.as_str()].into_iter().chain(assignment(cell)).any(|it| plain(it) == plain(title))
        })
    }

    fn find_in_canvas(&mut self, ids: usize, wanted: Option<&str>) -> Result<()> {
        let is_student = |row: &&Vec<String>| !id_in(&row[ids]).is_empty();
        let assignments: Vec<usize> = (0..self.sheet.rows[0].len())
            .filter(|at| assignment(&self.sheet.rows[0][*at]).is_some())
            .collect();
        let is_empty = |at: &usize| {
            self.sheet.rows[1..].iter().filter(is_student).all(|row| row[*at].trim().is_empty())
        };
        // Any other may hold the grades of other work.
        let obvious = assignments
            .first()
            .copied()
            .filter(|at| wanted.is_none() && assignments.len() == 1 && is_empty(at));
        let title = wanted.unwrap_or(USUAL_TITLE);
        let found = self.column(title).or(obvious);
        ensure!(
            wanted.is_some() || found.as_ref().is_none_or(is_empty),
            "its column \"{title}\" has grades already. Name that or another with --column (COLUMN=TITLE)"
        );
        (self.id_column, self.grade_column) = (ids, found.unwrap_or(self.sheet.rows[0].len()));
        if found.is_none() {
            self.is_new_column = true;
            self.sheet.rows.iter_mut().for_each(|row| row.push(String::new()));
            self.sheet.rows[0][self.grade_column] = title.to_owned();
        }
        let possible = self
            .sheet
            .rows
            .iter()
            .position(|row| row.iter().any(|cell| plain(cell) == "pointspossible"));
        self.maximum = possible.map(|row| (row, self.grade_column));
        Ok(())
    }

    /// In another language, the grade is known by standing before a column that is all one number.
    fn find_in_moodle(&mut self, ids: usize, wanted: Option<&str>) -> Result<()> {
        let is_constant = |at: &usize| {
            let first = number(&self.sheet.rows[1][*at]).filter(|first| *first > 0.0);
            first.is_some() && self.sheet.rows[1..].iter().all(|row| number(&row[*at]) == first)
        };
        let maximum =
            self.column("Maximum Grade").or((2..self.sheet.rows[0].len()).rfind(is_constant));
        let found = match wanted {
            Some(title) => self.column(title),
            None => self.column("Grade").or(maximum.and_then(|at| at.checked_sub(1))),
        };
        let titles = self.sheet.rows[0].join(", ");
        self.grade_column = found
            .with_context(|| format!("say with --column which of these is the grade: {titles}"))?;
        (self.is_moodles, self.id_column, self.maximum) =
            (true, ids, maximum.map(|column| (1, column)));
        Ok(())
    }

    pub fn maximum(&self) -> Option<f64> {
        self.maximum.and_then(|(row, column)| number(&self.sheet.rows[row][column]))
    }

    /// In another language, Moodle's column of groups is known by having one of `uploads` in it.
    pub fn people(&self, uploads: &[&str]) -> Vec<Person> {
        let (rows, names) = (&self.sheet.rows[1..], usize::from(self.id_column == 0));
        let names_an_upload = |at: &usize| {
            rows.iter().any(|row| uploads.iter().any(|it| plain(it) == plain(&row[*at])))
        };
        let groups = self
            .column("Group")
            .or((2..self.grade_column).find(names_an_upload))
            .filter(|_| self.is_moodles);
        let status = self.column("Status").filter(|_| self.is_moodles);
        let person = |row: &Vec<String>| Person {
            id: id_in(&row[self.id_column]).to_owned(),
            name: row[names].trim().to_owned(),
            group: groups.map(|at| row[at].trim().to_owned()).unwrap_or_default(),
            late: status.is_some_and(|at| {
                row[at]
                    .to_lowercase()
                    .split(" - ")
                    .any(|part| part.trim_end_matches([' ', '-']).ends_with(" late"))
            }),
            ..Person::default()
        };
        rows.iter().map(person).filter(|person| !person.id.is_empty()).collect()
    }

    /// The file to import, and what the instructor should know before doing so.
    pub fn filled(mut self, results: &Results) -> Result<(String, Vec<String>)> {
        let has = |mark| {
            self.sheet.rows[1..]
                .iter()
                .flatten()
                .any(|cell| cell.contains(mark) && number(cell).is_some())
        };
        let point = if has(',') || (self.sheet.delimiter == b';' && !has('.')) { "," } else { "." };
        let written = |points: f64| points.to_string().replace('.', point);
        let title = self.sheet.rows[0][self.grade_column].clone();
        let mut remarks = vec![match self.is_new_column {
            true => format!(
                "The grades are in a new column, \"{title}\". To fill another, name it with --column."
            ),
            false => format!("The grades are in the column \"{title}\"."),
        }];
        let most = results.scaled(results.most);
        if let Some((row, column)) = self.maximum.filter(|_| self.is_new_column) {
            self.sheet.rows[row][column] = written(most);
        }
        let maximum = self.maximum();
        remarks.extend(
            results
                .scale
                .map(|_| format!("They are scaled from {} points to {most}.", results.most)),
        );
        remarks.extend(maximum.filter(|it| *it != most).map(|maximum| {
            format!("That column is out of {maximum}, and the grades out of {most}. `scale = true` in the rubric makes them fit.")
        }));
        // A total that may be too low waits for the instructor.
        let grade_of = |student: &Student| {
            let is_final = |total: &f64| student.status != Status::Review || *total >= results.most;
            student.total.filter(is_final).map(|total| results.scaled(total))
        };

        let (mut absent, mut unscored, mut above, mut matched) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut unmarked = 0;
        for row in self.sheet.rows[1..].iter_mut() {
            let id = id_in(&row[self.id_column]).to_owned();
            match results.students.iter().find(|it| it.id.trim_start_matches('0') == id) {
                _ if id.is_empty() => {}
                None => {
                    absent.push(format!("{} ({id})", row[usize::from(self.id_column == 0)].trim()))
                }
                Some(student) => {
                    matched.push(&student.id);
                    above.extend(
                        (maximum.is_some() && grade_of(student) > maximum).then(|| student.title()),
                    );
                    match grade_of(student) {
                        Some(total) => row[self.grade_column] = written(total),
                        None if student.status == Status::Unmarked => unmarked += 1,
                        None => unscored.push(student.title()),
                    }
                }
            }
        }
        remarks.extend(
            (unmarked > 0)
                .then(|| format!("Waiting for your marks, and left as they were: {unmarked}.")),
        );
        let strangers =
            results.students.iter().filter(|it| !matched.contains(&&it.id)).map(|it| it.title());
        for (what, names) in [
            ("Submitted, and not in the grade book", strangers.collect()),
            ("In the grade book with no submission, and left as they were", absent),
            ("With no grade yet, and left as they were", unscored),
            ("Above the column's maximum, which Moodle would skip", above),
        ] {
            remarks.extend((!names.is_empty()).then(|| format!("{what}: {}.", names.join("; "))));
        }

        Ok((self.sheet.text()?, remarks))
    }
}

#[cfg(test)]
mod tests {
    use super::{super::results::fixture, *};

    const CANVAS: &str = "Student,ID,Section,Quiz (7),Lab (8)\n,,,Manual Posting,\n    Points Possible,,,5.00,2.00\n\
        \"One, É\",1001,A,4.50,\n\"Three, T\",1003,A,1.00,0.5\n\"Nine, N\",1009,A,,\n";
    const MOODLE: &str = "Identifier,Full name,Grade,Maximum Grade,Last modified (grade)\n\
        Participant 1001,One,,2.00,-\nParticipant 1002,Two,,2.00,-\n";

    fn fill(bytes: impl AsRef<[u8]>, column: Option<&str>) -> (String, String) {
        let (text, remarks) =
            Gradebook::read(bytes.as_ref(), column).unwrap().filled(&fixture()).unwrap();
        (text, remarks.join("\n"))
    }

    #[test]
    fn canvas_gets_one_cell_changed_and_the_unmatched_are_listed() {
        let (text, remarks) = fill(CANVAS, Some("lab"));
        assert_eq!(text, CANVAS.replace("4.50,", "4.50,1.5"));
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
        assert!(
            text.contains("(8),Cache and Effect\n")
                && text.contains("2.00,2\n")
                && text.contains("4.50,,1.5\n")
        );
        assert!(remarks.contains("new column"));
        assert!(fill("Student,ID,Lab (8)\nOne,1001,\n", None).0.ends_with("(8)\nOne,1001,1.5\n"));
        assert!(fill("Student,ID,Lab (8)\nOne,1001,9\n", None).0.ends_with("1001,9,1.5\n"));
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

    #[test]
    fn what_cannot_be_filled_says_why() {
        for (text, words) in [
            ("PK\u{3}\u{4}", "Export it as CSV"),
            ("", "no students"),
            ("Name,Mark\nOne,1", "neither"),
            ("Student,ID,Cache and Effect (1)\nOne,1001,3", "has grades already"),
            ("Student,ID\nOne, É,1001", "more cells"),
            ("Identifier,Name\nParticipant 1,One", "--column"),
        ] {
            let said = Gradebook::read(text.as_bytes(), None).err().unwrap().to_string();
            assert!(said.contains(words), "{said}");
        }
    }
}
