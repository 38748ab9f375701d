//! Cuts a finished trace into scenes, and folds repetition so that each can be read at a glance.

use std::collections::{HashMap, HashSet};

use crate::{Event, EventId, Lane, Row, Rows, What, schedules, text::printable};

/// The most rows of one shape that are all shown.
const REPEATS_SHOWN: usize = 4;
/// A scene with more rows than this is folded even where it is asked for whole.
const MOST_ROWS: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    Row(Row),
    Folded(Fold),
}

/// Rows of one shape that are left out. Where rows of several shapes alternate, each shape has a
/// fold of its own, and those folds are adjacent.
#[derive(Clone, Debug, PartialEq)]
pub struct Fold {
    pub who: String,
    /// Such as `24 × GET configmap`.
    pub text: String,
    /// The code of the finding that points at each of these rows.
    pub flag: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scene {
    pub title: String,
    pub lines: Vec<Line>,
    /// For each fault, the events at which it first fired and was lifted.
    pub faults: Vec<(EventId, Option<EventId>)>,
}

impl Scene {
    /// The names of the host and its members. Empty in a run with one cluster.
    pub fn clusters(&self) -> &[String] {
        match self.lines.first() {
            Some(Line::Row(row)) => &row.clusters,
            _ => &[],
        }
    }

    /// The position of the first line that a finding points at.
    pub fn first_flag(&self) -> Option<usize> {
        let flagged = |line: &Line| matches!(line, Line::Row(Row { flag: Some(_), .. }));
        self.lines.iter().position(flagged)
    }
}

/// The timeline of each scene. It leaves out logs, unless a finding points at them.
pub fn scenes(events: &[Event]) -> Vec<Scene> {
    cut(events, false, fold)
}

/// The timeline of each scene, with its logs and its repetitions.
pub fn whole_scenes(events: &[Event]) -> Vec<Scene> {
    cut(events, true, |rows| match rows.len() > MOST_ROWS {
        true => fold(rows),
        false => with_set_up_in_short(rows, |run| run.into_iter().map(Line::Row).collect()),
    })
}

fn cut(events: &[Event], with_logs: bool, lines_of: fn(Vec<Row>) -> Vec<Line>) -> Vec<Scene> {
    let mut flags = HashMap::new();
    let mut glosses = HashMap::new();
    let mut lifts = HashMap::new();
    for (id, event) in events.iter().enumerate() {
        match &event.what {
            What::Finding(finding) => {
                for about in &finding.about {
                    flags.entry(*about).or_insert(&finding.code);
                }
            }
            What::Gloss { about, text } => glosses.extend([(*about, text)]),
            What::Lifted { fault, .. } => lifts.extend([(*fault, id)]),
            _ => {}
        }
    }

    let mut done = Vec::new();
    let (mut scene, mut rows) = (Scene::default(), Vec::new());
    let (mut words, mut fired) = (Rows::default(), HashSet::new());
    for (id, event) in events.iter().enumerate() {
        let row = words.next(events, id);
        match &event.what {
            What::Scene { title, .. } => {
                scene.lines = lines_of(schedules::narrow(std::mem::take(&mut rows), events));
                done.push(std::mem::take(&mut scene));
                scene.title = printable(title);
            }
            What::Fault { fault, .. } if fired.insert(*fault) => {
                scene.faults.push((id, lifts.get(fault).copied()));
            }
            What::Log { .. } if !with_logs && !flags.contains_key(&id) => continue,
            _ => {}
        }
        let Some(mut row) = row else { continue };
        if let Some(gloss) = glosses.get(&id) {
            row.text = format!("{}: {}", row.text, printable(gloss));
            // Writes that leave different things behind are different news.
            row.shape = row.shape.map(|shape| format!("{shape}: {}", printable(gloss)));
        }
        row.flag = flags.get(&id).map(|code| printable(code)).or(row.flag);
        rows.push(row);
    }
    scene.lines = lines_of(schedules::narrow(rows, events));
    done.push(scene);
    done.retain(|scene| !scene.lines.is_empty());
    done
}

fn with_set_up_in_short(rows: Vec<Row>, lines_of: fn(Vec<Row>) -> Vec<Line>) -> Vec<Line> {
    let (set_up, run): (Vec<Row>, Vec<Row>) = rows.into_iter().partition(Row::is_set_up);
    summarise_set_up(&set_up).into_iter().map(Line::Row).chain(lines_of(run)).collect()
}

fn fold(rows: Vec<Row>) -> Vec<Line> {
    with_set_up_in_short(rows, fold_repeats)
}

/// Between two landmarks, a shape that repeats keeps its first row and its last, because that is
/// where one thing ends and the next begins.
fn fold_repeats(run: Vec<Row>) -> Vec<Line> {
    let mut lines = Vec::new();
    let stays_with = |row: &Row, next: &Row| {
        let is_landmark = next.shape.is_none() || next.lane == Lane::Drill;
        !is_landmark || (row.shape.is_some() && row.shape == next.shape)
    };
    for stretch in run.chunk_by(stays_with) {
        let mut positions: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, row) in stretch.iter().enumerate() {
            positions.entry(fold_key(row)).or_default().push(position);
        }
        let repeated = positions.values().filter(|all| all.len() > REPEATS_SHOWN);
        let hidden: HashSet<usize> =
            repeated.flat_map(|all| all[1..all.len() - 1].to_vec()).collect();
        let marked: Vec<(bool, &Row)> =
            (0..).zip(stretch).map(|(i, row)| (hidden.contains(&i), row)).collect();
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

/// Rows that agree in this can share a fold.
fn fold_key(row: &Row) -> (&str, Option<&str>, Option<&str>) {
    (&row.who, row.shape.as_deref(), row.flag.as_deref())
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
        Line::Folded(Fold { who: row.who.clone(), text, flag: row.flag.clone() })
    };
    counts.into_iter().enumerate().map(fold).collect()
}

/// Makes one row of each long run of like writes before the probe starts: "creates 50 mirrors".
pub fn summarise_set_up(rows: &[Row]) -> Vec<Row> {
    let summarise =
        |alike: &[Row]| match alike[0].shape.as_deref().and_then(|shape| shape.split_once(' ')) {
            Some((does, plural)) if alike.len() > 2 => {
                vec![Row { text: format!("{does} {} {plural}", alike.len()), ..alike[0].clone() }]
            }
            _ => alike.to_vec(),
        };
    rows.chunk_by(|a, b| a.shape == b.shape).flat_map(summarise).collect()
}
