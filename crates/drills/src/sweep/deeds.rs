//! The objects that make up a key, and what a drill does to them.

use lab::ResourceType;
use serde_json::{Value, json};

use crate::story::*;

pub(super) const HOME: &str = trace::HOST;
pub(super) const ELSEWHERE: &str = "elsewhere";

/// A kind of object in some place, and how its name follows from a key.
#[derive(Clone, Copy)]
pub struct Part {
    /// [`HOME`], [`ELSEWHERE`] or a member.
    pub(super) place: &'static str,
    group: &'static str,
    kind: &'static str,
    pub plural: &'static str,
    pub(super) suffix: &'static str,
}

impl Part {
    pub const CONFIG_MAP: Self = Self::new("", "ConfigMap", "configmaps");
    pub const POD: Self = Self::new("", "Pod", "pods");

    pub const fn new(group: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { place: HOME, group, kind, plural, suffix: "" }
    }

    /// One of the course's custom resources.
    pub const fn ours(kind: &'static str, plural: &'static str) -> Self {
        Self::new("lab.example", kind, plural)
    }

    pub const fn ending(self, suffix: &'static str) -> Self {
        Self { suffix, ..self }
    }

    pub const fn elsewhere(self) -> Self {
        self.within(ELSEWHERE)
    }

    pub const fn within(self, member: &'static str) -> Self {
        Self { place: member, ..self }
    }

    /// The first letter of the kind, which begins a key.
    pub(super) fn initial(self) -> String {
        self.kind[..1].to_lowercase()
    }

    /// `fields` are all of the object but its kind and its name.
    pub fn create(self, name: &str, mut fields: Value) -> Deed {
        fields["apiVersion"] = json!(ResourceType::v1(self.group, self.plural).api_version());
        (fields["kind"], fields["metadata"]["name"]) = (json!(self.kind), json!(name));
        Deed { part: self, path: name.to_owned(), act: Act::Create(fields) }
    }

    /// `path` is a name, or a name and a subresource. The row in the timeline ends with `words`.
    pub fn edit(self, path: &str, words: &str, change: impl Fn(&mut Value) + 'static) -> Deed {
        Deed {
            part: self,
            path: path.to_owned(),
            act: Act::Edit(words.to_owned(), Box::new(change)),
        }
    }

    pub fn delete(self, name: &str) -> Deed {
        Deed { part: self, path: name.to_owned(), act: Act::Delete }
    }
}

/// One write by the drill. An edit or a delete of what has gone does nothing.
pub struct Deed {
    part: Part,
    path: String,
    act: Act,
}

enum Act {
    Create(Value),
    Edit(String, Box<dyn Fn(&mut Value)>),
    Delete,
}

/// What the lab's own watch must show before it can speak of the time after a deed.
pub(super) enum Echo {
    Version(Value),
    Deletion(String),
}

impl Deed {
    pub(super) async fn carry_out(self, lab: &Lab) -> Outcome<Option<Echo>> {
        let Part { place, group, plural, .. } = self.part;
        let place = match place {
            HOME => NamespaceClient::clone(lab),
            ELSEWHERE => lab.second_namespace(),
            member => NamespaceClient::clone(lab.member(member)),
        };
        let all = || place.objects(ResourceType::v1(group, plural));
        let name = self.path.split('/').next().unwrap_or_default();
        Ok(match self.act {
            Act::Create(object) => Some(Echo::Version(all().create(object).await?)),
            Act::Edit(words, change) => {
                let change = |latest: &Value| {
                    let mut object = latest.clone();
                    change(&mut object);
                    Ok(object)
                };
                match all().with_caption(&words).edit(&self.path, &change).await {
                    Err(_) if all().get(name).await?.is_none() => None,
                    edited => Some(Echo::Version(edited?)),
                }
            }
            Act::Delete => {
                let Some(found) = all().get(name).await? else { return Ok(None) };
                all().delete_if_there(name).await?;
                Some(Echo::Deletion(text(&found["metadata"]["uid"]).to_owned()))
            }
        })
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
