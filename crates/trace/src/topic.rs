//! What a row is about, so that a reader can keep just some rows. `timeline.js` does as [`Sieve`].

use crate::{Change, Event, EventId, Row, What, request_at, text::singular};

#[derive(Clone, Debug, Default)]
pub struct Topic {
    /// The resource, unless the row is a remark.
    pub kind: Option<String>,
    /// The object's name. A row about a whole kind has none, and nor does a remark.
    pub name: Option<String>,
    /// Other words in which an object may be named: a mark's fields, or what a write changed.
    pub words: String,
}

impl Topic {
    pub(crate) fn of(events: &[Event], id: EventId) -> Self {
        let about = |kind: &str, name: &str| Self {
            kind: Some(kind.to_owned()),
            name: (!name.is_empty()).then(|| name.to_owned()),
            words: String::new(),
        };
        let of_request = |id| request_at(events, id).map(|it| about(&it.resource, &it.name));
        let topic = match &events[id].what {
            What::Reply(reply) => of_request(reply.request),
            What::Fault { request, .. } => of_request(*request),
            What::Delivered { watch, kind, .. } if kind == "ERROR" || kind == "BOOKMARK" => {
                of_request(*watch)
            }
            What::Delivered { watch, name, .. } => {
                request_at(events, *watch).map(|it| about(&it.resource, name))
            }
            What::Change(Change { resource, name, .. }) => Some(about(resource, name)),
            What::Mark(mark) => Some(Self { words: mark.fields.join(" "), ..Self::default() }),
            _ => of_request(id),
        };
        topic.unwrap_or_default()
    }

    /// All that is searched for an object's name. Empty for a row that bears on every object.
    pub fn mentions(&self) -> String {
        format!("{} {}", self.name.as_deref().unwrap_or_default(), self.words).trim().to_owned()
    }
}

/// Of each list that is not empty, a row must match one word.
#[derive(Default)]
pub struct Sieve {
    /// Parts of names. Lists, watches and remarks stay, since they bear on every object.
    pub objects: Vec<String>,
    /// Singular or plural, in any letter case. Remarks stay.
    pub kinds: Vec<String>,
    pub actors: Vec<String>,
}

impl Sieve {
    pub fn keeps(&self, row: &Row, topic: &Topic) -> bool {
        let any = |words: &[String], test: &dyn Fn(&str) -> bool| {
            words.is_empty() || words.iter().any(|word| test(&word.trim().to_lowercase()))
        };
        let mentions = topic.mentions();
        any(&self.objects, &|name| mentions.is_empty() || mentions.contains(name))
            && any(&self.kinds, &|word| {
                topic.kind.as_ref().is_none_or(|it| it == word || singular(it) == word)
            })
            && any(&self.actors, &|who| row.who == who)
    }
}
