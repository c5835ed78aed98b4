//! traefik at the control plane, in front of two real members.

use std::collections::BTreeSet;

use anyhow::ensure;
use bothy_tests::{Agent, Cluster, Traefik, User, eventually};
use serde_json::{Value, json};

use super::{
    super::support::{DEPLOYMENT, control_plane, deployment, manager},
    EXPORT, Fleet, IMPORT, INGRESS, MULTI_INGRESS, SERVICE, SLICE, backend, import, object, rule,
    service, slice,
};

const BACKENDS: [(&str, &str); 5] = [
    ("192.0.2.1:8080", "web in a"),
    ("192.0.2.2:8080", "web in b"),
    ("192.0.2.3:8080", "cart in a"),
    ("192.0.2.4:8080", "cart in b"),
    ("192.0.2.5:8080", "spare in a"),
];

/// Waits until a run of requests is answered by just these.
async fn answers(traefik: &Traefik, url: &str, wanted: &[&str]) {
    let (host, path) = url.split_at(url.find('/').unwrap());
    eventually(&format!("{url} to be answered by {wanted:?}"), async || {
        let mut found = BTreeSet::new();
        for _ in 0..6 {
            found.insert(traefik.ask(host, path).await?);
        }
        ensure!(found.iter().eq(wanted), "{found:?}");
        Ok(())
    })
    .await;
}

async fn join(fleet: &Fleet<'_>, short: &str, member: &Cluster) -> Agent {
    let (name, centre) = (fleet.member(short), fleet.cluster);
    centre.add_member(&name).await;
    fleet
        .api
        .patch(
            &fleet.member_path(short),
            json!({"metadata": {"labels": {"test": fleet.namespace}}}),
        )
        .await;
    let agent = Agent::builder()
        .member(&name, &centre.kubeconfig(&User::member(&name)), &member.kubeconfig(&User::admin()))
        .flag("cluster-status-update-frequency", "1s")
        .flag("cluster-lease-duration", "2s");
    let agent = agent.start().await;
    centre.member_is_ready(&name).await;
    agent
}

/// The manager's writes to the kinds that it derives.
fn writes(centre: &Cluster) -> Vec<String> {
    let kinds = ["services", "endpointslices", "ingresses", "multiclusteringresses"];
    let write = |event: Value| {
        let (verb, kind) = (event["verb"].as_str()?, event["objectRef"]["resource"].as_str()?);
        let is_write = !["get", "list", "watch"].contains(&verb) && kinds.contains(&kind);
        is_write.then(|| format!("{verb} {kind}"))
    };
    centre.audit_with("\"userAgent\":\"bothy-manager").into_iter().filter_map(write).collect()
}

