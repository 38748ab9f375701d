//! The masks: those that every hunt needs, the user's, and those that the references teach.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{
    aliases::{Aliases, Names, RANDOM, words},
    fields::{self, Ignored, is_within},
    picture::{Key, Picture},
    world::World,
};

#[derive(Default)]
pub struct Lens {
    pub ignored: Ignored,
    names: Names,
    /// A kind, and a path that differed between references.
    varying: BTreeSet<(String, String)>,
    /// The number of these differed between references.
    unsteady: BTreeSet<Key>,
}

impl Lens {
    pub fn new(ignored: Ignored) -> Self {
        Self { ignored, ..Self::default() }
    }

    /// Adds masks until the references agree. Each is the world at the end of each phase.
    pub fn learn(mut self, references: &[Vec<&World>]) -> Self {
        self.names = names_in(references.iter().filter_map(|it| it.last().copied()));
        for phase in 0..references[0].len() {
            let pictures = Vec::from_iter(references.iter().map(|it| self.view(it[phase])));
            let keys = BTreeSet::from_iter(pictures.iter().flat_map(|it| pictures[0].unlike(it)));
            for key in keys {
                if pictures.iter().any(|it| it.of(key).len() != pictures[0].of(key).len()) {
                    self.unsteady.insert(key.clone());
                    continue;
                }
                let paths = varying_paths(&pictures, key).into_iter();
                self.varying.extend(paths.map(|path| (key.kind.clone(), path)));
            }
        }
        self
    }

    /// What the references disagreed on, in words.
    pub fn blind_spots(&self) -> Vec<String> {
        let is_outermost = |(kind, path): &&(String, String)| {
            !self.varying.iter().any(|it| it.0 == *kind && it.1 != *path && is_within(path, &it.1))
        };
        let paths =
            self.varying.iter().filter(is_outermost).map(|(kind, path)| format!("{kind} {path}"));
        self.unsteady.iter().map(|key| format!("all of {key}")).chain(paths).collect()
    }

    pub fn view(&self, world: &World) -> Picture {
        let (aliases, mut picture) = (Aliases::of(world, &self.names), Picture::default());
        for life in world.lives() {
            let kind = life.kind();
            let is_nameless = self.ignored.has(kind, "metadata.name");
            let key = Key {
                kind: kind.to_owned(),
                namespace: aliases.mask(life.text("namespace")),
                name: if is_nameless { RANDOM } else { aliases.name_of(life) }.to_owned(),
            };
            if self.ignored.has(kind, "") || self.unsteady.contains(&key) {
                continue;
            }
            if !world.was_born_an_orphan(life) {
                let tally = picture.tallies.entry(key.clone()).or_default();
                tally.made.push(life.born);
                tally.deleted.extend(life.doomed);
                tally.deleted.sort();
            }
            if life.gone.is_none() {
                let mut fields = fields::of(&life.object, &|text| aliases.mask(text));
                let varies =
                    |path| self.varying.iter().any(|it| it.0 == kind && is_within(path, &it.1));
                let masked =
                    fields.keys().filter(|path| varies(path) || self.ignored.has(kind, path));
                let masked: HashSet<String> = masked.cloned().collect();
                fields.retain(|path, _| !masked.contains(path));
                picture.objects.entry(key).or_default().push(fields);
            }
        }
        picture.objects.values_mut().for_each(|objects| objects.sort());
        picture
    }
}

/// A word of a name is random if some reference has it in no name.
fn names_in<'a>(worlds: impl Iterator<Item = &'a World>) -> Names {
    let named = |world: &World| {
        let aliases = Aliases::of(world, &Names::default());
        let lives = world.lives().into_iter();
        lives.map(|it| (it.kind().to_owned(), aliases.name_of(it).to_owned())).collect()
    };
    let runs: Vec<HashSet<(String, String)>> = worlds.map(named).collect();
    let vocabularies: Vec<HashSet<&str>> = runs
        .iter()
        .map(|run| run.iter().flat_map(|it| words(&it.1)).map(|it| it.0).collect())
        .collect();
    let mut names = Names::default();
    for named @ (kind, name) in runs.iter().flatten() {
        if runs.iter().all(|run| run.contains(named)) {
            names.steady.insert(named.clone());
            continue;
        }
        let is_common = |word| vocabularies.iter().all(|it| it.contains(word));
        let shape = words(name)
            .flat_map(|(word, mark)| [if is_common(word) { word } else { RANDOM }, mark]);
        names.shapes.insert((kind.clone(), shape.collect()));
    }
    names
}

fn varying_paths(pictures: &[Picture], key: &Key) -> BTreeSet<String> {
    let values_by_path = |picture| {
        let mut values = BTreeMap::<&str, Vec<&str>>::new();
        for (path, value) in Picture::of(picture, key).iter().flatten() {
            values.entry(path).or_default().push(value);
        }
        values.values_mut().for_each(|it| it.sort());
        values
    };
    let runs = Vec::from_iter(pictures.iter().map(values_by_path));
    let paths = runs.iter().flat_map(BTreeMap::keys).copied();
    let varying = paths.filter(|path| runs.iter().any(|run| run.get(path) != runs[0].get(path)));
    // A key that is new in each reference will be new in the next run too, so its parent goes.
    let is_one_off = |path: &str| runs.iter().filter(|run| run.contains_key(path)).count() == 1;
    let is_fickle = |parent: &&str| {
        runs.iter().all(|run| run.keys().any(|it| is_within(it, parent) && is_one_off(it)))
    };
    let widen = |path: &str| {
        let mut parents = path.rmatch_indices(['.', '[']).map(|(end, _)| &path[..end]);
        parents.find(is_fickle).filter(|_| is_one_off(path)).unwrap_or(path).to_owned()
    };
    varying.map(widen).collect()
}
