//! The map of which chapters rest on which, drawn from each exercise's `rests-on`.

use std::collections::{BTreeMap, BTreeSet};

use course::{Course, contents};
use maud::html;

const WIDTH: usize = 760;
const ROW: usize = 78;
const MOST_IN_A_ROW: usize = 4;
const BOX: (usize, usize) = (152, 42);

type Needs = BTreeMap<u32, BTreeSet<u32>>;

/// Each chapter stands in the first row with room, below all that it rests on.
pub fn picture(course: &Course) -> String {
    let needs = nearest_needs(course);
    let mut depths: BTreeMap<u32, usize> = BTreeMap::new();
    for (number, earlier) in &needs {
        let mut depth = earlier.iter().map(|it| depths[it] + 1).max().unwrap_or(0);
        while depths.values().filter(|it| **it == depth).count() == MOST_IN_A_ROW {
            depth += 1;
        }
        depths.insert(*number, depth);
    }
    let rows = depths.values().max().map_or(0, |deepest| deepest + 1);
    let mut places: BTreeMap<u32, (usize, usize)> = BTreeMap::new();
    for depth in 0..rows {
        let mut row: Vec<u32> = needs.keys().copied().filter(|it| depths[it] == depth).collect();
        // Under the middle of what it rests on, so that few lines cross.
        let middle =
            |it: &BTreeSet<u32>| it.iter().map(|it| places[it].0).sum::<usize>() / it.len().max(1);
        row.sort_by_key(|number| middle(&needs[number]));
        let x = |index: usize| WIDTH * (2 * index + 1) / (2 * row.len());
        places.extend(row.iter().enumerate().map(|(index, it)| (*it, (x(index), 4 + depth * ROW))));
    }

    // From the bottom up, so that a box covers the lines that pass behind it.
    let mut exercises: Vec<_> = course.exercises.iter().collect();
    exercises.sort_by_key(|exercise| std::cmp::Reverse(depths[&exercise.number]));
    let curve = |(from_x, from_y): (usize, usize), (x, y): (usize, usize)| {
        let top = from_y + BOX.1;
        format!("M{from_x} {top}C{from_x} {} {x} {} {x} {y}", top + 24, y - 24)
    };
    let map = html! {
        figure {
            svg.diagram.map role="img" viewBox={ "0 0 " (WIDTH) " " (rows * ROW - 28) } {
                title { "The chapters, each below those that it rests on" }
                @for exercise in exercises {
                    @let (x, y) = places[&exercise.number];
                    a href={ (exercise.name) ".html" } {
                        @for earlier in &needs[&exercise.number] {
                            path.line.edge d=(curve(places[earlier], (x, y))) {}
                        }
                        @let left = x.saturating_sub(BOX.0 / 2);
                        rect class="box" x=(left) y=(y) width=(BOX.0) height=(BOX.1) rx="6" {}
                        text x=(x) y=(y + 17) { (exercise.number) }
                        text.name x=(x) y=(y + 33) { (exercise.slug().replace('-', " ")) }
                    }
                }
            }
        }
    };
    map.into_string() + "\n"
}

/// The earlier chapters that each rests on, without those that it rests on through another.
fn nearest_needs(course: &Course) -> Needs {
    let (mut nearest, mut all) = (Needs::new(), Needs::new());
    for exercise in &course.exercises {
        let numbers = exercise
            .config
            .prerequisites
            .iter()
            .filter_map(|it| it.split('-').next()?.parse().ok());
        let named: BTreeSet<u32> = numbers.filter(|number| all.contains_key(number)).collect();
        let indirect: BTreeSet<u32> = named.iter().flat_map(|it| &all[it]).copied().collect();
        nearest.insert(exercise.number, &named - &indirect);
        all.insert(exercise.number, &named | &indirect);
    }
    nearest
}

/// The chapters and minutes of each part, as a table.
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
