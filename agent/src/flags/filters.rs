//! The flags that say what the hub filters, and what its callers share.

use bothy_flags::common::namespace;
use bothy_hub::{FilterSettings, Members, SharedResource, filter_names};

use super::{Error, given::Given, settings::object_name, values};

const ALWAYS_SHARED: &str = "/v1/services,discovery.k8s.io/v1/endpointslices";
const DISABLED: &str = "disabled-resource-filters";
/// They matter only to filters.
const INPUTS: [&str; 5] = [
    "namespace",
    "nodepool-name",
    "enable-node-pool",
    "enable-pool-service-topology",
    "access-server-through-hub",
];

pub fn settings(given: &Given) -> Result<FilterSettings, Error> {
    let is_on = |name| given.get(name, values::boolean);
    let (named, filtering) = (disabled(given), is_on("enable-resource-filter")?);
    let is_off = |name: &&str| !filtering || named.contains(name) || named.contains(&"*");
    Ok(FilterSettings {
        disabled: filter_names().filter(is_off).map(String::from).collect(),
        namespace: given.get("namespace", namespace)?,
        pool: given.get("nodepool-name", |name| {
            (!name.is_empty()).then(|| object_name(name)).transpose()
        })?,
        members: match (is_on("enable-pool-service-topology")?, is_on("enable-node-pool")?) {
            (true, _) => Members::NodeBuckets,
            (false, true) => Members::NodePool,
            (false, false) => Members::Unread,
        },
        redirects_pods: is_on("access-server-through-hub")?,
    })
}

pub fn shared(given: &Given) -> Result<Vec<SharedResource>, Error> {
    given.get("pool-scope-resources", |list| {
        values::items(ALWAYS_SHARED).chain(values::items(list)).map(resource).collect()
    })
}

/// An unknown filter is no reason for a node not to start: YurtHub's names have changed over time.
pub fn warnings(given: &Given, filters: &FilterSettings) -> Vec<String> {
    let known: Vec<_> = filter_names().collect();
    let unknown = disabled(given).into_iter().filter(|name| *name != "*" && !known.contains(name));
    let unknown = unknown.map(|name| {
        format!("--{DISABLED}: {} is none of {}", values::quoted(name), known.join(", "))
    });
    let idle = INPUTS.into_iter().filter(|_| filters.disabled.len() == known.len());
    let idle = idle.filter_map(|name| given.entry(name));
    unknown.chain(idle.map(|it| format!("{} has no effect: no filter is on", it.label()))).collect()
}

fn disabled(given: &Given) -> Vec<&str> {
    values::items(given.text(DISABLED).unwrap_or_default()).collect()
}

fn resource(text: &str) -> Result<SharedResource, String> {
    match text.split('/').map(str::trim).collect::<Vec<_>>()[..] {
        [group, version, resource]
            if (group.is_empty() || object_name(group).is_ok())
                && [version, resource].into_iter().all(values::is_label) =>
        {
            let [group, version, resource] = [group, version, resource].map(String::from);
            Ok(SharedResource { group, version, resource })
        }
        _ => Err(format!(
            "{} is not GROUP/VERSION/RESOURCE, as in /v1/endpoints or apps/v1/deployments",
            values::quoted(text)
        )),
    }
}
