//! Makes the API server call the webhooks of one run's copy of the controller, much as envtest
//! does: the controller gets a serving certificate, and each webhook gets a loopback URL.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use cluster::tls::Identity;
use explore::text;
use host::{files::write, process::TempFolder};
use kube::{
    Client,
    api::{DeleteParams, PostParams},
};
use lab::{OTHER_CLIENT, RUN_LABEL, ResourceType, name_of};
use serde_json::{Value, json};

use crate::{
    catalog::{ADMISSION_KINDS, admission_type},
    network::{Address, Relay},
    scenario::items,
};

/// The name of a webhook that always fails, and the label of the objects that it is called for.
const MARKER: &str = "in-force.lab.example";
const TIME_TO_TAKE_EFFECT: Duration = Duration::from_secs(30);

pub struct ServedWebhooks {
    pub address: Arc<Address>,
    /// The controller's `TMPDIR`, with its certificate where controller-runtime looks for it.
    pub folder: TempFolder,
    relay: Relay,
    admin: Client,
    namespace: String,
    authority: String,
}

impl ServedWebhooks {
    /// `namespace` is the run's.
    pub async fn new(
        address: Address,
        identity: &Identity,
        admin: Client,
        namespace: &str,
    ) -> Result<Self> {
        let (address, folder, relay) =
            (Arc::new(address), TempFolder::new()?, Relay::open().await?);
        relay.add(&address);
        let Identity { authority, certificate, key } = identity;
        for (name, contents) in [("ca.crt", authority), ("tls.crt", certificate), ("tls.key", key)]
        {
            write(&folder.path().join("k8s-webhook-server/serving-certs").join(name), contents)?;
        }
        let (namespace, authority) = (namespace.to_owned(), authority.clone());
        Ok(Self { address, folder, relay, admin, namespace, authority })
    }

    /// Creates the run's own copies of these `configurations`, and waits until they are in force.
    /// In a cluster that `is_shared`, they apply only to the run's namespace.
    pub async fn register(&self, configurations: &[Value], is_shared: bool) -> Result<()> {
        for configuration in configurations {
            let webhooks =
                items(&configuration["webhooks"]).map(|it| self.redirected(it, is_shared));
            let (kind, name) = (text(&configuration["kind"]), name_of(configuration));
            let created = self.create(kind, name, webhooks.collect()).await;
            created.with_context(|| format!("cannot create the {kind} {name}"))?;
        }
        for kind in ADMISSION_KINDS
            .into_iter()
            .filter(|kind| configurations.iter().any(|it| it["kind"] == *kind))
        {
            let wait = tokio::time::timeout(TIME_TO_TAKE_EFFECT, self.wait_until_in_force(kind));
            wait.await.context("the server does not call the webhooks")??;
        }
        Ok(())
    }

    pub async fn unregister(&self) -> Result<()> {
        let ours =
            kube::api::ListParams::default().labels(&format!("{RUN_LABEL}={}", self.namespace));
        for kind in ADMISSION_KINDS {
            let requests = admission_type(kind).request_builder("");
            self.admin
                .request_text(requests.delete_collection(&DeleteParams::default(), &ours)?)
                .await?;
        }
        Ok(())
    }

    fn redirected(&self, original: &Value, is_shared: bool) -> Value {
        let mut webhook = original.clone();
        let push =
            |list: &mut Value, item: Value| *list = items(list).cloned().chain([item]).collect();
        webhook["clientConfig"] =
            self.relay.client_config(&original["clientConfig"], &self.authority);
        webhook["timeoutSeconds"] = 30.into();
        let not_the_rival = format!("request.userInfo.username != '{OTHER_CLIENT}'");
        push(
            &mut webhook["matchConditions"],
            json!({ "name": "lab", "expression": not_the_rival }),
        );
        if is_shared {
            let own = json!({ "key": "kubernetes.io/metadata.name", "operator": "In", "values": [self.namespace] });
            push(&mut webhook["namespaceSelector"]["matchExpressions"], own);
            // A namespace selector lets every cluster-scoped object through.
            let rules = webhook["rules"].as_array_mut().into_iter().flatten();
            rules.for_each(|rule| rule["scope"] = "Namespaced".into());
        }
        webhook
    }

    async fn create(&self, kind: &str, name: &str, webhooks: Value) -> Result<()> {
        let resource = admission_type(kind);
        let metadata = json!({ "name": format!("{}-{name}", self.namespace), "labels": { RUN_LABEL: self.namespace } });
        let object = json!({ "apiVersion": resource.api_version(), "kind": kind, "metadata": metadata, "webhooks": webhooks });
        let request = resource
            .request_builder("")
            .create(&PostParams::default(), object.to_string().into())?;
        Ok(self.admin.request_text(request).await.map(drop)?)
    }

    /// The server learns of configurations from a watch, so in the order of their creation. This
    /// creates one more, and sends a dry run until that one rejects it.
    async fn wait_until_in_force(&self, kind: &str) -> Result<()> {
        let labels = json!({ MARKER: format!("{}.{kind}", self.namespace) });
        let marker = json!({
            "name": MARKER, "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 1,
            "clientConfig": { "url": "https://127.0.0.1:0", "caBundle": "AA==" },
            "objectSelector": { "matchLabels": labels },
            "rules": [{ "apiGroups": [""], "apiVersions": ["v1"], "resources": ["podtemplates"], "operations": ["CREATE"] }],
        });
        self.create(kind, MARKER, json!([marker])).await?;
        let containers = json!([{ "name": "none", "image": "none" }]);
        let object = json!({ "metadata": { "name": "none", "labels": labels }, "template": { "spec": { "containers": containers } } });
        let requests = ResourceType::v1("", "podtemplates").request_builder(&self.namespace);
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        loop {
            match self
                .admin
                .request_text(requests.create(&dry_run, object.to_string().into())?)
                .await
            {
                Err(kube::Error::Api(status)) if status.message.contains(MARKER) => return Ok(()),
                answer => drop(answer?),
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
