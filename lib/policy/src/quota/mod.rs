//! What bindings use of a FederatedResourceQuota, and whether one more fits.

mod assignments;
mod ledger;

use std::fmt;

use bothy_api::{
    binding::BindingSpec,
    quantity::Quantity,
    quota::{MemberUsage, Resources},
    workload::ReplicaRequirements,
};

pub use assignments::{problems, work};
pub use ledger::{Account, Accounts, LEDGER, Ledger, Reservation};

const PODS: &str = "pods";

/// What the replicas that a binding has placed request, and their number as `pods`. Each member runs
/// all of a workload's components.
pub fn usage(spec: &BindingSpec) -> Resources {
    let mut total = Resources::new();
    let mut count = |replicas: i32, each: &Option<ReplicaRequirements>, copies: usize| {
        let replicas = u64::try_from(replicas).unwrap_or(0).saturating_mul(copies as u64);
        let requests = each.iter().flat_map(|it| &it.resource_request);
        let requests = requests.map(|(name, amount)| (name.as_str(), *amount));
        let requests = requests.filter(|(name, _)| *name != PODS);
        for (name, amount) in requests.chain([(PODS, Quantity::from_units(1))]) {
            if replicas > 0 && amount > Quantity::default() {
                *total.entry(name.into()).or_default() += times(amount, replicas);
            }
        }
    };
    if spec.components.is_empty() {
        spec.clusters.iter().for_each(|it| count(it.replicas, &spec.replica_requirements, 1));
    }
    for part in &spec.components {
        count(part.replicas, &part.replica_requirements, spec.clusters.len());
    }
    total
}

fn times(mut amount: Quantity, mut count: u64) -> Quantity {
    let mut product = Quantity::default();
    while count > 0 {
        if count % 2 == 1 {
            product += amount;
        }
        (amount, count) = (amount + amount, count / 2);
    }
    product
}

/// The name in a [`usage`] that a quota's `resource` limits. None if bindings do not tell.
pub fn counted_as(resource: &str) -> Option<&str> {
    let request = resource.strip_prefix("requests.").unwrap_or(resource);
    let is_requested = match request.split_once('/') {
        Some((domain, _)) => {
            domain != "count"
                && !domain.starts_with("limits.")
                && !domain.ends_with(".storageclass.storage.k8s.io")
                && !domain.ends_with(".deviceclass.resource.k8s.io")
        }
        None => {
            ["cpu", "memory", "ephemeral-storage"].contains(&request)
                || request.starts_with("hugepages-")
        }
    };
    match resource {
        "pods" | "count/pods" => Some(PODS),
        _ => is_requested.then_some(request),
    }
}

fn amount(resources: &Resources, name: &str) -> Quantity {
    resources.get(name).copied().unwrap_or_default()
}

/// The sum of each resource.
pub fn sum<'a>(all: impl IntoIterator<Item = &'a Resources>) -> Resources {
    let mut total = Resources::new();
    for (name, amount) in all.into_iter().flatten() {
        *total.entry(name.clone()).or_default() += *amount;
    }
    total
}

/// A change of one binding's [`usage`].
#[derive(Clone, Debug, Default)]
pub struct Change {
    /// Before.
    pub old: Resources,
    /// After.
    pub new: Resources,
}

/// A resource of which a change needs more than a quota has left.
#[derive(Debug, PartialEq)]
pub struct Shortfall<'a> {
    /// As the quota names it.
    pub resource: &'a str,
    /// The binding's usage after the change.
    pub needed: Quantity,
    /// That of all other bindings.
    pub others: Quantity,
    /// The limit.
    pub overall: Quantity,
}

impl fmt::Display for Shortfall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { resource, needed, others, overall } = *self;
        let missing = needed + others - overall;
        write!(
            f,
            "{resource} is short by {missing} (this needs {needed}, others use {others}, overall is {overall})"
        )
    }
}

impl Change {
    /// Whether it uses more of anything.
    pub fn grows(&self) -> bool {
        self.new.keys().any(|name| self.raises(name))
    }

    /// Whether it uses more of anything that `overall` limits.
    pub fn concerns(&self, overall: &Resources) -> bool {
        overall.keys().filter_map(|resource| counted_as(resource)).any(|name| self.raises(name))
    }

    /// What keeps it out of `overall`. A resource that it does not raise never does.
    pub fn shortfalls<'a>(&self, overall: &'a Resources, others: &Resources) -> Vec<Shortfall<'a>> {
        let check = |(resource, limit): (&'a String, &Quantity)| {
            let name = counted_as(resource).filter(|name| self.raises(name))?;
            let (needed, others) = (amount(&self.new, name), amount(others, name));
            (needed + others > *limit).then_some(Shortfall {
                resource,
                needed,
                others,
                overall: *limit,
            })
        };
        overall.iter().filter_map(check).collect()
    }

    fn raises(&self, name: &str) -> bool {
        amount(&self.new, name) > amount(&self.old, name)
    }
}

/// A quota's `overallUsed`: for each resource the larger of what the members report and, where the
/// quota is enforced, what is `scheduled`.
pub fn overall_used(
    overall: &Resources,
    reports: &[MemberUsage],
    scheduled: Option<&Resources>,
) -> Resources {
    let reported = sum(reports.iter().map(|it| &it.used));
    let used = |resource: &String| {
        let counted = scheduled.zip(counted_as(resource)).map(|(all, name)| amount(all, name));
        Some((resource.clone(), counted.max(reported.get(resource).copied())?))
    };
    overall.keys().filter_map(used).collect()
}
