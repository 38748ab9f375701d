//! Fills one column of the instructor's own export from Canvas or Moodle, and keeps every other cell.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::results::Results;

const USUAL_TITLE: &str = "Cache and Effect";

pub struct Gradebook {
    rows: Vec<Vec<String>>,
    /// What stood before the header, such as a byte order mark.
    preamble: String,
    delimiter: u8,
    has_crlf: bool,
    id_column: usize,
    grade_column: usize,
    /// The row and column of the most points that the system allows.
    maximum: Option<(usize, usize)>,
    is_new_column: bool,
}

fn same(cell: &str, title: &str) -> bool {
    let plain = |text: &str| text.to_lowercase().replace([' ', '_', '\u{a0}'], "");
    plain(cell) == plain(title)
}

fn number(cell: &str) -> Option<f64> {
    cell.trim().replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}

/// The number in `Participant 12`, in any language, or in `12` or `12.0`.
fn id_in(cell: &str) -> &str {
    let cell = cell.trim();
    let cell =
        [".0", ",0", ".00", ",00"].iter().find_map(|it| cell.strip_suffix(it)).unwrap_or(cell);
    cell[cell.trim_end_matches(|c: char| c.is_ascii_digit()).len()..].trim_start_matches('0')
}

/// `Lab 1` of Canvas's `Lab 1 (4711)`.
fn assignment(title: &str) -> Option<&str> {
    let (name, id) = title.trim().strip_suffix(')')?.rsplit_once('(')?;
    id.parse::<u64>().is_ok().then_some(name)
}

impl Gradebook {
    pub fn open(path: &Path, column: Option<&str>) -> Result<Self> {
        let read = || Self::read(&std::fs::read(path)?, column);
        read().with_context(|| format!("cannot use the grade book {}", path.display()))
    }

