//! What the CRD refuses, and what the manager fills in.

use std::fs;

use bothy_tests::{Cluster, eventually, repository};
use serde_json::{Value, json};

use super::{CLUSTERS, Centre, FINALIZER, cluster, path, taints};
use crate::{centre::support::CRDS, cluster::fleet::CRD};

/// Grades, each with one range of cores.
fn models(grades: &[(u8, Value, Value)]) -> Value {
    let model = |(grade, min, max): &(u8, Value, Value)| json!({"grade": grade, "ranges": [{"name": "cpu", "min": min, "max": max}]});
    grades.iter().map(model).collect()
}

/// Under a CRD without rules, a Cluster that breaks them all.
pub async fn store_an_old_one(centre: &Cluster) {
    let file = fs::read_to_string(repository().join("deploy").join(CRD)).unwrap();
    let mut lax: Value = serde_saphyr::from_str(&file).unwrap();
    lax["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let (admin, name) = (centre.admin(), "clusters.cluster.karmada.io");
    // As the manager of the fields that the present CRD is then applied by.
    let request = admin.request("PATCH", &format!("{CRDS}/{name}?fieldManager=kubectl")).json(&lax);
    request.header("content-type", "application/apply-patch+yaml").send().await.success().unwrap();
    let spec = json!({
        "syncMode": "Pull", "provider": "My Cloud", "zone": "a b", "zones": ["c"], "proxyURL": "ftp://a",
        "taints": [{"key": "a b", "effect": "PreferNoSchedule"}],
        "resourceModels": models(&[(1, json!(3), json!(4)), (0, json!(0), json!(2))]),
    });
    let old = cluster(&old_name(), spec);
    let make = async || admin.request("POST", CLUSTERS).json(&old).send().await.success();
    eventually("the old CRD", make).await;
}

fn old_name() -> String {
    "o".repeat(50)
}

impl Centre {
    pub(super) async fn validation(&self) {
        let trial = async |name: &str, mut spec: Value| {
            spec["syncMode"] = spec.get("syncMode").cloned().unwrap_or("Pull".into());
            let request = self.admin.request("POST", &format!("{CLUSTERS}?dryRun=All"));
            request.json(&cluster(name, spec)).send().await
        };
        eventually("the rules", async || trial("a.b", json!({})).await.status == 422).await;
        assert_eq!(trial(&"a".repeat(49), json!({})).await.status, 422);
        let taint = json!({"key": "a", "effect": "NoSchedule"});
        let mut mixed = models(&[(0, json!(0), json!(1)), (1, json!(1), json!(2))]);
        mixed[1]["ranges"][0]["name"] = "memory".into();
        for (field, value, cause) in [
            ("syncMode", json!("Both"), "spec.syncMode"),
            ("provider", json!("My Cloud"), "spec.provider"),
            ("region", json!("a".repeat(64)), "spec.region"),
            ("zones", json!(["a", "-"]), "spec.zones[1]"),
            ("zone", json!("b"), "cannot both be set"),
            ("proxyURL", json!("ftp://a"), "socks5://"),
            ("taints", json!([{"key": "a b", "effect": "NoSchedule"}]), "taints[0].key"),
            ("taints", json!([{"key": "a", "value": "?", "effect": "NoExecute"}]), "[0].value"),
            ("taints", json!([{"key": "a", "effect": "PreferNoSchedule"}]), "[0].effect"),
            ("taints", json!([taint, taint]), "Duplicate"),
            ("resourceModels", mixed, "same resources"),
            (
                "resourceModels",
                models(&[(0, json!(0), json!(1)), (0, json!(1), json!(2))]),
                "same grade",
            ),
            (
                "resourceModels",
                models(&[(5, json!(2), json!(3)), (0, json!(0), json!(1))]),
                "contiguous",
            ),
        ] {
            let mut spec = json!({"zones": ["a"]});
            spec[field] = value;
            let reply = trial("a", spec).await;
            assert!(reply.status == 422 && reply.text().contains(cause), "{cause}: {reply:?}");
        }
        let empty =
            json!({"provider": "", "region": "", "zone": "", "proxyURL": "", "zones": ["a"]});
        for spec in [empty, json!({"zone": "a", "zones": ["a"], "proxyURL": "socks5://a:1"})] {
            trial(&"a".repeat(48), spec).await.success().unwrap();
        }

        let old = old_name();
        self.admin.patch(&path(&old), json!({"spec": {"region": "north"}})).await;
        let old = self.is_unreachable(&old, "ClusterStatusNeverUpdated").await;
        assert_eq!(
            (&old["metadata"]["finalizers"][0], &old["spec"]["region"]),
            (&json!(FINALIZER), &json!("north"))
        );
    }

    pub(super) async fn defaults(&self) {
        let spec = json!({"zone": "z", "taints": [{"key": "drain", "effect": "NoExecute"}]});
        let plain = self.add("plain", spec).await;
        let spec = &plain["spec"];
        assert_eq!((&spec["zone"], &spec["zones"]), (&Value::Null, &json!(["z"])));
        assert_eq!(taints(&plain), ["drain", "not-ready"]);
        assert!(spec["taints"][0]["timeAdded"].is_string());
        assert_eq!(spec["resourceModels"][8]["ranges"][0]["min"], "128");
        let namespace = self.admin.get("/api/v1/namespaces/karmada-es-plain").await;
        assert_eq!(namespace["metadata"]["labels"]["karmada.io/system"], "true");
        assert_eq!(self.tells("plain", "CreateExecutionSpaceSucceed").await["type"], "Normal");

        let given =
            models(&[(9, json!("4"), json!(8)), (0, json!(1), json!(2)), (3, json!(2), json!(4))]);
        let most = json!(i64::MAX.to_string());
        let sorted =
            models(&[(0, json!("0"), json!(2)), (3, json!(2), json!(4)), (9, json!("4"), most)]);
        let pushed = self.add("pushed", json!({"syncMode": "Push", "resourceModels": given})).await;
        assert_eq!(pushed["spec"]["resourceModels"], sorted);
        assert_eq!(self.tells("pushed", "PushNotSupported").await["type"], "Warning");
        assert_eq!(self.rights_of("pushed").await, [""; 0]);
    }
}
