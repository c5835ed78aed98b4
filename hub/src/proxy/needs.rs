//! What kubelet asks for in order to start a pod, and whether the cache has it.

use std::collections::BTreeSet;

use bothy_link::AGENT;
use bothy_wire::{Encoding, Field, Message, TokenRequest};
use http::{
    Request,
    header::{ACCEPT, CONTENT_TYPE, USER_AGENT},
};
use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::stored;
use crate::{
    cache::{Cache, Slot},
    request::{Call, Caller, Client, Representation, Resource, Target, escape},
    view::{Phase, ViewKey},
};

pub(super) const CSI_NODES: &str = "/apis/storage.k8s.io/v1/csinodes/";
const CLAIMS: &str = "persistentvolumeclaims";

/// A request that kubelet makes to start a pod: its URI, and the body of a TokenRequest.
pub(crate) type Need = (String, Option<String>);

/// `None` until the node's pods are being watched.
pub(crate) fn of_node(cache: &Cache) -> Option<BTreeSet<Need>> {
    let view = cache.views.get(&cache.node_pods().name())?;
    let state = view.state();
    let pods = state.replica.as_ref().filter(|_| state.phase == Phase::Live)?.items.values();
    let pods = pods.filter_map(|pod| serde_json::from_slice::<Value>(pod).ok());
    let mut needs: BTreeSet<_> = pods.flat_map(|pod| of_pod(&pod)).collect();
    if !needs.is_empty() {
        let node = escape(&cache.settings.node_name);
        needs.insert((format!("{CSI_NODES}{node}"), None));
    }
    Some(needs)
}

pub(crate) fn of_pod(pod: &Value) -> Vec<Need> {
    let (meta, spec) = (&pod["metadata"], &pod["spec"]);
    // A static pod's mirror names nothing that kubelet fetches.
    if pod["status"]["phase"] != "Running"
        || meta["annotations"]["kubernetes.io/config.mirror"].is_string()
    {
        return Vec::new();
    }
    let namespace = meta["namespace"].as_str().unwrap_or_default();
    let sources = || each(spec, "volumes").flat_map(|volume| each(&volume["projected"], "sources"));
    let holders = each(spec, "volumes")
        .chain(sources())
        .chain(containers(spec).flat_map(|container| each(container, "envFrom")))
        .chain(
            containers(spec).flat_map(|c| each(c, "env")).map(|variable| &variable["valueFrom"]),
        );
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
    let claims = each(spec, "volumes").filter_map(|volume| {
        let claim = match volume.get("ephemeral") {
            Some(_) => format!("{}-{}", meta["name"].as_str()?, volume["name"].as_str()?),
            None => volume["persistentVolumeClaim"]["claimName"].as_str()?.into(),
        };
        Some((Resource::core(CLAIMS, namespace, &claim).path(), None))
    });
    let claims: Vec<Need> = claims.collect();
    let has_driver = !claims.is_empty() || each(spec, "volumes").any(|it| it.get("csi").is_some());
    let classes = [
        (has_driver, "/apis/storage.k8s.io/v1/csidrivers"),
        (spec["runtimeClassName"].is_string(), "/apis/node.k8s.io/v1/runtimeclasses"),
    ];
    let classes = classes.into_iter().filter(|(used, _)| *used);
    let classes = classes.map(|(_, path)| (format!("{path}?resourceVersion=0"), None));
    lists.chain(claims).chain(classes).chain(tokens).collect()
}

/// The PersistentVolumes of those claims among `needs` that are cached.
pub(crate) async fn volumes(cache: &Cache, needs: &BTreeSet<Need>) -> BTreeSet<Need> {
    let mut volumes = BTreeSet::new();
    for call in needs.iter().filter_map(|(uri, _)| as_kubelet(cache, uri, false)) {
        if call.resource().is_some_and(|resource| resource.plural == CLAIMS)
            && let Some(claim) = stored::answer(cache, &call).await
            && let (head, body) = claim.into_parts()
            && head.status.is_success()
            && let Some(encoding) =
                head.headers.get(CONTENT_TYPE).and_then(|it| Encoding::of(it.to_str().ok()?))
            && let Ok(body) = body.collect().await
            && let claim = Message::of_object(encoding, &body.to_bytes())
            && let name = claim.text(&[Field("spec", 2), Field("volumeName", 3)])
            && !name.is_empty()
        {
            volumes.insert((Resource::core("persistentvolumes", "", &name).path(), None));
        }
    }
    volumes
}

/// A need in an operator's words, such as `secrets/db`.
pub(crate) fn describe((uri, token): &Need) -> String {
    let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
    let Target::Resource(Resource { plural, name, .. }) = Target::of(path) else {
        return uri.clone();
    };
    let named = query.split(['&', '=']).find_map(|value| value.strip_prefix("metadata.name%3D"));
    match token {
        Some(_) => format!("a token of {plural}/{name}"),
        None if named.is_none() && name.is_empty() => format!("the list of {plural}"),
        None => format!("{plural}/{}", named.unwrap_or(&name)),
    }
}

pub(crate) fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers"].into_iter().flat_map(|kind| each(spec, kind))
}

fn each<'a>(holder: &'a Value, field: &str) -> std::slice::Iter<'a, Value> {
    holder[field].as_array().map(Vec::as_slice).unwrap_or_default().iter()
}

/// Whether the store has what a pod needs.
pub(crate) fn is_met(cache: &Cache, (uri, token): &Need) -> bool {
    as_kubelet(cache, uri, token.is_some()).is_none_or(|call| match token {
        Some(body) => has_token(cache, &call, body.as_bytes()),
        None => stored::exists(cache, &call),
    })
}

pub(super) fn has_token(cache: &Cache, call: &Call, body: &[u8]) -> bool {
    let asked = call.resource().zip(TokenRequest::decode(Encoding::Json, body).ok());
    asked.is_some_and(|(account, request)| {
        cache.catalog.holds(&Slot::of_token(&cache.identity, account, &request).name)
    })
}

pub(super) fn as_kubelet(cache: &Cache, uri: &str, post: bool) -> Option<Call> {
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
                "runtimeClassName": "sandbox",
                "imagePullSecrets": [{"name": "s1"}],
                "volumes": [
                    {"secret": {"secretName": "s2"}},
                    {"configMap": {"name": "c1"}},
                    {"persistentVolumeClaim": {"claimName": "data"}},
                    {"name": "scratch", "ephemeral": {}},
                    {"projected": {"sources": [
                        {"secret": {"name": "s3"}},
                        {"serviceAccountToken": {"audience": "vault", "expirationSeconds": 600}},
                    ]}},
                ],
                "initContainers": [{"envFrom": [{"configMapRef": {"name": "c2"}}]}],
                "containers": [{"env": [{"value": "x"}, {"valueFrom": {"secretKeyRef": {"name": "s4"}}}]}],
            },
        });
        let mut needs = of_pod(&pod);
        let words: Vec<_> = needs.iter().map(describe).collect();
        assert_eq!(words[0], "secrets/s1");
        let claims = ["persistentvolumeclaims/data", "persistentvolumeclaims/web-scratch"];
        assert_eq!(
            words[6..],
            [
                claims[0],
                claims[1],
                "the list of csidrivers",
                "the list of runtimeclasses",
                "a token of serviceaccounts/robot"
            ]
        );
        let (uri, body) = needs.pop().unwrap();
        needs.truncate(6);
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
        assert_eq!(of_pod(&pod), []);
    }
}
