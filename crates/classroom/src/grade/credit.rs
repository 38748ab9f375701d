//! The share of an exercise's points that a probe earns although it fails.

use anyhow::Result;
use course::Course;
use trace::{EventKind, Trace, Verdict};

use super::results::Run;

/// Deals break different days, so a case is not compared with the starter. One of its two bugs is
/// mended if the probe plays the whole week, and breaks the same one day on every seed.
pub fn share_of_a_case(theirs: &[Run], starter: &[Run]) -> f64 {
    let broken =
        theirs.iter().flat_map(|run| &run.promises).filter(|day| !day.met).map(|day| &day.code);
    let broken: std::collections::BTreeSet<_> = broken.collect();
    let is_whole = theirs
        .iter()
        .all(|run| run.promises.len() == starter[0].promises.len() && run.promises[0].met);
    if is_whole && broken.len() == 1 { 0.5 } else { 0.0 }
}

/// The part of what the starter lacks that a failing probe has, on every seed. With no `scenes`,
/// only promises count.
pub fn share(theirs: &[Run], starter: &[Run], scenes: usize) -> f64 {
    let keeps = |run: &Run, code: &str| run.promises.iter().any(|it| it.code == code && it.met);
    let open =
        starter[0].promises.iter().filter(|it| !starter.iter().any(|run| keeps(run, &it.code)));
    let weigh = |it: &trace::RequirementResult| {
        (it.points * u32::from(theirs.iter().all(|run| keeps(run, &it.code))), it.points)
    };
    if let Some((earned, most)) = open.map(weigh).reduce(|a, b| (a.0 + b.0, a.1 + b.1)) {
        return f64::from(earned) / f64::from(most.max(1));
    }
    let Some(start) = starter.iter().map(|run| run.scene).max().filter(|start| *start <= scenes)
    else {
        return 0.0;
    };
    let failures = theirs.iter().filter(|run| run.verdict == Verdict::Fail);
    let reached = failures.map(|run| run.scene.min(scenes)).min().unwrap_or(0);
    reached.saturating_sub(start) as f64 / (scenes - start + 1) as f64
}

/// By the solution's run that the book shows, since a run that fails stops early.
pub fn scenes_of(course: &Course, number: u32) -> Result<usize> {
    let trace = Trace::open(&course.root.join(format!("src/recorded/{number:02}-solution.jsonl")))?;
    Ok(trace.events.iter().filter(|event| matches!(event.kind, EventKind::Scene { .. })).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(scene: usize, kept: &[bool]) -> Run {
        let promise = |(kept, points): (&bool, u32)| trace::RequirementResult {
            code: points.to_string(),
            text: String::new(),
            points,
            chapters: Vec::new(),
            met: *kept,
            tested: true,
        };
        let promises = kept.iter().zip([10, 20, 30, 50]).map(promise).collect();
        Run {
            seed: 1,
            verdict: Verdict::Fail,
            trace: String::new(),
            findings: Vec::new(),
            promises,
            scene,
        }
    }

    #[test]
    fn a_promise_counts_if_it_is_kept_on_every_seed_and_the_starter_breaks_it() {
        let starter = [run(1, &[true, false, false, false])];
        let theirs = [run(1, &[true, true, true, false]), run(1, &[true, true, false, true])];
        assert_eq!(share(&theirs, &starter, 0), 0.2);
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
