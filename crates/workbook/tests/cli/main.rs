//! Drives the real binary, as a user would.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod accidents;
mod builds;
mod course;
mod desk;
mod fleet;
mod kind;
mod probes;
mod set_up;
mod usage;
