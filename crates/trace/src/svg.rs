//! Draws the timeline of a test run as SVG. Time runs down the page. There is a vertical lane each
//! for the probe (the program under test), every API server, and the drill (the test script). A
//! shaded band shows where an injected fault was acting. A row's *flag* is the code of a failure
//! that points at it, and a *fold* is one line that stands for many similar rows.
//!
//! Rows are evenly spaced, because their order matters more than their times. Colours come from the
//! `timeline` classes of the page's style sheet, so the picture follows the book's theme.

use maud::{Markup, PreEscaped, html};

use crate::{
    Details, EventId, FaultSpan, Fold, Lane, Line, Row, Scene,
    text::{clip, ms, printable},
};

const TOP_MARGIN: usize = 34;
const ROW_HEIGHT: usize = 22;
/// The width of one character of the monospaced labels, in tenths of a pixel.
const CHARACTER_WIDTH: usize = 73;

/// The horizontal positions in a picture, in pixels.
#[derive(Clone, Copy)]
pub struct Layout {
    width: usize,
    /// The right edge of the column of times.
    times: usize,
    /// Indexed by [`Lane`].
    lanes: [usize; 3],
    /// The left edge of the rows' text.
    labels: usize,
    /// How many letters of each lane's name are shown above it.
    heading_letters: usize,
}

impl Layout {
    pub const FULL: Self =
        Self { width: 760, times: 72, lanes: [92, 232, 292], labels: 312, heading_letters: 6 };
    /// For a full-width page.
    pub const WIDE: Self = Self { width: 1040, ..Self::FULL };
    /// For two timelines side by side.
    pub const HALF: Self =
        Self { width: 420, times: 60, lanes: [70, 96, 112], labels: 124, heading_letters: 1 };
    /// For two timelines side by side on a full-width page.
    pub const PAIR: Self = Self { width: 640, ..Self::HALF };

    fn x_of(&self, lane: Lane) -> usize {
        self.lanes[lane as usize]
    }

    /// The servers' lanes are spaced evenly between the probe's and the drill's.
    fn x_of_cluster(&self, index: usize, count: usize) -> usize {
        let [probe, server, drill] = self.lanes;
        if count == 0 { server } else { probe + (drill - probe) * (index + 1) / (count + 1) }
    }

    fn label(&self, class: &str, y: usize, words: &str) -> Markup {
        let words = clip(words, (self.width - self.labels) * 10 / CHARACTER_WIDTH);
        html! { text class=(class) x=(self.labels) y=(y + 4) { (words) } }
    }
}

fn name_of(lane: Lane) -> &'static str {
    match lane {
        Lane::Probe => "probe",
        Lane::Server => "server",
        Lane::Drill => "drill",
    }
}

/// One scene (a section of the timeline) as an `<svg>` element. It has no blank line, so Markdown
/// takes it as one block.
pub fn scene(scene: &Scene, title: &str, layout: Layout, details: &Details) -> Markup {
    let width = layout.width;
    let mut tops = vec![TOP_MARGIN];
    for line in &scene.lines {
        tops.push(
            tops[tops.len() - 1] + if let Line::Row(row) = line { height(row) } else { ROW_HEIGHT },
        );
    }
    let bottom = tops[scene.lines.len()];

    let top_of = |event: EventId| {
        let reached = |line: &Line| matches!(line, Line::Row(row) if row.event >= event);
        tops[scene.lines.iter().position(reached).unwrap_or(scene.lines.len())]
    };
    let (single_server, clusters) = ([name_of(Lane::Server).to_owned()], scene.clusters());
    let servers = if clusters.is_empty() { &single_server } else { clusters }.iter().enumerate();
    let servers = servers
        .map(|(index, name)| (Lane::Server, layout.x_of_cluster(index, clusters.len()), &**name));
    let [probe, drill] = [Lane::Probe, Lane::Drill].map(|it| (it, layout.x_of(it), name_of(it)));
    let rows = scene.lines.iter().filter_map(|line| match line {
        Line::Row(row) => Some(row.event),
        Line::Folded(_) => None,
    });
    let states = details.cache_states(rows);
    let size = format!("0 0 {width} {}", bottom + 6);
    html! {
        svg.timeline role="img" viewBox=(size) xmlns="http://www.w3.org/2000/svg" {
            title { (title) }
            @for FaultSpan { first_fired, lifted } in &scene.faults {
                @let from = top_of(*first_fired);
                @let to = lifted.map_or(bottom, |lifted| (top_of(lifted) + ROW_HEIGHT).min(bottom));
                rect.band x="0" y=(from) width=(width) height=(to.saturating_sub(from)) rx="4" {}
            }
            @for (lane, x, heading) in [probe].into_iter().chain(servers).chain([drill]) {
                text.head.(name_of(lane)) x=(x) y="18" text-anchor="middle" {
                    (heading.get(..layout.heading_letters).unwrap_or(heading))
                }
                path.lane d={ "M" (x) " 26V" (bottom) } {}
            }
            @for (line, y) in scene.lines.iter().zip(tops.iter().map(|top| top + ROW_HEIGHT / 2)) {
                "\n"
                @match line {
                    Line::Row(shown) => (row(shown, y, layout, details, states.get(&shown.event))),
                    Line::Folded(fold) => (layout.label("fold", y, &fold_label(fold))),
                }
            }
        }
    }
}

