use explore::{ClusterState, Code};
use serde_json::{Value, json};
use trace::{
    ObservedObject,
    history::{Effect, Write},
};

use super::*;
use crate::scenario::{SampleAction, SampleId, Step};

/// The sample, with this status.
fn sign(status: Value) -> Value {
    json!({ "kind": "Sign", "metadata": { "name": "exit", "generation": 2 }, "spec": { "size": 2 }, "status": status })
}

fn object(kind: &str, name: &str, mut rest: Value) -> Value {
    json_patch::merge(&mut rest, &json!({ "kind": kind, "metadata": { "name": name } }));
    rest
}

/// A state with these objects in this order, all of which but the sample the controller has created.
fn state(objects: &[Value]) -> FreshState {
    let (mut state, mut writes) = (ClusterState::new("lab-0"), Vec::new());
    for (index, mut object) in objects.iter().cloned().enumerate() {
        let uid = format!("{}/{}", object["kind"], object["metadata"]["name"]);
        json_patch::merge(
            &mut object,
            &json!({ "metadata": { "uid": uid, "resourceVersion": (index + 1).to_string() } }),
        );
        let effect = if object["kind"] == "Sign" { Effect::Changed } else { Effect::Created };
        let [who, cluster, group, resource, name] = Default::default();
        writes.push(Write {
            request: 0,
            who,
            cluster,
            group,
            resource,
            name,
            uid,
            effect,
            before: None,
            after: None,
        });
        state.observe(
            index + 1,
            ObservedObject { gone: object["gone"] == true, object, ..Default::default() },
        );
    }
    FreshState { state: state.into(), authorship: Authorship::of(&writes) }
}

/// The code and the first path of the violation, if there is one.
fn judge(
    action: SampleAction,
    before: &[Value],
    after: &[Value],
    fresh: &[Value],
) -> Option<(Code, String)> {
    let sample = SampleId { file: String::new(), kind: "Sign".into(), name: "exit".into() };
    let [before, after, fresh] = [before, after, fresh].map(state);
    let end = PhaseEnd {
        step: &Step::default(),
        before: &before.state,
        state: &after.state,
        authorship: &after.authorship,
    };
    match (NoFaultOracle { sample: &sample, mask: &Mask::default() }).judge(
        &action,
        &end,
        Some(&fresh),
    ) {
        Judgement::Right => None,
        Judgement::NotYetRight(it) | Judgement::Wrong(it) => {
            Some((it.code(), it.differences[0].path.clone()))
        }
    }
}

#[test]
fn a_field_that_an_edit_leaves_behind_is_reported_and_one_that_records_history_is_not() {
    let edited = |[before, after, fresh]: [Value; 3], kind| {
        let [before, after, fresh] =
            [before, after, fresh].map(|it| [sign(json!({})), object(kind, "a", it)]);
        judge(SampleAction::Revert {}, &before, &after, &fresh).map(|(_, path)| path)
    };
    let data = |values: [u32; 3]| values.map(|it| json!({ "data": { "n": it } }));
    let annotation =
        |values: [u32; 3]| values.map(|it| json!({ "metadata": { "annotations": { "n": it } } }));
    assert_eq!(edited(data([1, 2, 2]), "Thing"), None);
    assert_eq!(edited(data([1, 1, 2]), "Thing").unwrap(), "data.n");
    assert_eq!(edited(data([1, 3, 2]), "Thing").unwrap(), "data.n");
    assert_eq!(edited(data([1, 1, 2]), "Pod"), None);
    assert_eq!(edited(annotation([1, 1, 2]), "Thing").unwrap(), "metadata.annotations.n");
    assert_eq!(edited(annotation([2, 3, 1]), "Thing"), None);
}

#[test]
fn a_surplus_object_is_reported_unless_it_is_an_old_version_of_a_configuration() {
    let surplus = |kind, [old, new]: [&str; 2]| {
        let [old, new] = [old, new].map(|name| object(kind, name, json!({})));
        judge(
            SampleAction::Revert {},
            &[],
            &[sign(json!({})), old, new.clone()],
            &[sign(json!({})), new],
        )
        .is_some()
    };
    assert!(
        surplus("ConfigMap", ["exit-2", "exit-1"]) && surplus("Pod", ["exit-7f9c2", "exit-03b1e"])
    );
    assert!(!surplus("ConfigMap", ["exit-7f9c2", "exit-03b1e"]));
}

#[test]
fn a_generation_is_stale_only_if_a_new_object_has_a_current_one() {
    let stale = |status: Value, fresh: Value| {
        judge(SampleAction::Revert {}, &[], &[sign(status)], &[sign(fresh)])
    };
    let own = |observed| json!({ "observedGeneration": observed });
    let conditions = |[a, b]: [u32; 2]| json!({ "conditions": [{ "type": "A", "observedGeneration": a }, { "type": "B", "observedGeneration": b }] });
    assert_eq!(stale(own(1), own(2)).unwrap().0, Code::GenerationStale);
    assert_eq!(stale(own(1), own(1)), None);
    assert_eq!(stale(conditions([1, 1]), conditions([2, 2])).unwrap().0, Code::GenerationStale);
    assert_eq!(stale(conditions([1, 2]), conditions([2, 2])), None);
}

#[test]
fn only_what_was_created_for_a_deleted_sample_is_left_behind() {
    let gone = object("Sign", "exit", json!({ "gone": true }));
    let is_left = |after: &[Value]| judge(SampleAction::Delete {}, &[], after, &[]).is_some();
    assert!(is_left(&[gone.clone(), object("Secret", "a", json!({}))]));
    assert!(!is_left(&[object("Secret", "a", json!({})), gone.clone()]));
    assert!(!is_left(&[gone, object("PersistentVolumeClaim", "a", json!({}))]));
}

#[test]
fn a_recreated_object_must_get_its_status_again() {
    let recreated = |status| {
        judge(SampleAction::Create {}, &[], &[sign(status)], &[sign(json!({ "revision": 1 }))])
    };
    assert_eq!(recreated(json!({})), Some((Code::RecreateDiffers, "status.revision".into())));
    assert_eq!(recreated(json!({ "revision": 2 })), None);
}

#[test]
fn a_custom_resource_is_compared_even_if_its_kind_is_job() {
    let is_reported = |api_version| {
        let job = |size| [object("Job", "a", json!({ "apiVersion": api_version, "size": size }))];
        judge(SampleAction::Revert {}, &job(1), &job(1), &job(2)).is_some()
    };
    assert!(is_reported("batch.example/v1") && !is_reported("batch/v1"));
}
