//! Loads the scenario that comes with an exercise: a kuttl test case, for `workbook hunt N` to run
//! while it injects faults.

use anyhow::{Result, ensure};
use course::{Course, Exercise};
use hunt::Scenario;

/// The exercise's scenario, with the course's CRDs added.
pub async fn scenario_of(course: &Course, exercise: &Exercise) -> Result<Scenario> {
    let others = course.exercises.iter().filter(|it| course.has_scenario(it));
    ensure!(
        course.has_scenario(exercise),
        "exercise {} has no scenario to hunt in. These have one: {}.",
        exercise.number,
        others.map(|it| it.number.to_string()).collect::<Vec<_>>().join(", ")
    );
    let mut scenario =
        Scenario::open(&course.root.join(exercise.path()).join("scenario"), &course.tools()?)
            .await?;
    scenario.name.clone_from(&exercise.name);
    scenario.add_definitions(drills::definitions()?);
    Ok(scenario)
}
