//! Finds the permissions and the variables that a project's manifests give its controller.

use std::collections::BTreeMap;

use explore::{NAMESPACE, text};
use lab::{RbacRules, name_of};
use serde_json::Value;

use crate::scenario::documents::items;

/// A built-in role that only lets a metrics server check its callers.
const AUTH_DELEGATOR: &str = "system:auth-delegator";

/// The rules of all roles that are bound to a service account. They apply in every namespace,
/// because a run's objects are not in the one that the project deploys to.
///
/// An error is the name of a bound role whose rules are not among the `objects`.
pub fn rules(objects: &[Value]) -> Result<Option<RbacRules>, String> {
    let mut everywhere = Vec::new();
    for binding in objects {
        let Value::String(name) = &binding["roleRef"]["name"] else { continue };
        if name != AUTH_DELEGATOR
            && items(&binding["subjects"]).any(|it| it["kind"] == "ServiceAccount")
        {
            let is_bound =
                |it: &&Value| it["kind"] == binding["roleRef"]["kind"] && name_of(it) == name;
            let role = objects.iter().find(is_bound).filter(|it| it["aggregationRule"].is_null());
            everywhere.extend(items(&role.ok_or(name)?["rules"]).cloned());
        }
    }
    Ok((!everywhere.is_empty()).then(|| RbacRules { everywhere, ..RbacRules::default() }))
}

/// The variables of the manager's container that have a fixed value, or come from its Pod's own
/// name or namespace. The project's namespace becomes `$NAMESPACE`.
pub fn variables(objects: &[Value]) -> BTreeMap<String, String> {
    let deployments = objects.iter().filter(|it| it["kind"] == "Deployment");
    let containers = deployments.flat_map(|deployment| {
        let containers = items(&deployment["spec"]["template"]["spec"]["containers"]);
        containers.map(|container| (&deployment["metadata"]["namespace"], container))
    });
    let Some((namespace, manager)) = containers.min_by_key(|(_, it)| it["name"] != "manager")
    else {
        return BTreeMap::new();
    };
    let variable = |entry: &Value| {
        let value = match (&entry["value"], text(&entry["valueFrom"]["fieldRef"]["fieldPath"])) {
            (_, "metadata.namespace") => NAMESPACE,
            (_, "metadata.name") => "controller",
            (Value::String(_), _) if entry["value"] == *namespace => NAMESPACE,
            (Value::String(value), _) if !value.contains('$') => value,
            _ => return None,
        };
        Some((text(&entry["name"]).to_owned(), value.to_owned()))
    };
    items(&manager["env"]).filter_map(variable).collect()
}
