//! The functions that an expression can call: JMESPath's own, and those of Chainsaw's that real
//! test suites use and that give the same result in every run.

use std::sync::LazyLock;

use anyhow::{Context as _, Result};
use jpx_core::{Context, Runtime, functions::custom_error};
use regex::Regex;
use serde_json::{Value, json};

use crate::scenario::yaml;

/// The binding that holds the variables for `env()`. No expression can spell this name.
pub const ENVIRONMENT: &str = "(environment)";
/// The functions that build a list and a map from their arguments. No expression can spell these.
pub const LIST: &str = "(list)";
pub const MAP: &str = "(map)";

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut runtime = Runtime::strict();
    add(&mut runtime, "concat", |[left, right], _| Ok(json!([left, right].concat())));
    add(&mut runtime, "replace_all", |[text, old, new], _| Ok(json!(text.replace(old, new))));
    add(&mut runtime, "split", |[text, separator], _| {
        // Go splits on an empty separator between characters, and not at the ends.
        let parts = text.split(separator).filter(|it| !it.is_empty() || !separator.is_empty());
        Ok(parts.collect())
    });
    add(&mut runtime, "wildcard", |[pattern, text], _| {
        let pattern = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
        let pattern = Regex::new(&format!("(?s)^{pattern}$")).ok();
        Ok(json!(pattern.context("its pattern is too long")?.is_match(text)))
    });
    add(&mut runtime, "json_parse", |[text], _| {
        serde_json::from_str(text).context("its argument is not JSON")
    });
    add(&mut runtime, "parse_yaml", |[text], _| {
        let documents = yaml::documents(text).context("its argument is not YAML")?;
        Ok(documents.into_iter().next().unwrap_or_default())
    });
    add(&mut runtime, "env", |[name], context| {
        let variables = context.get_variable(ENVIRONMENT).context("only a run has variables")?;
        Ok(json!(explore::text(&variables[name])))
    });
    let list = |items: &[Value], _: &mut Context<'_>| Ok(json!(items));
    runtime.register_function(LIST, Box::new(list));
    let map = |entries: &[Value], _: &mut Context<'_>| {
        Ok(entries.chunks(2).map(|entry| (explore::text(&entry[0]), entry[1].clone())).collect())
    };
    runtime.register_function(MAP, Box::new(map));
    runtime
});

/// Registers a function of `N` strings.
fn add<const N: usize>(
    runtime: &mut Runtime,
    name: &'static str,
    function: fn([&str; N], &Context<'_>) -> Result<Value>,
) {
    let call = move |arguments: &[Value], context: &mut Context<'_>| {
        let strings: Option<Vec<_>> = arguments.iter().map(Value::as_str).collect();
        let strings = strings.and_then(|it| it.try_into().ok());
        let strings = strings.with_context(|| format!("its arguments must be {N} of type string"));
        let result = strings.and_then(|strings| function(strings, context));
        result.map_err(|error| custom_error(context, &format!("{name}() failed: {error}")))
    };
    runtime.register_function(name, Box::new(call));
}
