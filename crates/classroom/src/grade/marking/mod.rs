//! The marks (points and a comment) that the instructor gives to students' written answers: the
//! `mark` command, and the file that stores them.

mod command;
mod marks_file;

pub use self::{
    command::mark,
    marks_file::{MarksFile, Question},
};
