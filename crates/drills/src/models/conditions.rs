//! Reads and checks the conditions in the status of a Kubernetes object, given as JSON. Each check
//! returns a `Progress`: `Ok(())`, or a description of what is not yet as wanted.

use lab::name_of;
use serde_json::Value;

use crate::script::*;

/// The object's condition of this type, or `null` if it has none.
pub fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut all = object["status"]["conditions"].as_array().into_iter().flatten();
    all.find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}

/// Whether the condition is `True` or `False` as wanted, for the object's current generation.
pub fn has_condition(object: &Value, type_: &str, is_true: bool) -> Progress {
    let (name, found) = (name_of(object), condition(object, type_));
    let status = if is_true { "True" } else { "False" };
    has_field(name, &format!("its {type_} condition"), found["status"].clone(), status)?;
    let (observed, generation) = (&found["observedGeneration"], &object["metadata"]["generation"]);
    has_field(
        name,
        &format!("the observedGeneration of {type_}"),
        observed.clone(),
        generation.clone(),
    )
}

/// Whether `status.observedGeneration` is the object's current generation.
pub fn has_observed_its_generation(object: &Value) -> Progress {
    let (observed, generation) =
        (&object["status"]["observedGeneration"], &object["metadata"]["generation"]);
    has_field(name_of(object), "status.observedGeneration", observed.clone(), generation.clone())
}
