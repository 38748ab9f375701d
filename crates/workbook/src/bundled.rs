//! Every file of the course, bundled into this binary by `build.rs`.

use course::bundled::File;

pub static FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/course.rs"));
