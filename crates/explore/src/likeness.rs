//! Drops the plans that differ from another only in which of several like objects they hit. A
//! controller treats the hundredth replica as it treats the first, and so too the hundredth update
//! of their owner's status.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use crate::{
    derive::Derived,
    recorded::FaultFreeRun,
    selector::RequestSelector,
    state::{TrackedObject, text},
};

/// Of a request that is repeated for one object in a step, this many occurrences get plans. So does
/// the last, because no later one can make up for its failure.
const OCCURRENCES: usize = 8;

/// Of each set of like plans for the step at `index`, keeps the one with the lowest name or
/// occurrence. That choice is the same in every run.
pub fn one_of_each(run: &FaultFreeRun<'_>, index: usize, mut plans: Vec<Derived>) -> Vec<Derived> {
    let objects = run.steps[index].state.all();
    let shapes: HashMap<_, _> = objects.iter().map(|it| (&*it.uid, shape_of(it))).collect();
    let by_name: HashMap<_, _> =
        objects.iter().map(|it| ((&*it.resource, &*it.name), &shapes[&*it.uid])).collect();

    // Says what the selector hits, without saying which object.
    let generalise = |derived: &Derived, selector: &RequestSelector| {
        if let Some(name) = &selector.name {
            let shape = by_name.get(&(selector.plural(), &**name));
            return json!(RequestSelector {
                name: Some(shape.map_or(name, |it| it).clone()),
                ..selector.clone()
            });
        }
        // An object with a generated name is selected by its position among the step's requests.
        let written = derived.request.as_ref().and_then(|(id, _)| run.traffic.writes.get(id));
        let Some(write) = written.filter(|_| selector.nth.is_some()) else {
            return json!(selector);
        };
        let writes = run.traffic.writes.values().filter(|it| it.uid == write.uid);
        let earlier = writes.filter(|it| it.request < write.request).count();
        json!([selector.every(), shapes.get(&*write.uid), earlier])
    };
    let signature = |derived: &Derived| {
        let fault = &derived.plan.last().fault;
        let mut rest = json!(fault);
        // Its maps are the selectors.
        if let Value::Object(fields) = &mut rest {
            fields.retain(|_, value| !value.is_object());
        }
        let selectors = fault.selectors().into_iter().map(|it| generalise(derived, it));
        json!([rest, Vec::from_iter(selectors)]).to_string()
    };

    plans.sort_by_cached_key(|derived| {
        let selectors = derived.plan.last().fault.selectors().into_iter();
        Vec::from_iter(
            selectors.map(|it| (it.name.as_ref().map(String::len), it.name.clone(), it.nth)),
        )
    });
    let mut seen = std::collections::HashSet::new();
    plans.retain(|derived| seen.insert(signature(derived)));
    without_repetitions(plans)
}

fn without_repetitions(mut plans: Vec<Derived>) -> Vec<Derived> {
    let repetitions = |derived: &Derived| {
        let named =
            derived.plan.last().fault.selectors().into_iter().filter(|it| it.name.is_some());
        let kind = derived.plan.kind();
        Vec::from_iter(
            named.filter_map(|it| Some((json!([kind, it.every()]).to_string(), it.nth?))),
        )
    };
    let mut last = HashMap::<String, usize>::new();
    for (request, nth) in plans.iter().flat_map(repetitions) {
        last.entry(request).and_modify(|it| *it = nth.max(*it)).or_insert(nth);
    }
    let is_kept = |(request, nth): &(String, usize)| *nth <= OCCURRENCES || *nth == last[request];
    plans.retain(|derived| repetitions(derived).iter().all(is_kept));
    plans
}

/// What an object held when it was created and holds now, without what tells it from its siblings:
/// its name, its owners' names, and the numbers and hashes within strings.
fn shape_of(tracked: &TrackedObject) -> String {
    let owners = tracked.object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let names =
        Vec::from_iter([&*tracked.name].into_iter().chain(owners.map(|it| text(&it["name"]))));
    let versions = [tracked.versions().next(), Some(&*tracked.object)];
    let shapes = versions.into_iter().flatten().map(|version| {
        let mut content = version.clone();
        let Value::Object(metadata) = content["metadata"].take() else { return content };
        content["metadata"] = json!(
            ["labels", "annotations", "ownerReferences", "finalizers"].map(|it| metadata.get(it))
        );
        content["status"] = Value::Null;
        without_identity(content, &names)
    });
    Value::from_iter(shapes).to_string()
}

fn without_identity(value: Value, names: &[&str]) -> Value {
    static NUMBER_OR_HASH: LazyLock<Regex> = LazyLock::new(|| {
        let uid = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
        Regex::new(&format!("{uid}|kube-api-access-[a-z0-9]{{5}}|[0-9a-f]{{16,}}|[0-9]+"))
            .expect("it is valid")
    });
    match value {
        // The digest of a Secret's value.
        Value::String(ref string) if string.starts_with("[redacted") => value,
        Value::String(string) => {
            let string = names.iter().fold(string, |string, name| string.replace(name, ""));
            NUMBER_OR_HASH.replace_all(&string, "").into()
        }
        Value::Array(items) => items.into_iter().map(|it| without_identity(it, names)).collect(),
        Value::Object(map) => {
            map.into_iter().map(|(key, it)| (key, without_identity(it, names))).collect()
        }
        other => other,
    }
}
