//! The history does not depend on the order in which we hear of things.

use serde_json::{Value, json};
use trace::{
    Change, Event, Reply, Request, Seen, Verb, What,
    history::{Author, Effect, History},
};

fn object(version: u64) -> Value {
    json!({ "metadata": { "name": "x", "uid": "u", "resourceVersion": version.to_string() } })
}

fn patch() -> What {
    let (who, name) = ("probe".into(), "x".into());
    What::Request(Request { who, verb: Verb::Patch, name, ..Request::default() })
}

fn edit() -> What {
    What::Change(Change { verb: Verb::Update, name: "x".into(), ..Change::default() })
}

fn reply(request: usize, version: u64) -> What {
    What::Reply(Reply { request, status: 200, object: Some(object(version)), ..Reply::default() })
}

fn seen(version: u64) -> What {
    What::Seen(Seen { object: object(version), ..Seen::default() })
}

fn events(all: &[What]) -> Vec<Event> {
    all.iter().map(|what| Event { us: 0, what: what.clone() }).collect()
}

fn orders(rest: &[What]) -> Vec<Vec<What>> {
    let beginning_with = |first: usize| {
        let mut others = rest.to_vec();
        let first = others.remove(first);
        orders(&others).into_iter().map(move |order| [vec![first.clone()], order].concat())
    };
    if rest.is_empty() { vec![vec![]] } else { (0..rest.len()).flat_map(beginning_with).collect() }
}

/// Each write by its request, with the version that it found, as a rule is shown it: event by
/// event, and only once it has settled.
fn as_rules_see(all: &[What]) -> Vec<(usize, Effect, Value)> {
    let (events, mut history, mut writes) = (events(all), History::default(), Vec::new());
    for count in 0..=events.len() {
        history.catch_up(&events[..count]);
        let new = history.writes(writes.len()..history.settled_up_to(writes.len()));
        writes.extend(new.map(|it| (it.request, it.effect, (*it.before.unwrap()).clone())));
    }
    writes.sort_by_key(|write| write.0);
    writes
}

fn in_every_order(first: &[What], rest: &[What], expected: &[(usize, Effect, u64)]) {
    let expected: Vec<_> = expected.iter().map(|it| (it.0, it.1, object(it.2))).collect();
    for order in orders(rest) {
        assert_eq!(as_rules_see(&[first, &order].concat()), expected, "{order:?}");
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
    let rest = [reply(1, 5), reply(2, 5), seen(5)];
    in_every_order(&[seen(4), patch(), edit()], &rest, &[(1, Effect::Nothing, 5)]);
}

#[test]
fn a_program_is_not_blamed_for_a_controllers_edit() {
    let expected = [(1, Effect::Changed, object(5))];
    assert_eq!(as_rules_see(&[seen(4), patch(), reply(1, 6), seen(5), seen(6)]), expected);
    assert_eq!(as_rules_see(&[seen(4), patch(), seen(5), seen(6), reply(1, 6)]), expected);
    let idle = as_rules_see(&[seen(4), seen(5), patch(), reply(2, 5)]);
    assert_eq!(idle, [(2, Effect::Nothing, object(5))]);
}

#[test]
fn a_parked_write_counts_from_its_release_and_holds_up_no_other() {
    let parked = What::Fault { fault: 0, request: 1, text: String::new() };
    let mut all = vec![seen(4), patch(), parked, patch(), reply(3, 5), seen(5)];
    assert_eq!(as_rules_see(&all), [(3, Effect::Changed, object(4))]);
    all.extend([What::Forwarded { request: 1 }, reply(1, 5)]);
    let history = History::of(&events(&all));
    let effects: Vec<_> = history.writes(0..2).map(|it| (it.request, it.effect)).collect();
    assert_eq!(effects, [(3, Effect::Changed), (1, Effect::Nothing)]);
}

#[test]
fn revisions_are_in_the_servers_order_and_each_has_its_author() {
    let program = Author::Program("probe".into());
    let expected = [(9, Author::Drill), (10, Author::Cluster), (11, program)];
    for order in orders(&[reply(0, 11), reply(1, 9), seen(9), seen(10), seen(11)]) {
        let history = History::of(&events(&[vec![patch(), edit()], order].concat()));
        let all: Vec<_> =
            history.revisions().into_iter().map(|it| (it.version, it.author)).collect();
        assert_eq!(all, expected);
    }
}

#[test]
fn a_second_delete_takes_no_credit_for_a_change_beside_it() {
    let delete =
        || What::Change(Change { verb: Verb::Delete, name: "x".into(), ..Change::default() });
    let going = |request, version| {
        let mut object = object(version);
        object["metadata"]["deletionTimestamp"] = "now".into();
        object["metadata"]["finalizers"] = json!(["held"]);
        What::Reply(Reply { request, status: 200, object: Some(object), ..Reply::default() })
    };
    for order in orders(&[going(2, 5), going(3, 5)]) {
        let all = [vec![delete(), going(0, 4), delete(), patch()], order].concat();
        assert_eq!(as_rules_see(&all)[0].1, Effect::Changed);
    }
}

fn post(group: &str, resource: &str, subresource: &str) -> What {
    let [who, group, resource, subresource, name] =
        ["probe", group, resource, subresource, "x"].map(String::from);
    let request = Request { who, group, resource, subresource, name, ..Request::default() };
    What::Request(Request { verb: Verb::Create, ..request })
}

/// All that the server says to an eviction or a binding.
fn success(request: usize) -> Reply {
    let object = Some(json!({ "kind": "Status", "status": "Success" }));
    Reply { request, status: 201, object, ..Reply::default() }
}

fn pod(uid: &str, version: u64, node: Option<&str>, gone: bool) -> What {
    let mut object = object(version);
    (object["metadata"]["uid"], object["spec"]["nodeName"]) = (uid.into(), node.into());
    What::Seen(Seen { resource: "pods".into(), object, gone, ..Seen::default() })
}

/// Plays `watched` with the reply to the last event of `first` at each point in it. Each history
/// must have one write, to the Pod `uid`, which made `version`.
fn assert_acts_on_a_pod(first: &[What], watched: &[What], effect: Effect, uid: &str, version: u64) {
    let reply = success(first.len() - 1);
    assert_eq!(History::of(&events(first)).foresee(&reply), Some(effect));
    for at in 0..=watched.len() {
        let all = [first, &watched[..at], &[What::Reply(reply.clone())], &watched[at..]].concat();
        let history = History::of(&events(&all));
        let [write] = &Vec::from_iter(history.writes(0..history.accepted()))[..] else {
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
    let [born, gone] = [pod("old", 1, None, false), pod("old", 2, None, true)];
    let later = [pod("u", 3, None, false), pod("u", 4, None, true), pod("new", 5, None, false)];
    // The lab's watch may or may not have shown the Pod when the request is sent.
    for shown in [0, 1] {
        let first =
            [&[born.clone(), gone.clone()], &later[..shown], std::slice::from_ref(&eviction)]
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
        let reply = What::Reply(Reply { status, ..success(1) });
        let all = [pod("u", 1, None, false), request, reply];
        assert_eq!(History::of(&events(&all)).accepted(), 0, "{all:?}");
    }
}
