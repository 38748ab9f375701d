//! The generated inputs for Mirrors. A Mirror is a custom resource that names a source ConfigMap, of
//! which the probe (the learner's controller) keeps a copy.

use serde_json::json;

use super::model::SOURCE;
use crate::script::*;

/// For a probe that follows each Mirror's spec, and whose contract covers `more` too.
pub fn following_the_spec(more: impl IntoIterator<Item = Edit>) -> Generator {
    let edits = [SOURCE.spec_edits(), SOURCE.quick_spec_edits(), Vec::from_iter(more)].concat();
    Generator::new(SOURCE.creations(json!({})), edits)
}

/// For a probe that also watches the sources, and reports one that is missing.
pub fn following_sources() -> Generator {
    following_the_spec([SOURCE.missing_input_edits(), SOURCE.input_edits()].concat())
}
