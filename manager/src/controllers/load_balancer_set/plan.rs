//! Which PoolServices a Service is to have, and the writes that get there. No I/O.

use std::{collections::BTreeSet, sync::Arc};

use bothy_api::{
    pool_service::{MANAGED_BY, MANAGER, SELECTOR, SERVICE_NAME},
    pools::POOL_NAME,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::{Value, json};

use super::{selector::Selector, share::Share};
use crate::{
    cache::{Cached, Pool},
    services::{Fault, Service, syntax::is_label_value},
};

pub const CONFLICT: &str = "ManagedConflict";

/// The Service's selector, if it is to have PoolServices.
pub fn selector(service: &Service) -> Result<Option<&str>, Fault> {
    let text = service.annotation(SELECTOR).filter(|text| !text.is_empty());
    let lack = match &service.spec {
        _ if text.is_none() || service.metadata.deletion_timestamp.is_some() => return Ok(None),
        spec if spec.r#type != "LoadBalancer" => format!("of type {}", spec.r#type),
        spec if spec.load_balancer_class.is_none() => "without spec.loadBalancerClass".into(),
        _ => return Ok(text),
    };
    let cause = format!("{SELECTOR} does nothing to a Service {lack}");
    Err(Fault::new("NodePoolSelectorIgnored", cause, "It gets no PoolServices"))
}

#[derive(Debug, Default)]
pub struct Plan {
    pub create: Vec<Value>,
    /// Each with its merge patch.
    pub repair: Vec<(Arc<Share>, Value)>,
    pub delete: Vec<Arc<Share>>,
    /// Those of others, whose names the Service needs.
    pub conflicts: Vec<Arc<Share>>,
    pub faults: Vec<Fault>,
}

impl Plan {
    /// `owned` are the Service's PoolServices, and `named` finds any in its namespace.
    pub fn new(
        service: &Service,
        selector: &str,
        pools: &[Arc<Pool>],
        owned: &[Arc<Share>],
        named: impl Fn(&str) -> Option<Arc<Share>>,
    ) -> Self {
        let mut plan = Self::default();
        let selected = match select(selector, pools, &mut plan.faults) {
            Ok(selected) => selected,
            Err(error) => {
                let cause = format!("{SELECTOR} is no label selector: {error}");
                let effect = "The PoolServices stay as they are";
                plan.faults.push(Fault::new("InvalidNodePoolSelector", cause, effect));
                return plan;
            }
        };
        let (key, mut names) = (service.metadata.key(), BTreeSet::new());
        let is_ours =
            |share: &Share| share.is_managed() && share.group().is_none_or(|of| of == key);
        for pool in selected {
            let wanted = Wanted { service, pool };
            match named(&wanted.name()) {
                None => plan.create.push(wanted.object()),
                Some(share) if !is_ours(&share) => plan.conflicts.push(share),
                Some(share) => {
                    plan.repair.extend(wanted.repair(&share).map(|patch| (share, patch)))
                }
            }
            names.insert(wanted.name());
        }
        plan.delete.extend(owned.iter().filter(|one| !names.contains(&one.metadata.name)).cloned());
        let cause = "PoolServices that are not this Service's have the names that it needs";
        let fault = Fault::new(CONFLICT, cause, "Their pools get no load balancer for it");
        plan.faults.extend(fault.of(plan.conflicts.iter().map(|share| &share.metadata.name)));
        plan
    }
}

fn select<'a>(
    selector: &str,
    pools: &'a [Arc<Pool>],
    faults: &mut Vec<Fault>,
) -> Result<Vec<&'a Arc<Pool>>, String> {
    if selector.trim().is_empty() {
        return Err("it is blank".into());
    }
    let selector = Selector::parse(selector)?;
    let selected = pools.iter().filter(|pool| !pool.is_spent() && selector.matches(&pool.labels));
    let (usable, long): (Vec<_>, Vec<_>) = selected.partition(|pool| is_label_value(&pool.name));
    if usable.is_empty() && long.is_empty() {
        let cause = format!("No NodePool's labels match {SELECTOR}");
        faults.push(Fault::new("NoMatchNodePool", cause, "The Service has no load balancer"));
    }
    let cause = "A PoolService's label cannot hold a pool's name of over 63 characters";
    let fault = Fault::new("PoolNameTooLong", cause, "Those pools get no load balancer");
    faults.extend(fault.of(long.iter().map(|pool| &pool.name)));
    Ok(usable)
}

