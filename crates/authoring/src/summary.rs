//! Counts the passes and failures of a test suite, for its last lines and its exit code.

use anstream::println;
use course::Exit;

#[derive(Default)]
pub struct Summary {
    passed: usize,
    failures: Vec<String>,
}

impl Summary {
    /// `description` says what was tested and what happened, and is printed if it did not pass.
    pub fn add(&mut self, has_passed: bool, description: impl Into<String>) {
        self.passed += usize::from(has_passed);
        self.failures.extend((!has_passed).then(|| description.into()));
    }

    /// Prints the failures again, so that the end of a long log has them, and then the counts. A
    /// suite that ran nothing has not passed.
    pub fn finish(self) -> Exit {
        let Self { passed, failures } = self;
        println!();
        failures.iter().for_each(|failure| println!("failed: {failure}"));
        println!("{passed} passed, {} failed", failures.len());
        if failures.is_empty() && passed > 0 { Exit::Pass } else { Exit::Fail }
    }
}
