//! Checks for a *listing*: a ConfigMap in which the probe (the learner's program) keeps one entry
//! for each of a set of objects, keyed by the object's name.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;

use crate::script::*;

pub type Listing = BTreeMap<String, String>;

/// How a listing is wrong. `names` is formatted for a message, as in "a, b and c".
pub enum Difference<'a> {
    Missing { names: String },
    Extra { names: String },
    Outdated { name: &'a str, found: &'a str, wanted: &'a str },
}

pub fn first_difference<'a>(found: &'a Listing, wanted: &'a Listing) -> Option<Difference<'a>> {
    if let Some(names) = missing_names(found, wanted.keys()) {
        return Some(Difference::Missing { names });
    }
    if let Some(names) = missing_names(wanted, found.keys()) {
        return Some(Difference::Extra { names });
    }
    let (name, entry) = wanted.iter().find(|(name, entry)| found.get(*name) != Some(*entry))?;
    Some(Difference::Outdated { name, found: &found[name], wanted: entry })
}

/// The `names` that `listing` lacks, formatted for a message. `None` if none is missing.
pub fn missing_names<'a>(
    listing: &Listing,
    names: impl Iterator<Item = &'a String>,
) -> Option<String> {
    let missing: Vec<&String> = names.filter(|name| !listing.contains_key(*name)).collect();
    (!missing.is_empty()).then(|| summarize_names(&missing))
}

/// The listing's entries after `write`. A deleted ConfigMap has none.
pub fn entries_after(write: &Write<ConfigMap>) -> Listing {
    write.after.as_ref().and_then(|listing| listing.data.clone()).unwrap_or_default()
}
