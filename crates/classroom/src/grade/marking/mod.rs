//! The marks that the instructor gives to written answers: the `mark` command, and the file that
//! stores them.

mod command;
mod marks_file;

pub use self::{
    command::mark,
    marks_file::{MarksFile, Question},
};
