//! A node's hub, and the objects that its filters read.

use std::ops::Deref;

use bothy_tests::{AgentBuilder, Api, Cluster, User, eventually, unique};
use serde_json::{Value, json};

use super::clusters::shared;
use super::{ADDRESSES, NAMES, Reading, SUBSETS};
use crate::hub::support::Site;

pub const POOL: &str = "apps.openyurt.io/nodepool";
pub const LISTEN: &str = "nodeport.openyurt.io/listen";
pub const TOPOLOGY: &str = "openyurt.io/topologyKeys";

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
pub(super) const POOLS: &str = "/apis/apps.openyurt.io/v1beta2/nodepools";

/// A hub with a node's rights and no more, and its Node, whose label names [`pool`](Self::pool).
pub struct Edge<'a> {
    site: Site<'a>,
    pub pool: String,
}

impl<'a> Deref for Edge<'a> {
    type Target = Site<'a>;

    fn deref(&self) -> &Site<'a> {
        &self.site
    }
}

impl<'a> Edge<'a> {
    /// On the filters' shared cluster, in a pool with the node `near`.
    pub async fn start(flags: impl FnOnce(AgentBuilder) -> AgentBuilder) -> Self {
        Self::on(shared().await, flags).await.with_pool().await
    }

    pub(super) async fn with_pool(self) -> Self {
        self.set_members(&self.pool, &[&self.name, "near"]).await;
        self
    }

    /// With no NodePool.
    pub async fn on(
        cluster: &'a Cluster,
        flags: impl FnOnce(AgentBuilder) -> AgentBuilder,
    ) -> Self {
        // Only a refused link is to count as down, however busy the machine is.
        let flags = |agent: AgentBuilder| flags(agent.flag("heartbeat-timeout-seconds", "60"));
        let (site, pool) = (Site::as_user(cluster, User::node, flags).await, unique("pool"));
        let node = json!({"metadata": {"name": site.name, "labels": {POOL: pool}}});
        site.upstream.create("/api/v1/nodes", node).await;
        Self { site, pool }
    }

    pub fn user(&self) -> String {
        format!("system:node:{}", self.name)
    }

    pub fn node(&self) -> String {
        format!("/api/v1/nodes/{}", self.name)
    }

    /// Sets labels of the Node, and removes those that are null.
    pub async fn label(&self, labels: Value) {
        self.upstream.patch(&self.node(), json!({"metadata": {"labels": labels}})).await;
    }

    /// Does for a NodePool what its creator and the manager would.
    pub async fn set_members(&self, pool: &str, nodes: &[&str]) {
        let path = format!("{POOLS}/{pool}");
        let object = json!({
            "apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool",
            "metadata": {"name": pool}, "spec": {"type": "Edge"},
        });
        self.upstream.apply(&path, object).await;
        self.upstream.patch(&format!("{path}/status"), json!({"status": {"nodes": nodes}})).await;
    }

    pub fn slices(&self) -> String {
        format!("/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices", self.namespace)
    }

    /// Makes a Service, labelled `group` with its name up to the first hyphen.
    pub async fn service(&self, name: &str, kind: &str, annotations: Value) {
        let labels = json!({"group": name.split('-').next()});
        let metadata = json!({"name": name, "labels": labels, "annotations": annotations});
        let spec = json!({"type": kind, "ports": [{"port": 80}]});
        let service = json!({"metadata": metadata, "spec": spec});
        self.upstream.create(&self.path("services"), service).await;
    }

    /// Sets annotations of a Service, and removes those that are null.
    pub async fn annotate(&self, service: &str, annotations: Value) {
        let path = self.path(&format!("services/{service}"));
        self.upstream.patch(&path, json!({"metadata": {"annotations": annotations}})).await;
    }

    /// Gives a Service endpoints on this node (10.1.0.1), on `far` (.2 and .5), on no node (.3) and on `near` (.4).
    pub async fn spread(&self, service: &str) {
        self.set_endpoints(service, &[&self.name, "far", "", "near", "far"]).await;
    }

