//! Opens a results folder that an earlier release of the `grade` command wrote, so that students'
//! totals stay the same. Such a folder has no copy of its rubric, and no record of which work the
//! instructor had seen when they overrode a grade.

mod old_rubric;
mod students;

pub use self::{
    old_rubric::{ensure_same_overrides, ensure_same_work, infer_rubric, is_default},
    students::student_history,
};
