//! What lies behind a row: the whole request, its answer, and how it changed the object.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use crate::{
    Change, Event, EventId, Reply, Request, Verb, What,
    rows::request_at,
    text::{clip, printable},
};

const LINES_SHOWN: usize = 40;
const COLUMNS_SHOWN: usize = 400;

/// An object as the value at each path, such as `data.value`.
type Fields = BTreeMap<String, String>;

/// Plain text for each event that has more to say than its row.
pub struct Details(HashMap<EventId, Vec<String>>);

impl Details {
    pub fn of(events: &[Event]) -> Self {
        let mut details: HashMap<EventId, Vec<String>> = HashMap::new();
        // What the last write to each object left, by its UID.
        let mut known = HashMap::new();
        let mut faults = HashMap::new();
        for (id, event) in events.iter().enumerate() {
            let mut add = |id, lines: Vec<String>| details.entry(id).or_default().extend(lines);
            match &event.what {
                What::Request(request) => add(id, asked(request)),
                What::Reply(reply) => {
                    let answer = answered(reply);
                    let verb = match events.get(reply.request).map(|it| &it.what) {
                        Some(What::Change(Change { verb, .. })) => *verb,
                        Some(What::Request(request)) => {
                            add(id, [asked(request), answer.clone()].concat());
                            add(reply.request, answer);
                            request.verb
                        }
                        _ => continue,
                    };
                    if let Some(object) = reply.object.as_ref().filter(|_| reply.succeeded()) {
                        add(reply.request, changed(verb, object, &mut known));
                    }
                }
                What::Delivered { watch, version, .. } if !version.is_empty() => {
                    let on = request_at(events, *watch).map(asked).unwrap_or_default();
                    let first = format!("An event at version {version}, in answer to:");
                    add(id, [vec![first], on].concat());
                }
                What::Armed { fault, text, .. } => drop(faults.insert(fault, text)),
                What::Fault { fault, .. } => {
                    add(id, Vec::from_iter(faults.get(fault).map(|it| format!("The fault: {it}"))));
                }
                What::Mark(mark) => add(id, vec![format!("The probe printed: {mark}")]),
                What::Finding(finding) => {
                    let own_row = finding.about.is_empty().then_some(&id);
                    for about in finding.about.iter().chain(own_row) {
                        let said = [finding.message.clone(), finding.look.clone(), String::new()];
                        details.entry(*about).or_default().splice(0..0, said);
                    }
                }
                _ => {}
            }
        }
        // Last, because it is long, and the change says most of it.
        for (id, request) in (0..events.len()).filter_map(|id| Some((id, request_at(events, id)?)))
        {
            let sent = request.body.iter().flat_map(fields);
            let sent = at_most(sent.map(|(path, value)| format!("  {path}: {value}")));
            let heading = (!sent.is_empty()).then(|| "What was sent:".to_owned());
            details.entry(id).or_default().extend(heading.into_iter().chain(sent));
        }
        Self(details)
    }

    /// Lines that are safe for a terminal, and still to be escaped for markup.
    pub fn lines(&self, event: EventId) -> Vec<String> {
        let lines = self.0.get(&event).into_iter().flatten();
        lines.map(|line| printable(&clip(line, COLUMNS_SHOWN))).collect()
    }
}

fn asked(request: &Request) -> Vec<String> {
    let Request { verb, resource, name, subresource, .. } = request;
    let path = [resource, name, subresource].map(String::as_str);
    let path: Vec<&str> = path.into_iter().filter(|part| !part.is_empty()).collect();
    let mut lines = vec![format!("Request: {verb} {}", path.join("/"))];
    let parts = [
        ("in the member", &request.cluster),
        ("in the namespace", &request.namespace),
        ("with the labels", &request.selector),
        ("with the fields", &request.fields),
        ("from version", &request.version),
    ];
    let parts = parts.into_iter().filter(|(_, value)| !value.is_empty());
    lines.extend(parts.map(|(what, value)| format!("  {what} {value}")));
    lines.extend(request.dry_run.then(|| "  as a dry run".to_owned()));
    lines
}

fn answered(reply: &Reply) -> Vec<String> {
    let status = if reply.status == 0 { "none".into() } else { reply.status.to_string() };
    let mut line = format!("Reply: {status} {}", reply.message).trim_end().to_owned();
    line.extend(reply.count.map(|count| format!(", count {count}")));
    line.extend((!reply.version.is_empty()).then(|| format!(", version {}", reply.version)));
    line.extend(
        reply.injected.then_some(". The drill made this reply, and the server saw nothing."),
    );
    line.extend(reply.lost.then_some(". The drill destroyed this reply on its way back."));
    vec![line]
}

/// How `object`, as a write returned it, differs from what the last write to it left.
fn changed(verb: Verb, object: &Value, known: &mut HashMap<String, Fields>) -> Vec<String> {
    let lingers = object["metadata"]["finalizers"].as_array().is_some_and(|all| !all.is_empty());
    if verb.deletes() && !lingers {
        return vec!["The object is deleted.".into()];
    }
    let Some(uid) = object["metadata"]["uid"].as_str() else { return Vec::new() };
    let after = fields(object);
    let before = known.insert(uid.to_owned(), after.clone());
    let heading = if before.is_some() { "The change:" } else { "The object:" };
    let before = before.unwrap_or_default();
    let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let paths = paths.into_iter().filter(|path| before.get(*path) != after.get(*path));
    let lines = paths.flat_map(|path| {
        let side = |sign, fields: &Fields| Some(format!("{sign} {path}: {}", fields.get(path)?));
        [side('-', &before), side('+', &after)]
    });
    match at_most(lines.flatten()) {
        lines if lines.is_empty() => vec!["The object is unchanged.".into()],
        lines => [vec![heading.to_owned()], lines].concat(),
    }
}

fn fields(value: &Value) -> Fields {
    fn walk(value: &Value, path: String, fields: &mut Fields) {
        match value {
            Value::Object(map) if !map.is_empty() => {
                for (key, value) in map.iter().filter(|(key, _)| *key != "managedFields") {
                    let dot = if path.is_empty() { "" } else { "." };
                    walk(value, format!("{path}{dot}{key}"), fields);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                for (index, value) in items.iter().enumerate() {
                    walk(value, format!("{path}[{index}]"), fields);
                }
            }
            _ if path.is_empty() => {}
            _ => drop(fields.insert(path, value.to_string())),
        }
    }
    let mut fields = Fields::new();
    walk(value, String::new(), &mut fields);
    fields
}

fn at_most(mut lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut shown: Vec<String> = lines.by_ref().take(LINES_SHOWN).collect();
    let more = lines.count();
    shown.extend((more > 0).then(|| format!("  … {more} more lines are in the trace")));
    shown
}
