//! The oracles that need no fault and no assert. They rest on one rule: the cluster's state should
//! depend on what a custom resource says now, and not on how it came to say so.
//!
//! A *fresh* state is the one that the controller reaches when the object is created as it now is.

use std::collections::{BTreeSet, HashSet};

use explore::{ClusterState, Code, Difference, TrackedObject, Violation};
use serde_json::Value;
use trace::{
    history::{Effect, Write},
    text::clip,
};

use super::health::find;
use crate::{
    scenario::{Child, SampleAction, SampleId, Step, items},
    state::{Key, Mask, Snapshot, differences_between, is_built_in},
};

/// Kinds that are usually kept on purpose, because they hold users' data.
const RETAINED_KINDS: [&str; 3] = ["PersistentVolumeClaim", "PersistentVolume", "Namespace"];

const IMMUTABLE_KINDS: [&str; 3] = ["Pod", "Job", "PersistentVolumeClaim"];

/// The UIDs of the objects that the controller has written.
#[derive(Default)]
pub struct Authorship {
    created: HashSet<String>,
    written: HashSet<String>,
}

impl Authorship {
    pub fn of<'w>(writes: impl IntoIterator<Item = &'w Write>) -> Self {
        let mut authorship = Self::default();
        for write in writes.into_iter().filter(|it| it.effect != Effect::Nothing) {
            authorship.written.insert(write.uid.clone());
            authorship.created.extend((write.effect == Effect::Created).then(|| write.uid.clone()));
        }
        authorship
    }

    pub fn has_created(&self, object: &TrackedObject) -> bool {
        self.created.contains(&object.uid)
    }
}

/// A run in which the controller has become idle after a step.
pub struct PhaseEnd<'a> {
    pub step: &'a Step,
    pub before: &'a ClusterState,
    pub state: &'a ClusterState,
    pub authorship: &'a Authorship,
}

pub enum Judgement {
    Right,
    /// The controller may still put this right.
    NotYetRight(Violation),
    Wrong(Violation),
}

pub struct FreshState {
    pub state: std::rc::Rc<ClusterState>,
    pub authorship: Authorship,
}

pub struct NoFaultOracle<'a> {
    pub sample: &'a SampleId,
    pub mask: &'a Mask,
}

