//! Test steps and checks that several drills share, whatever resource they use. A drill is the
//! script that tests the learner's program for one exercise, and a scene is a titled part of it.

pub mod cases;
pub mod degraded;
pub mod leaders;
pub mod pauses;
pub mod retries;
pub mod timeouts;
pub mod transition_times;
