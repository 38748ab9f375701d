//! Counts the passes and failures of a test suite, for its last line and its exit code.

use course::Exit;

#[derive(Default)]
pub struct Summary {
    passed: usize,
    failed: usize,
}

impl Summary {
    pub fn add(&mut self, has_passed: bool) {
        self.passed += usize::from(has_passed);
        self.failed += usize::from(!has_passed);
    }

    /// Prints the counts. A suite that ran nothing has not passed.
    pub fn finish(self) -> Exit {
        let Self { passed, failed } = self;
        anstream::println!("\n{passed} passed, {failed} failed");
        if failed == 0 && passed > 0 { Exit::Pass } else { Exit::Fail }
    }
}
