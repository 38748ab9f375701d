//! Replaces the expressions among the values of a Chainsaw template. Keys are never evaluated.

use anyhow::{Context, Result};
use serde_json::Value;

use super::jmespath::{Bindings, Expression, Needs};

/// `template` with its expressions evaluated. In each, `@` is what `input` has at the same path.
pub fn render(template: &Value, input: &Value, bindings: &Bindings) -> Result<Value> {
    let mut rendered = template.clone();
    replace(&mut rendered, input, bindings, "").map(|()| rendered)
}

/// Evaluates the expressions that it can, and returns an error for the first that it cannot.
/// `path` is that of `value`, for the error.
pub fn replace(value: &mut Value, input: &Value, bindings: &Bindings, path: &str) -> Result<()> {
    let results: Vec<_> = match value {
        Value::Array(items) => (items.iter_mut().enumerate())
            .map(|(index, it)| replace(it, &input[index], bindings, &format!("{path}[{index}]")))
            .collect(),
        Value::Object(map) => (map.iter_mut())
            .map(|(key, it)| replace(it, &input[key], bindings, &format!("{path}.{key}")))
            .collect(),
        Value::String(text) => {
            if let Some(expression) = Expression::in_text(text) {
                *value = expression.evaluate(input, bindings).with_context(|| match path {
                    "" => "an expression failed".to_owned(),
                    _ => format!("the expression at {} failed", path.trim_start_matches('.')),
                })?;
            }
            Vec::new()
        }
        _ => Vec::new(),
    };
    results.into_iter().collect()
}

pub fn add_needs(template: &Value, needs: &mut Needs) {
    match template {
        Value::Array(items) => items.iter().for_each(|it| add_needs(it, needs)),
        Value::Object(map) => map.values().for_each(|it| add_needs(it, needs)),
        Value::String(text) => Expression::in_text(text).iter().for_each(|it| it.add_needs(needs)),
        _ => {}
    }
}
