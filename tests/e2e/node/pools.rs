//! Two pools of real nodes, with the real manager: where ports open, and where traffic goes.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bothy_tests::{Api, Node, Site, WebPod, eventually};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

const POOL: &str = "apps.openyurt.io/nodepool";
const LISTEN: &str = "nodeport.openyurt.io/listen";
const TOPOLOGY: &str = "openyurt.io/topologyKeys";
const SERVICES: &str = "/api/v1/namespaces/default/services";
const SLICES: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
/// The node ports of the Services `north` and `south`, which lead to the pods of their names.
const NORTH: u16 = 30001;
const SOUTH: u16 = 30002;

/// From a change in the control plane to its effect on a node's ports.
const BUDGET: Duration = Duration::from_secs(2);
/// kube-proxy writes its rules at most this often.
const SYNC_PERIOD: Duration = Duration::from_secs(1);

/// The name of the pod that answers at an address, or `refused`.
async fn answer(host: &str, port: u16) -> Result<String> {
    let request = Api::plain(&format!("http://{host}:{port}")).request("GET", "/config/text");
    // A connection made before its forwarding rule exists would wait for ever.
    match timeout(Duration::from_secs(2), request.try_send()).await? {
        Ok(reply) => Ok(reply.success()?.text().replace(" config", "")),
        Err(error) => match error.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(ErrorKind::ConnectionRefused) => Ok("refused".into()),
            _ => Err(error),
        },
    }
}

/// Waits until a node's port, asked from the control plane's address, gives this answer.
async fn port_gives(node: &Node<'_>, port: u16, wanted: &str) {
    eventually(&format!("{}:{port} to give {wanted}", node.name()), async || {
        let answer = answer(node.address(), port).await?;
        ensure!(answer == wanted, "{answer}");
        Ok(())
    })
    .await;
}

/// Waits until connections from a node to an address get just these answers.
async fn reaches(from: &Node<'_>, host: &str, port: u16, wanted: &[&str]) {
    eventually(&format!("{} to get {wanted:?} at {host}:{port}", from.name()), async || {
        let mut answers = BTreeSet::new();
        // kube-proxy picks at random, and misses one of two so often once in millions. Refusals are rationed.
        for _ in 0..if wanted == ["refused"] { 1 } else { 24 } {
            answers.insert(from.inside(answer(host, port)).await?);
        }
        ensure!(answers.iter().eq(wanted), "{answers:?}");
        Ok(())
    })
    .await;
}

/// Makes a change and undoes it, until each was followed within the budget. A busy machine can only slow them.
async fn within_budget(what: &str, follow: impl AsyncFn(bool)) {
    let mut times = [Vec::new(), Vec::new()];
    while !times.iter().all(|times| times.iter().any(|time| *time <= BUDGET)) {
        assert!(times[0].len() < 30, "{what} was never followed within {BUDGET:?}: {times:?}");
        for (times, changed) in times.iter_mut().zip([true, false]) {
            sleep(SYNC_PERIOD).await;
            let start = Instant::now();
            follow(changed).await;
            times.push(start.elapsed());
        }
    }
    println!("{what} was followed in {:?}, and its undoing in {:?}", times[0], times[1]);
}

/// A node in each pool, and on each node a pod. All have the pool's name.
struct Pools<'a> {
    api: Api,
    north: &'a Node<'a>,
    south: &'a Node<'a>,
    /// It is ready while it has the file `/www/ready`, which a reboot takes away.
    north_pod: WebPod<'a>,
    south_pod: WebPod<'a>,
    /// The ClusterIP of the Service `both`, which selects both pods.
    both: String,
}

