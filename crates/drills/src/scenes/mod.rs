//! Scripted scenes and checks that several drills share, and that are not about one resource.

pub mod degraded;
pub mod leaders;
pub mod pauses;
pub mod retries;
pub mod week;
