//! Word of a long wait.

use std::{io::IsTerminal, time::Duration};

use indicatif::ProgressBar;

/// Shows `message` on `bar`, or as a plain line where there is no terminal to draw on.
pub fn announce(bar: &ProgressBar, message: String) {
    if std::io::stderr().is_terminal() {
        bar.enable_steady_tick(Duration::from_millis(120));
        bar.set_message(message);
    } else {
        eprintln!("{message}");
    }
}
