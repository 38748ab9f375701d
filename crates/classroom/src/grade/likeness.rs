//! Which uploads are alike once the starter is taken away. It is evidence, and changes no grade.
//!
//! This only compares sets of lines. Renaming defeats it, which is what the export is for.

use std::collections::BTreeSet;

use anyhow::Result;
use course::{Course, Exercise, notes, sources::Sources};
use editions::Tree;

use super::{
    code::{self, Code},
    results::Student,
};
use crate::sheet::{cell, csv_of, file_stem};

/// The part of all their lines that two must share.
const NEARLY: f64 = 0.8;
/// Fewer lines, or runs of three words, than this say nothing.
const FEWEST: [usize; 2] = [3, 12];

type Parts = BTreeSet<String>;

pub struct Cluster<'a> {
    /// "code", or "answer to question 2".
    pub what: String,
    /// The size of the first member's.
    pub size: String,
    /// Each with its percentage in common with the first. `None` is the published one.
    pub members: Vec<(Option<&'a Student>, u32)>,
}

/// `theirs` has one student for each upload, with its code and its answers.
pub fn clusters<'a>(
    course: &Course,
    exercise: &Exercise,
    theirs: &[(&'a Student, &Code, &[String])],
) -> Result<Vec<Cluster<'a>>> {
    let starter: Parts =
        code::lines(&code::of(Sources::read(&course.starter(exercise))?)).into_iter().collect();
    let own_lines = |code: &Code| {
        let says_something =
            |line: &String| line.chars().filter(|it| it.is_alphanumeric()).count() > 3;
        code::lines(code)
            .into_iter()
            .filter(|line| says_something(line) && !starter.contains(line))
            .collect()
    };
    let mut all = Vec::new();
    // Every deal of a case is mended into the same program.
    if !exercise.is_case() {
        let ours = course
            .solution(exercise)
            .and_then(|it| Sources::read(&it))
            .map(|it| own_lines(&code::of(it)));
        let parts = theirs.iter().map(|(student, code, _)| (Some(*student), own_lines(code)));
        all.extend(gather(ours.ok().map(|it| (None, it)).into_iter().chain(parts), "code", 0));
    }
    for nth in [2, 3] {
        let phrases = |answers: &[String]| -> Parts {
            let words: Vec<String> = answers
                .get(nth - 1)
                .into_iter()
                .flat_map(|it| it.split_whitespace())
                .map(crate::sheet::plain)
                .collect();
            words.windows(3).map(|three| three.join(" ")).collect()
        };
        let ours = notes::ours(course, exercise).map(|it| (None, phrases(&it)));
        let parts = theirs.iter().map(|(student, _, answers)| (Some(*student), phrases(answers)));
        all.extend(gather(ours.into_iter().chain(parts), &format!("answer to question {nth}"), 1));
    }
    Ok(all)
}

/// Each joins the first cluster whose first member it is like.
fn gather<'a>(
    all: impl Iterator<Item = (Option<&'a Student>, Parts)>,
    what: &str,
    sort: usize,
) -> Vec<Cluster<'a>> {
    let mut clusters: Vec<(Parts, Cluster)> = Vec::new();
    for (student, parts) in all.filter(|(_, parts)| parts.len() >= FEWEST[sort]) {
        let shared = |first: &Parts| {
            first.intersection(&parts).count() as f64 / first.union(&parts).count() as f64
        };
        match clusters.iter_mut().find(|(first, _)| shared(first) >= NEARLY) {
            Some((first, cluster)) => {
                cluster.members.push((student, (shared(first) * 100.0) as u32))
            }
            None => {
                let size =
                    [format!("{} lines", parts.len()), format!("about {} words", parts.len() + 2)]
                        [sort]
                        .clone();
                clusters.push((
                    parts,
                    Cluster { what: what.to_owned(), size, members: vec![(student, 100)] },
                ));
            }
        }
    }
    clusters.into_iter().map(|(_, cluster)| cluster).filter(|it| it.members.len() > 1).collect()
}

/// JPlag takes a folder for each upload, and Dolos one file.
pub fn export(
    course: &Course,
    exercise: &Exercise,
    theirs: &[(&Student, &Code, &[String])],
) -> Result<Tree> {
    let (mut files, mut rows) =
        (Tree::default(), vec![["filename", "full_name", "id"].map(String::from).to_vec()]);
    let mut add = |jplag: String, dolos: &str, code: &Code| {
        let rust = || code.iter().filter(|(path, _)| path.ends_with(".rs"));
        rust().for_each(|(path, text)| files.set_text(format!("jplag/{jplag}/{path}"), text));
        files.set_text(
            format!("dolos/{dolos}.rs"),
            rust().map(|(_, text)| format!("{text}\n")).collect::<String>(),
        );
    };
    add("starter".into(), "starter", &code::of(Sources::read(&course.starter(exercise))?));
    let solution = course.solution(exercise).and_then(|it| Sources::read(&it)).ok().map(code::of);
    let ours = solution
        .iter()
        .map(|code| ("published_solution".to_owned(), "The published solution".to_owned(), code));
    let students = theirs.iter().map(|(student, code, _)| {
        (format!("id_{}", file_stem(student.author())), student.title(), *code)
    });
    for (stem, name, code) in ours.chain(students).filter(|(.., code)| !code.is_empty()) {
        add(format!("submissions/{stem}"), &stem, code);
        rows.push(vec![format!("{stem}.rs"), cell(&name), stem]);
    }
    files.set_text("dolos/info.csv", csv_of(rows)?);
    Ok(files)
}
