//! Drives the real binary, as a user would.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod accidents;
mod arrows;
mod book_commands;
mod builds;
mod by_hand;
mod cases;
mod class;
mod course;
mod desk;
mod doctor;
mod fleet;
mod full_disk;
mod grade_books;
mod grading;
mod handouts;
mod hunt_safety;
mod hunting;
mod install;
mod kind;
mod lateness;
mod learning;
mod looking;
mod office;
mod probes;
mod regrading;
mod sandbox;
mod scenarios;
mod set_up;
mod small_course;
mod teaching;
mod term;
mod updating;
mod uploads;
mod usage;
mod watch;
