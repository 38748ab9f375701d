//! The book's table of contents, which is also the order of the course and its division into parts.

use host::files::read;

use crate::Course;

pub struct Page {
    pub part: String,
    pub title: String,
    /// Its file's name without `.md`, which for a chapter is its exercise's name too.
    pub name: String,
}

/// Empty if the book is missing, since nothing but wording depends on it.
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

/// The lessons that stand directly before the chapter `name`.
pub fn lessons_before<'a>(pages: &'a [Page], name: &str) -> &'a [Page] {
    let earlier = &pages[..pages.iter().position(|page| page.name == name).unwrap_or(0)];
    let lessons = earlier.iter().rev().take_while(|page| page.name.starts_with("lesson-")).count();
    &earlier[earlier.len() - lessons..]
}
