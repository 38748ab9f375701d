//! Reads a grade book that the instructor has exported as CSV from Canvas or Moodle, two learning
//! management systems: which system it is from, its students, and the column that the grades go
//! into.

use anyhow::{Context, Result, bail, ensure};

use super::worksheet::Layout;
use crate::{
    roster::Person,
    sheet::{Sheet, id_in, normalise},
};

/// The name of the course, which is the title of the Canvas column unless `--column` gives another.
const DEFAULT_TITLE: &str = "Cache and Effect";

#[derive(Clone)]
pub struct Gradebook {
    pub sheet: Sheet,
    pub is_moodle: bool,
    pub id_column: usize,
    pub grade_column: usize,
    /// The row and column of the cell with the assignment's maximum points.
    pub maximum: Option<(usize, usize)>,
    /// Whether the column for the grades was added, and is not in the export.
    pub is_new_column: bool,
}

pub fn parse_number(cell: &str) -> Option<f64> {
    cell.trim().replace(',', ".").parse().ok().filter(|parse_number: &f64| parse_number.is_finite())
}

/// The `Lab 1` in a Canvas column title such as `Lab 1 (4711)`. `None` if the title has no id.
fn assignment_name(title: &str) -> Option<&str> {
    let (name, id) = title.trim().strip_suffix(')')?.rsplit_once('(')?;
    id.parse::<u64>().is_ok().then_some(name)
}

/// The title without Canvas's id.
pub fn title_without_id(title: &str) -> &str {
    assignment_name(title).unwrap_or(title).trim()
}

/// The `(4711)` in a Canvas column title such as `Lab 1 (4711)`.
fn assignment_id(title: &str) -> Option<&str> {
    Some(&title.trim()[assignment_name(title)?.len()..])
}

impl Gradebook {
    pub fn read(bytes: &[u8], column: Option<&str>) -> Result<Self> {
        let sheet = Sheet::read(bytes)?;
        let mut book = Self {
            sheet,
            is_moodle: false,
            id_column: 0,
            grade_column: 0,
            maximum: None,
            is_new_column: false,
        };
        let is_participant =
            |row: &Vec<String>| parse_number(&row[0]).is_none() && !id_in(&row[0]).is_empty();
        // In some languages Moodle's first column is called ID, like Canvas's id column. But
        // Canvas's first column is always the name.
        match (book.column("Identifier"), book.column("ID")) {
            (Some(id_column), _) => book.find_in_moodle(id_column, column)?,
            (_, None | Some(0)) if book.sheet.rows[1..].iter().all(is_participant) => {
                book.find_in_moodle(0, column)?
            }
            (_, Some(id_column)) => book.find_in_canvas(id_column, column)?,
            _ => bail!(
                "its first row has neither Canvas's column ID, nor the Identifier of Moodle's grading worksheet"
            ),
        }
        Ok(book)
    }

    fn column(&self, title: &str) -> Option<usize> {
        self.sheet.rows[0].iter().position(|cell| {
            [cell.as_str()]
                .into_iter()
                .chain(assignment_name(cell))
                .any(|it| normalise(it) == normalise(title))
        })
    }

    /// Finds a column by its exact title, or else by the Canvas id in `title`, or else by its
    /// letters and digits.
    fn find_assignment(&self, title: &str) -> Result<Option<usize>> {
        let names = |cell: &str| {
            [Some(cell), assignment_name(cell)].map(|it| it.map(|it| it.trim().to_owned()))
        };
        let tests: [&dyn Fn(&str) -> bool; 3] = [
            &|cell| names(cell).iter().flatten().any(|it| it == title.trim()),
            &|cell| assignment_id(title).is_some() && assignment_id(cell) == assignment_id(title),
            &|cell| names(cell).iter().flatten().any(|it| normalise(it) == normalise(title)),
        ];
        let titles = &self.sheet.rows[0];
        for fits in tests {
            let found: Vec<usize> =
                (0..titles.len()).filter(|index| fits(&titles[*index])).collect();
            let shown: Vec<&str> = found.iter().map(|index| titles[*index].as_str()).collect();
            ensure!(
                found.len() < 2,
                "say with --column which of these is meant: {}",
                shown.join(", ")
            );
            if let [only] = found[..] {
                return Ok(Some(only));
            }
        }
        Ok(None)
    }

