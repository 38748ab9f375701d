//! Reads the maps of a Chainsaw test field by field, so that each problem is reported by the
//! field's position and never by its value, which may be a secret.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use k8s_openapi::jiff::SignedDuration;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::scenario::{
    documents,
    expression::{Needs, template, tree},
    operation::Binding,
    variables,
};

const API_GROUP: &str = "chainsaw.kyverno.io/";
/// The bindings that Chainsaw makes and a hunt does not.
const MISSING_BINDINGS: [&str; 5] = ["client", "config", "test", "step", "operation"];

/// What is shared by all parts of the reading of one test.
pub struct Reading<'a> {
    pub folder: &'a Path,
    /// The `[env]` table of `hunt.toml`.
    pub env: &'a BTreeMap<String, String>,
    /// Reasons to refuse the test.
    pub errors: RefCell<Vec<String>>,
    /// The positions of what is skipped, by the note that says why.
    pub skipped: RefCell<BTreeMap<&'static str, Vec<String>>>,
    /// The files that have been read.
    pub files: RefCell<BTreeSet<PathBuf>>,
    /// The names of the bindings that the test has made so far, and of those that it has used.
    pub defined: RefCell<BTreeSet<String>>,
    pub used: RefCell<BTreeSet<String>>,
}

impl<'a> Reading<'a> {
    pub fn new(folder: &'a Path, env: &'a BTreeMap<String, String>) -> Self {
        let (errors, skipped, files, defined, used) = Default::default();
        Self { folder, env, errors, skipped, files, defined, used }
    }

    pub fn error(&self, location: &str, text: &str) {
        let (error, mut errors) = (format!("{location}: {text}"), self.errors.borrow_mut());
        // A step template is read once for each step that uses it.
        if !errors.contains(&error) {
            errors.push(error);
        }
    }

    /// The documents in `file` that are not empty. `None` if it cannot be read.
    pub fn documents(&self, file: &Path, name: &str) -> Option<Vec<Value>> {
        self.files.borrow_mut().insert(file.to_owned());
        let read = documents::read_documents(file);
        let documents = read.inspect_err(|error| self.error(name, &format!("{error:#}"))).ok()?;
        Some(documents.into_iter().filter(|it| !it.is_null()).collect())
    }

    /// The `spec` of the one document in `file`, which must be of this Chainsaw `kind`.
    pub fn spec(&'a self, file: &Path, name: &str, kind: &str) -> Option<Fields<'a>> {
        let problem = match &mut self.documents(file, name)?[..] {
            [only]
                if only["kind"] == kind
                    && explore::text(&only["apiVersion"]).starts_with(API_GROUP) =>
            {
                if let Value::Object(map) = only["spec"].take() {
                    return Some(Fields { map, location: format!("{name}: spec"), reading: self });
                }
                "its `spec` must be a map".to_owned()
            }
            [] | [_] => format!("it must have a {kind} of {API_GROUP}v1alpha1"),
            _ => format!("several documents are not supported: give each {kind} its own file"),
        };
        self.error(name, &problem);
        None
    }

    /// Refuses the expressions in a template that a run could not evaluate.
    pub fn check_template(&self, location: &str, value: &Value) {
        self.check(location, |needs| template::add_needs(value, needs));
    }

    /// The same for an assertion tree.
    pub fn check_tree(&self, location: &str, value: &Value) {
        self.check(location, |needs| tree::add_needs(value, needs));
    }

    fn check(&self, location: &str, add_needs: impl FnOnce(&mut Needs)) {
        let mut needs = Needs::default();
        add_needs(&mut needs);
        needs.problems.iter().for_each(|problem| self.error(location, problem));
        for name in needs.bindings.difference(&needs.defined) {
            if MISSING_BINDINGS.contains(&&**name) && !self.defined.borrow().contains(name) {
                self.error(location, &format!("the binding `${name}` is not supported"));
            }
            self.used.borrow_mut().insert(name.clone());
        }
        for name in &needs.variables {
            if ["HOME", "KUBECONFIG", "PATH"].contains(&&**name) && !self.env.contains_key(name) {
                self.error(location, &format!("`env()` cannot read ${name}: use it in a script"));
            } else if let Err(error) = variables::ensure_passed(name, self.env) {
                self.error(location, &error.to_string());
            }
        }
    }
}

/// The fields of one map that have not been read yet. Any that remain are refused on drop.
pub struct Fields<'a> {
    map: Map<String, Value>,
    /// The file, and the map's path within the document.
    pub location: String,
    pub reading: &'a Reading<'a>,
}

