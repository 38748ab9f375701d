//! Another controller, played by the drill, that keeps conditions of its own on a Mirror.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use kube::ResourceExt;
use probe::mirror::{Mirror, READY};

use super::followed::Followed;
use crate::story::*;

pub struct Scanner<'a> {
    mirror: &'a Followed<'a>,
    /// The Mirror after each of our writes, by resourceVersion. Replies can be recorded out of
    /// order, and versions say which of these a write of the probe's came after.
    written: Rc<RefCell<BTreeMap<u64, Mirror>>>,
}

impl<'a> Scanner<'a> {
    /// From now on, a probe that adds, changes or removes any condition but Ready earns `rule`.
    pub fn new(lab: &Lab, mirror: &'a Followed<'a>, rule: Rule) -> Self {
        let written = Rc::<RefCell<BTreeMap<u64, Mirror>>>::default();
        let ours = written.clone();
        lab.never_write::<Mirror>(rule, move |write| {
            let (ours, after) = (ours.borrow(), write.after.as_ref()?);
            let (_, before) = ours.range(..version(after)).next_back()?;
            let harm = harm(before, after)?;
            Some(format!("At {{at}} the server accepted a write of yours that {harm}."))
        });
        lab.gloss::<Mirror>(|write| {
            let conditions = write.after.as_ref()?.conditions().iter();
            Some(conditions.map(in_short).collect::<Vec<_>>().join(", "))
        });
        Self { mirror, written }
    }

    pub async fn set(&self, type_: &str, status: &str) -> Outcome {
        let new = Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: "Checked".to_owned(),
            message: "written by another controller".to_owned(),
            observed_generation: None,
            last_transition_time: Time(Timestamp::now()),
        };
        self.edit(&format!("sets {}", in_short(&new)), |conditions| {
            match conditions.iter_mut().find(|old| old.type_ == type_) {
                Some(old) => *old = new.clone(),
                None => conditions.push(new.clone()),
            }
        })
        .await
    }

    pub async fn remove(&self, type_: &str) -> Outcome {
        self.edit(&format!("removes {type_}"), |all| all.retain(|it| it.type_ != type_)).await
    }

    async fn edit(&self, words: &str, change: impl Fn(&mut Vec<Condition>)) -> Outcome {
        let edited = self.mirror.edit_status(words, |it| change(&mut it.conditions)).await?;
        self.written.borrow_mut().insert(version(&edited), edited);
        Ok(())
    }
}

fn version(mirror: &Mirror) -> u64 {
    mirror.resource_version().and_then(|it| it.parse().ok()).unwrap_or_default()
}

fn in_short(condition: &Condition) -> String {
    format!("{}={}", condition.type_, condition.status)
}

/// The first thing that became of a condition other than Ready.
fn harm(before: &Mirror, after: &Mirror) -> Option<String> {
    let types = before.conditions().iter().chain(after.conditions()).map(|it| it.type_.as_str());
    types.filter(|type_| *type_ != READY).find_map(|type_| {
        match (before.condition(type_), after.condition(type_)) {
            (Some(_), None) => Some(format!("removed {type_}, another controller's condition")),
            (None, Some(_)) => Some(format!("added {type_}, which is not your condition")),
            (Some(old), Some(new)) if old != new => Some(format!(
                "replaced another controller's {} with {}",
                in_short(old),
                in_short(new)
            )),
            _ => None,
        }
    })
}
