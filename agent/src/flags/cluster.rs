//! The flags of registration, status and leader election, and those that switch the member's parts.

use std::{collections::BTreeMap, time::Duration};

use bothy_flags::common::{MOMENT, SECOND, duration, election_timing, namespace};

use super::{Error, given::Given, values};
use crate::cluster::{self, Description, Election, Secrets, Thresholds};

const CONTROLLERS: [&str; 6] = [
    "clusterStatus",
    "execution",
    "workStatus",
    "serviceExport",
    "endpointsliceCollect",
    "certRotation",
];
const MODELING: &str = "CustomizedClusterResourceModeling";
const MULTI_CLUSTER_SERVICE: &str = "MultiClusterService";
/// The rest of Karmada 1.18's gates, which are for its control plane or for Go's libraries.
const IDLE_GATES: [&str; 15] = [
    "ContextualLogging",
    "ControllerPriorityQueue",
    "Failover",
    "FederatedQuotaEnforcement",
    "GracefulEviction",
    "LoggingAlphaOptions",
    "LoggingBetaOptions",
    "MultiplePodTemplatesScheduling",
    "PriorityBasedScheduling",
    "PropagateDeps",
    "PropagationPolicyPreemption",
    "ResourceQuotaEstimate",
    "SchedulingOvercommitProtection",
    "StatefulFailoverInjection",
    "WorkloadAffinity",
];

/// Which parts run, besides those of [`cluster::Settings`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Controllers {
    pub execution: bool,
    pub work_status: bool,
    pub service_export: bool,
    /// Also needs its gate.
    pub endpoint_slice_collect: bool,
}

pub fn controllers(given: &Given) -> Result<Controllers, Error> {
    Ok(Controllers {
        execution: runs(given, "execution")?,
        work_status: runs(given, "workStatus")?,
        service_export: runs(given, "serviceExport")?,
        endpoint_slice_collect: gate(given, MULTI_CLUSTER_SERVICE, "AllAlpha")?.unwrap_or(false)
            && runs(given, "endpointsliceCollect")?,
    })
}

pub fn settings(given: &Given, name: &str) -> Result<cluster::Settings, Error> {
    let text = |flag| given.text(flag).unwrap_or_default().to_owned();
    let lease_duration = duration(given, "cluster-lease-duration", SECOND)?;
    let renew_every = given.get("cluster-lease-renew-interval-fraction", |text| {
        let fraction = text.parse::<f64>().ok().filter(|part| *part > 0.0 && *part < 1.0);
        let fraction = fraction.ok_or("it must be above 0 and below 1")?;
        Ok(lease_duration.mul_f64(fraction).max(MOMENT))
    })?;
    Ok(cluster::Settings {
        name: name.into(),
        description: Description {
            api_endpoint: url(given, "cluster-api-endpoint", &["https", "http"])?,
            proxy_url: url(given, "proxy-server-address", &["http", "https", "socks5"])?,
            provider: text("cluster-provider"),
            region: text("cluster-region"),
            zones: values::items(&text("cluster-zones")).map(String::from).collect(),
        },
        secrets: secrets(given)?,
        reports: runs(given, "clusterStatus")?,
        period: duration(given, "cluster-status-update-frequency", MOMENT)?,
        thresholds: Thresholds {
            success: duration(given, "cluster-success-threshold", Duration::ZERO)?,
            failure: duration(given, "cluster-failure-threshold", Duration::ZERO)?,
        },
        lease_duration,
        renew_every,
        sync_timeout: duration(given, "cluster-cache-sync-timeout", Duration::ZERO)?,
        summaries: given.get("enable-cluster-resource-modeling", values::boolean)?,
        modelings: gate(given, MODELING, "AllBeta")?.unwrap_or(true),
    })
}

pub fn election(given: &Given) -> Result<Option<Election>, Error> {
    if !given.get("leader-elect", values::boolean)? {
        return Ok(None);
    }
    Ok(Some(Election {
        namespace: given.get("leader-elect-resource-namespace", namespace)?,
        timing: election_timing(given)?,
    }))
}

