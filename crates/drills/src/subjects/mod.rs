//! The fixtures and checks for each subject that several chapters work on.

pub mod agents;
pub mod backends;
pub mod bulletins;
pub mod far_copies;
pub mod fleets;
pub mod followed;
pub mod input_copies;
pub mod leaders;
pub mod mirrors;
pub mod nodes;
pub mod owned_copies;
pub mod pauses;
pub mod pools;
pub mod references;
pub mod relists;
pub mod retries;
pub mod roster;
pub mod scanner;
pub mod sites;
pub mod successors;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

/// What every cluster gets installed.
pub fn custom_resources() -> Vec<CustomResourceDefinition> {
    vec![
        probe::agent::Agent::crd(),
        probe::backend::Backend::crd(),
        probe::bulletin::Bulletin::crd(),
        probe::fleet::Fleet::crd(),
        probe::fleet::Member::crd(),
        probe::fleet::PropagatedVersion::crd(),
        probe::mirror::Mirror::crd(),
        probe::pool::Pool::crd(),
        probe::site::Site::crd(),
    ]
}

/// Up to three names, and a count of the rest, for a sentence.
pub fn some_of<T: AsRef<str>>(names: &[T]) -> String {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    match names.as_slice() {
        [] => "nothing".to_owned(),
        [only] => (*only).to_owned(),
        [first @ .., last] if names.len() <= 3 => format!("{} and {last}", first.join(", ")),
        _ => format!("{} and {} more", names[..2].join(", "), names.len() - 2),
    }
}
