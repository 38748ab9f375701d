//! Runs the tests in `tests/hunt/chainsaw` with the real Chainsaw and as a hunt's reference run, on
//! one cluster. Both must give the expected verdict, and a test that passes must leave the same
//! objects. `make test-chainsaw` installs Chainsaw and runs this.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use cluster::Backend;
use explore::text;
use host::{
    files::{entries, file_name, read, write},
    tools::Tools,
};
use lab::{NamespaceClient, Program, ResourceType, name_of};
use serde_json::{Value, json};

use crate::{
    catalog::Catalog,
    clusters::{ClusterConfig, HuntCluster},
    oracle::Baseline,
    run::{self, Mode, RunInputs},
    scenario::{Network, Scenario},
    secrets::Secrets,
    state::is_infrastructure,
};

/// The resources that the tests write, by group and plural.
const COMPARED: [(&str, &str); 5] = [
    ("", "configmaps"),
    ("", "secrets"),
    ("apps", "deployments"),
    ("batch", "jobs"),
    ("lab.example", "parcels"),
];
/// A test that names a namespace names one that begins with this, and so does Chainsaw.
const NAMESPACE_PREFIX: &str = "chainsaw-";
/// No test may print it.
const SECRET: &str = "hunter2";

struct Case {
    folder: PathBuf,
    /// Part of the hunt's message, if the test must fail.
    failure: Option<String>,
}

struct TestResult {
    failure: Option<String>,
    /// By name.
    objects: BTreeMap<String, Value>,
}

struct Bench {
    cluster: HuntCluster,
    catalog: Catalog,
    resources: Vec<ResourceType>,
    tools: Tools,
    kubectl: PathBuf,
}

#[tokio::test]
#[ignore = "needs Chainsaw: make test-chainsaw"]
async fn a_hunt_agrees_with_chainsaw() -> Result<()> {
    let tests = Path::new("../../tests/hunt/chainsaw").canonicalize()?;
    let (tools, scratch) = (Tools::from_env()?, tempfile::tempdir()?);
    let mut cases = cases(&tests, scratch.path())?;
    let wanted = env::var("CASES").unwrap_or_default();
    cases.retain(|it| {
        wanted.is_empty() || wanted.split(' ').any(|name| file_name(&it.folder) == name)
    });
    ensure!(!cases.is_empty(), "there is no such test");

    let config = ClusterConfig {
        tools: &tools,
        backend: Backend::Embedded,
        definitions: Scenario::open(&tests.join("writes"), &tools).await?.deployment.definitions,
        controllers: vec!["deployment".into(), "replicaset".into()],
        webhooks: &[],
    };
    let (cluster, catalog) = HuntCluster::start(&config).await?;
    let resources =
        COMPARED.map(|(group, plural)| catalog.by_plural(group, plural).unwrap()).to_vec();
    let bench = Bench { cluster, catalog, resources, kubectl: tools.kubectl().await?, tools };
    let mut failed = Vec::new();
    for case in &cases {
        let name = file_name(&case.folder);
        match bench.compare(case).await {
            Ok(0) => println!("{name}: the same verdict"),
            Ok(count) => println!("{name}: the same verdict, and the same {count} objects"),
            Err(error) => {
                println!("{name}: FAILED: {error:#}");
                failed.push(name);
            }
        }
    }
    ensure!(failed.is_empty(), "of {} tests, these failed: {}", cases.len(), failed.join(", "));
    Ok(())
}

/// Each folder with a test must pass. Each document of `failing.yaml` gets a folder in `scratch`.
fn cases(tests: &Path, scratch: &Path) -> Result<Vec<Case>> {
    let folders = entries(tests)?.into_iter().filter(|it| it.is_dir());
    let mut cases = Vec::from_iter(folders.map(|folder| Case { folder, failure: None }));
    write(&scratch.join(".chainsaw.yaml"), &read(&tests.join(".chainsaw.yaml"))?)?;
    for document in read(&tests.join("failing.yaml"))?.split("\n---\n").skip(1) {
        let test: Value = serde_saphyr::from_str(document)?;
        let folder = scratch.join(name_of(&test));
        write(&folder.join("chainsaw-test.yaml"), document)?;
        let failure = test["spec"]["description"].as_str().context("a test has no description")?;
        cases.push(Case { folder, failure: Some(failure.to_owned()) });
    }
    Ok(cases)
}

impl Bench {
    /// Returns the number of objects that were compared.
    async fn compare(&self, Case { folder, failure }: &Case) -> Result<usize> {
        let ours = self.run_hunt(folder).await?;
        let theirs = self.run_chainsaw(folder).await?;
        let [we_said, they_said] =
            [&ours, &theirs].map(|it| it.failure.as_deref().unwrap_or("passed"));
        let is_as_expected = match failure {
            Some(words) => we_said.contains(words) && they_said.contains("Failed  tests 1"),
            None => ours.failure.is_none() && theirs.failure.is_none(),
        };
        ensure!(is_as_expected, "\nThe hunt: {we_said}\nChainsaw: {they_said}");
        ensure!(!we_said.contains(SECRET), "the hunt printed a secret: {we_said}");
        // A run that fails ends at once, perhaps before its watch has delivered its last write.
        if failure.is_some() {
            return Ok(0);
        }
        for name in ours.objects.keys().chain(theirs.objects.keys()) {
            let [a, b] = [&ours, &theirs].map(|it| json!(it.objects.get(name)));
            ensure!(a == b, "{name} differs.\nThe hunt: {a}\nChainsaw: {b}");
        }
        Ok(ours.objects.len())
    }

