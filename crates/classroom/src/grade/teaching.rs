//! The part of the book to teach again, for a finding that many have had.

use course::{
    Course, Exercise,
    report::url_of,
    sources::{Expect, Variant},
};

/// A title and an address.
pub fn section_for(course: &Course, exercise: &Exercise, code: &str) -> (String, String) {
    let chapter = host::files::read(&course.root.join(format!("src/{}.md", exercise.name)))
        .unwrap_or_default();
    let variants =
        course.solution(exercise).and_then(|folder| Variant::all(&folder)).unwrap_or_default();
    let is_shown =
        |it: &Variant| chapter.contains(&format!("variant {} {} ", exercise.number, it.name));
    let (page, heading) = match code {
        _ if code == "does-not-compile" || lab::is_generic_finding(code) => {
            ("welcome", "What every drill asks")
        }
        _ if exercise.is_case() => ("lesson-reading-a-trace", "Three questions"),
        _ if code == exercise.about.starter_earns => (&*exercise.name, "Claim"),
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

/// In the book, or in its source if it has not been built.
pub fn address(course: &Course, page: &str, heading: &str) -> String {
    let built = course.root.join(format!("book/{page}.html"));
    let file = if built.exists() { built } else { course.root.join(format!("src/{page}.md")) };
    format!("{}#{}", url_of(&file), heading.to_lowercase().replace(' ', "-"))
}
