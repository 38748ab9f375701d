//! Opens a results folder that an earlier release wrote, so that its totals stay the same. Such a
//! folder has no copy of its rubric, and no history of which work each override was for.

mod old_rubric;
mod students;

pub use self::{
    old_rubric::{ensure_same_overrides, ensure_same_work, infer_rubric, is_default},
    students::student_history,
};
