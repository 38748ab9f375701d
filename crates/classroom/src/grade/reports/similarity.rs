//! Finds submissions that are similar to each other or to the published solution, ignoring the
//! starter, the code that every student began with. The result is only shown to the instructor, and
//! changes no grade.
//!
//! It compares sets of lines, so renaming variables defeats it. For a closer look, [`export`] lays
//! the code out for the plagiarism detectors JPlag and Dolos.

use std::collections::BTreeSet;

use anyhow::Result;
use course::{Course, Exercise, notes, sources::Sources};
use editions::FileTree;

use crate::{
    grade::{
        results::StudentResult,
        uploads::{Code, code},
    },
    sheet::{csv_of, file_stem, safe_cell},
};

/// The fraction of their combined tokens that two submissions must share.
const MIN_SIMILARITY: f64 = 0.8;

/// What is compared: lines of code, or the sequences of three words in an answer.
type Tokens = BTreeSet<String>;

/// The part of an exercise that is compared.
#[derive(Clone, Copy)]
enum Subject {
    Code,
    /// The answer to the question with this number.
    Answer(usize),
}

/// What one student or group submitted for one exercise.
pub struct Submitted<'a> {
    pub student: &'a StudentResult,
    pub code: &'a Code,
    pub answers: &'a [String],
}

pub struct SimilarGroup<'a> {
    /// What was compared, such as "code" or "answer to question 2".
    pub what: String,
    /// The length of the first member's code or answer for display, such as "12 lines".
    pub size: String,
    /// Each member, with the percentage that it shares with the first. `None` is the published
    /// solution.
    pub members: Vec<(Option<&'a StudentResult>, u32)>,
}

/// The groups of similar code and of similar answers for one exercise.
pub fn similar_groups<'a>(
    course: &Course,
    exercise: &Exercise,
    submissions: &[Submitted<'a>],
) -> Result<Vec<SimilarGroup<'a>>> {
    let starter: Tokens =
        code::significant_lines(&course.starter_sources(exercise)?.code()).into_iter().collect();
    let own_lines = |code: &Code| {
        let is_substantial =
            |line: &String| line.chars().filter(|it| it.is_alphanumeric()).count() > 3;
        code::significant_lines(code)
            .into_iter()
            .filter(|line| is_substantial(line) && !starter.contains(line))
            .collect()
    };
    let mut all = Vec::new();
    // In a debugging exercise, every correct submission is the same program.
    if !exercise.is_case() {
        let published = solution_code(course, exercise)?.map(|code| (None, own_lines(&code)));
        let tokens = submissions.iter().map(|it| (Some(it.student), own_lines(it.code)));
        all.extend(group_similar(published.into_iter().chain(tokens), Subject::Code));
    }
    for nth in [2, 3] {
        let phrases = |answers: &[String]| -> Tokens {
            let words: Vec<String> = answers
                .get(nth - 1)
                .into_iter()
                .flat_map(|it| it.split_whitespace())
                .map(crate::sheet::normalise)
                .collect();
            words.windows(3).map(|three| three.join(" ")).collect()
        };
        let published = notes::solution_answers(course, exercise)?.map(|it| (None, phrases(&it)));
        let tokens = submissions.iter().map(|it| (Some(it.student), phrases(it.answers)));
        all.extend(group_similar(published.into_iter().chain(tokens), Subject::Answer(nth)));
    }
    Ok(all)
}

fn solution_code(course: &Course, exercise: &Exercise) -> Result<Option<Code>> {
    let read = || Ok(Sources::read(&course.solution(exercise)?)?.code());
    course.has_solution(exercise).then(read).transpose()
}

/// Puts each submission into the first group whose first member it is similar to.
fn group_similar<'a>(
    all: impl Iterator<Item = (Option<&'a StudentResult>, Tokens)>,
    subject: Subject,
) -> Vec<SimilarGroup<'a>> {
    // Submissions with fewer than `min_tokens` tokens are often the same by chance.
    let (what, min_tokens) = match subject {
        Subject::Code => ("code".to_owned(), 3),
        Subject::Answer(question) => (format!("answer to question {question}"), 12),
    };
    let mut groups: Vec<(Tokens, SimilarGroup)> = Vec::new();
    for (student, tokens) in all.filter(|(_, tokens)| tokens.len() >= min_tokens) {
        let shared = |first: &Tokens| {
            first.intersection(&tokens).count() as f64 / first.union(&tokens).count() as f64
        };
        match groups.iter_mut().find(|(first, _)| shared(first) >= MIN_SIMILARITY) {
            Some((first, group)) => group.members.push((student, (shared(first) * 100.0) as u32)),
            None => {
                let size = match subject {
                    Subject::Code => format!("{} lines", tokens.len()),
                    Subject::Answer(_) => format!("about {} words", tokens.len() + 2),
                };
                groups.push((
                    tokens,
                    SimilarGroup { what: what.to_owned(), size, members: vec![(student, 100)] },
                ));
            }
        }
    }
    groups.into_iter().map(|(_, group)| group).filter(|it| it.members.len() > 1).collect()
}

/// The submitted code, with a folder for each submission for JPlag, and a file for each for Dolos.
pub fn export(course: &Course, exercise: &Exercise, submissions: &[Submitted]) -> Result<FileTree> {
    let (mut files, mut rows) =
        (FileTree::default(), vec![["filename", "full_name", "id"].map(String::from).to_vec()]);
    let mut add = |jplag: String, dolos: &str, code: &Code| {
        let rust = || code.iter().filter(|(path, _)| path.ends_with(".rs"));
        rust().for_each(|(path, text)| files.set_text(format!("jplag/{jplag}/{path}"), text));
        files.set_text(
            format!("dolos/{dolos}.rs"),
            rust().map(|(_, text)| format!("{text}\n")).collect::<String>(),
        );
    };
    add("starter".into(), "starter", &course.starter_sources(exercise)?.code());
    let solution = solution_code(course, exercise)?;
    let published = solution
        .iter()
        .map(|code| ("published_solution".to_owned(), "The published solution".to_owned(), code));
    let students = submissions.iter().map(|Submitted { student, code, .. }| {
        (format!("id_{}", file_stem(student.author())), student.title(), *code)
    });
    for (stem, name, code) in published.chain(students).filter(|(.., code)| !code.is_empty()) {
        add(format!("submissions/{stem}"), &stem, code);
        rows.push(vec![format!("{stem}.rs"), safe_cell(&name), stem]);
    }
    files.set_text("dolos/info.csv", csv_of(rows)?);
    Ok(files)
}