struct Wanted<'a> {
    service: &'a Service,
    pool: &'a Pool,
}

impl Wanted<'_> {
    fn name(&self) -> String {
        format!("{}-{}", self.service.metadata.name, self.pool.name)
    }

    fn labels(&self) -> [(&str, &str); 3] {
        let service = &self.service.metadata.name;
        [(SERVICE_NAME, service), (POOL_NAME, &self.pool.name), (MANAGED_BY, MANAGER)]
    }

    fn owners(&self) -> [OwnerReference; 2] {
        let owner = |api_version: &str, kind: &str, name: &str, uid: &str| OwnerReference {
            api_version: api_version.into(),
            kind: kind.into(),
            name: name.into(),
            uid: uid.into(),
            block_owner_deletion: Some(true),
            controller: (kind == "Service").then_some(true),
        };
        let (service, pool) = (&self.service.metadata, self.pool);
        [
            owner("v1", "Service", &service.name, &service.uid),
            owner(&pool.api_version, "NodePool", &pool.name, &pool.uid),
        ]
    }

    fn object(&self) -> Value {
        let labels = Value::from_iter(self.labels());
        json!({
            "apiVersion": "network.openyurt.io/v1alpha1",
            "kind": "PoolService",
            "metadata": {"name": self.name(), "labels": labels, "ownerReferences": self.owners()},
            "spec": {"loadBalancerClass": self.service.spec.load_balancer_class},
        })
    }

    /// A merge patch, if it needs one. An owner may be named in any version.
    fn repair(&self, share: &Share) -> Option<Value> {
        let owners = self.owners();
        let has = |owner: &OwnerReference| {
            share
                .owners
                .iter()
                .any(|one| one.uid == owner.uid && one.controller == owner.controller)
        };
        let [service, pool] = &owners;
        // The garbage collector may take a deleted pool off the owners, as often as it is put back.
        let is_sound = has(service)
            && (has(pool) || self.pool.is_deleted)
            && self.labels().iter().all(|(key, value)| share.metadata.label(key) == Some(value))
            && share.class == self.service.spec.load_balancer_class;
        if is_sound || share.metadata.deletion_timestamp.is_some() {
            return None;
        }
        let others = share.owners.iter().filter(|one| {
            one.controller != Some(true) && owners.iter().all(|ours| ours.kind != one.kind)
        });
        let mut patch = self.object();
        patch["metadata"]["ownerReferences"] = json!(Vec::from_iter(owners.iter().chain(others)));
        patch["metadata"]["resourceVersion"] = json!(share.metadata.resource_version);
        Some(patch)
    }
}

#[cfg(test)]
mod tests {
    use bothy_api::node_pool::keys::HELD;

    use super::*;

