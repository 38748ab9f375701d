//! Reads one entry of a Chainsaw step's `try` or `finally`.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use super::{
    fields::Fields,
    objects::{self, Located},
    options::Options,
};
use crate::scenario::{
    command::{Command, Timeout},
    operation::{Condition, Expect, Output, Process, Source, Task, Verb, Wait, Write},
};

const COLLECTORS: [&str; 4] = ["describe", "events", "get", "podLogs"];
const DEFAULT_APPLY_TIMEOUT: Duration = Duration::from_secs(5);

/// An operation on one object, or one that has no object.
pub struct Entry {
    pub source: Source,
    pub body: Body,
    /// The time that the test states for the operation.
    pub timeout: Option<Duration>,
}

pub enum Body {
    Task(Task),
    Condition(Condition),
}

/// `source` and `options` are those of the step.
pub fn read(mut entry: Fields, source: &Source, options: &Options) -> Vec<Entry> {
    // After a failure, `continueOnError` runs the rest of the step, but the test still fails.
    entry.ignore(&["description", "continueOnError"]);
    entry.compiler("compiler");
    if entry.names().len() != 1 {
        entry.error("it must have exactly one operation");
    }
    entry.refuse("proxy", "it sends a request to a Pod, and no container runs in a hunt");
    for collector in COLLECTORS {
        entry.skip(collector, "only gathers logs, so a hunt does not run it");
    }
    let mut entries = Vec::new();
    for name in entry.names() {
        let timeout = match &*name {
            "apply" | "create" | "patch" | "update" => "apply",
            "command" | "script" | "wait" | "sleep" => "exec",
            "assert" | "error" | "delete" => &name,
            _ => continue,
        };
        let Some(mut fields) = entry.map(&name) else { continue };
        fields.refuse_clusters();
        let timeout = fields.duration("timeout").or(options.timeouts.get(timeout).copied());
        let (location, own) = (fields.location.clone(), fields.bindings("bindings"));
        let mut options = options.clone();
        options.read_template(&mut fields);
        let source = Source { location, own, is_template: options.is_template, ..source.clone() };
        let mut reader = Reader { fields, source, options, timeout };
        entries.extend(match &*name {
            "apply" => reader.writes(Verb::Apply),
            "create" => reader.writes(Verb::Create),
            "update" => reader.writes(Verb::Update),
            "patch" => reader.patches(),
            "delete" => reader.deletes(),
            "assert" | "error" => reader.assertions(name == "assert"),
            "command" => vec![reader.command()],
            "script" => vec![reader.script()],
            "sleep" => vec![reader.sleep()],
            _ => vec![reader.wait()],
        });
    }
    entries
}

/// An `apply` of an object that the test does not list among its operations.
pub fn apply(object: Value, source: Source) -> Entry {
    let (preview, timeout) = (object.clone(), DEFAULT_APPLY_TIMEOUT);
    let (expect, outputs) = Default::default();
    let write = Write { verb: Verb::Apply, object, preview, expect, outputs, timeout };
    Entry { source, body: Body::Task(Task::Write(write)), timeout: None }
}

struct Reader<'a> {
    fields: Fields<'a>,
    source: Source,
    options: Options,
    timeout: Option<Duration>,
}

