//! The node role beside YurtHub. `docs/benchmark.md` has the method.

mod bare;
mod churn;
mod clients;
mod idle;
mod latency;
mod outage;
mod run;
mod truth;

use std::path::Path;

use bothy_tests::{Cluster, Joined};
use serde_json::json;

use super::options::{Load, Options};
use super::report::{Figure, Goal, Report, Side};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system";

pub async fn run(options: &Options, report: &mut Report) {
    let peer = options.yurthub.as_deref().map(|program| (Side::Peer, Some(program)));
    let sides: Vec<_> = [(Side::Bothy, None)].into_iter().chain(peer).collect();
    let turns: Vec<Turn> = (0..options.runs)
        .flat_map(|_| &sides)
        .map(|&(side, yurthub)| Turn { side, yurthub })
        .collect();
    for &scale in options.scales.iter().filter(|_| options.wants(Load::IdleNode)) {
        idle::measure(&turns, scale, report).await;
    }
    for &scale in options.scales.iter().filter(|_| options.wants(Load::Services)) {
        run::measure(&turns, scale, report).await;
    }
}

/// One side's run of a load.
#[derive(Clone, Copy)]
struct Turn<'a> {
    side: Side,
    yurthub: Option<&'a Path>,
}

const fn figure(what: &'static str, unit: &'static str, one_in: Option<u32>) -> Figure {
    let goal = match one_in {
        Some(of) => Goal::Share(1, of),
        None => Goal::None,
    };
    Figure::new(what, unit, goal)
}

/// Makes the pool, and lets YurtHub look for its ConfigMaps, without which it does not serve.
async fn furnish(cluster: &Cluster, nodes: impl Iterator<Item = String>) {
    cluster.deploy("crds/nodebuckets.apps.openyurt.io.yaml").await;
    let (api, metadata) = (cluster.admin(), json!({"name": "yurthub"}));
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]});
    api.create(&format!("{RBAC}/roles"), json!({"metadata": metadata, "rules": [rule]})).await;
    let binding = json!({
        "metadata": metadata,
        "roleRef": {"kind": "Role", "name": "yurthub"},
        "subjects": [{"kind": "Group", "name": "openyurt:yurthub"}],
    });
    api.create(&format!("{RBAC}/rolebindings"), binding).await;

    let nodes: Vec<_> = nodes.map(|name| json!({"name": name})).collect();
    let bucket = json!({
        "apiVersion": "apps.openyurt.io/v1alpha1",
        "kind": "NodeBucket",
        "metadata": {"name": Joined::POOL, "labels": {"openyurt.io/pool-name": Joined::POOL}},
        "numNodes": nodes.len(),
        "nodes": nodes,
    });
    let buckets = "/apis/apps.openyurt.io/v1alpha1/nodebuckets";
    bothy_tests::eventually("the CRD to be served", async || api.try_get(buckets).await).await;
    api.create(buckets, bucket).await;
}
