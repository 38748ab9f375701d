//! The member clusters of a fleet: the way into each, and the faults that cut one off.

use std::ops::Deref;

use anyhow::Result;
use cluster::{Access, Cluster, Credentials, MEMBERS, tls::Identity};
use futures::future::try_join_all;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use probe::fleet::{KUBECONFIG, Member, MemberSpec};
use proxy::{Action, Filter, Outage, Proxy};
use serde_json::json;
use trace::{Recorder, What};

use super::{
    Fault, Grant, Lab, Outcome, Place, Rule, Subject, isolation::Space, meta, objects::apply,
    requests_for,
};

const NEVER_ASKED: Rule = Rule::new(
    "never-sent",
    "The chapter says what your probe should do in that member. What is it waiting for?",
);

/// The run's namespace in one member, which has the same name as on the host.
pub struct MemberCluster {
    place: Place,
    space: Space,
    /// It leads through the proxy.
    kubeconfig: String,
}

/// So that `member.create(…)` and its like act there.
impl Deref for MemberCluster {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.place
    }
}

pub(super) async fn open(
    host: &Cluster,
    home: &Space,
    grants: &[Grant],
    proxy: &Proxy,
    recorder: &Recorder,
) -> Result<Vec<MemberCluster>> {
    recorder.record(What::Members { names: MEMBERS.map(String::from).into() });
    let open = async |(name, cluster): (&'static str, &Cluster)| {
        let (space, as_probe) = home.repeat_in(cluster, grants).await?;
        let (tls, token) = (Identity::for_loopback()?, host::secret()?);
        let door = proxy.add_member(name, &tls.certificate, &tls.key, as_probe).await?;
        door.admit("probe", &token);
        let credentials = Credentials::Token(token.clone());
        let access = Access { server: door.url(), authority: tls.authority, credentials };
        let kubeconfig = access.kubeconfig(&space.name);
        recorder.conceal(&token);
        recorder.conceal(&as_encoded(&token, &kubeconfig));

        let admin = cluster.access.client(&space.name)?;
        let mut place = Place::new(admin, &space.name, &space.owner, recorder);
        place.cluster = name;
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

fn description(name: &str, kubeconfig: &str) -> (Secret, Member) {
    let secret = format!("{name}-kubeconfig");
    let data = [(KUBECONFIG.to_owned(), ByteString(kubeconfig.into()))].into();
    let credentials =
        Secret { metadata: meta(&secret, &[]), data: Some(data), ..Secret::default() };
    (credentials, Member::new(name, MemberSpec { secret }))
}

/// Makes `member` a ready Member in the host's `default` namespace, for work by hand.
pub async fn enrol(host: &Access, name: &str, member: &Access) -> Result<()> {
    let client = host.client("default")?;
    let (secret, member) = description(name, &member.kubeconfig("default"));
    apply(&client, "default", &secret).await?;
    apply(&client, "default", &member).await?;
    let ready = Patch::Merge(json!({ "status": { "ready": true } }));
    let members = Api::<Member>::default_namespaced(client);
    members.patch_status(name, &PatchParams::default(), &ready).await?;
    Ok(())
}

impl MemberCluster {
    pub(super) async fn tidy(&self) {
        self.space.remove(&self.admin).await;
    }
}

impl Lab {
    /// One of [`MEMBERS`], in a drill whose topology is [`crate::Topology::Fleet`].
    pub fn member(&self, name: &str) -> &MemberCluster {
        let member = self.members.iter().find(|member| member.cluster == name);
        member.expect("only a fleet has members, and only those in `MEMBERS`")
    }

    /// Describes a member on the host, with a Secret that leads to it, and reports it ready.
    pub async fn join(&self, name: &str) -> Outcome<Member> {
        let (secret, member) = description(name, &self.member(name).kubeconfig);
        self.create(secret).await?;
        self.create(member).await?;
        self.report_ready(name, true).await
    }

    /// Writes a Member's status, as its health check would. That need not be the truth.
    pub async fn report_ready(&self, name: &str, ready: bool) -> Outcome<Member> {
        let report = |member: &mut Member| member.status.get_or_insert_default().ready = ready;
        self.edit_status_saying(name, if ready { "ready" } else { "not ready" }, report).await
    }

    /// Makes a member unreachable for the probe. The drill can still reach it.
    pub fn cut_off(&self, name: &str, outage: Outage) -> Fault<'_> {
        self.say(match outage {
            Outage::Refusing => format!("cuts off {name}: every connection breaks"),
            Outage::Hanging => format!("cuts off {name}: every connection hangs"),
        });
        Fault {
            lab: self,
            fault: self.proxy.inject(Action::Unreachable(outage), Filter::all().on(name)),
            unfired: (NEVER_ASKED, format!("Your probe had sent nothing to {name}")),
            lifting: format!("makes {name} reachable again"),
        }
    }

    /// Like [`Lab::hold_list`], in one member alone.
    pub fn hold_list_in<K: Subject>(&self, name: &str) -> Fault<'_> {
        let plural = K::plural(&());
        Fault {
            lab: self,
            fault: self.proxy.inject(Action::HoldList, requests_for::<K>().on(name)),
            unfired: (NEVER_ASKED, format!("Your probe had not listed {plural} in {name}")),
            lifting: format!("releases the list of {plural} in {name}"),
        }
    }
}
