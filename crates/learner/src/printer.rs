//! Formats the events of a run (one test of the learner's program) as the rows of a text timeline.
//! It can be called repeatedly while the run is still adding events.

use std::{collections::HashMap, time::Duration};

use course::report;
use trace::{Event, EventId, EventKind, Row, RowBuilder, terminal, text::printable};

/// Returns the lines to print under a row, or `None` to leave the row out.
type DetailLines<'a> = Box<dyn Fn(&Row) -> Option<Vec<String>> + 'a>;

struct Filter<'a> {
    /// Only the scenes (steps of the test) whose titles contain this lower-case text are shown.
    scene: String,
    detail_lines: DetailLines<'a>,
}

#[derive(Default)]
pub struct Printer<'a> {
    /// Set when printing a saved run. Only then are findings (what went wrong) printed among the
    /// rows.
    filter: Option<Filter<'a>>,
    is_skipping_scene: bool,
    rows: RowBuilder,
    /// The first event that has not been formatted.
    next: EventId,
    /// The rows that set up the test. They are summarised when the first other row is printed.
    set_up: Vec<Row>,
}

impl<'a> Printer<'a> {
    pub fn filtered(scene: &str, detail_lines: DetailLines<'a>) -> Self {
        Self {
            filter: Some(Filter { scene: scene.to_lowercase(), detail_lines }),
            ..Self::default()
        }
    }

    /// Formats the events that are new since the last call, up to the time `until`.
    pub fn format_new_events(&mut self, events: &[Event], until: Duration) -> String {
        // A caption is a remark that the test attaches to another event.
        let annotations = events[self.next..].iter().filter_map(|event| match &event.kind {
            EventKind::Caption { about, text } => Some((*about, text)),
            _ => None,
        });
        let annotations: HashMap<EventId, &String> = annotations.collect();
        let mut out = String::new();
        let end = self.next + events[self.next..].iter().take_while(|it| it.at() <= until).count();
        for id in std::mem::replace(&mut self.next, end)..end {
            let (what, row) = (&events[id].kind, self.rows.next(events, id));
            if let (EventKind::Scene { title, .. }, Some(filter)) = (what, &self.filter) {
                self.is_skipping_scene = !title.to_lowercase().contains(&filter.scene);
            }
            match (what, row, &self.filter) {
                _ if self.is_skipping_scene => {}
                (EventKind::Scene { title, .. }, ..) => {
                    out += &format!("\n{}", terminal::heading(&printable(title)));
                }
                (EventKind::Measurement { text }, ..) => {
                    out += &format!("\n{}", report::paragraph(text, report::width()));
                }
                (EventKind::Finding(_), _, None) => {}
                (_, Some(mut row), _) => {
                    row.text.extend(annotations.get(&id).map(|it| format!(": {}", printable(it))));
                    out += &self.row(row);
                }
                _ => {}
            }
            if let (EventKind::Finding(finding), Some(_), false) =
                (what, &self.filter, self.is_skipping_scene)
            {
                out += &format!("\n{}", report::finding(finding, report::width()));
            }
        }
        out
    }

    fn row(&mut self, row: Row) -> String {
        let detail_lines =
            self.filter.as_ref().map_or(Some(Vec::new()), |it| (it.detail_lines)(&row));
        let Some(detail_lines) = detail_lines else { return String::new() };
        if row.is_set_up() && detail_lines.is_empty() {
            self.set_up.push(row);
            return String::new();
        }
        let set_up = trace::summarise_set_up(&std::mem::take(&mut self.set_up));
        let rows = set_up.iter().chain([&row]).map(|row| terminal::row(row, usize::MAX));
        rows.chain(detail_lines.iter().map(|line| terminal::detail_line(line))).collect()
    }
}
