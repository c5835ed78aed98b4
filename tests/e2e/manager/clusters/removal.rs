//! The deletion of a Cluster, where no kube-controller-manager helps.

use std::fs;

use bothy_tests::{Agent, Cluster, User, eventually, repository};
use serde_json::{Value, json};

use super::{CLUSTERS, Centre, LEASES, SECRETS, condition, path, taints, user, work, works};
use crate::centre::support::CRDS;

const EXECUTION: &str = "karmada.io/execution-controller";

impl Centre {
    async fn has_removed(&self, name: &str) {
        eventually(&format!("{name} to go"), async || self.admin.status(&path(name)).await == 404)
            .await;
        for path in [format!("/api/v1/namespaces/karmada-es-{name}"), format!("{LEASES}/{name}")] {
            assert_eq!(self.admin.status(&path).await, 404, "{path}");
        }
        assert_eq!(self.admin.get(&works(name)).await["items"], json!([]));
        assert_eq!(self.rights_of(name).await, [""; 0]);
        let series = format!("cluster_ready_state{{member_cluster=\"{name}\"}}");
        eventually("its series to go", async || self.manager.metric(&series).await.is_none()).await;
        self.tells(name, "RemoveExecutionSpaceSucceed").await;
    }

    pub(super) async fn removal_of_a_live_member(&self) {
        let (member, name) = (Cluster::shared().await, "lives");
        let invitation = fs::read_to_string(repository().join("deploy/rbac/member.yaml")).unwrap();
        let apply = ["apply", "--server-side", "--validate=false", "--filename=-"];
        self.cluster.kubectl().run_with_input(&apply, &invitation.replace("member1", name)).await;
        let (centre, local) =
            (self.cluster.kubeconfig(&user(name)), member.kubeconfig(&User::admin()));
        let agent = Agent::builder().member(name, &centre, &local).patient();
        let flags = "--leader-elect=false --cluster-lease-duration=2s --cluster-status-update-frequency=1s \
                     --cluster-success-threshold=0s --enable-cluster-resource-modeling=false";
        let agent = flags.split(' ').fold(agent, |it, flag| it.arg(flag)).start().await;
        let is_ready =
            |it: &Value| condition(it, "Ready")["status"] == "True" && taints(it).is_empty();
        self.shows(name, "Ready", is_ready).await;

        let namespace = member.namespace().await;
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": namespace}});
        let mut wanted = work(json!({"name": "a", "finalizers": [EXECUTION]}));
        wanted["spec"] = json!({"workload": {"manifests": [map]}});
        let (site, delivered) =
            (member.admin(), format!("/api/v1/namespaces/{namespace}/configmaps/a"));
        self.admin.create(&works(name), wanted.clone()).await;
        eventually("the delivery", async || site.try_get(&delivered).await).await;
        self.admin.delete(&path(name)).await;
        self.has_removed(name).await;
        assert_eq!(site.status(&delivered).await, 404);
        assert_eq!(self.cluster.api(&user(name)).status(CLUSTERS).await, 403);

        // The name again, this time with nothing but the certificate.
        agent.kill();
        self.cluster.deploy("rbac/operator/open-enrolment.yaml").await;
        agent.restart().await;
        self.shows(name, "Ready again", is_ready).await;
        self.admin.create(&works(name), wanted).await;
        eventually("the next delivery", async || site.try_get(&delivered).await).await;
        // Or the parts that follow would wait for it to be missed.
        agent.kill();
        self.report(name, "Unknown").await;
    }

    pub(super) async fn removal_of_the_kind(&self) {
        let before = self.admin.get(&works("theirs")).await["items"].take();
        let definition = format!("{CRDS}/clusters.cluster.karmada.io");
        self.admin.delete(&definition).await;
        eventually("the CRD to go", async || self.admin.status(&definition).await == 404).await;
        assert!(before[0].is_object());
        assert_eq!(self.admin.get(&works("theirs")).await["items"], before);
        assert_eq!(self.rights_of("theirs").await.len(), 8);
    }

    pub(super) async fn removal_of_one_that_dies(&self) {
        let name = "dies";
        let secret = |name: &str| json!({"namespace": "karmada-cluster", "name": name});
        self.add(
            name,
            json!({"secretRef": secret(name), "impersonatorSecretRef": secret("other")}),
        )
        .await;
        for name in [name, "other"] {
            self.admin.create(SECRETS, json!({"metadata": secret(name)})).await;
        }
        let held = |name: &str| work(json!({"name": name, "finalizers": [EXECUTION]}));
        self.beating(name, async {
            self.report(name, "True").await;
            self.admin.create(&works(name), held("first")).await;
            self.admin.delete(&path(name)).await;
            // Each is deleted by another look, and the agent still gets its time.
            for next in ["second", "third"] {
                self.admin.create(&works(name), held(next)).await;
                let path = format!("{}/{next}", works(name));
                eventually("the Work's deletion", async || {
                    self.admin.get(&path).await["metadata"]["deletionTimestamp"].is_string()
                })
                .await;
            }
            assert_eq!(self.admin.get(&works(name)).await["items"].as_array().unwrap().len(), 3);
            assert_eq!(self.rights_of(name).await.len(), 8);
        })
        .await;
        self.has_removed(name).await;
        let left = async |name: &str| self.admin.status(&format!("{SECRETS}/{name}")).await;
        assert_eq!([left(name).await, left("other").await], [404, 200]);
    }
}
