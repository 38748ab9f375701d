//! Puts a fixed word in the place of each name, UID and time that is a run's own, wherever it occurs.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use regex::{Captures, Regex};

use super::world::{Life, World};
use crate::plan::NAMESPACE;

/// What stands for the random part of a name.
pub const RANDOM: &str = "*";
/// The length of the ending that `generateName` gives. A shorter word is too common to be masked
/// outside the name that it is part of.
const ENDING: usize = 5;

/// A UID, a time, an address of a Pod or a Service, or the volume that admission adds to a Pod.
static PECULIAR: LazyLock<Regex> = LazyLock::new(|| {
    let uid = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
    let time = "[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?(?:Z|[+-][0-9:]{4,5})?";
    let address = r"10\.(?:96|244)\.[0-9]+\.[0-9]+";
    Regex::new(&format!("({uid})|({time})|({address})|kube-api-access-[a-z0-9]{{5}}"))
        .expect("it is valid")
});

/// The parts of `text` that no mask of a namespace, a UID, a time or an address can alter.
pub fn unmasked_parts(text: &str) -> impl Iterator<Item = &str> {
    static RUN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("lab-[0-9a-f]{8}").expect("it is valid"));
    PECULIAR.split(text).flat_map(|part| RUN.split(part))
}

/// The shapes of the names that a program draws for itself, as the references showed them.
#[derive(Default)]
pub struct Names {
    /// A kind and a name that every reference had.
    pub steady: HashSet<(String, String)>,
    /// A kind, and a name in which some words are [`RANDOM`].
    pub shapes: HashSet<(String, String)>,
}

/// The words of a name, each with the mark that follows it.
pub fn words(name: &str) -> impl Iterator<Item = (&str, &str)> {
    let ends = |c: char| !c.is_ascii_alphanumeric() && c != '*';
    name.split_inclusive(ends).map(move |piece| piece.split_at(piece.trim_end_matches(ends).len()))
}

#[derive(Default)]
pub struct Aliases {
    namespace: String,
    words: HashMap<String, String>,
    uids: HashMap<String, String>,
    /// By UID.
    names: HashMap<String, String>,
}

impl Aliases {
    pub fn of(world: &World, drawn: &Names) -> Self {
        let mut all = Self { namespace: world.namespace.clone(), ..Self::default() };
        let lives = world.lives();
        let short_uids = lives.iter().filter_map(|life| life.text("uid").get(..8));
        all.words.extend(short_uids.map(|short| (short.to_owned(), "<uid>".to_owned())));
        for life in lives {
            let name = all.learn_the_name_of(life, drawn);
            let state = if life.gone.is_some() { "deleted " } else { "" };
            let uid = life.text("uid").to_owned();
            all.uids.insert(uid.clone(), format!("<uid of {state}{} {name}>", life.kind()));
            all.names.insert(uid, name);
        }
        all
    }

    fn learn_the_name_of(&mut self, life: &Life, drawn: &Names) -> String {
        // The server cuts a long prefix short. A StatefulSet's Pod has a prefix and no such ending.
        let (name, prefix) = (life.name(), life.text("generateName"));
        let is_generated = !prefix.is_empty() && name.len() == prefix.len().min(58) + ENDING;
        if let Some((last, _)) =
            words(name).last().filter(|it| is_generated && it.0.len() >= ENDING)
        {
            self.words.insert(last.to_owned(), format!("{}{RANDOM}", &last[..last.len() - ENDING]));
        }
        let named = (life.kind().to_owned(), self.mask(name));
        let fits = |shape: &str| {
            let fits =
                |(a, b): ((&str, &str), (&str, &str))| a.1 == b.1 && [b.0, RANDOM].contains(&a.0);
            words(shape).count() == words(&named.1).count()
                && words(shape).zip(words(&named.1)).all(fits)
        };
        let shapes = drawn.shapes.iter().filter(|(kind, shape)| *kind == named.0 && fits(shape));
        let Some((_, shape)) = shapes.max().filter(|_| !drawn.steady.contains(&named)) else {
            return named.1;
        };
        for ((mask, _), (word, _)) in words(shape).zip(words(&named.1)) {
            if mask == RANDOM && word.len() >= ENDING {
                self.words.insert(word.to_owned(), RANDOM.to_owned());
            }
        }
        shape.clone()
    }

    pub fn name_of(&self, life: &Life) -> &str {
        &self.names[life.text("uid")]
    }

    pub fn mask(&self, text: &str) -> String {
        let alias = |found: &Captures| match (found.get(1), found.get(2)) {
            (Some(uid), _) => self.uids.get(uid.as_str()).map_or("<uid>", |it| it).to_owned(),
            (_, Some(_)) => "<time>".to_owned(),
            _ if found.get(3).is_some() => "<address>".to_owned(),
            _ => format!("kube-api-access-{RANDOM}"),
        };
        let text = text.replace(&self.namespace, NAMESPACE);
        let text = if text.contains(['-', '.']) {
            PECULIAR.replace_all(&text, alias)
        } else {
            text.as_str().into()
        };
        words(&text)
            .flat_map(|(word, mark)| [self.words.get(word).map_or(word, |it| it), mark])
            .collect()
    }
}
