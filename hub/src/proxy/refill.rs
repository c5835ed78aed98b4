//! Fetches what the node's running pods need for an offline boot, and the cache lacks.
//!
//! kubelet asks for an immutable Secret once, and for a token once an hour. After a store is lost,
//! nothing else would bring them back in time.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bothy_daemon::Backoff;
use bothy_link::AGENT;
use bothy_wire::{Encoding, TokenRequest};
use bytes::Bytes;
use http::{
    Request,
    header::{ACCEPT, CONTENT_TYPE, USER_AGENT},
};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{body::Received, read, stored, write};
use crate::{
    cache::{Cache, Slot},
    request::{Call, Caller, Client, Representation, Resource, escape},
    view::{Phase, ViewKey},
};

/// Gives kubelet time to ask by itself.
const SETTLE: Duration = Duration::from_secs(10);

/// A request that kubelet makes to start a pod: its URI, and the body of a TokenRequest.
pub(crate) type Need = (String, Option<String>);

/// Refills once after the start, and again whenever the store loses something.
pub(crate) async fn run(cache: Arc<Cache>) {
    let mut losses = cache.catalog.store.losses();
    loop {
        let mut backoff = Backoff::new(SETTLE, SETTLE * 30);
        loop {
            sleep(SETTLE).await;
            cache.online().await;
            match needs_of_node(&cache) {
                Some(needs) if fetch_missing(&cache, &needs).await => break,
                Some(_) => sleep(backoff.next_delay()).await,
                None => {}
            }
        }
        if losses.changed().await.is_err() {
            return;
        }
    }
}

/// `None` until the node's pods are being watched.
pub(crate) fn needs_of_node(cache: &Cache) -> Option<BTreeSet<Need>> {
    let view = cache.views.get(&cache.node_pods().name())?;
    let state = view.state();
    let pods = state.replica.as_ref().filter(|_| state.phase == Phase::Live)?.items.values();
    let pods = pods.filter_map(|pod| serde_json::from_slice::<Value>(pod).ok());
    let mut needs: BTreeSet<_> = pods.flat_map(|pod| needs_of_pod(&pod)).collect();
    if !needs.is_empty() {
        let node = escape(&cache.settings.node_name);
        needs.insert((format!("/apis/storage.k8s.io/v1/csinodes/{node}"), None));
    }
    Some(needs)
}

fn needs_of_pod(pod: &Value) -> Vec<Need> {
    let (meta, spec) = (&pod["metadata"], &pod["spec"]);
    // A static pod's mirror names nothing that kubelet fetches.
    if pod["status"]["phase"] != "Running"
        || meta["annotations"]["kubernetes.io/config.mirror"].is_string()
    {
        return Vec::new();
    }
    let namespace = meta["namespace"].as_str().unwrap_or_default();
    let containers =
        || ["initContainers", "containers"].into_iter().flat_map(|kind| each(spec, kind));
    let sources = || each(spec, "volumes").flat_map(|volume| each(&volume["projected"], "sources"));
    let holders = each(spec, "volumes")
        .chain(sources())
        .chain(containers().flat_map(|container| each(container, "envFrom")))
        .chain(containers().flat_map(|c| each(c, "env")).map(|variable| &variable["valueFrom"]));
    let mut named: Vec<_> =
        each(spec, "imagePullSecrets").map(|s| ("secrets", &s["name"])).collect();
    for holder in holders {
        named.push(("secrets", &holder["secret"]["secretName"]));
        named.extend(
            ["secret", "secretRef", "secretKeyRef"].map(|f| ("secrets", &holder[f]["name"])),
        );
        named.extend(
            ["configMap", "configMapRef", "configMapKeyRef"]
                .map(|f| ("configmaps", &holder[f]["name"])),
        );
    }
    let lists = named.into_iter().filter_map(|(plural, name)| {
        let all = ViewKey::all("", Resource::core(plural, namespace, ""));
        Some((all.narrowed(namespace, name.as_str()?).uri("resourceVersion=0"), None))
    });

    let account = spec["serviceAccountName"].as_str().unwrap_or("default");
    let uri = Resource::core("serviceaccounts", namespace, account).path() + "/token";
    let tokens = sources().filter_map(|source| source.get("serviceAccountToken")).map(|token| {
        let audiences = Vec::from_iter(token["audience"].as_str().filter(|name| !name.is_empty()));
        let bound = json!({"apiVersion": "v1", "kind": "Pod", "name": meta["name"], "uid": meta["uid"]});
        let spec = json!({
            "audiences": audiences, "expirationSeconds": token["expirationSeconds"], "boundObjectRef": bound,
        });
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec});
        (uri.clone(), Some(request.to_string()))
    });
    lists.chain(tokens).collect()
}

