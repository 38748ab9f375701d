//! Formats the result of a check, as text for the terminal or as JSON.
//!
//! The input is a trace, the record of one run of the learner's program (the probe). A trace is
//! divided into scenes, the titled steps of the test, and its findings say what went wrong. Parts of
//! the test are repeated with an injected fault, and each such repeat is a schedule. `make page`
//! shows the whole trace as a web page.
//!
//! Some exercises are scored in parts: each requirement, called a promise, is tested in a separate
//! trial and is worth some points.

use std::{collections::HashSet, path::Path};

use host::shell_quote;
use serde::Serialize;
use trace::{
    Event, EventKind, Finding, RequirementResult, Scene, Trace, Verdict, Warning,
    terminal::{self, BOLD, DIM, GREEN, RED, YELLOW},
    text::{clip, count, printable},
};

/// The maximum number of lines to show of the compiler's or the probe's output.
const OUTPUT_SHOWN: usize = 60;

/// The maximum number of scene titles to list after a pass.
const SCENES_SHOWN: usize = 5;
/// The maximum number of compiler warnings to show.
const WARNINGS_SHOWN: usize = 3;

/// The width to wrap text to: the terminal's, limited to what is easy to read.
pub fn width() -> usize {
    let columns = rustix::termios::tcgetwinsize(std::io::stdout()).map_or(0, |size| size.ws_col);
    let from_environment = || std::env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
    let columns = if columns == 0 { from_environment().unwrap_or(0) } else { columns };
    if columns == 0 { 100 } else { usize::from(columns).clamp(40, 110) }
}

/// Wraps and indents `text`, and ends it with a newline.
pub fn paragraph(text: &str, width: usize) -> String {
    let options =
        textwrap::Options::new(width.min(90)).initial_indent("  ").subsequent_indent("  ");
    // Do not break a line inside a hyphenated name.
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation).break_words(false);
    textwrap::fill(&printable(text), options) + "\n"
}

/// Prints `text` as a paragraph that fits the terminal.
pub fn print_paragraph(text: &str) {
    anstream::print!("{}", paragraph(text, width()));
}

