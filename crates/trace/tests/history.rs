//! Tests that the history of writes and versions is the same in whatever order replies and watch
//! events are recorded. The "drill" is the test script, and the "program" is the controller under
//! test.

use serde_json::{Value, json};
use trace::{
    DrillWrite, Event, EventKind, ObservedObject, Reply, Request, Verb,
    history::{Author, Effect, History},
};

fn object(version: u64) -> Value {
    json!({ "metadata": { "name": "x", "uid": "u", "resourceVersion": version.to_string() } })
}

fn patch() -> EventKind {
    let (who, name) = ("probe".into(), "x".into());
    EventKind::Request(Request { who, verb: Verb::Patch, name, ..Request::default() })
}

fn edit() -> EventKind {
    EventKind::DrillWrite(DrillWrite {
        verb: Verb::Update,
        name: "x".into(),
        ..DrillWrite::default()
    })
}

fn reply(request: usize, version: u64) -> EventKind {
    EventKind::Reply(Reply {
        request,
        status: 200,
        object: Some(object(version)),
        ..Reply::default()
    })
}

fn observed(version: u64) -> EventKind {
    EventKind::Observed(ObservedObject { object: object(version), ..ObservedObject::default() })
}

fn events(all: &[EventKind]) -> Vec<Event> {
    all.iter().map(|what| Event { us: 0, kind: what.clone() }).collect()
}

fn permutations(rest: &[EventKind]) -> Vec<Vec<EventKind>> {
    let beginning_with = |first: usize| {
        let mut others = rest.to_vec();
        let first = others.remove(first);
        permutations(&others).into_iter().map(move |order| [vec![first.clone()], order].concat())
    };
    if rest.is_empty() { vec![vec![]] } else { (0..rest.len()).flat_map(beginning_with).collect() }
}

/// The request id, effect and previous object of each write, as an invariant sees them: the history
/// is updated one event at a time, and a write is read as soon as its effect is certain.
fn settled_writes(all: &[EventKind]) -> Vec<(usize, Effect, Value)> {
    let (events, mut history, mut writes) = (events(all), History::default(), Vec::new());
    for count in 0..=events.len() {
        history.catch_up(&events[..count]);
        let new = history.writes(writes.len()..history.settled_up_to(writes.len()));
        writes.extend(new.map(|it| (it.request, it.effect, (*it.before.unwrap()).clone())));
    }
    writes.sort_by_key(|write| write.0);
    writes
}

fn in_every_order(first: &[EventKind], rest: &[EventKind], expected: &[(usize, Effect, u64)]) {
    let expected: Vec<_> = expected.iter().map(|it| (it.0, it.1, object(it.2))).collect();
    for order in permutations(rest) {
        assert_eq!(settled_writes(&[first, &order].concat()), expected, "{order:?}");
    }
}

#[test]
fn of_two_writes_that_return_one_version_the_first_made_it() {
    let expected = [(2, Effect::Changed, 4), (3, Effect::Nothing, 5)];
    let first = [edit(), reply(0, 4), patch(), patch()];
    in_every_order(&first, &[reply(2, 5), reply(3, 5)], &expected);
}

#[test]
fn a_write_finds_what_the_one_before_it_left() {
    let expected = [(2, Effect::Changed, 5), (3, Effect::Changed, 4)];
    let first = [edit(), reply(0, 4), patch(), patch()];
    in_every_order(&first, &[reply(2, 6), reply(3, 5)], &expected);
}

#[test]
fn a_program_is_not_blamed_for_the_drills_edit() {
    let rest = [reply(1, 5), reply(2, 5), observed(5)];
    in_every_order(&[observed(4), patch(), edit()], &rest, &[(1, Effect::Nothing, 5)]);
}

#[test]
fn a_program_is_not_blamed_for_a_controllers_edit() {
    let expected = [(1, Effect::Changed, object(5))];
    assert_eq!(
        settled_writes(&[observed(4), patch(), reply(1, 6), observed(5), observed(6)]),
        expected
    );
    assert_eq!(
        settled_writes(&[observed(4), patch(), observed(5), observed(6), reply(1, 6)]),
        expected
    );
    let idle = settled_writes(&[observed(4), observed(5), patch(), reply(2, 5)]);
    assert_eq!(idle, [(2, Effect::Nothing, object(5))]);
}

#[test]
fn a_held_write_counts_from_its_release_and_delays_no_other() {
    let held = EventKind::FaultFired { fault: 0, request: 1, text: String::new() };
    let mut all = vec![observed(4), patch(), held, patch(), reply(3, 5), observed(5)];
    assert_eq!(settled_writes(&all), [(3, Effect::Changed, object(4))]);
    all.extend([EventKind::Forwarded { request: 1 }, reply(1, 5)]);
    let history = History::of(&events(&all));
    let effects: Vec<_> = history.writes(0..2).map(|it| (it.request, it.effect)).collect();
    assert_eq!(effects, [(3, Effect::Changed), (1, Effect::Nothing)]);
}

