//! A concurrent change that suits every model: someone annotates an object just as the controller
//! updates it. That asks for nothing, but a write with a resourceVersion then gets a 409, and must
//! be tried again.

use serde_json::{Value, json};
use trace::Verb;

use super::{locator::Operation, model::Model, view::OwnerView};
use crate::recorded::NamedChange;

pub const TITLE: &str = "someone annotates that object";

/// The writes to race. The owner is left out, because its own event would stand in for the retry.
pub fn changes(model: &Model) -> Vec<NamedChange> {
    let related = model.related.iter().filter(|locator| locator.cluster() != trace::CLOUD);
    let mut resources = Vec::from_iter(related.map(|locator| locator.plural));
    resources.dedup();
    let change = |resource, verb| NamedChange {
        title: TITLE,
        resource: Some(resource),
        verb: Some(verb),
        refuses_the_write: false,
    };
    resources
        .into_iter()
        .flat_map(|it| [Verb::Update, Verb::Patch].map(|verb| change(it, verb)))
        .collect()
}

pub fn operations(model: &Model, view: &OwnerView) -> Vec<Operation> {
    let annotate =
        |it: &mut Value| it["metadata"]["annotations"]["other.example/seen"] = json!("yes");
    let existing = model.related.iter().filter(|locator| view.get(**locator).is_some());
    existing
        .map(|locator| locator.edit(&view.name_of(*locator), "an annotation", annotate))
        .collect()
}
