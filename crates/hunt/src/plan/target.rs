//! The requests that a plan acts on.

use std::fmt;

use proxy::Filter;
use serde::{Deserialize, Serialize};
use trace::{Request, Verb, history::Effect, text::singular};

/// Stands for the run's namespace, which is another in each run.
pub const NAMESPACE: &str = "$NAMESPACE";

/// Some of the program's requests within a step. Each part that is given narrows them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub verb: Option<Verb>,
    /// As in `pods` or `jobs.batch/status`.
    pub resource: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub selector: Option<String>,
    pub effect: Option<Effect>,
    /// Which of them, counted from 1 at the start of the step.
    pub nth: Option<usize>,
}

impl Target {
    pub fn resource_of(Request { resource, group, subresource, .. }: &Request) -> String {
        let part = |mark, text: &str| {
            if text.is_empty() { String::new() } else { format!("{mark}{text}") }
        };
        format!("{resource}{}{}", part('.', group), part('/', subresource))
    }

    /// A plan saved by 0.1.0 gives an eviction or a binding the effect of a create.
    pub(super) fn migrate_effect(&mut self) {
        self.effect = self.effect.map(|effect| match &*self.resource {
            "pods/eviction" => Effect::Deleted,
            "pods/binding" | "bindings" => Effect::Changed,
            _ => effect,
        });
    }

    /// The group, the plural and the subresource.
    pub fn parts(&self) -> (&str, &str, &str) {
        let (whole, part) = self.resource.split_once('/').unwrap_or((&self.resource, ""));
        let (plural, group) = whole.split_once('.').unwrap_or((whole, ""));
        (group, plural, part)
    }

    /// All of them, whatever `nth` and `effect` say, in a run that has this namespace.
    pub fn filter(&self, run: &str) -> Filter {
        let (group, plural, part) = self.parts();
        let mut filter = Filter::resource(group, plural).subresource(part);
        type Narrow = fn(Filter, &str) -> Filter;
        let parts: [(_, Narrow); 3] = [
            (&self.namespace, Filter::within),
            (&self.name, Filter::named),
            (&self.selector, Filter::selecting),
        ];
        for (text, narrow) in parts {
            if let Some(text) = text {
                filter = narrow(filter, &text.replace(NAMESPACE, run));
            }
        }
        match self.verb {
            Some(verb) if verb.writes() => filter.verb(verb).writes(),
            Some(verb) => filter.verb(verb),
            None => filter,
        }
    }

    fn deed(&self) -> Option<String> {
        let by_its_effect = self.effect.map(|effect| match effect {
            Effect::Created => "create",
            Effect::Changed => "change",
            Effect::Nothing => "idle write",
            Effect::Deleted => "delete",
        });
        by_its_effect.map(String::from).or(self.verb.map(|verb| verb.to_string()))
    }

    pub(super) fn words(&self) -> Vec<String> {
        let (_, plural, part) = self.parts();
        let verb = self.deed();
        let place = self.namespace.clone().filter(|it| it != NAMESPACE);
        let parts = [verb, Some(plural.into()), Some(part.into()), self.name.clone(), place];
        parts.into_iter().flatten().chain(self.nth.map(|nth| nth.to_string())).collect()
    }
}

/// As in `2nd UPDATE of job once/status`, or with no verb `configmaps in public`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(nth) = self.nth {
            let endings = ["th", "st", "nd", "rd"];
            let ending = endings.get(nth % 10).filter(|_| nth % 100 / 10 != 1);
            write!(f, "{nth}{} ", ending.unwrap_or(&"th"))?;
        }
        if let Some(deed) = self.deed() {
            write!(f, "{deed} of ")?;
        }
        let (_, plural, part) = self.parts();
        match &self.name {
            Some(name) => write!(f, "{} {name}", singular(plural))?,
            None => f.write_str(plural)?,
        }
        let place = self.namespace.as_deref().filter(|it| *it != NAMESPACE);
        for (before, text) in
            [("/", Some(part)), (" in ", place), (" with ", self.selector.as_deref())]
        {
            if let Some(text) = text.filter(|it| !it.is_empty()) {
                write!(f, "{before}{text}")?;
            }
        }
        Ok(())
    }
}
