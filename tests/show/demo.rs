//! One agent, in both its roles, through an outage. Every step is checked: one that does not hold ends the demo.

use std::time::Instant;

use anyhow::ensure;
use bothy_tests::{Agent, Cluster, Kubectl, Link, User, eventually};
use serde_json::{Value, json};

const WORK: &str = "/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-member1/works/till";
const PODS: &str = "/api/v1/namespaces/default/pods";

/// A kubectl command, as it is shown.
struct Query {
    title: &'static str,
    args: &'static str,
}

const APPLIED: Query = Query {
    title: "control plane",
    args: "get works -n karmada-es-member1 \
           -o custom-columns=WORK:.metadata.name,APPLIED:.status.conditions[?(@.type==\"Applied\")].status",
};
const WORKLOAD: Query = Query {
    title: "member",
    args: "get deployment/till configmap/prices --ignore-not-found \
           -o custom-columns=KIND:.kind,NAME:.metadata.name,IMAGE:..image,TEA:.data.tea",
};
const NODE_PODS: Query = Query {
    title: "node",
    args: "get pods -A --field-selector spec.nodeName=edge -o custom-columns=POD:.metadata.name",
};

impl Query {
    /// Waits until the rows under the heading are these, and prints them.
    async fn expect(&self, kubectl: &Kubectl, rows: &[&str]) {
        let args: Vec<_> = self.args.split(' ').collect();
        let output = eventually(&format!("the {} to show {rows:?}", self.title), async || {
            let output = kubectl.try_run(&args).await?;
            let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
            ensure!(output.lines().skip(1).map(words).eq(rows.iter().copied()), "\n{output}");
            Ok(output)
        })
        .await;
        let command = self.args.split(" -o ").next().unwrap_or_default();
        print_command(self.title, command, &output);
    }
}

fn print_command(place: &str, command: &str, output: &str) {
    println!("   {place}$ kubectl {command}");
    output.lines().for_each(|line| println!("     {line}"));
}

async fn kubectl(place: &str, kubectl: &Kubectl, command: &str) {
    print_command(place, command, &kubectl.run(&command.split(' ').collect::<Vec<_>>()).await);
}

fn work(image: &str, tea: &str) -> Value {
    let labels = json!({"app": "till"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "till", "image": image}]}});
    let manifests = json!([
        {
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "default", "name": "till"},
            "spec": {"selector": {"matchLabels": labels}, "template": pod},
        },
        {
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": "prices"},
            "data": {"tea": tea},
        },
    ]);
    json!({
        "apiVersion": "work.karmada.io/v1alpha1", "kind": "Work", "metadata": {"name": "till"},
        "spec": {"workload": {"manifests": manifests}},
    })
}

fn pod(name: &str) -> Value {
    let containers = json!([{"name": name, "image": name}]);
    json!({"metadata": {"name": name}, "spec": {"nodeName": "edge", "containers": containers}})
}

async fn install(control_plane: &Cluster) {
    for path in ["crds", "rbac/node.yaml", "rbac/member.yaml"] {
        control_plane.deploy(path).await;
    }
    let works = WORK.trim_end_matches("/till");
    eventually("Works to be served", async || control_plane.admin().try_get(works).await).await;
}

pub async fn run() {
    let (start, mut number) = (Instant::now(), 0);
    let mut step = |text: &str| {
        number += 1;
        println!("\n{number}. {text} [{:.0} s]", start.elapsed().as_secs_f64());
    };

    step("Start a control plane and a member cluster: a real etcd and kube-apiserver each.");
    let (control_plane, member) = tokio::join!(Cluster::start(), Cluster::start());
    install(&control_plane).await;
    let (centre, at_centre, at_member) =
        (control_plane.admin(), control_plane.kubectl(), member.kubectl());
    println!("   control plane  {}\n   member         {}", control_plane.url(), member.url());

    step("Start bothy-agent, as the hub of node \"edge\" and the agent of member \"member1\".");
    let link = Link::to(&control_plane);
    let member_agent = User::new("system:karmada:agent:member1", &[]);
    let as_member = control_plane.kubeconfig_at(&member_agent, &link.url());
    let agent = Agent::builder()
        .node("edge", &link.url(), &control_plane.kubeconfig(&User::node("edge")))
        .member("member1", &as_member, &member.kubeconfig(&User::admin()))
        .start()
        .await;
    let at_node = agent.kubectl();
    println!("   It reaches the control plane over a link that the demo can cut.");
    println!("   The node's clients use its hub, at {}.", agent.url());

    step("Deliver a workload: a Work for the member, and a pod for the node.");
    centre.apply(WORK, work("till:1", "2.00")).await;
    centre.create(PODS, pod("camera")).await;
    let delivered = ["Deployment till till:1 <none>", "ConfigMap prices <none> 2.00"];
    APPLIED.expect(&at_centre, &["till True"]).await;
    WORKLOAD.expect(&at_member, &delivered).await;
    // This is how kubelet asks for its pods.
    let mut watch = agent.api().watch("/api/v1/pods?fieldSelector=spec.nodeName%3Dedge").await;
    assert_eq!(watch.next().await["object"]["metadata"]["name"], "camera");
    NODE_PODS.expect(&at_node, &["camera"]).await;
    agent.committed().await;

    step("Cut the link. At the centre, work goes on: a new image, a new price and a second pod.");
    link.cut();
    centre.apply(WORK, work("till:2", "2.50")).await;
    centre.create(PODS, pod("scanner")).await;

    step("Kill the agent with SIGKILL, and damage the member.");
    agent.kill();
    kubectl("member", &at_member, "delete deployment till").await;
    kubectl("member", &at_member, r#"patch configmap prices -p {"data":{"tea":"0.01"}}"#).await;
    WORKLOAD.expect(&at_member, &["ConfigMap prices <none> 0.01"]).await;

    step("Start the agent again. The link is still down, so the hub answers from its disk.");
    let before = link.traffic();
    agent.restart().await;
    NODE_PODS.expect(&at_node, &["camera"]).await;
    let unknown = agent.api().request("GET", "/api/v1/services").send().await;
    assert!(unknown.status >= 500, "a list that was never cached got {unknown:?}");
    println!("   Services were never cached. They get {}, not an empty list.", unknown.status);

    step("The agent has repaired the member, from the Work that it stored.");
    WORKLOAD.expect(&at_member, &delivered).await;
    assert_eq!(link.traffic().down, before.down, "the cut link delivered something");

    step("Reconnect. What changed in the meantime arrives.");
    link.heal();
    let updated = ["Deployment till till:2 <none>", "ConfigMap prices <none> 2.50"];
    WORKLOAD.expect(&at_member, &updated).await;
    NODE_PODS.expect(&at_node, &["camera", "scanner"]).await;
    APPLIED.expect(&at_centre, &["till True"]).await;

    step("Stop everything, and remove its files.");
    let status = agent.terminate().await;
    assert!(status.success(), "the agent ended with {status}");
    drop((agent, link, control_plane, member));
    println!("   Every step held.");
}
