//! What other controllers do to an object that the probe writes too.

use serde_json::{Value, json};

use crate::sweep::{
    Deed, Key, Part, is_leaving,
    laws::{OTHERS, THEIRS},
    text,
};

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        none => *none = json!([item]),
    }
}

/// A finalizer of somebody else's.
pub fn finalizer(name: &str) -> Value {
    json!(format!("{OTHERS}{name}"))
}

/// The server takes no new finalizer on an object that is being deleted.
pub fn add_finalizer(part: Part, name: &str, called: &'static str) -> Deed {
    part.edit(name, "adds a finalizer", move |it| {
        if !is_leaving(it) {
            push(&mut it["metadata"]["finalizers"], finalizer(called));
        }
    })
}

/// Removes the first `count` of the others' finalizers, which moves those behind them.
pub fn remove_finalizers(part: Part, name: &str, count: usize) -> Deed {
    part.edit(name, "removes a finalizer", move |it| {
        let Some(all) = it["metadata"]["finalizers"].as_array_mut() else { return };
        for _ in 0..count {
            all.iter().position(|it| text(it).starts_with(OTHERS)).map(|at| all.remove(at));
        }
    })
}

/// Adds a condition, or turns it round if it is there.
pub fn set_condition(key: &Key, owner: Part) -> Vec<Deed> {
    let type_ = format!("{OTHERS}Scanned");
    vec![owner.edit(&format!("{}/status", key.name), "a condition of its own", move |it| {
        let conditions = &mut it["status"]["conditions"];
        match conditions.as_array_mut().into_iter().flatten().find(|it| it["type"] == type_) {
            Some(old) => old["status"] = json!(if old["status"] == "True" { "False" } else { "True" }),
            None => push(conditions, json!({
                "type": type_, "status": "True", "reason": "Checked", "message": "by another controller",
                "lastTransitionTime": "2020-01-01T00:00:00Z",
            })),
        }
    })]
}

/// Whether `owner`, which has been deleted, is kept by others alone.
pub fn is_let_go(owner: &Value) -> lab::Progress {
    let mut all = owner["metadata"]["finalizers"].as_array().into_iter().flatten();
    let ours = all.find(|it| !text(it).starts_with(OTHERS));
    ours.map_or(Ok(()), |it| {
        Err(format!("{} had been deleted, and was still held by {}", lab::name_of(owner), text(it))
            .into())
    })
}

/// Gives the name of `child` to a stranger's ConfigMap.
pub fn take_the_name(key: &Key, child: Part) -> Vec<Deed> {
    let name = key.name_of(child);
    vec![child.delete(&name), child.create(&name, json!({ "data": { THEIRS: "not yours" } }))]
}

pub fn is_a_stranger(object: &Value) -> bool {
    object["data"][THEIRS].is_string()
}
