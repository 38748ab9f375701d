//! Evaluates one JMESPath expression as Chainsaw does, and finds what an expression needs.
//!
//! No error quotes an expression or a value, because either may hold a secret.

use std::{
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};

use anyhow::{Result, anyhow, ensure};
use jpx_core::{Context, ErrorReason, RuntimeError, ast::Ast, interpreter::interpret};
use regex::Regex;
use serde_json::Value;

use super::functions::{LIST, MAP, RUNTIME};

/// The parser and the interpreter are recursive, and each operator can add a level.
const MAX_OPERATORS: usize = 100;

/// The values of `$name`, by the name without its dollar sign.
pub type Bindings = HashMap<String, Value>;

/// A string of the form `(SOURCE)` or `(LANGUAGE;SOURCE)`, on one line.
pub struct Expression<'a> {
    language: &'a str,
    source: &'a str,
}

/// What the expressions in a value refer to, and why any of them cannot be evaluated.
#[derive(Default)]
pub struct Needs {
    pub bindings: BTreeSet<String>,
    /// The bindings that the value makes for itself.
    pub defined: BTreeSet<String>,
    /// The variables that it reads with `env()`.
    pub variables: BTreeSet<String>,
    pub problems: BTreeSet<String>,
}

impl<'a> Expression<'a> {
    pub fn in_text(text: &'a str) -> Option<Self> {
        static FORM: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^\((?:(cel|jp);)?(.+)\)$").expect("it is valid"));
        let parts = FORM.captures(text)?;
        let language = parts.get(1).map_or("jp", |it| it.as_str());
        Some(Self { language, source: parts.get(2)?.as_str() })
    }

    /// The result, where `input` is the value of `@`.
    pub fn evaluate(&self, input: &Value, bindings: &Bindings) -> Result<Value> {
        let mut ast = self.parse()?;
        select_from_null(&mut ast);
        let mut context = Context::new(self.source, &RUNTIME);
        context.push_scope(bindings.clone());
        let mut result = interpret(input, &ast, &mut context).map_err(|it| match it.reason {
            ErrorReason::Parse(text)
            | ErrorReason::Runtime(RuntimeError::UnknownFunction(text)) => anyhow!(text),
            ErrorReason::Runtime(error) => anyhow!("{error}"),
        })?;
        use_integers(&mut result);
        Ok(result)
    }

    pub fn add_needs(&self, needs: &mut Needs) {
        match self.parse() {
            Ok(mut ast) => add_needs(&mut ast, needs),
            Err(error) => drop(needs.problems.insert(error.to_string())),
        }
    }

    fn parse(&self) -> Result<Ast> {
        ensure!(self.language == "jp", "CEL is not supported: write the expression in JMESPath");
        static OPERATOR: LazyLock<Regex> = LazyLock::new(|| {
            // The first three alternatives consume what is quoted.
            let quoted = r#"'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`"#;
            Regex::new(&format!(r"{quoted}|(&&|\|\||[!<>=]=|[(\[{{.|&!<>=*])"))
                .expect("it is valid")
        });
        let operators = OPERATOR.captures_iter(self.source).filter(|it| it.get(1).is_some());
        ensure!(
            operators.count() <= MAX_OPERATORS,
            "an expression has more than {MAX_OPERATORS} operators and brackets"
        );
        jpx_core::parse(self.source).map_err(|error| {
            anyhow!(
                "an expression is not valid JMESPath at its character {}. Arithmetic is not \
                 supported",
                error.offset + 1
            )
        })
    }
}

fn add_needs(ast: &mut Ast, needs: &mut Needs) {
    match ast {
        Ast::VariableRef { name, .. } => drop(needs.bindings.insert(name.clone())),
        Ast::Let { bindings, .. } => needs.defined.extend(bindings.iter().map(|it| it.0.clone())),
        Ast::Function { name, .. } if RUNTIME.get_function(name).is_none() => {
            needs.problems.insert(format!("the function `{name}` is not supported"));
        }
        Ast::Function { name, args, .. } if name == "env" => {
            if let [Ast::Literal { value: Value::String(variable), .. }] = &args[..] {
                needs.variables.insert(variable.clone());
            }
        }
        _ => {}
    }
    children(ast).into_iter().for_each(|child| add_needs(child, needs));
}

/// Makes `[a, b]` and `{a: b}` work on a null input, as they do in Chainsaw. A binding has no
/// input, so `join('-', [$a, $b])` depends on this. After a dot, null still gives null.
fn select_from_null(ast: &mut Ast) {
    let call = |name: &str, args, offset| Ast::Function { name: name.into(), args, offset };
    match ast {
        Ast::Subexpr { lhs, rhs, .. } => {
            select_from_null(lhs);
            return children(rhs).into_iter().for_each(select_from_null);
        }
        Ast::MultiList { elements, offset } => *ast = call(LIST, elements.clone(), *offset),
        Ast::MultiHash { elements, offset } => {
            let key = |key: &str| Ast::Literal { value: key.into(), offset: *offset };
            let entries = elements.iter().flat_map(|it| [key(&it.key), it.value.clone()]);
            *ast = call(MAP, entries.collect(), *offset);
        }
        _ => {}
    }
    children(ast).into_iter().for_each(select_from_null);
}

fn children(ast: &mut Ast) -> Vec<&mut Ast> {
    match ast {
        Ast::Comparison { lhs, rhs, .. }
        | Ast::Condition { predicate: lhs, then: rhs, .. }
        | Ast::Projection { lhs, rhs, .. }
        | Ast::And { lhs, rhs, .. }
        | Ast::Or { lhs, rhs, .. }
        | Ast::Subexpr { lhs, rhs, .. } => vec![lhs, rhs],
        Ast::Expref { ast: node, .. }
        | Ast::Flatten { node, .. }
        | Ast::Not { node, .. }
        | Ast::ObjectValues { node, .. } => vec![node],
        Ast::Function { args: all, .. } | Ast::MultiList { elements: all, .. } => {
            all.iter_mut().collect()
        }
        Ast::MultiHash { elements, .. } => elements.iter_mut().map(|it| &mut it.value).collect(),
        Ast::Let { bindings, expr, .. } => {
            bindings.iter_mut().map(|it| &mut it.1).chain([&mut **expr]).collect()
        }
        Ast::Identity { .. }
        | Ast::Field { .. }
        | Ast::Index { .. }
        | Ast::Literal { .. }
        | Ast::Slice { .. }
        | Ast::VariableRef { .. } => Vec::new(),
    }
}

/// Go writes the float 2.0 as `2`, and the API server takes only that form for an integer.
fn use_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(use_integers),
        Value::Object(map) => map.values_mut().for_each(use_integers),
        Value::Number(number) if number.is_f64() => {
            if let Some(float) = number.as_f64().filter(|it| *it == *it as i64 as f64) {
                *value = (float as i64).into();
            }
        }
        _ => {}
    }
}
