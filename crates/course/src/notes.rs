//! Reads a learner's answers from an exercise's `notes.md`.
//!
//! The file has three questions. The first is multiple choice, and is graded here by comparing it
//! with the solution's `notes.md`, the answer key. The other two have written answers. The starter
//! is the exercise as it ships, with its notes unanswered.

mod choices;
mod headings;
mod parser;
mod wording;

use anyhow::Result;
use host::files::read;

use self::{
    choices::Tick,
    headings::QUESTIONS,
    parser::{Notes, parse},
};
use crate::{Course, Exercise, files::read_if_exists, report::single_spaced};

const FILE: &str = "notes.md";

/// How the multiple-choice question was answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Unticked,
    Several,
    Right,
    Wrong,
    /// One choice is ticked, but this copy of the course has no solutions.
    NoAnswerKey,
}

/// The answers in one `notes.md`.
pub struct Answers {
    pub choice: Choice,
    /// The text of the right choice. Empty without an answer key.
    pub right_choice: String,
    /// The answer key's explanation of the right choice.
    pub reason: String,
    /// The numbers of the questions that have no answer yet.
    pub unanswered: Vec<usize>,
    /// For each question, what was ticked or written.
    pub answers: Vec<String>,
    /// Each answer, read strictly: only a tick inside a box, and only the lines between a
    /// question's heading and the next numbered heading. The grader compares these with the answers
    /// that an earlier release, which had a stricter parser, stored.
    pub strict_answers: Vec<String>,
    /// The first line that looks like an answer, but was not accepted as one.
    pub unrecognised: Option<String>,
}

/// Reads the learner's notes. A missing file has no answers, and is not an error.
pub fn read_answers(course: &Course, exercise: &Exercise) -> Result<Answers> {
    let text = read_if_exists(&course.exercise_dir(exercise).join(FILE))?;
    parse_answers(course, exercise, &text.unwrap_or_default())
}

/// Like [`read_answers`], for notes that are in memory.
pub fn parse_answers(course: &Course, exercise: &Exercise, text: &str) -> Result<Answers> {
    let current = blank(course, exercise)?;
    let starter = wording::closest(text, &current, exercise.number);
    compare(text, &answer_key(course, exercise)?.unwrap_or_default(), starter)
}

/// Whether `text` has the title of this exercise's notes, as any release worded it.
pub fn has_title(exercise: &Exercise, text: &str) -> bool {
    let mut earlier = wording::earlier(exercise.number).filter_map(wording::title);
    text.contains(&format!("{}. {}", exercise.number, exercise.config.title))
        || earlier.any(|title| text.contains(title))
}

/// The exercise's notes with no answers.
pub(crate) fn blank(course: &Course, exercise: &Exercise) -> Result<String> {
    read(&course.starter(exercise).join(FILE))
}

/// The solution's notes, if this copy of the course has them.
pub(crate) fn answer_key(course: &Course, exercise: &Exercise) -> Result<Option<String>> {
    if !course.has_solution(exercise) {
        return Ok(None);
    }
    read_if_exists(&course.solution(exercise)?.join(FILE))
}

/// The solution's answers, if the course has them.
pub fn solution_answers(course: &Course, exercise: &Exercise) -> Result<Option<Vec<String>>> {
    let Some(key) = answer_key(course, exercise)? else { return Ok(None) };
    Ok(Some(parse_answers(course, exercise, &key)?.answers))
}

/// The text of each question, with its number.
pub fn questions(course: &Course, exercise: &Exercise) -> Result<Vec<String>> {
    let starter = blank(course, exercise)?;
    Ok(starter.lines().filter_map(|line| line.strip_prefix("## ")).map(str::to_owned).collect())
}