impl NoFaultOracle<'_> {
    /// `fresh` is `None` if the object has been deleted, or if this run is to give the fresh state.
    pub fn judge(
        &self,
        action: &SampleAction,
        end: &PhaseEnd<'_>,
        fresh: Option<&FreshState>,
    ) -> Judgement {
        let violation = match (action, fresh) {
            (SampleAction::Restart {}, _) => {
                return self.changed_by_restart(end).map_or(Judgement::Right, Judgement::Wrong);
            }
            (SampleAction::Delete {}, _) => self.left_behind(end),
            (SampleAction::DeleteChild(child), _) => self.not_restored(child, end),
            (_, None) => None,
            (SampleAction::Create {}, Some(fresh)) => {
                self.unlike(fresh, end, Code::RecreateDiffers)
            }
            (SampleAction::Edit(_) | SampleAction::Revert {}, Some(fresh)) => self
                .unlike(fresh, end, Code::EditDiffers)
                .or_else(|| self.stale_generation(end, fresh)),
        };
        violation.map_or(Judgement::Right, Judgement::NotYetRight)
    }

    fn stale_generation(&self, end: &PhaseEnd<'_>, fresh: &FreshState) -> Option<Violation> {
        // A condition that was not evaluated again may keep its generation, so the latest counts.
        let observed = |object: &Value| {
            let conditions = items(&object["status"]["conditions"]);
            let of_conditions = conditions.filter_map(|it| it["observedGeneration"].as_i64()).max();
            let own = object["status"]["observedGeneration"].as_i64();
            own.map(|it| ("status.observedGeneration", it))
                .or(of_conditions.map(|it| ("status.conditions[*].observedGeneration", it)))
        };
        let generation = |object: &Value| object["metadata"]["generation"].as_i64();
        let [object, new] =
            [find(self.sample, end.state)?, find(self.sample, &fresh.state)?].map(|it| &*it.object);
        let ((path, found), wanted) = (observed(object)?, generation(object)?);
        if found == wanted
            || observed(new).map(|(_, it)| it) != generation(new)
            || self.mask.ignored.covers(&self.sample.kind, path)
        {
            return None;
        }
        let (sample, step) = (self.sample, end.step.title());
        let message = format!(
            "After {step}, {sample} was at generation {wanted}, but its {path} stayed {found}."
        );
        let difference =
            Difference::in_count(sample.to_string(), path, wanted as usize, found as usize);
        Some(Violation::in_object(Code::GenerationStale, &sample.kind, vec![difference], message))
    }

    /// How the objects that the controller writes differ from the `fresh` ones.
    fn unlike(&self, fresh: &FreshState, end: &PhaseEnd<'_>, code: Code) -> Option<Violation> {
        // If a webhook or the controller has made the two specs differ, so may all the rest.
        let [wanted, found, before] =
            [&*fresh.state, end.state, end.before].map(|it| self.mask.snapshot(it));
        let is_the_sample =
            |key: &Key| key.kind == self.sample.kind && key.name == self.sample.name;
        let mut own = wanted
            .objects
            .keys()
            .filter(|key| is_the_sample(key))
            .flat_map(|key| found.differences_from(&wanted, key));
        if own.any(|it| it.path.starts_with("spec")) {
            return None;
        }
        let written_in = |state, authorship: &Authorship| {
            self.mask
                .snapshot_of(state, |it| authorship.written.contains(&it.uid))
                .objects
                .into_keys()
        };
        let keys = written_in(&fresh.state, &fresh.authorship)
            .chain(written_in(end.state, end.authorship));
        let mut wrong = Vec::new();
        for key in BTreeSet::from_iter(keys)
            .into_iter()
            .filter(|it| !is_an_old_version(it, &wanted, &found))
        {
            let differences = found.differences_from(&wanted, &key).into_iter();
            wrong.extend(
                differences.filter(|it| !is_history(it, &key, &before)).map(|it| (key.clone(), it)),
            );
        }
        // The sample's own status is more often an effect than a cause.
        wrong.sort_by_key(|(key, it)| (is_the_sample(key), it.seriousness()));
        let (key, first) = wrong.first()?;
        let [wanted, found] = first.values().map(|value| clip(value, 60));
        let (object, path) = (&first.object, &first.path);
        let baseline = match code {
            Code::EditDiffers => format!("when {} is created that way", self.sample),
            _ => "the first time".into(),
        };
        let state = match (path.as_str(), found.as_str(), wanted.as_str()) {
            (Difference::NUMBER, "0", _) => {
                format!("{object} stayed missing, although it is there {baseline}")
            }
            (Difference::NUMBER, _, "0") => {
                format!("{object} remained, although it is not there {baseline}")
            }
            (Difference::NUMBER, ..) => {
                format!("the number of {object} stayed {found}, but is {wanted} {baseline}")
            }
            _ => format!("{path} of {object} stayed {found}, but is {wanted} {baseline}"),
        };
        // One line of code tends to cause the same mistake in many fields.
        let subject = match path.as_str() {
            path if is_in_labels_or_annotations(path) && first.wanted.is_none() => {
                "labels and annotations".into()
            }
            Difference::NUMBER => format!("{} objects", key.kind),
            _ => format!("{} fields", key.kind),
        };
        let violation =
            Violation::new(code, subject, format!("After {}, {state}.", end.step.title()));
        Some(Violation { differences: wrong.into_iter().map(|(_, it)| it).collect(), ..violation })
    }

    fn left_behind(&self, end: &PhaseEnd<'_>) -> Option<Violation> {
        let is_the_sample =
            |it: &&TrackedObject| it.kind() == self.sample.kind && it.name == self.sample.name;
        let deleted = end.state.all().into_iter().rfind(is_the_sample)?;
        let is_left = |it: &TrackedObject| {
            let has_another_owner = it
                .owner_uids()
                .any(|uid| end.state.get(uid).is_none_or(|owner| owner.created < deleted.created));
            end.authorship.has_created(it)
                && it.created > deleted.created
                && !has_another_owner
                && !RETAINED_KINDS.contains(&it.kind())
        };
        let left = self.mask.snapshot_of(end.state, is_left);
        let differences = Vec::from_iter(
            left.objects.keys().flat_map(|key| left.differences_from(&Snapshot::default(), key)),
        );
        let first = left.objects.keys().next()?;
        let message = format!(
            "After {} was deleted, {first} was left behind. The controller had created it.",
            self.sample
        );
        Some(Violation::in_object(Code::LeftBehind, &first.kind, differences, message))
    }

    fn not_restored(&self, child: &Child, end: &PhaseEnd<'_>) -> Option<Violation> {
        let [before, now] = [end.before, end.state].map(|it| self.mask.snapshot(it));
        let key =
            before.objects.keys().find(|it| it.kind == child.kind && it.name == child.name)?;
        let difference = now
            .differences_from(&before, key)
            .into_iter()
            .find(|it| it.path == Difference::NUMBER)?;
        let message = format!("{key} was deleted, and the controller did not create it again.");
        let violation = Violation::new(Code::ChildNotRestored, &self.sample.kind, message);
        (now.get(key).len() < before.get(key).len())
            .then_some(Violation { differences: vec![difference], ..violation })
    }

    /// Nothing is masked here, so a password or a timestamp that is generated again shows too.
    fn changed_by_restart(&self, end: &PhaseEnd<'_>) -> Option<Violation> {
        let ours =
            end.state.all().into_iter().filter(|it| end.authorship.written.contains(&it.uid));
        ours.filter(|it| !self.mask.ignored.covers(it.kind(), "")).find_map(|tracked| {
            let (kind, object) = (tracked.kind(), format!("{} {}", tracked.kind(), tracked.name));
            let old = end.before.get(&tracked.uid);
            let (what, differences) = match old {
                Some(old) if old.removed.is_some() => return None,
                None => (
                    format!("created {object}"),
                    vec![Difference::in_count(object, Difference::NUMBER, 0, 1)],
                ),
                Some(_) if tracked.deleted.is_some() => (
                    format!("deleted {object}"),
                    vec![Difference::in_count(object, Difference::NUMBER, 1, 0)],
                ),
                Some(old) => {
                    let later = tracked.versions().skip(old.versions().count());
                    let mut differences = Vec::from_iter(
                        later.flat_map(|it| differences_between(&object, &old.object, it)),
                    );
                    // A status may say when it was last checked.
                    differences.retain(|it| {
                        let is_a_report = it.path.starts_with("status")
                            || it.path.starts_with("metadata.annotations");
                        !is_a_report && !self.mask.ignored.covers(kind, &it.path)
                    });
                    differences.dedup();
                    (format!("changed {} of {object}", differences.first()?.path), differences)
                }
            };
            let message = format!("The controller was restarted while idle, and then {what}.");
            Some(Violation::in_object(Code::RestartChanges, kind, differences, message))
        })
    }
}

