//! Drives the real binary, as a user would.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod accidents;
mod builds;
mod course;
mod desk;
mod doctor;
mod fleet;
mod install;
mod kind;
mod learning;
mod probes;
mod set_up;
mod small_course;
mod usage;
mod watch;
