//! `progress`, and what follows a pass: the mark for the notes, and where to go next.

use anstream::print;
use anstyle::Style;
use anyhow::Result;
use course::{
    Course, Exercise, Exit, contents,
    notes::{self, Choice, Marked},
    report::{self, paragraph, step},
    starter_edits,
};
use trace::{
    terminal::{BOLD, DIM, GREEN, RED, YELLOW},
    text::clip,
};

use crate::progress::{Progress, Standing};

/// The columns before a title, and those after it.
const LEFT: usize = 15;
const RIGHT: usize = 18;

pub fn show(course: &Course, exercise: Option<&Exercise>) -> Result<Exit> {
    let (progress, width) = (Progress::open(course)?, report::width());
    match exercise {
        None => print!("{}", everything(course, &progress, width)),
        Some(exercise) => {
            let notes = notes::mark(course, exercise);
            let row = row(course, &progress, exercise, &notes, width);
            print!("{row}\n{}", with_reminder(exercise, &notes, width));
        }
    }
    let shown =
        course.exercises.iter().filter(|it| exercise.is_none_or(|one| one.number == it.number));
    for warning in shown.flat_map(|it| starter_edits::warnings(course, it)) {
        print!("\n{}", paragraph(&warning, width));
    }
    Ok(Exit::Pass)
}

fn everything(course: &Course, progress: &Progress, width: usize) -> String {
    let (pages, mut out, mut last_part) = (contents::pages(course), String::new(), None);
    let marked: Vec<_> = course.exercises.iter().map(|it| (it, notes::mark(course, it))).collect();
    for (exercise, notes) in &marked {
        let part = pages.iter().find(|page| page.name == exercise.name).map(|page| &page.part);
        if let Some(title) = part.filter(|_| part != last_part) {
            out += &format!("\n{BOLD}{}{BOLD:#}\n", clip(title, width));
        }
        last_part = part;
        out += &row(course, progress, exercise, notes, width);
    }
    let standings: Vec<_> =
        course.exercises.iter().map(|it| progress.standing(course, it)).collect();
    let passed = standings.iter().filter(|it| **it == Standing::Passed).count();
    let mut summary = format!("{passed} of {} passed.", standings.len());
    if standings.contains(&Standing::EditedSincePass) {
        summary += " \"Edited\" means edited since it passed: check it again.";
    }
    if marked.iter().any(|(_, notes)| notes.as_ref().is_ok_and(|it| it.unread.is_some())) {
        summary += " \"Check\" means that some text in the notes counts as no answer: `make progress N` shows it.";
    }
    out += &format!("\n{}\n", paragraph(&summary, width));

    let chose = |wanted| {
        marked.iter().filter(move |(_, notes)| notes.as_ref().is_ok_and(|it| it.choice == wanted))
    };
    for (exercise, notes) in chose(Choice::Wrong) {
        out += &format!("  {BOLD}Exercise {}{BOLD:#}\n{}\n", exercise.number, choice(notes, width));
    }
    if chose(Choice::Right).next().is_some() {
        out += &step("why", "`make progress N` gives the reason for an answer");
    }
    out + &way_to(course, progress.current(course))
}

fn row(
    course: &Course,
    progress: &Progress,
    exercise: &Exercise,
    notes: &Result<Marked>,
    width: usize,
) -> String {
    let (word, style) = match progress.standing(course, exercise) {
        Standing::Untouched => ("untouched", DIM),
        Standing::Begun => ("begun", Style::new()),
        Standing::Failed => ("failed", RED),
        Standing::Passed => ("passed", GREEN),
        Standing::EditedSincePass => ("edited", YELLOW),
    };
    let notes = match notes {
        Ok(marked) if marked.unread.is_some() => {
            Some(format!("notes {}/3, check", 3 - marked.empty.len()))
        }
        Ok(marked) if marked.empty.len() == 3 && !progress.has_ever_passed(exercise) => None,
        Ok(marked) => Some(match (3 - marked.empty.len(), marked.choice) {
            (count, Choice::Right) => format!("notes {count}/3, right"),
            (count, Choice::Wrong | Choice::Several) => format!("notes {count}/3, wrong"),
            (count, Choice::Unticked | Choice::Unmarked) => format!("notes {count}/3"),
        }),
        Err(_) => Some("notes unreadable".into()),
    };
    let room = width.saturating_sub(LEFT + notes.as_ref().map_or(0, |_| RIGHT)).min(68);
    let (title, notes) = (clip(&exercise.about.title, room), notes.unwrap_or_default());
    let line = format!("{:>3} {style}{word:<9}{style:#}  {title:<room$}  {notes}", exercise.number);
    format!("{}\n", line.trim_end())
}

/// The mark for the fixed-choice question. The answer is told only to one who has chosen.
fn choice(notes: &Result<Marked>, width: usize) -> String {
    let text = match notes {
        Ok(Marked { choice, answer, reason, .. }) => match choice {
            Choice::Unticked | Choice::Unmarked => return String::new(),
            Choice::Several => "Question 1 has more than one tick. Choose one.".into(),
            Choice::Right => format!("Your answer to question 1 is right. {reason}"),
            Choice::Wrong => {
                format!("Your answer to question 1 is wrong. It should be \"{answer}\" {reason}")
            }
        },
        Err(error) => format!("Your notes cannot be marked: {error:#}."),
    };
    paragraph(&text, width)
}

/// That mark, and a reminder of the questions that are still open.
pub fn marks(course: &Course, exercise: &Exercise, width: usize) -> String {
    with_reminder(exercise, &notes::mark(course, exercise), width)
}

fn with_reminder(exercise: &Exercise, notes: &Result<Marked>, width: usize) -> String {
    let choice = choice(notes, width);
    let open = match notes.as_ref().map_or(&[][..], |marked| &marked.empty) {
        [] => String::new(),
        [one] => format!(" (question {one} is unanswered)"),
        [one, other] => format!(" (questions {one} and {other} are unanswered)"),
        _ => " (nothing is written down yet)".into(),
    };
    let unread = notes.as_ref().ok().and_then(|marked| marked.unread.as_ref()).map(|words| {
        paragraph(&format!("\"{}\" is in your notes, and counts as no answer. Tick a box, and write under each heading, outside its comment.", clip(words, 40)), width)
    });
    let choice = choice + &unread.unwrap_or_default();
    let gap = if choice.is_empty() { "" } else { "\n" };
    format!("{choice}{gap}{}", step("notes", &format!("{}/notes.md{open}", exercise.path())))
}

/// What to read and edit after passing `exercise`.
pub fn onwards(course: &Course, exercise: &Exercise) -> String {
    let progress = Progress::open(course).unwrap_or_default();
    way_to(course, progress.next_after(course, exercise.number))
}

fn way_to(course: &Course, next: Option<&Exercise>) -> String {
    let Some(next) = next else { return step("next", "Nothing: every exercise has passed.") };
    let pages = contents::pages(course);
    let lessons = contents::lessons_before(&pages, &next.name).iter().map(|it| it.title.clone());
    let titles = lessons.chain([format!("Chapter {}: {}", next.number, next.about.title)]);
    let labels = ["next"].into_iter().chain(std::iter::repeat("then"));
    let reading: String = labels.zip(titles).map(|(label, title)| step(label, &title)).collect();
    reading + &step("edit", &course.files_to_edit(next))
}
