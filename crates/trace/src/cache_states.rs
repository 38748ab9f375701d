//! Describes what the server holds beside what the program under test has been sent, for the two
//! panels under a timeline. `timeline.js` reads the JSON that this produces.

use serde::Serialize;

use crate::{
    cache_lag::{CacheState, ObjectState, changed_fields},
    text::{clip, printable},
    versions::Version,
};

#[derive(Serialize)]
struct Table {
    title: String,
    rows: Vec<TableRow>,
    /// How many more objects are stale.
    more: usize,
    /// Whether there are more objects that are up to date.
    others: bool,
}

#[derive(Serialize)]
struct TableRow {
    name: String,
    /// The object's version, and then each field in which the two sides differ.
    server: Vec<String>,
    cache: Vec<String>,
    stale: bool,
}

pub fn to_json(caches: &[CacheState]) -> String {
    let table = |cache: &CacheState| {
        let note = if cache.is_synced { "" } else { ", with no complete list yet" };
        Table {
            title: printable(&format!("{}{note}", cache.title)),
            rows: cache.objects.iter().map(row).collect(),
            more: cache.more_stale,
            others: cache.has_more_current,
        }
    };
    serde_json::json!(caches.iter().map(table).collect::<Vec<_>>()).to_string()
}

fn row(object: &ObjectState) -> TableRow {
    let version = |it: Option<Version>| {
        vec![it.map_or("absent".to_owned(), |it| format!("version {}", it.number))]
    };
    let (mut server, mut cache) = (version(object.actual), version(object.known));
    let both = object.known.zip(object.actual).filter(|_| object.is_stale());
    for field in both.into_iter().flat_map(|(known, actual)| changed_fields(known, actual)) {
        for (lines, value) in [(&mut cache, field.left), (&mut server, field.right)] {
            let value = clip(value.as_deref().unwrap_or("absent"), 40);
            lines.push(printable(&format!("{}: {value}", field.path)));
        }
    }
    TableRow { name: printable(object.key.name), server, cache, stale: object.is_stale() }
}
