//! From a policy to two members, and then one agent, in both its roles, through an outage.
//! Every step is checked: one that does not hold ends the demo.

use std::time::Instant;

use anyhow::ensure;
use bothy_tests::{Agent, Cluster, Kubectl, Link, Manager, User, eventually};
use serde_json::{Value, json};

const MANIFESTS: &str = include_str!("till.yaml");
const TILL: &str = "/apis/apps/v1/namespaces/default/deployments/till";
const PODS: &str = "/api/v1/namespaces/default/pods";

/// A kubectl command, as it is shown.
struct Query {
    title: &'static str,
    args: &'static str,
}

const MEMBERS: Query = Query {
    title: "control plane",
    args: "get clusters \
           -o custom-columns=MEMBER:.metadata.name,READY:.status.conditions[?(@.type==\"Ready\")].status",
};
const WORKS: Query = Query {
    title: "control plane",
    args: "get works -A -o custom-columns=NAMESPACE:.metadata.namespace,WORK:.metadata.name,\
           REPLICAS:.spec.workload.manifests[0].spec.replicas,\
           APPLIED:.status.conditions[?(@.type==\"Applied\")].status",
};
const SUM: Query = Query {
    title: "control plane",
    args: "get deployment/till -o custom-columns=NAME:.metadata.name,WANTED:.spec.replicas,READY:.status.readyReplicas",
};
const WORKLOAD: Query = Query {
    title: "member1",
    args: "get deployment/till configmap/prices --ignore-not-found \
           -o custom-columns=KIND:.kind,NAME:.metadata.name,IMAGE:..image,TEA:.data.tea",
};
const OTHER_WORKLOAD: Query = Query { title: "member2", ..WORKLOAD };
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

fn pod(name: &str) -> Value {
    let containers = json!([{"name": name, "image": name}]);
    json!({"metadata": {"name": name}, "spec": {"nodeName": "edge", "containers": containers}})
}

