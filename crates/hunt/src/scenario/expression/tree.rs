//! Matches a Chainsaw assertion tree against a value, by the rules of kyverno-json.
//!
//! A value can fail to match, or the comparison itself can fail, as when a string meets a number.
//! The two differ for Chainsaw's `error` operation, which only the first satisfies.

use std::{borrow::Cow, sync::LazyLock};

use anyhow::{Context, Result, bail, ensure};
use explore::Difference;
use regex::Regex;
use serde_json::Value;

use super::jmespath::{Bindings, Expression, Needs};

/// A key or a string in a tree: `~INDEX.SELECTOR->BINDING`, of which only the selector is required.
struct Term<'a> {
    /// `Some` if the subtree applies to each item. The name of the index may be empty.
    index: Option<&'a str>,
    selector: Selector<'a>,
    binding: Option<&'a str>,
}

enum Selector<'a> {
    Literal(&'a str),
    Expression(Expression<'a>),
}

impl<'a> Term<'a> {
    fn parse(text: &'a str) -> Self {
        static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            [r"^~([[:word:]]*)\.(.*)", r"(.*)->\s*([[:word:]]+)$", r"^\\(.+)\\$"]
                .map(|it| Regex::new(it).expect("it is valid"))
        });
        let [iteration, binding, escape] = &*PATTERNS;
        let (index, text) = match iteration.captures(text).map(|it| it.extract().1) {
            Some([index, rest]) => (Some(index), rest),
            None => (None, text),
        };
        let (text, binding) = match binding.captures(text).map(|it| it.extract().1) {
            Some([rest, name]) => (rest, Some(name)),
            None => (text, None),
        };
        let selector = match escape.captures(text).map(|it| it.extract().1) {
            Some([literal]) => Selector::Literal(literal),
            None => Expression::in_text(text).map_or(Selector::Literal(text), Selector::Expression),
        };
        Self { index, selector, binding }
    }
}

/// The first place where `found` does not match `tree`. If `is_secret`, neither the difference nor
/// an error has a value or the text of an expression.
pub fn mismatch(
    tree: &Value,
    found: &Value,
    bindings: &Bindings,
    is_secret: bool,
) -> Result<Option<Difference>> {
    let mut matcher = Matcher { is_secret, first: None };
    matcher.visit(tree, found, bindings, "")?;
    Ok(matcher.first)
}

/// Goes on after a difference, because a later comparison that fails takes precedence.
struct Matcher {
    is_secret: bool,
    first: Option<Difference>,
}

impl Matcher {
    fn visit(
        &mut self,
        tree: &Value,
        found: &Value,
        bindings: &Bindings,
        path: &str,
    ) -> Result<()> {
        let cannot_compare =
            || format!("cannot compare {}", if path.is_empty() { "the value" } else { path });
        match (tree, found) {
            (Value::Object(map), Value::Null) if map.is_empty() => {
                self.differs(path, tree, Some(found))
            }
            (Value::Object(map), _) => {
                for (key, subtree) in map {
                    self.visit_entry(key, subtree, found, bindings, path)?;
                }
            }
            (Value::Array(trees), Value::Array(items)) if trees.len() == items.len() => {
                for (index, (tree, item)) in trees.iter().zip(items).enumerate() {
                    self.visit(tree, item, bindings, &format!("{path}[{index}]"))?;
                }
            }
            (Value::Array(_), Value::Array(_) | Value::Null) => {
                self.differs(path, tree, Some(found))
            }
            _ => {
                let wanted = match tree.as_str().map(|it| Term::parse(it).selector) {
                    Some(Selector::Expression(it)) => {
                        it.evaluate(found, bindings).with_context(cannot_compare)?
                    }
                    Some(Selector::Literal(text)) => text.into(),
                    None => tree.clone(),
                };
                if !is_subset(&wanted, found).with_context(cannot_compare)? {
                    self.differs(path, &wanted, Some(found));
                }
            }
        }
        Ok(())
    }

