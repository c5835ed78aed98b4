//! A node's owner, with `bothy upgrade` and the admin port.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use bothy_api::ota::{self, Action, State, Upgrade};
use bothy_tests::{Agent, Api, Node, Ran, Reply, bothy, eventually};
use serde_json::{Value, json};

pub struct Owner<'a> {
    node: Option<&'a Node<'a>>,
    address: SocketAddr,
}

impl<'a> Owner<'a> {
    pub fn of(node: &'a Node<'a>) -> Self {
        Self { node: Some(node), address: ([127, 0, 0, 1], 10267).into() }
    }

    pub fn of_agent(agent: &Agent) -> Self {
        Self { node: None, address: agent.admin_address() }
    }

    async fn there<T>(&self, future: impl Future<Output = T>) -> T {
        match self.node {
            Some(node) => node.inside(future).await,
            None => future.await,
        }
    }

    /// Runs `bothy upgrade` with these words.
    pub async fn bothy(&self, words: &str) -> Ran {
        let address = self.address.to_string();
        self.there(bothy(["upgrade", "--address", &address].into_iter().chain(words.split(' '))))
            .await
    }

    pub async fn send(&self, method: &str, path: &str) -> Result<Reply> {
        let request = Api::plain(&format!("http://{}", self.address)).request(method, path);
        self.there(request.try_send()).await
    }

    /// Asks for a pod in `default`, and checks the answer.
    pub async fn gets(&self, action: Action, pod: &str, status: u16, words: &str) {
        let reply = self.send("POST", &action.path("default", pod)).await.unwrap();
        let (found, text) = (reply.status, reply.text());
        assert!(found == status && text.contains(words), "{action:?} {pod}: {found} {text}");
    }

    /// Waits until the entry of this set or DaemonSet has this state.
    pub async fn finds(&self, name: &str, state: State) -> Upgrade {
        eventually(&format!("{name} to be {state:?}"), async || {
            let list = self.send("GET", ota::UPGRADES).await?.success()?;
            let all: Vec<Upgrade> = serde_json::from_slice(&list.body)?;
            let found = all.iter().find(|it| it.name == name && it.state == state);
            found.cloned().with_context(|| format!("{all:?}"))
        })
        .await
    }

    /// A pod as `/pods` has it.
    pub async fn pod(&self, name: &str) -> Result<Value> {
        let list = self.send("GET", "/pods").await?.success()?.json();
        let mut pods = list["items"].as_array().into_iter().flatten();
        pods.find(|pod| pod["metadata"]["name"] == name).cloned().context("no such pod")
    }

    /// Waits until `/pods` shows this condition.
    pub async fn sees(&self, pod: &str, kind: &str, status: &str) {
        eventually(&format!("{kind}={status} on {pod}"), async || {
            let pod = self.pod(pod).await?;
            ensure!(condition(&pod, kind)["status"] == status, "{}", pod["status"]["conditions"]);
            Ok(())
        })
        .await;
    }

    /// Cuts the link, and waits until the agent knows.
    pub async fn cut_off(&self, node: &Node<'_>) {
        node.cut();
        self.sees_link(false).await;
    }

    pub async fn sees_link(&self, up: bool) {
        let line = format!("bothy_link_up{{role=\"node\"}} {}\n", u8::from(up));
        self.measures(&line).await;
    }

    /// Waits until the metrics have this line.
    pub async fn measures(&self, line: &str) {
        let shown =
            async || self.send("GET", "/metrics").await.is_ok_and(|it| it.text().contains(line));
        eventually(line, shown).await;
    }
}

/// An OTA set in `default`.
pub fn static_set(name: &str, template: &Value) -> Value {
    json!({
        "apiVersion": "apps.openyurt.io/v1alpha1",
        "kind": "YurtStaticSet",
        "metadata": {"name": name},
        "spec": {"staticPodManifest": name, "template": template, "upgradeStrategy": {"type": "OTA"}},
    })
}

pub fn condition<'a>(pod: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// Sets one condition of a pod, as a manager does.
pub async fn set_condition(api: &Api, pod: &str, condition: Value) -> Result<()> {
    let patch = json!({"status": {"conditions": [condition]}}).to_string();
    let request = api.request("PATCH", &format!("{pod}/status")).body(patch);
    let request = request.header("content-type", "application/strategic-merge-patch+json");
    request.send().await.success().map(drop)
}

/// Waits until a Node has Events of all these reasons.
pub async fn events(api: &Api, reasons: &[&str]) {
    for reason in reasons {
        let query = format!("fieldSelector=involvedObject.kind%3DNode,reason%3D{reason}");
        let path = format!("/api/v1/namespaces/default/events?{query}");
        eventually(reason, async || api.get(&path).await["items"][0].is_object()).await;
    }
}
