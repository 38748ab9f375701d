//! The verdict, for people and for programs.

use std::{collections::HashSet, path::Path};

use host::shell_quote;
use serde::Serialize;
use trace::{
    Event, EventKind, Finding, RequirementResult, Scene, Trace, Verdict, Warning,
    terminal::{self, BOLD, DIM, GREEN, RED, YELLOW},
    text::{clip, count, printable},
};

/// The most lines of a compiler's or a probe's output to show.
const OUTPUT_SHOWN: usize = 60;

/// The most titles of scenes that a pass lists.
const SCENES_SHOWN: usize = 5;
/// The most warnings of the compiler's to show.
const WARNINGS_SHOWN: usize = 3;

/// The columns to fill: the terminal's, up to a width that is still easy to read.
pub fn width() -> usize {
    let columns = rustix::termios::tcgetwinsize(std::io::stdout()).map_or(0, |size| size.ws_col);
    let asked = || std::env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
    let columns = if columns == 0 { asked().unwrap_or(0) } else { columns };
    if columns == 0 { 100 } else { usize::from(columns).clamp(40, 110) }
}

/// `text` wrapped and indented, with a line end.
pub fn paragraph(text: &str, width: usize) -> String {
    let options =
        textwrap::Options::new(width.min(90)).initial_indent("  ").subsequent_indent("  ");
    // Names have hyphens in them, and should stay in one piece.
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation).break_words(false);
    textwrap::fill(&printable(text), options) + "\n"
}

/// The first line of a report, and an empty one.
pub fn heading(verdict: Verdict, title: &str, after: &str) -> String {
    let style = match verdict {
        Verdict::Pass => GREEN,
        Verdict::Fail => RED,
        Verdict::Inconclusive => YELLOW,
    };
    format!("{style}{}{style:#}  {BOLD}{}{BOLD:#}{after}\n\n", verdict.word(), printable(title))
}

/// What happened, in order, and then where to look.
pub fn verdict(trace: &Trace, width: usize) -> String {
    let tell = |it: &Finding| {
        let heading = trial_of(trace, it)
            .map(|it| format!("  {DIM}And in another trial: {}{DIM:#}\n", printable(it)));
        heading.unwrap_or_default() + &finding(it, width)
    };
    let findings: String = findings(trace).map(tell).collect();
    headline(trace) + &story(trace, width) + &findings + &promises(trace)
}

/// The promise whose trial met `finding`, unless that is the trial whose timeline is shown.
fn trial_of<'a>(trace: &'a Trace, finding: &Finding) -> Option<&'a str> {
    let promise_after = |found: &Finding| {
        let is_before = |event: &&Event| !matches!(&event.kind, EventKind::Finding(it) if std::ptr::eq(it, found));
        trace.events.iter().skip_while(is_before).find_map(|event| match &event.kind {
            EventKind::RequirementResult(promise) => Some(promise.text.as_str()),
            _ => None,
        })
    };
    promise_after(finding).filter(|it| Some(*it) != trace.findings().next().and_then(promise_after))
}

pub fn headline(trace: &Trace) -> String {
    let header = &trace.header;
    let time = header.ran().then(|| format!("   {:.1} s, seed {}", header.seconds, header.seed));
    let title = format!("{}  {}", header.exercise, header.title);
    heading(header.verdict, title.trim_start_matches("0  "), &time.unwrap_or_default())
}

/// One mistake can break several promises, and is worth telling once.
pub fn findings(trace: &Trace) -> impl Iterator<Item = &Finding> {
    let mut told = HashSet::new();
    trace.findings().filter(move |found| told.insert(&found.code))
}

/// The timeline of what went wrong, or else what was tried. Then the measurements and the warnings.
pub fn story(trace: &Trace, width: usize) -> String {
    let scenes = if trace.header.ran() { trace::scenes(&trace.events) } else { Vec::new() };
    let mut out = match scenes.iter().find(|scene| scene.first_flagged_line().is_some()) {
        Some(flagged) => terminal::scene(flagged, width) + "\n",
        // The list of promises says enough.
        None if scenes.is_empty() || trace.requirement_results().next().is_some() => String::new(),
        None => tried(trace, &scenes, width),
    };
    let observations: String = trace.measurements().map(|text| paragraph(text, width)).collect();
    if !observations.is_empty() {
        out += &(observations + "\n");
    }
    out + &warnings(trace)
}

fn tried(trace: &Trace, scenes: &[Scene], width: usize) -> String {
    let faults = count(scenes.iter().map(|scene| scene.faults.len()).sum(), "faults");
    let mut out = format!("  Tried {}, with {faults}", count(scenes.len(), "scenes"));
    match trace.events.iter().filter(|it| matches!(it.kind, EventKind::Schedule { .. })).count() {
        0 => out += ":\n",
        schedules => out += &format!(" and {}:\n", count(schedules, "schedules")),
    }
    let shown = if scenes.len() > SCENES_SHOWN { SCENES_SHOWN - 1 } else { SCENES_SHOWN };
    for scene in scenes.iter().take(shown) {
        out += &format!("    {}\n", clip(&scene.title, width - 4));
    }
    if scenes.len() > shown {
        out += &format!("    {DIM}and {} more{DIM:#}\n", scenes.len() - shown);
    }
    out + "\n"
}