#[tokio::test]
async fn traefik_routes_hosts_and_paths_to_two_members_and_leaves_one_that_goes_away() {
    let (centre, a, b) =
        tokio::join!(control_plane(), Cluster::shared(), Cluster::shared_without_watch_cache());
    let first = manager(&centre).await.start().await;
    let fleet = Fleet::on(&centre, &[]).await;
    let Some(traefik) = Traefik::or_skip(&centre, &fleet.namespace, &BACKENDS) else { return };
    let (api, namespace) = (&fleet.api, format!("/api/v1/namespaces/{}", fleet.namespace));
    api.patch(&namespace, json!({"metadata": {"labels": null}})).await;
    let agents = tokio::join!(join(&fleet, "a", a), join(&fleet, "b", b));

    // Workloads, Services and a policy are all that it takes.
    let selectors = [DEPLOYMENT, SERVICE].into_iter().flat_map(|kind| {
        ["web", "cart"].map(|name| json!({"apiVersion": kind.0, "kind": kind.1, "name": name}))
    });
    fleet.send("shop", SERVICE, &[], json!({"resourceSelectors": Vec::from_iter(selectors)})).await;
    for object in [deployment("web", 1), service("web"), deployment("cart", 1), service("cart")] {
        fleet.apply(object).await;
    }
    let (web, cart) = (backend("web", json!(80)), backend("cart", json!("http")));
    let rules = [
        rule("shop.example", &[("/", web), ("/cart", cart.clone())]),
        rule("cart.example", &[("/v1", cart)]),
    ];
    let wish = fleet.apply(object(MULTI_INGRESS, "shop", json!({"rules": rules}))).await;
    for (address, text) in BACKENDS {
        let (name, member) = text.split_once(" in ").unwrap();
        let (member, service) =
            (if member == "a" { a } else { b }.admin(), name.replace("spare", "web"));
        eventually("the Service", async || {
            member.try_get(&fleet.place_of(SERVICE, &service)).await
        })
        .await;
        let slice = slice(name, &service, address.trim_end_matches(":8080"));
        member.apply(&fleet.place_of(SLICE, name), slice).await;
    }
    answers(&traefik, "shop.example/", &["spare in a", "web in a", "web in b"]).await;
    answers(&traefik, "shop.example/cart/1", &["cart in a", "cart in b"]).await;
    answers(&traefik, "cart.example/v1", &["cart in a", "cart in b"]).await;
    answers(&traefik, "cart.example/", &["404"]).await;
    answers(&traefik, "other.example/cart", &["404"]).await;
    let both = [fleet.member("a"), fleet.member("b")];
    let status = json!({
        "loadBalancer": {"ingress": [{"ip": Traefik::ADDRESS}]},
        "serviceLocations": [{"name": "cart", "clusters": both}, {"name": "web", "clusters": both}],
    });
    fleet.has(&wish, "/status", status).await;

    // A manager that was down writes what changed meanwhile, and no more.
    first.terminate().await;
    let spare = api.get(&fleet.place_of(SLICE, &format!("imported-{}-spare", both[0]))).await;
    let work = spare["metadata"]["annotations"]["work.karmada.io/name"].as_str().unwrap();
    let work =
        format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{}/works/{work}", both[0]);
    a.admin().delete(&fleet.place_of(SLICE, "spare")).await;
    fleet.has(&work, "/metadata/deletionGracePeriodSeconds", json!(0)).await;
    let before = writes(&centre).len();
    let second = manager(&centre).await.start().await;
    fleet.gone(&work).await;
    answers(&traefik, "shop.example/", &["web in a", "web in b"]).await;
    assert_eq!(writes(&centre)[before..], ["delete endpointslices"]);

    // Karmada's way: a exports the Service, and b imports it.
    a.deploy("crds/serviceexports.multicluster.x-k8s.io.yaml").await;
    b.deploy("crds/serviceimports.multicluster.x-k8s.io.yaml").await;
    fleet.send("export", EXPORT, &["a"], json!({})).await;
    fleet.send("import", IMPORT, &["b"], json!({})).await;
    for object in [object(EXPORT, "till", Value::Null), import("till"), import("cart")] {
        fleet.apply(object).await;
    }
    for address in ["192.0.2.8", "192.0.2.9"] {
        a.admin().apply(&fleet.place_of(SLICE, "till"), slice("till", "till", address)).await;
        fleet.endpoints_are(&b.admin(), "derived-till", &[address]).await;
    }
    let derived = fleet.place_of(SERVICE, "derived-till");
    let copy = eventually("the derived Service", async || b.admin().try_get(&derived).await).await;
    assert!(
        copy["spec"]["clusterIP"].is_string() && copy["spec"]["ports"][0]["port"] == 8000,
        "{copy}"
    );
    a.admin().delete(&fleet.place_of(SLICE, "till")).await;
    fleet.endpoints_are(&b.admin(), "derived-till", &[]).await;
    fleet.endpoints_are(&b.admin(), "derived-cart", &["192.0.2.3", "192.0.2.4"]).await;

    // b falls silent. Its backends would still answer.
    agents.1.kill();
    second.terminate().await;
    let watchful = ["--cluster-monitor-period=200ms", "--cluster-monitor-grace-period=3s"];
    let _third =
        watchful.into_iter().fold(manager(&centre).await, |it, flag| it.arg(flag)).start().await;
    answers(&traefik, "shop.example/", &["web in a"]).await;
    answers(&traefik, "cart.example/v1", &["cart in a"]).await;
    fleet.has(&wish, "/status/trafficBlockClusters", json!([both[1]])).await;
    agents.1.restart().await;
    answers(&traefik, "shop.example/", &["web in a", "web in b"]).await;

    // To uninstall the kinds takes nothing away, and the endpoints are still followed.
    for crd in
        ["multiclusteringresses.networking.karmada.io", "serviceimports.multicluster.x-k8s.io"]
    {
        let crd = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{crd}");
        api.delete(&crd).await;
        fleet.gone(&crd).await;
    }
    a.admin().apply(&fleet.place_of(SLICE, "web"), slice("web", "web", "192.0.2.5")).await;
    answers(&traefik, "shop.example/", &["spare in a", "web in b"]).await;
    for path in [fleet.place_of(INGRESS, "shop"), derived] {
        assert_eq!(api.status(&path).await, 200, "{path}");
    }
}
