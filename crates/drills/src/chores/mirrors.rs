//! Mirrors, under the contracts of the chapters that have them.

use probe::mirror::{COPIES, READY};
use serde_json::{Value, json};

use super::{
    inputs::{FALSE_STATUS, Follower, condition, is_copied, says},
    rivals,
};
use crate::{
    story::*,
    sweep::{Chore, Deed, Key, Law, Part, Race, is_leaving, laws, text},
};

pub const MIRROR: Part = Part::ours("Mirror", "mirrors");
pub const COPY: Part = Part::CONFIG_MAP.ending("-copy");
pub const FAR: Part = Part::CONFIG_MAP.ending("-far").elsewhere();
pub const FOLLOWER: Follower = Follower(MIRROR, "source");

pub fn create(key: &Key) -> Vec<Deed> {
    FOLLOWER.create(key, true, json!({}))
}

pub fn point_elsewhere(key: &Key) -> Vec<Deed> {
    FOLLOWER.point(key, true)
}

pub fn point_at_nothing(key: &Key) -> Vec<Deed> {
    FOLLOWER.point(key, false)
}

pub fn delete(key: &Key) -> Vec<Deed> {
    vec![MIRROR.delete(key.name)]
}

pub const ANOTHER_SOURCE: Race =
    Race { title: "it names another source", on: "", stage: point_elsewhere };
pub const A_MISSING_SOURCE: Race =
    Race { title: "it names a missing source", on: "", stage: point_at_nothing };
pub const SOURCE_EDITED: Race =
    Race { title: "the source is edited", on: "", stage: |key| FOLLOWER.rewrite_input(key) };

pub const TAKEN: Race = Race {
    title: "a stranger takes the name",
    on: "configmaps",
    stage: |key| rivals::take_the_name(key, COPY),
};

pub const NEW: Chore =
    Chore { title: "a Mirror is created", stages: &[create], races: &[ANOTHER_SOURCE] };
pub const POINTED: Chore = Chore {
    title: "the Mirror names another source",
    stages: &[create, point_elsewhere],
    races: &[ANOTHER_SOURCE],
};
pub const POINTED_AT_NOTHING: Chore = Chore {
    title: "the Mirror names a missing source",
    stages: &[create, point_at_nothing],
    races: &[],
};
pub const COPY_DELETED: Chore = Chore {
    title: "the copy is deleted",
    stages: &[create, |key| vec![COPY.delete(&key.name_of(COPY))]],
    races: &[],
};
pub const EDITED: Chore = Chore {
    title: "the source gets other keys",
    stages: &[create, |key| FOLLOWER.rewrite_input(key)],
    races: &[SOURCE_EDITED],
};
pub const EMPTIED: Chore = Chore {
    title: "the source loses all its keys",
    stages: &[create, |key| FOLLOWER.empty_input(key)],
    races: &[],
};
pub const SOURCE_GOES: Chore = Chore {
    title: "the source is deleted",
    stages: &[create, |key| FOLLOWER.delete_input(key)],
    races: &[SOURCE_EDITED],
};
pub const SOURCE_COMES: Chore = Chore {
    title: "a missing source is created",
    stages: &[|key| FOLLOWER.create(key, false, json!({})), |key| FOLLOWER.rewrite_input(key)],
    races: &[],
};

/// The chores of a probe that watches its sources.
pub const WITH_SOURCES: &[Chore] = &[
    Chore { races: &[A_MISSING_SOURCE], ..NEW },
    Chore { races: &[], ..POINTED },
    EDITED,
    EMPTIED,
    SOURCE_GOES,
    SOURCE_COMES,
];

pub const TRUE_STATUS: Law =
    Law(FALSE_STATUS, |key, change| FOLLOWER.misreports(key, change, claim, Some(COPY)));

