//! Evaluates the namespace, label selector and field selector of a list or watch request against an
//! object, as the API server does.

use serde_json::Value;

use crate::{Request, versions::key_of};

pub fn is_selected(request: &Request, object: &Value) -> bool {
    let label = |key: &str| Some(object["metadata"]["labels"].get(key)?.as_str()?.to_owned());
    // The server compares a field as text, and one that is absent as the empty string.
    let field = |path: &str| match object.pointer(&format!("/{}", path.replace('.', "/"))) {
        Some(Value::String(text)) => Some(text.clone()),
        Some(other) => Some(other.to_string()),
        None => Some(String::new()),
    };
    ["", key_of(object).namespace].contains(&request.namespace.as_str())
        && terms(&request.selector).all(|term| term_matches(term, &label))
        && terms(&request.fields).all(|term| term_matches(term, &field))
}

/// A comma separates terms, unless it is inside parentheses.
fn terms(selector: &str) -> impl Iterator<Item = &str> {
    let mut is_in_set = false;
    let separates = move |letter| {
        is_in_set = letter == '(' || (is_in_set && letter != ')');
        letter == ',' && !is_in_set
    };
    selector.split(separates).map(str::trim).filter(|term| !term.is_empty())
}

fn term_matches(term: &str, value_of: &dyn Fn(&str) -> Option<String>) -> bool {
    let is_among = |key: &str, values: &str| {
        value_of(key.trim()).is_some_and(|found| values.split(',').any(|it| it.trim() == found))
    };
    let number = |text: &str| text.trim().parse::<i64>().ok();
    if let Some((head, values)) = term.strip_suffix(')').and_then(|it| it.split_once('(')) {
        let (key, operator) = head.split_once(' ').unwrap_or((head, ""));
        is_among(key, values) == (operator.trim() == "in")
    } else if let Some((key, value)) = term.split_once("!=") {
        !is_among(key, value)
    } else if let Some((key, value)) = term.split_once('=') {
        is_among(key, value.trim_start_matches('='))
    } else if let Some((key, bound)) = term.split_once(['<', '>']) {
        let pair = value_of(key.trim()).as_deref().and_then(number).zip(number(bound));
        pair.is_some_and(
            |(found, bound)| if term.contains('<') { found < bound } else { found > bound },
        )
    } else {
        value_of(term.trim_start_matches('!').trim()).is_some() != term.starts_with('!')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_selects_as_the_server_does() {
        let object =
            serde_json::json!({ "metadata": { "labels": { "tier": "web", "size": "3" } } });
        let selects = |selector: &str| {
            is_selected(&Request { selector: selector.into(), ..Request::default() }, &object)
        };
        for selector in [
            "",
            "tier",
            "!zone",
            "tier == web",
            "zone!=a",
            "size>2",
            "tier in (db, web),size",
            "zone notin (a)",
        ] {
            assert!(selects(selector), "{selector}");
        }
        for selector in [
            "zone",
            "!tier",
            "tier=db",
            "tier!=web",
            "size<3",
            "tier in (db,cache)",
            "tier notin (db,web)",
            "tier in (web),zone",
        ] {
            assert!(!selects(selector), "{selector}");
        }
        let unscheduled = Request { fields: "spec.nodeName=".into(), ..Request::default() };
        assert!(is_selected(&unscheduled, &object));
    }
}
