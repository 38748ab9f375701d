//! Renders the timeline of a test run as text. The *probe* is the program under test, and the
//! *drill* is the test script. A row's *flag* is the code of the finding (a reported failure) that
//! points at it. The styles are ANSI codes, which the caller's output stream strips if needed.

use anstyle::{AnsiColor, Style};

use crate::{
    Fold, Lane, Line, Row, Scene,
    text::{clip, ms},
};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// The columns before a row's text: its time and who acted.
const MARGIN: usize = 21;
const MAX_LINES: usize = 32;
const LINES_AFTER_FINDING: usize = 8;

pub fn heading(title: &str) -> String {
    format!("  {BOLD}{title}{BOLD:#}\n")
}

/// One row, clipped to `width` columns unless that would leave too little of its text.
pub fn row(row: &Row, width: usize) -> String {
    let time = row.at.map(ms).unwrap_or_default();
    let style = match row.lane {
        Lane::Drill => YELLOW,
        Lane::Server => DIM,
        Lane::Probe => Style::new(),
    };
    let (flag, flag_width) = match &row.finding_code {
        Some(code) => (format!("  {RED}◄ {code}{RED:#}"), code.len() + 4),
        None => (String::new(), 0),
    };
    let cluster_columns = cluster_columns(&row.clusters, row.cluster);
    let room = width.saturating_sub(MARGIN + cluster_columns.chars().count());
    // With cluster columns there is little room, so let the finding's code overflow and keep the
    // text.
    let room = if cluster_columns.is_empty() { room.saturating_sub(flag_width) } else { room };
    let text = clip(&row.text, room.max(24));
    format!("{time:>10}  {style}{:<8} {cluster_columns}{text}{style:#}{flag}\n", row.who)
}

/// One line of the details below a row, coloured like a diff.
pub fn detail_line(line: &str) -> String {
    let style = match line.get(..2) {
        Some("+ ") => AnsiColor::Green.on_default(),
        Some("- ") => AnsiColor::Red.on_default(),
        _ => Style::new(),
    };
    format!("{:14}{DIM}│{DIM:#} {style}{line}{style:#}\n", "")
}

/// One column for each cluster. It shows the cluster's name if the row is about that cluster, and
/// otherwise a vertical line.
fn cluster_columns(clusters: &[String], about: Option<usize>) -> String {
    let column = |(index, name): (usize, &String)| {
        let shown = if about == Some(index) { name } else { "│" };
        format!("{shown:^0$} ", name.chars().count())
    };
    clusters.iter().enumerate().map(column).collect()
}

/// A line that stands for omitted rows.
fn omitted_line(scene: &Scene, who: &str, text: &str) -> String {
    format!("{DIM}{:>10}  {who:<8} {}{text}{DIM:#}\n", "…", cluster_columns(scene.clusters(), None))
}

/// One scene (a section of the timeline). A long one is cut to the lines around its first finding,
/// or to its last lines if it has none.
pub fn scene(scene: &Scene, width: usize) -> String {
    let all = scene.lines.len();
    let after_flag = |flag: usize| (flag + 1 + LINES_AFTER_FINDING).max(MAX_LINES).min(all);
    let end = scene.first_flagged_line().map_or(all, after_flag);
    let start = end.saturating_sub(MAX_LINES);

    let mut out = heading(&scene.title);
    if start > 0 {
        out += &omitted_line(scene, "", "earlier rows are in the trace");
    }
    for line in &scene.lines[start..end] {
        out += &match line {
            Line::Row(shown) => row(shown, width),
            Line::Folded(Fold { who, text, finding_code: None }) => omitted_line(scene, who, text),
            Line::Folded(Fold { who, text, finding_code: Some(code) }) => {
                omitted_line(scene, who, &format!("{text}  ◄ {code}"))
            }
        };
    }
    if end < all {
        out += &omitted_line(scene, "", "later rows are in the trace");
    }
    out
}
