use std::collections::BTreeSet;

use super::*;

/// The saved plans. A plan's first line is a comment that describes it, and is not read back. The
/// fixtures stay as they were saved, so descriptions that have been reworded are updated here.
fn fixtures(text: &str) -> Vec<String> {
    let mut text = text.to_owned();
    for (old, new) in [
        ("for a spell", "for a while"),
        (
            "made again while the controller cannot see",
            "recreated while the controller's watches are held",
        ),
        (" commits, and", " takes effect, and"),
        (", from the ", ", starting at the "),
        (" on.\n", ".\n"),
    ] {
        text = text.replace(old, new);
    }
    text.split("---\n").map(str::to_owned).collect()
}

fn kill(write: &str) -> Plan {
    Plan::parse(&format!("format = 1\nstep = 0\nkind = 'kill'\n[write]\n{write}")).unwrap()
}

#[test]
fn a_plan_in_format_1_opens_whole() {
    for saved in fixtures(include_str!("../../tests/fixtures/plans-1.txt")) {
        let plan = Plan::parse(&saved).unwrap();
        let mut keys: toml::Table = saved.parse().unwrap();
        keys.remove("format");
        assert_eq!(toml::Table::try_from(&plan.fault_list()[0]).unwrap(), keys);
        assert!(saved.starts_with(&format!("# {plan}\n")), "{plan}");
    }
}

/// A new kind of fault needs an example in `plans-2.txt`.
#[test]
fn a_plan_of_each_kind_in_format_2_opens_whole() {
    let (mut kinds, mut longest) = (BTreeSet::new(), 0);
    for saved in fixtures(include_str!("../../tests/fixtures/plans-2.txt")) {
        let plan = Plan::parse(&saved).unwrap();
        assert_eq!(plan.to_toml().unwrap(), saved.replace("format = 2", "format = 3"));
        kinds.extend(plan.kind());
        longest = longest.max(plan.fault_list().len());
    }
    assert_eq!(Vec::from_iter(kinds), Kind::ALL);
    assert_eq!(longest, 2);
}

#[test]
fn a_plan_with_its_own_steps_in_format_3_opens_whole() {
    for saved in fixtures(include_str!("../../tests/fixtures/plans-3.txt")) {
        assert_eq!(Plan::parse(&saved).unwrap().to_toml().unwrap(), saved);
        assert!(Plan::parse(&format!("{saved}nmae = 'x'")).is_err());
    }
}

#[test]
fn a_plan_that_would_come_back_as_another_is_refused() {
    let first = "format = 1\nkind = 'kill'\n[write]\nresource = 'pods'\n";
    let second = "format = 2\n[[faults]]\nkind = 'kill'\n[faults.write]\nresource = 'pods'\n";
    assert_eq!(Plan::parse(first).unwrap(), Plan::parse(second).unwrap());
    for valid in [first, second] {
        for (text, named) in [
            (valid.replace("format = ", "format = 3"), "update the workbook"),
            (valid.replace("format", "formatt"), "format"),
            (valid.replace("kind", "stepp = 1\nkind"), "stepp"),
            (valid.replace("kind", "step = -1\nkind"), "step"),
            (format!("{valid}nmae = 'x'"), "nmae"),
            (format!("{valid}nth = 0"), "counts from 1"),
            (second.replace("[[", "step = 1\n[["), "step"),
            ("format = 3".into(), "faults"),
        ] {
            let error = format!("{:#}", Plan::parse(&text).unwrap_err());
            assert!(error.contains(named), "{error}");
        }
    }
}

#[test]
fn an_id_is_a_unique_and_safe_file_name() {
    let id = |name: &str| kill(&format!("resource = 'pods'\nname = '{name}'")).id();
    assert!(id("../é a").starts_with("kill-step0-pods-a-"));
    assert_ne!(id("a.b"), id("a-b"));
}

/// Users' replay commands have the id in them.
#[test]
fn a_plan_keeps_the_id_that_it_had_in_format_1() {
    let write = "resource = 'pods'\nnamespace = '$NAMESPACE'\neffect = 'created'\nnth = 1";
    assert_eq!(kill(write).id(), "kill-step0-create-pods-1-90610");
}

#[test]
fn a_saved_plan_that_calls_an_eviction_a_create_waits_for_a_delete() {
    let plan = |effect: &str| kill(&format!("resource = 'pods/eviction'\neffect = '{effect}'"));
    assert_eq!(plan("created"), plan("deleted"));
    assert!(plan("created").to_string().contains("delete of"));
}
