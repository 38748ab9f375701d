//! What lies behind a row: the whole request, its answer, how it changed the object, and what the
//! probe could have known.

use std::collections::HashMap;

use serde_json::Value;

use crate::{
    Change, Event, EventId, Reply, Request, Topic, Verb, What,
    fields::{differences, fields},
    history::{store_of, text, version_of, was_removed},
    knowledge::Knowledge,
    rows::request_at,
    text::{clip, printable},
    versions::{Versions, name_of},
};

const LINES_SHOWN: usize = 40;
const COLUMNS_SHOWN: usize = 400;

type Lines = HashMap<EventId, Vec<String>>;

/// Plain text for each event that has more to say than its row. It is safe for a terminal, and still
/// to be escaped for markup.
#[derive(Default)]
pub struct Details {
    said: Lines,
    changes: Lines,
    knowledge: Lines,
    sent: Lines,
    refused: Lines,
    topics: Vec<Topic>,
}

impl Details {
    pub fn of(events: &[Event]) -> Self {
        let (mut all, mut faults) = (Self::default(), HashMap::new());
        let mut knowledge = Knowledge::of_trial(events, 0);
        for (id, event) in events.iter().enumerate() {
            all.topics.push(Topic::of(events, id));
            let mut add = |id, lines: Vec<String>| all.said.entry(id).or_default().extend(lines);
            match &event.what {
                What::Request(request) => {
                    add(id, asked(request));
                    if request.verb.writes() {
                        all.knowledge.insert(id, knowledge.lines(Some(&request.who), id));
                    }
                    let sent = request.body.iter().flat_map(fields);
                    let sent = at_most(sent.map(|(path, value)| format!("  {path}: {value}")));
                    let heading = (!sent.is_empty()).then(|| "What was sent:".to_owned());
                    all.sent.insert(id, heading.into_iter().chain(sent).collect());
                }
                What::Reply(reply) => {
                    if let Some(request) = request_at(events, reply.request) {
                        add(id, [asked(request), answered(reply)].concat());
                        add(reply.request, answered(reply));
                    }
                    let change = changed(events, reply, &knowledge.versions).unwrap_or_default();
                    if let Some(topic) =
                        all.topics.get_mut(reply.request).filter(|it| it.name.is_some())
                    {
                        topic.words = change.iter().skip(1).map(String::as_str).collect();
                    }
                    let is_refused = change.is_empty() && !reply.succeeded();
                    let sent = all.sent.get(&reply.request).filter(|_| is_refused).cloned();
                    all.refused.extend(sent.map(|lines| (reply.request, lines)));
                    all.changes.insert(reply.request, change);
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
                What::Mark(mark) => {
                    add(id, vec![format!("The probe printed: {mark}")]);
                    all.knowledge.insert(id, knowledge.lines(Some(&mark.who), id));
                }
                What::Finding(finding) => {
                    let own_row = finding.about.is_empty().then_some(&id);
                    all.knowledge.extend(own_row.map(|_| (id, knowledge.lines(None, id))));
                    for about in finding.about.iter().chain(own_row) {
                        let said = [finding.message.clone(), finding.look.clone(), String::new()];
                        all.said.entry(*about).or_default().splice(0..0, said);
                    }
                }
                What::Promise(_) => knowledge = Knowledge::of_trial(events, id + 1),
                _ => {}
            }
            knowledge.take_in(id);
        }
        all
    }

    /// What was sent comes last, because it is long, and the change says most of it.
    pub fn lines(&self, event: EventId) -> Vec<String> {
        [&self.said, &self.changes, &self.knowledge, &self.sent].map(|it| shown(it, event)).concat()
    }

    /// What a write did to its object, or what it asked for if it was refused.
    pub fn changes(&self, event: EventId) -> Vec<String> {
        [&self.changes, &self.refused].map(|it| shown(it, event)).concat()
    }

    /// Where the probe's caches were behind, at a write, a mark or the end of a wait.
    pub fn knowledge(&self, event: EventId) -> Vec<String> {
        shown(&self.knowledge, event)
    }

    pub fn topic(&self, event: EventId) -> Topic {
        self.topics.get(event).cloned().unwrap_or_default()
    }
}

fn shown(all: &Lines, event: EventId) -> Vec<String> {
    let lines = all.get(&event).into_iter().flatten();
    lines.map(|line| printable(&clip(line, COLUMNS_SHOWN))).collect()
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

/// How the object that a write returned differs from the version before it.
fn changed<'a>(
    events: &'a [Event],
    reply: &'a Reply,
    versions: &Versions<'a>,
) -> Option<Vec<String>> {
    let write = &events.get(reply.request)?.what;
    let (What::Change(Change { verb, .. }) | What::Request(Request { verb, .. })) = write else {
        return None;
    };
    let object = reply.object.as_ref().filter(|_| reply.succeeded())?;
    if was_removed(object, verb.deletes()) || *verb == Verb::DeleteCollection {
        return Some(vec!["The object is deleted.".into()]);
    }
    let (store, number) = (store_of(write)?, version_of(object)?);
    let before = versions.latest(&store, name_of(object), |it| {
        it.number < number || (it.number == number && it.since < reply.request)
    });
    let before = before.map(|it| it.object).filter(|it| text(it, "uid") == text(object, "uid"));
    let sides = |(path, values): (String, [Option<String>; 2])| {
        ['-', '+']
            .into_iter()
            .zip(values)
            .filter_map(move |(sign, it)| Some(format!("{sign} {path}: {}", it?)))
    };
    let lines =
        at_most(differences(before.unwrap_or(&Value::Null), object).into_iter().flat_map(sides));
    let heading = match (lines.is_empty(), before) {
        (true, _) => "The object is unchanged.",
        (_, Some(_)) => "The change:",
        (_, None) => "The object:",
    };
    Some([vec![heading.to_owned()], lines].concat())
}

fn at_most(mut lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut shown: Vec<String> = lines.by_ref().take(LINES_SHOWN).collect();
    let more = lines.count();
    shown.extend((more > 0).then(|| format!("  … {more} more lines are in the trace")));
    shown
}
