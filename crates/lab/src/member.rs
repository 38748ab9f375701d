//! Sets up the member clusters of a multi-cluster test run. The probe (the program under test) runs
//! against a main (*host*) cluster, and manages objects in the other (*member*) clusters. It
//! reaches each member through a separate port of the proxy that records its requests.

use std::ops::Deref;

use anyhow::Result;
use cluster::{Access, Credentials, MEMBERS, tls::Identity};
use futures::future::try_join_all;
use k8s_openapi::ByteString;
use proxy::Proxy;
use serde_json::json;
use trace::{EventKind, Recorder};

use crate::{
    Grant, NamespaceClient, RbacRules,
    namespace::{ClusterRef, RunNamespace},
};

/// The run's namespace in one member, which has the same name as on the host.
pub struct MemberCluster {
    pub(crate) namespace: RunNamespace,
    /// The kubeconfig to give to the probe. It points at the proxy, and its token is redacted from
    /// the probe's recorded output.
    pub kubeconfig: String,
}

impl Deref for MemberCluster {
    type Target = NamespaceClient;

    fn deref(&self) -> &NamespaceClient {
        &self.namespace.client
    }
}

pub async fn open(
    clusters: Vec<ClusterRef>,
    host_namespace: &RunNamespace,
    grants: &[Grant],
    rules: &RbacRules,
    proxy: &Proxy,
    recorder: &Recorder,
) -> Result<Vec<MemberCluster>> {
    if !clusters.is_empty() {
        recorder.record(EventKind::Members { names: MEMBERS.map(String::from).into() });
    }
    let open = async |(name, cluster): (&'static str, ClusterRef)| {
        let namespace = host_namespace.create_in_member(name, cluster, grants, rules).await?;
        let (tls, token) = (Identity::for_loopback()?, host::random_token()?);
        let endpoint = proxy
            .add_member(name, &tls.certificate, &tls.key, namespace.probe_client.clone())
            .await?;
        endpoint.authorize("probe", &token);
        let credentials = Credentials::Token(token.clone());
        let access = Access { server: endpoint.url(), authority: tls.authority, credentials };
        let kubeconfig = access.kubeconfig(namespace.name());
        recorder.redact(&token);
        recorder.redact(&token_in_base64(&token, &kubeconfig));

        anyhow::Ok(MemberCluster { namespace, kubeconfig })
    };
    try_join_all(MEMBERS.into_iter().zip(clusters).map(open)).await
}

/// The part of the base64 form of `kubeconfig` that encodes `token`. It must be redacted too, in
/// case the probe prints the Secret that holds the kubeconfig.
fn token_in_base64(token: &str, kubeconfig: &str) -> String {
    let start = kubeconfig.find(token).expect("a kubeconfig holds its token");
    // Base64 encodes three bytes at a time.
    let whole_groups = start.next_multiple_of(3)..(start + token.len()) / 3 * 3;
    let encoded = json!(ByteString(kubeconfig[whole_groups].into()));
    encoded.as_str().expect("bytes serialise as a string").to_owned()
}
