//! The course that this binary carries.

use course::carried::File;

pub static FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/course.rs"));
