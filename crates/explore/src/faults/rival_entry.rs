//! The entry (an annotation, a finalizer or a condition) that the `rival-edit` fault adds to an
//! object. That fault plays a second writer, the rival, to test that the controller's own writes
//! preserve what others have added.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The annotation's key, the finalizer's name and the condition's type.
pub const RIVAL: &str = "hunt.example/rival";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    Annotation,
    Finalizer,
    Condition,
}

impl Entry {
    pub fn name(self) -> &'static str {
        match self {
            Self::Annotation => "annotation",
            Self::Finalizer => "finalizer",
            Self::Condition => "condition",
        }
    }

    /// The JSON pointer to the map or the list that holds the entry.
    pub fn pointer(self) -> &'static str {
        match self {
            Self::Annotation => "/metadata/annotations",
            Self::Finalizer => "/metadata/finalizers",
            Self::Condition => "/status/conditions",
        }
    }

    pub fn is_on(self, object: &Value) -> bool {
        match object.pointer(self.pointer()) {
            Some(Value::Array(items)) => items.iter().any(is_the_rivals),
            other => other.is_some_and(|map| map.get(RIVAL).is_some()),
        }
    }

    pub fn add_to(self, mut object: Value) -> Value {
        let (list, item) = match self {
            Self::Annotation => {
                object["metadata"]["annotations"][RIVAL] = "was here".into();
                return object;
            }
            Self::Finalizer => (&mut object["metadata"]["finalizers"], json!(RIVAL)),
            Self::Condition => {
                let now = format!("{:.0}", Timestamp::now());
                let condition = json!({ "type": RIVAL, "status": "True", "reason": "WasHere",
                    "message": "", "lastTransitionTime": now });
                (&mut object["status"]["conditions"], condition)
            }
        };
        *list = list.as_array().into_iter().flatten().cloned().chain([item]).collect();
        object
    }

    pub fn remove_from(self, mut object: Value) -> Value {
        match object.pointer_mut(self.pointer()) {
            Some(Value::Array(items)) => items.retain(|item| !is_the_rivals(item)),
            Some(Value::Object(map)) => drop(map.remove(RIVAL)),
            _ => {}
        }
        object
    }
}

fn is_the_rivals(item: &Value) -> bool {
    *item == RIVAL || item["type"] == RIVAL
}
