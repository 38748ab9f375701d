//! A student's sources, as text to compare.

use std::collections::BTreeMap;

use anyhow::Result;
use course::{
    Course, Exercise,
    deals::{Pool, seed_of},
    sources::{Sources, sha256},
};

/// By path, such as `src/main.rs`.
pub type Code = BTreeMap<String, String>;

pub fn of(Sources(mut files): Sources) -> Code {
    files.remove("Cargo.toml");
    files
}

/// `results.json` holds these, so the way that it is worked out must not change.
pub fn digest(code: &Code) -> String {
    sha256(format!("{code:?}").as_bytes())[..16].to_owned()
}

/// Without comments, blank lines and spaces.
pub fn lines(code: &Code) -> Vec<String> {
    let bare = |line: &str| {
        line.split("//").next().unwrap_or_default().split_whitespace().collect::<String>()
    };
    code.values().flat_map(|text| text.lines()).map(bare).filter(|line| !line.is_empty()).collect()
}

/// The files that no `mod` and no `include` can have reached.
pub fn never_compiled(code: &Code) -> Vec<&String> {
    let is_named = |path: &&String| {
        let mut parts = path.trim_end_matches("/mod.rs").rsplit('/');
        let name = parts.next().unwrap_or_default();
        let ways = [format!("mod {};", name.trim_end_matches(".rs")), format!("{name}\"")];
        let mut rust = code.iter().filter(|(other, _)| other.ends_with(".rs"));
        *path == "src/main.rs" || rust.any(|(_, text)| ways.iter().any(|way| text.contains(way)))
    };
    code.keys().filter(|path| !is_named(path)).collect()
}

/// What the student began from. For a case that is the deal of their `report`, with its bugs in words.
pub fn start(
    course: &Course,
    exercise: &Exercise,
    report: Option<&String>,
) -> Result<(Code, Option<String>)> {
    let Ok(pool) = Pool::of(course, exercise) else {
        return Ok((of(Sources::read(&course.starter(exercise))?), None));
    };
    let seed = report.and_then(|it| seed_of(it));
    let deal = pool.deal(seed.unwrap_or(course::deals::SHIPPED))?;
    let which = seed
        .map_or("No report was handed in, so this is the deal that ships".into(), |it| {
            format!("This is deal {it}")
        });
    let [first, second] = deal.bugs.map(|bug| &bug.description);
    Ok((of(deal.sources), Some(format!("{which}. First: {first} Second: {second}"))))
}
