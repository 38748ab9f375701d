//! Computes each student's points from the checks of their code, their answers, and the
//! instructor's decisions.

mod adjustments;
mod lateness;
mod overrides;
mod partial_credit;
mod scorer;

pub use self::{
    adjustments::{Adjuster, AdjustmentsById},
    overrides::{Override, Overrides},
    partial_credit::scene_count,
    scorer::{Scorer, graded_exercises},
};
