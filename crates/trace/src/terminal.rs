//! Timelines as text. The styles are ANSI codes, which the caller's stream strips where needed.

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
const LINES_SHOWN: usize = 32;
const LINES_AFTER_A_FLAG: usize = 8;

pub fn heading(title: &str) -> String {
    format!("  {BOLD}{title}{BOLD:#}\n")
}

/// One row, within `width` columns where that leaves room for a few words.
pub fn row(row: &Row, width: usize) -> String {
    let time = row.at.map(ms).unwrap_or_default();
    let style = match row.lane {
        Lane::Drill => YELLOW,
        Lane::Server => DIM,
        Lane::Probe => Style::new(),
    };
    let (flag, flag_width) = match &row.flag {
        Some(code) => (format!("  {RED}◄ {code}{RED:#}"), code.len() + 4),
        None => (String::new(), 0),
    };
    let lanes = lanes(&row.clusters, row.cluster);
    let room = width.saturating_sub(MARGIN + lanes.chars().count());
    // Lanes leave too little room to cut a flagged row short, so its flag may stick out.
    let room = if lanes.is_empty() { room.saturating_sub(flag_width) } else { room };
    let text = clip(&row.text, room.max(24));
    format!("{time:>10}  {style}{:<8} {lanes}{text}{style:#}{flag}\n", row.who)
}

/// A line of a row's details.
pub fn under_a_row(line: &str) -> String {
    let style = match line.get(..2) {
        Some("+ ") => AnsiColor::Green.on_default(),
        Some("- ") => AnsiColor::Red.on_default(),
        _ => Style::new(),
    };
    format!("{:14}{DIM}│{DIM:#} {style}{line}{style:#}\n", "")
}

/// A column for each cluster: its name where the row is about it, and else a line.
fn lanes(clusters: &[String], about: Option<usize>) -> String {
    let column = |(index, name): (usize, &String)| {
        let shown = if about == Some(index) { name } else { "│" };
        format!("{shown:^0$} ", name.chars().count())
    };
    clusters.iter().enumerate().map(column).collect()
}

fn gap(scene: &Scene, who: &str, text: &str) -> String {
    format!("{DIM}{:>10}  {who:<8} {}{text}{DIM:#}\n", "…", lanes(scene.clusters(), None))
}

/// One scene. A long one is cut to the lines around its first finding, or else to its end.
pub fn scene(scene: &Scene, width: usize) -> String {
    let all = scene.lines.len();
    let after_flag = |flag: usize| (flag + 1 + LINES_AFTER_A_FLAG).max(LINES_SHOWN).min(all);
    let end = scene.first_flag().map_or(all, after_flag);
    let start = end.saturating_sub(LINES_SHOWN);

    let mut out = heading(&scene.title);
    if start > 0 {
        out += &gap(scene, "", "earlier rows are in the trace");
    }
    for line in &scene.lines[start..end] {
        out += &match line {
            Line::Row(shown) => row(shown, width),
            Line::Folded(Fold { who, text, flag: None }) => gap(scene, who, text),
            Line::Folded(Fold { who, text, flag: Some(code) }) => {
                gap(scene, who, &format!("{text}  ◄ {code}"))
            }
        };
    }
    if end < all {
        out += &gap(scene, "", "later rows are in the trace");
    }
    out
}
