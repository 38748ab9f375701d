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

/// The variables of the manager's container. A value is known if it is fixed, or comes from a
/// ConfigMap or from the Pod's own name or namespace. The project's namespace becomes `$NAMESPACE`.
pub fn variables(objects: &[Value]) -> BTreeMap<String, Option<String>> {
    let deployments = objects.iter().filter(|it| it["kind"] == "Deployment");
    let containers = deployments.flat_map(|deployment| {
        let containers = items(&deployment["spec"]["template"]["spec"]["containers"]);
        containers.map(|container| (&deployment["metadata"]["namespace"], container))
    });
    let Some((namespace, manager)) = containers.min_by_key(|(_, it)| it["name"] != "manager")
    else {
        return BTreeMap::new();
    };
    let data_of = |reference: &Value| {
        let is_named = |it: &&Value| it["kind"] == "ConfigMap" && reference["name"] == name_of(it);
        objects.iter().find(is_named).map_or(&Value::Null, |it| &it["data"])
    };
    let fixed = |value: &Value| match value.as_str()? {
        _ if value == namespace => Some(NAMESPACE.to_owned()),
        value => (!value.contains('$')).then(|| value.to_owned()),
    };
    let variable = |entry: &Value| {
        let (from, key) = (&entry["valueFrom"], &entry["valueFrom"]["configMapKeyRef"]);
        let value = match text(&from["fieldRef"]["fieldPath"]) {
            "metadata.namespace" => Some(NAMESPACE.into()),
            "metadata.name" => Some("controller".into()),
            _ if from.is_null() => fixed(&text(&entry["value"]).into()),
            _ => fixed(&data_of(key)[text(&key["key"])]),
        };
        (text(&entry["name"]).to_owned(), value)
    };
    let whole_maps = items(&manager["envFrom"]).flat_map(|source| {
        let data = data_of(&source["configMapRef"]).as_object().into_iter().flatten();
        data.map(|(key, value)| (format!("{}{key}", text(&source["prefix"])), fixed(value)))
    });
    whole_maps.chain(items(&manager["env"]).map(variable)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_variable_from_a_config_map_is_known_and_one_from_a_secret_is_not() {
        let reference = json!({ "name": "settings", "key": "MODE" });
        let env = json!([
            { "name": "COPY", "valueFrom": { "configMapKeyRef": reference } },
            { "name": "TOKEN", "valueFrom": { "secretKeyRef": reference } },
        ]);
        let manager =
            json!({ "env": env, "envFrom": [{ "configMapRef": { "name": "settings" } }] });
        let found = variables(&[
            json!({ "kind": "Deployment", "spec": { "template": { "spec": { "containers": [manager] } } } }),
            json!({ "kind": "ConfigMap", "metadata": { "name": "settings" }, "data": { "MODE": "fast" } }),
        ]);
        assert_eq!(json!(found), json!({ "COPY": "fast", "MODE": "fast", "TOKEN": null }));
    }
}
