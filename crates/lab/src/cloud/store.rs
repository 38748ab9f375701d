//! The items of the cloud service, and the rules by which they change.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use http::StatusCode;
use serde_json::Value;
use trace::{CLOUD, EventKind, ObservedObject, Recorder};

/// A list shows the items as they were this long ago.
const LIST_DELAY: Duration = Duration::from_mins(1);

/// An error has the message for the client.
pub type Answer = Result<(StatusCode, Value), (StatusCode, String)>;

/// A collection and an ID.
pub type Path = (String, String);

struct Change {
    at: Duration,
    path: Path,
    /// `None` if the item was removed.
    item: Option<Value>,
}

pub struct Store {
    recorder: Recorder,
    items: BTreeMap<Path, Value>,
    changes: Vec<Change>,
    /// The first reply to each idempotency key.
    replies: HashMap<String, Value>,
}

impl Store {
    pub fn new(recorder: Recorder) -> Self {
        Self { recorder, items: BTreeMap::new(), changes: Vec::new(), replies: HashMap::new() }
    }

    pub fn create(&mut self, collection: &str, key: Option<&str>, mut item: Value) -> Answer {
        if let Some(first) = key.and_then(|key| self.replies.get(key)) {
            return Ok((StatusCode::OK, first.clone()));
        }
        let Some(name) = item["name"].as_str() else {
            return Err((StatusCode::BAD_REQUEST, "the body must be JSON, with a name".into()));
        };
        let id = format!("{name}-{:06x}", fastrand::u32(..1 << 24));
        (item["id"], item["state"]) = (id.clone().into(), "ready".into());
        let item = self.save(&(collection.to_owned(), id), item, false);
        self.replies.extend(key.map(|key| (key.to_owned(), item.clone())));
        Ok((StatusCode::CREATED, item))
    }

    pub fn get(&self, path: &Path) -> Answer {
        let item = self.items.get(path).map(|item| (StatusCode::OK, item.clone()));
        item.ok_or_else(|| (StatusCode::NOT_FOUND, format!("{} \"{}\" not found", path.0, path.1)))
    }

    /// The items that exist now.
    pub fn current(&self, collection: &str) -> impl Iterator<Item = &Value> {
        self.items.iter().filter(move |(path, _)| path.0 == collection).map(|(_, item)| item)
    }

    /// The items that a list shows.
    pub fn listed(&self, collection: &str) -> impl Iterator<Item = &Value> {
        let now = self.recorder.now();
        let shown =
            self.changes.iter().filter(|it| it.path.0 == collection && it.at + LIST_DELAY <= now);
        BTreeMap::from_iter(shown.map(|it| (&it.path, &it.item))).into_values().flatten()
    }

    /// Replaces the top-level `fields`, except those that the service controls.
    pub fn edit(&mut self, path: &Path, fields: &Value) -> Answer {
        let (status, before) = self.get(path)?;
        if before["state"] != "ready" {
            return Err((StatusCode::CONFLICT, format!("{} is being deleted", path.1)));
        }
        let mut item = before.clone();
        for (key, value) in fields.as_object().into_iter().flatten() {
            if !["id", "name", "revision", "state"].contains(&key.as_str()) {
                item[key] = value.clone();
            }
        }
        Ok((status, if item == before { item } else { self.save(path, item, false) }))
    }

    pub fn begin_deletion(&mut self, path: &Path) -> Answer {
        let (_, mut item) = self.get(path)?;
        if item["state"] == "ready" {
            item["state"] = "deleting".into();
            item = self.save(path, item, false);
        }
        Ok((StatusCode::ACCEPTED, item))
    }

    pub fn remove(&mut self, path: &Path) -> Answer {
        let (status, item) = self.get(path)?;
        Ok((status, self.save(path, item, true)))
    }

    fn save(&mut self, path: &Path, mut item: Value, gone: bool) -> Value {
        item["revision"] = (self.changes.len() + 1).into();
        match gone {
            true => self.items.remove(path),
            false => self.items.insert(path.clone(), item.clone()),
        };
        let (at, kept) = (self.recorder.now(), (!gone).then(|| item.clone()));
        self.changes.push(Change { at, path: path.clone(), item: kept });
        let (cluster, resource, object) = (CLOUD.into(), path.0.clone(), proxy::as_object(&item));
        let observed = ObservedObject { cluster, group: String::new(), resource, gone, object };
        self.recorder.record(EventKind::Observed(observed));
        item
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn create(store: &mut Store, key: Option<&str>) -> Path {
        let (_, item) = store.create("disks", key, json!({ "name": "a" })).unwrap();
        ("disks".into(), item["id"].as_str().unwrap().into())
    }

    #[test]
    fn a_key_creates_one_item_even_after_that_is_gone() {
        let mut store = Store::new(Recorder::default());
        let first = create(&mut store, Some("key"));
        assert_eq!(create(&mut store, Some("key")), first);
        store.remove(&first).unwrap();
        assert_eq!(create(&mut store, Some("key")), first);
        assert_eq!(store.current("disks").count(), 0);
        assert_ne!(create(&mut store, None), create(&mut store, None));
    }

    #[test]
    fn a_list_shows_a_creation_and_a_removal_a_minute_late() {
        let recorder = Recorder::default();
        let mut store = Store::new(recorder.clone());
        let path = create(&mut store, None);
        assert_eq!((store.get(&path).is_ok(), store.listed("disks").count()), (true, 0));
        recorder.skip(LIST_DELAY);
        store.remove(&path).unwrap();
        assert_eq!((store.get(&path).is_ok(), store.listed("disks").count()), (false, 1));
        recorder.skip(LIST_DELAY);
        assert_eq!(store.listed("disks").count(), 0);
    }
}
