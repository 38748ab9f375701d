//! Tests that the proxy forwards impersonation headers, and that the server authorises them against
//! the proxy's own account.

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use proxy::Action;
use serde_json::{Value, from_value, json};

use crate::fixture::{Fixture, server};

async fn as_jane(
    fixture: &Fixture,
    request: http::request::Builder,
    body: &str,
) -> kube::Result<Value> {
    let request = request
        .header("Impersonate-User", "jane")
        .header("Impersonate-Group", "red")
        .header("Impersonate-Group", "blue")
        .header("Impersonate-Uid", "7")
        .header("Impersonate-Extra-Scopes", "view");
    fixture.proxied.clone().into_client().request(request.body(body.into()).unwrap()).await
}

async fn who_am_i(fixture: &Fixture) -> kube::Result<Value> {
    let review = http::Request::post("/apis/authentication.k8s.io/v1/selfsubjectreviews");
    Ok(as_jane(fixture, review, "{}").await?["status"]["userInfo"].take())
}

#[tokio::test]
async fn a_client_acts_as_the_user_that_it_names() {
    let fixture = Fixture::with(&["a"]).await;
    let groups = ["red", "blue", "system:authenticated"];
    assert_eq!(
        who_am_i(&fixture).await.unwrap(),
        json!({ "username": "jane", "uid": "7", "groups": groups, "extra": { "scopes": ["view"] } })
    );

    // The list with which the proxy begins an old snapshot is that user's too.
    let path = format!("/api/v1/namespaces/{}/configmaps", fixture.namespace);
    let _old = fixture.inject(Action::OldSnapshot(fixture.version().await.parse().unwrap()));
    let streaming = "?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan";
    for query in ["", streaming] {
        let refused = as_jane(&fixture, http::Request::get(format!("{path}{query}")), "").await;
        let Err(kube::Error::Api(status)) = refused else { panic!("{refused:?}") };
        assert!(
            status.code == 403 && status.message.contains("\"jane\" cannot list"),
            "{status:?}"
        );
    }
}

#[tokio::test]
async fn an_account_without_the_right_cannot_impersonate() {
    let home = Fixture::with(&[]).await;
    let accounts = Api::<ServiceAccount>::default_namespaced(home.direct.clone().into_client());
    let account = from_value(json!({ "metadata": { "name": "probe" } })).unwrap();
    accounts.create(&Default::default(), &account).await.unwrap();
    let (params, request) = (Default::default(), json!({}));
    let issued: Value =
        accounts.create_subresource("token", "probe", &params, &request).await.unwrap();
    let upstream = server().with_token(issued["status"]["token"].as_str().unwrap());

    let refused = who_am_i(&Fixture::with_upstream(&upstream, &[]).await).await.unwrap_err();
    assert!(refused.to_string().contains("cannot impersonate"), "{refused}");
}
