//! Tests how the proxy hides other namespaces, and serves old or expired resourceVersions.

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, ResourceExt,
    api::{ListParams, VersionMatch, WatchParams},
};
use proxy::{Action, Filter, VisibleNamespace};

use crate::fixture::{Fixture, next};

#[tokio::test]
async fn all_namespaces_are_the_one_or_two_of_the_run() {
    for (count, expected) in [(1, &["a"][..]), (2, &["a", "b"])] {
        let fixtures =
            [Fixture::with(&["a"]).await, Fixture::with(&["b"]).await, Fixture::with(&["c"]).await];
        let ours = fixtures[..count].iter().map(|it| VisibleNamespace {
            requests: Filter::all(),
            namespace: it.namespace.clone(),
        });
        fixtures[0].proxy.restrict_namespaces(ours.collect());
        let all = Api::<ConfigMap>::all(fixtures[0].access.client("default").unwrap());

        let list = all.list(&ListParams::default()).await.unwrap();
        let mut names: Vec<String> = list.iter().map(ConfigMap::name_any).collect();
        names.sort();
        assert_eq!(names, expected);

        let version = list.metadata.resource_version.unwrap();
        let mut events = all.watch(&WatchParams::default(), &version).await.unwrap().boxed();
        fixtures[2].create("theirs").await;
        fixtures[count - 1].create("ours").await;
        assert_eq!(next(&mut events).await, "ADDED ours");
    }
}

#[tokio::test]
async fn a_streaming_list_of_an_old_snapshot_goes_on_with_all_that_followed() {
    let fixture = Fixture::with(&["a"]).await;
    let past = fixture.version().await.parse().unwrap();
    fixture.direct.delete("a", &Default::default()).await.unwrap();
    fixture.create("b").await;
    fixture.inject(Action::OldSnapshot(past));
    let stream = fixture.proxied.watch(&WatchParams::streaming_lists(), "0").await;
    let mut events = stream.unwrap().boxed();
    for expected in ["ADDED a", "BOOKMARK", "DELETED a", "ADDED b"] {
        assert_eq!(next(&mut events).await, expected);
    }
}

#[tokio::test]
async fn an_expired_version_cannot_be_listed_exactly_but_works_as_a_lower_bound() {
    let fixture = Fixture::with(&["a"]).await;
    let past = fixture.version().await;
    fixture.create("b").await;
    fixture.proxy.expire_versions_before(Filter::all(), fixture.version().await.parse().unwrap());
    let list =
        async |how| fixture.proxied.list(&ListParams::default().at(&past).matching(how)).await;
    assert!(matches!(list(VersionMatch::Exact).await, Err(kube::Error::Api(it)) if it.code == 410));
    assert!(list(VersionMatch::NotOlderThan).await.is_ok());
}
