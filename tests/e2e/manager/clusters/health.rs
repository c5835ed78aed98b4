//! Heartbeats, Ready and the taints.

use std::time::{Duration, Instant};

use bothy_tests::eventually;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{CLUSTERS, Centre, GRACE, condition, path, start_manager, taints};

impl Centre {
    pub(super) async fn lapse_and_return(&self) {
        let gauge = async |name: &str| {
            self.manager.metric(&format!("cluster_{name}{{member_cluster=\"beats\"}}")).await
        };
        self.add("beats", json!({})).await;
        self.beating("beats", async {
            self.report("beats", "True").await;
            let ready = self.shows("beats", "no taint", |it| taints(it).is_empty()).await;
            assert_eq!(
                [gauge("ready_state").await, gauge("node_number").await],
                [Some(1.0), Some(3.0)]
            );
            // When a later one has run out of time, so would this have.
            self.add("mute", json!({})).await;
            self.is_unreachable("mute", "ClusterStatusNeverUpdated").await;
            assert_eq!(self.admin.get(&path("beats")).await, ready);
        })
        .await;

        let lost = self.is_unreachable("beats", "ClusterStatusUnknown").await;
        assert_eq!(condition(&lost, "Ready")["status"], "Unknown");
        assert_eq!(lost["spec"]["taints"][0]["effect"], "NoSchedule");
        assert_eq!(
            [gauge("ready_state").await, gauge("node_number").await],
            [Some(0.0), Some(3.0)]
        );
        self.beating("beats", async {
            for (ready, wanted) in [("False", &["not-ready"][..]), ("True", &[])] {
                self.report("beats", ready).await;
                self.shows("beats", "its taints", |it| taints(it) == wanted).await;
            }
            self.report("beats", "Unknown").await;
        })
        .await;
        self.tells("beats", "TaintClusterSucceed").await;
    }

    pub(super) async fn silence_across_a_restart(&mut self) {
        let is_settled =
            |it: &Value| it["spec"]["syncMode"] == "Push" || taints(it).contains(&"unreachable");
        eventually("all to settle", async || {
            self.admin.get(CLUSTERS).await["items"].as_array().unwrap().iter().all(is_settled)
        })
        .await;
        self.manager.terminate().await;
        // Torn away, a Cluster takes with it only the rights that the manager made.
        self.admin.patch(&path("kept"), json!({"metadata": {"finalizers": null}})).await;
        self.admin.delete(&path("kept")).await;
        let writes = || {
            let mut all = self.cluster.audit_with(r#""userAgent":"bothy-manager/"#);
            // Warnings are sent again, for the API server to turn away.
            all.retain(|it| it["objectRef"]["resource"] != "events");
            // So is the tidying of the Cluster from the older CRD.
            all.retain(|it| it["responseStatus"]["code"] != 422);
            all.retain(|it| !["get", "list", "watch"].iter().any(|verb| it["verb"] == *verb));
            all.iter().filter(|it| !it["requestURI"].to_string().contains("kept")).count()
        };
        let before = writes();
        let manager = start_manager(&self.cluster, &self.link).await;
        let looks = r#"controller_runtime_reconcile_total{controller="cluster"}"#;
        let count = self.admin.get(CLUSTERS).await["items"].as_array().unwrap().len() as f64;
        eventually("its rights to go", async || self.rights_of("kept").await.len() == 1).await;
        eventually("some resyncs", async || manager.metric(looks).await > Some(4.0 * count)).await;
        assert_eq!(self.rights_of("kept").await, ["system:karmada:kept:agent"]);
        assert_eq!(writes(), before);
        self.manager = manager;
    }

    pub(super) async fn grace_after_an_outage(&self) {
        eventually("Clusters to be served", async || self.admin.try_get(&path("beats")).await)
            .await;
        self.report("beats", "True").await;
        self.shows("beats", "no taint", |it| taints(it).is_empty()).await;
        self.link.refuse();
        self.manager.reports(503, "link").await;
        // The part of the grace period that must not count.
        sleep(Duration::from_secs(2)).await;
        let healed = Instant::now();
        self.link.heal();
        self.is_unreachable("beats", "ClusterStatusUnknown").await;
        assert!(healed.elapsed() >= GRACE);
    }
}
