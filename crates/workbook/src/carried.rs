//! The course that this binary carries.

use course::bundled::File;

pub static FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/course.rs"));
