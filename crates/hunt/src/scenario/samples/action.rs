//! What a hunt does to a sample, as a user of the controller might. These types are part of a saved
//! plan: see `docs/formats.md`.

use std::fmt;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::scenario::step::Child;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SampleId {
    /// From the scenario's folder.
    pub file: String,
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampleStep {
    pub step: u32,
    #[serde(flatten)]
    pub action: SampleAction,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case", deny_unknown_fields)]
pub enum SampleAction {
    Create {},
    Edit(Edit),
    /// Changes the object back to what the sample says.
    Revert {},
    DeleteChild(Child),
    /// Restarts the controller while it is idle.
    Restart {},
    Delete {},
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// Keys, and the indexes of list items.
    pub path: Vec<String>,
    /// `None` removes the field.
    pub value: Option<Value>,
}

impl Edit {
    /// `manifest` with this edit. Maps that are missing on the way to the field are added.
    pub fn applied_to(&self, manifest: &Value) -> Result<Value> {
        let mut edited = manifest.clone();
        let (last, parents) = self.path.split_last().context("an edit has no path")?;
        let missing = || format!("the sample has no place for {}", self.field());
        let mut parent = &mut edited;
        for key in parents {
            parent = match parent {
                Value::Array(items) => {
                    items.get_mut(key.parse::<usize>()?).with_context(missing)?
                }
                Value::Object(_) | Value::Null => &mut parent[key],
                _ => anyhow::bail!(missing()),
            };
        }
        match (parent, &self.value) {
            (Value::Array(items), value) => {
                let index = last
                    .parse::<usize>()
                    .ok()
                    .filter(|it| *it < items.len())
                    .with_context(missing)?;
                items.splice(index..=index, value.clone());
            }
            (Value::Object(map), None) => drop(map.remove(last)),
            (map @ (Value::Object(_) | Value::Null), Some(value)) => map[last] = value.clone(),
            _ => anyhow::bail!(missing()),
        }
        Ok(edited)
    }

    pub fn old_value<'m>(&self, manifest: &'m Value) -> Option<&'m Value> {
        self.path.iter().try_fold(manifest, |parent, key| {
            parent.get(key).or_else(|| parent.get(key.parse::<usize>().ok()?))
        })
    }

    /// As in `spec.ports[0].name`.
    pub fn field(&self) -> String {
        let part = |key: &String| match key.parse::<usize>() {
            Ok(index) => format!("[{index}]"),
            Err(_) => format!(".{key}"),
        };
        String::from_iter(self.path.iter().map(part)).trim_start_matches('.').to_owned()
    }
}

impl fmt::Display for SampleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

impl fmt::Display for SampleAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create {} => f.write_str("create it"),
            Self::Edit(edit @ Edit { value: Some(value), .. }) => {
                write!(f, "set {} to {}", edit.field(), trace::text::clip(&value.to_string(), 40))
            }
            Self::Edit(edit) => write!(f, "remove {}", edit.field()),
            Self::Revert {} => f.write_str("change it back"),
            Self::DeleteChild(Child { kind, name }) => write!(f, "delete {kind} {name}"),
            Self::Restart {} => f.write_str("restart the controller"),
            Self::Delete {} => f.write_str("delete the sample"),
        }
    }
}
