//! Puts events into rows of text, a few at a time.

use std::{collections::HashMap, time::Duration};

use course::report;
use trace::{Event, EventId, EventKind, Row, RowBuilder, terminal, text::printable};

/// The lines that go under a row, or `None` to leave the row out.
type Under<'a> = Box<dyn Fn(&Row) -> Option<Vec<String>> + 'a>;

#[derive(Default)]
pub struct Printer<'a> {
    /// For a run that is over: only the scenes with these words, in lower case, and what goes under each row.
    choice: Option<(String, Under<'a>)>,
    is_passing_over: bool,
    rows: RowBuilder,
    next: EventId,
    /// Kept back until the probe starts, to be shown in short.
    set_up: Vec<Row>,
}

impl<'a> Printer<'a> {
    pub fn choosing(scene: &str, under: Under<'a>) -> Self {
        Self { choice: Some((scene.to_lowercase(), under)), ..Self::default() }
    }

    /// The text for the events that are new since the last call, as far as the time `until`.
    pub fn catch_up(&mut self, events: &[Event], until: Duration) -> String {
        let glosses = events[self.next..].iter().filter_map(|event| match &event.kind {
            EventKind::Caption { about, text } => Some((*about, text)),
            _ => None,
        });
        let glosses: HashMap<EventId, &String> = glosses.collect();
        let mut out = String::new();
        let end = self.next + events[self.next..].iter().take_while(|it| it.at() <= until).count();
        for id in std::mem::replace(&mut self.next, end)..end {
            let (what, row) = (&events[id].kind, self.rows.next(events, id));
            if let (EventKind::Scene { title, .. }, Some((words, _))) = (what, &self.choice) {
                self.is_passing_over = !title.to_lowercase().contains(words);
            }
            match (what, row, &self.choice) {
                _ if self.is_passing_over => {}
                (EventKind::Scene { title, .. }, ..) => {
                    out += &format!("\n{}", terminal::heading(&printable(title)));
                }
                (EventKind::Measurement { text }, ..) => {
                    out += &format!("\n{}", report::paragraph(text, report::width()));
                }
                (EventKind::Finding(_), _, None) => {}
                (_, Some(mut row), _) => {
                    row.text.extend(glosses.get(&id).map(|it| format!(": {}", printable(it))));
                    out += &self.row(row);
                }
                _ => {}
            }
            if let (EventKind::Finding(finding), Some(_), false) =
                (what, &self.choice, self.is_passing_over)
            {
                out += &format!("\n{}", report::finding(finding, report::width()));
            }
        }
        out
    }

    fn row(&mut self, row: Row) -> String {
        let under = self.choice.as_ref().map_or(Some(Vec::new()), |(_, under)| under(&row));
        let Some(under) = under else { return String::new() };
        if row.is_set_up() && under.is_empty() {
            self.set_up.push(row);
            return String::new();
        }
        let set_up = trace::summarise_set_up(&std::mem::take(&mut self.set_up));
        let rows = set_up.iter().chain([&row]).map(|row| terminal::row(row, usize::MAX));
        rows.chain(under.iter().map(|line| terminal::detail_line(line))).collect()
    }
}
