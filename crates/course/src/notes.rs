//! Reads a learner's `notes.md`, and marks its fixed-choice question against the solution's.

mod choices;
mod headings;
mod reading;

use anyhow::Result;
use host::files::read;

use self::{
    choices::Tick,
    headings::QUESTIONS,
    reading::{Notes, parse},
};
use crate::{Course, Exercise};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Unticked,
    Several,
    Right,
    Wrong,
    /// Ticked, in a course that has no solutions to mark it by.
    Unmarked,
}

pub struct Marked {
    pub choice: Choice,
    /// The right choice, and why it is.
    pub answer: String,
    pub reason: String,
    /// The numbers of the questions that have no answer yet.
    pub empty: Vec<usize>,
    /// For each question, what was ticked or written.
    pub answers: Vec<String>,
    /// The part of each answer that is where the starter asks for it: in a box, or under the
    /// question and above any numbered heading.
    pub plain_answers: Vec<String>,
    /// The first line that looks like an answer, and was taken for none.
    pub unread: Option<String>,
}

/// Notes that are missing have no answers, which is not an error.
pub fn mark(course: &Course, exercise: &Exercise) -> Result<Marked> {
    let path = course.root.join(exercise.path()).join("notes.md");
    let theirs = if path.exists() { read(&path)? } else { String::new() };
    mark_text(course, exercise, &theirs)
}

pub fn mark_text(course: &Course, exercise: &Exercise, theirs: &str) -> Result<Marked> {
    let key = course.solution(exercise).and_then(|folder| read(&folder.join("notes.md")));
    let asked = read(&course.starter(exercise).join("notes.md"));
    compare(theirs, &key.unwrap_or_default(), &asked.unwrap_or_default())
}

/// The solution's answers, if the course has them.
pub fn ours(course: &Course, exercise: &Exercise) -> Option<Vec<String>> {
    let key = read(&course.solution(exercise).ok()?.join("notes.md")).ok()?;
    mark_text(course, exercise, &key).ok().map(|marked| marked.answers)
}

/// The text of each question, with its number.
pub fn questions(course: &Course, exercise: &Exercise) -> Result<Vec<String>> {
    let asked = read(&course.starter(exercise).join("notes.md"))?;
    Ok(asked.lines().filter_map(|line| line.strip_prefix("## ")).map(str::to_owned).collect())
}

