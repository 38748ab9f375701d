//! For those who work on the course: the book, its recordings, the suites and the soak.

pub mod book;
mod busy;
mod cases;
mod cheats;
mod command;
mod crowd;
mod hunts;
mod lessons;
mod readme;
mod record;
mod replay;
mod soak;
mod tally;
mod verify;

pub use command::{Command, run};
pub use hunts::scenario_of;