#[test]
fn revisions_are_in_the_servers_order_and_each_has_its_author() {
    let program = Author::Program("probe".into());
    let expected = [(9, Author::Drill), (10, Author::Cluster), (11, program)];
    for order in permutations(&[reply(0, 11), reply(1, 9), observed(9), observed(10), observed(11)])
    {
        let history = History::of(&events(&[vec![patch(), edit()], order].concat()));
        let all: Vec<_> =
            history.revisions().into_iter().map(|it| (it.version, it.author)).collect();
        assert_eq!(all, expected);
    }
}

#[test]
fn a_second_delete_is_not_credited_with_a_concurrent_change() {
    let delete = || {
        EventKind::DrillWrite(DrillWrite {
            verb: Verb::Delete,
            name: "x".into(),
            ..DrillWrite::default()
        })
    };
    let terminating = |request, version| {
        let mut object = object(version);
        object["metadata"]["deletionTimestamp"] = "now".into();
        object["metadata"]["finalizers"] = json!(["held"]);
        EventKind::Reply(Reply { request, status: 200, object: Some(object), ..Reply::default() })
    };
    for order in permutations(&[terminating(2, 5), terminating(3, 5)]) {
        let all = [vec![delete(), terminating(0, 4), delete(), patch()], order].concat();
        assert_eq!(settled_writes(&all)[0].1, Effect::Changed);
    }
}

fn post(group: &str, resource: &str, subresource: &str) -> EventKind {
    let [who, group, resource, subresource, name] =
        ["probe", group, resource, subresource, "x"].map(String::from);
    let request = Request { who, group, resource, subresource, name, ..Request::default() };
    EventKind::Request(Request { verb: Verb::Create, ..request })
}

/// The server's whole reply to an eviction or a binding.
fn success(request: usize) -> Reply {
    let object = Some(json!({ "kind": "Status", "status": "Success" }));
    Reply { request, status: 201, object, ..Reply::default() }
}

fn pod(uid: &str, version: u64, node: Option<&str>, gone: bool) -> EventKind {
    let mut object = object(version);
    (object["metadata"]["uid"], object["spec"]["nodeName"]) = (uid.into(), node.into());
    EventKind::Observed(ObservedObject {
        resource: "pods".into(),
        object,
        gone,
        ..ObservedObject::default()
    })
}

/// Inserts the reply to the last event of `first` at each position in `watched`. Each resulting
/// history must have exactly one write, to the Pod `uid`, and that write must have made `version`.
fn assert_acts_on_a_pod(
    first: &[EventKind],
    watched: &[EventKind],
    effect: Effect,
    uid: &str,
    version: u64,
) {
    let reply = success(first.len() - 1);
    assert_eq!(History::of(&events(first)).predict_effect(&reply), Some(effect));
    for at in 0..=watched.len() {
        let all =
            [first, &watched[..at], &[EventKind::Reply(reply.clone())], &watched[at..]].concat();
        let history = History::of(&events(&all));
        let [write] = &Vec::from_iter(history.writes(0..history.accepted_writes()))[..] else {
            panic!("{all:?}")
        };
        assert_eq!((write.effect, &*write.resource, &*write.uid), (effect, "pods", uid));
        let made = history.revisions().into_iter().filter(|it| it.author != Author::Cluster);
        assert_eq!(Vec::from_iter(made.map(|it| it.version)), [version], "{all:?}");
    }
}

#[test]
fn an_eviction_deletes_the_pod_that_had_the_name_at_the_time() {
    let eviction = post("", "pods", "eviction");
    let [created, gone] = [pod("old", 1, None, false), pod("old", 2, None, true)];
    let later = [pod("u", 3, None, false), pod("u", 4, None, true), pod("new", 5, None, false)];
    // The test's own watch may or may not have seen the Pod when the request is sent.
    for shown in [0, 1] {
        let first =
            [&[created.clone(), gone.clone()], &later[..shown], std::slice::from_ref(&eviction)]
                .concat();
        assert_acts_on_a_pod(&first, &later[shown..], Effect::Deleted, "u", 4);
    }
}

#[test]
fn a_binding_changes_its_pod() {
    let bound = |version| pod("u", version, Some("node"), false);
    for binding in [post("", "pods", "binding"), post("", "bindings", "")] {
        let watched = [pod("u", 1, None, false), bound(2), bound(3)];
        assert_acts_on_a_pod(&[binding], &watched, Effect::Changed, "u", 2);
    }
}

#[test]
fn a_request_that_stores_nothing_is_no_write() {
    for (request, status) in [
        (post("authorization.k8s.io", "selfsubjectaccessreviews", ""), 201),
        (post("authentication.k8s.io", "tokenreviews", ""), 201),
        (post("", "serviceaccounts", "token"), 201),
        (post("", "pods", "proxy"), 201),
        (post("", "pods", "eviction"), 429),
    ] {
        let reply = EventKind::Reply(Reply { status, ..success(1) });
        let all = [pod("u", 1, None, false), request, reply];
        assert_eq!(History::of(&events(&all)).accepted_writes(), 0, "{all:?}");
    }
}
