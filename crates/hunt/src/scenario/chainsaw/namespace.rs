//! Decides whether the namespace that a Chainsaw test names can stand for each run's own, so that
//! runs can share a cluster. It can if the name occurs only where a run is able to replace it.

use host::files::{file_name, files_below};
use regex::bytes::Regex;
use serde_json::{Value, json};

use super::{
    fields::Reading,
    operations::{Body, Entry},
};
use crate::scenario::{
    documents::{RESULTS, relative_path},
    operation::{Binding, Condition, Output, Task, TestNamespace, Verb},
};

/// Where the test uses `name` in a way that a run cannot replace, if anywhere.
pub fn first_fixed_use(name: &str, entries: &[&Entry], reading: &Reading) -> Option<String> {
    let word = format!("(?-u)(^|[^a-z0-9-]){}($|[^a-z0-9-])", regex::escape(name));
    let Ok(word) = Regex::new(&word) else { return Some("its namespace".into()) };
    let mut commands = Vec::new();
    for entry in entries {
        let is_used = has_match(&text_of(entry, name), &word);
        if let Body::Task(Task::Run(process)) = &entry.body {
            commands.extend([&process.command.command, &process.command.script]);
        }
        // kubectl uses `default` when a command gives no namespace.
        if is_used || (name == "default" && !commands.is_empty()) {
            return Some(entry.source.location.clone());
        }
    }
    if commands.is_empty() {
        return None;
    }
    // A command may read any file. One that an operation has read is probably not for a command.
    let Ok(files) = files_below(reading.folder) else { return Some("its folder".into()) };
    let file = files.into_iter().find(|file| {
        let is_named = commands.iter().any(|it| it.contains(&file_name(file)));
        let is_for_commands = is_named || !reading.files.borrow().contains(file);
        let is_a_result = file.ancestors().any(|it| it.join(RESULTS).exists());
        is_for_commands
            && !is_a_result
            && file.extension().is_none_or(|it| it != "md")
            && std::fs::read(file).is_ok_and(|bytes| word.is_match(&bytes))
    });
    file.map(|file| relative_path(&file, reading.folder))
}

fn has_match(value: &Value, word: &Regex) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|it| has_match(it, word)),
        Value::Object(map) => {
            map.iter().any(|(key, it)| word.is_match(key.as_bytes()) || has_match(it, word))
        }
        other => word.is_match(explore::text(other).as_bytes()),
    }
}

/// All strings of the entry, without the uses of `name` that a run replaces.
fn text_of(Entry { source, body, .. }: &Entry, name: &str) -> Value {
    let values = |all: &[Binding]| Vec::from_iter(all.iter().map(|it| it.value.clone()));
    let outputs =
        |all: &[Output]| Vec::from_iter(all.iter().map(|it| json!([it.binding.value, it.only_if])));
    let replaced = |object: &Value| {
        let mut object = object.clone();
        TestNamespace::Alias(name.to_owned()).replace_in(&mut object, "");
        object
    };
    let own = match body {
        Body::Task(Task::Write(it)) => {
            // A run must not delete its own namespace.
            let is_kept = matches!(it.verb, Verb::Delete(_)) && it.object["kind"] == "Namespace";
            let object = if is_kept { it.object.clone() } else { replaced(&it.object) };
            let expect = Vec::from_iter(it.expect.iter().map(|it| json!([it.check, it.only_if])));
            json!([object, expect, outputs(&it.outputs)])
        }
        Body::Task(Task::Run(it)) => {
            let (words, script) = (&it.command.words, &it.command.script);
            json!([words, script, values(&it.env), it.check, outputs(&it.outputs)])
        }
        Body::Task(Task::Sleep(_)) => Value::Null,
        Body::Condition(Condition::Object { tree, .. }) => replaced(tree),
        Body::Condition(Condition::Wait(it)) => json!([it.name, it.selector, it.until]),
    };
    json!([own, source.values, values(&source.inherited), values(&source.own)])
}
