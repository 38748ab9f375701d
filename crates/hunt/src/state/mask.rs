//! Hides what differs between two correct runs of a controller, so that the rest can be compared:
//! values that always differ, such as UIDs, what the user has chosen to ignore, and what differed
//! between the reference runs, which have no injected fault.
//!
//! A `Key` identifies an object across runs by its kind, namespace and masked name.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use explore::{ClusterState, Difference, TrackedObject};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    aliases::{Aliases, KindAndName, NamePatterns, RANDOM, words},
    fields::{self, Fields, Ignored, is_within},
    snapshot::{Key, Snapshot},
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Mask {
    #[serde(skip)]
    pub ignored: Ignored,
    /// Whether to leave out what depends on the timing and the history of rollouts: what the built-in
    /// workload controllers write, and False conditions.
    hides_history: bool,
    names: NamePatterns,
    /// For each kind, the paths whose values differed between reference runs.
    varying_paths: BTreeMap<String, BTreeSet<String>>,
    /// The keys whose number of objects differed between reference runs.
    varying_keys: BTreeSet<Key>,
}

impl Mask {
    pub fn new(ignored: Ignored, hides_history: bool) -> Self {
        Self { ignored, hides_history, ..Self::default() }
    }

    /// Extends the mask until the `references` agree. Each has one run's state at the end of each
    /// phase: the controller's start, and then each step of the test.
    pub fn learn(mut self, references: &[Vec<&ClusterState>]) -> Self {
        let names = name_patterns(references.iter().filter_map(|run| run.last().copied()));
        self.names.fixed.extend(names.fixed);
        self.names.patterns.extend(names.patterns);
        for phase in 0..references[0].len() {
            let snapshots = Vec::from_iter(references.iter().map(|run| self.snapshot(run[phase])));
            let first = &snapshots[0];
            for key in BTreeSet::from_iter(snapshots.iter().flat_map(|it| first.differing_keys(it)))
            {
                if snapshots.iter().any(|it| it.get(key).len() != first.get(key).len()) {
                    self.varying_keys.insert(key.clone());
                } else {
                    let paths = self.varying_paths.entry(key.kind.clone()).or_default();
                    paths.extend(varying_paths(&snapshots, key));
                }
            }
        }
        self
    }

    /// What the reference runs disagreed on, for the user.
    pub fn blind_spots(&self) -> Vec<String> {
        let mut spots = Vec::from_iter(self.varying_keys.iter().map(|key| format!("all of {key}")));
        for (kind, paths) in &self.varying_paths {
            let is_outermost =
                |path: &&String| !paths.iter().any(|it| it != *path && is_within(path, it));
            spots.extend(paths.iter().filter(is_outermost).map(|path| format!("{kind} {path}")));
        }
        spots
    }

    pub fn snapshot(&self, state: &ClusterState) -> Snapshot {
        self.snapshot_of(state, |_| true)
    }

    /// A snapshot of only the objects that are `wanted`.
    pub fn snapshot_of(
        &self,
        state: &ClusterState,
        wanted: impl Fn(&TrackedObject) -> bool,
    ) -> Snapshot {
        let (aliases, mut snapshot) = (Aliases::of(state, &self.names), Snapshot::default());
        let is_hidden = |it: &TrackedObject| self.hides_history && is_part_of_a_rollout(it);
        for tracked in state.all().into_iter().filter(|it| wanted(it) && !is_hidden(it)) {
            let kind = tracked.kind();
            let ignores_name = self.ignored.covers(kind, "metadata.name");
            let key = Key {
                kind: kind.to_owned(),
                namespace: aliases.mask(&tracked.namespace),
                name: if ignores_name { RANDOM } else { aliases.name_of(tracked) }.to_owned(),
            };
            if self.ignored.covers(kind, "") || self.varying_keys.contains(&key) {
                continue;
            }
            if !was_created_as_orphan(state, tracked) {
                let lifecycle = snapshot.lifecycles.entry(key.clone()).or_default();
                lifecycle.created.push(tracked.created);
                lifecycle.deleted.extend(tracked.deleted);
                lifecycle.deleted.sort();
            }
            if tracked.removed.is_none() {
                let mut fields = fields::flatten(&tracked.object, &|text| aliases.mask(text));
                fields.retain(|path, _| !self.hides_in(&tracked.object, path));
                if self.hides_history {
                    remove_false_conditions(&mut fields);
                }
                snapshot.objects.entry(key).or_default().push(fields);
            }
        }
        snapshot.objects.values_mut().for_each(|objects| objects.sort());
        snapshot
    }

