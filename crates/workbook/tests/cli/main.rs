//! End-to-end tests, which run the real `workbook` binary as a user would, and checks of the
//! repository's own files.
//!
//! `test_env`, `small_course`, `sample_class` and `instructor` are helpers. The other modules are
//! tests.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod bad_probes;
mod book_commands;
mod broken_setup;
mod builds;
mod cases;
mod course_files;
mod doctor;
mod finding_codes;
mod fleet;
mod full_disk;
mod grade_books;
mod grading;
mod handouts;
mod hunt_projects;
mod hunt_safety;
mod hunting;
mod imports;
mod install;
mod instructor;
mod interruptions;
mod kind;
mod lab_wrapper;
mod lateness;
mod learning;
mod logging;
mod migration;
mod regrading;
mod sample_class;
mod sandbox;
mod scenarios;
mod small_course;
mod submitting;
mod teaching_plans;
mod term;
mod test_env;
mod trace_viewer;
mod updating;
mod uploads;
mod usage;
mod watch;