    async fn run_hunt(&self, folder: &Path) -> Result<TestResult> {
        let scenario = &Scenario::open(folder, &self.tools).await?;
        // The built-in controllers do the work, but a run waits for its own controller's request.
        let idle = format!("{} get configmaps; exec sleep 600", host::shell_quote(&self.kubectl));
        let inputs = RunInputs {
            scenario,
            workload: &scenario.workload,
            program: &Program::Shell(idle),
            label: "idle",
            seed: 1,
            secrets: &Secrets::default(),
            kubectl: Some(&self.kubectl),
            baseline: &Baseline::default(),
            clock_library: None,
            patience: scenario.settings.patience,
            is_paced: false,
            pods_finish: true,
            network: Network::Host,
            cluster: &self.cluster,
            catalog: &self.catalog,
            is_shared: false,
            observed: &self.resources,
            existing: &[],
            on_idle: &|| {},
        };
        let record =
            run::run(inputs, Mode::Reference { quiet: Duration::from_millis(300) }).await?;
        ensure!(!record.is_inconclusive, "the machine stalled");
        let state = &record.final_state;
        let objects = state.existing().map(|it| (*it.object).clone());
        let objects = comparable(objects, &state.namespace)?;
        self.reset().await?;
        Ok(TestResult {
            failure: record.trace.findings().next().map(|it| it.message.clone()),
            objects,
        })
    }

    async fn run_chainsaw(&self, folder: &Path) -> Result<TestResult> {
        let home = tempfile::tempdir()?;
        let kubeconfig = home.path().join("kubeconfig");
        let access = &self.cluster.cluster.access;
        access.write_kubeconfig(&kubeconfig, "default")?;
        let tools = self.kubectl.parent().context("kubectl is in no folder")?;
        let mut chainsaw = lab::isolated_command(env::var("CHAINSAW").context("set CHAINSAW")?);
        chainsaw.args(["test", "--skip-delete", "--no-color"]).arg(folder);
        let values = folder.join("chainsaw-values.yaml");
        if values.exists() {
            chainsaw.arg("--values").arg(values);
        }
        // Chainsaw reads the configuration in the current folder.
        let configured = folder.ancestors().find(|it| it.join(".chainsaw.yaml").exists());
        chainsaw.current_dir(configured.context("there is no configuration")?);
        chainsaw.env("KUBECONFIG", kubeconfig).env("HOME", home.path());
        chainsaw.env("PATH", format!("{}:{}", tools.display(), env::var("PATH")?));
        let output = chainsaw
            .envs(&Scenario::open(folder, &self.tools).await?.settings.env)
            .output()
            .await?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let has_passed = output.status.success() && said.contains("Passed  tests 1");

        let client = NamespaceClient::unrecorded(access.client("default")?, "");
        let namespaces = client.objects(ResourceType::v1("", "namespaces").cluster_wide());
        let namespaces = namespaces.list("").await?;
        let namespace = namespaces.iter().map(name_of).find(|it| it.starts_with(NAMESPACE_PREFIX));
        let namespace = namespace.with_context(|| format!("Chainsaw made no namespace: {said}"))?;
        let mut objects = Vec::new();
        for resource in &self.resources {
            let listed = client.objects(resource.clone()).list("").await?;
            objects.extend(listed.into_iter().map(|it| proxy::sanitize(&resource.plural, it)));
        }
        let objects = comparable(objects, namespace)?;
        self.reset().await?;
        Ok(TestResult { failure: (!has_passed).then_some(said), objects })
    }

    async fn reset(&self) -> Result<()> {
        self.cluster.mark_used(self.resources.clone());
        self.cluster.reset().await
    }
}

/// The objects of a test, without what differs between any two runs. Its namespace is `own`, or one
/// that the test names.
fn comparable(
    objects: impl IntoIterator<Item = Value>,
    own: &str,
) -> Result<BTreeMap<String, Value>> {
    let mut all = BTreeMap::new();
    for object in objects {
        let (metadata, namespace) = (&object["metadata"], text(&object["metadata"]["namespace"]));
        let is_of_test = namespace == own || namespace.starts_with(NAMESPACE_PREFIX);
        if !is_of_test || name_of(&object) == "kube-root-ca.crt" || is_infrastructure(&object) {
            continue;
        }
        let kept = json!({
            "labels": metadata["labels"], "annotations": metadata["annotations"],
            "owner": metadata["ownerReferences"][0]["name"], "generation": metadata["generation"],
            "data": object["data"], "spec": object["spec"], "phase": object["status"]["phase"],
        });
        let kept =
            kept.to_string().replace(namespace, "NAMESPACE").replace(text(&metadata["uid"]), "UID");
        let name = name_of(&object).replace(namespace, "NAMESPACE");
        ensure!(
            all.insert(name.clone(), serde_json::from_str(&kept)?).is_none(),
            "two objects are called {name}"
        );
    }
    Ok(all)
}