    /// Stops comparing each field that has a `secret` value in any of the `snapshots`, and removes it
    /// from them. Returns the paths of those fields.
    pub fn hide_values(
        &mut self,
        snapshots: &mut [&mut Snapshot],
        secret: impl Fn(&str) -> bool,
    ) -> BTreeSet<String> {
        let mut hidden = BTreeSet::new();
        for (key, objects) in snapshots.iter().flat_map(|it| &it.objects) {
            for (path, _) in objects.iter().flatten().filter(|(_, value)| secret(value)) {
                self.varying_paths.entry(key.kind.clone()).or_default().insert(path.clone());
                hidden.insert(path.clone());
            }
        }
        for (key, objects) in snapshots.iter_mut().flat_map(|it| &mut it.objects) {
            objects
                .iter_mut()
                .for_each(|fields| fields.retain(|path, _| !self.hides(&key.kind, path)));
            objects.sort();
        }
        hidden
    }

    /// Describes the objects of a run that ended in `state`, in terms that hold for any run.
    pub fn describer(&self, state: &ClusterState) -> Describer<'_> {
        Describer { mask: self, aliases: Aliases::of(state, &self.names) }
    }

    fn hides(&self, kind: &str, path: &str) -> bool {
        let mut varying = self.varying_paths.get(kind).into_iter().flatten();
        varying.any(|parent| is_within(path, parent)) || self.ignored.covers(kind, path)
    }

    fn hides_in(&self, object: &Value, path: &str) -> bool {
        let reports_a_rollout = is_a_workload(object)
            && (is_within(path, "status") || path.ends_with("deployment.kubernetes.io/revision"));
        self.hides(explore::text(&object["kind"]), path)
            || (self.hides_history && reports_a_rollout)
    }
}

pub struct Describer<'a> {
    mask: &'a Mask,
    aliases: Aliases,
}

impl Describer<'_> {
    pub fn mask(&self, text: &str) -> String {
        self.aliases.mask(text)
    }

    /// As in `Pod web-*`.
    pub fn name_of(&self, object: &Value) -> String {
        format!("{} {}", explore::text(&object["kind"]), self.mask(lab::name_of(object)))
    }

    /// The fields that a write has changed. `before` is null for a create.
    pub fn changes(&self, before: &Value, after: &Value) -> Vec<Difference> {
        let [old, new] = [before, after].map(|it| fields::flatten(it, &|text| self.mask(text)));
        let mut changes = fields::differences("", &old, &new);
        let is_obvious =
            |path: &str| matches!(path, "apiVersion" | "kind" | "metadata.creationTimestamp");
        changes.retain(|it| !is_obvious(&it.path) && !self.mask.hides_in(after, &it.path));
        changes
    }
}

const WORKLOAD_KINDS: [&str; 5] = ["DaemonSet", "Deployment", "Job", "ReplicaSet", "StatefulSet"];

/// Tells a built-in workload from a custom resource of the same kind, whose group must have a dot.
pub fn is_built_in(api_version: &str) -> bool {
    !api_version.contains('.')
}

/// `object` may also be an owner reference.
fn is_a_workload(object: &Value) -> bool {
    is_built_in(explore::text(&object["apiVersion"]))
        && WORKLOAD_KINDS.iter().any(|it| object["kind"] == *it)
}

