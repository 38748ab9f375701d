//! Kinds of object, and the way to each on a server.

use std::borrow::Cow;

use anyhow::Result;
use kube::{
    Client,
    api::{Patch, PatchParams},
    core::Request,
};
use proxy::Filter;
use serde_json::Value;

/// A resource that a server serves, be it built in or custom.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Empty for the core kinds.
    pub group: Cow<'static, str>,
    pub version: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub namespaced: bool,
}

impl Kind {
    pub const NAMESPACES: Self = Self::v1("", "namespaces").cluster_wide();

    /// A kind whose objects have a namespace, in version 1 of its group.
    pub const fn v1(group: &'static str, plural: &'static str) -> Self {
        let (group, plural) = (Cow::Borrowed(group), Cow::Borrowed(plural));
        Self { group, version: Cow::Borrowed("v1"), plural, namespaced: true }
    }

    pub const fn cluster_wide(mut self) -> Self {
        self.namespaced = false;
        self
    }

    /// The program's requests about objects of this kind.
    pub fn filter(&self) -> Filter {
        Filter::resource(&self.group, &self.plural)
    }

    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version).trim_start_matches('/').to_owned()
    }

    /// An empty `namespace` means all of them.
    pub fn requests(&self, namespace: &str) -> Request {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let within = match self.namespaced && !namespace.is_empty() {
            true => format!("namespaces/{namespace}/"),
            false => String::new(),
        };
        Request::new(format!("/{root}/{}/{within}{}", self.api_version(), self.plural))
    }

    /// Creates by server-side apply, because for five seconds after a custom resource is installed
    /// the server delays each POST of one by two.
    pub(crate) async fn apply(
        &self,
        client: &Client,
        namespace: &str,
        object: &Value,
    ) -> Result<Value> {
        let params = PatchParams::apply("drill").force();
        let request =
            self.requests(namespace).patch(name_of(object), &params, &Patch::Apply(object));
        Ok(client.request(request?).await?)
    }
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

pub fn version_of(object: &Value) -> &str {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default()
}

/// An empty list may have `null` for its items.
pub fn items_of(mut list: Value) -> Vec<Value> {
    list["items"].as_array_mut().map(std::mem::take).unwrap_or_default()
}
