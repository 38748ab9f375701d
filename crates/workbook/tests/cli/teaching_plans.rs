//! Checks that the times in the book's teaching plans add up, and that each plan's rubric grades
//! just its exercises.

use std::collections::BTreeSet;

use course::Course;

use crate::{
    course_files::section,
    test_env::{read, root},
};

/// The cells of each row of the plan's table, below its header.
fn rows(plan: &str) -> Vec<Vec<String>> {
    let page = read("src/teaching-plans.md");
    let lines = section(&page, plan).lines().filter(|line| line.starts_with('|')).skip(2);
    lines.map(|line| line.split('|').skip(1).map(|it| it.trim().to_owned()).collect()).collect()
}

fn linked_pages(cell: &str) -> impl Iterator<Item = &str> {
    cell.split("](").skip(1).map(|rest| rest.split_once(".md").unwrap().0)
}

#[test]
fn a_plan_has_time_for_its_pages_and_a_rubric_for_its_exercises() {
    let course = Course::open(&root()).unwrap();
    for (plan, rubric) in [("One day", "one-day"), ("Six weeks", "six-weeks")] {
        let mut rows = rows(plan);
        let total: u32 = rows.pop().unwrap()[3].parse().unwrap();
        let (mut sum, mut solved) = (0, BTreeSet::new());
        for row in rows {
            let exercises =
                Vec::from_iter(linked_pages(&row[1]).map(|it| course.exercise(it).unwrap()));
            let lessons = linked_pages(&row[2]).filter_map(|name| {
                let page = read(format!("src/{name}.md"));
                page.split_once("**Time** ")?.1.split(' ').next()?.parse::<u32>().ok()
            });
            let needed: u32 = exercises.iter().map(|it| it.config.minutes).chain(lessons).sum();
            let given: u32 = row[3].parse().unwrap();
            assert!(needed <= given, "{row:?} needs {needed} minutes");
            sum += given;
            solved.extend(exercises.iter().map(|it| it.number.to_string()));
        }
        assert_eq!(sum, total, "{plan}");

        let table: toml::Table = read(format!("examples/rubrics/{rubric}.toml")).parse().unwrap();
        assert_eq!(
            BTreeSet::from_iter(table["exercises"].as_table().unwrap().keys().cloned()),
            solved
        );
    }
}

#[test]
fn each_part_of_the_day_starts_when_the_one_before_ends() {
    let start = |row: &[String]| {
        let (hour, minute) = row[0].split_once(':').unwrap();
        hour.parse::<u32>().unwrap() * 60 + minute.parse::<u32>().unwrap()
    };
    for pair in rows("One day").windows(2) {
        assert_eq!(
            start(&pair[0]) + pair[0][3].parse::<u32>().unwrap(),
            start(&pair[1]),
            "{pair:?}"
        );
    }
}