fn each<'a>(holder: &'a Value, field: &str) -> std::slice::Iter<'a, Value> {
    holder[field].as_array().map(Vec::as_slice).unwrap_or_default().iter()
}

/// False if something should be tried again.
async fn fetch_missing(cache: &Cache, needs: &BTreeSet<Need>) -> bool {
    for (uri, token) in needs {
        let Some(call) = as_kubelet(cache, uri, token.is_some()) else { continue };
        let response = match token.clone().map(Bytes::from) {
            None if stored::answer(cache, &call).await.is_some() => continue,
            None => read::answer(cache, &call).await,
            Some(body) if has_token(cache, &call, &body) => continue,
            Some(body) => write::answer(cache, &call, Received::Whole(body)).await,
        };
        let status = response.status().as_u16();
        if matches!(status, 401 | 429 | 500..) {
            return false;
        }
        tracing::info!(uri, status, "fetched what a running pod needs and the cache lacked");
    }
    true
}

/// Whether the store has what a pod needs.
pub(crate) fn is_met(cache: &Cache, (uri, token): &Need) -> bool {
    as_kubelet(cache, uri, token.is_some()).is_none_or(|call| match token {
        Some(body) => has_token(cache, &call, body.as_bytes()),
        None => stored::exists(cache, &call),
    })
}

fn has_token(cache: &Cache, call: &Call, body: &[u8]) -> bool {
    let asked = call.resource().zip(TokenRequest::decode(Encoding::Json, body).ok());
    asked.is_some_and(|(account, request)| {
        cache.catalog.holds(&Slot::of_token(&cache.identity, account, &request).name)
    })
}

fn as_kubelet(cache: &Cache, uri: &str, post: bool) -> Option<Call> {
    let form = if post { Representation::JSON } else { Representation::PROTOBUF };
    let request = if post { Request::post(uri) } else { Request::get(uri) }
        .header(ACCEPT, form.header(false))
        .header(CONTENT_TYPE, Encoding::Json.media_type())
        .header(USER_AGENT, AGENT);
    let head = request.body(()).ok()?.into_parts().0;
    let call = Call::new(head, Caller::Node(cache.identity.clone())).ok()?;
    Some(Call { client: Client::named(b"kubelet"), ..call })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_running_pod_needs_all_that_it_refers_to() {
        let mut pod = json!({
            "metadata": {"namespace": "n", "name": "web", "uid": "u"},
            "status": {"phase": "Running"},
            "spec": {
                "serviceAccountName": "robot",
                "imagePullSecrets": [{"name": "s1"}],
                "volumes": [
                    {"secret": {"secretName": "s2"}},
                    {"configMap": {"name": "c1"}},
                    {"projected": {"sources": [
                        {"secret": {"name": "s3"}},
                        {"serviceAccountToken": {"audience": "vault", "expirationSeconds": 600}},
                    ]}},
                ],
                "initContainers": [{"envFrom": [{"configMapRef": {"name": "c2"}}]}],
                "containers": [{"env": [{"value": "x"}, {"valueFrom": {"secretKeyRef": {"name": "s4"}}}]}],
            },
        });
        let mut needs = needs_of_pod(&pod);
        let (uri, body) = needs.pop().unwrap();
        assert_eq!(uri, "/api/v1/namespaces/n/serviceaccounts/robot/token");
        let request = TokenRequest::decode(Encoding::Json, body.unwrap().as_bytes()).unwrap();
        assert_eq!(request.audiences, ["vault"]);
        assert_eq!(request.bound, ["Pod", "web", "u"]);
        needs.sort();
        let list = |name: &str| {
            let plural = if name.starts_with('c') { "configmaps" } else { "secrets" };
            let query = format!("fieldSelector=metadata.name%3D{name}&resourceVersion=0");
            (format!("/api/v1/namespaces/n/{plural}?{query}"), None)
        };
        assert_eq!(needs, ["c1", "c2", "s1", "s2", "s3", "s4"].map(list));

        pod["status"]["phase"] = "Succeeded".into();
        assert_eq!(needs_of_pod(&pod), []);
    }
}