fn fold_label(Fold { who, text, finding_code }: &Fold) -> String {
    let has_lane = [Lane::Probe, Lane::Server, Lane::Drill].map(name_of).contains(&who.as_str());
    let replica = if has_lane { String::new() } else { format!("[{who}] ") };
    let finding_code = finding_code.as_ref().map_or(String::new(), |code| format!(" ▲ {code}"));
    format!("… {replica}{text}{finding_code}")
}

fn height(row: &Row) -> usize {
    if row.finding_code.is_some() { ROW_HEIGHT + 16 } else { ROW_HEIGHT }
}

/// The text that is shown when a row is selected: its full text, and then its details.
fn detail(row: &Row, details: &Details) -> Markup {
    html! {
        (row.at.map_or("Set-up".into(), ms)) ", " (row.who) ": " (row.text)
        @for line in details.lines(row.event) { (PreEscaped("&#10;")) (line) }
    }
}

/// `state` is the result of [`Details::cache_states`] for this row.
fn row(row: &Row, y: usize, layout: Layout, details: &Details, state: Option<&String>) -> Markup {
    let server = layout.x_of_cluster(row.cluster.unwrap_or_default(), row.clusters.len());
    let x = if row.lane == Lane::Server { server } else { layout.x_of(row.lane) };
    let class = if row.finding_code.is_some() { "flag" } else { name_of(row.lane) };
    let (to, arrowhead) = match row.lane {
        Lane::Probe => (server - 2, -7),
        Lane::Server => (layout.x_of(Lane::Probe) + 2, 7),
        Lane::Drill => (server + 2, 7),
    };
    let words = match row.who == name_of(row.lane) {
        true => row.text.clone(),
        false => format!("[{}] {}", row.who, row.text),
    };
    html! {
        @let topic = details.topic(row.event);
        g.row.(class) data-detail=(detail(row, details)) data-actor=(row.who) data-state=[state]
            data-kind=[topic.kind.as_deref().map(printable)] data-object=(printable(&topic.mentions())) {
            rect.strip x="1" y=(y - ROW_HEIGHT / 2) width=(layout.width - 2) height=(height(row)) rx="4" {}
            text.time x=(layout.times) y=(y + 4) text-anchor="end" {
                (row.at.map(ms).unwrap_or_default())
            }
            circle cx=(x) cy=(y) r="3.5" {}
            @if row.is_traffic || row.cluster.is_some() {
                path.arrow d=(format!("M{x} {y}H{to}m{arrowhead} -4L{to} {y}l{arrowhead} 4")) {}
            }
            (layout.label("what", y, &words))
            @if let Some(code) = &row.finding_code { (layout.label("code", y + 16, &format!("▲ {code}"))) }
        }
    }
}
