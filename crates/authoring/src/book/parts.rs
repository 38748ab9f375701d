//! Generates the fragments of the book's pages that come from the course's own files, so that they
//! cannot go out of date. A page asks for one with `<!-- cmdrun --strict workbook dev part … -->`.
//!
//! A trace is the record of one check of a program, and is divided into titled scenes. A starter is
//! the code that a learner begins with, and a variant is a patch to a solution.

use anyhow::{Context, Result};
use clap::Subcommand;
use course::{
    Course, Exercise, report,
    sources::{Expect, Sources, Variant},
};
use host::files::read;
use trace::{Details, Trace, html, svg::Layout};

use super::map;

#[derive(Subcommand)]
pub enum Part {
    /// A chapter's prerequisites, its topology, its minutes and its crate
    Facts { exercise: String },
    /// One scene of a recorded trace, such as `09-starter`, as a picture
    Timeline {
        recording: String,
        /// The words that the scene's title begins with
        #[arg(required = true)]
        scene: Vec<String>,
    },
    /// The same scene of two recorded traces, side by side
    Pair {
        left: String,
        right: String,
        #[arg(required = true)]
        scene: Vec<String>,
    },
    /// The findings and measurements of a recorded trace, as the terminal shows them
    Outcome { recording: String },
    /// The whole verdict of a recorded trace, as the terminal shows it
    Verdict { recording: String },
    /// The questions of an exercise's notes
    Questions { exercise: String },
    /// A variant as a diff, with the verdict that it gets
    Variant { exercise: String, name: String },
    /// The chapters and their prerequisites, as a picture
    Map,
    /// The chapters and hours of each part
    Hours,
    /// The source of every starter
    Starters,
}

/// The width of a code block in the book, in characters.
const WIDTH: usize = 84;

pub fn render(course: &Course, part: &Part) -> Result<String> {
    let open = |name: &str| Trace::open(&course.root.join(format!("src/recorded/{name}.jsonl")));
    Ok(match part {
        Part::Facts { exercise } => facts(course.exercise(exercise)?),
        Part::Timeline { recording, scene } => timeline(&open(recording)?, scene, Layout::FULL)?,
        Part::Pair { left, right, scene } => {
            let half = |name| timeline(&open(name)?, scene, Layout::HALF);
            format!("<div class=\"pair\">\n{}{}</div>\n", half(left)?, half(right)?)
        }
        Part::Outcome { recording } => {
            let trace = open(recording)?;
            let observations = trace.measurements().map(|text| report::paragraph(text, WIDTH));
            let findings = trace.findings().map(|finding| report::finding(finding, WIDTH));
            terminal_block(&observations.chain(findings).collect::<String>())
        }
        Part::Verdict { recording } => terminal_block(&report::verdict(&open(recording)?, WIDTH)),
        Part::Questions { exercise } => questions(course, course.exercise(exercise)?)?,
        Part::Variant { exercise, name } => variant(course, course.exercise(exercise)?, name)?,
        Part::Map => map::picture(course),
        Part::Hours => map::parts(course),
        Part::Starters => {
            course.exercises.iter().map(|it| starter(course, it)).collect::<Result<_>>()?
        }
    })
}

fn block(language: &str, text: &str) -> String {
    let lines = text.trim_end().lines().filter(|line| !line.contains("// ANCHOR"));
    format!("````{language}\n{}\n````\n", lines.collect::<Vec<_>>().join("\n"))
}

fn terminal_block(styled: &str) -> String {
    block("text", &anstream::adapter::strip_str(styled).to_string())
}

fn facts(exercise: &Exercise) -> String {
    let link = |name: &String| {
        let words = match name.split_once('-') {
            Some(("lesson", rest)) => format!("the lesson on {}", rest.replace('-', " ")),
            Some((number, rest)) if number.parse::<u32>().is_ok() => {
                format!("{} ({})", number.trim_start_matches('0'), rest.replace('-', " "))
            }
            _ => name.replace('-', " "),
        };
        format!("[{words}]({name}.md)")
    };
    let config = &exercise.config;
    format!(
        "<div class=\"facts\">\n\n\
         - **Rests on** {}\n- **Topology** {}\n- **Time** {} minutes\n- **Crate** [`{}`](starters.md#{})\n\n\
         </div>\n",
        config.prerequisites.iter().map(link).collect::<Vec<_>>().join(", "),
        config.topology,
        config.minutes,
        exercise.path(),
        exercise.name,
    )
}

fn timeline(trace: &Trace, words: &[String], layout: Layout) -> Result<String> {
    let title = &words.join(" ");
    let scenes = trace::scenes(&trace.events);
    let scene = scenes.iter().find(|scene| scene.title.starts_with(title)).with_context(|| {
        let titles: Vec<&str> = scenes.iter().map(|scene| scene.title.as_str()).collect();
        format!("no scene begins with {title:?}. There are {titles:?}")
    })?;
    let caption = format!("{} ({})", scene.title, trace.header.probe);
    Ok(html::figure(scene, &caption, layout, &Details::of(&trace.events)).into_string() + "\n")
}

/// The questions in an exercise's `notes.md`, where each is a heading, and the first has choices to
/// tick.
fn questions(course: &Course, exercise: &Exercise) -> Result<String> {
    let mut out = String::new();
    for line in read(&course.starter(exercise).join("notes.md"))?.lines() {
        if let Some(question) = line.strip_prefix("## ") {
            out += &format!("\n{question}\n");
        } else if let Some(choice) = line.strip_prefix("- [ ] ") {
            out += &format!("   - {choice}\n");
        }
    }
    Ok(format!("Answer these in `{}/notes.md`.\n{out}", exercise.path()))
}

fn variant(course: &Course, exercise: &Exercise, name: &str) -> Result<String> {
    let variants = Variant::all(&course.solution(exercise)?)?;
    let variant =
        variants.iter().find(|it| it.name == name).with_context(|| format!("no variant {name}"))?;
    let hunks = variant.diffs.iter().flat_map(|(_, diff)| diff.lines().skip(3));
    let lines: Vec<&str> =
        hunks.map(|line| if line.starts_with("@@") { " …" } else { line }).collect();
    let verdict = match &variant.expect {
        Expect::Pass => "This passes.".to_owned(),
        finding => format!("The checker reports `{finding}`."),
    };
    Ok(format!("**{}** {verdict}\n\n{}", variant.description, block("diff", &lines.join("\n"))))
}

fn starter(course: &Course, exercise: &Exercise) -> Result<String> {
    let (name, title) = (&exercise.name, &exercise.config.title);
    let mut out = format!("## {} {{#{name}}}\n\nFor [{title}]({name}.md).\n\n", exercise.path());
    for (path, text) in Sources::read(&course.starter(exercise))?.0.iter().rev() {
        let code = block(if path.ends_with(".rs") { "rust,ignore" } else { "toml" }, text);
        out +=
            &format!("<details><summary><code>{path}</code></summary>\n\n{code}\n</details>\n\n");
    }
    Ok(out)
}
