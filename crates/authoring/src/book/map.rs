//! Generates two overviews for the book: all the chapters, by part, and the pages of the core route.
//! `theme/workbook.js` adds the reader's progress to each element that has `data-chapter`.

use course::{
    Course, Exercise,
    contents::{self, Page},
};
use maud::{Markup, html};

/// A row of cards for each part of the book.
pub fn all_parts(course: &Course) -> String {
    let pages = contents::pages(course);
    let parts = pages.chunk_by(|a, b| a.part == b.part);
    let map = html! {
        div.map {
            @for part in parts.filter(|part| minutes(course, part.iter()) > 0) {
                h3 { (part[0].part) " " small { (hours(minutes(course, part.iter()))) } }
                ul.cards { @for page in part { (card(course, page)) } }
            }
        }
    };
    map.into_string() + "\n"
}

/// The core chapters, and the lessons that come before the last of them.
pub fn core_route(course: &Course) -> String {
    let is_core = |page: &Page| exercise(course, page).map(|it| it.config.core);
    let mut pages = contents::pages(course);
    pages.truncate(pages.iter().rposition(|it| is_core(it) == Some(true)).map_or(0, |it| it + 1));
    pages.retain(|page| is_core(page) != Some(false));
    let route = html! {
        div {
            ol.cards { @for page in &pages { (card(course, page)) } }
            p { "We estimate " (hours(minutes(course, pages.iter()))) " for these chapters, without the lessons." }
        }
    };
    route.into_string() + "\n"
}

fn exercise<'a>(course: &'a Course, page: &Page) -> Option<&'a Exercise> {
    course.exercises.iter().find(|it| it.name == page.name)
}

fn minutes<'a>(course: &Course, pages: impl Iterator<Item = &'a Page>) -> u32 {
    pages.filter_map(|page| exercise(course, page)).map(|it| it.config.minutes).sum()
}

fn hours(minutes: u32) -> String {
    format!("{:.0} hours", f64::from(minutes) / 60.0)
}

fn card(course: &Course, page: &Page) -> Markup {
    let link = html! { a href={ (page.name) ".html" } { (page.title) } };
    html! {
        @match exercise(course, page) {
            Some(Exercise { number, config, .. }) => li.core[config.core] data-chapter=(format!("{number:02}")) {
                (link)
                small { (config.minutes) " minutes" @if config.core { ", core" } }
            },
            None => li.lesson { (link) },
        }
    }
}
