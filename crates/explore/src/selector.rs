//! Selects the controller's requests that an injected fault acts on, in terms that hold from one
//! run to the next. Selectors are part of a plan, a saved list of faults: see `docs/formats.md`.

use std::fmt;

use proxy::Filter;
use serde::{Deserialize, Serialize};
use trace::{Request, Verb, history::Effect, text::singular};

/// A placeholder for the run's namespace, which differs in each run.
pub const NAMESPACE: &str = "$NAMESPACE";
/// A placeholder for the random name prefix of a run's objects, where runs share one controller.
pub(crate) const KEY: &str = "$KEY";

/// Selects requests for one resource. Each field that is set narrows the selection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequestSelector {
    pub verb: Option<Verb>,
    /// `plural[.group][/subresource]`, as in `pods` or `jobs.batch/status`.
    pub resource: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// The request's label selector.
    pub selector: Option<String>,
    /// Only writes that turn out to create, change or delete an object.
    pub effect: Option<Effect>,
    /// Only this occurrence, counted from 1 at the start of the test's step.
    pub nth: Option<usize>,
    /// In a test with several clusters, the name of the cluster that the request goes to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
}

impl RequestSelector {
    /// The value of the `resource` field for `request`.
    pub fn resource_of(Request { resource, group, subresource, .. }: &Request) -> String {
        let after = |separator, text: &str| match text {
            "" => String::new(),
            _ => format!("{separator}{text}"),
        };
        format!("{resource}{}{}", after('.', group), after('/', subresource))
    }

    fn without_subresource(&self) -> &str {
        self.resource.split_once('/').map_or(&self.resource, |(resource, _)| resource)
    }

    pub fn plural(&self) -> &str {
        let resource = self.without_subresource();
        resource.split_once('.').map_or(resource, |(plural, _)| plural)
    }

    pub fn group(&self) -> &str {
        self.without_subresource().split_once('.').map_or("", |(_, group)| group)
    }

    pub fn subresource(&self) -> &str {
        self.resource.split_once('/').map_or("", |(_, subresource)| subresource)
    }

    /// Every request for the same resource, whatever its verb, namespace or name.
    pub(crate) fn whole_resource(&self) -> Self {
        let (resource, cluster) = (self.without_subresource().to_owned(), self.cluster.clone());
        Self { resource, cluster, ..Self::default() }
    }

    /// The same selection, with every occurrence.
    pub(crate) fn every(&self) -> Self {
        Self { nth: None, ..self.clone() }
    }

    /// Whether this selects the lists and watches that fill a cache, which belong to no one object.
    pub(crate) fn is_of_a_cache(&self) -> bool {
        matches!(self.verb, None | Some(Verb::Watch)) && self.effect.is_none()
    }

    /// The selected requests in a run that has this namespace. `nth` and `effect` are left out,
    /// because the proxy applies those when it injects a fault.
    pub fn filter(&self, run_namespace: &str) -> Filter {
        let mut filter =
            Filter::resource(self.group(), self.plural()).subresource(self.subresource());
        type Narrow = fn(Filter, &str) -> Filter;
        let fields: [(_, Narrow); 4] = [
            (&self.namespace, Filter::within),
            (&self.name, Filter::named),
            (&self.selector, Filter::selecting),
            (&self.cluster, Filter::on),
        ];
        for (text, narrow) in fields {
            if let Some(text) = text {
                filter = narrow(filter, &text.replace(NAMESPACE, run_namespace));
            }
        }
        match self.verb {
            Some(verb) if verb.writes() => filter.verb(verb).writes(),
            Some(verb) => filter.verb(verb),
            None => filter,
        }
    }

    /// The effect if there is one, and otherwise the verb.
    fn operation(&self) -> Option<String> {
        let effect = self.effect.map(|effect| match effect {
            Effect::Created => "create",
            Effect::Changed => "change",
            Effect::Nothing => "idle write",
            Effect::Deleted => "delete",
        });
        effect.map(String::from).or(self.verb.map(|verb| verb.to_string()))
    }

    fn other_namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|namespace| *namespace != NAMESPACE)
    }

    /// What this selector adds to the name of a plan's file.
    pub(crate) fn file_name_parts(&self) -> Vec<String> {
        let place = [self.plural(), self.subresource()].into_iter().chain(self.name.as_deref());
        let place = place.chain(self.other_namespace()).map(String::from);
        self.operation().into_iter().chain(place).chain(self.nth.map(|it| it.to_string())).collect()
    }
}

/// As in `2nd UPDATE of job once/status`, or with no verb `configmaps in public`.
impl fmt::Display for RequestSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(nth) = self.nth {
            let suffixes = ["th", "st", "nd", "rd"];
            let suffix = suffixes.get(nth % 10).filter(|_| nth % 100 / 10 != 1);
            write!(f, "{nth}{} ", suffix.unwrap_or(&"th"))?;
        }
        if let Some(operation) = self.operation() {
            write!(f, "{operation} of ")?;
        }
        match &self.name {
            Some(name) => write!(f, "{} {name}", singular(self.plural()))?,
            None => f.write_str(self.plural())?,
        }
        for (before, text) in [
            ("/", Some(self.subresource())),
            (" in ", self.other_namespace()),
            (" in ", self.cluster.as_deref()),
            (" with ", self.selector.as_deref()),
        ] {
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                write!(f, "{before}{text}")?;
            }
        }
        Ok(())
    }
}