pub async fn run() {
    let (start, mut number) = (Instant::now(), 0);
    let mut step = |text: &str| {
        number += 1;
        println!("\n{number}. {text} [{:.0} s]", start.elapsed().as_secs_f64());
    };

    step("Start a control plane and two member clusters: a real etcd and kube-apiserver each.");
    let (control_plane, member, other) =
        tokio::join!(Cluster::start(), Cluster::start(), Cluster::start());
    let (centre, at_centre, at_member) =
        (control_plane.admin(), control_plane.kubectl(), member.kubectl());
    println!("   control plane  {}", control_plane.url());
    println!("   member1        {}\n   member2        {}", member.url(), other.url());

    step(
        "Start bothy-manager, and create two Clusters. It gives each member a namespace and rights.",
    );
    for path in ["crds", "rbac/node.yaml", "rbac/templates.yaml"] {
        control_plane.deploy(path).await;
    }
    let manager = Manager::start(&control_plane).await;
    tokio::join!(control_plane.add_member("member1"), control_plane.add_member("member2"));

    step("Start bothy-agent for each member. That of member1 is also the hub of node \"edge\".");
    let link = Link::to(&control_plane);
    let as_member = control_plane.kubeconfig_at(&User::member("member1"), &link.url());
    let agent = Agent::builder()
        .node("edge", &link.url(), &control_plane.kubeconfig(&User::node("edge")))
        .member("member1", &as_member, &member.kubeconfig(&User::admin()));
    let as_other = control_plane.kubeconfig(&User::member("member2"));
    let other_agent =
        Agent::builder().member("member2", &as_other, &other.kubeconfig(&User::admin()));
    let (agent, other_agent) = tokio::join!(agent.start(), other_agent.start());
    let at_node = agent.kubectl();
    println!("   It reaches the control plane over a link that the demo can cut.");
    println!("   The node's clients use its hub, at {}.", agent.url());
    tokio::join!(
        control_plane.member_is_ready("member1"),
        control_plane.member_is_ready("member2")
    );
    MEMBERS.expect(&at_centre, &["member1 True", "member2 True"]).await;

    step("Apply a Deployment, its ConfigMap, and a policy that divides the replicas two to one.");
    MANIFESTS.lines().for_each(|line| println!("   | {line}"));
    print_command(
        "control plane",
        "apply -f -",
        &at_centre.run_with_input(&["apply", "-f", "-"], MANIFESTS).await,
    );

    step("The manager makes Works of them, which the agents pull and apply.");
    let works = [
        "karmada-es-member1 prices-55f5bd7f46 <none> True",
        "karmada-es-member1 till-5b86fc994 2 True",
        "karmada-es-member2 prices-55f5bd7f46 <none> True",
        "karmada-es-member2 till-5b86fc994 1 True",
    ];
    let delivered = ["Deployment till till:1 <none>", "ConfigMap prices <none> 2.00"];
    WORKS.expect(&at_centre, &works).await;
    WORKLOAD.expect(&at_member, &delivered).await;

    step(
        "The members have no nodes, so the demo marks their replicas ready. The manager sums that up.",
    );
    tokio::join!(member.roll_out(TILL), other.roll_out(TILL));
    SUM.expect(&at_centre, &["till 3 3"]).await;

    step("Give the node a pod.");
    centre.create(PODS, pod("camera")).await;
    // This is how kubelet asks for its pods.
    let mut watch = agent.api().watch("/api/v1/pods?fieldSelector=spec.nodeName%3Dedge").await;
    assert_eq!(watch.next().await["object"]["metadata"]["name"], "camera");
    NODE_PODS.expect(&at_node, &["camera"]).await;
    agent.committed().await;

    step("Cut the link. At the centre, work goes on: a new image, a new price and a second pod.");
    link.cut();
    kubectl("control plane", &at_centre, "set image deployment/till till=till:2").await;
    kubectl("control plane", &at_centre, r#"patch configmap prices -p {"data":{"tea":"2.50"}}"#)
        .await;
    centre.create(PODS, pod("scanner")).await;
    let updated = ["Deployment till till:2 <none>", "ConfigMap prices <none> 2.50"];
    OTHER_WORKLOAD.expect(&other.kubectl(), &updated).await;

    step("Kill the agent of member1 with SIGKILL, and damage that member.");
    agent.kill();
    kubectl("member1", &at_member, "delete deployment till").await;
    kubectl("member1", &at_member, r#"patch configmap prices -p {"data":{"tea":"0.01"}}"#).await;
    WORKLOAD.expect(&at_member, &["ConfigMap prices <none> 0.01"]).await;

    step("Start the agent again. The link is still down, so the hub answers from its disk.");
    let before = link.traffic();
    agent.restart().await;
    NODE_PODS.expect(&at_node, &["camera"]).await;
    let unknown = agent.api().request("GET", "/api/v1/services").send().await;
    assert!(unknown.status >= 500, "a list that was never cached got {unknown:?}");
    println!("   Services were never cached. They get {}, not an empty list.", unknown.status);

    step("The agent has repaired the member, from the Works that it stored.");
    WORKLOAD.expect(&at_member, &delivered).await;
    assert_eq!(link.traffic().down, before.down, "the cut link delivered something");

    step("Reconnect. What changed in the meantime arrives.");
    link.heal();
    WORKLOAD.expect(&at_member, &updated).await;
    NODE_PODS.expect(&at_node, &["camera", "scanner"]).await;
    WORKS.expect(&at_centre, &works).await;

    step("Stop everything, and remove its files.");
    let ends = tokio::join!(agent.terminate(), other_agent.terminate(), manager.terminate());
    assert!(ends.0.success() && ends.1.success() && ends.2.success(), "they ended with {ends:?}");
    drop((agent, other_agent, manager, link, control_plane, member, other));
    println!("   Every step held.");
}
