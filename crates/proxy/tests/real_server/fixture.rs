//! The fixture of the proxy's tests: a shared API server, and a new namespace and proxy for each
//! test.

use std::{sync::OnceLock, time::Duration};

use cluster::{Access, Cluster, Credentials, tls::Identity};
use futures::{Stream, StreamExt, stream::BoxStream};
use host::tools::Tools;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::{
    Api, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use proxy::{Action, FaultHandle, FaultRule, Filter, Proxy};
use serde_json::{from_value, json};
use trace::{EventKind, Recorder};

/// One server for all the tests. It is never dropped, and is killed when the test process exits.
pub fn server() -> &'static Access {
    static CLUSTER: OnceLock<Cluster> = OnceLock::new();
    let start = || {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime
            .block_on(Cluster::temporary(&Tools::from_env().unwrap(), cluster::Profile::Minimal))
            .unwrap()
    };
    &CLUSTER.get_or_init(|| std::thread::spawn(start).join().unwrap()).access
}

pub type Events = BoxStream<'static, kube::Result<WatchEvent<ConfigMap>>>;

/// A namespace, with one client that goes through a proxy and one that goes directly to the server.
pub struct Fixture {
    pub proxy: Proxy,
    pub recorder: Recorder,
    pub access: Access,
    pub namespace: String,
    pub proxied: Api<ConfigMap>,
    pub direct: Api<ConfigMap>,
}

impl Fixture {
    /// Creates a fixture whose namespace has ConfigMaps with these names.
    pub async fn with(names: &[&str]) -> Self {
        Self::with_upstream(server(), names).await
    }

    /// Like [`Fixture::with`], but the proxy forwards to `upstream`.
    pub async fn with_upstream(upstream: &Access, names: &[&str]) -> Self {
        let namespace = format!("test-{}", &host::random_token().unwrap()[..8]);
        let admin = server().client(&namespace).unwrap();
        let object = from_value(json!({ "metadata": { "name": namespace } })).unwrap();
        Api::<Namespace>::all(admin.clone()).create(&Default::default(), &object).await.unwrap();

        let (tls, recorder) = (Identity::for_loopback().unwrap(), Recorder::default());
        let upstream = upstream.client(&namespace).unwrap();
        let proxy = Proxy::start(&tls.certificate, &tls.key, upstream, recorder.clone());
        let proxy = proxy.await.unwrap();
        proxy.authorize("probe", "sesame");
        let credentials = Credentials::Token("sesame".into());
        let access = Access { server: proxy.url(), authority: tls.authority, credentials };
        let proxied = Api::default_namespaced(access.client(&namespace).unwrap());
        let direct = Api::default_namespaced(admin);
        let fixture = Self { proxy, recorder, access, namespace, proxied, direct };
        for name in names {
            fixture.create(name).await;
        }
        fixture
    }

    pub async fn create(&self, name: &str) {
        self.direct.create(&Default::default(), &config_map(name)).await.unwrap();
    }

    pub async fn version(&self) -> String {
        self.direct.list(&ListParams::default()).await.unwrap().metadata.resource_version.unwrap()
    }

    pub async fn watch_from(&self, version: &str) -> Events {
        self.proxied.watch(&WatchParams::default(), version).await.unwrap().boxed()
    }

    pub async fn watch(&self) -> Events {
        self.watch_from(&self.version().await).await
    }

    pub fn inject(&self, action: Action) -> FaultHandle {
        self.proxy.inject(FaultRule::new(action, Filter::resource("", "configmaps")))
    }

    pub fn lift(&self, fault: &FaultHandle) {
        self.proxy.lift(fault, String::new());
    }

    pub async fn until(&self, done: impl Fn() -> bool) {
        with_timeout(async {
            while let (seen, false) = (self.recorder.next_id(), done()) {
                self.recorder.wait_for(seen).await;
            }
        })
        .await;
    }

    pub fn recorded<T>(&self, pick: impl Fn(&EventKind) -> Option<T>) -> Vec<T> {
        self.recorder.read(|events| events.iter().filter_map(|event| pick(&event.kind)).collect())
    }

    pub fn delivered(&self) -> Vec<String> {
        self.recorded(|event| match event {
            EventKind::Delivered { kind, name, .. } => Some(format!("{kind} {name}")),
            _ => None,
        })
    }

    pub fn replies(&self) -> Vec<trace::Reply> {
        self.recorded(|event| match event {
            EventKind::Reply(reply) => Some(reply.clone()),
            _ => None,
        })
    }
}

pub fn config_map(name: &str) -> ConfigMap {
    from_value(json!({ "metadata": { "name": name }, "data": { "k": "0" } })).unwrap()
}

/// Turns a hang into a failure.
pub async fn with_timeout<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), work).await.expect("it never happened")
}

pub async fn next<K: ResourceExt>(
    events: &mut (impl Stream<Item = kube::Result<WatchEvent<K>>> + Unpin),
) -> String {
    match with_timeout(events.next()).await {
        Some(Ok(WatchEvent::Added(object))) => format!("ADDED {}", object.name_any()),
        Some(Ok(WatchEvent::Modified(object))) => format!("MODIFIED {}", object.name_any()),
        Some(Ok(WatchEvent::Deleted(object))) => format!("DELETED {}", object.name_any()),
        Some(Ok(WatchEvent::Bookmark(_))) => "BOOKMARK".into(),
        Some(Ok(WatchEvent::Error(status))) => format!("ERROR {}", status.code),
        Some(Err(_)) => "broken".into(),
        None => "ended".into(),
    }
}
