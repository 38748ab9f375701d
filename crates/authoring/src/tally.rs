//! How a suite ends.

use course::Exit;

/// The closing line of a suite, and its exit code. A suite that ran nothing has not passed.
pub fn tally(passed: usize, failed: usize) -> Exit {
    anstream::println!("\n{passed} passed, {failed} failed");
    if failed == 0 && passed > 0 { Exit::Pass } else { Exit::Fail }
}