impl<'a> Pools<'a> {
    async fn furnish(north: &'a Node<'a>, south: &'a Node<'a>) -> Self {
        let api = north.cluster().admin();
        let probe = json!({
            "httpGet": {"path": "/ready", "port": 8000},
            "periodSeconds": 1, "timeoutSeconds": 60, "failureThreshold": 1,
        });
        let probed = |spec: &mut Value| spec["containers"][0]["readinessProbe"] = probe;
        let north_pod = WebPod::create_with(north, "north", 8000, probed).await;
        let south_pod = WebPod::create(south, "south", 8000).await;
        for (pod, port) in [(&north_pod, NORTH), (&south_pod, SOUTH)] {
            let ports = json!([{"port": 80, "targetPort": 8000, "nodePort": port}]);
            let metadata = json!({"annotations": {LISTEN: pod.name()}});
            let patch = json!({"metadata": metadata, "spec": {"type": "NodePort", "ports": ports}});
            api.patch(&format!("{SERVICES}/{}", pod.name()), patch).await;
            api.patch(&pod.path(), json!({"metadata": {"labels": {"tier": "web"}}})).await;
        }
        let spec =
            json!({"selector": {"tier": "web"}, "ports": [{"port": 80, "targetPort": 8000}]});
        let both = api.create(SERVICES, json!({"metadata": {"name": "both"}, "spec": spec})).await;
        let both = both["spec"]["clusterIP"].as_str().unwrap().into();
        let pools = Self { api, north, south, north_pod, south_pod, both };
        pools.in_north_pod("touch /www/ready").await;
        pools.each_reaches(&["north", "south"], &["north", "south"]).await;
        pools
    }

    async fn in_north_pod(&self, command: &str) -> String {
        self.north_pod.serving().await;
        self.north_pod.run(command).await.unwrap().trim().into()
    }

    async fn annotate(&self, service: &str, name: &str, value: Option<&str>) {
        let patch = json!({"metadata": {"annotations": {name: value}}});
        self.api.patch(&format!("{SERVICES}/{service}"), patch).await;
    }

    async fn move_south_node(&self, pool: &str) {
        self.api.patch("/api/v1/nodes/south", json!({"metadata": {"labels": {POOL: pool}}})).await;
    }

    /// Waits until the Service `both` gives each node these answers.
    async fn each_reaches(&self, north: &[&str], south: &[&str]) {
        reaches(self.north, &self.both, 80, north).await;
        reaches(self.south, &self.both, 80, south).await;
    }

    /// The versions of the EndpointSlices, once the manager knows that no hub needs them rewritten.
    async fn slice_versions(&self) -> Vec<Value> {
        for node in ["north", "south"] {
            let status =
                async || self.api.get(&format!("/api/v1/nodes/{node}")).await["status"].to_string();
            eventually("the hub's condition", async || status().await.contains("bothy-agent: "))
                .await;
        }
        let slices = self.api.get(SLICES).await;
        let slices = slices["items"].as_array().unwrap().iter();
        slices.map(|slice| slice["metadata"]["resourceVersion"].clone()).collect()
    }

    async fn ports_open_only_where_they_listen(&self) {
        port_gives(self.north, SOUTH, "refused").await;
        port_gives(self.south, NORTH, "refused").await;

        within_budget("a change of the annotation", async |changed| {
            let (open, closed) =
                if changed { (self.south, self.north) } else { (self.north, self.south) };
            self.annotate("north", LISTEN, Some(open.name())).await;
            tokio::join!(port_gives(open, NORTH, "north"), port_gives(closed, NORTH, "refused"));
        })
        .await;
        within_budget("a node's move", async |moved| {
            let (pool, open, closed) =
                if moved { ("north", NORTH, SOUTH) } else { ("south", SOUTH, NORTH) };
            self.move_south_node(pool).await;
            tokio::join!(
                port_gives(self.south, open, pool),
                port_gives(self.south, closed, "refused")
            );
        })
        .await;
    }

    async fn traffic_follows_the_topology(&self) {
        let all = ["north", "south"];
        self.annotate("both", TOPOLOGY, Some("openyurt.io/nodepool")).await;
        self.each_reaches(&["north"], &["south"]).await;
        self.move_south_node("north").await;
        self.each_reaches(&all, &all).await;
        self.annotate("both", TOPOLOGY, Some("kubernetes.io/hostname")).await;
        self.each_reaches(&["north"], &["south"]).await;
        self.annotate("both", TOPOLOGY, Some("openyurt.io/nodepool")).await;
        self.each_reaches(&all, &all).await;
        self.move_south_node("south").await;
        self.each_reaches(&["north"], &["south"]).await;
        self.annotate("both", TOPOLOGY, None).await;
        self.each_reaches(&all, &all).await;
        self.annotate("both", TOPOLOGY, Some("openyurt.io/nodepool")).await;
        self.each_reaches(&["north"], &["south"]).await;
    }

