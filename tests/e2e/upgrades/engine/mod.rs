//! A node's own side of a static pod's upgrade, on a real kubelet and containerd. The tests write the orders, so
//! there is no manager.

mod crashes;
mod releases;

use std::fs;

use anyhow::{Context, Result, ensure};
use bothy_api::ota::{self, State, Upgrade};
use bothy_api::static_set::{self, Action, Order, Report};
use bothy_tests::{Api, Node, NodeBuilder, Reply, Site, StaticPod, eventually};
use serde_json::{Value, json};

async fn edge(site: &Site) -> NodeBuilder<'_> {
    site.cluster().deploy_node_kinds().await;
    site.node("edge").agent_flag("--static-pod-health-timeout=20s")
}

/// One static pod on the node, whose first version is `v1`.
struct Subject<'a> {
    node: &'a Node<'a>,
    pod: StaticPod,
    /// The first manifest.
    original: String,
}

impl<'a> Subject<'a> {
    async fn install(node: &'a Node<'a>, name: &'static str, port: u16) -> Self {
        Self::install_with(node, name, port, |_| {}).await
    }

    async fn install_with(
        node: &'a Node<'a>,
        name: &'static str,
        port: u16,
        edit: impl FnOnce(&mut Value),
    ) -> Self {
        let pod = StaticPod { name, port };
        let mut template = pod.template("v1");
        edit(&mut template["spec"]);
        let original = pod.render(&template, "");
        pod.write(node, &original);
        pod.serving(node, "v1").await;
        Self { node, pod, original }
    }

    async fn order(&self, action: Action, version: &str) {
        self.order_with(action, version, |_| {}).await;
    }

    /// Orders a release whose hash is its version, after `edit` has changed its `spec`.
    async fn order_with(&self, action: Action, version: &str, edit: impl FnOnce(&mut Value)) {
        let (api, name) = (self.node.cluster().admin(), self.pod.name);
        let mut template = self.pod.template(version);
        edit(&mut template["spec"]);
        let set = json!({
            "apiVersion": "apps.openyurt.io/v1alpha1",
            "kind": "YurtStaticSet",
            "metadata": {"name": name},
            "spec": {"staticPodManifest": name, "template": template},
        });
        let digest = static_set::digest(&api.apply(&static_set::path("default", name), set).await);
        self.give(Some(Order { action, hash: version.into(), digest, ..self.keep() })).await;
    }

    fn keep(&self) -> Order {
        let name = self.pod.name;
        Order {
            namespace: "default".into(),
            name: name.into(),
            manifest: name.into(),
            ..Order::default()
        }
    }

    async fn give(&self, order: Option<Order>) {
        let annotations = json!({self.keep().key(): order.map(|order| json!(order).to_string())});
        let patch = json!({"metadata": {"annotations": annotations}});
        self.node.cluster().admin().patch("/api/v1/nodes/edge", patch).await;
    }

    async fn report(&self) -> Result<Report> {
        let node = self.node.cluster().admin().try_get("/api/v1/nodes/edge").await?;
        let report =
            &node["metadata"]["annotations"][static_set::report_key("default", self.pod.name)];
        Ok(serde_json::from_str(report.as_str().context("no report")?)?)
    }

    /// Waits until the Node has a report that is `wanted`.
    async fn reports(&self, wanted: impl Fn(&Report) -> bool) -> Report {
        eventually(&format!("a report on {}", self.pod.name), async || {
            let report = self.report().await?;
            ensure!(wanted(&report), "{report:?}");
            Ok(report)
        })
        .await
    }

    /// Waits until the release is reported as failed, and returns the reason.
    async fn fails(&self, version: &str) -> String {
        self.reports(|report| report.has_failed(version, "")).await.reason
    }

    /// Waits until the agent itself shows this state, with `words` in its detail.
    async fn shows(&self, state: State, words: &str) -> Upgrade {
        eventually(&format!("{} to be {state:?} with {words:?}", self.pod.name), async || {
            let all: Vec<Upgrade> =
                serde_json::from_str(&self.node.fetch("127.0.0.1", 10267, ota::UPGRADES).await?)?;
            let own = all.into_iter().find(|it| it.name == self.pod.name).context("not listed")?;
            ensure!(own.state == state && own.detail.contains(words), "{own:?}");
            Ok(own)
        })
        .await
    }

    async fn ask(&self, action: ota::Action) -> Reply {
        let path = action.path("default", &format!("{}-edge", self.pod.name));
        self.node.inside(Api::plain("http://127.0.0.1:10267").request("POST", &path).send()).await
    }

    /// Asks until the agent agrees, which after a restart it may not at first.
    async fn gets(&self, action: ota::Action) {
        let agreed = async || self.ask(action).await.success().map(drop);
        eventually(&format!("{action:?} of {}", self.pod.name), agreed).await;
    }

    /// Leaves a release with its images on the node, to be confirmed.
    async fn stage(&self, version: &str) {
        self.order(Action::Stage, version).await;
        self.reports(|it| it.attempted == version && it.phase == static_set::Phase::Staged).await;
        self.gets(ota::Action::Pull).await;
        self.shows(State::Pulled, "").await;
    }

    fn manifest(&self) -> String {
        self.pod.manifest(self.node)
    }

    /// The release in its manifest, which must be whole.
    fn release(&self) -> String {
        let pod: Value = serde_json::from_str(&self.manifest()).unwrap();
        pod["metadata"]["annotations"][static_set::HASH].as_str().unwrap_or_default().into()
    }

    /// Checks that the first manifest is in place, and returns the life of its pod.
    async fn is_as_it_was(&self) -> String {
        assert_eq!(self.manifest(), self.original);
        self.pod.serving(self.node, "v1").await
    }
}

/// Waits until the manifest directory has these files and no other, hidden or not.
async fn holds_only(node: &Node<'_>, names: &str) {
    eventually("the manifest directory to be tidy", async || {
        let entries = fs::read_dir(node.manifest_dir())?;
        let mut found: Vec<_> =
            entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        found.sort();
        ensure!(found.join(" ") == names, "{found:?}");
        Ok(())
    })
    .await;
}
