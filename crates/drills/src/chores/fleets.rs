//! Fleets, and their copies in the members.

use probe::fleet::COPIES;
use serde_json::{Value, json};

use super::inputs::data_for;
use crate::{
    story::*,
    subjects::fleets::{BOTH, EAST, WEST},
    sweep::{Chore, Deed, Key, Part, Race, is_leaving},
};

pub const FLEET: Part = Part::ours("Fleet", "fleets");
const RECORD: Part = Part::ours("PropagatedVersion", "propagatedversions");

/// A Fleet is copied to just the members of its one placement, and says so. One that is deleted goes
/// with its copies and its record.
pub fn is_synced(key: &Key) -> Progress {
    let (name, fleet) = (key.name, key.get(FLEET));
    let spec = fleet.filter(|it| !is_leaving(it)).map_or(&Value::Null, |it| &it["spec"]);
    for member in BOTH {
        let mut placed = spec["placements"][0]["members"].as_array().into_iter().flatten();
        let is_placed = placed.any(|it| it == member);
        let copy = key.get(Part::CONFIG_MAP.within(member));
        match (copy.filter(|it| it["metadata"]["labels"][COPIES].is_string()), is_placed) {
            (Some(copy), true) => {
                holds(&format!("The copy of {name} in {member}"), copy, &spec["template"])?
            }
            (Some(_), false) => {
                return Err(format!("The copy of {name} was still in {member}").into());
            }
            (None, true) => return Err(format!("There was no copy of {name} in {member}").into()),
            (None, false) => {}
        }
        if let Some(fleet) = fleet {
            let state = fleet["status"]["members"][member]["state"].clone();
            has_field(
                name,
                &format!("the state of {member}"),
                state,
                is_placed.then_some("Synced"),
            )?;
        }
    }
    match fleet {
        Some(fleet) if is_leaving(fleet) => {
            Err(format!("{name} had been deleted, and was still there").into())
        }
        Some(it) => has_field(
            name,
            "status.observedGeneration",
            it["status"]["observedGeneration"].clone(),
            it["metadata"]["generation"].clone(),
        ),
        None => key.get(RECORD).map_or(Ok(()), |_| {
            Err(format!("The PropagatedVersion {name} had outlived its Fleet").into())
        }),
    }
}

/// A copy may have labels and annotations of the probe's own, but none of an earlier template.
fn holds(name: &str, copy: &Value, template: &Value) -> Progress {
    has_data(name, &copy["data"], &template["data"])?;
    for part in ["labels", "annotations"] {
        for key in VERSIONS {
            let [found, wanted] = [copy, template].map(|it| it["metadata"][part][key].clone());
            has_field(name, &format!("metadata.{part}.{key}"), found, wanted)?;
        }
    }
    Ok(())
}

/// The first template has the one as a label and an annotation, and later ones the other.
const VERSIONS: [&str; 2] = ["first", "later"];

fn template(version: &str, value: &str) -> Value {
    let metadata = json!({ "labels": { version: value }, "annotations": { version: value } });
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data_for(value) })
}

fn create(key: &Key) -> Vec<Deed> {
    let placements = json!([{ "by": "scheduler", "members": [EAST] }]);
    vec![FLEET.create(
        key.name,
        json!({ "spec": { "template": template(VERSIONS[0], "v1"), "placements": placements } }),
    )]
}

fn change_template(key: &Key) -> Vec<Deed> {
    let template = template(VERSIONS[1], &key.fresh(FLEET, "v"));
    vec![
        FLEET.edit(key.name, "a new template", move |it| it["spec"]["template"] = template.clone()),
    ]
}

fn move_west(key: &Key) -> Vec<Deed> {
    vec![FLEET.edit(key.name, "west in place of east", |it| {
        it["spec"]["placements"][0]["members"] = json!([WEST])
    })]
}

fn delete(key: &Key) -> Vec<Deed> {
    vec![FLEET.delete(key.name)]
}

const NEW: Chore = Chore { title: "a Fleet is created", stages: &[create], races: &[] };

pub const SYNCING: &[Chore] = &[
    Chore {
        races: &[Race { title: "it moves to west", on: "configmaps", stage: move_west }],
        ..NEW
    },
    Chore {
        title: "the template changes",
        stages: &[create, change_template],
        races: &[Race { title: "it changes again", on: "", stage: change_template }],
    },
    Chore { title: "the Fleet moves from east to west", stages: &[create, move_west], races: &[] },
];

pub const DELETING: &[Chore] = &[
    Chore { races: &[Race { title: "it is deleted", on: "", stage: delete }], ..NEW },
    Chore { title: "the Fleet is deleted", stages: &[create, delete], races: &[] },
];
