//! The last lines that the `watch` command prints after it checks an exercise. They stay visible on
//! a screen of any height: the verdict, the first finding (what went wrong), and the keys to press.

use course::report;
use trace::{Trace, terminal::DIM};

const KEYS: &str = "h:hint  n:next  p:previous  l:list  o:page  r:rerun  q:quit";

/// Splits the report on a check into its body and its footer, in that order. `trace` is the record
/// of the check.
pub fn split(trace: &Trace, advice: &str) -> (String, String) {
    let width = report::width();
    let rows = rustix::termios::tcgetwinsize(std::io::stdout()).map_or(0, |size| size.ws_row);
    let mut findings: Vec<String> =
        report::findings(trace).map(|it| report::finding(it, width)).collect();
    let first_finding = findings.first().cloned().unwrap_or_default();
    // Leave half of the screen free for a hint. If the terminal reports no size, there is no limit.
    let max_rows = if rows == 0 { usize::MAX } else { usize::from(rows / 2).max(6) };
    let (shown, is_complete) = first_rows(&first_finding, max_rows, width);
    if is_complete {
        findings.drain(..findings.len().min(1));
    }
    let more = if is_complete {
        String::new()
    } else {
        format!("  {DIM}… and the rest is above.{DIM:#}\n\n")
    };
    let body =
        [report::run_summary(trace, width), findings.concat(), report::requirement_lines(trace)]
            .concat();
    (body + advice, report::headline(trace) + &shown + &more + &keys())
}

pub fn keys() -> String {
    let keys = report::paragraph(&format!("Save to check.  {KEYS}"), report::width());
    format!("{DIM}{}{DIM:#}\n", keys.trim_end())
}

/// The first lines of `text` that fit into `max_rows` rows, and whether that is all of `text`.
fn first_rows(text: &str, max_rows: usize, width: usize) -> (String, bool) {
    let mut rows = 0;
    let fits = |line: &&str| {
        let columns = anstream::adapter::strip_str(line.trim_end()).to_string().chars().count();
        rows += columns.div_ceil(width).max(1);
        rows <= max_rows
    };
    let shown: String = text.split_inclusive('\n').take_while(fits).collect();
    let is_complete = shown.trim_end() == text.trim_end();
    (shown, is_complete)
}
