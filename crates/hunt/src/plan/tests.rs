use std::collections::BTreeSet;

use super::*;

fn fixtures() -> Vec<&'static str> {
    include_str!("../../tests/fixtures/plans-1.txt").split("---\n").collect()
}

#[test]
fn a_plan_of_each_kind_in_the_first_format_opens_whole() {
    let mut kinds = BTreeSet::new();
    for saved in fixtures() {
        let plan = Plan::parse(saved).unwrap();
        assert_eq!(plan.text().unwrap(), saved);
        kinds.insert(plan.kind());
    }
    assert_eq!(kinds, Kind::ALL.into());
}

#[test]
fn a_plan_that_would_come_back_as_another_is_refused() {
    let kill = "format = 1\nkind = 'kill'\n[write]\nresource = 'pods'\n";
    assert!(Plan::parse(kill).is_ok());
    for (text, named) in [
        (kill.replace("= 1", "= 2"), "update the workbook"),
        (kill.replace("format = 1", ""), "format"),
        (kill.replace("kind", "stepp = 1\nkind"), "stepp"),
        (kill.replace("kind", "step = -1\nkind"), "step"),
        (format!("{kill}nmae = 'x'"), "nmae"),
        (format!("{kill}nth = 0"), "counts from 1"),
    ] {
        let error = format!("{:#}", Plan::parse(&text).unwrap_err());
        assert!(error.contains(named), "{error}");
    }
}

#[test]
fn an_id_is_a_plain_name_of_its_own() {
    let plan = |name: &str| {
        let write =
            Target { resource: "pods".into(), name: Some(name.into()), ..Target::default() };
        Plan { step: Some(1), fault: Fault::Kill { write } }.id()
    };
    assert!(plan("../é a").starts_with("kill-step1-pods-a-"));
    assert_ne!(plan("a.b"), plan("a-b"));
}

#[test]
fn a_saved_plan_that_calls_an_eviction_a_create_waits_for_a_delete() {
    let plan = |effect: &str| {
        let write = format!("[write]\nresource = 'pods/eviction'\neffect = '{effect}'\n");
        Plan::parse(&format!("format = 1\nkind = 'kill'\n{write}")).unwrap()
    };
    assert_eq!(plan("created"), plan("deleted"));
    assert!(plan("created").to_string().contains("delete of"));
}
