//! Sites, with their Pods and their pages.

use lab::name_of;
use probe::site::LABEL;
use serde_json::{Value, json};

use super::{
    inputs::{FALSE_STATUS, Follower, condition, says},
    pools, rivals,
};
use crate::{
    story::*,
    sweep::{Chore, Deed, Key, Law, Part, is_leaving, text},
};

pub const SITE: Part = Part::ours("Site", "sites");
pub const PAGE: Part = Part::CONFIG_MAP.ending("-page").elsewhere();
pub const FOLLOWER: Follower = Follower(SITE, "content");

pub fn is_settled(key: &Key) -> Progress {
    let page = key.get(PAGE).filter(|page| !rivals::is_a_stranger(page));
    match key.get(SITE) {
        Some(site) if !is_leaving(site) => {
            key.all(SITE).into_iter().try_for_each(|site| has_settled(key, site))
        }
        _ if page.is_some() => {
            Err(format!("{} had been deleted, and its page was still there", key.name).into())
        }
        site => site.map_or(Ok(()), rivals::is_let_go),
    }
}

fn has_settled(key: &Key, site: &Value) -> Progress {
    let name = format!("{}-page", name_of(site));
    let is_held_up = |reasons: &[&str]| {
        let said = text(&condition(site, "Ready")["reason"]);
        let wanted = reasons.iter().find(|it| **it == said).unwrap_or(&reasons[0]);
        says(site, "Ready", false).and(has_field(
            name_of(site),
            "the reason for Ready",
            said,
            *wanted,
        ))
    };
    match (key.named(PAGE, &name), FOLLOWER.input(key, site)) {
        (Some(page), None) if rivals::is_a_stranger(page) => {
            is_held_up(&["NameTaken", "ContentMissing"])
        }
        (Some(page), _) if rivals::is_a_stranger(page) => is_held_up(&["NameTaken"]),
        (Some(_), None) => Err(format!("{name} was still there, and its content was not").into()),
        (None, None) => is_held_up(&["ContentMissing"]),
        (None, Some(_)) => Err(format!("The public namespace had no {name}").into()),
        (Some(page), Some(content)) => {
            pools::has_its_pods(key, site, LABEL)?;
            has_data(&name, &page["data"], &content["data"])?;
            has_field(
                &name,
                "its label",
                page["metadata"]["labels"][LABEL].clone(),
                name_of(site),
            )?;
            says(site, "Ready", true).and(says(site, "Degraded", false))
        }
    }
}

/// What a Site says on its way to settling is the probe's choice, so this asks only for content.
pub const TRUE_STATUS: Law =
    Law(FALSE_STATUS, |key, change| FOLLOWER.misreports(key, change, claim, None));

fn claim(site: &Value) -> Option<(bool, &Value)> {
    let ready = condition(site, "Ready");
    let has_content = ready["status"] == "True";
    (!is_leaving(site) && (has_content || ready["reason"] == "ContentMissing"))
        .then(|| (has_content, &ready["observedGeneration"]))
}

pub fn create<const REPLICAS: u16>(key: &Key) -> Vec<Deed> {
    FOLLOWER.create(key, true, json!({ "spec": { "replicas": REPLICAS } }))
}

pub fn delete(key: &Key) -> Vec<Deed> {
    vec![SITE.delete(key.name)]
}

pub const NEW: Chore = Chore { title: "a Site is created", stages: &[create::<2>], races: &[] };
pub const GROWS: Chore = Chore {
    title: "the Site grows from nothing",
    stages: &[create::<0>, |key| pools::scale(key, SITE, 2)],
    races: &[],
};
pub const SHRINKS: Chore = Chore {
    title: "the Site shrinks",
    stages: &[create::<3>, |key| pools::scale(key, SITE, -2)],
    races: &[],
};
pub const EDITED: Chore = Chore {
    title: "the content gets other keys",
    stages: &[create::<0>, |key| FOLLOWER.rewrite_input(key)],
    races: &[],
};
pub const CONTENT_GOES: Chore = Chore {
    title: "the content is deleted",
    stages: &[create::<0>, |key| FOLLOWER.delete_input(key)],
    races: &[],
};
pub const DELETED: Chore =
    Chore { title: "the Site is deleted", stages: &[create::<0>, delete], races: &[] };
