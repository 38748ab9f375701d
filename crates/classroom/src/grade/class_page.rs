//! The instructor's page about the whole class.

use std::collections::BTreeMap;

use course::Course;
use maud::{Markup, html};
use trace::text::printable;

use super::{
    likeness::Cluster,
    markup::{asked, heading, overrides, points, quotation, sentences, style, written_mark},
    results::{Column, Outcome, Results, Status, Student},
    tables::number,
    teaching,
};

pub struct Class<'a> {
    pub course: &'a Course,
    pub results: &'a Results,
    /// These two have an entry for each exercise.
    pub questions: &'a [Vec<String>],
    pub clusters: &'a [Vec<Cluster<'a>>],
    pub passed_over: &'a [String],
    pub notices: &'a [String],
    pub upgraded: &'a [(&'a Student, String)],
}

impl Class<'_> {
    pub fn page(&self) -> String {
        let Self { results, upgraded, .. } = self;
        let set: Vec<_> = results.students.iter().filter(|it| !it.overrides.is_empty()).collect();
        let body = html! {
            h1 { "The class" }
            p { (results.students.len()) " students, graded out of " (results.most.to_string()) "." }
            (self.needs())
            @if !self.notices.is_empty() {
                h2 { "Before the grades go out" }
                (sentences(self.notices))
            }
            @if !upgraded.is_empty() {
                h2 { "Changed by an upgrade of the checker" }
                ul { @for (student, why) in *upgraded { li { (link(student, None)) ": " (printable(why)) } } }
            }
            h2 { "The commonest findings" }
            table {
                tr { th { "Exercise" } th { "Passed" } th { "Not attempted" } th { "Findings, and what to teach again" } }
                @for (at, column) in results.exercises.iter().enumerate() { (self.findings(at, column)) }
            }
            h2 { "Grades" }
            (grades(results))
            @if !set.is_empty() {
                h3.set { "* Set by you" }
                ul { @for student in set { li { (link(student, None)) ": " (overrides(student)) } } }
            }
            (self.likeness())
            h2 { "Answers" }
            @for (at, column) in results.exercises.iter().enumerate() {
                h3 { (heading(column)) }
                @for (nth, question) in self.questions[at].iter().enumerate() { (self.answers(at, nth, question)) }
            }
        };
        trace::html::document("The class", &body)
    }

    fn needs(&self) -> Markup {
        let waits = |it: &&Student| {
            ![Status::Graded, Status::Overridden, Status::Unmarked].contains(&it.status)
        };
        let items = html! {
            @for student in self.results.students.iter().filter(waits) {
                li {
                    (link(student, None)) ": "
                    @if student.status == Status::Review {
                        @if student.to_decide.is_empty() { "not all of the upload was used." } @else { "you have something to decide." }
                    } @else { (printable(&student.standing())) }
                    @if !student.to_review().is_empty() { (sentences(&student.to_review())) }
                }
            }
            @if !self.passed_over.is_empty() {
                li { "These lay beside the uploads, and were taken for nobody's: " (printable(&self.passed_over.join(", "))) }
            }
            @for (question, count) in self.results.unmarked() {
                li { "Answers to mark: " (count) ", with " code { "make mark " (question) } }
            }
        };
        html! {
            @if !items.0.is_empty() {
                h2 { "These need you" }
                ul { (items) }
                @if self.results.students.iter().any(|it| it.status == Status::Review && !it.unused.is_empty()) {
                    p { "When you have looked at what was not used, give the student " code { "reviewed = true" } " in overrides.toml, with any points." }
                }
            }
        }
    }

    fn findings(&self, at: usize, column: &Column) -> Markup {
        let marks = || self.results.authors().map(|student| &student.exercises[at]);
        let count =
            |outcomes: &[Outcome]| marks().filter(|it| outcomes.contains(&it.outcome)).count();
        let failed = || marks().filter(|mark| mark.outcome == Outcome::Failed);
        let codes = tally(failed().filter_map(|mark| Some(mark.finding()?.code.as_str())));
        let broken = failed()
            .flat_map(|mark| mark.telling_run())
            .flat_map(|run| &run.promises)
            .filter(|it| it.tested && !it.met);
        let chapters = tally(broken.flat_map(|promise| promise.chapters.clone()));
        let chapters = chapters
            .iter()
            .take(3)
            .filter_map(|(number, _)| self.course.exercise(&number.to_string()).ok());
        html! {
            tr {
                td { (heading(column)) }
                td { (count(&[Outcome::Passed])) }
                td { (count(&[Outcome::Untouched, Outcome::Absent])) }
                td {
                    @for (found, count) in &codes {
                        div {
                            (count) "\u{a0}" code { (printable(found)) }
                            @if let Ok(exercise) = self.course.exercise(&column.name) {
                                @let (title, address) = teaching::section_for(self.course, exercise, found);
                                " " a href=(address) { (title) }
                            }
                        }
                    }
                    @for chapter in chapters {
                        div { a href=(teaching::address(self.course, &chapter.name, "Claim")) { "Chapter " (chapter.number) } }
                    }
                }
            }
        }
    }

    fn likeness(&self) -> Markup {
        html! {
            h2 { "Alike" }
            p {
                "What is left of each upload without the starter, comments and spacing, where at least 80% is shared with the first that is named. "
                "A short fix has few right forms, so this is a reason to read, and no proof. It has changed no grade. "
                "The folder " code { "similarity" } " is laid out for JPlag and Dolos."
            }
            @if self.clusters.iter().all(Vec::is_empty) { p { "None is." } }
            ul {
                @for (column, clusters) in self.results.exercises.iter().zip(self.clusters) {
                    @for Cluster { what, size, members } in clusters {
                        li {
                            b { "Exercise " (column.exercise) ", " (what) } " (" (size) "): "
                            @for (nth, (student, shared)) in members.iter().enumerate() {
                                @if nth > 0 { "; " }
                                @match student { Some(student) => (link(student, Some(column))), None => "the published one" }
                                @if nth > 0 { " " @if *shared == 100 { "identical" } @else { (shared) "%" } }
                            }
                        }
                    }
                }
            }
        }
    }

    /// The first question of an exercise is a choice, so like answers are counted together.
    fn answers(&self, at: usize, nth: usize, question: &str) -> Markup {
        let column = &self.results.exercises[at];
        let answers = self.results.authors().filter_map(|student| {
            let mark = &student.exercises[at];
            Some((student, mark, mark.answers.get(nth).filter(|answer| !answer.is_empty())?))
        });
        html! {
            details.question {
                summary { (asked(question)) " (" (answers.clone().count()) ")" }
                @if nth == 0 {
                    table {
                        @for ((answer, is_right), count) in tally(answers.map(|(_, mark, answer)| (answer, mark.choice == Some(true)))) {
                            tr.pass[is_right] {
                                td { (count) }
                                td { (asked(&answer.replace('\n', " / "))) @if is_right { " (right)" } }
                            }
                        }
                    }
                } @else {
                    @for (student, mark, answer) in answers {
                        (link(student, Some(column))) (quotation(answer))
                        (written_mark(mark.written[nth - 1].as_ref(), column.written[nth - 1]))
                    }
                }
            }
        }
    }
}

