//! Both charts installed, upgraded and removed on a real node. One cluster is control plane and member.

use std::{fs, time::Duration};

use anyhow::{Context, ensure};
use bothy_tests::{
    Api, CSRS, ControllerManager, MEMBER_TOKENS, Node, Scheduler, Site, User, eventually, programs,
    repository, temp_dir, webhooks_work,
};
use serde_json::{Value, json};

use super::helm::{AGENT, Helm, MANAGER, chart};
use super::{image, monitoring};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const WEBHOOKS: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/bothy-manager";
const DELIVERED: &str = "/api/v1/namespaces/default/configmaps/delivered";
const MEMBER: &str = "system:karmada:agent:member1";

struct Stage<'a> {
    site: &'a Site,
    node: Node<'a>,
    api: Api,
    helm: Helm,
}

fn values(mut own: Value) -> Value {
    own["image"] = json!({"registry": "localhost", "pullPolicy": "Never"});
    own
}

#[tokio::test]
async fn the_manager_and_the_agent_run_as_pods_from_their_charts() {
    let Some(helm) = Helm::or_skip() else { return };
    let dir = temp_dir();
    image::assemble_ours(dir.path(), concat!("localhost/bothy:", env!("CARGO_PKG_VERSION"))).await;
    let site = Site::builder().with_service_accounts().controller("deployment,replicaset");
    let Some(site) = site.controller("garbagecollector,persistentvolume-binder").or_skip().await
    else {
        return;
    };
    let cluster = site.cluster();
    let signer = ControllerManager::builder(cluster).signing(Duration::from_hours(24));
    let _others = (signer.controller("bootstrapsigner").spawn(), Scheduler::spawn(cluster));
    cluster.publish_cluster_info().await;
    // Without a TLS port, the hub leaves the pods' way to the API server as it is.
    let node = site.node("edge").agent_flag("--proxy-secure-port=0").start().await;
    node.import(&dir.path().join("image.tar"));
    node.open_to_control_plane();

    let stage = Stage { site: &site, node, api: cluster.admin(), helm: helm.on(cluster) };
    stage.install_the_manager().await;
    stage.install_the_agent().await;
    stage.export_what_is_monitored().await;
    tokio::join!(stage.upgrade_the_manager(), stage.upgrade_the_agent_offline());
    stage.uninstall().await;
}

