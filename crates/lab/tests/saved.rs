//! Evaluates invariants on saved traces (records of test runs), which needs no cluster.

use lab::{FindingType, Invariant};
use proxy::Filter;
use trace::{
    Event, Trace,
    history::{Author, Effect},
};

const FINDING: FindingType = FindingType::new("test-rule", "Look at {event_time}.");

/// One of the runs that the book shows.
fn recorded(name: &str) -> Vec<Event> {
    let path = format!("{}/../../src/recorded/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    Trace::open(path.as_ref()).unwrap().events
}

#[test]
fn a_rule_about_writes_finds_in_a_saved_run_what_the_drill_found() {
    let events = recorded("09-starter");
    let found = events.iter().find_map(|event| match &event.kind {
        trace::EventKind::Finding(finding) => Some(finding.about.clone()),
        _ => None,
    });
    let deletes =
        Invariant::on_writes(FINDING, |it| (it.effect == Effect::Deleted).then(|| it.name.clone()));
    let (found, finding) = (found.unwrap(), deletes.evaluate(&events).unwrap());
    assert!(found.len() > 1 && found.iter().all(|event| finding.about.contains(event)));
    assert!(finding.message.ends_with(&format!("That happened {} times.", finding.about.len())));
    assert!(finding.advice.ends_with(" ms."), "{}", finding.advice);
}

#[test]
fn a_rule_about_revisions_knows_who_made_each() {
    let made_by = |author: Author, resource: &'static str| {
        let finding_type = Invariant::on_revisions(FINDING, move |it| {
            (it.author == author
                && it.resource == resource
                && it.object["metadata"]["generation"] == 1)
                .then(String::new)
        });
        finding_type.evaluate(&recorded("09-solution")).is_some()
    };
    assert!(made_by(Author::Drill, "mirrors"));
    assert!(!made_by(Author::Cluster, "mirrors"));
}

#[test]
fn a_budget_restarts_with_each_process() {
    let events = recorded("01-solution");
    let over = |most| {
        Invariant::request_budget(FINDING, Filter::all().lists(), most, "lists").evaluate(&events)
    };
    assert!(over(0).unwrap().about.len() > 1);
    assert_eq!(over(1), None);
}
