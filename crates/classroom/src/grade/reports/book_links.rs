//! Links from a finding (the checker's reason for failing a program) to the section of the course's
//! book that an instructor should teach again.

use course::{
    Course, Exercise,
    report::url_of,
    sources::{Expect, Variant},
};

/// The heading and the URL of the section for the finding with this `code`.
pub fn section_for(course: &Course, exercise: &Exercise, code: &str) -> (String, String) {
    // The students' edition of the course may lack the chapter or the solution. The link is then
    // only less specific.
    let chapter = host::files::read(&course.root.join(format!("src/{}.md", exercise.name)))
        .unwrap_or_default();
    let variants =
        course.solution(exercise).and_then(|folder| Variant::all(&folder)).unwrap_or_default();
    // A variant is a patched solution with a known result. The chapter shows some failing variants
    // under "Wrong turns".
    let is_shown =
        |it: &Variant| chapter.contains(&format!("variant {} {} ", exercise.number, it.name));
    // "Claim" is the section of a chapter that teaches its idea, which the unedited code (the
    // starter) gets wrong. "Do" states the task. A case is a debugging exercise.
    let (page, heading) = match code {
        _ if code == "does-not-compile" || lab::is_generic_finding(code) => {
            ("welcome", "What every drill asks")
        }
        _ if exercise.is_case() => ("lesson-reading-a-trace", "Three questions"),
        _ if code == exercise.config.starter_finding => (&*exercise.name, "Claim"),
        _ if variants
            .iter()
            .any(|it| it.expect == Expect::Finding(code.into()) && is_shown(it)) =>
        {
            (&*exercise.name, "Wrong turns")
        }
        _ => (&*exercise.name, "Do"),
    };
    (heading.to_owned(), address(course, page, heading))
}

/// The URL of a section in the built book, or in its Markdown source if the book has not been
/// built.
pub fn address(course: &Course, page: &str, heading: &str) -> String {
    let built = course.root.join(format!("book/{page}.html"));
    let file = if built.exists() { built } else { course.root.join(format!("src/{page}.md")) };
    format!("{}#{}", url_of(&file), heading.to_lowercase().replace(' ', "-"))
}