    fn read(bytes: &[u8], column: Option<&str>) -> Result<Self> {
        ensure!(!bytes.starts_with(b"PK"), "it is a spreadsheet. Export it as CSV");
        let text = host::files::decode(bytes);
        let mut preamble =
            if bytes.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" }.to_owned();
        let mut text = text.trim_start_matches(['\n', ' ']);
        if let Some((line, rest)) =
            text.split_once('\n').filter(|(line, _)| line.to_lowercase().starts_with("sep="))
        {
            (preamble, text) = (format!("{preamble}{line}\n"), rest);
        }
        let header = text.lines().next().unwrap_or_default();
        let delimiters = [b'\t', b';', b','].into_iter();
        let delimiter = delimiters
            .max_by_key(|it| header.bytes().filter(|byte| byte == it).count())
            .unwrap_or(b',');
        let mut reader = csv::ReaderBuilder::new();
        let reader = reader
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .from_reader(text.as_bytes());
        let rows = reader.into_records().map(|row| Ok(row?.iter().map(str::to_owned).collect()));
        let mut rows: Vec<Vec<String>> = rows.collect::<Result<_>>()?;
        rows.retain(|row| row.iter().any(|cell| !cell.trim().is_empty()));
        ensure!(rows.len() > 1, "it has no students");
        let width = rows[0].len();
        for row in &mut rows {
            let is_shifted = row.iter().skip(width).any(|cell| !cell.trim().is_empty());
            ensure!(
                !is_shifted,
                "the row of {:?} has more cells than the first, which should be the header",
                row[0]
            );
            row.resize(width, String::new());
        }

        let has_crlf = bytes.windows(2).any(|pair| pair == b"\r\n");
        let mut book = Self {
            rows,
            preamble,
            delimiter,
            has_crlf,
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
            (_, None | Some(0)) if book.rows[1..].iter().all(is_participant) => {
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
        self.rows[0].iter().position(|cell| {
            same(cell, title) || assignment(cell).is_some_and(|it| same(it, title))
        })
    }

    fn find_in_canvas(&mut self, ids: usize, wanted: Option<&str>) -> Result<()> {
        let is_student = |row: &&Vec<String>| !id_in(&row[ids]).is_empty();
        let assignments: Vec<usize> =
            (0..self.rows[0].len()).filter(|at| assignment(&self.rows[0][*at]).is_some()).collect();
        let is_empty = |at: &usize| {
            self.rows[1..].iter().filter(is_student).all(|row| row[*at].trim().is_empty())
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
        (self.id_column, self.grade_column) = (ids, found.unwrap_or(self.rows[0].len()));
        if found.is_none() {
            self.is_new_column = true;
            self.rows.iter_mut().for_each(|row| row.push(String::new()));
            self.rows[0][self.grade_column] = title.to_owned();
        }
        let possible =
            self.rows.iter().position(|row| row.iter().any(|cell| same(cell, "Points Possible")));
        self.maximum = possible.map(|row| (row, self.grade_column));
        Ok(())
    }

    /// In another language, the grade is known by standing before a column that is all one number.
    fn find_in_moodle(&mut self, ids: usize, wanted: Option<&str>) -> Result<()> {
        let is_constant = |at: &usize| {
            let first = number(&self.rows[1][*at]).filter(|first| *first > 0.0);
            first.is_some() && self.rows[1..].iter().all(|row| number(&row[*at]) == first)
        };
        let maximum = self.column("Maximum Grade").or((2..self.rows[0].len()).rfind(is_constant));
        let found = match wanted {
            Some(title) => self.column(title),
            None => self.column("Grade").or(maximum.and_then(|at| at.checked_sub(1))),
        };
        let titles = self.rows[0].join(", ");
        self.grade_column = found
            .with_context(|| format!("say with --column which of these is the grade: {titles}"))?;
        (self.id_column, self.maximum) = (ids, maximum.map(|column| (1, column)));
        Ok(())
    }

    /// The file to import, and what the instructor should know before doing so.
    pub fn filled(mut self, results: &Results) -> Result<(String, Vec<String>)> {
        let has = |mark| {
            self.rows[1..]
                .iter()
                .flatten()
                .any(|cell| cell.contains(mark) && number(cell).is_some())
        };
        let point = if has(',') || (self.delimiter == b';' && !has('.')) { "," } else { "." };
        let written = |points: f64| points.to_string().replace('.', point);
        let title = self.rows[0][self.grade_column].clone();
        let mut remarks = vec![match self.is_new_column {
            true => format!(
                "The grades are in a new column, \"{title}\". To fill another, name it with --column."
            ),
            false => format!("The grades are in the column \"{title}\"."),
        }];
        if let Some((row, column)) = self.maximum.filter(|_| self.is_new_column) {
            self.rows[row][column] = written(results.most);
        }
        let maximum = self.maximum.and_then(|(row, column)| number(&self.rows[row][column]));
        remarks.extend(maximum.filter(|it| *it != results.most).map(|maximum| {
            format!(
                "That column is out of {maximum}, and the rubric out of {}. Nothing was scaled.",
                results.most
            )
        }));

        let (mut absent, mut unscored, mut above, mut matched) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for row in self.rows[1..].iter_mut() {
            let id = id_in(&row[self.id_column]).to_owned();
            match results.students.iter().find(|it| it.id.trim_start_matches('0') == id) {
                _ if id.is_empty() => {}
                None => {
                    absent.push(format!("{} ({id})", row[usize::from(self.id_column == 0)].trim()))
                }
                Some(student) => {
                    matched.push(&student.id);
                    above.extend(
                        (maximum.is_some() && student.total > maximum).then(|| student.title()),
                    );
                    match student.total {
                        Some(total) => row[self.grade_column] = written(total),
                        None => unscored.push(student.title()),
                    }
                }
            }
        }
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

        let mut table = csv::WriterBuilder::new().delimiter(self.delimiter).from_writer(Vec::new());
        self.rows.iter().try_for_each(|row| table.write_record(row))?;
        let text = self.preamble + &String::from_utf8(table.into_inner()?)?;
        Ok((if self.has_crlf { text.replace('\n', "\r\n") } else { text }, remarks))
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