fn claim(mirror: &Value) -> Option<(bool, &Value)> {
    let (status, ready) = (&mirror["status"], condition(mirror, READY));
    match (text(&ready["status"]), text(&ready["reason"]), text(&status["phase"])) {
        ("True", ..) => Some((true, &ready["observedGeneration"])),
        ("False", "SourceMissing", _) => Some((false, &ready["observedGeneration"])),
        (.., "Copied") => Some((true, &status["observedGeneration"])),
        (.., "SourceMissing") => Some((false, &status["observedGeneration"])),
        _ => None,
    }
}

/// The Mirror, unless it has been deleted, and its source if that exists.
fn standing<'a>(key: &'a Key) -> Option<(&'a Value, Option<&'a Value>)> {
    let mirror = key.get(MIRROR).filter(|it| !is_leaving(it))?;
    Some((mirror, FOLLOWER.input(key, mirror)))
}

/// A source that exists has a true copy.
pub fn has_copy(key: &Key) -> Progress {
    standing(key)
        .and_then(|(_, source)| source)
        .map_or(Ok(()), |source| is_copied(key, COPY, source))
}

/// The same, for a chapter that lets a copy keep keys which its source has lost.
pub fn has_the_sources_keys(key: &Key) -> Progress {
    let source = standing(key).and_then(|(_, source)| source);
    let (Some(source), Some(copy)) = (source, key.get(COPY)) else { return has_copy(key) };
    let mut data = copy["data"].as_object().cloned().unwrap_or_default();
    data.retain(|name, _| source["data"].get(name).is_some());
    has_data(&key.name_of(COPY), &data.into(), &source["data"])
}

/// The copy is right, and the phase says whether the source exists.
pub fn has_phase(key: &Key) -> Progress {
    let Some((mirror, source)) = standing(key) else { return Ok(()) };
    has_copy(key)?;
    is_in(mirror, if source.is_some() { "Copied" } else { "SourceMissing" })
}

fn is_in(mirror: &Value, phase: &str) -> Progress {
    has_field(lab::name_of(mirror), "status.phase", mirror["status"]["phase"].clone(), phase)
}

/// Or the Ready condition does.
pub fn is_ready(key: &Key) -> Progress {
    let Some((mirror, source)) = standing(key) else { return Ok(()) };
    has_copy(key).and(says(mirror, READY, source.is_some()))
}

/// As [`has_phase`], with the label on the copy, unless a stranger has its name.
pub fn minds_strangers(key: &Key) -> Progress {
    match (standing(key), key.get(COPY)) {
        (Some((mirror, _)), Some(copy)) if rivals::is_a_stranger(copy) => {
            is_in(mirror, "NameTaken")
        }
        (Some(_), Some(copy)) => has_field(
            &key.name_of(COPY),
            "its label",
            copy["metadata"]["labels"][COPIES].clone(),
            key.name,
        )
        .and(has_phase(key)),
        _ => has_phase(key),
    }
}

/// As [`has_phase`], and a Mirror with no source has no copy.
pub fn withdraws(key: &Key) -> Progress {
    match (standing(key), key.get(COPY)) {
        (Some((_, None)), Some(copy)) if !rivals::is_a_stranger(copy) => {
            Err(format!("{} was still there, and its Mirror had no source", key.name_of(COPY))
                .into())
        }
        _ => has_phase(key),
    }
}

pub fn has_both_copies(key: &Key) -> Progress {
    has_copy(key).and(has_far_copy(key))
}

/// A Mirror has a far copy. One that is deleted loses that, and is then let go.
pub fn has_far_copy(key: &Key) -> Progress {
    match standing(key) {
        Some((_, source)) => source.map_or(Ok(()), |it| is_copied(key, FAR, it)),
        None if key.get(FAR).is_some() => {
            Err(format!("{} had been deleted, and {} was still there", key.name, key.name_of(FAR))
                .into())
        }
        None => key.get(MIRROR).map_or(Ok(()), rivals::is_let_go),
    }
}

pub fn strands_far_copy(key: &Key, change: &laws::Change) -> Option<String> {
    laws::strands(key, change, MIRROR, FAR)
}