fn compare(theirs: &str, key: &str, asked: &str) -> Result<Marked> {
    let (Notes { questions: theirs, stray }, [key, ..]) =
        (parse(theirs, asked)?, parse(key, asked)?.questions);
    let right = key.choices.iter().position(|it| it.is_ticked());
    // By its words, since the learner may have deleted the others. Failing that, by its place.
    let place = |(index, words): (usize, &String)| {
        key.choices.iter().position(|it| it.words.eq_ignore_ascii_case(words)).unwrap_or(index)
    };
    let choices = &theirs[0].choices;
    let has_ticked_box = choices.iter().any(|it| it.tick == Tick::InTheBox);
    let counts = if has_ticked_box { Tick::InTheBox } else { Tick::Beside };
    let ticked = choices.iter().enumerate().filter(|(_, it)| it.tick == counts);
    let ticks: Vec<usize> = ticked.clone().map(|(index, it)| place((index, &it.words))).collect();
    let choice = match ticks[..] {
        [] => Choice::Unticked,
        [_] if right.is_none() => Choice::Unmarked,
        [tick] if Some(tick) == right => Choice::Right,
        [_] => Choice::Wrong,
        _ => Choice::Several,
    };
    let ticked = ticked.map(|(_, it)| it.words.as_str()).collect::<Vec<_>>().join("\n");
    let in_a_box = if has_ticked_box { ticked.clone() } else { String::new() };
    let plain_answers =
        [in_a_box].into_iter().chain(theirs[1..].iter().map(|it| it.plain_prose.clone())).collect();
    let written = theirs[1..]
        .iter()
        .map(|question| question.prose.trim_start_matches('\n').trim_end().to_owned());
    let answers: Vec<String> = [ticked].into_iter().chain(written).collect();
    let empty: Vec<usize> =
        (1..=QUESTIONS).filter(|number| answers[number - 1].is_empty()).collect();
    // Words under the choices are a reason, unless an answer is missing which they might be.
    let under_the_choices =
        theirs[0].prose.lines().find(|line| !line.is_empty() && !empty.is_empty());
    let annotated = choices.iter().find_map(|it| it.annotated.clone()).filter(|_| ticks.is_empty());
    let in_a_heading = empty.iter().find_map(|number| theirs[number - 1].possible_answer.clone());
    Ok(Marked {
        unread: stray
            .filter(|_| !empty.is_empty())
            .or(annotated)
            .or(under_the_choices.map(str::to_owned))
            .or(in_a_heading),
        choice,
        answer: right.map(|right| key.choices[right].words.clone()).unwrap_or_default(),
        reason: key.prose.split_whitespace().collect::<Vec<_>>().join(" "),
        empty,
        answers,
        plain_answers,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("../../workbook/tests/fixtures/notes-1.md");
    const KEY: &str = "## 1. Which?\n\n- [ ] Red.\n- [x] Green.\n- [ ] Blue.\n\nIt is\ngrass.\n";

    fn choice_of(list: &str) -> Choice {
        compare(&format!("## 1. Which?\n{list}"), KEY, KEY).unwrap().choice
    }

    #[test]
    fn format_1_notes_open_whole() {
        let marked = compare(FORMAT_1, KEY, KEY).unwrap();
        assert_eq!((marked.choice, marked.empty), (Choice::Right, vec![3]));
        assert_eq!([marked.answer, marked.reason], ["Green.", "It is grass."]);
        assert_eq!(
            marked.answers,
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
        let asked = "## 1. Which?\n## 2. Why is it so, in `spring`?\n## 3. And then?\n";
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
            let marked = compare(
                &format!("## 1)\n- [x] Green.\n{two}\nSun.\n### 1. First\n#### 3\nRain."),
                KEY,
                asked,
            )
            .unwrap();
            assert_eq!(marked.answers, ["Green.", "Sun.\n### 1. First", "Rain."], "{two}");
            assert_eq!(marked.unread, None);
        }
    }

    const ASKED: &str = "## 1. Which?\n- [ ] Red.\n- [ ] Green.\n- [ ] Blue.\n\
        ## 2. Why is it so, in `spring`?\n## 3. And then?\n";

    /// The starter's notes with each first text replaced by the second.
    fn edited(edits: &[(&str, &str)]) -> Marked {
        let text = edits.iter().fold(ASKED.to_owned(), |text, (old, new)| text.replace(old, new));
        compare(&text, KEY, ASKED).unwrap()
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
            let marked = edited(&[("## 2. Why is it so, in `spring`?", &format!("{line}\nMore."))]);
            assert_eq!(marked.answers[1], "The `sun`.\nMore.", "{line}");
        }
        assert_eq!(edited(&[("Why is it so, in `spring`?", "Say why it is so.")]).empty, [1, 2, 3]);
        assert_eq!(edited(&[("Which?", "Which? The second")]).unread.unwrap(), "The second");
        assert_eq!(edited(&[("And then?", "How did an earlier release ask?")]).empty, [1, 2, 3]);
    }

    #[test]
    fn an_answer_that_ends_in_a_question_mark_is_read_or_reported() {
        let heading = |text| edited(&[("Why is it so, in `spring`?", text)]);
        assert_eq!(heading("Why? The sun is back, right?").answers[1], "The sun is back, right?");
        assert_eq!(heading("The sun is back, right?").unread.unwrap(), "The sun is back, right?");
        for retyped in ["Why is it so? In spring?", "Why so, then?", "What is the cause?\nSun."] {
            let marked = heading(retyped);
            assert!(marked.unread.is_none() && !marked.answers[1].contains('?'), "{retyped}");
        }
    }

    #[test]
    fn numbered_headings_inside_an_answer_stay_in_it() {
        for own in ["## 1. Sun\nWarm.\n## 2. Rain\nWet.\n## 3. Soil\nRich.", "### 3) Soil\nRich."] {
            let (second, third) = (format!("`?\n{own}\n"), format!("then?\n{own}\n"));
            let marked = edited(&[("[ ] G", "[x] G"), ("`?\n", &second), ("then?\n", &third)]);
            assert_eq!(marked.answers, ["Green.", own, own]);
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
            let marked = edited(&[("- [ ] Green.", line)]);
            assert_eq!((marked.choice, marked.unread), (Choice::Right, None), "{line}");
        }
        assert_eq!(edited(&[("[ ] G", "[x] G"), ("Red.", "Red. x")]).choice, Choice::Right);
        for line in ["- [ ] Green. <- this one", "- [ ] **Green.**"] {
            let marked = edited(&[("- [ ] Green.", line)]);
            assert_eq!((marked.choice, marked.unread.as_deref()), (Choice::Unticked, Some(line)));
        }
    }

    #[test]
    fn every_starter_reads_as_unanswered_and_every_solution_as_answered() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let course = Course::open(&root).unwrap();
        for exercise in &course.exercises {
            let mark = |folder: std::path::PathBuf| {
                mark_text(&course, exercise, &read(&folder.join("notes.md")).unwrap()).unwrap()
            };
            let (blank, key) =
                (mark(course.starter(exercise)), mark(course.solution(exercise).unwrap()));
            assert_eq!((blank.empty.len(), blank.unread), (3, None), "{}", exercise.name);
            assert_eq!((key.empty.len(), key.choice), (0, Choice::Right), "{}", exercise.name);
        }
    }

    #[test]
    fn code_keeps_its_shape() {
        let code = "    indented\n```rust\nif a {\n    // <!-- b -->\n### 3\n}\n```";
        assert_eq!(compare(&format!("## 2.\n\n{code}\n"), KEY, KEY).unwrap().answers[1], code);
    }

    #[test]
    fn words_that_were_taken_for_no_answer_are_told() {
        let asked = "<!-- notes format 1 -->\n# 1. Title\n## 1. Which?\n<!-- Your answer. -->\n";
        let unread = |text: &str| compare(text, KEY, asked).unwrap().unread;
        assert_eq!(unread(asked), None);
        assert_eq!(unread("1. green\n2. because").unwrap(), "1. green");
        assert_eq!(unread("## 1. Which?\nThe second.").unwrap(), "The second.");
        assert_eq!(unread("## 2. Why?\n<!-- Because. -->").unwrap(), "Because.");
    }

    #[test]
    fn other_ticks_and_none_are_told_apart() {
        assert_eq!(choice_of("- [ ] Red.\n- [x] Blue."), Choice::Wrong);
        assert_eq!(choice_of("- [x] Red.\n- [x] Green."), Choice::Several);
        assert_eq!(choice_of("- [ ] Green.\n<!-- Tick one:\n- [x] -->"), Choice::Unticked);
        assert_eq!(compare("", KEY, KEY).unwrap().empty, [1, 2, 3]);
        assert!(compare("<!-- notes format 2 -->", KEY, KEY).is_err());
    }
}

#[cfg(test)]
mod properties;
