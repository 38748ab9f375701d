use serde_json::{Value, json};
use trace::ObservedObject;

use super::*;

fn uid(run: usize, number: usize) -> String {
    format!("{run:04}{number:04}-0000-4000-8000-000000000000")
}

/// The objects come to be in this order. One with `gone` goes again at once.
fn world(run: usize, objects: Value) -> World {
    let mut world = World::new(&format!("lab-0000000{run}"));
    for (number, object) in objects.as_array().unwrap().iter().enumerate() {
        let mut object = object.clone();
        object["metadata"]["uid"] = uid(run, number).into();
        object["metadata"]["resourceVersion"] = (run * 100 + number).to_string().into();
        object["metadata"]["namespace"] = world.namespace.as_str().into();
        world.see(
            number,
            &ObservedObject { gone: object["gone"] == true, object, ..ObservedObject::default() },
        );
    }
    world
}

fn differences(lens: &Lens, reference: &World, other: &World) -> Vec<String> {
    let (wanted, found) = (lens.view(reference), lens.view(other));
    let all =
        found.unlike(&wanted).into_iter().flat_map(|key| found.differences_from(&wanted, key));
    all.map(|it| format!("{} {}", it.object, it.path)).collect()
}

fn learnt_from(run: impl Fn(usize) -> World) -> Lens {
    let worlds = [run(1), run(2), run(3)];
    Lens::default().learn(&worlds.each_ref().map(|it| vec![it]))
}

#[test]
fn what_is_a_runs_own_is_masked_wherever_it_occurs() {
    let run = |run, ending: &str, note: &str| {
        let pod = format!("web-{ending}");
        let message =
            format!("lab-0000000{run}/{pod} at 2026-01-0{run}T10:00:00Z, {}", uid(run, 1));
        let status = json!({ "observedGeneration": run, "message": message, "pods": { &pod: 1 } });
        world(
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
    assert_eq!(differences(&Lens::default(), &first, &second), [""; 0]);
    let third = run(3, "x2z4w", r#"{"a":1,"b":3}"#);
    assert_eq!(
        differences(&Lens::default(), &first, &third),
        ["Site web metadata.annotations.note.b"]
    );
}

#[test]
fn objects_with_drawn_names_are_counted_and_not_dropped() {
    let pods = |run, count| {
        let pod =
            |it| json!({ "kind": "Pod", "metadata": { "name": format!("web-r{run}n{it}x") } });
        world(run, (0..count).map(pod).collect())
    };
    let lens = learnt_from(|run| pods(run, 2));
    assert_eq!(differences(&lens, &pods(1, 2), &pods(4, 2)), [""; 0]);
    assert_eq!(differences(&lens, &pods(1, 2), &pods(4, 3)), ["Pod web-* (how many)"]);
    assert_eq!(lens.blind_spots(), [""; 0]);
}

#[test]
fn a_numbered_pod_keeps_its_number() {
    let pod = |name| {
        world(1, json!([{ "kind": "Pod", "metadata": { "name": name, "generateName": "db-" } }]))
    };
    assert_eq!(differences(&Lens::default(), &pod("db-0"), &pod("db-1")).len(), 2);
    let lens = Lens::new(Ignored::new(&["Pod metadata.name".into()]));
    assert_eq!(differences(&lens, &pod("db-0"), &pod("db-1")), [""; 0]);
}

#[test]
fn the_references_teach_which_values_and_keys_vary_and_no_more() {
    let run = |run: usize, kept| {
        let status = json!({ "took": run, "kept": kept, "by": { format!("worker{run}"): true } });
        world(run, json!([{ "kind": "Site", "metadata": { "name": "web" }, "status": status }]))
    };
    let lens = learnt_from(|number| run(number, 1));
    assert_eq!(lens.blind_spots(), ["Site status.by", "Site status.took"]);
    assert_eq!(differences(&lens, &run(1, 1), &run(4, 2)), ["Site web status.kept"]);
}

#[test]
fn a_child_of_a_predecessor_differs_and_is_not_counted_if_it_came_too_late() {
    let run = |owner| {
        world(
            1,
            json!([
                { "kind": "Site", "metadata": { "name": "web" }, "gone": true },
                { "kind": "Site", "metadata": { "name": "web" } },
                { "kind": "Pod", "metadata": { "name": "p", "ownerReferences": [{ "name": "web", "uid": uid(1, owner) }] } },
            ]),
        )
    };
    let lens = Lens::default();
    assert_eq!(differences(&lens, &run(1), &run(0)), ["Pod p metadata.ownerReferences[web].uid"]);
    assert_eq!([0, 1].map(|owner| lens.view(&run(owner)).tallies.len()), [1, 2]);
}

#[test]
fn an_ignored_path_covers_what_is_below_it_and_not_its_neighbours() {
    let entries = ["status.seen", "Pod status.conditions[*].message", "Endpoints"];
    let ignored = Ignored::new(&entries.map(String::from));
    assert!(ignored.has("Site", "status.seen.at") && !ignored.has("Site", "status.seenBy"));
    assert!(ignored.has("Pod", "status.conditions[Ready].message") && ignored.has("Endpoints", ""));
    assert!(!ignored.has("Site", "status.conditions[Ready].message") && !ignored.has("Site", ""));
    let site = |seen, phase| json!({ "kind": "Site", "status": { "seen": seen, "phase": phase } });
    assert!(!ignored.leaves_a_change(Some(&site(1, "a")), &site(2, "a")));
    assert!(ignored.leaves_a_change(Some(&site(1, "a")), &site(1, "b")));
}
