//! Tests of the fault-injecting proxy in front of a real API server.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod fixture;
mod forwarding;
mod holds;
mod impersonation;
mod implicit_lists;
mod interruptions;
mod outages;
mod requests;
mod views;
mod websockets;
