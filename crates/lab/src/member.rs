//! The member clusters of a fleet, and the way into each.

use std::ops::Deref;

use anyhow::Result;
use cluster::{Access, Cluster, Credentials, MEMBERS, tls::Identity};
use futures::future::try_join_all;
use k8s_openapi::ByteString;
use proxy::Proxy;
use serde_json::json;
use trace::{Recorder, What};

use crate::{Grant, Place, Rules, space::Space};

/// The run's namespace in one member, which has the same name as on the host.
pub struct MemberCluster {
    place: Place,
    pub(crate) space: Space,
    /// For the probe. It leads through the proxy, and its token is struck out of the trace.
    pub kubeconfig: String,
}

impl Deref for MemberCluster {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.place
    }
}

pub async fn open(
    host: &Cluster,
    home: &Space,
    grants: &[Grant],
    rules: &Rules,
    proxy: &Proxy,
    recorder: &Recorder,
) -> Result<Vec<MemberCluster>> {
    recorder.record(What::Members { names: MEMBERS.map(String::from).into() });
    let open = async |(name, cluster): (&'static str, &Cluster)| {
        let (space, as_probe) = home.repeat_in(cluster, grants, rules).await?;
        let (tls, token) = (Identity::for_loopback()?, host::secret()?);
        let door = proxy.add_member(name, &tls.certificate, &tls.key, as_probe).await?;
        door.admit("probe", &token);
        let credentials = Credentials::Token(token.clone());
        let access = Access { server: door.url(), authority: tls.authority, credentials };
        let kubeconfig = access.kubeconfig(&space.name);
        recorder.conceal(&token);
        recorder.conceal(&as_encoded(&token, &kubeconfig));

        let place = Place::new(&space, name, recorder);
        anyhow::Ok(MemberCluster { place, space, kubeconfig })
    };
    try_join_all(MEMBERS.into_iter().zip(host.members().await?).map(open)).await
}

/// The stretch of the Secret's base64 that holds `token`, for a probe that prints the Secret.
fn as_encoded(token: &str, kubeconfig: &str) -> String {
    let start = kubeconfig.find(token).expect("a kubeconfig holds its token");
    let whole_groups = start.next_multiple_of(3)..(start + token.len()) / 3 * 3;
    let encoded = json!(ByteString(kubeconfig[whole_groups].into()));
    encoded.as_str().expect("bytes serialise as a string").to_owned()
}
