//! From two empty clusters to a delivered Work and back, with nothing but the commands.

use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use bothy_tests::{
    Agent, CSRS, Cluster, ControllerManager, MEMBER_TOKENS, NODE_TOKENS, User, eventually, temp_dir,
};
use serde_json::{Value, json};

use super::support::{Deployed, IMAGE, RBAC, Shell, is_deleted, leftovers, writes};

const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";
const INVITE: &str = "bothy token create --print-register-command";

struct Fleet {
    centre: Cluster,
    member: Cluster,
    /// The control plane's administrator.
    admin: Shell,
    /// The member's.
    site: Shell,
}

#[tokio::test]
async fn a_fleet_is_set_up_and_taken_down_by_the_commands_alone() {
    let (centre, member) =
        tokio::join!(Cluster::builder().audit().start(), Cluster::builder().audit().start());
    let signer = ControllerManager::builder(&centre).signing(Duration::from_hours(1000));
    let _signer = signer.controller("bootstrapsigner").spawn();
    let _tokens = ControllerManager::builder(&member).issuing_tokens().spawn();
    let [admin, site] = [&centre, &member].map(|it| Shell::with(&it.kubeconfig(&User::admin())));
    let fleet = Fleet { centre, member, admin, site };

    fleet.admin.fails("bothy token create --print-join-command", "Run bothy init first").await;
    let told =
        fleet.admin.ok(&format!("bothy init --image {IMAGE} --certificate-lifetime 720h")).await;
    assert!(
        told.contains("cluster-info created") && told.contains("--cluster-signing-duration"),
        "{told}"
    );
    let _manager =
        Deployed::find(&fleet.centre, "kube-system", "bothy-manager").await.manager().await;

    Box::pin(fleet.tokens()).await;
    // Both at once, since nothing here finishes the deletion of the namespace that they share.
    let first = fleet.admin.ok(&format!("{INVITE} --cluster-name site-1")).await;
    let second = fleet.admin.ok(&format!("{INVITE} --cluster-name 2")).await;
    Box::pin(fleet.refusals(first.trim())).await;
    Box::pin(fleet.in_a_pod(first.trim(), second.trim())).await;
    Box::pin(fleet.as_a_process(second.trim())).await;

    fleet.admin.ok("bothy deinit").await;
    assert_eq!(leftovers(&fleet.centre).await, [""; 0]);
}

impl Fleet {
    async fn writes(&self) -> (Vec<String>, Vec<String>) {
        (writes(&self.centre).await, writes(&self.member).await)
    }

    async fn csrs(&self) -> Vec<Value> {
        self.centre.admin().get(CSRS).await["items"].as_array().unwrap().clone()
    }

    /// Somebody with one of the Roles for tokens.
    async fn operator(&self, role: &str) -> Shell {
        let binding = json!({
            "metadata": {"name": role},
            "roleRef": {"kind": "Role", "name": format!("bothy:token-{role}")},
            "subjects": [{"kind": "User", "name": role}],
        });
        self.centre
            .admin()
            .create(&format!("{RBAC}/namespaces/kube-system/rolebindings"), binding)
            .await;
        let user = User::new(role, &[]);
        let (api, record) =
            (self.centre.api(&user), "/api/v1/namespaces/kube-system/configmaps/bothy-init");
        eventually("the Role to count", async || api.status(record).await == 200).await;
        Shell::with(&self.centre.kubeconfig(&user))
    }

