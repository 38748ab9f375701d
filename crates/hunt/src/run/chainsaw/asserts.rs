//! Checks Chainsaw's `assert`, `error` and `wait` once against the API server.

use anyhow::{Result, anyhow};
use explore::{Code, Difference, Violation, text};
use lab::Outcome;
use serde_json::{Value, json};
use trace::text::clip;

use super::scope::{Scope, find, is_secret, kind_and_name};
use crate::{
    run::{commands, context::RunContext},
    scenario::{
        expression::{template, tree},
        operation::{Assertion, Condition, Wait},
    },
};

/// Why an assertion does not hold.
enum Failure {
    InObject {
        kind: String,
        difference: Difference,
        reason: String,
    },
    /// An expression or a command failed.
    Other(anyhow::Error),
    /// The server did not answer, which says nothing about the assertion.
    NoAnswer(anyhow::Error),
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error)
    }
}

/// A violation if `assertion` does not hold now.
pub async fn check(run: &RunContext<'_>, assertion: &Assertion) -> Outcome<Option<Violation>> {
    let checked = async {
        let scope = Scope::of(run, &assertion.source)?;
        match &assertion.condition {
            Condition::Object { tree, must_match } => check_tree(&scope, tree, *must_match).await,
            Condition::Wait(wait) => Ok(check_wait(&scope, wait).await?),
        }
    };
    let location = &assertion.source.location;
    let message = |reason: String| format!("{location} does not hold: {reason}.");
    match checked.await {
        Ok(()) => Ok(None),
        Err(Failure::InObject { kind, difference, reason }) => {
            let differences = vec![difference];
            Ok(Some(Violation::in_object(Code::AssertFails, &kind, differences, message(reason))))
        }
        Err(Failure::Other(error)) => {
            Ok(Some(Violation::new(Code::AssertFails, location, message(format!("{error:#}")))))
        }
        Err(Failure::NoAnswer(error)) => Err(error.into()),
    }
}

async fn check_tree(scope: &Scope<'_>, tree: &Value, must_match: bool) -> Result<(), Failure> {
    let mut tree = tree.clone();
    // A tree that names no type is about bindings alone.
    if text(&tree["apiVersion"]).is_empty() || text(&tree["kind"]).is_empty() {
        if must_match {
            return Ok(scope.ensure_matches(&tree, &Value::Null, false)?);
        }
        let matches = scope.selects(&Some(tree), &Value::Null)?;
        return if matches { Err(anyhow!("its expressions match").into()) } else { Ok(()) };
    }
    if scope.source.is_template {
        render_reference(scope, &mut tree)?;
    }
    let (resource, client) = scope.locate(&mut tree)?;
    let found = find(&client.objects(resource), &tree).await.map_err(|error| {
        match error.downcast_ref() {
            Some(kube::Error::Api(status)) if status.code == 400 => {
                Failure::Other(anyhow!("its name or its labels are not valid"))
            }
            _ => Failure::NoAnswer(error),
        }
    })?;

    let kind = text(&tree["kind"]).to_owned();
    let in_count = |object, wanted, found| {
        Difference::in_count(kind_and_name(object), Difference::NUMBER, wanted, found)
    };
    let mut first_mismatch = None;
    for object in &found {
        match tree::mismatch(&tree, object, &scope.bindings, is_secret(object))? {
            Some(it) => {
                first_mismatch.get_or_insert(Difference { object: kind_and_name(object), ..it });
            }
            None if must_match => return Ok(()),
            None => {
                let reason = format!("{} matches it", kind_and_name(object));
                return Err(Failure::InObject { kind, difference: in_count(object, 0, 1), reason });
            }
        }
    }
    let (reason, difference) = match first_mismatch {
        _ if !must_match => return Ok(()),
        None => (format!("there is no {}", kind_and_name(&tree)), in_count(&tree, 1, 0)),
        Some(difference) => {
            let [wanted, found] = difference.values().map(|value| clip(value, 60));
            let Difference { path, object, .. } = &difference;
            (format!("{path} of {object} is {found}, but should be {wanted}"), difference)
        }
    };
    Err(Failure::InObject { kind, difference, reason })
}

/// Evaluates the fields by which the objects are found. The other expressions of the tree need an
/// object to be evaluated on.
fn render_reference(scope: &Scope<'_>, tree: &mut Value) -> Result<()> {
    let labels = tree["metadata"]["labels"].as_object().into_iter().flat_map(|it| it.keys());
    let labels = labels.map(|key| key.replace('~', "~0").replace('/', "~1"));
    let mut pointers = Vec::from_iter(labels.map(|key| format!("/metadata/labels/{key}")));
    pointers.extend(
        ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"].map(String::from),
    );
    for pointer in pointers {
        if let Some(field) = tree.pointer_mut(&pointer).filter(|it| it.is_string()) {
            template::replace(field, &field.clone(), &scope.bindings, &pointer.replace('/', "."))?;
        }
    }
    Ok(())
}

/// Runs `kubectl wait` with no time to wait, because a hunt repeats the check itself.
async fn check_wait(scope: &Scope<'_>, wait: &Wait) -> Result<()> {
    let string = |template: &String| scope.string(&json!(template));
    let namespace = string(&wait.namespace)?;
    let mut reference = json!({
        "apiVersion": string(&wait.api_version)?,
        "kind": string(&wait.kind)?,
        "metadata": { "namespace": namespace },
    });
    let (resource, client) = scope.locate(&mut reference)?;
    let until = wait.until.iter().map(string).collect::<Result<Vec<_>>>()?.join("=");
    let mut command = wait.command.clone();
    command.words.extend([
        match &*resource.group {
            "" => resource.plural.to_string(),
            group => format!("{}.{}.{group}", resource.plural, resource.version),
        },
        match (string(&wait.name)?, string(&wait.selector)?) {
            (name, _) if !name.is_empty() => name,
            (_, selector) if !selector.is_empty() => format!("--selector={selector}"),
            _ => "--all".into(),
        },
        match &*namespace {
            "*" => "--all-namespaces".into(),
            _ => format!("--namespace={}", client.namespace()),
        },
        format!("--for={until}"),
        // For a creation, kubectl takes 0 to mean no limit.
        format!("--timeout={}s", if until == "create" { 1 } else { 0 }),
    ]);
    let result = commands::run(scope.run, &command, Some(scope.run.timeout())).await;
    result.map_err(|error| error.context("`kubectl wait` failed"))
}
