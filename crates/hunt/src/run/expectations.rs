//! A step's asserts and errors, against the server as it is now.

use lab::{Outcome, name_of};
use serde_json::{Value, json};
use trace::text::clip;

use super::{commands, stage::Stage};
use crate::{
    judge::{Code, Wrong},
    scenario::{Expectation, mismatch},
    state::Difference,
};

pub fn selector_of(labels: &Value) -> String {
    let labels = labels.as_object().into_iter().flatten();
    let term = |(key, value): (_, &Value)| {
        format!("{key}={}", value.as_str().map_or(value.to_string(), String::from))
    };
    labels.map(term).collect::<Vec<_>>().join(",")
}

/// The first that does not hold.
pub async fn unmet(stage: &Stage<'_>) -> Outcome<Option<Wrong>> {
    let Some(step) = stage.step() else { return Ok(None) };
    for expectation in &step.expectations {
        if let Some(wrong) = check(stage, expectation).await? {
            return Ok(Some(wrong));
        }
    }
    for command in &step.checks {
        if let Err(error) = commands::run(stage, command, Some(stage.patience())).await {
            let message = format!(
                "The assert `{}` of {} does not hold: {error:#}.",
                command.shown(),
                step.title()
            );
            return Ok(Some(Wrong::new(Code::AssertFails, message)));
        }
    }
    Ok(None)
}

async fn check(stage: &Stage<'_>, expectation: &Expectation) -> Outcome<Option<Wrong>> {
    let Expectation { file, object: wanted, must_match } = expectation;
    let fails =
        |reason: String| Wrong::new(Code::AssertFails, format!("{file} does not hold: {reason}."));
    let (kind, place) = match stage.home_of(wanted) {
        Ok(home) => home,
        Err(error) => return Ok(Some(fails(error.to_string()))),
    };
    let mut wanted = wanted.clone();
    if let Some(metadata) = wanted.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("namespace");
    }
    // The picture still shows whether the status is of the latest generation.
    if stage.rival.get().moved_the_generation {
        leave_out_generations(&mut wanted);
    }
    let (objects, name) = (place.objects(kind), name_of(&wanted));
    let mut found = match name {
        "" => objects.list(&selector_of(&wanted["metadata"]["labels"])).await?,
        name => Vec::from_iter(objects.get(name).await?),
    };
    // The items of a built-in list do not say what they are.
    let what = json!({ "apiVersion": wanted["apiVersion"], "kind": wanted["kind"] });
    found.iter_mut().for_each(|it| json_patch::merge(it, &what));

    let called = wanted["kind"].as_str().unwrap_or_default();
    let named = |object: &Value| format!("{called} {}", name_of(object)).trim_end().to_owned();
    let matching = found.iter().find(|it| mismatch(&wanted, it).is_none());
    let counted = |object, wanted: usize| {
        let [wanted, found] = [wanted, 1 - wanted].map(|it| Some(it.to_string()));
        Difference { object, path: Difference::NUMBER.into(), wanted, found }
    };
    let (reason, difference) = match (matching, must_match, found.first()) {
        (Some(_), true, _) | (None, false, _) => return Ok(None),
        (Some(it), false, _) => (format!("{} matches it", named(it)), counted(named(it), 0)),
        (None, true, None) => {
            (format!("there is no {}", named(&wanted)), counted(named(&wanted), 1))
        }
        (None, true, Some(it)) => {
            let mut difference =
                Difference { object: named(it), ..mismatch(&wanted, it).unwrap_or_default() };
            if called == "Secret" {
                (difference.wanted, difference.found) =
                    (Some("one value".into()), difference.found.map(|_| "another".into()));
            }
            let [wanted, found] = difference.sides().map(|it| clip(it, 60));
            (
                format!(
                    "{} of {} is {found}, and not {wanted}",
                    difference.path, difference.object
                ),
                difference,
            )
        }
    };
    Ok(Some(Wrong { differences: vec![difference], ..fails(reason) }))
}

fn leave_out_generations(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|key, _| key != "generation" && key != "observedGeneration");
            map.values_mut().for_each(leave_out_generations);
        }
        Value::Array(items) => items.iter_mut().for_each(leave_out_generations),
        _ => {}
    }
}