    async fn tokens(&self) {
        let centre = &self.centre;
        centre.deploy("rbac/operator/tokens.yaml").await;
        let (creator, keeper) = (self.operator("creator").await, self.operator("keeper").await);
        let made = creator
            .json("bothy token create --print-join-command --ttl 3h --description 'für \u{1b}[2J'")
            .await;
        let token = made["token"].as_str().unwrap();
        let (id, secret) = token.split_once('.').unwrap();
        let (address, pin) = (centre.address(), centre.ca_pin());
        let line = format!(
            "bothy join {address} --token {token} --discovery-token-ca-cert-hash {pin} --certificate-lifetime 720h"
        );
        assert_eq!(made["joinCommand"], line);
        let review = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let ask = async || {
            centre.bearer(token).request("POST", review).json(&json!({})).send().await.success()
        };
        let groups =
            eventually("the token to be taken", ask).await.json()["status"]["userInfo"]["groups"]
                .to_string();
        assert!(groups.contains(NODE_TOKENS) && !groups.contains(MEMBER_TOKENS), "{groups}");
        creator.fails("bothy token list", "forbidden").await;
        creator
            .fails("bothy token create --cluster-name a", "cannot give the member a its rights")
            .await;

        let chosen = "abcdef.0123456789abcdef";
        let create = format!(
            "bothy token create {chosen} --ttl 0 --usages signing --groups system:bootstrappers:a"
        );
        assert_eq!(keeper.ok(&create).await, format!("{chosen}\n"));
        keeper.fails(&create, "there is a token abcdef already").await;
        for format in ["table", "wide", "json", "yaml"] {
            let shown = keeper.ok(&format!("bothy token list -o {format}")).await;
            assert!(
                shown.contains(id) && !shown.contains(secret) && !shown.contains('\u{1b}'),
                "{shown}"
            );
        }
        let all = keeper.json("bothy token list --show-secrets").await;
        let expected = json!({
            "id": "abcdef", "token": chosen, "description": "", "expires": null,
            "usages": ["signing"], "groups": ["system:bootstrappers:a"],
        });
        assert!(all["items"].as_array().unwrap().contains(&expected), "{all}");

        let before = writes(centre).await;
        let line = self
            .admin
            .ok(&format!("{INVITE} --cluster-name a --api-server-endpoint '[::1]:6443' --dry-run"))
            .await;
        assert!(
            line.starts_with("bothy register '[::1]:6443' --token '") && line.contains(".****"),
            "{line}"
        );
        keeper.ok(&format!("bothy token delete {id} --dry-run")).await;
        assert_eq!(writes(centre).await, before);
        keeper
            .fails(&format!("bothy token delete zzzzzz {id} {chosen}"), "there is no token zzzzzz")
            .await;
        assert_eq!(keeper.json("bothy token list").await["items"], json!([]));
    }

    async fn refusals(&self, register: &str) {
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

    async fn in_a_pod(&self, register: &str, another: &str) {
        let (site, local, central) = (&self.site, self.member.admin(), self.centre.admin());
        let register = format!(
            "{register} --cluster-provider p --cluster-region r --cluster-zones a,b --enable-cert-rotation \
             --report-secrets KubeCredentials --agent-arg=--cluster-status-update-frequency=1s"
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
            csrs.len() == 2
                && csrs.iter().all(|csr| csr["spec"]["expirationSeconds"] == 720 * 3600)
        );

        let held =
            json!(["karmada.io/execution-controller", "karmada.io/endpointslice-controller"]);
        let delivered = [
            self.deliver("site-1", "plain", json!([])).await,
            self.deliver("site-1", "held", held).await,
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
        let twin = format!("{register} --dry-run")
            .replace(" --cluster-provider", " --ephemeral-state --cluster-provider");
        self.admin.fails(&twin, "a member named site-1 is registered already").await;
        self.admin.fails(&format!("{INVITE} --cluster-name site-1"), "registered already").await;
        self.admin.fails("bothy deinit --keep-crds", "bothy unregister for each: site-1").await;
        self.admin.fails(&unregister, "another member than the one in the kubeconfig").await;
        site.fails("bothy unregister 2", "is the member site-1").await;
        assert!(
            site.ok(&format!("{unregister} --dry-run"))
                .await
                .contains("Cluster site-1 deleted (dry run)")
        );
        assert_eq!(self.writes().await, before);

        site.ok(&unregister).await;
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

    async fn as_a_process(&self, register: &str) {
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

    async fn has_forgotten(&self, member: &str) {
        let central = self.centre.admin();
        assert_eq!(central.status(&format!("{CLUSTERS}/{member}")).await, 404);
        assert_eq!(central.get(&works(member)).await["items"], json!([]));
        assert!(is_deleted(&self.centre, &format!("/api/v1/namespaces/karmada-es-{member}")).await);
        let left = leftovers(&self.centre).await;
        assert!(left.iter().all(|name| !name.contains(&format!(":{member}:"))), "{left:?}");
    }
}

fn works(member: &str) -> String {
    format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{member}/works")
}
