//! What `register` needs before it makes anything, and who makes a member's rights.

use bothy_tests::{CSRS, MEMBER_TOKENS, User, eventually};
use serde_json::{Value, json};

use super::Fleet;
use crate::centre::support::{RBAC, writes};

impl Fleet {
    pub(super) async fn refusals(&self, register: &str) {
        let site = &self.site;
        site.fails(register, "no default StorageClass").await;
        site.fails(&format!("{register} --storage-class typo"), "no StorageClass typo").await;
        let class = json!({
            "metadata": {"name": "local", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
            "provisioner": "kubernetes.io/no-provisioner",
        });
        self.member.admin().create("/apis/storage.k8s.io/v1/storageclasses", class).await;

        let before = self.writes().await;
        let shown = site.ok(&format!("{register} --dry-run --proxy-server-address http://me:hunter2@proxy.example -o yaml")).await;
        assert!(
            shown.contains("kind: PersistentVolumeClaim") && !shown.contains("hunter2"),
            "{shown}"
        );
        let wrong = register.replace(&self.centre.ca_pin(), &self.member.ca_pin());
        site.fails(&wrong, "matches no CA certificate hash").await;
        assert_eq!((self.writes().await, self.csrs().await.len()), (before, 0));

        site.fails(&register.replace("site-1", "stranger"), "has no rights on the control plane")
            .await;
        let csrs = self.csrs().await;
        assert!(
            csrs.len() == 1
                && csrs[0]["metadata"]["name"].as_str().unwrap().starts_with("stranger-")
        );
        assert_eq!(writes(&self.member).await, [""; 0]);
    }

    /// With the rights that Karmada gives to tokens and to the generator. The test is its approver.
    pub(super) async fn under_karmadas_rules(&self, register: &str) {
        let central = self.centre.admin();
        let rule = json!({"apiGroups": ["certificates.k8s.io"], "resources": ["certificatesigningrequests/clusteragent"], "verbs": ["create"]});
        let role = json!({"metadata": {"name": "approved"}, "rules": [rule]});
        central.create(&format!("{RBAC}/clusterroles"), role).await;
        let generator = "system:karmada:agent:rbac-generator";
        for (role, kind, name) in
            [("approved", "Group", MEMBER_TOKENS), ("cluster-admin", "User", generator)]
        {
            let binding = json!({
                "metadata": {"generateName": "karmada-"},
                "roleRef": {"kind": "ClusterRole", "name": role},
                "subjects": [{"kind": kind, "name": name}],
            });
            central.create(&format!("{RBAC}/clusterrolebindings"), binding).await;
        }
        let as_generator = self.centre.api(&User::new(generator, &[]));
        eventually("the bindings to count", async || as_generator.status(CSRS).await == 200).await;
        let approve = async {
            let is_its = |csr: &Value| {
                csr["metadata"]["name"].as_str().unwrap().starts_with("rbac-generator-")
            };
            let csr =
                eventually("its request", async || self.csrs().await.into_iter().find(is_its))
                    .await;
            assert_eq!(csr["spec"]["expirationSeconds"], 600);
            self.centre.approve(csr["metadata"]["name"].as_str().unwrap()).await;
        };
        let register =
            register.replace("site-1", "guest") + " -n kube-public --ephemeral-state --wait=false";
        let (told, ()) = tokio::join!(self.site.ok(&register), approve);
        assert!(told.contains("ClusterRoleBinding system:karmada:guest:agent created"), "{told}");
        let kubeconfig = self.centre.kubeconfig(&User::admin());
        self.site
            .ok(&format!("bothy unregister guest --karmada-config {}", kubeconfig.display()))
            .await;
        self.has_forgotten("guest").await;
    }
}
