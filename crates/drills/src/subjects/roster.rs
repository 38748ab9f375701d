//! Input ConfigMaps, and the Roster that should list them.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use probe::roster::{INPUTS, NAME, VALUE, entries};

use super::some_of;
use crate::lab::{Lab, Outcome, Progress, meta, unless};

/// Creates `count` inputs, with names and values from the seed.
pub async fn add_inputs(lab: &Lab, count: usize) -> Outcome<Vec<ConfigMap>> {
    let input = |_| ConfigMap {
        metadata: meta(&lab.name("input"), &[(INPUTS, "true")]),
        data: Some([(VALUE.to_owned(), lab.name("v"))].into()),
        ..ConfigMap::default()
    };
    let inputs = lab.create_all((0..count).map(input)).await?;
    lab.protect(&inputs);
    Ok(inputs)
}

pub async fn add_input(lab: &Lab) -> Outcome<ConfigMap> {
    Ok(add_inputs(lab, 1).await?.remove(0))
}

/// Gives `input` a value that it has not had before.
pub async fn edit_input(lab: &Lab, input: &ConfigMap) -> Outcome<ConfigMap> {
    let value = lab.name("v");
    let change =
        |input: &mut ConfigMap| input.data = Some([(VALUE.to_owned(), value.clone())].into());
    lab.edit(&input.name_any(), change).await
}

/// Makes the timeline say what each write left in the Roster.
pub fn show_in_timeline(lab: &Lab) {
    lab.gloss::<ConfigMap>(|write| {
        let roster = write.after.as_ref()?;
        let names: Vec<&String> = roster.data.iter().flat_map(|data| data.keys()).collect();
        let short: Vec<&str> = names.iter().map(|name| name.trim_start_matches("input-")).collect();
        (roster.name_any() == NAME).then(|| match short.len() {
            1..=5 => format!("lists {}", short.join(" ")),
            count => format!("lists {count} inputs"),
        })
    });
}

/// Whether the Roster lists exactly the inputs that exist, each with its UID and latest value.
pub async fn is_right(lab: &Lab) -> Outcome<Progress> {
    let Some(roster) = lab.get::<ConfigMap>(NAME).await? else {
        return unless(false, "There was no Roster");
    };
    let listed = roster.data.unwrap_or_default();
    let wanted = entries(&lab.list::<ConfigMap>(INPUTS).await?);
    let missing: Vec<&String> = wanted.keys().filter(|name| !listed.contains_key(*name)).collect();
    let extra: Vec<&String> = listed.keys().filter(|name| !wanted.contains_key(*name)).collect();
    let stale = wanted.iter().find(|(name, entry)| listed.get(*name) != Some(entry));
    Ok(if !missing.is_empty() {
        Err(format!("The Roster did not list {}", some_of(&missing)))
    } else if !extra.is_empty() {
        Err(format!("The Roster listed {}, and no such input existed", some_of(&extra)))
    } else if let Some((name, entry)) = stale {
        Err(format!("The Roster said {:?} of {name}, and the truth was {entry:?}", listed[name]))
    } else {
        Ok(())
    })
}

/// Whether the Roster has stopped listing `input`, which the drill deleted.
pub async fn has_dropped(lab: &Lab, input: &ConfigMap) -> Outcome<Progress> {
    let name = input.name_any();
    let listed = lab.get::<ConfigMap>(NAME).await?.and_then(|roster| roster.data);
    let dropped = !listed.unwrap_or_default().contains_key(&name);
    unless(dropped, format!("The Roster still listed {name}, which had been deleted"))
}
