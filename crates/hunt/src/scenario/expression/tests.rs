//! Expressions mean what they mean to Chainsaw. `make test-chainsaw` checks the same rules against
//! the real program.

use serde_json::{Value, json};

use super::{Bindings, template, tree};

fn bindings() -> Bindings {
    Bindings::from([("name".to_owned(), json!("web"))])
}

/// The path of the first difference, or the error.
fn compare(tree: Value) -> Result<Option<String>, String> {
    let found = json!({ "n": 2, "list": [{ "i": 0 }, { "i": 1 }], "(odd)": "web", "none": null });
    let result = tree::mismatch(&tree, &found, &bindings(), false);
    result.map(|it| it.map(|it| it.path)).map_err(|error| format!("{error:#}"))
}

#[test]
fn a_tree_selects_iterates_and_binds() {
    for tree in [
        json!({ "n": 2.0, "list": [{}, { "i": 1 }], "none": null }),
        json!({ "(n > `1`)": true, "(n == `2`)": true, "(absent)": null }),
        json!({ "~at.list": { "i": "($at)" } }),
        json!({ "(n)->count": "($count)" }),
        json!({ "\\(odd)\\": "($name)" }),
    ] {
        assert_eq!(compare(tree.clone()), Ok(None), "{tree}");
    }
}

#[test]
fn a_difference_has_the_path_that_the_test_gives() {
    for (tree, path) in [
        (json!({ "list": [{}] }), "list"),
        (json!({ "~.list": { "i": 0 } }), "~.list[1].i"),
        (json!({ "(list[0])": { "i": 1 } }), "(list[0]).i"),
        (json!({ "absent": null }), "absent"),
        (json!({ "none": {} }), "none"),
        (json!({ "none": [] }), "none"),
        (json!({ "none": "a" }), "none"),
    ] {
        assert_eq!(compare(tree), Ok(Some(path.into())));
    }
}

#[test]
fn a_comparison_that_fails_outranks_an_earlier_difference() {
    for (mut tree, words) in [
        (json!({ "n": "2" }), "it is a number, and the test has a string"),
        (json!({ "n": [] }), "the test has a list"),
        (json!({ "n": { "a": 1 } }), "cannot find n.a in a number"),
        (json!({ "~.none": 1 }), "cannot iterate"),
        (json!({ "n": "($other)" }), "$other"),
    ] {
        tree["absent"] = json!(1);
        let error = compare(tree).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn nothing_about_a_secret_is_quoted() {
    let found = json!({ "a": "hunter2", "json": "{\"hunter2\": 1}" });
    for tree in [
        json!({ "a": "hunter3" }),
        json!({ "(a != 'hunter2')": true }),
        json!({ "(abs('hunter2'))": 1 }),
        json!({ "(json_parse(a))": 1 }),
        json!({ "~.(json_parse(json))": 2 }),
    ] {
        let said = match tree::mismatch(&tree, &found, &bindings(), true) {
            Ok(difference) => format!("{:?}", difference.unwrap()),
            Err(error) => format!("{error:#}"),
        };
        assert!(!said.contains("hunter"), "{said}");
    }
}

#[test]
fn a_template_has_only_whole_values_replaced() {
    let same = json!({ "($name)": ["a ($name)", "\\($name)\\", "($name\n)", "()"] });
    let render = |it: Value| template::render(&it, &Value::Null, &bindings()).unwrap();
    assert_eq!(render(same.clone()), same);
    assert_eq!(render(json!(["(join('-', [$name, 'a']))"])), json!(["web-a"]));
    assert_eq!(render(json!("({a: [$name], b: absent.[c]})")), json!({ "a": ["web"], "b": null }));
    assert_eq!(render(json!("(avg([`1`, `3`]))")).to_string(), "2");
}

#[test]
fn a_deep_expression_is_an_error_and_not_a_crash() {
    let render = |text: String| template::render(&json!(text), &Value::Null, &bindings());
    let nested = |depth| format!("({}$name{})", "[".repeat(depth), "]".repeat(depth));
    assert!(render(nested(100)).is_ok() && render(format!("('{}')", ".".repeat(500))).is_ok());
    assert!(format!("{:#}", render(nested(100_000)).unwrap_err()).contains("more than 100"));
}
