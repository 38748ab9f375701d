//! Checks students' code, and saves each run so that it is not repeated.

mod runner;
mod store;

pub use self::{
    runner::run,
    store::{Job, RunStore},
};
