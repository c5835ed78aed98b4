//! With real agents in two real members, one of them behind a link that is cut.

use bothy_tests::{Agent, Cluster, Link, ManagerBuilder, User, unique};
use serde_json::{Value, json};

use super::{
    super::{
        members::{gone, has},
        support::*,
    },
    evicting,
};

const WEB: &str = "web-deployment";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

pub async fn a_member_that_is_cut_off_loses_only_what_a_policy_moves(centre: &Cluster) {
    let patient = evicting(centre).await.start().await;
    let clusters =
        <[_; 2]>::from(tokio::join!(Cluster::shared(), Cluster::shared_without_watch_cache()));
    let (fleet, link) = (
        Fleet { cluster: centre, api: centre.admin(), namespace: unique("test") },
        Link::to(centre),
    );
    let start = async |short: &str, member: &Cluster, url: &str| {
        let name = fleet.member(short);
        centre.add_member(&name).await;
        let labels = json!({"test": fleet.namespace});
        fleet.api.patch(&fleet.member_path(short), json!({"metadata": {"labels": labels}})).await;
        let central = centre.kubeconfig_at(&User::member(&name), url);
        let agent = Agent::builder().member(&name, &central, &member.kubeconfig(&User::admin()));
        let agent = agent
            .flag("cluster-lease-duration", "4s")
            .flag("cluster-status-update-frequency", "1s")
            .start()
            .await;
        centre.member_is_ready(&name).await;
        agent
    };
    let urls = [link.url(), centre.url().to_string()];
    let _agents =
        tokio::join!(start("a", clusters[0], &urls[0]), start("b", clusters[1], &urls[1]));
    let [a, b] = clusters.map(Cluster::admin);
    fleet.api.create("/api/v1/namespaces", json!({"metadata": {"name": fleet.namespace}})).await;
    a_bad_revision_stops_at_the_first_wave(&fleet, clusters).await;

    let mut more = divided();
    more["resourceSelectors"] =
        json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}]);
    fleet.send("web", DEPLOYMENT, &[], more).await;
    let (web, binding) = (fleet.apply(deployment("web", 4)).await, fleet.binding_path(WEB));
    for member in clusters {
        has(&member.admin(), &web, "/spec/replicas", 2).await;
        member.roll_out(&web).await;
    }
    fleet.has(&web, "/status/availableReplicas", json!(4)).await;
    let (copy, old) = (a.get(&web).await, fleet.delivered(WEB, &["a", "b"]).await.remove(0));
    let named = format!(
        "{WORKS}/works?fieldSelector=metadata.name%3D{}",
        old["metadata"]["name"].as_str().unwrap()
    );
    let now = fleet.api.get(&named).await["metadata"]["resourceVersion"].take();
    let mut history =
        centre.admin().watch(&format!("{named}&resourceVersion={}", now.as_str().unwrap())).await;

    // With no policy, a member that is unreachable keeps everything, also across a restart.
    link.cut();
    drop(patient);
    let flags = ["--cluster-monitor-grace-period=3s", "--cluster-monitor-period=200ms"];
    let _manager =
        flags.into_iter().fold(evicting(centre).await, ManagerBuilder::arg).start().await;
    fleet
        .has(&fleet.member_path("a"), "/spec/taints/0/key", json!("cluster.karmada.io/unreachable"))
        .await;
    fleet.apply(config_map("later", "")).await;
    fleet.send("later", CONFIG_MAP, &[], json!({})).await;
    fleet.delivered("later-configmap", &["b"]).await;
    let spec = fleet.api.get(&binding).await["spec"].take();
    assert_eq!(
        (&spec["clusters"][0]["replicas"], &spec["gracefulEvictionTasks"]),
        (&json!(2), &Value::Null)
    );
    assert_eq!(fleet.api.get(&work_path(&old)).await, old);

    let when =
        |status| json!([{"conditionType": "Ready", "operator": "In", "statusValues": [status]}]);
    let spec = json!({
        "targetClusters": fleet.only(&["a"]),
        "addOnConditions": when("Unknown"),
        "removeOnConditions": when("True"),
        "taints": [{"key": "example.com/lost", "effect": "NoExecute"}],
    });
    fleet.policy("ClusterTaintPolicy", "lost", spec).await;
    has(&b, &web, "/spec/replicas", 4).await;
    fleet.has(&binding, "/status/aggregatedStatus/1/health", json!("Unhealthy")).await;
    fleet
        .has(&binding, "/spec/gracefulEvictionTasks/0/fromCluster", fleet.member("a").into())
        .await;
    clusters[1].roll_out(&web).await;

    // In every state that the Works have had, four replicas were both wanted and available.
    let mut available = [2, 2];
    loop {
        let work = history.next().await["object"].take();
        let is_deleted = work["metadata"]["deletionTimestamp"].is_string();
        let counts = [
            &manifest(&work)["spec"]["replicas"],
            &work["status"]["manifestStatuses"][0]["status"]["availableReplicas"],
        ];
        let at = usize::from(work["metadata"]["namespace"] != old["metadata"]["namespace"]);
        available[at] = if is_deleted {
            0
        } else {
            counts.map(|it| it.as_u64().unwrap_or(0)).into_iter().min().unwrap()
        };
        assert!(available[0] + available[1] >= 4, "{work}");
        if is_deleted {
            break;
        }
    }
    assert_eq!(a.get(&web).await, copy);
    link.heal();
    gone(&a, &web).await;
    fleet.gone(&work_path(&old)).await;
    centre.member_is_ready(&fleet.member("a")).await;
    assert_eq!(b.get(&web).await["spec"]["replicas"], 4);
}

async fn a_bad_revision_stops_at_the_first_wave(fleet: &Fleet<'_>, clusters: [&Cluster; 2]) {
    let [a, b] = clusters.map(Cluster::admin);
    let policy = fleet.stage("shop", json!({"waves": [fleet.only(&["a"])]}), json!({})).await;
    let shop = fleet.release("shop", 1, "web:1").await;
    for member in clusters {
        has(&member.admin(), &shop, IMAGE, "web:1").await;
        member.roll_out(&shop).await;
    }
    fleet.condition("shop-deployment", "RolledOut", "Complete").await;
    let copy = b.get(&shop).await;

    fleet.set_rollout(&policy, json!({"waves": [fleet.only(&["a"])], "timeout": "2s"})).await;
    fleet.release("shop", 1, "web:broken").await;
    // The old pod is still available beside the new one, which Karmada's rule takes for healthy.
    let generation = has(&a, &shop, IMAGE, "web:broken").await["metadata"]["generation"].take();
    a.patch(
        &format!("{shop}/status"),
        json!({"status": {"observedGeneration": generation, "replicas": 2}}),
    )
    .await;
    fleet.has(&shop, "/status/replicas", json!(3)).await;
    let why = fleet.condition("shop-deployment", "RolledOut", "Halted").await;
    assert!(
        why.ends_with(&format!("in {}: it was not healthy within 2s", fleet.member("a"))),
        "{why}"
    );
    fleet.manifests_have("shop-deployment", IMAGE, json!({"a": "web:broken", "b": "web:1"})).await;
    assert_eq!(b.get(&shop).await, copy);

    fleet.release("shop", 1, "web:2").await;
    has(&a, &shop, IMAGE, "web:2").await;
    clusters[0].roll_out(&shop).await;
    has(&b, &shop, IMAGE, "web:2").await;
    fleet.api.delete(&shop).await;
    gone(&a, &shop).await;
}