fn is_in_labels_or_annotations(path: &str) -> bool {
    path.contains("metadata.annotations") || path.contains("metadata.labels")
}

/// Whether a field differs only because it records the object's past. In a status, a label or an
/// annotation, that is assumed unless the field has kept its value from before the step.
fn is_history(difference: &Difference, key: &Key, before: &Snapshot) -> bool {
    let Difference { path, wanted, found, .. } = difference;
    // Like a ReplicaSet, a controller may apply a new template only to the objects that it creates
    // later, because these cannot be changed.
    let mut api_versions = before.get(key).iter().filter_map(|fields| fields.get("apiVersion"));
    if IMMUTABLE_KINDS.contains(&&*key.kind) && api_versions.all(|it| is_built_in(it)) {
        return path != Difference::NUMBER;
    }
    let is_status = path.starts_with("status");
    if !is_status && !is_in_labels_or_annotations(path) {
        return false;
    }
    let is_unchanged = match before.get(key) {
        [] => found.is_none(),
        objects => objects.iter().any(|fields| fields.get(path) == found.as_ref()),
    };
    let is_an_addition = wanted.is_none() && (is_status || found.as_deref() == Some("\"<time>\""));
    let is_prose = is_status && (path.ends_with(".message") || path.ends_with(".reason"));
    !is_unchanged || is_an_addition || is_prose || path.ends_with("observedGeneration")
}

/// Whether `key` is a surplus ConfigMap or Secret whose name has a hash of its contents.
/// Controllers keep a few of those for the Pods that still use them.
fn is_an_old_version(key: &Key, wanted: &Snapshot, found: &Snapshot) -> bool {
    let Some((stem, hash)) = key.name.rsplit_once('-') else { return false };
    let is_a_hash = hash == "*" || (hash.len() >= 5 && hash.contains(char::is_numeric));
    let has_same_stem =
        |it: &Key| it.kind == key.kind && it.name.rsplit_once('-').is_some_and(|it| it.0 == stem);
    matches!(&*key.kind, "ConfigMap" | "Secret")
        && is_a_hash
        && found.get(key).len() > wanted.get(key).len()
        && wanted.objects.keys().any(has_same_stem)
}
