//! Each form of spec, on the shared cluster.

use bothy_tests::{eventually, unique};
use serde_json::{Value, json};

use super::{
    super::managed, POOL, POOLS, REVISION, Shop, image_for, in_pool, pod, running, template,
};

#[tokio::test]
async fn a_set_follows_its_pools_and_a_bad_tweak_holds_up_no_other() {
    let shop = Shop::open(&Box::pin(managed()).await.0).await;
    let names = ["fen", "moor", "quay"].map(unique);
    let [fen, moor, quay] = names.each_ref().map(String::as_str);
    let site = json!({"operation": "add", "path": "/spec/template/spec/hostname", "value": "{{nodepool-name}}"});
    let everywhere = json!({"nodepoolSelector": {}, "tweaks": {"replicas": 2, "patches": [site]}});
    let workload = json!({"workloadTemplate": {"deploymentTemplate": template("till")}, "workloadTweaks": [everywhere]});
    let spec = json!({"nodepoolSelector": shop.selector(), "pools": [quay], "workload": workload, "revisionHistoryLimit": 1});
    let set = shop.create("v1beta1/YurtAppSet", "till", &spec).await;
    set.says("PoolFound", "False", &format!("These do not exist: {quay}")).await;
    set.hears("NoFindPools", "no matched nodepools").await;
    for pool in [fen, moor, quay] {
        shop.pool(pool, json!({})).await;
    }
    let paths = set.runs_in([fen, moor, quay]).await;
    shop.sees(
        &paths[0],
        pod(json!({"hostname": fen, "nodeSelector": {"apps.openyurt.io/nodepool": fen}})),
    )
    .await;
    set.hears("Successful CreateWorkload", fen).await;
    set.says("AppReady", "False", "NotAllWorkloadsReady").await;
    for path in &paths {
        let status = json!({"observedGeneration": 1, "replicas": 2, "readyReplicas": 2, "updatedReplicas": 2});
        shop.api.patch(&format!("{path}/status"), json!({"status": status})).await;
    }
    let counts = json!({"totalWorkloads": 3, "readyWorkloads": 3, "updatedWorkloads": 3});
    shop.sees(&set.path, json!({"status": counts})).await;
    set.says("AppReady", "True", "AllWorkloadsReady").await;

    let bad = |pool, path| json!({"pools": [pool], "tweaks": {"patches": [{"operation": "add", "path": path, "value": 1}]}});
    let tweaks =
        json!([bad(fen, "/spec/no/where"), bad(moor, "/spec/replicaz"), image_for(quay, "till:2")]);
    let status = set.tweak(tweaks).await["status"].take();
    shop.sees(&paths[2], running("till:2")).await;
    shop.sees(&paths[2], json!({"spec": {"replicas": 1}})).await;
    shop.sees(&paths[2], json!({"metadata": {"labels": {REVISION: status["currentRevision"]}}}))
        .await;
    set.says("AppUpdated", "False", &format!("{fen}: workloadTweaks[0]: cannot add")).await;
    set.hears("Failed UpdateWorkload", &format!(r#"{moor}: unknown field "spec.replicaz""#)).await;
    assert_eq!(shop.api.get(&paths[1]).await["metadata"]["generation"], 1);
    assert_eq!(shop.owned("controllerrevisions", "till").await.len(), 2);

    let mut in_vain = image_for(fen, "till:3");
    in_vain["tweaks"]["containerImages"][0]["name"] = "tlil".into();
    set.tweak(json!([in_vain])).await;
    set.says("AppUpdated", "True", "").await;
    set.says("Accepted", "False", "has no container").await;
    eventually("one revision", async || shop.owned("controllerrevisions", "till").await.len() == 1)
        .await;

    for pool in [moor, quay] {
        shop.api
            .patch(&format!("{POOLS}/{pool}"), json!({"metadata": {"labels": {"shop": null}}}))
            .await;
    }
    set.runs_in([fen, quay]).await;
    shop.api.delete(&format!("{POOLS}/{fen}")).await;
    set.runs_in([quay]).await;
    set.hears("Successful DeleteWorkload", fen).await;
}

#[tokio::test]
async fn a_topology_needs_no_node_pool_and_patches_as_kubectl_does() {
    let cluster = &Box::pin(managed()).await.0;
    let shop = Shop::open(cluster).await;
    let named =
        |names: &str| Value::from_iter(names.chars().map(|it| json!({"name": it, "value": "2"})));
    let till = |mut fields: Value| {
        fields["name"] = "till".into();
        json!({"containers": [fields]})
    };
    let patches = [
        till(json!({"image": "till:2", "env": named("ECA"), "args": ["b"]})),
        till(json!({"env": [{"name": "B", "$patch": "delete"}, {"name": "D", "value": null}]})),
        till(
            json!({"env": [{"$patch": "replace"}, {"name": "Z"}], "ports": [{"containerPort": 81}]}),
        ),
        till(
            json!({"env": named("E"), "$setElementOrder/env": [{"name": "D"}, {"name": "B"}, {"name": "E"}]}),
        ),
        json!({
            "containers": [{"name": "scale", "image": "scale:1"}],
            "volumes": [{"name": "v", "$retainKeys": ["name", "hostPath"], "hostPath": {"path": "/srv"}}],
        }),
    ];
    let mut base = template("till");
    let spec = &mut base["spec"]["template"]["spec"];
    spec["volumes"] = json!([{"name": "v", "emptyDir": {}}]);
    spec["containers"] = json!([{"name": "till", "image": "till:1", "args": ["a"], "env": named("ABCD"), "ports": [{"containerPort": 80}]}]);
    let pools = ["a", "b", "c", "d", "e"];
    let entries = pools.iter().zip(&patches).map(|(name, patch)| {
        json!({"name": name, "replicas": 2, "nodeSelectorTerm": in_pool(name), "patch": pod(patch.clone())})
    });
    let spec = json!({
        "selector": base["spec"]["selector"], "workloadTemplate": {"deploymentTemplate": base},
        "topology": {"pools": Value::from_iter(entries)},
    });
    let set = shop.create("v1alpha1/YurtAppSet", "till", &spec).await;
    let plain = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": base["spec"]});
    for (path, patch) in set.runs_in(pools).await.iter().zip(patches) {
        let patch = pod(patch).to_string();
        let args = ["patch", "--local", "--filename=-", "--output=json", "--patch", &patch];
        let theirs = cluster.kubectl().run_with_input(&args, &plain.to_string()).await;
        let mut theirs: Value = serde_json::from_str(&theirs).unwrap();
        shop.sees(path, pod(theirs["spec"]["template"]["spec"].take())).await;
    }
    let status = json!({"replicas": 10, "poolReplicas": {"a": 2}, "templateType": "Deployment", "totalWorkloads": 5});
    shop.sees(&set.path, json!({"status": status})).await;

    // Its workloads are replaced, where v1beta1's form forbids another kind.
    let templates = json!({"deploymentTemplate": null, "statefulSetTemplate": template("till")});
    let pools = json!([{"name": "a", "nodeSelectorTerm": in_pool("a")}]);
    set.edit(json!({"workloadTemplate": templates, "topology": {"pools": pools}})).await;
    set.runs_in([]).await;
    let status =
        json!({"replicas": 0, "poolReplicas": {"a": 0, "b": null}, "templateType": "StatefulSet"});
    shop.sees(&set.path, json!({"status": status})).await;
    set.says("PoolProvisioned", "True", "").await;
    set.hears("SuccessfulUpdatePool", "Create 1 StatefulSet: a").await;

    // Another selector fits neither the revisions' labels nor a StatefulSet, such as yurt-manager's.
    let labels = json!({"app": "till", "tier": "b", POOL: "b"});
    let theirs = json!({"metadata": {"generateName": "till-b-", "labels": labels}, "spec": template("till")["spec"]});
    shop.api.create(&shop.all("statefulsets"), theirs).await;
    let pools = ["a", "b"].map(|name| json!({"name": name, "nodeSelectorTerm": in_pool(name)}));
    let selector = json!({"matchLabels": {"tier": "b"}});
    let spec =
        json!({"selector": selector, "revisionHistoryLimit": 1, "topology": {"pools": pools}});
    let status = set.edit(spec).await["status"].take();
    set.says("PoolUpdated", "False", "a: undo the change, or delete the workload").await;
    set.says("PoolUpdated", "False", "b: undo the change, and do not delete").await;
    eventually("only the present revision", async || {
        let all = shop.owned("controllerrevisions", "till").await;
        all.len() == 1 && all[0]["metadata"]["name"] == status["currentRevision"]
    })
    .await;
}

#[tokio::test]
async fn a_daemon_makes_stateful_sets_that_tolerate_their_pools() {
    let shop = Shop::open(&Box::pin(managed()).await.0).await;
    let (quay, taints) =
        (unique("quay"), |key| json!({"taints": [{"key": key, "effect": "NoSchedule"}]}));
    shop.pool(&quay, taints("salt")).await;
    let mut base = template("till");
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}});
    base["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    let spec = json!({
        "selector": base["spec"]["selector"], "nodepoolSelector": shop.selector(),
        "workloadTemplate": {"statefulSetTemplate": base},
    });
    let daemon = shop.create("v1alpha1/YurtAppDaemon", "till", &spec).await;
    let [path] = daemon.runs_in([&quay]).await;
    let tolerates = |key| pod(json!({"tolerations": [{"key": key, "operator": "Exists"}]}));
    shop.sees(&path, tolerates("salt")).await;
    shop.sees(
        &daemon.path,
        json!({"status": {"nodepools": [quay], "templateType": "StatefulSet"}}),
    )
    .await;
    shop.api.patch(&format!("{POOLS}/{quay}"), json!({"spec": taints("wind")})).await;
    shop.sees(&path, tolerates("wind")).await;

    daemon.edit(json!({"workloadTemplate": {"statefulSetTemplate": {"spec": {"serviceName": "other"}}}})).await;
    daemon.says("WorkLoadUpdated", "False", "delete the workload to have it made anew").await;
    shop.api.delete(&path).await;
    let spec = json!({"serviceName": "other", "selector": {"matchLabels": {POOL: quay}}});
    shop.sees(&path, json!({"spec": spec})).await;
    daemon.says("WorkLoadUpdated", "True", "").await;
}
