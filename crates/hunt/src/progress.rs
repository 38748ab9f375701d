//! Tells the user how far a hunt has got, on standard error.

use std::{
    cell::Cell,
    io::IsTerminal,
    time::{Duration, Instant},
};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use trace::text::count;

/// With no terminal to draw on, a line comes no more often than this.
const BETWEEN_LINES: Duration = Duration::from_secs(10);

pub struct Progress {
    bar: ProgressBar,
    is_silent: bool,
    began: Cell<Instant>,
    last_line: Cell<Instant>,
}

impl Progress {
    pub fn new(is_silent: bool) -> Self {
        let now = Cell::new(Instant::now());
        let bar = if is_silent { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        Self { bar, is_silent, began: now.clone(), last_line: now }
    }

    /// What is going on now.
    pub fn say(&self, doing: &str) {
        if !self.is_silent {
            host::announce(&self.bar, trace::text::printable(doing));
        }
    }

    /// A line that stays.
    pub fn tell(&self, news: &str) {
        if !self.is_silent {
            self.bar.suspend(|| eprintln!("{}", trace::text::printable(news)));
        }
    }

    pub fn begin(&self, plans: usize) {
        self.began.set(Instant::now());
        self.bar.set_length(plans as u64);
        let style = ProgressStyle::with_template("{spinner} {bar:24} {msg}");
        self.bar.set_style(style.expect("it is valid"));
        self.say(&format!("Trying {}", count(plans, "plans")));
    }

    pub fn advance(&self, findings: usize, deadline: Option<Instant>) {
        self.bar.inc(1);
        let (done, all) = (self.bar.position(), self.bar.length().unwrap_or_default());
        let left =
            self.began.get().elapsed().mul_f64(all.saturating_sub(done) as f64 / done as f64);
        let left =
            deadline.map_or(left, |it| left.min(it.saturating_duration_since(Instant::now())));
        if done < all
            && (std::io::stderr().is_terminal() || self.last_line.get().elapsed() > BETWEEN_LINES)
        {
            self.last_line.set(Instant::now());
            let findings = count(findings, "findings");
            self.say(&format!(
                "{done} of {all} plans, {findings}, about {} left",
                HumanDuration(left)
            ));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
