//! What the hub selects from a shared view is what the API server would have.

use serde_json::{Value, json};

use super::support::Edge;
use crate::hub::support::{ENCODINGS, Events, FORMS, List, list, with};

/// Valid, odd and invalid ones, parted by `|`.
const LABELS: &str = "tier|!tier|tier=web|tier==web|tier!=web|tier=|tier!=|tier in (web,db)|tier notin (web)|\
    tier in (web,)|tier in ()|tier notin ()|tier in(web)| tier = web |tier=web,zone|tier=web,tier=db|\
    tier in (web, db),!zone|example.com/team=a|example.com/team notin (a,b),tier|in=in|! tier|Tier=web|\
    tier=web,|,|tier=a=b|tier in (web|tier in web|!tier=web|-tier|tier=-|a/b/c|tier>1|tier===web| ";
const FIELDS: &str = "metadata.name=web|metadata.name==web|metadata.name!=web|metadata.name=|\
    metadata.name=web,metadata.name=db|metadata.name=web,|metadata.namespace=default|\
    metadata.namespace!=default|spec.clusterIP=None|spec.clusterIP!=None|spec.clusterIP=|\
    spec.type=NodePort|spec.type!=ClusterIP,metadata.name!=db|metadata.name = web|metadata.name=a\\,b|\
    metadata.name=a=b|metadata.name|spec.ports=80|metadata.name in (web)";

fn query(name: &str, selector: &str) -> String {
    let escaped: String = selector.bytes().map(|byte| format!("%{byte:02X}")).collect();
    format!("{name}={escaped}")
}

async fn furnish(edge: &Edge<'_>) {
    let ports = json!([{"port": 80}]);
    for (name, labels, spec) in [
        ("bare", json!({}), json!({"type": "ExternalName", "externalName": "example.com"})),
        ("blank", json!({"tier": "", "in": "in"}), json!({"ports": ports})),
        ("db", json!({"tier": "db", "example.com/team": "a"}), json!({"clusterIP": "None"})),
        ("web", json!({"tier": "web", "zone": "b"}), json!({"type": "NodePort", "ports": ports})),
    ] {
        let service = json!({"metadata": {"name": name, "labels": labels}, "spec": spec});
        edge.upstream.create(&edge.path("services"), service).await;
    }
    edge.spread("web").await;
}

#[tokio::test]
async fn lists_by_any_selector_are_the_api_servers() {
    let edge = Edge::start(|agent| agent).await;
    furnish(&edge).await;
    let services = edge.path("services");
    let labels = LABELS.split('|').map(|it| with(&services, &query("labelSelector", it)));
    let fields = FIELDS.split('|').map(|it| with(&services, &query("fieldSelector", it)));
    let mut paths = Vec::from_iter(labels.chain(fields));
    let own = query("fieldSelector", &format!("metadata.namespace={}", edge.namespace));
    paths.push(format!("/api/v1/services?{own}&labelSelector=tier"));
    for selector in ["metadata.name=web", "spec.type=NodePort"] {
        paths.push(with(&edge.slices(), &query("fieldSelector", selector)));
    }

    let mut answered = Vec::new();
    for path in paths.iter().map(|path| with(path, "resourceVersion=0")) {
        for accept in [FORMS[0].list, FORMS[1].list, FORMS[3].list] {
            let ask = async |api: &bothy_tests::Api| {
                let reply = api.request("GET", &path).header("accept", accept).send().await;
                if reply.status == 200 { Ok(List::of(&reply)) } else { Err(reply.status) }
            };
            let wanted = ask(&edge.upstream).await;
            assert_eq!(ask(&edge.hub).await, wanted, "{path} as {accept}");
            answered.extend(wanted.map(|list| (path.clone(), accept, list)));
        }
    }
    edge.reboot_offline().await;
    for (path, accept, wanted) in answered {
        assert_eq!(list(&edge.hub, &path, accept).await, wanted, "{path} as {accept}");
    }
}

#[tokio::test]
async fn objects_enter_and_leave_a_watch_as_they_do_the_api_servers() {
    let edge = Edge::start(|agent| agent).await;
    furnish(&edge).await;
    let services = edge.path("services");
    let mut pairs = Vec::new();
    for selector in [
        query("labelSelector", "tier=web"),
        query("labelSelector", "tier notin (db),!zone"),
        query("fieldSelector", "spec.type=NodePort"),
    ] {
        for accept in ENCODINGS {
            let path = with(&services, &selector);
            let version = list(&edge.hub, &with(&path, "resourceVersion=0"), accept).await.version;
            let path = with(&path, &format!("resourceVersion={version}"));
            let open = async |api| Events::open(api, &path, accept).await;
            pairs.push((open(&edge.hub).await, open(&edge.upstream).await, path.clone()));
        }
    }

    let labels = |labels: Value| json!({"metadata": {"labels": labels}});
    for (name, patch) in [
        ("db", labels(json!({"tier": "web"}))),
        ("db", labels(json!({"note": "inside"}))),
        ("web", labels(json!({"tier": "db"}))),
        ("web", labels(json!({"note": "outside"}))),
        ("web", labels(json!({"tier": null, "zone": null}))),
        ("blank", json!({"spec": {"type": "NodePort"}})),
        ("web", json!({"spec": {"type": "ClusterIP"}})),
        ("bare", labels(json!({"zone": "a"}))),
    ] {
        edge.upstream.patch(&format!("{services}/{name}"), patch).await;
    }
    for name in ["bare", "blank", "db"] {
        edge.upstream.delete(&format!("{services}/{name}")).await;
    }
    // Every selector has the last, and none has its namesake in another namespace.
    let spec = json!({"type": "NodePort", "ports": [{"port": 80}]});
    let last = json!({"metadata": {"name": "last", "labels": {"tier": "web"}}, "spec": spec});
    let elsewhere = format!("/api/v1/namespaces/{}/services", edge.cluster.namespace().await);
    for path in [&elsewhere, &services] {
        edge.upstream.create(path, last.clone()).await;
    }

    for (mut hub, mut upstream, path) in pairs {
        loop {
            let wanted = upstream.next().await;
            assert_eq!(hub.next().await, wanted, "{path}");
            if wanted.object.name == "last" {
                break;
            }
        }
    }
}
