//! A member's life, with its agent from a Deployment and from `--write-config`.

use std::{fs, os::unix::fs::PermissionsExt};

use bothy_tests::{Agent, User, eventually, temp_dir};
use serde_json::{Value, json};

use super::{CLUSTERS, Fleet, INVITE, works};
use crate::centre::support::{Deployed, is_deleted, leftovers, writes};

impl Fleet {
    /// Returns the path of what the Work delivered.
    async fn deliver(&self, member: &str, name: &str, more: Value) -> String {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}});
        let work = json!({
            "apiVersion": "work.karmada.io/v1alpha1", "kind": "Work",
            "metadata": {"name": name, "finalizers": more}, "spec": {"workload": {"manifests": [map]}},
        });
        self.centre.admin().create(&works(member), work).await;
        let path = format!("/api/v1/namespaces/default/configmaps/{name}");
        eventually("the delivery", async || self.member.admin().status(&path).await == 200).await;
        path
    }

    /// The same by a policy, for a Work that the manager would put back.
    async fn propagate(&self, name: &str) -> String {
        let (central, maps) = (self.centre.admin(), "/api/v1/namespaces/default/configmaps");
        let selector = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name});
        let policy = json!({
            "apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy",
            "metadata": {"name": name}, "spec": {"resourceSelectors": [selector], "placement": {}},
        });
        central
            .create(
                "/apis/policy.karmada.io/v1alpha1/namespaces/default/propagationpolicies",
                policy,
            )
            .await;
        central.create(maps, json!({"metadata": {"name": name}})).await;
        let path = format!("{maps}/{name}");
        eventually("the delivery", async || self.member.admin().status(&path).await == 200).await;
        path
    }

    pub(super) async fn in_a_pod(&self, register: &str, another: &str) {
        let (site, local, central) = (&self.site, self.member.admin(), self.centre.admin());
        let register = format!(
            "{register} --cluster-provider p --cluster-region r --cluster-zones a,b --enable-cert-rotation \
             --report-secrets KubeCredentials --agent-arg=--cluster-status-update-frequency=1s \
             --agent-arg=--cluster-lease-renew-interval-fraction=0.05"
        );
        // As if it had been cut short before the Deployment.
        site.ok(&format!("{register} --wait=false")).await;
        local.delete("/apis/apps/v1/namespaces/bothy-system/deployments/bothy-agent").await;
        let root = temp_dir();
        let start = async {
            let deployed = Deployed::find(&self.member, "bothy-system", "bothy-agent").await;
            assert_eq!(
                deployed.pod["volumes"][0]["persistentVolumeClaim"]["claimName"],
                "bothy-agent"
            );
            deployed.agent("site-1", root.path()).await
        };
        let (told, agent) = tokio::join!(site.ok(&register), Box::pin(start));
        assert!(told.contains("and Ready"), "{told}");
        assert!(!agent.log().contains("has no effect"), "{}", agent.log());
        let spec = &central.get(&format!("{CLUSTERS}/site-1")).await["spec"];
        assert_eq!(
            json!([spec["provider"], spec["region"], spec["zones"]]),
            json!(["p", "r", ["a", "b"]])
        );
        let csrs = self.csrs().await;
        assert!(
            csrs.len() == 3
                && csrs.iter().all(|csr| csr["spec"]["expirationSeconds"] == 720 * 3600)
        );

        let held =
            json!(["karmada.io/execution-controller", "karmada.io/endpointslice-controller"]);
        let delivered = [
            self.deliver("site-1", "plain", json!([])).await,
            self.deliver("site-1", "held", held).await,
            self.propagate("placed").await,
        ];
        let reported = "/api/v1/namespaces/karmada-cluster/secrets/site-1";
        let lease = "/apis/coordination.k8s.io/v1/namespaces/karmada-cluster/leases/site-1";
        eventually("the reports", async || {
            [central.status(reported).await, central.status(lease).await] == [200; 2]
        })
        .await;

        let before = writes(&self.member).await;
        site.ok(&register).await;
        assert_eq!(writes(&self.member).await, before);
        let before = self.writes().await;
        let kubeconfig = self.centre.kubeconfig(&User::admin());
        let unregister =
            format!("bothy unregister site-1 --karmada-config {}", kubeconfig.display());
        site.fails(another, "registered already, as site-1").await;
        let twin = format!("{register} --ephemeral-state");
        self.admin.fails(&twin, "a member named site-1 is registered already").await;
        self.admin.fails(&format!("{INVITE} --cluster-name site-1"), "registered already").await;
        self.admin.fails("bothy deinit --keep-crds", "bothy unregister for each: site-1").await;
        self.admin.fails(&unregister, "another member than the one in the kubeconfig").await;
        site.fails("bothy unregister 2", "is the member site-1").await;
        let wrong = self.member.kubeconfig(&User::admin());
        let wrong = format!("bothy unregister site-1 --karmada-config {}", wrong.display());
        site.fails(&wrong, "is another cluster").await;
        let told = site.run(&format!("{unregister} --dry-run")).await.all;
        assert!(
            told.contains("Cluster site-1 deleted (dry run)") && told.contains("--keep-workloads"),
            "{told}"
        );
        assert_eq!(self.writes().await, before);

        assert!(site.ok(&unregister).await.contains("What its Works delivered is deleted"));
        for path in delivered.iter().map(String::as_str).chain([
            "/api/v1/namespaces/kube-system/configmaps/bothy-works-site-1",
            "/apis/coordination.k8s.io/v1/namespaces/bothy-system/leases/karmada-agent-site-1",
            "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/karmada-controller-manager:karmada-site-1",
        ]) {
            assert_eq!(local.status(path).await, 404, "{path}");
        }
        assert_eq!(leftovers(&self.member).await, [""; 0]);
        self.has_forgotten("site-1").await;
        assert_eq!([central.status(reported).await, central.status(lease).await], [404; 2]);
        assert!(!is_deleted(&self.centre, "/api/v1/namespaces/karmada-cluster").await);
    }

    pub(super) async fn as_a_process(&self, register: &str) {
        let (site, local) = (&self.site, self.member.admin());
        let told = site.ok(&format!("{register} -n default --write-config 'my agent'")).await;
        let directory = site.home.path().join("my agent");
        let config = directory.join("member-agent.yaml");
        assert!(told.contains(&format!("bothy-agent --config '{}'", config.display())), "{told}");
        let private =
            |file: fs::DirEntry| file.metadata().unwrap().permissions().mode() & 0o777 == 0o600;
        assert!(fs::read_dir(&directory).unwrap().flatten().all(private));
        let agent = Agent::builder().flag("config", &config).patient();
        let _agent =
            agent.flag("metrics-bind-address", "0").flag("health-probe-bind-address", "0").spawn();
        let delivered = self.deliver("2", "kept", json!(["karmada.io/execution-controller"])).await;
        let lease = "/apis/coordination.k8s.io/v1/namespaces/karmada-cluster/leases/2";
        eventually("the heartbeat", async || self.centre.admin().status(lease).await == 200).await;

        let kubeconfig = self.centre.kubeconfig(&User::admin());
        let finish = format!(
            "bothy unregister 2 --only control-plane --karmada-config {}",
            kubeconfig.display()
        );
        site.fails(&finish, "still reports").await;
        // With the member's own certificate, which cannot remove its rights.
        let told = site.ok("bothy unregister 2 --keep-workloads").await;
        assert!(told.contains("--only control-plane") && told.contains("my agent"), "{told}");
        assert_eq!(leftovers(&self.member).await, [""; 0]);
        site.ok(&finish).await;
        self.has_forgotten("2").await;
        assert_eq!(local.status(&delivered).await, 200);
        assert!(!is_deleted(&self.member, "/api/v1/namespaces/default").await);
    }
}
