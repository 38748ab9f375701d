//! Scripted scenes and checks that several drills share, and that are not about one resource.

pub mod cases;
pub mod degraded;
pub mod leaders;
pub mod pauses;
pub mod retries;