impl Reader<'_> {
    fn entry(&self, location: &str, body: Body) -> Entry {
        let source = Source { location: location.to_owned(), ..self.source.clone() };
        Entry { source, body, timeout: self.timeout }
    }

    fn patches(&mut self) -> Vec<Entry> {
        let subresource = self.fields.string("subresource");
        if !["", "status"].contains(&&*subresource) {
            self.fields.error("a `subresource` other than `status` is not supported");
        }
        self.writes(if subresource.is_empty() { Verb::Patch } else { Verb::PatchStatus })
    }

    fn deletes(&mut self) -> Vec<Entry> {
        self.options.read_propagation(&mut self.fields, "deletionPropagationPolicy");
        self.writes(Verb::Delete(self.options.propagation.clone()))
    }

    fn writes(&mut self, verb: Verb) -> Vec<Entry> {
        self.fields.refuse("dryRun", "it gives the controller nothing to do");
        let (objects, outputs) = match verb {
            Verb::Delete(_) => (objects::of_ref_or_file(&mut self.fields), Vec::new()),
            _ => (objects::of_resource_or_file(&mut self.fields), self.outputs()),
        };
        let expect = Vec::from_iter(self.fields.list("expect").into_iter().map(expect));
        let (reading, mut entries) = (self.fields.reading, Vec::new());
        for Located { location, mut object } in objects {
            let is_typed =
                ["apiVersion", "kind"].iter().all(|it| !explore::text(&object[it]).is_empty());
            if !is_typed || !object["metadata"].is_object() {
                reading.error(&location, "an object needs `apiVersion`, `kind` and `metadata`");
                continue;
            }
            if self.source.is_template {
                reading.check_template(&location, &object);
            }
            let verb = match (object["kind"] == "CustomResourceDefinition", &verb) {
                (false, _) => verb.clone(),
                // A hunt installs the definitions before any run, so this one exists.
                (true, Verb::Apply | Verb::Create) => Verb::Apply,
                (true, _) => {
                    let problem = "a hunt cannot change or delete a CustomResourceDefinition, \
                                   which all its runs share";
                    reading.error(&location, problem);
                    continue;
                }
            };
            if let Some(grace) = self.options.termination_grace.filter(|it| it.as_secs() > 0)
                && !matches!(verb, Verb::Delete(_))
            {
                set_termination_grace(&mut object, grace);
            }
            let timeout = self.timeout.unwrap_or(DEFAULT_APPLY_TIMEOUT);
            let (preview, expect, outputs) = (object.clone(), expect.clone(), outputs.clone());
            let write = Write { verb, object, preview, expect, outputs, timeout };
            entries.push(self.entry(&location, Body::Task(Task::Write(write))));
        }
        entries
    }

    fn assertions(&mut self, must_match: bool) -> Vec<Entry> {
        let trees = objects::of_resource_or_file(&mut self.fields);
        let entry = |Located { location, object: tree }| {
            self.fields.reading.check_tree(&location, &tree);
            self.entry(&location, Body::Condition(Condition::Object { tree, must_match }))
        };
        trees.into_iter().map(entry).collect()
    }

    fn command(&mut self) -> Entry {
        let mut words = vec![self.fields.required_string("entrypoint")];
        words.extend(self.strings("args"));
        self.process(Command { command: words.join(" "), words, ..Command::default() })
    }

    fn script(&mut self) -> Entry {
        let mut words = vec![self.fields.take("shell", "a string").unwrap_or("sh".to_owned())];
        let arguments = self.strings("shellArgs");
        words.extend(if arguments.is_empty() { vec!["-c".to_owned()] } else { arguments });
        let script = self.fields.required_string("content");
        self.process(Command { script, words, ..Command::default() })
    }

    fn process(&mut self, mut command: Command) -> Entry {
        let quiet = ["skipLogOutput", "skipCommandOutput"].map(|field| self.fields.flag(field));
        command.skip_log_output = quiet.contains(&Some(true));
        command.folder = self.fields.take("workDir", "a path");
        command.timeout = self.timeout.map_or(Timeout::Usual, Timeout::After);
        let env = self.fields.bindings("env");
        let mut given: BTreeMap<_, _> = self.fields.reading.env.clone();
        given.extend(env.iter().map(|it| (it.name.clone(), String::new())));
        if let Err(error) = command.validate_variables(&given) {
            self.fields.error(&error.to_string());
        }
        let (check, outputs) = (self.fields.tree("check"), self.outputs());
        let task = Task::Run(Process { command, env, check, outputs });
        self.entry(&self.source.location, Body::Task(task))
    }

    fn sleep(&mut self) -> Entry {
        let time = self.fields.duration("duration").unwrap_or_default();
        self.entry(&self.source.location, Body::Task(Task::Sleep(time)))
    }

    fn wait(&mut self) -> Entry {
        let fields = &mut self.fields;
        fields.ignore(&["format"]);
        let [api_version, kind] = ["apiVersion", "kind"].map(|it| fields.required_string(it));
        let [namespace, name, selector] =
            ["namespace", "name", "selector"].map(|it| fields.string(it));
        if !name.is_empty() && !selector.is_empty() {
            fields.error("give either `name` or `selector`");
        }
        let until = fields.map("for").and_then(until).unwrap_or_else(|| {
            fields.error("`for` needs `condition`, `jsonPath`, `creation` or `deletion`");
            Vec::new()
        });
        let strings = json!([api_version, kind, namespace, name, selector, until]);
        fields.reading.check_template(&fields.location, &strings);
        let words = ["kubectl", "wait"].map(String::from).to_vec();
        let command = Command { command: words.join(" "), words, ..Command::default() };
        let wait = Wait { command, api_version, kind, namespace, name, selector, until };
        self.entry(&self.source.location, Body::Condition(Condition::Wait(wait.into())))
    }

    fn outputs(&mut self) -> Vec<Output> {
        let output = |mut it: Fields| Output { only_if: it.tree("match"), binding: it.binding() };
        self.fields.list("outputs").into_iter().map(output).collect()
    }

    fn strings(&mut self, field: &str) -> Vec<String> {
        self.fields.take(field, "a list of strings").unwrap_or_default()
    }
}

fn expect(mut fields: Fields) -> Expect {
    let check = fields.tree("check").unwrap_or_else(|| {
        fields.error("it needs `check`");
        Value::Null
    });
    Expect { check, only_if: fields.tree("match") }
}

/// The parts of kubectl's `--for`.
fn until(mut fields: Fields) -> Option<Vec<String>> {
    let event = [("deletion", "delete"), ("creation", "create")]
        .into_iter()
        .find_map(|(field, word)| fields.map(field).map(|_| vec![word.to_owned()]));
    event.or_else(|| {
        let (word, subject, mut inner) = match fields.map("condition") {
            Some(inner) => ("condition", "name", inner),
            None => ("jsonpath", "path", fields.map("jsonPath")?),
        };
        let parts = [word.to_owned(), inner.required_string(subject)];
        Some(parts.into_iter().chain(inner.take("value", "a string")).collect())
    })
}

fn set_termination_grace(object: &mut Value, grace: Duration) {
    let pod = json!({ "spec": { "terminationGracePeriodSeconds": grace.as_secs() } });
    let with_template = |pod| json!({ "spec": { "template": pod } });
    let patch = match explore::text(&object["kind"]) {
        "Pod" => pod,
        "Deployment" | "StatefulSet" | "DaemonSet" | "Job" => with_template(pod),
        "CronJob" => json!({ "spec": { "jobTemplate": with_template(pod) } }),
        _ => return,
    };
    json_patch::merge(object, &patch);
}
