//! CRDs shaped as OpenYurt's are, and what yurt-manager leaves behind.

use serde_json::{Value, json};

use super::{App, POOL, REVISION, each, in_pool, name};

/// With no defaults or rules, and a status that has only this version's fields and needs some. If
/// there are two versions, the webhook that would convert them is gone.
pub fn definition(kind: &str, version: &str) -> Value {
    let mut crd = bothy_tests::crd(&format!("apps.openyurt.io/{version}"), kind);
    let (required, optional): (&[&str], &[&str]) = match (kind, version) {
        ("YurtAppDaemon", _) => (&["currentRevision", "templateType"], &["nodepools"]),
        (_, "v1alpha1") => {
            (&["currentRevision", "templateType", "replicas"], &["readyReplicas", "poolReplicas"])
        }
        _ => (&["currentRevision", "readyWorkloads", "totalWorkloads"], &["updatedWorkloads"]),
    };
    let any = json!({"x-kubernetes-preserve-unknown-fields": true});
    let names =
        [required, optional, &["observedGeneration", "collisionCount", "conditions"]].concat();
    let fields = Value::from_iter(names.into_iter().map(|name| (name, any.clone())));
    let status = json!({"type": "object", "required": required, "properties": fields});
    let stored = &mut crd["spec"]["versions"][0];
    stored["subresources"] = json!({"status": {}});
    stored["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": any, "status": status}});
    if version == "v1beta1" {
        let mut older = stored.clone();
        (older["name"], older["storage"]) = ("v1alpha1".into(), false.into());
        crd["spec"]["versions"].as_array_mut().unwrap().push(older);
        let client = json!({"service": {"namespace": "kube-system", "name": "gone"}});
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
        crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    }
    crd
}

/// Makes a pool's Deployment, and the revision, as yurt-manager would. Returns it as it is stored.
pub async fn deploy(app: &App<'_>, pool: &str, image: &str) -> Value {
    let (api, set) = (&app.shop.api, app.shop.api.get(&app.path).await);
    let owners = json!([{
        "apiVersion": set["apiVersion"], "kind": set["kind"], "name": name(&set),
        "uid": set["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true,
    }]);
    let is_newer = set["spec"]["workload"].is_object();
    let field = if is_newer { "workload" } else { "workloadTemplate" };
    let mut content = set["spec"][field].clone();
    let templates = if is_newer { &mut content["workloadTemplate"] } else { &mut content };
    let template = &mut templates["deploymentTemplate"];
    template["spec"]["strategy"] = json!({});
    template["metadata"]["creationTimestamp"] = Value::Null;
    let (mut labels, mut spec) = (template["metadata"]["labels"].clone(), template["spec"].clone());
    content["$patch"] = "replace".into();
    if is_newer {
        labels["apps.openyurt.io/ref-yurtappset"] = name(&set).into();
    }
    let revision = format!("{}-7c9d5b6f48", name(&set));
    let metadata = json!({"name": revision, "labels": labels, "ownerReferences": owners});
    let record = json!({"metadata": metadata, "data": {"spec": {field: content}}, "revision": 1});
    let made = api.request("POST", &app.shop.all("controllerrevisions")).json(&record).send().await;
    assert!([201, 409].contains(&made.status), "{made:?}");

    spec["selector"]["matchLabels"][POOL] = pool.into();
    for labels in [&mut labels, &mut spec["template"]["metadata"]["labels"]] {
        (labels[POOL], labels[REVISION]) = (pool.into(), revision.as_str().into());
    }
    spec["template"]["spec"]["containers"][0]["image"] = image.into();
    let mut annotations = json!({"apps.openyurt.io/ref-nodepool": pool});
    if set["spec"]["topology"].is_object() {
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [in_pool(pool)]}});
        spec["template"]["spec"]["affinity"] = json!({"nodeAffinity": required});
        annotations = json!({"apps.openyurt.io/patch": ""});
        let entry = each(&set["spec"]["topology"]["pools"]).find(|it| it["name"] == pool).unwrap();
        spec["replicas"] = entry["replicas"].as_i64().unwrap_or(0).into();
    } else {
        spec["template"]["spec"]["nodeSelector"] = json!({"apps.openyurt.io/nodepool": pool});
    }
    let metadata = json!({
        "generateName": format!("{}-{pool}-", name(&set)),
        "labels": labels, "annotations": annotations, "ownerReferences": owners,
    });
    api.create(&app.shop.all("deployments"), json!({"metadata": metadata, "spec": spec})).await
}