fn link(student: &Student, column: Option<&Column>) -> Markup {
    let place = column.map(|it| format!("#{}", it.exercise)).unwrap_or_default();
    html! {
        a href={ (student.page()) (place) } { (printable(&student.title())) }
        @if !student.group.is_empty() { ", of " (printable(&student.group)) }
    }
}

fn grades(results: &Results) -> Markup {
    html! {
        table {
            tr {
                th { "Student" } th { "Total" }
                @if let Some(most) = results.scale { th { "Of " (most) } }
                @for column in &results.exercises { th { (column.exercise) } }
                th {}
            }
            @for student in &results.students {
                tr {
                    td { (link(student, None)) }
                    td { b { (points(&number(student.total), !student.overrides.is_empty(), student)) } }
                    @if results.scale.is_some() { td { (number(student.total.map(|it| results.scaled(it)))) } }
                    @for mark in &student.exercises {
                        td { a class=(style(mark)) href={ (student.page()) "#" (mark.exercise) } { (points(&number(mark.points), mark.overridden, student)) } }
                    }
                    td {
                        @if student.late { "late " }
                        @if student.status != Status::Graded { span.inconclusive { (student.standing().split(':').next().unwrap_or_default()) } }
                    }
                }
            }
        }
    }
}

/// The commonest first.
fn tally<T: Ord>(items: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_insert(0) += 1);
    let mut counts: Vec<(T, usize)> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}
