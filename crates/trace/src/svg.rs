//! Timelines as pictures: a lane each for the probe, the server and the drill, with time running
//! down the page and a band wherever a fault is in force.
//!
//! Rows are evenly spaced, because the order is the point. Colours come from the `timeline`
//! classes of the page's style sheet, so the picture follows the book's theme.

use crate::{
    EventId, Lane, Line, Row, Scene,
    text::{clip, ms},
};

const WIDTH: usize = 760;
const TOP: usize = 34;
const STEP: usize = 22;
/// The width of one character of the monospaced labels, in tenths of a pixel.
const CHARACTER: usize = 73;

fn x_of(lane: Lane) -> usize {
    match lane {
        Lane::Probe => 92,
        Lane::Server => 232,
        Lane::Drill => 292,
    }
}

fn name_of(lane: Lane) -> &'static str {
    match lane {
        Lane::Probe => "probe",
        Lane::Server => "server",
        Lane::Drill => "drill",
    }
}

const TEXT: usize = 312;

pub fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('"', "&quot;");
    text.replace('<', "&lt;").replace('>', "&gt;")
}

/// One scene as an `<svg>` element. It has no blank line, so Markdown takes it as one block.
pub fn scene(scene: &Scene, title: &str) -> String {
    let mut tops = vec![TOP];
    for line in &scene.lines {
        let flagged = matches!(line, Line::Row(Row { flag: Some(_), .. }));
        tops.push(tops[tops.len() - 1] + if flagged { STEP + 16 } else { STEP });
    }
    let bottom = tops[scene.lines.len()];

    let mut out = format!(
        "<svg class=\"timeline\" role=\"img\" viewBox=\"0 0 {WIDTH} {}\" \
         xmlns=\"http://www.w3.org/2000/svg\">\n<title>{}</title>\n",
        bottom + 6,
        escape(title),
    );
    let top_of = |event: EventId| {
        let reached = |line: &Line| matches!(line, Line::Row(row) if row.event >= event);
        tops[scene.lines.iter().position(reached).unwrap_or(scene.lines.len())]
    };
    for (fired, lifted) in &scene.faults {
        let from = top_of(*fired);
        let to = lifted.map_or(bottom, |lifted| (top_of(lifted) + STEP).min(bottom));
        out += &format!(
            "<rect class=\"band\" x=\"0\" y=\"{from}\" width=\"{WIDTH}\" height=\"{}\" rx=\"4\"/>\n",
            to.saturating_sub(from),
        );
    }
    for lane in [Lane::Probe, Lane::Server, Lane::Drill] {
        let (x, name) = (x_of(lane), name_of(lane));
        out += &format!(
            "<text class=\"head {name}\" x=\"{x}\" y=\"18\" text-anchor=\"middle\">{name}</text>\
             <path class=\"lane\" d=\"M{x} 26V{bottom}\"/>\n"
        );
    }
    for (line, top) in scene.lines.iter().zip(&tops) {
        let y = top + STEP / 2;
        out += &match line {
            Line::Row(shown) => row(shown, y),
            Line::Folded(hidden) => label("fold", y, &format!("… {hidden} more like the above")),
        };
        out.push('\n');
    }
    out + "</svg>\n"
}

fn label(class: &str, y: usize, text: &str) -> String {
    let text = escape(&clip(text, (WIDTH - TEXT) * 10 / CHARACTER));
    format!("<text class=\"{class}\" x=\"{TEXT}\" y=\"{}\">{text}</text>", y + 4)
}

fn row(row: &Row, y: usize) -> String {
    let x = x_of(row.lane);
    let class = if row.flag.is_some() { "flag" } else { name_of(row.lane) };
    let mut out = format!(
        "<g class=\"{class}\"><text class=\"time\" x=\"72\" y=\"{}\" text-anchor=\"end\">{}</text>\
         <circle cx=\"{x}\" cy=\"{y}\" r=\"3.5\"/>",
        y + 4,
        row.at.map(ms).unwrap_or_default(),
    );
    if row.travels {
        let (to, back) = match row.lane {
            Lane::Probe => (x_of(Lane::Server) - 2, -7),
            _ => (x_of(Lane::Probe) + 2, 7),
        };
        let head = format!("m{back} -4L{to} {y}l{back} 4");
        out += &format!("<path class=\"arrow\" d=\"M{x} {y}H{to}{head}\"/>");
    }
    out += &match row.who == name_of(row.lane) {
        true => label("what", y, &row.text),
        false => label("what", y, &format!("[{}] {}", row.who, row.text)),
    };
    if let Some(code) = &row.flag {
        out += &label("code", y + 16, &format!("▲ {code}"));
    }
    out + "</g>"
}
