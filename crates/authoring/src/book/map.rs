//! Generates two overviews for the book: a graph of the chapters and their prerequisites, and a
//! table of the hours that each part of the book takes. Each chapter has one exercise.

use std::collections::{BTreeMap, BTreeSet};

use course::{Course, contents};
use maud::html;

const WIDTH: usize = 760;
const ROW_HEIGHT: usize = 78;
const MOST_IN_A_ROW: usize = 4;
const BOX_WIDTH: usize = 152;
const BOX_HEIGHT: usize = 42;

/// The middle of the top edge of a box.
#[derive(Clone, Copy)]
struct Point {
    x: usize,
    y: usize,
}

/// The numbers of each chapter's prerequisites, by chapter number.
type Prerequisites = BTreeMap<u32, BTreeSet<u32>>;

/// Draws the graph as SVG. Each chapter goes in the first row that has room, below all its
/// prerequisites.
pub fn picture(course: &Course) -> String {
    let prerequisites = direct_prerequisites(course);
    let mut depths: BTreeMap<u32, usize> = BTreeMap::new();
    for (number, earlier) in &prerequisites {
        let mut depth = earlier.iter().map(|it| depths[it] + 1).max().unwrap_or(0);
        while depths.values().filter(|it| **it == depth).count() == MOST_IN_A_ROW {
            depth += 1;
        }
        depths.insert(*number, depth);
    }
    let rows = depths.values().max().map_or(0, |deepest| deepest + 1);
    let mut places: BTreeMap<u32, Point> = BTreeMap::new();
    for depth in 0..rows {
        let mut row: Vec<u32> =
            prerequisites.keys().copied().filter(|it| depths[it] == depth).collect();
        // Centred under its prerequisites, so that few lines cross.
        let middle =
            |it: &BTreeSet<u32>| it.iter().map(|it| places[it].x).sum::<usize>() / it.len().max(1);
        row.sort_by_key(|number| middle(&prerequisites[number]));
        let x = |index: usize| WIDTH * (2 * index + 1) / (2 * row.len());
        places.extend(
            row.iter()
                .enumerate()
                .map(|(index, it)| (*it, Point { x: x(index), y: 4 + depth * ROW_HEIGHT })),
        );
    }

    // From the bottom up, so that a box covers the lines that pass behind it.
    let mut exercises: Vec<_> = course.exercises.iter().collect();
    exercises.sort_by_key(|exercise| std::cmp::Reverse(depths[&exercise.number]));
    let curve = |Point { x: from_x, y: from_y }, Point { x, y }| {
        let top = from_y + BOX_HEIGHT;
        format!("M{from_x} {top}C{from_x} {} {x} {} {x} {y}", top + 24, y - 24)
    };
    let map = html! {
        figure {
            svg.diagram.map role="img" viewBox={ "0 0 " (WIDTH) " " (rows * ROW_HEIGHT - 28) } {
                title { "The chapters, each below those that it rests on" }
                @for exercise in exercises {
                    @let Point { x, y } = places[&exercise.number];
                    a href={ (exercise.name) ".html" } {
                        @for earlier in &prerequisites[&exercise.number] {
                            path.line.edge d=(curve(places[earlier], Point { x, y })) {}
                        }
                        @let left = x.saturating_sub(BOX_WIDTH / 2);
                        rect class="box" x=(left) y=(y) width=(BOX_WIDTH) height=(BOX_HEIGHT) rx="6" {}
                        text x=(x) y=(y + 17) { (exercise.number) }
                        text.name x=(x) y=(y + 33) { (exercise.slug().replace('-', " ")) }
                    }
                }
            }
        }
    };
    map.into_string() + "\n"
}

/// The prerequisites of each chapter, without those that are implied by another one.
fn direct_prerequisites(course: &Course) -> Prerequisites {
    let (mut direct, mut all) = (Prerequisites::new(), Prerequisites::new());
    for exercise in &course.exercises {
        let numbers = exercise
            .config
            .prerequisites
            .iter()
            .filter_map(|it| it.split('-').next()?.parse().ok());
        let named: BTreeSet<u32> = numbers.filter(|number| all.contains_key(number)).collect();
        let indirect: BTreeSet<u32> = named.iter().flat_map(|it| &all[it]).copied().collect();
        direct.insert(exercise.number, &named - &indirect);
        all.insert(exercise.number, &named | &indirect);
    }
    direct
}

/// The chapters and hours of each part, as a table.
pub fn parts(course: &Course) -> String {
    let pages = contents::pages(course);
    let mut out = "| Part | Chapters | Time, without lessons |\n|---|---|---|\n".to_owned();
    for part in pages.chunk_by(|a, b| a.part == b.part) {
        let within =
            course.exercises.iter().filter(|it| part.iter().any(|page| page.name == it.name));
        let (numbers, minutes): (Vec<String>, Vec<u32>) = within
            .map(|it| (format!("[{}]({}.md)", it.number, it.name), it.config.minutes))
            .unzip();
        if !numbers.is_empty() {
            let hours = f64::from(minutes.iter().sum::<u32>()) / 60.0;
            out += &format!("| {} | {} | {hours:.0} hours |\n", part[0].part, numbers.join(", "));
        }
    }
    out
}
