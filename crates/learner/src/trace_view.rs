//! The `trace` command: prints the timeline of a saved run, filtered by the command's options. A
//! run is divided into scenes, the titled steps of the exercise's test.

use std::{collections::BTreeSet, path::Path, time::Duration};

use anyhow::{Result, bail};
use course::Exit;
use trace::{
    Details, Event, EventKind, Row, RowBuilder, RowFilter,
    text::{printable, singular},
};

use crate::{cli::TraceOptions, printer::Printer};

/// How many of the run's values the error for an unmatched filter lists.
const CHOICES_SHOWN: usize = 30;

pub fn trace(file: &Path, options: &TraceOptions) -> Result<Exit> {
    let trace = course::traces::open(file)?;
    let details = Details::of(&trace.events);
    ensure_filters_match(&trace.events, &details, options)?;
    let filter = RowFilter {
        objects: options.object.clone(),
        kinds: options.kind.clone(),
        actors: options.actor.clone(),
    };
    let detail_lines = |row: &Row| {
        let changes = if options.changes { details.changes(row.event) } else { Vec::new() };
        let knowledge = if options.cache { details.cache_lag(row.event) } else { Vec::new() };
        let is_kept = row.finding_code.is_some() || filter.keeps(row, &details.topic(row.event));
        is_kept.then(|| [changes, knowledge].concat())
    };
    let mut printer =
        Printer::filtered(options.scene.as_deref().unwrap_or_default(), Box::new(detail_lines));
    anstream::println!("{}", printer.format_new_events(&trace.events, Duration::MAX));
    Ok(Exit::Pass)
}

/// Fails if a filter matches nothing. A typing mistake would otherwise look like a run in which
/// nothing happened.
fn ensure_filters_match(events: &[Event], details: &Details, options: &TraceOptions) -> Result<()> {
    let [mut scenes, mut objects, mut kinds, mut actors] = <[Vec<String>; 4]>::default();
    let mut rows = RowBuilder::default();
    for (id, event) in events.iter().enumerate() {
        if let EventKind::Scene { title, .. } = &event.kind {
            scenes.push(title.clone());
        } else if let Some(row) = rows.next(events, id) {
            let topic = details.topic(id);
            objects.extend(topic.name);
            kinds.extend(topic.kind);
            actors.push(row.who);
        }
    }
    let contains: fn(&str, &str) -> bool = |it, word| it.to_lowercase().contains(word);
    let filters = [
        ("scene", options.scene.as_slice(), contains),
        ("object", &options.object, contains),
        ("kind", &options.kind, |it, word| it == word || singular(it) == word),
        ("actor", &options.actor, |it, word| it == word),
    ];
    for ((what, words, matches), mut values) in
        filters.into_iter().zip([scenes, objects, kinds, actors])
    {
        let mut seen = BTreeSet::new();
        values.retain(|it| seen.insert(it.clone()));
        let is_unknown =
            |word: &&String| !values.iter().any(|it| matches(it, &word.trim().to_lowercase()));
        if let Some(word) = words.iter().find(is_unknown) {
            let listed =
                values.iter().take(CHOICES_SHOWN).map(|it| format!("\n  {}", printable(it)));
            let more = if values.len() > CHOICES_SHOWN { "\n  …" } else { "" };
            bail!("this run has no {what} {word:?}. It has:{}{more}", listed.collect::<String>());
        }
    }
    Ok(())
}
