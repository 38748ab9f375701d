//! What a hunt has learned from its runs with no fault, saved with a finding so that a replay need
//! not learn it again. It is a cache: a replay checks it, and does without one that is missing,
//! unreadable or out of date.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use explore::Violation;
use serde::{Deserialize, Serialize};

use crate::{
    oracle::{Baseline, ControlBaseline},
    plan::Plan,
    secrets::Redactor,
    survey::Survey,
};

pub const BASELINES: &str = "baselines";

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub survey: Survey,
    /// `None` for a plan with no fault.
    pub baseline: Option<Baseline>,
    pub control: Option<ControlBaseline>,
}

/// From a hunt's folder.
pub fn path_of(plan: &Plan) -> PathBuf {
    Path::new(BASELINES).join(plan.id()).with_added_extension("json")
}

impl Saved {
    /// Looks in each of these folders of results.
    pub fn find(plan: &Plan, folders: &[&Path]) -> Option<Self> {
        let mut files = folders.iter().map(|it| it.join(path_of(plan)));
        files.find_map(|file| serde_json::from_str(&host::files::read(&file).ok()?).ok())
    }

    /// The text of the file, in which fields that hold a secret are not compared. `None` if the bug
    /// might be in such a field, as it might if there is no `violation`, or if a secret is anywhere
    /// else.
    pub fn into_text(
        mut self,
        violation: Option<&Violation>,
        redactor: &Redactor,
    ) -> Option<String> {
        let mut hidden = BTreeSet::new();
        if let Some(Baseline { mask, snapshots, .. }) = &mut self.baseline {
            let of_control =
                self.control.iter_mut().flat_map(|it| &mut it.phases).map(|it| &mut it.snapshot);
            let mut snapshots = Vec::from_iter(snapshots.iter_mut().chain(of_control));
            let is_secret =
                |value: &str| value.contains("[redacted") || redactor.text(value) != value;
            hidden = mask.hide_values(&mut snapshots, is_secret);
        }
        let may_show_the_bug = |path: &String| {
            violation.is_none_or(|it| it.differences.iter().any(|it| it.path == *path))
        };
        let text = serde_json::to_string(&self).ok()?;
        (!hidden.iter().any(may_show_the_bug) && redactor.text(&text) == text).then_some(text)
    }
}
