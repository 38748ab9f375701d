//! Splits a finished trace (the record of one test run) into scenes, which are the titled sections
//! of its timeline, and folds repetitive rows into summary lines.
//!
//! Rows count as repetitive if they have the same *shape*, which is their text without names and
//! versions. A row is *flagged* if a finding (a reported failure) points at it.

use std::collections::{HashMap, HashSet};

use crate::{Event, EventId, EventKind, Lane, Row, RowBuilder, schedules, text::printable};

/// Rows of one shape are folded if there are more than this many.
const MAX_REPEATS: usize = 4;
/// A scene with more rows than this is folded even by [`unfolded_scenes`].
const MAX_UNFOLDED_ROWS: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    Row(Row),
    Folded(Fold),
}

/// A summary line that replaces rows of one shape. If several shapes alternate, each gets its own
/// fold, and the folds are adjacent.
#[derive(Clone, Debug, PartialEq)]
pub struct Fold {
    /// The actor of the rows: `server`, `drill` (the test script), or the name of the program under
    /// test.
    pub who: String,
    /// Such as `24 × GET configmap`.
    pub text: String,
    /// The code of the finding that points at each of these rows.
    pub finding_code: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scene {
    pub title: String,
    pub lines: Vec<Line>,
    pub faults: Vec<FaultSpan>,
}

/// The part of a scene during which an injected fault was acting.
#[derive(Clone, Debug, PartialEq)]
pub struct FaultSpan {
    pub first_fired: EventId,
    pub lifted: Option<EventId>,
}

impl Scene {
    /// The names of the clusters in a multi-cluster run. Empty in a run with one cluster.
    pub fn clusters(&self) -> &[String] {
        match self.lines.first() {
            Some(Line::Row(row)) => &row.clusters,
            _ => &[],
        }
    }

