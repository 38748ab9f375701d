//! Finds the late submissions in a grading worksheet, whatever its language. That is the CSV
//! export of an assignment from Moodle, a learning management system.
//!
//! Moodle translates every title and word, but keeps the layout. The status column comes before the
//! grade, with only dates, the group and the marker (the teacher who grades) between them. The
//! parts of a status are joined by " - ". After the first part, only two can have numbers: how late
//! the work was, and the date of an extension. See `col_status` in
//! <https://github.com/moodle/moodle/blob/main/public/mod/assign/gradingtable.php>.

use crate::{roster::Timing, sheet::Sheet};

/// The indexes of the columns that matter.
pub struct Layout {
    status: Option<usize>,
    /// Other columns that could be the status.
    other_candidates: Vec<usize>,
    /// The time of the submission, which is `-` if there is none.
    submitted: Option<usize>,
}

fn has_a_year(text: &str) -> bool {
    text.split(|it: char| !it.is_numeric()).any(|digits| digits.chars().count() == 4)
}

fn says_late(status: &str) -> bool {
    status.split(" - ").skip(1).any(|part| part.contains(char::is_numeric) && !has_a_year(part))
}

impl Layout {
    /// `grade` and `group` are the indexes of those two columns.
    pub fn of(sheet: &Sheet, grade: usize, group: Option<usize>) -> Self {
        let cells = |column: usize| sheet.rows[1..].iter().map(move |row| row[column].trim());
        let is_date = |cell: &str| has_a_year(cell) && !cell.contains(" - ");
        let is_status = |column: &usize| {
            Some(*column) != group
                && cells(*column).all(|it| !it.is_empty() && !is_date(it) && !it.contains('@'))
        };
        let titled = sheet.column(&["Status"]);
        let mut other_candidates: Vec<usize> =
            (1..grade).filter(|column| titled.is_none() && is_status(column)).collect();
        // Column 1 holds the names, unless marking is anonymous.
        let is_names = |column: &usize| *column == 1 && !cells(1).any(says_late);
        let status = titled.or(other_candidates.pop().filter(|column| !is_names(column)));

        // Of the columns of times after the grade, one is always the time of the grade. If there
        // are two, the first is the time of the submission.
        let is_times = |column: &usize| cells(*column).all(|cell| cell == "-" || has_a_year(cell));
        let times: Vec<usize> = (grade + 1..sheet.rows[0].len()).filter(is_times).collect();
        Self { status, other_candidates, submitted: (times.len() > 1).then(|| times[0]) }
    }

    /// The numbers in the time of the submission, which do not depend on the language of its words.
    /// Nothing else in a row identifies a submission: the status changes with grading and with
    /// time.
    pub fn submitted(&self, row: &[String]) -> String {
        let time = self.submitted.map_or("", |column| &row[column]);
        let numbers = time.split(|it: char| !it.is_numeric()).filter(|it| !it.is_empty());
        numbers.collect::<Vec<_>>().join(" ")
    }

    pub fn timing(&self, row: &[String]) -> Timing {
        let Some(status) = self.status.map(|column| row[column].trim()) else {
            return Timing::NotStated;
        };
        let has_no_time = self.submitted.is_some_and(|column| row[column].trim() == "-");
        match () {
            // If the student had submitted nothing when the worksheet was exported, the status says
            // how long the work is overdue. Anything submitted since then is late.
            () if says_late(status) => Timing::Late,
            () if self.other_candidates.iter().any(|column| says_late(&row[*column])) => {
                Timing::Unclear
            }
            () if has_no_time || status.starts_with("No submission") => Timing::NoSubmission,
            () => Timing::OnTime,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timings(text: &str, grade: usize, group: Option<usize>) -> Vec<Timing> {
        let sheet = Sheet::read(text.as_bytes()).unwrap();
        let layout = Layout::of(&sheet, grade, group);
        sheet.rows[1..].iter().map(|row| layout.timing(row)).collect()
    }

    #[test]
    fn lateness_is_read_in_any_language() {
        for [title, submitted, late, extension, none] in [
            [
                "Status",
                "Submitted for grading",
                "2 days 3 hours late",
                "Extension granted until: 3 July 2026",
                "No submission",
            ],
            [
                "Status",
                "Zur Bewertung abgegeben",
                "2 Tage 3 Stunden später",
                "Verlängerung bis: 3. Juli 2026",
                "Keine Abgabe",
            ],
            [
                "Statut",
                "Remis pour évaluation",
                "en retard de 5 min 2 s",
                "Prolongation : 3 juillet 2026",
                "Pas de travail",
            ],
            ["状态", "已提交", "2 天之后", "延期至 2026年07月3日", "没有作业"],
        ] {
            let text = format!(
                "ID,N,E,{title},G,B,M,S,T\n\
                 P1,A,a@example.com,{submitted} -  - ,Lab - Team 1,,10,1.7.2026 10:00,-\n\
                 P2,B,b@example.com,{submitted} - {late} -  - ,Lab - Team 2,,10,4.7.2026 10:00,-\n\
                 P3,C,c@example.com,{submitted} - {extension} 10:00,Lab - Team 3,,10,2.7.2026 10:00,-\n\
                 P4,D,d@example.com,{none},Lab - Team 4,,10,-,-\n"
            );
            let expected = [Timing::OnTime, Timing::Late, Timing::OnTime, Timing::NoSubmission];
            assert_eq!(timings(&text, 5, Some(4)), expected, "{submitted}");
        }
    }

    #[test]
    fn a_status_that_is_missing_or_ambiguous_is_not_taken_for_on_time() {
        assert_eq!(timings("ID,Nom,Note,Max\nP1,A,,10", 2, None), [Timing::NotStated]);
        let with_a_marker = "ID,Nom,Statut,Évaluateur,Note\nP1,A,Remis - en retard de 2 jours,Z,";
        assert_eq!(timings(with_a_marker, 4, None), [Timing::Unclear]);
    }
}
