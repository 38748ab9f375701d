use explore::ClusterState;
use serde_json::{Value, json};
use trace::ObservedObject;

use super::*;

fn uid(run: usize, number: usize) -> String {
    format!("{run:04}{number:04}-0000-4000-8000-000000000000")
}

/// The objects are created in this order. One with `gone` is removed again at once.
fn state(run: usize, objects: Value) -> ClusterState {
    let mut state = ClusterState::new(&format!("lab-0000000{run}"));
    for (number, object) in objects.as_array().unwrap().iter().enumerate() {
        let mut object = object.clone();
        object["metadata"]["uid"] = uid(run, number).into();
        object["metadata"]["resourceVersion"] = (run * 100 + number).to_string().into();
        object["metadata"]["namespace"] = state.namespace.as_str().into();
        state.observe(
            number,
            ObservedObject { gone: object["gone"] == true, object, ..ObservedObject::default() },
        );
    }
    state
}

fn differences(mask: &Mask, reference: &ClusterState, other: &ClusterState) -> Vec<String> {
    let (wanted, found) = (mask.snapshot(reference), mask.snapshot(other));
    let all = found
        .differing_keys(&wanted)
        .into_iter()
        .flat_map(|key| found.differences_from(&wanted, key));
    all.map(|it| format!("{} {}", it.object, it.path)).collect()
}

fn learned_from(run: impl Fn(usize) -> ClusterState) -> Mask {
    let states = [run(1), run(2), run(3)];
    Mask::default().learn(&states.each_ref().map(|it| vec![it]))
}

#[test]
fn run_specific_values_are_masked_wherever_they_occur() {
    let run = |run, ending: &str, note: &str| {
        let pod = format!("web-{ending}");
        let message =
            format!("lab-0000000{run}/{pod} at 2026-01-0{run}T10:00:00Z, {}", uid(run, 1));
        let status = json!({ "observedGeneration": run, "message": message, "pods": { &pod: 1 } });
        state(
            run,
            json!([
                { "kind": "Site", "status": status,
                  "metadata": { "name": "web", "generation": run, "annotations": { "note": note } } },
                { "kind": "Pod", "metadata": { "name": pod, "generateName": "web-" } },
            ]),
        )
    };
    let (first, second) =
        (run(1, "bcdfg", r#"{"a":1,"b":2}"#), run(2, "x2z4w", r#"{"b":2,"a":1}"#));
    assert_eq!(differences(&Mask::default(), &first, &second), [""; 0]);
    let third = run(3, "x2z4w", r#"{"a":1,"b":3}"#);
    assert_eq!(
        differences(&Mask::default(), &first, &third),
        ["Site web metadata.annotations.note.b"]
    );
}

#[test]
fn objects_with_random_names_are_counted_and_not_dropped() {
    let pods = |run, count| {
        let pod =
            |it| json!({ "kind": "Pod", "metadata": { "name": format!("web-r{run}n{it}x") } });
        state(run, (0..count).map(pod).collect())
    };
    let mask = learned_from(|run| pods(run, 2));
    assert_eq!(differences(&mask, &pods(1, 2), &pods(4, 2)), [""; 0]);
    assert_eq!(differences(&mask, &pods(1, 2), &pods(4, 3)), ["Pod web-* (how many)"]);
    assert_eq!(mask.blind_spots(), [""; 0]);
}

#[test]
fn a_numbered_pod_keeps_its_number() {
    let pod = |name| {
        state(1, json!([{ "kind": "Pod", "metadata": { "name": name, "generateName": "db-" } }]))
    };
    assert_eq!(differences(&Mask::default(), &pod("db-0"), &pod("db-1")).len(), 2);
    let mask = Mask::new(Ignored::new(&["Pod metadata.name".into()]), false);
    assert_eq!(differences(&mask, &pod("db-0"), &pod("db-1")), [""; 0]);
}

#[test]
fn the_references_teach_which_values_and_keys_vary_and_no_more() {
    let run = |run: usize, kept| {
        let status = json!({ "took": run, "kept": kept, "by": { format!("worker{run}"): true } });
        state(run, json!([{ "kind": "Site", "metadata": { "name": "web" }, "status": status }]))
    };
    let mask = learned_from(|number| run(number, 1));
    assert_eq!(mask.blind_spots(), ["Site status.by", "Site status.took"]);
    assert_eq!(differences(&mask, &run(1, 1), &run(4, 2)), ["Site web status.kept"]);
}

#[test]
fn a_child_of_a_predecessor_differs_and_is_not_counted_if_it_came_too_late() {
    let run = |owner| {
        state(
            1,
            json!([
                { "kind": "Site", "metadata": { "name": "web" }, "gone": true },
                { "kind": "Site", "metadata": { "name": "web" } },
                { "kind": "Pod", "metadata": { "name": "p", "ownerReferences": [{ "name": "web", "uid": uid(1, owner) }] } },
            ]),
        )
    };
    let mask = Mask::default();
    assert_eq!(differences(&mask, &run(1), &run(0)), ["Pod p metadata.ownerReferences[web].uid"]);
    assert_eq!([0, 1].map(|owner| mask.snapshot(&run(owner)).lifecycles.len()), [1, 2]);
}

#[test]
fn an_ignored_path_covers_what_is_below_it_and_not_its_neighbours() {
    let entries = ["status.seen", "Pod status.conditions[*].message", "Endpoints"];
    let ignored = Ignored::new(&entries.map(String::from));
    assert!(ignored.covers("Site", "status.seen.at") && !ignored.covers("Site", "status.seenBy"));
    assert!(
        ignored.covers("Pod", "status.conditions[Ready].message")
            && ignored.covers("Endpoints", "")
    );
    assert!(
        !ignored.covers("Site", "status.conditions[Ready].message") && !ignored.covers("Site", "")
    );
    let site = |seen, phase| json!({ "kind": "Site", "status": { "seen": seen, "phase": phase } });
    assert!(!ignored.has_other_changes(Some(&site(1, "a")), &site(2, "a"), false));
    assert!(ignored.has_other_changes(Some(&site(1, "a")), &site(1, "b"), false));
}
