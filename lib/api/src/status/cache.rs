//! What the agent shows of its cache.

use serde::{Deserialize, Serialize};

/// Answers with a list of [`Entry`]s.
pub const ENTRIES: &str = "/v1/cache";
/// Answers with a list of [`Object`]s. It takes the parameter `resource`, and may take `namespace`,
/// `name` and `content=true`.
pub const OBJECTS: &str = "/v1/cache/objects";
/// A POST answers with a list of [`Verified`]s.
pub const VERIFY: &str = "/v1/cache/verify";
/// How much content one answer may hold.
pub const MAX_CONTENT_BYTES: usize = 16 << 20;

/// One stored query or answer, without its content.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    /// `view`, `answer` or `token`.
    pub kind: String,
    /// `node`, or the identity of the token's holder.
    pub caller: String,
    /// Such as `pods` or `endpointslices.discovery.k8s.io`; for discovery, the path.
    pub resource: String,
    /// Empty for all, or for a resource that has none.
    pub namespace: String,
    /// The object's name, or the selectors.
    pub selection: String,
    /// Such as `json` or `protobuf`.
    pub form: String,
    /// Its size before compression.
    pub bytes: u64,
    /// `live` while a view follows upstream, else `stored`; for a refusal, its status.
    pub state: String,
    /// Whether kubelet or kube-proxy needs it, so that it is the last to be evicted.
    pub essential: bool,
}

/// An object that the node itself has read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    /// Empty for a resource that has none.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The version that is stored.
    pub resource_version: String,
    /// Its stored size.
    pub bytes: usize,
    /// If it was asked for.
    pub content: Option<Content>,
}

/// An object's content. A Secret's is always JSON, with its values and annotations hidden.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    /// As the API server sent it.
    Json(String),
    /// The same with its envelope, in base64.
    Protobuf(String),
}

/// What reading a whole store from its disk has shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Verified {
    /// `hub` or `works`.
    pub store: String,
    /// The collections that were read whole.
    pub intact: usize,
    /// The names of those that were damaged, and are gone.
    pub lost: Vec<String>,
    /// Whether damage was found. The store has then been rebuilt from what is intact.
    pub damaged: bool,
    /// Why it could not all be written or read.
    pub problem: Option<String>,
}
