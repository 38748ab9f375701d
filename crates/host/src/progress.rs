//! Tells the user what a slow step, such as a download, is doing.

use std::{io::IsTerminal, time::Duration};

use indicatif::ProgressBar;

/// Shows `message` on `bar`, or prints it as a plain line if stderr is not a terminal.
pub fn show_progress(bar: &ProgressBar, message: String) {
    if std::io::stderr().is_terminal() {
        bar.enable_steady_tick(Duration::from_millis(120));
        bar.set_message(message);
    } else {
        eprintln!("{message}");
    }
}