    fn find_in_canvas(&mut self, id_column: usize, wanted: Option<&str>) -> Result<()> {
        let is_student = |row: &&Vec<String>| !id_in(&row[id_column]).is_empty();
        let assignments: Vec<usize> = (0..self.sheet.rows[0].len())
            .filter(|index| assignment_name(&self.sheet.rows[0][*index]).is_some())
            .collect();
        let is_empty = |index: &usize| {
            self.sheet.rows[1..].iter().filter(is_student).all(|row| row[*index].trim().is_empty())
        };
        // Without `--column`, take an assignment with another title only if it is the only one and
        // is empty. Any other may hold grades for other work.
        let only_empty_column = assignments
            .first()
            .copied()
            .filter(|index| wanted.is_none() && assignments.len() == 1 && is_empty(index));
        let title = wanted.unwrap_or(DEFAULT_TITLE);
        let found = self.find_assignment(title)?.or(only_empty_column);
        ensure!(
            wanted.is_some() || found.as_ref().is_none_or(is_empty),
            "its column \"{title}\" has grades already. Name that or another with --column (COLUMN=TITLE)"
        );
        (self.id_column, self.grade_column) =
            (id_column, found.unwrap_or(self.sheet.rows[0].len()));
        if found.is_none() {
            self.is_new_column = true;
            self.sheet.rows.iter_mut().for_each(|row| row.push(String::new()));
            self.sheet.rows[0][self.grade_column] = title.to_owned();
        }
        let possible = self
            .sheet
            .rows
            .iter()
            .position(|row| row.iter().any(|cell| normalise(cell) == "pointspossible"));
        self.maximum = possible.map(|row| (row, self.grade_column));
        Ok(())
    }

    /// Finds the columns of a Moodle export. If the titles are not in English, the maximum is the
    /// last column with the same number in every row, and the grade is the column before it.
    fn find_in_moodle(&mut self, id_column: usize, wanted: Option<&str>) -> Result<()> {
        let is_constant = |index: &usize| {
            let first = parse_number(&self.sheet.rows[1][*index]).filter(|first| *first > 0.0);
            first.is_some()
                && self.sheet.rows[1..].iter().all(|row| parse_number(&row[*index]) == first)
        };
        let maximum =
            self.column("Maximum Grade").or((2..self.sheet.rows[0].len()).rfind(is_constant));
        let found = match wanted {
            Some(title) => self.column(title),
            None => self.column("Grade").or(maximum.and_then(|index| index.checked_sub(1))),
        };
        let titles = self.sheet.rows[0].join(", ");
        self.grade_column = found
            .with_context(|| format!("say with --column which of these is the grade: {titles}"))?;
        (self.is_moodle, self.id_column, self.maximum) =
            (true, id_column, maximum.map(|column| (1, column)));
        Ok(())
    }

    pub fn maximum(&self) -> Option<f64> {
        self.maximum.and_then(|(row, column)| parse_number(&self.sheet.rows[row][column]))
    }

    /// The students. If the titles are not in English, Moodle's column of groups is recognised by
    /// containing one of the names in `uploads`.
    pub fn people(&self, uploads: &[&str]) -> Vec<Person> {
        let (rows, names) = (&self.sheet.rows[1..], usize::from(self.id_column == 0));
        let names_an_upload = |index: &usize| {
            rows.iter().any(|row| uploads.iter().any(|it| normalise(it) == normalise(&row[*index])))
        };
        let groups = self
            .column("Group")
            .or((2..self.grade_column).find(names_an_upload))
            .filter(|_| self.is_moodle);
        let layout = self.is_moodle.then(|| Layout::of(&self.sheet, self.grade_column, groups));
        let person = |row: &Vec<String>| Person {
            id: id_in(&row[self.id_column]).to_owned(),
            name: row[names].trim().to_owned(),
            group: groups.map(|index| row[index].trim().to_owned()).unwrap_or_default(),
            timing: layout.as_ref().map(|it| it.timing(row)).unwrap_or_default(),
            submitted: layout.as_ref().map(|it| it.submitted(row)).unwrap_or_default(),
            ..Person::default()
        };
        rows.iter().map(person).filter(|person| !person.id.is_empty()).collect()
    }

    /// The title of the column for the grades.
    pub fn title(&self) -> &str {
        &self.sheet.rows[0][self.grade_column]
    }

    /// A key for the grade column that stays the same when the column is renamed or translated.
    pub fn column_key(&self) -> String {
        let id = assignment_id(self.title()).filter(|_| !self.is_moodle);
        id.map_or_else(|| self.column_name_key(), |id| format!("canvas {id}"))
    }

    /// The grade column's key until Canvas gives the column an id.
    pub fn column_name_key(&self) -> String {
        match self.is_moodle {
            true => "moodle".into(),
            false => format!("canvas {}", normalise(title_without_id(self.title()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_that_fits_two_assignments_is_refused() {
        let export = b"Student,ID,Lab 1.1 (7),Lab 11 (8)\nOne,1001,,\n";
        let title = |wanted| Gradebook::read(export, Some(wanted)).map(|it| it.title().to_owned());
        assert_eq!(title("Lab 11").unwrap(), "Lab 11 (8)");
        assert!(title("lab11").unwrap_err().to_string().contains("Lab 1.1 (7), Lab 11 (8)"));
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
