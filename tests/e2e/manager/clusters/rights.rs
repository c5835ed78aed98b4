//! A member's rights: what they allow, and who keeps them.

use bothy_tests::{Api, eventually};
use serde_json::{Value, json};

use super::{CLUSTERS, Centre, LEASES, RBAC, SECRETS, cluster, path, user, work, works};

const API_SERVICE: &str = "/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.cluster.karmada.io";

async fn status(api: &Api, method: &str, path: &str, body: &Value) -> u16 {
    let request = match method {
        "GET" | "DELETE" => api.request(method, path),
        "PATCH" => api
            .request(method, path)
            .json(body)
            .header("content-type", "application/merge-patch+json"),
        _ => api.request(method, path).json(body),
    };
    request.send().await.status
}

fn named(name: &str) -> Value {
    json!({"metadata": {"name": name}})
}

impl Centre {
    /// The names of its roles and bindings.
    pub(super) async fn rights_of(&self, member: &str) -> Vec<String> {
        let mut names = Vec::new();
        for plural in ["clusterroles", "clusterrolebindings", "roles", "rolebindings"] {
            let list = self.admin.get(&format!("{RBAC}/{plural}")).await;
            let all = list["items"].as_array().unwrap().iter();
            names.extend(all.map(|one| one["metadata"]["name"].as_str().unwrap().to_owned()));
        }
        names.retain(|name| name.contains(&format!(":{member}:")));
        names
    }

    pub(super) async fn confinement(&self) {
        tokio::join!(self.add("mine", json!({})), self.add("theirs", json!({})));
        let marks = json!({"resourcebinding.karmada.io/name": "a", "resourcebinding.karmada.io/namespace": "b"});
        let delivered = json!({"name": "one", "annotations": marks, "finalizers": ["a.example/b"]});
        let [mut own, other] = [
            self.admin.create(&works("mine"), work(delivered.clone())).await,
            self.admin.create(&works("theirs"), work(delivered.clone())).await,
        ];
        self.admin.create(LEASES, named("theirs")).await;
        let me = self.cluster.api(&user("mine"));
        let elections = LEASES.replace("karmada-cluster", "karmada-system");
        let dry = |path: &str| format!("{path}?dryRun=All");
        own["metadata"]["finalizers"] = json!([]);
        let (one, new) = (format!("{}/one", works("mine")), work(json!({"name": "new"})));
        for (method, path, body) in [
            ("GET", works("mine"), &Value::Null),
            ("POST", works("mine"), &new),
            ("PUT", one.clone(), &own),
            ("PATCH", format!("{one}/status"), &json!({"status": {}})),
            ("POST", dry(LEASES), &named("mine")),
            ("POST", elections.clone(), &named("karmada-agent-mine")),
            ("POST", SECRETS.into(), &named("mine-impersonator")),
        ] {
            let allowed = async || status(&me, method, &path, body).await < 300;
            eventually(&format!("{method} {path} to be allowed"), allowed).await;
        }

        // The admission policies take a moment to count.
        let forged = work(json!({"name": "forged", "annotations": marks}));
        let mut labelled = cluster("mine", json!({"syncMode": "Pull"}));
        labelled["metadata"]["labels"] = json!({"tier": "trusted"});
        let mut token = json!({"type": "kubernetes.io/service-account-token"});
        token["metadata"] =
            json!({"name": "mine", "annotations": {"kubernetes.io/service-account.name": "a"}});
        for (collection, object) in [
            (CLUSTERS, cluster("unborn", json!({"syncMode": "Pull"}))),
            (CLUSTERS, labelled),
            (LEASES, named("unborn")),
            (&elections, named("karmada-agent-unborn")),
            (SECRETS, named("theirs")),
            (SECRETS, token),
            (&works("mine"), forged),
        ] {
            let refused = async || status(&me, "POST", &dry(collection), &object).await == 403;
            eventually(&format!("{object} to be refused"), refused).await;
        }

        let all = works("theirs");
        let objects = [
            format!("{all}/one"),
            format!("{all}/one/status"),
            format!("{LEASES}/theirs"),
            format!("{SECRETS}/theirs"),
            path("theirs"),
            path("theirs/status"),
        ];
        let mut requests = vec![
            ("GET", format!("{all}?watch=true")),
            ("GET", "/apis/work.karmada.io/v1alpha1/works".into()),
            ("PATCH", path("mine")),
            ("PUT", path("mine")),
        ];
        requests.extend(["GET", "POST", "DELETE"].map(|method| (method, all.clone())));
        for path in objects {
            requests.extend(["GET", "PUT", "PATCH", "DELETE"].map(|method| (method, path.clone())));
        }
        // Agents may list Clusters, and with open enrolment get them.
        requests.retain(|(method, path)| *method != "GET" || !path.starts_with(CLUSTERS));
        for (method, path) in requests {
            assert_eq!(status(&me, method, &path, &other).await, 403, "{method} {path}");
        }
        assert_eq!(self.admin.get(&all).await["items"], json!([other]));
    }

    pub(super) async fn repairs(&self) {
        let name = "system:karmada:kept:agent";
        let by_hand = self.admin.create(&format!("{RBAC}/clusterroles"), named(name)).await;
        self.add("kept", json!({})).await;
        assert_eq!(self.rights_of("kept").await.len(), 8);

        let role = format!("{RBAC}/namespaces/karmada-es-kept/roles/{name}-work");
        let rules = self.admin.get(&role).await["rules"].take();
        self.admin.patch(&role, json!({"rules": []})).await;
        eventually("the repair", async || self.admin.get(&role).await["rules"] == rules).await;
        let binding = format!("{RBAC}/clusterrolebindings/{name}");
        self.admin.delete(&binding).await;
        eventually("the binding", async || self.admin.try_get(&binding).await).await;
        assert_eq!(self.admin.get(&format!("{RBAC}/clusterroles/{name}")).await, by_hand);
    }

    pub(super) async fn under_karmada(&self) {
        // The Service does not exist, so nothing is dialled.
        let aggregated = json!({
            "metadata": {"labels": {"kube-aggregator.kubernetes.io/automanaged": null}},
            "spec": {"service": {"namespace": "default", "name": "absent"}},
        });
        self.admin.patch(API_SERVICE, aggregated).await;
        eventually("the controller to stop", async || {
            self.manager.log().contains("off, since Karmada")
        })
        .await;
        assert_eq!(self.manager.metric("cluster_ready_state").await, None);
        let binding = format!("{RBAC}/clusterrolebindings/system:karmada:mine:agent");
        self.admin.delete(&binding).await;
        assert_eq!(self.rights_of("mine").await.len(), 7);

        self.admin.delete(API_SERVICE).await;
        eventually("the controller to go on", async || self.admin.try_get(&binding).await).await;
    }
}