    /// The position of the first line that a finding points at.
    pub fn first_flagged_line(&self) -> Option<usize> {
        let flagged = |line: &Line| matches!(line, Line::Row(Row { finding_code: Some(_), .. }));
        self.lines.iter().position(flagged)
    }
}

/// The folded timeline of each scene. Log lines are left out, unless a finding points at them.
pub fn scenes(events: &[Event]) -> Vec<Scene> {
    split(events, false, fold)
}

/// The timeline of each scene, including log lines and repeated rows.
pub fn unfolded_scenes(events: &[Event]) -> Vec<Scene> {
    split(events, true, |rows| match rows.len() > MAX_UNFOLDED_ROWS {
        true => fold(rows),
        false => with_summarised_set_up(rows, |run| run.into_iter().map(Line::Row).collect()),
    })
}

fn split(events: &[Event], with_logs: bool, lines_of: fn(Vec<Row>) -> Vec<Line>) -> Vec<Scene> {
    let mut flags = HashMap::new();
    let mut captions = HashMap::new();
    let mut lifts = HashMap::new();
    for (id, event) in events.iter().enumerate() {
        match &event.kind {
            EventKind::Finding(finding) => {
                for about in &finding.about {
                    flags.entry(*about).or_insert(&finding.code);
                }
            }
            EventKind::Caption { about, text } => captions.extend([(*about, text)]),
            EventKind::FaultLifted { fault, .. } => lifts.extend([(*fault, id)]),
            _ => {}
        }
    }

    let mut finished = Vec::new();
    let (mut scene, mut rows) = (Scene::default(), Vec::new());
    let (mut row_builder, mut fired) = (RowBuilder::default(), HashSet::new());
    for (id, event) in events.iter().enumerate() {
        let row = row_builder.next(events, id);
        match &event.kind {
            EventKind::Scene { title, .. } => {
                scene.lines =
                    lines_of(schedules::keep_relevant_rows(std::mem::take(&mut rows), events));
                finished.push(std::mem::take(&mut scene));
                scene.title = printable(title);
            }
            EventKind::FaultFired { fault, .. } if fired.insert(*fault) => {
                scene.faults.push(FaultSpan { first_fired: id, lifted: lifts.get(fault).copied() });
            }
            EventKind::Log { .. } if !with_logs && !flags.contains_key(&id) => continue,
            _ => {}
        }
        let Some(mut row) = row else { continue };
        if let Some(caption) = captions.get(&id) {
            row.text = format!("{}: {}", row.text, printable(caption));
            // Writes with different captions must not be folded together.
            row.shape = row.shape.map(|shape| format!("{shape}: {}", printable(caption)));
        }
        row.finding_code = flags.get(&id).map(|code| printable(code)).or(row.finding_code);
        rows.push(row);
    }
    scene.lines = lines_of(schedules::keep_relevant_rows(rows, events));
    finished.push(scene);
    finished.retain(|scene| !scene.lines.is_empty());
    finished
}

/// Summarises the rows from before the program under test started, and converts the rest with
/// `lines_of`.
fn with_summarised_set_up(rows: Vec<Row>, lines_of: fn(Vec<Row>) -> Vec<Line>) -> Vec<Line> {
    let (set_up, run): (Vec<Row>, Vec<Row>) = rows.into_iter().partition(Row::is_set_up);
    summarise_set_up(&set_up).into_iter().map(Line::Row).chain(lines_of(run)).collect()
}

fn fold(rows: Vec<Row>) -> Vec<Line> {
    with_summarised_set_up(rows, fold_repeats)
}

/// Folds each shape that repeats between two boundary rows, keeping its first and last row. A
/// boundary is an action of the test script, or a row with no shape.
fn fold_repeats(run: Vec<Row>) -> Vec<Line> {
    let mut lines = Vec::new();
    let in_same_group = |row: &Row, next: &Row| {
        let is_boundary = next.shape.is_none() || next.lane == Lane::Drill;
        !is_boundary || (row.shape.is_some() && row.shape == next.shape)
    };
    for group in run.chunk_by(in_same_group) {
        let mut positions: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, row) in group.iter().enumerate() {
            positions.entry(fold_key(row)).or_default().push(position);
        }
        let repeated = positions.values().filter(|all| all.len() > MAX_REPEATS);
        let hidden: HashSet<usize> =
            repeated.flat_map(|all| all[1..all.len() - 1].to_vec()).collect();
        let marked: Vec<(bool, &Row)> =
            (0..).zip(group).map(|(i, row)| (hidden.contains(&i), row)).collect();
        for part in marked.chunk_by(|a, b| a.0 == b.0) {
            let (is_hidden, rows) = (part[0].0, part.iter().map(|(_, row)| *row));
            match folds_of(rows.clone()) {
                folds if is_hidden && folds.len() < part.len() => lines.extend(folds),
                _ => lines.extend(rows.cloned().map(Line::Row)),
            }
        }
    }
    lines
}

/// Rows can share a fold only if they have the same actor, shape and flag.
fn fold_key(row: &Row) -> (&str, Option<&str>, Option<&str>) {
    (&row.who, row.shape.as_deref(), row.finding_code.as_deref())
}

/// One fold for each shape among `rows`, in order of first appearance.
fn folds_of<'a>(rows: impl Iterator<Item = &'a Row>) -> Vec<Line> {
    let mut counts: Vec<(&Row, usize)> = Vec::new();
    for row in rows {
        match counts.iter_mut().find(|(first, _)| fold_key(first) == fold_key(row)) {
            Some((_, count)) => *count += 1,
            None => counts.push((row, 1)),
        }
    }
    let fold = |(index, (row, count)): (usize, (&Row, usize))| {
        let (and, what) =
            (if index == 0 { "" } else { "and " }, row.shape.as_ref().unwrap_or(&row.text));
        let text = format!("{and}{count} × {what}");
        Line::Folded(Fold { who: row.who.clone(), text, finding_code: row.finding_code.clone() })
    };
    counts.into_iter().enumerate().map(fold).collect()
}

/// Replaces each sequence of three or more similar set-up writes with one row, such as "creates 50
/// pods".
pub fn summarise_set_up(rows: &[Row]) -> Vec<Row> {
    let summarise = |similar: &[Row]| match similar[0]
        .shape
        .as_deref()
        .and_then(|shape| shape.split_once(' '))
    {
        Some((verb, plural)) if similar.len() > 2 => {
            vec![Row { text: format!("{verb} {} {plural}", similar.len()), ..similar[0].clone() }]
        }
        _ => similar.to_vec(),
    };
    rows.chunk_by(|a, b| a.shape == b.shape).flat_map(summarise).collect()
}
