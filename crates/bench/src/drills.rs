//! Times a passing check of every exercise, against the same checks at an earlier release.

use std::path::Path;

use anyhow::Result;
use host::files::{entries, file_name};

use crate::{
    course_copy::{CourseCopy, WORKBOOK, run},
    figure::Figure,
};

/// The last release whose checks waited in real time, and had no generated inputs.
const BASELINE: &str = "c1aa703";

/// `repository` must have the history back to the baseline.
pub fn measure(course: &CourseCopy, repository: &Path) -> Result<Figure> {
    let old = &CourseCopy::of_commit(repository, BASELINE, course)?;
    // This builds every solution. The baseline has no way to do that without running them.
    for (course, more) in [(course, &["--build-only"][..]), (old, &[])] {
        course.make(&["target/debug/learners-workbook", WORKBOOK])?;
        run(course.command(WORKBOOK, &["dev", "verify", "--only", "solutions"]).args(more))?;
    }
    for course in [course, old] {
        course.make(&["cluster-up", "FLEET=1"])?;
    }
    let (solutions, mut totals) = (entries(&old.root.join("solutions"))?, [0.0; 2]);
    for solution in &solutions {
        let number = &file_name(solution)[..2];
        let check = ["check-exercise", number, "SOLUTION=1", "SEED=1"];
        let [ours, theirs] = [course.make(&check)?.seconds, old.make(&check)?.seconds];
        println!("         {number}: {ours:.1} s, and {theirs:.1} s at {BASELINE}");
        totals = [totals[0] + ours, totals[1] + theirs];
    }
    let details = format!("{} checks, once", solutions.len());
    Ok(Figure::new("drills", 0.5, totals[0], totals[1], details))
}
