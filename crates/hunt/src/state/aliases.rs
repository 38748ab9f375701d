//! Replaces the names, UIDs, times and addresses that differ in every run of a controller with
//! fixed placeholders, wherever in an object they occur, so that two runs can be compared.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use explore::{ClusterState, NAMESPACE, TrackedObject, text};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

/// The placeholder for the random part of a name.
pub const RANDOM: &str = "*";
/// The length of the suffix that `generateName` adds. A shorter word is too common to be masked
/// outside the name that it is part of.
const SUFFIX_LENGTH: usize = 5;

/// A UID, a time, an address of a Pod or a Service, or the volume that admission adds to a Pod.
static RUN_SPECIFIC: LazyLock<Regex> = LazyLock::new(|| {
    let uid = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
    let time = "[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?(?:Z|[+-][0-9:]{4,5})?";
    let address = r"10\.(?:96|244)\.[0-9]+\.[0-9]+";
    Regex::new(&format!("({uid})|({time})|({address})|kube-api-access-[a-z0-9]{{5}}"))
        .expect("it is valid")
});

pub fn without_times(text: &str) -> String {
    let unless_a_time =
        |found: &Captures| found.get(2).map_or(found[0].to_owned(), |_| String::new());
    RUN_SPECIFIC.replace_all(text, unless_a_time).into_owned()
}

/// The parts of `text` that no mask of a namespace, a UID, a time or an address can alter.
pub fn unmasked_parts(text: &str) -> impl Iterator<Item = &str> {
    static RUN_NAMESPACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("lab-[0-9a-f]{8}").expect("it is valid"));
    RUN_SPECIFIC.split(text).flat_map(|part| RUN_NAMESPACE.split(part))
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KindAndName {
    pub kind: String,
    pub name: String,
}

/// What the reference runs, which have no injected fault, showed about the names that the
/// controller chooses.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct NamePatterns {
    /// The names that every reference run had.
    pub fixed: HashSet<KindAndName>,
    /// Names in which some words are [`RANDOM`].
    pub patterns: HashSet<KindAndName>,
}

/// The words of a name, each with the separator that follows it.
pub fn words(name: &str) -> impl Iterator<Item = (&str, &str)> {
    let ends = |c: char| !c.is_ascii_alphanumeric() && c != '*';
    name.split_inclusive(ends).map(move |piece| piece.split_at(piece.trim_end_matches(ends).len()))
}

/// Whether `name` has the words of `pattern`, in which a word may end in [`RANDOM`].
pub fn matches_pattern(name: &str, pattern: &str) -> bool {
    words(pattern).count() == words(name).count()
        && words(pattern).zip(words(name)).all(|((wanted, after_wanted), (word, after_word))| {
            let is_like =
                wanted.strip_suffix(RANDOM).map_or(word == wanted, |start| word.starts_with(start));
            after_wanted == after_word && is_like
        })
}

/// The placeholders for one run.
#[derive(Default)]
pub struct Aliases {
    namespace: String,
    /// The placeholders for the random words of names, and for shortened UIDs.
    words: HashMap<String, String>,
    uids: HashMap<String, String>,
    /// Each object's masked name, by its UID.
    names: HashMap<String, String>,
}

impl Aliases {
    pub fn of(state: &ClusterState, known: &NamePatterns) -> Self {
        let mut aliases = Self { namespace: state.namespace.clone(), ..Self::default() };
        let objects = state.all();
        let short_uids = objects.iter().filter_map(|tracked| tracked.uid.get(..8));
        aliases.words.extend(short_uids.map(|short| (short.to_owned(), "<uid>".to_owned())));
        for tracked in objects {
            let name = aliases.learn_name(tracked, known);
            let deleted = if tracked.removed.is_some() { "deleted " } else { "" };
            aliases.uids.insert(
                tracked.uid.clone(),
                format!("<uid of {deleted}{} {name}>", tracked.kind()),
            );
            aliases.names.insert(tracked.uid.clone(), name);
        }
        aliases
    }

    /// Returns the object's masked name, and from now on masks that name's random words everywhere.
    fn learn_name(&mut self, tracked: &TrackedObject, known: &NamePatterns) -> String {
        // The server shortens a long prefix. A StatefulSet's Pod has a prefix and no random suffix.
        let (name, prefix) = (&tracked.name, text(&tracked.object["metadata"]["generateName"]));
        let is_generated = !prefix.is_empty() && name.len() == prefix.len().min(58) + SUFFIX_LENGTH;
        if let Some((last, _)) = words(name).last()
            && is_generated
            && let Some(fixed_length) = last.len().checked_sub(SUFFIX_LENGTH)
        {
            self.words.insert(last.to_owned(), format!("{}{RANDOM}", &last[..fixed_length]));
        }
        let named = KindAndName { kind: tracked.kind().to_owned(), name: self.mask(name) };
        let patterns = known.patterns.iter();
        let patterns =
            patterns.filter(|it| it.kind == named.kind && matches_pattern(&named.name, &it.name));
        let Some(pattern) = patterns.max().filter(|_| !known.fixed.contains(&named)) else {
            return named.name;
        };
        for ((wanted, _), (word, _)) in words(&pattern.name).zip(words(&named.name)) {
            if wanted == RANDOM && word.len() >= SUFFIX_LENGTH {
                self.words.insert(word.to_owned(), RANDOM.to_owned());
            }
        }
        pattern.name.clone()
    }

    pub fn name_of(&self, tracked: &TrackedObject) -> &str {
        &self.names[&tracked.uid]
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
            RUN_SPECIFIC.replace_all(&text, alias)
        } else {
            text.as_str().into()
        };
        words(&text)
            .flat_map(|(word, separator)| [self.words.get(word).map_or(word, |it| it), separator])
            .collect()
    }
}