    fn service(name: &str) -> Service {
        let spec = json!({"type": "LoadBalancer", "loadBalancerClass": "x.io/lb"});
        let metadata = json!({"name": name, "uid": name, "annotations": {SELECTOR: "lb"}});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    fn pool(name: &str) -> Arc<Pool> {
        let labels = [("lb".into(), name[..1].into())].into();
        let is_deleted = ["going", "held"].contains(&name);
        let finalizers = Vec::from_iter((name == "held").then(|| HELD.into()));
        Arc::new(Pool {
            name: name.into(),
            uid: name.into(),
            labels,
            is_deleted,
            finalizers,
            ..Pool::default()
        })
    }

    /// As it would be created, and then edited at this JSON pointer.
    fn share(of: &str, name: &str, pointer: &str, value: Value) -> Arc<Share> {
        let mut object = Wanted { service: &service(of), pool: &pool(name) }.object();
        object.pointer_mut(pointer).into_iter().for_each(|field| *field = value.clone());
        serde_json::from_value(object).unwrap()
    }

    /// What is done for the Service `web`.
    fn outcome(selector: &str, shares: &[Arc<Share>]) -> String {
        let pools = ["a", "b-c", "going", "held", &"l".repeat(64)].map(pool);
        let owned = Vec::from_iter(shares.iter().filter(|s| s.group() == Some("/web")).cloned());
        let named = |name: &str| shares.iter().find(|s| s.metadata.name == name).cloned();
        let plan = Plan::new(&service("web"), selector, &pools, &owned, named);
        let created = plan.create.iter().map(|new| new["metadata"]["name"].as_str().unwrap());
        let steps = (created.map(|name| format!("+{name}")))
            .chain(plan.repair.iter().map(|(share, _)| format!("~{}", share.metadata.name)))
            .chain(plan.delete.iter().map(|share| format!("-{}", share.metadata.name)))
            .chain(plan.faults.iter().map(|fault| fault.reason.into()));
        Vec::from_iter(steps).join(" ")
    }

    #[test]
    fn pool_services_follow_the_selector_and_others_are_left_alone() {
        let sound = |of, pool| vec![share(of, pool, "/none", Value::Null)];
        let edited = |pointer, value| vec![share("web", "a", pointer, value)];
        let service_label = "/metadata/labels/openyurt.io~1service-name";
        for (selector, shares, expected) in [
            ("lb", vec![], "+web-a +web-b-c +web-held PoolNameTooLong"),
            ("lb=a", sound("web", "a"), ""),
            ("lb=b", sound("web", "a"), "+web-b-c -web-a"),
            ("lb=g", sound("web", "going"), "-web-going NoMatchNodePool"),
            ("lb=h", sound("web", "held"), ""),
            ("lb=h", vec![share("web", "held", "/metadata/ownerReferences/1/uid", json!(""))], ""),
            (" ", sound("web", "a"), "InvalidNodePoolSelector"),
            ("lb in a", sound("web", "a"), "InvalidNodePoolSelector"),
            ("lb in (a,b)", sound("web-b", "c"), "+web-a ManagedConflict"),
            ("lb=a", edited("/metadata/labels", json!({})), "ManagedConflict"),
            ("lb=b", edited("/metadata/labels", json!({})), "+web-b-c"),
            ("lb=a", edited(service_label, json!("other")), "~web-a"),
            ("lb=b", edited(service_label, json!("other")), "+web-b-c -web-a"),
            ("lb=a", edited("/metadata/ownerReferences", json!([])), "~web-a"),
            ("lb=a", edited("/metadata/ownerReferences/1/apiVersion", json!("older")), ""),
            ("lb=a", edited("/spec", json!({})), "~web-a"),
        ] {
            assert_eq!(outcome(selector, &shares), expected, "{selector} with {shares:?}");
        }
    }

    #[test]
    fn only_a_live_load_balancer_with_a_class_has_a_selector() {
        let read = |edit: fn(&mut Service)| {
            let mut service = service("web");
            edit(&mut service);
            selector(&service).map(|text| text.is_some()).map_err(|fault| fault.cause)
        };
        assert_eq!(read(|_| {}), Ok(true));
        assert_eq!(
            read(|s| s.metadata.annotations.values_mut().for_each(String::clear)),
            Ok(false)
        );
        assert_eq!(read(|s| s.metadata.deletion_timestamp = Some("now".into())), Ok(false));
        assert!(read(|s| s.spec.load_balancer_class = None).unwrap_err().ends_with("Class"));
        assert!(read(|s| s.spec.r#type = "NodePort".into()).unwrap_err().ends_with("NodePort"));
    }
}