    fn visit_entry(
        &mut self,
        key: &str,
        subtree: &Value,
        parent: &Value,
        bindings: &Bindings,
        path: &str,
    ) -> Result<()> {
        let Term { index, selector, binding } = Term::parse(key);
        let is_hidden = self.is_secret && matches!(selector, Selector::Expression(_));
        let dot = if path.is_empty() { "" } else { "." };
        let path = &format!("{path}{dot}{}", if is_hidden { "(an expression)" } else { key });
        let selected = match (selector, parent) {
            (Selector::Expression(it), _) => {
                let result = it.evaluate(parent, bindings);
                Some(result.with_context(|| format!("cannot evaluate {path}"))?)
            }
            (Selector::Literal(name), Value::Object(map)) => map.get(name).cloned(),
            (Selector::Literal(_), Value::Null) => None,
            (Selector::Literal(_), other) => bail!("cannot find {path} in {}", type_of(other)),
        };
        let Some(selected) = selected else {
            self.differs(path, subtree, None);
            return Ok(());
        };
        let bindings = with(bindings, binding, &selected);
        let items: Vec<(Value, _)> = match (index, &selected) {
            (None, _) => return self.visit(subtree, &selected, &bindings, path),
            (_, Value::Array(items)) => (0..).map(|it: usize| it.into()).zip(items).collect(),
            (_, Value::Object(map)) => map.iter().map(|(key, it)| (key[..].into(), it)).collect(),
            (_, other) => bail!("cannot iterate over {path}, which is {}", type_of(other)),
        };
        for (position, item) in items {
            // The keys of a map that an expression has computed may come from a secret value.
            let path = if is_hidden { path.clone() } else { format!("{path}[{position}]") };
            self.visit(subtree, item, &with(&bindings, index, &position), &path)?;
        }
        Ok(())
    }

    fn differs(&mut self, path: &str, wanted: &Value, found: Option<&Value>) {
        let shown = |value: &Value, instead: &str| match value {
            _ if self.is_secret => instead.to_owned(),
            Value::Array(items) => format!("a list of {}", items.len()),
            other => other.to_string(),
        };
        let (wanted, found) = (shown(wanted, "one value"), found.map(|it| shown(it, "another")));
        let (path, wanted) = (path.to_owned(), Some(wanted));
        self.first.get_or_insert(Difference { path, wanted, found, ..Default::default() });
    }
}

fn with<'a>(bindings: &'a Bindings, name: Option<&str>, value: &Value) -> Cow<'a, Bindings> {
    let mut bindings = Cow::Borrowed(bindings);
    if let Some(name) = name.filter(|it| !it.is_empty()) {
        bindings.to_mut().insert(name.to_owned(), value.clone());
    }
    bindings
}

/// Compares plain values. A map may have more keys than `wanted`, and a list may not be longer.
fn is_subset(wanted: &Value, found: &Value) -> Result<bool> {
    let is_not_true = |result: &Result<bool>| !matches!(result, Ok(true));
    match (wanted, found) {
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).map(|(a, b)| is_subset(a, b)).find(is_not_true).unwrap_or(Ok(true))
        }
        (Value::Object(a), Value::Object(b)) => (a.iter())
            .map(|(key, a)| b.get(key).map_or(Ok(false), |b| is_subset(a, b)))
            .find(is_not_true)
            .unwrap_or(Ok(true)),
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            Ok(a.as_f64() == b.as_f64())
        }
        (Value::Null, _) | (Value::Bool(_) | Value::Number(_) | Value::String(_), Value::Null) => {
            Ok(wanted == found)
        }
        _ => {
            let (a, b) = (type_of(wanted), type_of(found));
            ensure!(a == b, "it is {b}, and the test has {a}");
            Ok(wanted == found)
        }
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

pub fn add_needs(tree: &Value, needs: &mut Needs) {
    let add = |term: &Term<'_>, needs: &mut Needs| {
        needs.defined.extend(term.index.into_iter().chain(term.binding).map(String::from));
        if let Selector::Expression(expression) = &term.selector {
            expression.add_needs(needs);
        }
    };
    match tree {
        Value::Array(items) => items.iter().for_each(|it| add_needs(it, needs)),
        Value::Object(map) => {
            for (key, subtree) in map {
                add(&Term::parse(key), needs);
                add_needs(subtree, needs);
            }
        }
        Value::String(text) => {
            let term = Term::parse(text);
            if term.index.or(term.binding).is_some() {
                let problem = "Chainsaw fails on a value that begins with `~.` or ends in \
                               `->name`. Put it between backslashes";
                needs.problems.insert(problem.into());
            }
            add(&term, needs);
        }
        _ => {}
    }
}
