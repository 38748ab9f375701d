//! Works out which resource and object a row of a test run's timeline is about, and filters rows by
//! resource, object and actor. `timeline.js` implements the same filter for HTML pages.

use crate::{DrillWrite, Event, EventId, EventKind, Row, request_at, text::singular};

#[derive(Clone, Debug, Default)]
pub struct Topic {
    /// The resource's plural name. `None` for a row that is not about a resource, such as a note.
    pub kind: Option<String>,
    /// The object's name. `None` for a row that is not about one object, such as a list.
    pub name: Option<String>,
    /// Other text that may name an object: the fields of a line that the program under test
    /// printed, or what a write changed.
    pub other_text: String,
}

impl Topic {
    pub(crate) fn of(events: &[Event], id: EventId) -> Self {
        let about = |kind: &str, name: &str| Self {
            kind: Some(kind.to_owned()),
            name: (!name.is_empty()).then(|| name.to_owned()),
            other_text: String::new(),
        };
        let of_request = |id| request_at(events, id).map(|it| about(&it.resource, &it.name));
        let topic = match &events[id].kind {
            EventKind::Reply(reply) => of_request(reply.request),
            EventKind::FaultFired { request, .. } => of_request(*request),
            EventKind::Delivered { watch, kind, .. } if kind == "ERROR" || kind == "BOOKMARK" => {
                of_request(*watch)
            }
            EventKind::Delivered { watch, name, .. } => {
                request_at(events, *watch).map(|it| about(&it.resource, name))
            }
            EventKind::DrillWrite(DrillWrite { resource, name, .. }) => Some(about(resource, name)),
            EventKind::WebhookCall(call) => Some(about(&call.resource, &call.name)),
            EventKind::WebhookAnswer(answer) => {
                Some(Self { name: Some(answer.name.clone()), ..Self::default() })
            }
            EventKind::Mark(mark) => {
                Some(Self { other_text: mark.fields.join(" "), ..Self::default() })
            }
            _ => of_request(id),
        };
        topic.unwrap_or_default()
    }

    /// The text to search for an object's name. Empty for a row that may concern any object.
    pub fn mentions(&self) -> String {
        format!("{} {}", self.name.as_deref().unwrap_or_default(), self.other_text)
            .trim()
            .to_owned()
    }
}

/// Selects rows. For each of its lists that is not empty, a row must match at least one entry.
#[derive(Default)]
pub struct RowFilter {
    /// Substrings of object names. Rows that name no object, such as lists, always match.
    pub objects: Vec<String>,
    /// Resource names, singular or plural, in any letter case. Rows with no resource always match.
    pub kinds: Vec<String>,
    /// Who acted: `server`, `drill` (the test script), or the name of the program under test.
    pub actors: Vec<String>,
}

impl RowFilter {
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
