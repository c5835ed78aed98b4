//! Where a Service's endpoints may come from, and which members a MultiClusterIngress leaves out.

use std::{collections::BTreeSet, sync::Arc};

use bothy_api::{binding::Reference, networking::derived_name};
use bothy_interpreter::{items, text};
use bothy_policy::{
    names::{self, key},
    select::{Labels, strings},
};
use bothy_rest::{Error, Result};
use serde_json::{Value, json};

use super::super::{
    keeper::Keeper,
    records::{Bound, Import, Kind, MultiIngress, Port, Service},
    traffic,
};

/// What the caches have of one Service.
pub struct Survey<'a> {
    pub key: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub service: Option<Arc<Service>>,
    pub import: Option<Arc<Import>>,
    /// The derived Service, if it is ours.
    pub derived: Option<Arc<Service>>,
    /// Whether somebody else has its name.
    pub is_taken: bool,
    /// Whether a MultiClusterIngress is known to name it.
    pub is_named: bool,
    /// The same, or its derived Service says so, which stops only once the API server has been asked.
    pub is_backend: bool,
    pub binding: Option<Arc<Bound>>,
    export: Option<Arc<Bound>>,
    /// The members whose reports count: only bindings decide, which no member can write.
    pub sources: BTreeSet<String>,
}

impl Survey<'_> {
    /// What a backend's port is called in the derived Service, where an import may have given its
    /// number to another. None if that leaves no way to reach it.
    pub fn derived_port(&self, port: &Value) -> Option<Value> {
        let ports = self.wanted().map(|it| it.ports).unwrap_or_default();
        let is_meant = |it: &&Port| it.port == port["number"].as_i64() && it.protocol == "TCP";
        match (
            self.service.iter().flat_map(|it| &it.ports).find(is_meant),
            ports.iter().find(is_meant),
        ) {
            (Some(own), Some(other)) if own.name != other.name => {
                ports.iter().any(|it| it.name == own.name).then(|| json!({"name": own.name}))
            }
            _ => Some(port.clone()),
        }
    }
}

impl Keeper<'_> {
    /// The MultiClusterIngresses that name a Service.
    pub fn users_of(&self, service: &str) -> Vec<Arc<MultiIngress>> {
        let (namespace, name) = service.split_once('/').unwrap_or_default();
        let neighbours = self.wishes.known().into_iter().flat_map(|all| all.group(namespace));
        neighbours.filter(|it| it.backends.contains(name)).collect()
    }

    pub(super) fn survey<'k>(&self, service: &'k str) -> Survey<'k> {
        let (namespace, name) = service.split_once('/').unwrap_or_default();
        let import = self.imports.known().and_then(|all| all.get(service));
        let holder = self.services.get(&key(namespace, &derived_name(name)));
        let derived = holder.clone().filter(|it| match &it.derived {
            Some(derived) => derived.source == name,
            None => it.is_karmadas && (import.is_some() || self.imports.known().is_none()),
        });
        let is_named = !self.users_of(service).is_empty();
        let is_backend =
            is_named || derived.iter().flat_map(|it| &it.derived).any(|it| it.for_ingress);
        let [binding, export] = ["Service", "ServiceExport"].map(|kind| {
            let binding = self.bindings.get(&key(namespace, &names::binding(kind, name)));
            binding.filter(|it| !it.is_workload && it.resource.name == name)
        });
        let senders = export.iter().chain(binding.iter().filter(|_| is_backend));
        let sources = senders.flat_map(|it| &it.members).filter(|it| self.sites.get(it).is_some());
        Survey {
            key: service,
            namespace,
            name,
            service: self.services.get(service).filter(|it| !it.id.is_deleted),
            import,
            is_taken: holder.is_some() && derived.is_none(),
            derived,
            is_named,
            is_backend,
            sources: sources.cloned().collect(),
            binding,
            export,
        }
    }

    /// Those of its sources that are to get no traffic.
    pub(super) async fn blocked(&self, survey: &Survey<'_>) -> Result<BTreeSet<String>> {
        if !survey.is_backend {
            return Ok(BTreeSet::new());
        }
        let (workloads, reports) = (self.workloads(survey).await?, self.reports.group(survey.key));
        let serving = reports.iter().filter(|it| it.slice.iter().any(|it| it.1.has_ready_endpoint));
        let serving = BTreeSet::from_iter(serving.map(|it| &it.member));
        let members = survey.sources.iter().filter_map(|member| {
            let mut own = survey.binding.iter().chain(&survey.export);
            let own = own.find(|it| it.members.contains(member));
            let bindings = Vec::from_iter(workloads.iter().chain(own).map(|it| &**it));
            let standing = traffic::standing(member, &*self.sites.get(member)?, &bindings);
            Some((member.as_str(), standing, serving.contains(member)))
        });
        Ok(traffic::blocked(&Vec::from_iter(members)))
    }

    /// The workloads whose pods the Service selects, as far as they could make a difference.
    async fn workloads(&self, survey: &Survey<'_>) -> Result<Vec<Arc<Bound>>> {
        let selector = survey.service.as_ref().map(|it| &it.selector).filter(|it| !it.is_empty());
        let Some(selector) = selector else { return Ok(Vec::new()) };
        let is_tainted = |member| self.sites.get(member).is_some_and(|it| !it.taints.is_empty());
        let tainted =
            BTreeSet::from_iter(survey.sources.iter().filter(|it| is_tainted(it)).cloned());
        let mut found = Vec::new();
        for binding in self.bindings.group(survey.namespace) {
            if binding.evicted.is_disjoint(&survey.sources) && binding.members.is_disjoint(&tainted)
            {
                continue;
            }
            let labels = self.pod_labels(&binding).await?;
            if selector.iter().all(|(key, value)| labels.get(key) == Some(value)) {
                found.push(binding);
            }
        }
        Ok(found)
    }

    /// Reads them from the template, once for each change to it.
    async fn pod_labels(&self, binding: &Bound) -> Result<Labels> {
        let known = self.pods.borrow().get(&binding.key).cloned();
        if let Some((_, labels)) = known.filter(|(seen, _)| *seen == binding.resource) {
            return Ok(labels);
        }
        let template = match self.template(&binding.resource).await {
            // One kind that is closed to us must not stop the endpoints of its whole namespace.
            Err(Error { code: 403..=405, .. }) => return Ok(Labels::new()),
            read => read?,
        };
        let pod = if template["kind"] == "Pod" { &template } else { &template["spec"]["template"] };
        let labels = strings(&pod["metadata"]["labels"]);
        let known = (binding.resource.clone(), labels.clone());
        self.pods.borrow_mut().insert(binding.key.clone(), known);
        Ok(labels)
    }

    async fn template(&self, resource: &Reference) -> Result<Value> {
        let kind = Kind { api_version: &resource.api_version, name: &resource.kind, plural: "" };
        let api: Value = self.context.api.get(&kind.api()).await?;
        let served = items(&api["resources"]).iter().filter(|it| it["kind"] == kind.name);
        let plural = served.map(|it| text(&it["name"])).find(|name| !name.contains('/'));
        let Some(plural) = plural else { return Ok(Value::Null) };
        let path = Kind { plural, ..kind }.path(&resource.namespace, &resource.name);
        self.context.api.get(&path).await
    }
}
