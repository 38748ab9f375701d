//! Makes the API server call a validating webhook that the probe (the program under test) serves.
//!
//! The probe serves plain HTTP on any loopback port, and prints the mark `LISTENING port`. It gets
//! each AdmissionReview at `/validate`, provided that `/readyz` succeeds at that moment.

mod relay;
mod route;

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use cluster::tls::Identity;
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::{
    net::{TcpListener, UnixListener},
    task::JoinSet,
};
use trace::EventId;

use self::{
    relay::{Relay, TEST_NAME},
    route::Route,
};
use crate::{
    FindingType, Lab, Outcome, Program, Progress, ResourceType, http_server,
    process::SOCKETS_FOLDER,
};

/// Calls for an object that has this label use `failurePolicy: Ignore`. All others use `Fail`.
pub const IGNORE_FAILURES: &str = "lab.example/ignore-webhook-failures";

const CONFIGURATIONS: ResourceType =
    ResourceType::v1("admissionregistration.k8s.io", "validatingwebhookconfigurations")
        .cluster_wide();
const NEVER_LISTENED: FindingType = FindingType::new(
    "never-listened",
    "The drill learns your webhook's port from that line. Is the server's future ever polled?",
);

/// A registered webhook. It is removed with the run's namespace.
pub struct Webhook<'a> {
    lab: &'a Lab,
    resource: ResourceType,
    example: Value,
    relay: Arc<Relay>,
    _listener: JoinSet<()>,
}

impl Lab {
    /// Registers the probe for each create of a `resource` in the run's namespace, and each change of
    /// its spec. `example` is a valid object of that type. Call this before the probe starts.
    pub async fn register_webhook(
        &self,
        resource: ResourceType,
        example: Value,
    ) -> Result<Webhook<'_>> {
        let Route { local, host } = Route::from_server(&self.admin).await?;
        let (listener, tls) = (TcpListener::bind((local, 0)).await?, Identity::for_host(&host)?);
        let url = format!("https://{host}:{}", listener.local_addr()?.port());
        let inbound =
            || UnixListener::bind(self.folder.path().join(SOCKETS_FOLDER).join("inbound"));
        let sandbox = matches!(self.program, Program::Sandboxed(_)).then(inbound).transpose()?;
        let recorder = self.recorder.clone();
        let relay = Arc::new(Relay { recorder, port: 0.into(), sandbox, answers: ().into() });
        let (shared, acceptor) = (relay.clone(), proxy::tls_acceptor(&tls.certificate, &tls.key)?);
        let _listener =
            http_server::spawn(listener, Some(acceptor), move |it| shared.clone().respond(it));

        let webhook = |policy: &str, operator| {
            json!({
                "name": format!("{}.lab.example", policy.to_lowercase()), "failurePolicy": policy,
                "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun", "timeoutSeconds": 30,
                "clientConfig": { "url": url, "caBundle": ByteString(tls.authority.clone().into()) },
                "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": self.namespace() } },
                "objectSelector": { "matchExpressions": [{ "key": IGNORE_FAILURES, "operator": operator }] },
                "matchConditions": [{ "name": "spec", "expression": "oldObject == null || object.spec != oldObject.spec" }],
                "rules": [{
                    "apiGroups": [resource.group], "apiVersions": [resource.version],
                    "resources": [resource.plural], "operations": ["CREATE", "UPDATE"],
                }],
            })
        };
        let configuration = json!({
            "apiVersion": CONFIGURATIONS.api_version(), "kind": "ValidatingWebhookConfiguration",
            "metadata": { "name": self.namespace() },
            "webhooks": [webhook("Fail", "DoesNotExist"), webhook("Ignore", "Exists")],
        });
        self.objects(CONFIGURATIONS).create(configuration).await?;
        let webhook = Webhook { lab: self, resource, example, relay, _listener };
        webhook.wait_until_called(true).await.with_context(|| {
            format!("the API server cannot call {url}. Let it through this machine's firewall, or use CLUSTER=embedded")
        })?;
        Ok(webhook)
    }
}

impl Webhook<'_> {
    pub async fn unregister(&self) -> Result<()> {
        self.lab
            .objects(CONFIGURATIONS)
            .with_caption("no more calls")
            .delete(self.lab.namespace())
            .await?;
        self.wait_until_called(false).await
    }

    /// Sends dry runs until the relay denies one, or no longer does. The server reads its
    /// configurations from a cache.
    async fn wait_until_called(&self, is_wanted: bool) -> Result<()> {
        let mut object = self.example.clone();
        object["metadata"] = json!({ "name": TEST_NAME });
        loop {
            let is_called = match self.lab.objects(self.resource.clone()).dry_run(&object).await? {
                Some(refusal) if !refusal.ends_with(TEST_NAME) => bail!("{refusal}"),
                refusal => refusal.is_some(),
            };
            if is_called == is_wanted {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Starts the probe, and sends it the calls once it listens. It need not be ready yet.
    pub async fn start_probe(&self) -> Outcome<EventId> {
        let started = self.lab.start_probe().await?;
        let (_, mark) = self.lab.expect_printed(NEVER_LISTENED, started, &["LISTENING"]).await?;
        self.relay.port.store(mark.field(0).parse().unwrap_or(0), Ordering::Relaxed);
        Ok(started)
    }

    pub async fn kill_probe(&self) -> Outcome {
        self.relay.port.store(0, Ordering::Relaxed);
        self.lab.kill_probe().await
    }

    pub async fn is_ready(&self) -> Progress {
        let readiness = self.relay.check_readiness().await;
        readiness.map_err(|error| format!("GET /readyz did not succeed: {error}").into())
    }

    /// The probe's answers do not reach the API server until the result is dropped.
    pub async fn hold_answers(&self) -> impl Sized {
        self.relay.answers.write().await
    }
}