impl<'a> Fields<'a> {
    /// Removes and parses `field`. `None` if it is absent, null or wrong.
    pub fn take<T: DeserializeOwned>(&mut self, field: &str, expected: &str) -> Option<T> {
        let read = serde_json::from_value::<Option<T>>(self.map.remove(field)?);
        read.inspect_err(|_| self.error(&format!("`{field}` must be {expected}"))).ok()?
    }

    /// Empty if the field is absent.
    pub fn string(&mut self, field: &str) -> String {
        self.take(field, "a string").unwrap_or_default()
    }

    pub fn required_string(&mut self, field: &str) -> String {
        if self.map.get(field).is_none_or(|it| it.is_null() || it == "") {
            self.error(&format!("it needs `{field}`"));
        }
        self.string(field)
    }

    pub fn flag(&mut self, field: &str) -> Option<bool> {
        self.take(field, "true or false")
    }

    pub fn duration(&mut self, field: &str) -> Option<Duration> {
        const EXPECTED: &str = "a time, such as 30s or 2m";
        let text: String = self.take(field, EXPECTED)?;
        let time = text.parse::<SignedDuration>().ok().and_then(|it| it.try_into().ok());
        let time = time.or((text == "0").then_some(Duration::ZERO));
        let time = time.filter(|it: &Duration| it.as_secs() < u32::MAX.into());
        if time.is_none() {
            self.error(&format!("`{field}` must be {EXPECTED}"));
        }
        time
    }

    pub fn tree(&mut self, field: &str) -> Option<Value> {
        let tree = self.take(field, "an assertion")?;
        self.reading.check_tree(&format!("{}.{field}", self.location), &tree);
        Some(tree)
    }

    pub fn map(&mut self, field: &str) -> Option<Self> {
        let map = self.take(field, "a map")?;
        Some(Self { map, location: format!("{}.{field}", self.location), reading: self.reading })
    }

    pub fn is_map(&self, field: &str) -> bool {
        self.map.get(field).is_some_and(Value::is_object)
    }

    pub fn list(&mut self, field: &str) -> Vec<Self> {
        let maps: Vec<_> = self.take(field, "a list of maps").unwrap_or_default();
        let location = |index| format!("{}.{field}[{index}]", self.location);
        let fields = |(index, map)| Self { map, location: location(index), reading: self.reading };
        maps.into_iter().enumerate().map(fields).collect()
    }

    pub fn bindings(&mut self, field: &str) -> Vec<Binding> {
        self.list(field).iter_mut().map(Self::binding).collect()
    }

    pub fn binding(&mut self) -> Binding {
        self.compiler("compiler");
        let name = self.required_string("name");
        if !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
            self.error("`name` must be letters, digits and underscores, and not an expression");
        }
        let value = self.map.remove("value").unwrap_or_default();
        self.reading.check_template(&self.location, &value);
        self.reading.defined.borrow_mut().insert(name.clone());
        Binding { name, value }
    }

    pub fn compiler(&mut self, field: &str) {
        if !["", "jp"].contains(&&*self.string(field)) {
            self.error(&format!("`{field}` must be `jp`: CEL is not supported"));
        }
    }

    pub fn refuse_clusters(&mut self) {
        self.refuse("cluster", "a hunt has one cluster");
        self.refuse("clusters", "a hunt has one cluster");
    }

    pub fn refuse(&mut self, field: &str, reason: &str) {
        if self.remove_if_set(field) {
            self.error(&format!("`{field}` is not supported: {reason}"));
        }
    }

    /// Skips `field`, with a note if it is set.
    pub fn skip(&mut self, field: &str, note: &'static str) {
        if self.remove_if_set(field) {
            let location = format!("{}.{field}", self.location);
            self.reading.skipped.borrow_mut().entry(note).or_default().push(location);
        }
    }

    /// Skips fields that cannot change the result of a test.
    pub fn ignore(&mut self, fields: &[&str]) {
        self.map.retain(|field, _| !fields.contains(&field.as_str()));
    }

    pub fn names(&self) -> Vec<String> {
        self.map.iter().filter(|(_, value)| !value.is_null()).map(|it| it.0.clone()).collect()
    }

    pub fn error(&self, text: &str) {
        self.reading.error(&self.location, text);
    }

    fn remove_if_set(&mut self, field: &str) -> bool {
        let value = self.map.remove(field).unwrap_or_default();
        ![Value::Null, false.into(), "".into(), Value::Array(Vec::new())].contains(&value)
    }
}

impl Drop for Fields<'_> {
    fn drop(&mut self) {
        for field in self.names() {
            self.error(&format!("`{field}` is not a field that a hunt knows here"));
        }
    }
}
