//! `trace`: the rows of a saved run that the reader asks for.

use std::{collections::BTreeSet, path::Path, time::Duration};

use anyhow::{Result, bail};
use course::Exit;
use trace::{
    Details, Event, EventKind, Row, RowBuilder, RowFilter,
    text::{printable, singular},
};

use crate::{cli::Look, printer::Printer};

const CHOICES_SHOWN: usize = 30;

pub fn trace(file: &Path, look: &Look) -> Result<Exit> {
    let trace = course::traces::open(file)?;
    let details = Details::of(&trace.events);
    refuse_what_matches_nothing(&trace.events, &details, look)?;
    let sieve = RowFilter {
        objects: look.object.clone(),
        kinds: look.kind.clone(),
        actors: look.actor.clone(),
    };
    let under = |row: &Row| {
        let changes = if look.changes { details.changes(row.event) } else { Vec::new() };
        let knowledge = if look.cache { details.cache_lag(row.event) } else { Vec::new() };
        let is_kept = row.flag.is_some() || sieve.keeps(row, &details.topic(row.event));
        is_kept.then(|| [changes, knowledge].concat())
    };
    let mut printer = Printer::choosing(look.scene.as_deref().unwrap_or_default(), Box::new(under));
    anstream::println!("{}", printer.catch_up(&trace.events, Duration::MAX));
    Ok(Exit::Pass)
}

/// A slip of the finger would otherwise look like a run in which nothing happened to that object.
fn refuse_what_matches_nothing(events: &[Event], details: &Details, look: &Look) -> Result<()> {
    let (mut all, mut rows) = (<[Vec<String>; 4]>::default(), RowBuilder::default());
    for (id, event) in events.iter().enumerate() {
        if let EventKind::Scene { title, .. } = &event.kind {
            all[0].push(title.clone());
        } else if let Some(row) = rows.next(events, id) {
            let topic = details.topic(id);
            all[1].extend(topic.name);
            all[2].extend(topic.kind);
            all[3].push(row.who);
        }
    }
    let has_part: fn(&str, &str) -> bool = |it, word| it.to_lowercase().contains(word);
    let asked = [
        ("scene", look.scene.as_slice(), has_part),
        ("object", &look.object, has_part),
        ("kind", &look.kind, |it, word| it == word || singular(it) == word),
        ("actor", &look.actor, |it, word| it == word),
    ];
    for ((what, words, matches), mut all) in asked.into_iter().zip(all) {
        let mut met = BTreeSet::new();
        all.retain(|it| met.insert(it.clone()));
        let is_unknown =
            |word: &&String| !all.iter().any(|it| matches(it, &word.trim().to_lowercase()));
        if let Some(word) = words.iter().find(is_unknown) {
            let some = all.iter().take(CHOICES_SHOWN).map(|it| format!("\n  {}", printable(it)));
            let more = if all.len() > CHOICES_SHOWN { "\n  …" } else { "" };
            bail!("this run has no {what} {word:?}. It has:{}{more}", some.collect::<String>());
        }
    }
    Ok(())
}