    /// Writes a Service's EndpointSlice and Endpoints, with an address from 10.1.0.1 up for each of `nodes`.
    /// Only the first three are ready.
    pub async fn set_endpoints(&self, service: &str, nodes: &[&str]) {
        let (mut endpoints, mut addresses) = (Vec::new(), Vec::new());
        for (index, node) in nodes.iter().enumerate() {
            let ip = format!("10.1.{}.{}", index / 250, index % 250 + 1);
            let (node, conditions) =
                ((!node.is_empty()).then_some(node), json!({"ready": index < 3}));
            endpoints.push(json!({"addresses": [ip], "nodeName": node, "conditions": conditions}));
            addresses.push(json!({"ip": ip, "nodeName": node}));
        }
        let (ready, unready) = addresses.split_at(nodes.len().min(3));
        self.write_endpoints(
            service,
            endpoints,
            json!({"addresses": ready, "notReadyAddresses": unready}),
        )
        .await;
    }

    /// Writes an EndpointSlice, and Endpoints of one subset, both with the Service's name.
    pub async fn write_endpoints(&self, service: &str, endpoints: Vec<Value>, subset: Value) {
        let metadata = json!({"name": service, "labels": {"kubernetes.io/service-name": service}});
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": metadata,
            "addressType": "IPv4", "endpoints": endpoints,
        });
        self.upstream.apply(&format!("{}/{service}", self.slices()), slice).await;
        let core = json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata, "subsets": [subset]});
        self.upstream.apply(&self.path(&format!("endpoints/{service}")), core).await;
    }

    /// The namespace's Services, as a program with no token reads them.
    pub fn services_for(&self, program: &str) -> Reading {
        Reading::new(self.client(program), self.path("services"), NAMES)
    }

    /// The namespace's EndpointSlices, as a program with no token reads them.
    pub fn slices_for(&self, program: &str) -> Reading {
        Reading::new(self.client(program), self.slices(), ADDRESSES)
    }

    /// The namespace's Endpoints, as CoreDNS reads them with its token.
    pub async fn endpoints_for_coredns(&self) -> Reading {
        let (user, client) = self.account("coredns").await;
        self.grant(&user, &self.namespace, "endpoints", &["get", "list", "watch"]).await;
        Reading::new(client, self.path("endpoints"), SUBSETS)
    }

    /// A new ServiceAccount's user name, and a client of the hub that has its token and calls itself by its name.
    pub async fn account(&self, name: &str) -> (String, Api) {
        let accounts = self.path("serviceaccounts");
        self.upstream.create(&accounts, json!({"metadata": {"name": name}})).await;
        let issued = self.upstream.create(&format!("{accounts}/{name}/token"), json!({})).await;
        let bearer = format!("Bearer {}", issued["status"]["token"].as_str().unwrap());
        let client = self.client(name).with_header("authorization", &bearer);
        (format!("system:serviceaccount:{}:{name}", self.namespace), client)
    }

    /// Lets `user` use a resource in a namespace, or in all if that is empty. Returns the path of the binding.
    pub async fn grant(
        &self,
        user: &str,
        namespace: &str,
        resource: &str,
        verbs: &[&str],
    ) -> String {
        let group = if resource == "endpointslices" { "discovery.k8s.io" } else { "" };
        let name = unique("grant");
        let rules = json!([{"apiGroups": [group], "resources": [resource], "verbs": verbs}]);
        let role = json!({"metadata": {"name": name}, "rules": rules});
        self.upstream.create(&format!("{RBAC}/clusterroles"), role).await;
        let bindings = match namespace {
            "" => format!("{RBAC}/clusterrolebindings"),
            _ => format!("{RBAC}/namespaces/{namespace}/rolebindings"),
        };
        let binding = json!({
            "metadata": {"name": name},
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "User", "name": user}],
        });
        self.upstream.create(&bindings, binding).await;
        let asked =
            json!({"namespace": namespace, "group": group, "resource": resource, "verb": verbs[0]});
        let review = json!({"spec": {"user": user, "resourceAttributes": asked}});
        eventually("the grant to hold", async || {
            let reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            self.upstream.create(reviews, review.clone()).await["status"]["allowed"] == true
        })
        .await;
        format!("{bindings}/{name}")
    }
}