/// Warnings for the gates that change nothing, and for flags whose part is switched off.
pub fn idle(given: &Given, settings: &cluster::Settings, elects: bool) -> Vec<String> {
    let status = [
        "cluster-lease-duration",
        "cluster-lease-renew-interval-fraction",
        "cluster-success-threshold",
        "cluster-failure-threshold",
        "cluster-cache-sync-timeout",
        "enable-cluster-resource-modeling",
    ];
    let flags = given.entries().filter_map(|entry| {
        let name = entry.flag.name;
        let why = if !settings.reports && status.contains(&name) {
            "clusterStatus is off"
        } else if !elects && name.starts_with("leader-elect-") && entry.flag.is_used() {
            "no leader is elected"
        } else {
            return None;
        };
        Some(format!("{} has no effect: {why}", entry.label()))
    });
    let gates = given.get("feature-gates", gates).unwrap_or_default().into_keys();
    let gates = gates.filter(|name| IDLE_GATES.contains(&name.as_str()));
    flags
        .chain(gates.map(|name| format!("the feature gate {name} has no effect in an agent")))
        .collect()
}

fn runs(given: &Given, controller: &str) -> Result<bool, Error> {
    Ok(mention(given, controller)?.or(mention(given, "*")?).unwrap_or(false))
}

/// Whether the first mention of a controller switches it on. `*` is no mention of another.
pub fn mention(given: &Given, controller: &str) -> Result<Option<bool>, Error> {
    given.get("controllers", |list| {
        let items: Vec<_> = (values::items(list))
            .map(|item| item.strip_prefix('-').map_or((item, true), |name| (name, false)))
            .collect();
        let known = |item: &(&str, bool)| *item == ("*", true) || CONTROLLERS.contains(&item.0);
        if items.is_empty() || !items.iter().all(known) {
            return Err(format!("expected *, NAME or -NAME, of {}", CONTROLLERS.join(", ")));
        }
        Ok(items.iter().find(|(name, _)| *name == controller).map(|(_, on)| *on))
    })
}

/// What was given for a gate, or else for all of its `stage`.
fn gate(given: &Given, name: &str, stage: &str) -> Result<Option<bool>, Error> {
    let gates = given.get("feature-gates", gates)?;
    Ok(gates.get(name).or(gates.get(stage)).copied())
}

fn gates(list: &str) -> Result<BTreeMap<String, bool>, String> {
    let gates = values::items(list).map(|item| {
        let (name, value) = item.split_once('=').ok_or("expected NAME=true or NAME=false")?;
        let (name, used) = (name.trim(), [MODELING, MULTI_CLUSTER_SERVICE, "AllAlpha", "AllBeta"]);
        if !used.contains(&name) && !IDLE_GATES.contains(&name) {
            return Err(format!("Karmada 1.18 has no gate {}", values::quoted(name)));
        }
        Ok((name.to_owned(), values::boolean(value.trim())?))
    });
    gates.collect()
}

fn secrets(given: &Given) -> Result<Secrets, Error> {
    let (credentials, impersonator) = given.get("report-secrets", |list| {
        let kinds: Vec<_> = values::items(list).collect();
        let tokens = ["KubeCredentials", "KubeImpersonator"];
        if kinds.iter().all(|kind| *kind == "None")
            || kinds.iter().all(|kind| tokens.contains(kind))
        {
            return Ok(tokens.map(|kind| kinds.contains(&kind)).into());
        }
        Err("expected None, or one or both of KubeCredentials and KubeImpersonator".into())
    })?;
    Ok(Secrets { namespace: given.get("cluster-namespace", namespace)?, credentials, impersonator })
}

/// The error leaves out the value, which may hold a password.
fn url(given: &Given, flag: &str, schemes: &[&str]) -> Result<String, Error> {
    let Some(text) = given.text(flag) else { return Ok(String::new()) };
    let scheme = text.parse::<http::Uri>().ok().and_then(|uri| uri.scheme_str().map(String::from));
    if scheme.is_some_and(|scheme| schemes.contains(&scheme.as_str())) {
        return Ok(text.into());
    }
    let schemes = schemes.join(":// or ");
    Err(Error(format!("invalid value for --{flag}: expected a URL that starts with {schemes}://")))
}
