//! `marks.toml`: the instructor's marks for written answers. We only ever add to its end.

use std::{collections::BTreeMap, fs::OpenOptions, io::Write, path::Path};

use anyhow::{Context, Result};
use course::sources::sha256;

use super::{
    history::Ties,
    results::{Column, Results, Written},
};
use crate::settings::{Entry, File};

const TEMPLATE: &str = r#"# Marks for written answers. `make mark` adds to this file, and so can you. Then grade again.
# Of two marks for one answer, the later counts.
format = 1

# [[mark]]
# student = "ID"     # as in the first column of grades.csv, or a group's name
# question = "9.2"   # question 2 of exercise 9
# points = 1.5       # at most the rubric's `written`
# comment = "This is shown on the student's page."
# answer = "…"       # from `make mark`. With it or without, a changed answer is marked again.
"#;

struct Line {
    student: String,
    question: (u32, usize),
    answer: Option<String>,
    mark: Written,
}

pub struct Marks(Vec<Line>);

/// Spacing is no change.
fn digest(answer: &str) -> String {
    sha256(answer.split_whitespace().collect::<Vec<_>>().join(" ").as_bytes())[..8].to_owned()
}

/// Reads `9.2`, for an exercise of `columns`.
pub fn question<'a>(words: &str, columns: &'a [Column]) -> Option<(&'a Column, usize)> {
    let (exercise, nth) = words.split_once(['.', ',', ':', '-', ' '])?;
    let column = columns.iter().find(|it| exercise.parse() == Ok(it.exercise))?;
    Some((column, nth.trim().parse().ok().filter(|nth| (2..=3).contains(nth))?))
}

impl Marks {
    pub fn open(path: &Path, columns: &[Column], is_known: impl Fn(&str) -> bool) -> Result<Self> {
        if !path.exists() {
            host::files::replace(path, TEMPLATE)?;
        }
        Self::read(&File::open(path)?, columns, is_known)
    }

    fn read(file: &File, columns: &[Column], is_known: impl Fn(&str) -> bool) -> Result<Self> {
        let mut lines = Vec::new();
        file.each(|top| {
            if !["mark", "marks"].contains(&top.word().as_str()) {
                return Err(top.unknown("only tables that begin [[mark]]"));
            }
            top.list()
                .into_iter()
                .try_for_each(|mark| line(mark, columns, &is_known).map(|it| lines.push(it)))
        })?;
        Ok(Self(lines))
    }

    /// Ties each mark that was typed without an `answer` to the answer that the instructor had
    /// before them, which is the one in `seen`. `ties` has those of earlier gradings.
    pub fn tie_to_answers(&mut self, seen: Option<&Results>, ties: &mut Ties) {
        let mut typed: BTreeMap<String, Vec<&mut Line>> = BTreeMap::new();
        for line in self.0.iter_mut().filter(|line| line.answer.is_none()) {
            let ((exercise, nth), Written { points, comment }) = (line.question, &line.mark);
            let key = format!("{} {exercise}.{nth} {points} {comment}", line.student);
            typed.entry(key).or_default().push(line);
        }
        let in_results = |line: &Line| {
            let ((exercise, nth), mut students) = (line.question, seen?.students.iter());
            let student =
                students.find(|it| [&it.id, &it.group, &it.upload].contains(&&line.student))?;
            let mark = student.exercises.iter().find(|it| it.exercise == exercise)?;
            Some(digest(mark.answers.get(nth - 1)?))
        };
        let mut earlier = std::mem::take(ties);
        for (key, lines) in typed {
            // Of identical marks, a new one is the last, and a deleted one is the oldest.
            let known = earlier.remove(&key).unwrap_or_default();
            let deleted = known.len().saturating_sub(lines.len());
            let mut known = known.into_iter().skip(deleted);
            let answers = lines.into_iter().filter_map(|line| {
                line.answer = known.next().or_else(|| in_results(line));
                line.answer.clone()
            });
            ties.insert(key, answers.collect());
        }
    }