/// Makes a False condition equal to an absent one. Controllers often add a condition such as
/// Progressing only when they see it become True, and a fault can hide that moment from them.
fn remove_false_conditions(fields: &mut Fields) {
    let is_false = |(path, value): (&String, &String)| {
        let condition =
            path.strip_suffix(".status").filter(|it| it.starts_with("status.conditions["));
        condition.filter(|_| value == "\"False\"").map(String::from)
    };
    for condition in Vec::from_iter(fields.iter().filter_map(is_false)) {
        fields.retain(|path, _| !is_within(path, &condition));
    }
}

fn is_part_of_a_rollout(tracked: &TrackedObject) -> bool {
    let owner = &tracked.object["metadata"]["ownerReferences"][0];
    tracked.kind() == "ControllerRevision"
        || (is_a_workload(owner) && matches!(tracked.kind(), "Pod" | "ReplicaSet"))
}

/// Whether `object` was created for an owner that had already gone. No cache can rule that out, and
/// the garbage collector puts it right, so it is not counted as an extra create.
fn was_created_as_orphan(state: &ClusterState, object: &TrackedObject) -> bool {
    let owners = object.owner_uids().filter_map(|uid| state.get(uid));
    owners.filter(|owner| owner.created < object.created).any(|owner| {
        owner.removed.is_some_and(|removed| removed < object.created)
            || was_created_as_orphan(state, owner)
    })
}

/// Learns which parts of object names are random. A word is taken for random if, in some reference
/// run, no name contains it.
fn name_patterns<'a>(states: impl Iterator<Item = &'a ClusterState>) -> NamePatterns {
    let names_in = |state: &ClusterState| {
        let aliases = Aliases::of(state, &NamePatterns::default());
        let named = |it: &TrackedObject| KindAndName {
            kind: it.kind().to_owned(),
            name: aliases.name_of(it).to_owned(),
        };
        state.all().into_iter().map(named).collect()
    };
    let runs: Vec<HashSet<KindAndName>> = states.map(names_in).collect();
    let words_by_run: Vec<HashSet<&str>> = runs
        .iter()
        .map(|run| run.iter().flat_map(|it| words(&it.name)).map(|(word, _)| word).collect())
        .collect();
    let mut names = NamePatterns::default();
    for named in runs.iter().flatten() {
        if runs.iter().all(|run| run.contains(named)) {
            names.fixed.insert(named.clone());
            continue;
        }
        let is_common = |word| words_by_run.iter().all(|words| words.contains(word));
        let pattern = words(&named.name)
            .flat_map(|(word, separator)| [if is_common(word) { word } else { RANDOM }, separator]);
        names.patterns.insert(KindAndName { kind: named.kind.clone(), name: pattern.collect() });
    }
    names
}

fn varying_paths(snapshots: &[Snapshot], key: &Key) -> BTreeSet<String> {
    let values_by_path = |snapshot| {
        let mut values = BTreeMap::<&str, Vec<&str>>::new();
        for (path, value) in Snapshot::get(snapshot, key).iter().flatten() {
            values.entry(path).or_default().push(value);
        }
        values.values_mut().for_each(|it| it.sort());
        values
    };
    let runs = Vec::from_iter(snapshots.iter().map(values_by_path));
    let paths = runs.iter().flat_map(BTreeMap::keys).copied();
    let varying = paths.filter(|path| runs.iter().any(|run| run.get(path) != runs[0].get(path)));
    // A map that has a new key in each reference will have one in the next run too, so the whole
    // map is hidden.
    let is_in_one_run = |path: &str| runs.iter().filter(|run| run.contains_key(path)).count() == 1;
    let has_random_keys = |parent: &&str| {
        runs.iter().all(|run| run.keys().any(|it| is_within(it, parent) && is_in_one_run(it)))
    };
    let widen = |path: &str| {
        let mut parents = path.rmatch_indices(['.', '[']).map(|(end, _)| &path[..end]);
        parents.find(has_random_keys).filter(|_| is_in_one_run(path)).unwrap_or(path).to_owned()
    };
    varying.map(widen).collect()
}