    async fn a_pool_with_no_endpoint_is_refused(&self) {
        for (tier, south) in [("none", "refused"), ("web", "south")] {
            let patch = json!({"metadata": {"labels": {"tier": tier}}});
            self.api.patch(&self.south_pod.path(), patch).await;
            self.each_reaches(&["north"], &[south]).await;
        }
    }

    /// Waits until the north pod's ClusterIPs, and its node port from the other node, give this answer.
    async fn north_services_give(&self, wanted: &str) {
        reaches(self.north, self.north_pod.cluster_ip(), 80, &[wanted]).await;
        reaches(self.north, &self.both, 80, &[wanted]).await;
        reaches(self.south, self.north.address(), NORTH, &[wanted]).await;
    }

    async fn services_outlast_an_offline_reboot(&self) {
        let address = async || self.in_north_pod("hostname -i").await;
        let published = async || {
            let slices = self
                .api
                .get(&format!("{SLICES}?labelSelector=kubernetes.io/service-name=north"))
                .await;
            slices["items"][0]["endpoints"][0]["addresses"][0].clone()
        };
        let old = address().await;
        self.north.committed().await;
        self.north.cut();
        self.north.reboot().await;
        let new = address().await;
        assert_ne!(new, old);

        // The pod answers at its own port, but is not ready.
        self.north_services_give("refused").await;
        for (command, wanted) in [("touch", "north"), ("rm", "refused"), ("touch", "north")] {
            self.in_north_pod(&format!("{command} /www/ready")).await;
            self.north_services_give(wanted).await;
        }
        reaches(self.south, self.north.address(), SOUTH, &["refused"]).await;
        // So it is the topology, and not the cut, that kept traffic from the other pod.
        let south = self.south_pod.run("hostname -i").await.unwrap();
        eventually("one pod to reach the other", async || {
            self.north_pod.fetch(south.trim(), 8000, "/life").await
        })
        .await;
        assert_eq!(published().await, old);

        self.north.heal();
        eventually("the new address to be published", async || published().await == new).await;
        self.annotate("both", TOPOLOGY, None).await;
        self.each_reaches(&["north", "south"], &["north", "south"]).await;
        let slices =
            format!("{SLICES}?labelSelector=kubernetes.io/service-name=north&resourceVersion=0");
        let hub = Api::plain("http://127.0.0.1:10261").with_header("user-agent", "kube-proxy/v1");
        eventually("the hub to serve the control plane's endpoints", async || {
            let served = self.north.inside(hub.try_get(&slices)).await?["items"].take();
            ensure!(served == self.api.get(&slices).await["items"], "{served}");
            Ok(())
        })
        .await;
        self.in_north_pod("rm /www/ready").await;
        self.each_reaches(&["south"], &["south"]).await;
        port_gives(self.north, NORTH, "refused").await;
    }
}

#[tokio::test]
async fn pools_keep_their_ports_and_traffic_through_changes_and_an_offline_reboot() {
    // A node that a busy machine holds up must not pass for lost, which would rewrite its endpoints.
    let site = Site::builder().with_manager().controller_flag("--node-monitor-grace-period=1h");
    let Some(site) = site.or_skip().await else { return };
    let start = async |name: &str| {
        let (api, pools) = (site.cluster().admin(), "/apis/apps.openyurt.io/v1beta2/nodepools");
        let pool = json!({
            "apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool",
            "metadata": {"name": name}, "spec": {"type": "Edge"},
        });
        eventually("the CRD", async || api.try_get(pools).await).await;
        api.create(pools, pool).await;
        site.node(name).label(POOL, name).start().await
    };
    let (north, south) = tokio::join!(start("north"), start("south"));
    let pools = Pools::furnish(&north, &south).await;
    port_gives(&north, NORTH, "north").await;
    port_gives(&south, SOUTH, "south").await;

    let versions = pools.slice_versions().await;
    pools.ports_open_only_where_they_listen().await;
    pools.traffic_follows_the_topology().await;
    assert_eq!(pools.slice_versions().await, versions, "the control plane helped");

    pools.a_pool_with_no_endpoint_is_refused().await;
    pools.services_outlast_an_offline_reboot().await;
}