    /// `names` are all that its author may be called.
    pub fn of(&self, names: &[&str], question: (u32, usize), answer: &str) -> Option<Written> {
        let is_for_it = |line: &&Line| {
            line.question == question
                && names.contains(&line.student.as_str())
                && line.answer.as_ref().is_none_or(|it| *it == digest(answer))
        };
        self.0.iter().rfind(is_for_it).map(|line| line.mark.clone())
    }

    pub fn add(
        path: &Path,
        author: &str,
        (exercise, nth): (u32, usize),
        answer: &str,
        mark: &Written,
    ) -> Result<()> {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let (student, comment, points, answer) =
            (quoted(author), quoted(&mark.comment), mark.points, digest(answer));
        let text = format!(
            "\n[[mark]]\nstudent = {student}\nquestion = \"{exercise}.{nth}\"\npoints = {points}\ncomment = {comment}\nanswer = \"{answer}\"\n"
        );
        // An editor may have saved it in another encoding than that of what is added.
        let bytes = std::fs::read(path)?;
        if str::from_utf8(&bytes).is_err() {
            host::files::replace_durably(path, host::files::decode(&bytes))?;
        }
        let added = OpenOptions::new()
            .append(true)
            .open(path)
            .and_then(|mut file| file.write_all(text.as_bytes()));
        added.with_context(|| format!("cannot write {}", path.display()))
    }
}

fn line(table: Entry, columns: &[Column], is_known: impl Fn(&str) -> bool) -> Result<Line> {
    let keys = ["student", "question", "points", "comment", "answer"];
    let entries = table.table()?;
    if let Some(other) = entries.iter().find(|entry| !keys.contains(&entry.word().as_str())) {
        return Err(other.unknown(&keys.join(", ")));
    }
    let [student, asked, points, comment, answer] =
        keys.map(|key| entries.iter().find(|it| it.word() == key));
    let (Some(student), Some(asked), Some(points)) = (student, asked, points) else {
        return Err(table.wrong("a mark needs a student, a question and points"));
    };
    if !is_known(student.words()?) {
        return Err(student.wrong("no submission has this id"));
    }
    let unknown =
        || asked.wrong("give an exercise of the rubric and question 2 or 3, as in \"9.2\"");
    let (column, nth) = question(asked.words()?, columns).ok_or_else(unknown)?;
    let comment = comment.map(Entry::text).transpose()?.unwrap_or_default().to_owned();
    Ok(Line {
        student: student.words()?.to_owned(),
        question: (column.exercise, nth),
        answer: answer.map(Entry::words).transpose()?.map(str::to_owned),
        mark: Written { points: points.number_up_to(column.written[nth - 2])?, comment },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("../../../workbook/tests/fixtures/marks-1.toml");

    fn read(text: &str) -> Result<Marks> {
        let (name, title, seeds) = Default::default();
        let column = Column { exercise: 9, name, title, most: 4.0, seeds, written: [1.0, 2.0] };
        Marks::read(&File::new("m".into(), text.into()), &[column], |id| id != "7")
    }

    #[test]
    fn format_1_marks_open_whole_and_hold_while_the_answer_does() {
        for text in [
            FORMAT_1.to_owned(),
            FORMAT_1
                .replace("\"1001\"", "1001")
                .replace("\"9.2\"", "9.2")
                .replace("0.5", "\"0,5\""),
        ] {
            let marks = read(&text).unwrap();
            let of = |name, nth, answer| {
                marks.of(&[name], (9, nth), answer).map(|it| (it.points, it.comment))
            };
            assert_eq!(of("1001", 2, " Because.\n"), Some((0.5, "Which <b>list</b>?".into())));
            assert_eq!(of("1001", 2, "Changed."), None);
            assert_eq!(of("Red team", 3, "Anything."), Some((2.0, String::new())));
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (old, new, words) in [
            ("1001", "7", "line 4: no submission"),
            ("9.2", "9.1", "line 5: give an exercise"),
            ("0.5", "1.5", "line 6: `points` should be from 0 to 1"),
        ] {
            let said = read(&FORMAT_1.replace(old, new)).err().unwrap().to_string();
            assert!(said.contains(words), "{said}");
        }
    }
}