/// Parses the learner's notes and grades their choice. `key` is the solution's notes, and `starter`
/// the unanswered notes that the learner began with, which may be worded differently.
fn compare(notes: &str, key: &str, starter: &str) -> Result<Answers> {
    let Notes { questions: learner, misplaced } = parse(notes, starter)?;
    let ([key, ..], [asked, ..]) = (parse(key, key)?.questions, parse(starter, starter)?.questions);
    // A quotation in the key explains a wrong choice.
    let reason = key.text.lines().filter(|line| !line.trim_start().starts_with('>'));
    let right = key.choices.iter().position(|it| it.is_ticked());
    // Match a choice by its text, because the learner may have deleted the other choices. If no
    // text matches, use its position.
    let index_in_key = |(index, words): (usize, &String)| {
        asked.choices.iter().position(|it| it.words.eq_ignore_ascii_case(words)).unwrap_or(index)
    };
    let choices = &learner[0].choices;
    let has_ticked_box = choices.iter().any(|it| it.tick == Tick::InTheBox);
    let accepted_tick = if has_ticked_box { Tick::InTheBox } else { Tick::Beside };
    let ticked = choices.iter().enumerate().filter(|(_, it)| it.tick == accepted_tick);
    let ticks: Vec<usize> =
        ticked.clone().map(|(index, it)| index_in_key((index, &it.words))).collect();
    let choice = match ticks[..] {
        [] => Choice::Unticked,
        [_] if right.is_none() => Choice::NoAnswerKey,
        [tick] if Some(tick) == right => Choice::Right,
        [_] => Choice::Wrong,
        _ => Choice::Several,
    };
    let ticked = ticked.map(|(_, it)| it.words.as_str()).collect::<Vec<_>>().join("\n");
    let in_a_box = if has_ticked_box { ticked.clone() } else { String::new() };
    let strict_answers = [in_a_box]
        .into_iter()
        .chain(learner[1..].iter().map(|it| it.strict_text.clone()))
        .collect();
    let written = learner[1..]
        .iter()
        .map(|question| question.text.trim_start_matches('\n').trim_end().to_owned());
    let answers: Vec<String> = [ticked].into_iter().chain(written).collect();
    let unanswered: Vec<usize> =
        (1..=QUESTIONS).filter(|number| answers[number - 1].is_empty()).collect();
    // Text under the choices is normally the reason for the tick. If an answer is missing, it may
    // be that answer in the wrong place.
    let under_the_choices =
        learner[0].text.lines().find(|line| !line.is_empty() && !unanswered.is_empty());
    let annotated = choices.iter().find_map(|it| it.annotated.clone()).filter(|_| ticks.is_empty());
    let in_a_heading =
        unanswered.iter().find_map(|number| learner[number - 1].possible_answer.clone());
    Ok(Answers {
        unrecognised: misplaced
            .filter(|_| !unanswered.is_empty())
            .or(annotated)
            .or(under_the_choices.map(str::to_owned))
            .or(in_a_heading),
        choice,
        right_choice: right
            .and_then(|it| asked.choices.get(it))
            .map_or(String::new(), |it| it.words.clone()),
        reason: single_spaced(&reason.collect::<Vec<_>>().join(" ")),
        unanswered,
        answers,
        strict_answers,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("../../workbook/tests/fixtures/notes-1.md");
    const KEY: &str =
        "## 1. Which?\n\n- [ ] Red.\n  > No.\n- [x] Green.\n- [ ] Blue.\n\nIt is\ngrass.\n";

    fn choice_of(list: &str) -> Choice {
        compare(&format!("## 1. Which?\n{list}"), KEY, KEY).unwrap().choice
    }

    #[test]
    fn notes_of_format_1_are_read() {
        let parsed = compare(FORMAT_1, KEY, KEY).unwrap();
        assert_eq!((parsed.choice, parsed.unanswered), (Choice::Right, vec![3]));
        assert_eq!([parsed.right_choice, parsed.reason], ["Green.", "It is grass."]);
        assert_eq!(
            parsed.answers,
            ["Green.", "Because.\n\n## A heading of my own\n\nAnd more.", ""]
        );
    }

    #[test]
    fn a_tick_counts_however_it_is_typed() {
        for tick in ["- [x]", "- [X]", "* [x ]", "  - [ x]", "-[x]", "- [✓]", "- [✔️]"] {
            assert_eq!(choice_of(&format!("- [ ] Red.\n{tick} Green.  ")), Choice::Right, "{tick}");
        }
        assert_eq!(choice_of("- [x] Green."), Choice::Right);
        assert_eq!(choice_of("- [] Red.\n- [x] Green, I think."), Choice::Right);
    }

    #[test]
    fn a_heading_counts_however_it_is_retyped() {
        let starter = "## 1. Which?\n## 2. Why is it so, in `spring`?\n## 3. And then?\n";
        for two in [
            "## 2)",
            "### 2.",
            "##2",
            "## Question 2: why",
            "**2.** Why?",
            "Q2:",
            "2. Why is it so, in spring?",
            "# Why is it so, in `spring`?",
        ] {
            let parsed = compare(
                &format!("## 1)\n- [x] Green.\n{two}\nSun.\n### 1. First\n#### 3\nRain."),
                KEY,
                starter,
            )
            .unwrap();
            assert_eq!(parsed.answers, ["Green.", "Sun.\n### 1. First", "Rain."], "{two}");
            assert_eq!(parsed.unrecognised, None);
        }
    }

    const STARTER: &str = "## 1. Which?\n- [ ] Red.\n- [ ] Green.\n- [ ] Blue.\n\
        ## 2. Why is it so, in `spring`?\n## 3. And then?\n";

    /// Parses the starter's notes after replacing the first text of each pair with the second.
    fn edited(edits: &[(&str, &str)]) -> Answers {
        let text = edits.iter().fold(STARTER.to_owned(), |text, (old, new)| text.replace(old, new));
        compare(&text, KEY, STARTER).unwrap()
    }

    #[test]
    fn an_answer_on_the_line_of_its_question_is_read() {
        for line in [
            "## 2. Why is it so, in `spring`? The `sun`.",
            "## 2. why is it so in spring: The `sun`.",
            "## 2. Why so? The `sun`.",
            "## 2. The `sun`.",
            "**2.** The `sun`.",
            "Q2: The `sun`.",
            "2. Why is it so, in spring? The `sun`.",
        ] {
            let parsed = edited(&[("## 2. Why is it so, in `spring`?", &format!("{line}\nMore."))]);
            assert_eq!(parsed.answers[1], "The `sun`.\nMore.", "{line}");
        }
        assert_eq!(
            edited(&[("Why is it so, in `spring`?", "Say why it is so.")]).unanswered,
            [1, 2, 3]
        );
        assert_eq!(edited(&[("Which?", "Which? The second")]).unrecognised.unwrap(), "The second");
        assert_eq!(
            edited(&[("And then?", "How did an earlier release ask?")]).unanswered,
            [1, 2, 3]
        );
    }

    #[test]
    fn an_answer_that_ends_in_a_question_mark_is_read_or_reported() {
        let heading = |text| edited(&[("Why is it so, in `spring`?", text)]);
        assert_eq!(heading("Why? The sun is back, right?").answers[1], "The sun is back, right?");
        assert_eq!(
            heading("The sun is back, right?").unrecognised.unwrap(),
            "The sun is back, right?"
        );
        for retyped in ["Why is it so? In spring?", "Why so, then?", "What is the cause?\nSun."] {
            let parsed = heading(retyped);
            assert!(parsed.unrecognised.is_none() && !parsed.answers[1].contains('?'), "{retyped}");
        }
    }

    #[test]
    fn numbered_headings_inside_an_answer_stay_in_it() {
        for own in ["## 1. Sun\nWarm.\n## 2. Rain\nWet.\n## 3. Soil\nRich.", "### 3) Soil\nRich."] {
            let (second, third) = (format!("`?\n{own}\n"), format!("then?\n{own}\n"));
            let parsed = edited(&[("[ ] G", "[x] G"), ("`?\n", &second), ("then?\n", &third)]);
            assert_eq!(parsed.answers, ["Green.", own, own]);
        }
        let at_the_end = edited(&[("then?\n", "then?\n## 2.\nSun.\n## 3.\nRain.")]);
        assert_eq!(at_the_end.answers, ["", "Sun.", "Rain."]);
    }

    #[test]
    fn a_tick_outside_its_box_counts_and_any_other_sign_is_reported() {
        for line in [
            "- [ ] x Green.",
            "- [ ]xGreen.",
            "- [] [x] Green.",
            "- [ ] Green. ✓",
            "- [ ] Green. (X)",
            "- x[ ] Green.",
            "- [xx] Green.",
            "- x Green.",
            "2. [x] Green.",
            "- [ ] x Green, I think.",
        ] {
            let parsed = edited(&[("- [ ] Green.", line)]);
            assert_eq!((parsed.choice, parsed.unrecognised), (Choice::Right, None), "{line}");
        }
        assert_eq!(edited(&[("[ ] G", "[x] G"), ("Red.", "Red. x")]).choice, Choice::Right);
        for line in ["- [ ] Green. <- this one", "- [ ] **Green.**"] {
            let parsed = edited(&[("- [ ] Green.", line)]);
            assert_eq!(
                (parsed.choice, parsed.unrecognised.as_deref()),
                (Choice::Unticked, Some(line))
            );
        }
    }

    #[test]
    fn every_starter_reads_as_unanswered_and_every_solution_as_answered() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let course = Course::open(&root).unwrap();
        for exercise in &course.exercises {
            let read_answers = |folder: std::path::PathBuf| {
                parse_answers(&course, exercise, &read(&folder.join("notes.md")).unwrap()).unwrap()
            };
            let (blank, key) = (
                read_answers(course.starter(exercise)),
                read_answers(course.solution(exercise).unwrap()),
            );
            assert_eq!(
                (blank.unanswered.len(), blank.unrecognised),
                (3, None),
                "{}",
                exercise.name
            );
            assert_eq!((key.unanswered.len(), key.choice), (0, Choice::Right), "{}", exercise.name);
        }
    }

    #[test]
    fn notes_with_an_earlier_wording_are_read_and_marked_as_before() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let course = Course::open(&root).unwrap();
        // The position of the right choice in each exercise of release c1aa703.
        let right = "2203123121212130223131201301231231121231";
        for (exercise, right) in course.exercises.iter().zip(right.bytes()) {
            let blank = wording::earlier(exercise.number).next().unwrap();
            let parse = |text: &str| parse_answers(&course, exercise, text).unwrap();
            assert!(has_title(exercise, blank));
            assert_eq!((parse(blank).unanswered.len(), parse(blank).unrecognised), (3, None));

            let choices: Vec<&str> = blank.lines().filter(|it| it.starts_with("- [ ] ")).collect();
            for (index, choice) in choices.iter().enumerate() {
                // With the other choices deleted, only the words tell which one this is.
                let others = choices.iter().filter(|other| *other != choice);
                let text =
                    others.fold(blank.to_owned(), |text, it| text.replace(&format!("{it}\n"), ""));
                let parsed = parse(
                    &text.replace("- [ ] ", "- [x] ").replace("<!-- Your answer. -->", "Mine."),
                );
                let is_right = index == usize::from(right - b'0');
                assert_eq!(parsed.choice == Choice::Right, is_right, "{}: {choice}", exercise.name);
                assert_eq!(parsed.answers, [&choice["- [ ] ".len()..], "Mine.", "Mine."]);
            }
        }
    }

    #[test]
    fn code_in_an_answer_keeps_its_layout() {
        let code = "    indented\n```rust\nif a {\n    // <!-- b -->\n### 3\n}\n```";
        assert_eq!(compare(&format!("## 2.\n\n{code}\n"), KEY, KEY).unwrap().answers[1], code);
    }

    #[test]
    fn text_that_is_not_accepted_as_an_answer_is_reported() {
        let starter = "<!-- notes format 1 -->\n# 1. Title\n## 1. Which?\n<!-- Your answer. -->\n";
        let unrecognised = |text: &str| compare(text, KEY, starter).unwrap().unrecognised;
        assert_eq!(unrecognised(starter), None);
        assert_eq!(unrecognised("1. green\n2. because").unwrap(), "1. green");
        assert_eq!(unrecognised("## 1. Which?\nThe second.").unwrap(), "The second.");
        assert_eq!(unrecognised("## 2. Why?\n<!-- Because. -->").unwrap(), "Because.");
    }

    #[test]
    fn other_ticks_and_none_are_told_apart() {
        assert_eq!(choice_of("- [ ] Red.\n- [x] Blue."), Choice::Wrong);
        assert_eq!(choice_of("- [x] Red.\n- [x] Green."), Choice::Several);
        assert_eq!(choice_of("- [ ] Green.\n<!-- Tick one:\n- [x] -->"), Choice::Unticked);
        assert_eq!(compare("", KEY, KEY).unwrap().unanswered, [1, 2, 3]);
        assert!(compare("<!-- notes format 2 -->", KEY, KEY).is_err());
    }
}

#[cfg(test)]
mod properties;
