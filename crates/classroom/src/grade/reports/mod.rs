//! Everything that the grader writes for people and other programs: HTML pages, tables, and the
//! summary in the terminal.

mod book_links;
mod class_page;
mod markup;
mod notices;
mod pages;
mod similarity;
mod student_page;
mod summary;
mod tables;
mod upgrade;

pub use self::{
    notices::notices,
    pages::Pages,
    summary::print_summary,
    tables::{csv, gradescope, junit},
};
