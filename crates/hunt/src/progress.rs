//! Tells the user how far a hunt has got, on standard error.

use std::{
    cell::Cell,
    io::IsTerminal,
    time::{Duration, Instant},
};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use trace::text::count;

/// With no terminal to draw on, a line comes this often.
const BETWEEN_LINES: Duration = Duration::from_secs(10);

pub struct Progress {
    bar: ProgressBar,
    is_silent: bool,
    began: Cell<Instant>,
}

impl Progress {
    pub fn new(is_silent: bool) -> Self {
        let bar = if is_silent { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        Self { bar, is_silent, began: Cell::new(Instant::now()) }
    }

    /// What is going on now.
    pub fn say(&self, doing: &str) {
        if !self.is_silent {
            host::show_progress(&self.bar, trace::text::printable(doing));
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

    pub fn advance(&self) {
        self.bar.inc(1);
    }

    /// Keeps the user up to date, and never ends. `state` gives the numbers of findings, and of
    /// plans that have failed once.
    pub async fn keep_up(
        &self,
        deadline: Option<Instant>,
        patience: Duration,
        state: impl Fn() -> (usize, usize),
    ) {
        let pause = if std::io::stderr().is_terminal() {
            Duration::from_millis(500)
        } else {
            BETWEEN_LINES
        };
        let (mut done, mut moved) = (0, Instant::now());
        loop {
            tokio::time::sleep(pause).await;
            if std::mem::replace(&mut done, self.bar.position()) != done {
                moved = Instant::now();
            }
            let (all, (findings, suspects)) = (self.bar.length().unwrap_or_default(), state());
            let left = self
                .began
                .get()
                .elapsed()
                .mul_f64(all.saturating_sub(done) as f64 / done.max(1) as f64);
            let left =
                deadline.map_or(left, |it| left.min(it.saturating_duration_since(Instant::now())));
            let outlook = match done == 0 || left < pause || moved.elapsed() >= BETWEEN_LINES {
                true => format!(
                    "waiting: a run may take {} s to recover (`patience`)",
                    patience.as_secs()
                ),
                false => format!("about {} left", HumanDuration(left)),
            };
            let suspects =
                if suspects > 0 { format!(", {suspects} to confirm") } else { String::new() };
            self.say(&format!(
                "{done} of {all} plans, {}{suspects}, {outlook}",
                count(findings, "findings")
            ));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
