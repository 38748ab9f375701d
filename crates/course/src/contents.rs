//! Parses `src/SUMMARY.md`, the table of contents of the course's book. A page of the book is
//! either a chapter, which has an exercise, or a lesson, which has none.

use host::files::read;

use crate::Course;

pub struct Page {
    /// The title of the part of the book that the page is in.
    pub part: String,
    pub title: String,
    /// The file name without `.md`. A chapter has the same name as its exercise.
    pub name: String,
}

/// The pages in order. There are none if the book is missing, which must not stop a check.
pub fn pages(course: &Course) -> Vec<Page> {
    parse(&read(&course.root.join("src/SUMMARY.md")).unwrap_or_default())
}

pub fn parse(summary: &str) -> Vec<Page> {
    let (mut pages, mut part) = (Vec::new(), "");
    for line in summary.lines() {
        part = line.strip_prefix("# ").unwrap_or(part);
        let link = line.strip_prefix("- [").and_then(|it| it.strip_suffix(".md)"));
        if let Some((title, name)) = link.and_then(|link| link.rsplit_once("](")) {
            pages.push(Page { part: part.into(), title: title.into(), name: name.into() });
        }
    }
    pages
}

/// The lessons that come directly before the chapter `name`.
pub fn lessons_before<'a>(pages: &'a [Page], name: &str) -> &'a [Page] {
    let earlier = &pages[..pages.iter().position(|page| page.name == name).unwrap_or(0)];
    let lessons = earlier.iter().rev().take_while(|page| page.name.starts_with("lesson-")).count();
    &earlier[earlier.len() - lessons..]
}
