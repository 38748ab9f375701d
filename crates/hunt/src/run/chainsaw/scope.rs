//! The bindings and the namespace that one operation of a Chainsaw test has in one run.

use anyhow::{Context, Result, bail};
use explore::text;
use lab::{NamespaceClient, Objects, ResourceType, name_of};
use serde_json::{Value, json};
use trace::text::clip;

use crate::{
    run::context::RunContext,
    scenario::{
        expression::{Bindings, ENVIRONMENT, template, tree},
        operation::{Binding, Output, Source, TestNamespace},
    },
};

#[derive(Clone)]
pub struct Scope<'a> {
    pub run: &'a RunContext<'a>,
    pub source: &'a Source,
    pub namespace: &'a str,
    pub bindings: Bindings,
}

impl<'a> Scope<'a> {
    /// Evaluates the bindings again for each operation, which is safe because no supported function
    /// depends on the time or on the cluster.
    pub fn of(run: &'a RunContext<'a>, source: &'a Source) -> Result<Self> {
        let namespace = match &source.namespace {
            TestNamespace::Fixed(name) => name,
            TestNamespace::Unnamed | TestNamespace::Alias(_) => run.lab.namespace(),
        };
        let bindings = Bindings::from([
            ("namespace".to_owned(), namespace.into()),
            ("values".to_owned(), source.values.clone()),
            (ENVIRONMENT.to_owned(), json!(run.variables())),
        ]);
        let mut scope = Self { run, source, namespace, bindings };
        source.inherited.iter().try_for_each(|it| scope.bind(it, &Value::Null))?;
        scope
            .bindings
            .extend(run.progress.outputs.borrow().get(&source.step).cloned().unwrap_or_default());
        source.own.iter().try_for_each(|it| scope.bind(it, &Value::Null))?;
        Ok(scope)
    }

    fn bind(&mut self, Binding { name, value }: &Binding, input: &Value) -> Result<()> {
        let value = template::render(value, input, &self.bindings);
        self.bindings.insert(name.clone(), value.with_context(|| format!("cannot bind ${name}"))?);
        Ok(())
    }

    pub fn with(&self, name: &str, value: impl Into<Value>) -> Self {
        let mut scope = self.clone();
        scope.bindings.insert(name.to_owned(), value.into());
        scope
    }

    /// The value of a template that must give a string.
    pub fn string(&self, template: &Value) -> Result<String> {
        match template::render(template, &Value::Null, &self.bindings)? {
            Value::String(text) => Ok(text),
            _ => bail!("its value is not a string"),
        }
    }

    /// Whether `input` matches an optional assertion tree.
    pub fn selects(&self, tree: &Option<Value>, input: &Value) -> Result<bool> {
        let Some(tree) = tree else { return Ok(true) };
        Ok(tree::mismatch(tree, input, &self.bindings, is_secret(input))?.is_none())
    }

    /// Fails unless `input` matches the `check` of an operation.
    pub fn ensure_matches(&self, check: &Value, input: &Value, is_secret: bool) -> Result<()> {
        let Some(difference) = tree::mismatch(check, input, &self.bindings, is_secret)? else {
            return Ok(());
        };
        let [wanted, found] = difference.values().map(|value| clip(value, 60));
        bail!("{} is {found}, but should be {wanted}", difference.path)
    }

    /// Binds `outputs` for the later operations of the step.
    pub fn publish(mut self, outputs: &[Output], input: &Value) -> Result<()> {
        for Output { binding, only_if } in outputs {
            if self.selects(only_if, input)? {
                self.bind(binding, input)?;
                let (name, mut all) = (&binding.name, self.run.progress.outputs.borrow_mut());
                let of_step = all.entry(self.source.step).or_default();
                of_step.insert(name.clone(), self.bindings[name].clone());
            }
        }
        Ok(())
    }

    /// The type of `object` and a client for its namespace. Writes that namespace into `object`, as
    /// Chainsaw does.
    pub fn locate(&self, object: &mut Value) -> Result<(ResourceType, NamespaceClient)> {
        self.source.namespace.replace_in(object, self.run.lab.namespace());
        let catalog = self.run.inputs.catalog;
        let resource = catalog.by_kind(text(&object["apiVersion"]), text(&object["kind"]))?;
        if resource.namespaced && text(&object["metadata"]["namespace"]).is_empty() {
            json_patch::merge(object, &json!({ "metadata": { "namespace": self.namespace } }));
        }
        Ok((resource, self.run.client(text(&object["metadata"]["namespace"]))))
    }
}

pub fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret"
}

pub fn kind_and_name(object: &Value) -> String {
    format!("{} {}", text(&object["kind"]), name_of(object)).trim_end().to_owned()
}

/// The object that has the name of `pattern`. With no name, all that have its labels.
pub async fn find(objects: &Objects<'_>, pattern: &Value) -> Result<Vec<Value>> {
    let mut found = match name_of(pattern) {
        "" => {
            // Chainsaw selects by the labels only if each is a string.
            let labels = pattern["metadata"]["labels"].as_object().into_iter().flatten();
            let terms: Option<Vec<_>> =
                labels.map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect();
            objects.list(&terms.unwrap_or_default().join(",")).await?
        }
        name => Vec::from_iter(objects.get(name).await?),
    };
    // The items of a built-in list have no `apiVersion` and no `kind`.
    let type_meta = json!({ "apiVersion": pattern["apiVersion"], "kind": pattern["kind"] });
    found.iter_mut().for_each(|object| json_patch::merge(object, &type_meta));
    Ok(found)
}
