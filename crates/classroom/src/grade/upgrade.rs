//! The grades that an upgrade of the checker has changed.

use super::results::{Mark, Outcome, Results, Student};

/// A sentence for each exercise whose points differ, though its code is the same.
pub fn changes<'a>(before: &Results, now: &'a Results) -> Vec<(&'a Student, String)> {
    let mut changes = Vec::new();
    for student in &now.students {
        let Some(earlier) =
            before.students.iter().find(|it| it.id == student.id || it.id == student.upload)
        else {
            continue;
        };
        for (mark, column) in student.exercises.iter().zip(&now.exercises) {
            let mut marks = earlier.exercises.iter().zip(&before.exercises);
            let Some((old, was)) = marks.find(|(it, _)| it.exercise == mark.exercise) else {
                continue;
            };
            // Results of the first release have no digest of the code, and no share.
            let is_same_code = old.code.is_empty() || old.code == mark.code;
            let differs = match old.share.zip(mark.share) {
                Some((before, now)) => {
                    before != now || (mark.reread.contains(&1) && old.points != mark.points)
                }
                None => {
                    verdict(old) != verdict(mark)
                        || (was.most == column.most
                            && !old.overridden
                            && !mark.overridden
                            && old.points != mark.points)
                }
            };
            let is_judged = ![old, mark].iter().any(|it| it.outcome == Outcome::Pending);
            if differs && is_same_code && is_judged && was.seeds == column.seeds {
                changes.push((student, sentence(old, mark)));
            }
        }
    }
    changes
}

/// An old starter, run against a new one, fails.
fn verdict(mark: &Mark) -> Outcome {
    if mark.outcome == Outcome::Untouched { Outcome::Failed } else { mark.outcome }
}

fn sentence(old: &Mark, new: &Mark) -> String {
    let [from, to] =
        [old, new].map(|it| it.points.map_or("no grade".into(), |points| points.to_string()));
    let notes = (old.choice != new.choice).then_some(" Question 1 of the notes is read otherwise.");
    let doubt = old
        .code
        .is_empty()
        .then_some(" The earlier results do not say whether the upload was the same.");
    let why = format!("Before: {} Now: {}", old.explanation(), new.explanation());
    format!(
        "Exercise {} went from {from} to {to}. {why}{}{}",
        new.exercise,
        notes.unwrap_or_default(),
        doubt.unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::{super::results::fixture, *};

    #[test]
    fn only_the_same_code_with_other_points_is_the_upgrades_doing() {
        let (mut before, mut now) = (fixture(), fixture());
        assert!(changes(&before, &now).is_empty());
        let mark = &mut now.students[1].exercises[0];
        (mark.outcome, mark.points, mark.code) = (Outcome::Passed, Some(2.0), "a".into());
        let [(student, words)] = &changes(&before, &now)[..] else { panic!() };
        assert_eq!(student.id, "1002");
        assert!(
            words.contains("to 2. Before: missed-delete") && words.contains("Now: It passed"),
            "{words}"
        );
        before.students[1].exercises[0].code = "b".into();
        assert!(changes(&before, &now).is_empty());
    }
}