impl Stage<'_> {
    /// From a copy of the chart with an older CRD, beside a CRD that is another's.
    async fn install_the_manager(&self) {
        self.site.cluster().deploy("crds/works.work.karmada.io.yaml").await;
        let (dir, mut copy) = (temp_dir(), programs::command("cp"));
        let older = dir.path().join(MANAGER);
        copy.arg("-rL").arg(chart(MANAGER)).arg(&older);
        programs::output(copy, "").await.unwrap();
        let file = older.join("files/crds/nodepools.apps.openyurt.io.yaml");
        let text = fs::read_to_string(&file).unwrap();
        fs::write(&file, text.replacen("description: ", "description: Formerly ", 1)).unwrap();

        // The site has applied deploy/rbac/node.yaml.
        let words = "install manager --namespace=centre --create-namespace --take-ownership --wait";
        let notes = self.helm.with(words, &older, &values(json!({}))).await.unwrap();
        assert_eq!(notes.matches("left alone").count(), 1, "{notes}");
        assert!(self.crd("nodepools.apps.openyurt.io").await.to_string().contains("Formerly"));
        self.pods("centre", 2, "").await;
        webhooks_work(self.site.cluster()).await;
    }

    async fn install_the_agent(&self) {
        let cluster = self.site.cluster();
        cluster.deploy("rbac/member.yaml").await;
        // Root's, as a new disk is.
        fs::create_dir(self.node.path("/var/disk")).unwrap();
        let here = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["edge"]});
        let volume = json!({"metadata": {"name": "disk"}, "spec": {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": "/var/disk"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }});
        self.api.create("/api/v1/persistentvolumes", volume).await;

        let token = cluster.bootstrap_token(MEMBER_TOKENS).await.to_string();
        let plane = json!({"servers": [self.site.url()], "token": token, "caCertHashes": [cluster.ca_pin()]});
        let settings = values(json!({"clusterName": "member1", "controlPlane": plane}));
        let words = "install agent --namespace=member --create-namespace --wait";
        self.helm.with(words, &chart(AGENT), &settings).await.unwrap();
        let pod = self.pods("member", 1, "").await.remove(0);
        assert!(!pod.to_string().contains(&token));

        let metadata = json!({"name": "delivered", "namespace": "default"});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        let work = json!({"apiVersion": "work.karmada.io/v1alpha1", "kind": "Work",
            "metadata": {"name": "first"}, "spec": {"workload": {"manifests": [map]}}});
        let works = "/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-member1/works";
        self.api.create(works, work).await;
        eventually("the Work to be delivered", async || self.api.try_get(DELIVERED).await).await;

        let csr = self.api.get(CSRS).await["items"][0]["metadata"]["name"].take();
        let approvals = cluster.audit_with(&format!("{}/approval", csr.as_str().unwrap()));
        assert_eq!(approvals[0]["user"]["username"], "system:serviceaccount:centre:bothy-manager");
    }

    async fn export_what_is_monitored(&self) {
        let mut targets = vec![("127.0.0.1".to_owned(), 10267)];
        for pod in [self.pods("centre", 2, "").await, self.pods("member", 1, "").await].concat() {
            let ports = pod["spec"]["containers"][0]["ports"].as_array().unwrap();
            let port =
                &ports.iter().find(|port| port["name"] == "metrics").unwrap()["containerPort"];
            let address = pod["status"]["podIP"].as_str().unwrap();
            targets.push((address.into(), port.as_u64().unwrap().try_into().unwrap()));
        }
        eventually("all that the alerts and the dashboard ask for", async || {
            let mut exported = String::new();
            for (host, port) in &targets {
                exported += &self.node.fetch(host, *port, "/metrics").await?;
            }
            monitoring::check(&exported)
        })
        .await;
    }

    /// To the present CRDs, and to a certificate from a Secret.
    async fn upgrade_the_manager(&self) {
        let cluster = self.site.cluster();
        let both = cluster.serving_credential(&User::new("a", &[]), &["bothy-manager.centre.svc"]);
        let files = json!({"tls.crt": both, "tls.key": both, "ca.crt": cluster.ca()});
        let secret = json!({"metadata": {"name": "tls"}, "stringData": files});
        self.api.create("/api/v1/namespaces/centre/secrets", secret).await;
        let settings = values(json!({"replicas": 1, "certificateSecret": "tls"}));
        let (words, chart) = ("upgrade manager --namespace=centre", chart(MANAGER));
        let upgrade = async || self.helm.with(words, &chart, &settings).await;

        // A replacement strips Helm's marks, and Helm deletes what leaves a release.
        let (kubectl, replaced) = (cluster.kubectl(), "poolservices.network.openyurt.io");
        let file = repository().join(format!("deploy/crds/{replaced}.yaml"));
        kubectl.run(&["replace", "--filename", file.to_str().unwrap()]).await;
        let refusal = upgrade().await.unwrap_err().to_string();
        let remedy = refusal.split("First run: kubectl ").nth(1).expect(&refusal);
        kubectl.run(&Vec::from_iter(remedy.split_whitespace().take(4))).await;
        upgrade().await.unwrap();

        assert!(self.crd(replaced).await["metadata"]["deletionTimestamp"].is_null());
        assert!(!self.crd("nodepools.apps.openyurt.io").await.to_string().contains("Formerly"));
        assert!(self.crd("works.work.karmada.io").await["metadata"]["labels"].is_null());
        self.pods("centre", 1, "--cert-dir").await;
        webhooks_work(cluster).await;
    }

    /// To a kubeconfig for a port where nothing listens, so that only the volume can have the Work.
    async fn upgrade_the_agent_offline(&self) {
        let user = User::new(MEMBER, &["system:karmada:agents"]);
        let kubeconfig = self.site.cluster().kubeconfig_at(&user, "https://127.0.0.1:1");
        let files = json!({"karmada-kubeconfig": fs::read_to_string(kubeconfig).unwrap()});
        let secret = json!({"metadata": {"name": "central"}, "stringData": files});
        self.api.create("/api/v1/namespaces/member/secrets", secret).await;
        let plane = json!({"kubeconfig": {"secret": "central"}});
        let settings = values(json!({"clusterName": "member1", "controlPlane": plane}));
        self.helm.with("upgrade agent --namespace=member", &chart(AGENT), &settings).await.unwrap();

        let pod = self.pods("member", 1, "--karmada-kubeconfig=").await.remove(0);
        self.api.delete(DELIVERED).await;
        eventually("a repair from the volume", async || self.api.try_get(DELIVERED).await).await;
        let address = pod["status"]["podIP"].as_str().unwrap();
        let scrape = async || self.node.fetch(address, 8080, "/metrics").await;
        assert!(eventually("metrics", scrape).await.contains("bothy_link_up{role=\"member\"} 0"));
    }

    async fn uninstall(&self) {
        for words in ["uninstall agent --namespace=member", "uninstall manager --namespace=centre"]
        {
            self.helm.run(words).await.unwrap();
        }
        tokio::join!(self.pods("centre", 0, ""), self.pods("member", 0, ""));
        let roles = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/bothy";
        for (path, status) in [
            (WEBHOOKS, 404),
            (&format!("{roles}:manager"), 404),
            (&format!("{roles}:member"), 404),
            (&format!("{roles}:node"), 200),
            (&format!("{CRDS}/nodepools.apps.openyurt.io"), 200),
            (DELIVERED, 200),
        ] {
            assert_eq!(self.api.status(path).await, status, "{path}");
        }
        let claim =
            self.api.get("/api/v1/namespaces/member/persistentvolumeclaims/bothy-agent").await;
        assert!(claim["metadata"]["deletionTimestamp"].is_null());
    }

    async fn crd(&self, name: &str) -> Value {
        self.api.get(&format!("{CRDS}/{name}")).await
    }

    /// Waits until the namespace has just so many pods, all Ready, not root, and with `argument`.
    async fn pods(&self, namespace: &str, count: usize, argument: &str) -> Vec<Value> {
        let path = format!("/api/v1/namespaces/{namespace}/pods");
        eventually(&format!("{count} pods in {namespace}"), async || {
            let list = self.api.try_get(&path).await?;
            let pods = list["items"].as_array().context("no list")?;
            for pod in pods {
                let arguments = pod["spec"]["containers"][0]["args"].to_string();
                let ready = pod["status"]["containerStatuses"][0]["ready"] == true;
                ensure!(ready && arguments.contains(argument), "{arguments} {}", pod["status"]);
                assert_eq!(pod["spec"]["securityContext"]["runAsNonRoot"], true);
            }
            ensure!(pods.len() == count, "{} pods", pods.len());
            Ok(pods.clone())
        })
        .await
    }
}
