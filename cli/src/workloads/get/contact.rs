//! How old the knowledge of each member is.

use std::collections::BTreeMap;

use anyhow::Result;
use bothy_api::cluster::{LEASE_NAMESPACE, READY};
use bothy_link::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::{
    connect::{Api, unless},
    objects::{items, name, text},
    output::{note, span},
    workloads::flags::CLUSTERS,
};

/// For a Lease that does not say.
const LEASE_SECONDS: i64 = 40;

/// When a member last vouched for what it has reported.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contact {
    pub last_heard: Option<String>,
    pub age_seconds: Option<i64>,
    /// Whether the member may have changed without telling.
    pub stale: bool,
}

impl Contact {
    /// Of a member that has neither a Cluster nor a Lease.
    pub const NONE: Self = Self { last_heard: None, age_seconds: None, stale: true };

    fn of(cluster: &Value, lease: &Value, now: Timestamp) -> Self {
        let time = |value: &Value| text(value).parse::<Timestamp>().ok();
        let ready = items(&cluster["status"]["conditions"]).iter().find(|it| it["type"] == READY);
        let ready = ready.unwrap_or(&Value::Null);
        let (renewed, since) =
            (time(&lease["spec"]["renewTime"]), time(&ready["lastTransitionTime"]));
        let is_out = ready["status"] == "False" || ready["status"] == "Unknown";
        let heard = match (renewed, since) {
            // An agent goes on renewing while it cannot see its member, and its clock may be ahead.
            (Some(renewed), Some(since)) if is_out => Some(renewed.min(since)),
            _ if ready["reason"] == "ClusterStatusNeverUpdated" => None,
            _ => renewed.max(since),
        };
        let age_seconds = heard.map(|heard| (now.as_second() - heard.as_second()).max(0));
        let lasts = lease["spec"]["leaseDurationSeconds"].as_i64().unwrap_or(LEASE_SECONDS);
        Self {
            last_heard: heard.map(|heard| format!("{heard:.0}")),
            age_seconds,
            stale: is_out || age_seconds.is_none_or(|age| age > lasts),
        }
    }

    pub fn cell(&self) -> String {
        match (self.age_seconds, self.stale) {
            (Some(age), true) => format!("{} (stale)", span(age)),
            (Some(age), false) => span(age),
            (None, true) => "unknown".into(),
            (None, false) => String::new(),
        }
    }
}

/// The members' heartbeats.
pub struct Leases(BTreeMap<String, Value>);

impl Leases {
    pub async fn read(api: &Api) -> Result<Self> {
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{LEASE_NAMESPACE}/leases");
        let all = unless(&[403], api.list(&path).await)?.unwrap_or_else(|| {
            note(&format!(
                "warning: you may not list the Leases in {LEASE_NAMESPACE}, so ages count from \
                 the last change of Ready"
            ));
            Vec::new()
        });
        Ok(Self(all.into_iter().map(|lease| (name(&lease).to_owned(), lease)).collect()))
    }

    pub fn contact(&self, cluster: &Value) -> Contact {
        Contact::of(cluster, self.0.get(name(cluster)).unwrap_or(&Value::Null), Timestamp::now())
    }
}

/// That of every Cluster, by name.
pub async fn of_all(api: &Api) -> Result<BTreeMap<String, Contact>> {
    let (leases, mut all) = (Leases::read(api).await?, BTreeMap::new());
    api.scan(CLUSTERS, |it| drop(all.insert(name(&it).to_owned(), leases.contact(&it)))).await?;
    Ok(all)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_age_is_that_of_the_last_time_that_the_member_was_seen() {
        let now: Timestamp = "2030-01-10T00:00:00Z".parse().unwrap();
        let ago = |seconds| Timestamp::from_second(now.as_second() - seconds).unwrap().to_string();
        for (ready, changed, renewed, cell) in [
            ("True", 9000, Some(4), "4s"),
            ("True", 2, Some(9), "2s"),
            ("True", 9000, Some(-30), "0s"),
            ("True", 9000, Some(300), "5m (stale)"),
            ("True", 9000, None, "2h (stale)"),
            ("Unknown", 10_760, Some(10_800), "3h (stale)"),
            ("Unknown", 600, Some(-9000), "10m (stale)"),
            ("False", 600, Some(1), "10m (stale)"),
            ("", 0, Some(3), "3s"),
            ("", 0, None, "unknown"),
        ] {
            let condition =
                json!({"type": "Ready", "status": ready, "lastTransitionTime": ago(changed)});
            let conditions = Vec::from_iter((!ready.is_empty()).then_some(condition));
            let cluster = json!({"status": {"conditions": conditions}});
            let lease = json!({"spec": {"renewTime": renewed.map(ago)}});
            assert_eq!(Contact::of(&cluster, &lease, now).cell(), cell, "{ready} {renewed:?}");
        }
    }
}