pub fn comma_separated(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `text` on one line, with a single space between words.
pub fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The first line of a report, followed by an empty line.
pub fn heading(verdict: Verdict, title: &str, after: &str) -> String {
    let style = match verdict {
        Verdict::Pass => GREEN,
        Verdict::Fail => RED,
        Verdict::Inconclusive => YELLOW,
    };
    format!("{style}{}{style:#}  {BOLD}{}{BOLD:#}{after}\n\n", verdict.word(), printable(title))
}

/// The full report: the headline, a summary of the run, the findings, and any points.
pub fn verdict(trace: &Trace, width: usize) -> String {
    let format_finding = |it: &Finding| {
        let heading = trial_of(trace, it)
            .map(|it| format!("  {DIM}And in another trial: {}{DIM:#}\n", printable(it)));
        heading.unwrap_or_default() + &finding(it, width)
    };
    let findings: String = findings(trace).map(format_finding).collect();
    headline(trace) + &run_summary(trace, width) + &findings + &requirement_lines(trace)
}

/// The promise in whose trial `finding` occurred. `None` for the trial of the first finding, whose
/// timeline the report already shows.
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

/// The first finding with each code. One mistake can cause the same finding in several trials.
pub fn findings(trace: &Trace) -> impl Iterator<Item = &Finding> {
    let mut seen = HashSet::new();
    trace.findings().filter(move |found| seen.insert(&found.code))
}

/// The timeline of the first scene that went wrong, or else a list of the scenes. Measurements and
/// compiler warnings come last.
pub fn run_summary(trace: &Trace, width: usize) -> String {
    let scenes = if trace.header.ran() { trace::scenes(&trace.events) } else { Vec::new() };
    let mut out = match scenes.iter().find(|scene| scene.first_flagged_line().is_some()) {
        Some(flagged) => terminal::scene(flagged, width) + "\n",
        // A report that lists promises needs no list of scenes.
        None if scenes.is_empty() || trace.requirement_results().next().is_some() => String::new(),
        None => list_scenes(trace, &scenes, width),
    };
    let never_fired = trace.never_fired().next().map(|first| {
        let schedules = count(trace.never_fired().count(), "sweep runs");
        format!("In {schedules} the fault never fired, because your probe did not send that request again. That is not a failure. The first: {first}.")
    });
    let observations = trace.measurements().chain(never_fired.as_deref());
    let observations: String = observations.map(|text| paragraph(text, width)).collect();
    if !observations.is_empty() {
        out += &(observations + "\n");
    }
    out + &warnings(trace)
}

fn list_scenes(trace: &Trace, scenes: &[Scene], width: usize) -> String {
    let faults = count(scenes.iter().map(|scene| scene.faults.len()).sum(), "faults");
    let mut out = format!("  Tried {}, with {faults}", count(scenes.len(), "scenes"));
    match trace.events.iter().filter(|it| matches!(it.kind, EventKind::Schedule { .. })).count() {
        0 => out += ":\n",
        schedules => out += &format!(" and {}:\n", count(schedules, "sweep runs")),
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

/// The compiler's warnings. They are shown in full after a failure, which they may explain.
/// Otherwise each gets one line.
pub fn warnings(trace: &Trace) -> String {
    let mut out = String::new();
    for warning in trace.warnings().take(WARNINGS_SHOWN) {
        out += &match trace.header.verdict {
            Verdict::Fail => quote_output(&warning.output) + "\n",
            _ => format!("  {YELLOW}warning{YELLOW:#} {}\n", printable(&warning.summary)),
        };
    }
    if let more @ 1.. = trace.warnings().count().saturating_sub(WARNINGS_SHOWN) {
        out += &format!("  {DIM}`make page` shows {}.{DIM:#}\n", count(more, "more warnings"));
    }
    if out.is_empty() { out } else { format!("{}\n\n", out.trim_end()) }
}

/// The points earned. `None` if the exercise is not scored in parts, or the run was inconclusive.
fn score(trace: &Trace) -> Option<u32> {
    let finished = trace.header.verdict != Verdict::Inconclusive;
    trace
        .requirement_results()
        .map(RequirementResult::points_awarded)
        .reduce(u32::saturating_add)
        .filter(|_| finished)
}

/// A line for each promise with its points, and then the total.
pub fn requirement_lines(trace: &Trace) -> String {
    let Some(earned) = score(trace) else { return String::new() };
    let possible =
        trace.requirement_results().map(|promise| promise.points).fold(0, u32::saturating_add);
    let line = |promise: &RequirementResult| {
        let RequirementResult { text, points, chapters, met, tested, .. } = promise;
        let (word, earned) = (promise.outcome(), promise.points_awarded());
        let style = match (met, tested) {
            (true, _) => GREEN,
            (_, true) => RED,
            _ => DIM,
        };

        let (text, chapters) = (printable(text), comma_separated(chapters));
        let text = if *met || chapters.is_empty() {
            text
        } else {
            format!("{text:<37} {DIM}reread {chapters}{DIM:#}")
        };
        format!("  {style}{word:<7}{style:#} {earned:>2}/{points:<2}  {text}\n")
    };
    let lines: String = trace.requirement_results().map(line).collect();
    format!("{lines}\n  {BOLD}{earned} of {possible} points{BOLD:#}\n\n")
}

pub fn finding(finding: &Finding, width: usize) -> String {
    let mut out = format!("  {RED}{}{RED:#}\n", printable(&finding.code));
    out += &paragraph(&finding.message, width);
    out += &paragraph(&finding.advice, width);
    if !finding.output.is_empty() {
        out.push('\n');
    }
    out + &quote_output(&finding.output) + "\n"
}

/// Formats lines of the compiler's or the probe's output as a quotation.
fn quote_output(output: &[String]) -> String {
    let mut out = String::new();
    for line in output.iter().take(OUTPUT_SHOWN) {
        out += &format!("  {DIM}│{DIM:#} {}\n", printable(line));
    }
    if output.len() > OUTPUT_SHOWN {
        out += &format!("  {DIM}│ … {} more lines{DIM:#}\n", output.len() - OUTPUT_SHOWN);
    }
    out
}

/// `path` for display: relative to the current folder if it is inside it, and quoted for a shell.
pub fn display_path(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    shell_quote(path.strip_prefix(here).unwrap_or(path))
}

/// The `file://` URL of an absolute path.
pub fn url_of(file: &Path) -> String {
    let escape = |byte: &u8| match byte.is_ascii_alphanumeric() || b"/.-_~".contains(byte) {
        true => char::from(*byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    format!("file://{}", file.as_os_str().as_encoded_bytes().iter().map(escape).collect::<String>())
}

pub fn print_error(error: &anyhow::Error) {
    anstream::eprintln!("{RED}error:{RED:#} {error:#}");
}

/// One labelled line of advice under a verdict. It is never wrapped, so a command in it can be
/// pasted.
pub fn advice_line(label: &str, text: &str) -> String {
    format!("  {DIM}{label:<6}{DIM:#} {text}\n")
}

/// The commands that show the trace in the file `saved`.
pub fn how_to_view(saved: &Path) -> String {
    advice_line("trace", &format!("make trace FILE={}", display_path(saved)))
        + &advice_line("page", "make page")
}

/// The line that `--json` prints for one exercise. Fields may be added, and are never removed.
pub fn json(trace: &Trace, saved: Option<&Path>) -> String {
    #[derive(Serialize)]
    struct JsonLine<'a> {
        format: u32,
        exercise: u32,
        verdict: Verdict,
        seed: u64,
        seconds: f64,
        cluster: &'a str,
        trace: String,
        findings: Vec<JsonFinding<'a>>,
        observations: Vec<&'a str>,
        warnings: Vec<&'a Warning>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        promises: Vec<&'a RequirementResult>,
        #[serde(skip_serializing_if = "Option::is_none")]
        points: Option<u32>,
    }
    #[derive(Serialize)]
    struct JsonFinding<'a> {
        code: &'a str,
        message: &'a str,
        #[serde(rename = "look")]
        advice: &'a str,
        output: &'a [String],
    }

    let found = trace.findings().map(|Finding { code, message, advice, output, .. }| JsonFinding {
        code,
        message,
        advice,
        output,
    });
    let line = JsonLine {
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
        points: score(trace),
    };
    serde_json::to_string(&line).expect("plain data always serialises")
}
