//! Shows on standard error how far a hunt has got. A hunt runs a controller once for each plan of
//! injected faults, and reports each confirmed failure as a finding.

use std::{
    cell::Cell,
    io::IsTerminal,
    time::{Duration, Instant},
};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use trace::text::count;

/// How often a status line is printed when there is no terminal.
const LINE_INTERVAL: Duration = Duration::from_secs(10);

pub struct Failures {
    pub findings: usize,
    /// The plans that have failed once, and are being repeated.
    pub unconfirmed: usize,
}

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

    /// Replaces the status line.
    pub fn set_status(&self, status: &str) {
        if !self.is_silent {
            host::show_progress(&self.bar, trace::text::printable(status));
        }
    }

    /// Prints a line above the status line.
    pub fn print(&self, line: &str) {
        if !self.is_silent {
            self.bar.suspend(|| eprintln!("{}", trace::text::printable(line)));
        }
    }

    pub fn add_plans(&self, plans: usize) {
        if self.bar.length().is_none() {
            self.began.set(Instant::now());
            let style = ProgressStyle::with_template("{spinner} {bar:24} {msg}");
            self.bar.set_style(style.expect("it is valid"));
        }
        self.bar.set_length(self.bar.length().unwrap_or(0) + plans as u64);
        if plans > 0 {
            self.set_status(&format!("Trying {}", count(plans, "plans")));
        }
    }

    pub fn advance(&self) {
        self.bar.inc(1);
    }

    /// Refreshes the status line from time to time. `patience` is how long the controller may take
    /// to recover from a fault.
    pub async fn update_forever(
        &self,
        deadline: Option<Instant>,
        patience: Duration,
        failures: impl Fn() -> Failures,
    ) {
        let pause = if std::io::stderr().is_terminal() {
            Duration::from_millis(500)
        } else {
            LINE_INTERVAL
        };
        let (mut done, mut last_advance) = (0, Instant::now());
        loop {
            tokio::time::sleep(pause).await;
            if std::mem::replace(&mut done, self.bar.position()) != done {
                last_advance = Instant::now();
            }
            let (all, Failures { findings, unconfirmed }) =
                (self.bar.length().unwrap_or(0), failures());
            let left = self
                .began
                .get()
                .elapsed()
                .mul_f64(all.saturating_sub(done) as f64 / done.max(1) as f64);
            let left =
                deadline.map_or(left, |it| left.min(it.saturating_duration_since(Instant::now())));
            let outlook = match done == 0 || left < pause || last_advance.elapsed() >= LINE_INTERVAL
            {
                true => format!(
                    "waiting: a run may take {} s to recover (`patience`)",
                    patience.as_secs()
                ),
                false => format!("about {} left", HumanDuration(left)),
            };
            let unconfirmed =
                if unconfirmed > 0 { format!(", {unconfirmed} to confirm") } else { String::new() };
            self.set_status(&format!(
                "{done} of {all} plans, {}{unconfirmed}, {outlook}",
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
