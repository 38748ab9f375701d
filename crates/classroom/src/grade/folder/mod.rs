//! What the `grade` command keeps in its results folder from one grading of a class to the next.

mod history;
mod outputs;
mod saved;

pub use self::{
    history::{
        AppliedOverride, History, MarkedAnswers, REVIEWED, ReparsedAnswer, StudentHistory, TOTAL,
        Worksheet, WrittenGrades,
    },
    outputs::{GRADEBOOK, MOODLE_ZIP, Outputs, ensure_usable, lock},
    saved::{
        RubricSource, SavedInput, before_upgrade, earlier_results, ensure_nothing_left_out,
        missing_rubric_advice, rubric,
    },
};