/// The compiler's warnings: in full where they may explain a failure, and else one line each.
pub fn warnings(trace: &Trace) -> String {
    let mut out = String::new();
    for warning in trace.warnings().take(WARNINGS_SHOWN) {
        out += &match trace.header.verdict {
            Verdict::Fail => quoted(&warning.output) + "\n",
            _ => format!("  {YELLOW}warning{YELLOW:#} {}\n", printable(&warning.summary)),
        };
    }
    if let more @ 1.. = trace.warnings().count().saturating_sub(WARNINGS_SHOWN) {
        out += &format!("  {DIM}`make page` has {}.{DIM:#}\n", count(more, "more warnings"));
    }
    if out.is_empty() { out } else { format!("{}\n\n", out.trim_end()) }
}

/// The points earned, and the points to be had. `None` unless the drill is marked in parts.
fn score(trace: &Trace) -> Option<(u32, u32)> {
    let marks = trace.requirement_results().map(|it| (it.points_awarded(), it.points));
    let finished = trace.header.verdict != Verdict::Inconclusive;
    marks.reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1))).filter(|_| finished)
}

/// A line for each promise of the contract, and the total.
pub fn promises(trace: &Trace) -> String {
    let Some((earned, most)) = score(trace) else { return String::new() };
    let line = |promise: &RequirementResult| {
        let RequirementResult { text, points, chapters, met, tested, .. } = promise;
        let (word, earned) = (promise.outcome(), promise.points_awarded());
        let style = match (met, tested) {
            (true, _) => GREEN,
            (_, true) => RED,
            _ => DIM,
        };
        let chapters: Vec<String> = chapters.iter().map(u32::to_string).collect();
        let (text, chapters) = (printable(text), chapters.join(", "));
        let text = if *met || chapters.is_empty() {
            text
        } else {
            format!("{text:<38}{DIM}reread {chapters}{DIM:#}")
        };
        format!("  {style}{word:<7}{style:#} {earned:>2}/{points:<2}  {text}\n")
    };
    let lines: String = trace.requirement_results().map(line).collect();
    format!("{lines}\n  {BOLD}{earned} of {most} points{BOLD:#}\n\n")
}

pub fn finding(finding: &Finding, width: usize) -> String {
    let mut out = format!("  {RED}{}{RED:#}\n", printable(&finding.code));
    out += &paragraph(&finding.message, width);
    out += &paragraph(&finding.advice, width);
    if !finding.output.is_empty() {
        out.push('\n');
    }
    out + &quoted(&finding.output) + "\n"
}

/// Lines that the compiler or the probe printed.
fn quoted(output: &[String]) -> String {
    let mut out = String::new();
    for line in output.iter().take(OUTPUT_SHOWN) {
        out += &format!("  {DIM}│{DIM:#} {}\n", printable(line));
    }
    if output.len() > OUTPUT_SHOWN {
        out += &format!("  {DIM}│ … {} more lines{DIM:#}\n", output.len() - OUTPUT_SHOWN);
    }
    out
}

/// `path` as short as it can be from the current folder, and ready to paste into a shell.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    shell_quote(path.strip_prefix(here).unwrap_or(path))
}

pub fn url_of(file: &Path) -> String {
    let escape = |byte: &u8| match byte.is_ascii_alphanumeric() || b"/.-_~".contains(byte) {
        true => char::from(*byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    format!("file://{}", file.as_os_str().as_encoded_bytes().iter().map(escape).collect::<String>())
}

pub fn error(error: &anyhow::Error) {
    anstream::eprintln!("{RED}error:{RED:#} {error:#}");
}

/// One line of advice under a verdict. It is never wrapped, so that it can be pasted.
pub fn step(label: &str, text: &str) -> String {
    format!("  {DIM}{label:<6}{DIM:#} {text}\n")
}

pub fn ways_to_look(saved: &Path) -> String {
    step("trace", &format!("make trace FILE={}", shown(saved))) + &step("page", "make page")
}

/// One line of `--json`. It may gain fields, and never loses one.
pub fn json(trace: &Trace, saved: Option<&Path>) -> String {
    #[derive(Serialize)]
    struct Line<'a> {
        format: u32,
        exercise: u32,
        verdict: Verdict,
        seed: u64,
        seconds: f64,
        cluster: &'a str,
        trace: String,
        findings: Vec<Found<'a>>,
        observations: Vec<&'a str>,
        warnings: Vec<&'a Warning>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        promises: Vec<&'a RequirementResult>,
        #[serde(skip_serializing_if = "Option::is_none")]
        points: Option<u32>,
    }
    #[derive(Serialize)]
    struct Found<'a> {
        code: &'a str,
        message: &'a str,
        look: &'a str,
        output: &'a [String],
    }

    let found = trace.findings().map(|Finding { code, message, advice: look, output, .. }| Found {
        code,
        message,
        look,
        output,
    });
    let line = Line {
        format: 1,
        exercise: trace.header.exercise,
        verdict: trace.header.verdict,
        seed: trace.header.seed,
        seconds: trace.header.seconds,
        cluster: &trace.header.cluster,
        trace: saved.map(|it| it.to_string_lossy().into_owned()).unwrap_or_default(),
        findings: found.collect(),
        observations: trace.measurements().collect(),
        warnings: trace.warnings().collect(),
        promises: trace.requirement_results().collect(),
        points: score(trace).map(|(earned, _)| earned),
    };
    serde_json::to_string(&line).expect("plain data always serialises")
}
