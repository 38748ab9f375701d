//! The fixtures and checks for each subject that several chapters work on.

pub mod agents;
pub mod backends;
pub mod bulletins;
pub mod far_copies;
pub mod fleets;
pub mod followed;
pub mod input_copies;
pub mod leaders;
pub mod mirrors;
pub mod nodes;
pub mod owned_copies;
pub mod pauses;
pub mod pools;
pub mod references;
pub mod relists;
pub mod retries;
pub mod roster;
pub mod scanner;
pub mod sites;
pub mod successors;
pub mod week;
