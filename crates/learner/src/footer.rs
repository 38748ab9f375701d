//! What `watch` prints last, so that it stays on a screen of any height: the verdict, its main
//! finding, and the keys.

use course::report;
use trace::{Trace, terminal::DIM};

const KEYS: &str = "h:hint  n:next  p:previous  l:list  o:page  r:rerun  q:quit";

/// What comes before the footer, and the footer.
pub fn split(trace: &Trace, advice: &str) -> (String, String) {
    let width = report::width();
    let rows = rustix::termios::tcgetwinsize(std::io::stdout()).map_or(0, |size| size.ws_row);
    let mut findings: Vec<String> =
        report::findings(trace).map(|it| report::finding(it, width)).collect();
    let main = findings.first().cloned().unwrap_or_default();
    // Half of the screen stays free for a hint. A terminal that gives no size has room for all.
    let room = if rows == 0 { usize::MAX } else { usize::from(rows / 2).max(6) };
    let (shown, is_whole) = first_rows(&main, room, width);
    if is_whole {
        findings.drain(..findings.len().min(1));
    }
    let more = if is_whole {
        String::new()
    } else {
        format!("  {DIM}… and the rest is above.{DIM:#}\n\n")
    };
    let body = [report::story(trace, width), findings.concat(), report::promises(trace)].concat();
    (body + advice, report::headline(trace) + &shown + &more + &keys())
}

pub fn keys() -> String {
    let keys = report::paragraph(&format!("Save to check.  {KEYS}"), report::width());
    format!("{DIM}{}{DIM:#}\n", keys.trim_end())
}

/// The lines that fit into `room` rows, and whether that is all of them.
fn first_rows(text: &str, room: usize, width: usize) -> (String, bool) {
    let mut rows = 0;
    let fits = |line: &&str| {
        let columns = anstream::adapter::strip_str(line.trim_end()).to_string().chars().count();
        rows += columns.div_ceil(width).max(1);
        rows <= room
    };
    let shown: String = text.split_inclusive('\n').take_while(fits).collect();
    let is_whole = shown.trim_end() == text.trim_end();
    (shown, is_whole)
}
