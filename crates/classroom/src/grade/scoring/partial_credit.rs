//! Partial credit: the fraction of an exercise's points that a program gets although it fails.
//!
//! A student's runs are compared with runs of the exercise's unedited code, the starter, with the
//! same random seeds. A check is a series of steps called scenes. Some checks also score separate
//! requirements.

use anyhow::Result;
use course::{Course, Exercise};
use trace::{EventKind, Trace, Verdict};

use crate::grade::results::Run;

/// The credit for a case, a debugging exercise with two bugs whose check has one requirement for
/// each day of a week. Students have different bugs, so their results cannot be compared with the
/// starter's. One bug counts as fixed, for half the points, if with every seed all days ran and the
/// first passed, and only one day fails over all seeds.
pub fn share_of_a_case(student: &[Run], starter: &[Run]) -> f64 {
    let broken = student
        .iter()
        .flat_map(|run| &run.requirements)
        .filter(|day| !day.met)
        .map(|day| &day.code);
    let broken: std::collections::BTreeSet<_> = broken.collect();
    let ran_every_day = student.iter().all(|run| {
        run.requirements.len() == starter[0].requirements.len() && run.requirements[0].met
    });
    if ran_every_day && broken.len() == 1 { 0.5 } else { 0.0 }
}

/// The credit for any other exercise. Of the points for the requirements that the starter breaks,
/// it is the fraction that the student earns with every seed. Without such requirements, it is the
/// fraction of scenes that the student gets through, counted from the one in which the starter
/// fails. `scenes` is the number of scenes, or 0 if the rubric gives no credit for them.
pub fn share(student: &[Run], starter: &[Run], scenes: usize) -> f64 {
    let meets = |run: &Run, code: &str| run.requirements.iter().any(|it| it.code == code && it.met);
    let broken_by_starter =
        starter[0].requirements.iter().filter(|it| !starter.iter().any(|run| meets(run, &it.code)));
    let requirements: Vec<_> = broken_by_starter.collect();
    if !requirements.is_empty() {
        let met = requirements.iter().filter(|it| student.iter().all(|run| meets(run, &it.code)));
        let earned: u32 = met.map(|requirement| requirement.points).sum();
        let possible: u32 = requirements.iter().map(|requirement| requirement.points).sum();
        return f64::from(earned) / f64::from(possible.max(1));
    }
    let Some(start) = starter.iter().map(|run| run.scene).max().filter(|start| *start <= scenes)
    else {
        return 0.0;
    };
    let failures = student.iter().filter(|run| run.verdict == Verdict::Fail);
    let reached = failures.map(|run| run.scene.min(scenes)).min().unwrap_or(0);
    reached.saturating_sub(start) as f64 / (scenes - start + 1) as f64
}

/// How many scenes the exercise's check has. They are counted in the recorded run of the solution,
/// because a failing run stops early.
pub fn scene_count(course: &Course, exercise: &Exercise) -> Result<usize> {
    let trace = Trace::open(&course.solution_recording(exercise))?;
    Ok(trace.events.iter().filter(|event| matches!(event.kind, EventKind::Scene { .. })).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(scene: usize, met: &[bool]) -> Run {
        let requirement = |(met, points): (&bool, u32)| trace::RequirementResult {
            code: points.to_string(),
            text: String::new(),
            points,
            chapters: Vec::new(),
            met: *met,
            tested: true,
        };
        let requirements = met.iter().zip([10, 20, 30, 50]).map(requirement).collect();
        Run {
            seed: 1,
            verdict: Verdict::Fail,
            trace: String::new(),
            findings: Vec::new(),
            requirements,
            scene,
        }
    }

    #[test]
    fn a_requirement_counts_if_it_is_met_on_every_seed_and_the_starter_breaks_it() {
        let starter = [run(1, &[true, false, false, false])];
        let student = [run(1, &[true, true, true, false]), run(1, &[true, true, false, true])];
        assert_eq!(share(&student, &starter, 0), 0.2);
        assert_eq!(share(&starter, &starter, 0), 0.0);
        assert_eq!(share(&[run(0, &[])], &starter, 0), 0.0);
    }

    #[test]
    fn a_scene_counts_only_by_the_rubric_and_beyond_the_starters() {
        let share_at = |scene, scenes| share(&[run(scene, &[])], &[run(2, &[])], scenes);
        assert_eq!([0, 2, 3, 5, 9].map(|scene| share_at(scene, 5)), [0.0, 0.0, 0.25, 0.75, 0.75]);
        assert_eq!(share_at(5, 0), 0.0);
    }

    #[test]
    fn a_case_is_worth_half_with_one_day_broken_whichever_it_is() {
        let starter = [run(1, &[true, false, false, true])];
        let share_of = |days: &[bool]| share_of_a_case(&[run(1, days)], &starter);
        assert_eq!(
            [share_of(&[true, true, true, false]), share_of(&[true, false, true, true])],
            [0.5; 2]
        );
        assert_eq!(
            [
                share_of(&[true, true, false, false]),
                share_of(&[false, true, true, true]),
                share_of(&[])
            ],
            [0.0; 3]
        );
    }
}
