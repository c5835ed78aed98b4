//! What the API server holds, read no further than needed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bothy_tests::Api;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::fleet;
use super::load::{self, Size};
use crate::bench::member::objects::NAMESPACE;
use crate::bench::member::site::CLUSTERS;

pub const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const WORKS: &str = "/apis/work.karmada.io/v1alpha1/works";
/// All that either side writes, but for Events.
const WRITTEN: [&str; 11] = [
    WORKS,
    CLUSTERS,
    "/apis/work.karmada.io/v1alpha2/resourcebindings",
    "/apis/policy.karmada.io/v1alpha1/propagationpolicies",
    "/apis/policy.karmada.io/v1alpha1/overridepolicies",
    "/apis/apps/v1/deployments",
    "/api/v1/namespaces",
    "/apis/rbac.authorization.k8s.io/v1/roles",
    "/apis/rbac.authorization.k8s.io/v1/rolebindings",
    "/apis/rbac.authorization.k8s.io/v1/clusterroles",
    "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub generation: u64,
    pub annotations: HashMap<String, String>,
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
pub struct Work {
    pub metadata: Metadata,
    spec: WorkSpec,
}

#[derive(Deserialize)]
struct WorkSpec {
    workload: Workload,
}

#[derive(Deserialize)]
struct Workload {
    manifests: [Manifest; 1],
}

/// A Deployment or a Namespace.
#[derive(Deserialize)]
pub struct Manifest {
    pub kind: String,
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: ManifestSpec,
}

#[derive(Default, Deserialize)]
pub struct ManifestSpec {
    pub replicas: Option<u32>,
    #[serde(default)]
    template: serde_json::Value,
}

impl Work {
    pub fn manifest(&self) -> &Manifest {
        &self.spec.workload.manifests[0]
    }
}

/// In pages, so that the members go on beating meanwhile.
async fn list<T: DeserializeOwned>(api: &Api, path: &str) -> Vec<T> {
    #[derive(Deserialize)]
    struct Page<T> {
        metadata: Metadata,
        items: Option<Vec<T>>,
    }
    let (mut items, mut next) = (Vec::new(), String::new());
    loop {
        let reply = api.request("GET", &format!("{path}?limit=500&continue={next}")).send().await;
        let page: Page<T> = serde_json::from_slice(&reply.success().unwrap().body).unwrap();
        items.extend(page.items.into_iter().flatten());
        next = page.metadata.r#continue;
        if next.is_empty() {
            return items;
        }
    }
}

/// Something about each object, by its name.
pub type Facts = BTreeMap<String, String>;

/// The resourceVersion of everything that a control plane may write.
pub async fn versions(api: &Api) -> Facts {
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }
    let (api, mut versions) = (api.with_header("accept", METADATA_LIST), Facts::new());
    for path in WRITTEN {
        for Object { metadata: it } in list(&api, path).await {
            versions.insert(format!("{path} {}/{}", it.namespace, it.name), it.resource_version);
        }
    }
    versions
}

/// What each Work delivers. It must be what the load asks for.
pub async fn checked_works(api: &Api, size: Size) -> Facts {
    let (mut works, mut delivered, mut wanted) = (Facts::new(), Facts::new(), Facts::new());
    for work in list::<Work>(api, WORKS).await {
        let (space, Manifest { metadata, spec, .. }) = (&work.metadata.namespace, work.manifest());
        let image = spec.template["spec"]["containers"][0]["image"].as_str().unwrap_or_default();
        let what = spec.replicas.map_or(String::new(), |replicas| format!("{replicas} of {image}"));
        works.insert(
            format!("{space}/{}", work.metadata.name),
            format!("{}: {what}", metadata.name),
        );
        let twin = delivered.insert(format!("{space}/{}", metadata.name), what);
        assert!(twin.is_none(), "two Works in {space} deliver {}", metadata.name);
    }
    for member in 0..size.members {
        let space = format!("karmada-es-{}", fleet::name(member));
        wanted.insert(format!("{space}/{NAMESPACE}"), String::new());
        for number in 0..size.deployments {
            let what = format!("{} of {}", load::replicas(number, member), load::image(member));
            wanted.insert(format!("{space}/web-{number}"), what);
        }
    }
    assert_same("the Works and the load", &delivered, &wanted);
    works
}

/// The names that only one has, or of which they say different things.
pub fn differing<'a>(one: &'a Facts, other: &'a Facts) -> BTreeSet<&'a String> {
    one.keys().chain(other.keys()).filter(|name| one.get(*name) != other.get(*name)).collect()
}

pub fn assert_same(what: &str, one: &Facts, other: &Facts) {
    let names = differing(one, other);
    if let Some(&name) = names.first() {
        let (one, other) = (one.get(name), other.get(name));
        panic!("{what} differ in {} places, as at {name}: {one:?} and {other:?}", names.len());
    }
}
