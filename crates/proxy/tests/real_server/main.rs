//! The proxy in front of a real API server.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod bench;
mod holds;
mod impersonation;
mod interruptions;
mod outages;
mod passing;
mod requests;
mod unasked_lists;
mod views;
