use std::{sync::OnceLock, time::Duration};

use cluster::{Access, Cluster, Credentials, tls::Identity};
use futures::{Stream, StreamExt, stream::BoxStream};
use host::tools::Tools;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::{
    Api, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use proxy::{Action, Fault, Filter, Proxy, Recipe};
use serde_json::{from_value, json};
use trace::{Recorder, What};

/// One server for all the tests. It is never dropped: its keeper ends it with the process.
pub fn server() -> &'static Access {
    static CLUSTER: OnceLock<Cluster> = OnceLock::new();
    let start = || {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime
            .block_on(Cluster::temporary(&Tools::from_env().unwrap(), cluster::Profile::Lean))
            .unwrap()
    };
    &CLUSTER.get_or_init(|| std::thread::spawn(start).join().unwrap()).access
}

pub type Events = BoxStream<'static, kube::Result<WatchEvent<ConfigMap>>>;

/// A namespace, and the way to it through a proxy and past it.
pub struct Bench {
    pub proxy: Proxy,
    pub recorder: Recorder,
    pub access: Access,
    pub namespace: String,
    pub through: Api<ConfigMap>,
    pub direct: Api<ConfigMap>,
}

impl Bench {
    pub async fn with(names: &[&str]) -> Self {
        Self::by_way_of(server(), names).await
    }

    /// The proxy reaches the server at `upstream`.
    pub async fn by_way_of(upstream: &Access, names: &[&str]) -> Self {
        let namespace = format!("test-{}", &host::secret().unwrap()[..8]);
        let admin = server().client(&namespace).unwrap();
        let object = from_value(json!({ "metadata": { "name": namespace } })).unwrap();
        Api::<Namespace>::all(admin.clone()).create(&Default::default(), &object).await.unwrap();

        let (tls, recorder) = (Identity::for_loopback().unwrap(), Recorder::default());
        let upstream = upstream.client(&namespace).unwrap();
        let proxy = Proxy::start(&tls.certificate, &tls.key, upstream, recorder.clone());
        let proxy = proxy.await.unwrap();
        proxy.admit("probe", "sesame");
        let credentials = Credentials::Token("sesame".into());
        let access = Access { server: proxy.url(), authority: tls.authority, credentials };
        let through = Api::default_namespaced(access.client(&namespace).unwrap());
        let direct = Api::default_namespaced(admin);
        let bench = Self { proxy, recorder, access, namespace, through, direct };
        for name in names {
            bench.create(name).await;
        }
        bench
    }

    pub async fn create(&self, name: &str) {
        self.direct.create(&Default::default(), &config_map(name)).await.unwrap();
    }

    pub async fn version(&self) -> String {
        self.direct.list(&ListParams::default()).await.unwrap().metadata.resource_version.unwrap()
    }

    pub async fn watch_from(&self, version: &str) -> Events {
        self.through.watch(&WatchParams::default(), version).await.unwrap().boxed()
    }

    pub async fn watch(&self) -> Events {
        self.watch_from(&self.version().await).await
    }

    pub fn inject(&self, action: Action) -> Fault {
        self.proxy.inject(Recipe::new(action, Filter::resource("", "configmaps")))
    }

    pub fn lift(&self, fault: &Fault) {
        self.proxy.lift(fault, String::new());
    }

    pub async fn until(&self, done: impl Fn() -> bool) {
        soon(async {
            while let (seen, false) = (self.recorder.next_id(), done()) {
                self.recorder.wait_for(seen).await;
            }
        })
        .await;
    }

    pub fn recorded<T>(&self, pick: impl Fn(&What) -> Option<T>) -> Vec<T> {
        self.recorder.read(|events| events.iter().filter_map(|event| pick(&event.what)).collect())
    }

    pub fn delivered(&self) -> Vec<String> {
        self.recorded(|what| match what {
            What::Delivered { kind, name, .. } => Some(format!("{kind} {name}")),
            _ => None,
        })
    }

    pub fn replies(&self) -> Vec<trace::Reply> {
        self.recorded(|what| match what {
            What::Reply(reply) => Some(reply.clone()),
            _ => None,
        })
    }
}

pub fn config_map(name: &str) -> ConfigMap {
    from_value(json!({ "metadata": { "name": name }, "data": { "k": "0" } })).unwrap()
}

/// Turns a hang into a failure.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), work).await.expect("it never happened")
}

pub async fn next<K: ResourceExt>(
    events: &mut (impl Stream<Item = kube::Result<WatchEvent<K>>> + Unpin),
) -> String {
    match soon(events.next()).await {
        Some(Ok(WatchEvent::Added(object))) => format!("ADDED {}", object.name_any()),
        Some(Ok(WatchEvent::Modified(object))) => format!("MODIFIED {}", object.name_any()),
        Some(Ok(WatchEvent::Deleted(object))) => format!("DELETED {}", object.name_any()),
        Some(Ok(WatchEvent::Bookmark(_))) => "BOOKMARK".into(),
        Some(Ok(WatchEvent::Error(status))) => format!("ERROR {}", status.code),
        Some(Err(_)) => "broken".into(),
        None => "ended".into(),
    }
}
