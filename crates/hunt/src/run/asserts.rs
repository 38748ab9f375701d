//! Checks the assert and errors files of the current step of a kuttl test case against the API
//! server.

use explore::{Code, Difference, Violation, text};
use lab::{Outcome, name_of};
use serde_json::{Value, json};
use trace::text::clip;

use super::{chainsaw, commands, context::RunContext};
use crate::scenario::{Expectation, mismatch};

/// The label selector that matches all of these `labels`.
pub fn selector_of(labels: &Value) -> String {
    let term = |(key, value): (_, &Value)| {
        format!("{key}={}", value.as_str().map_or(value.to_string(), String::from))
    };
    Vec::from_iter(labels.as_object().into_iter().flatten().map(term)).join(",")
}

/// The first assert of the current step that does not hold.
pub async fn first_failure(run: &RunContext<'_>) -> Outcome<Option<Violation>> {
    let Some(step) = run.step() else { return Ok(None) };
    for expectation in &step.expectations {
        if let Some(violation) = check(run, expectation).await? {
            return Ok(Some(violation));
        }
    }
    for assertion in &step.assertions {
        let mut assertion = assertion.clone();
        if run.injection.side_effects.raised_generation.get() {
            assertion.object_mut().into_iter().for_each(remove_generations);
        }
        if let Some(violation) = chainsaw::check(run, &assertion).await? {
            return Ok(Some(violation));
        }
    }
    for command in &step.checks {
        if let Err(error) = commands::run(run, command, Some(run.timeout())).await {
            let assert = format!("The assert `{}` of {}", command.summary(), step.title());
            let message = format!("{assert} does not hold: {error:#}.");
            return Ok(Some(Violation::new(Code::AssertFails, assert, message)));
        }
    }
    Ok(None)
}

async fn check(run: &RunContext<'_>, expectation: &Expectation) -> Outcome<Option<Violation>> {
    let Expectation { file, object: wanted, must_match } = expectation;
    let message = |reason: String| format!("{file} does not hold: {reason}.");
    let (resource, client) = match run.locate(wanted) {
        Ok(location) => location,
        Err(error) => {
            return Ok(Some(Violation::new(Code::AssertFails, file, message(error.to_string()))));
        }
    };
    let mut wanted = wanted.clone();
    if let Some(metadata) = wanted.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("namespace");
    }
    // The injected fault has raised a generation, so exact generations cannot match. The comparison
    // with fault-free runs still checks that `observedGeneration` is current.
    if run.injection.side_effects.raised_generation.get() {
        remove_generations(&mut wanted);
    }
    let objects = client.objects(resource);
    let mut found = match name_of(&wanted) {
        "" => objects.list(&selector_of(&wanted["metadata"]["labels"])).await?,
        name => Vec::from_iter(objects.get(name).await?),
    };
    // The items of a built-in list have no `apiVersion` and no `kind`.
    let type_meta = json!({ "apiVersion": wanted["apiVersion"], "kind": wanted["kind"] });
    found.iter_mut().for_each(|object| json_patch::merge(object, &type_meta));

    let kind = text(&wanted["kind"]);
    let named = |object: &Value| format!("{kind} {}", name_of(object)).trim_end().to_owned();
    let in_count = |object, wanted, found| {
        Difference::in_count(named(object), Difference::NUMBER, wanted, found)
    };
    let matching = found.iter().find(|object| mismatch(&wanted, object).is_none());
    let first_mismatch =
        found.first().and_then(|object| Some((object, mismatch(&wanted, object)?)));
    let (reason, difference) = match (matching, must_match, first_mismatch) {
        (Some(_), true, _) | (None, false, _) => return Ok(None),
        (Some(object), false, _) => {
            (format!("{} matches it", named(object)), in_count(object, 0, 1))
        }
        (None, true, None) => (format!("there is no {}", named(&wanted)), in_count(&wanted, 1, 0)),
        (None, true, Some((object, mismatch))) => {
            let mut difference = Difference { object: named(object), ..mismatch };
            if kind == "Secret" {
                (difference.wanted, difference.found) =
                    (Some("one value".into()), difference.found.map(|_| "another".into()));
            }
            let [wanted, found] = difference.values().map(|value| clip(value, 60));
            let Difference { path, object, .. } = &difference;
            (format!("{path} of {object} is {found}, but should be {wanted}"), difference)
        }
    };
    Ok(Some(Violation::in_object(Code::AssertFails, kind, vec![difference], message(reason))))
}

fn remove_generations(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|key, _| key != "generation" && key != "observedGeneration");
            map.values_mut().for_each(remove_generations);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_generations),
        _ => {}
    }
}
