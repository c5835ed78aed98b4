//! A Lease that is written only over the version last seen.

use std::time::Duration;

use bothy_daemon::election::{self, Claim};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use serde_json::{Value, json};

use crate::{Error, Rest, Result, Verb, Written, found};

/// A Lease, and what was last seen of it.
pub struct Lease {
    api: Rest,
    namespace: String,
    name: String,
    /// Null if it was absent, or has not been read.
    pub seen: Value,
}

impl Lease {
    /// Reads nothing yet.
    pub fn new(api: &Rest, namespace: &str, name: &str) -> Self {
        Self { api: api.clone(), namespace: namespace.into(), name: name.into(), seen: Value::Null }
    }

    fn collection(&self) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", self.namespace)
    }

    /// Reads it into `seen`.
    pub async fn fetch(&mut self) -> Result<()> {
        let lease = self.api.get(&format!("{}/{}", self.collection(), self.name)).await;
        self.seen = found(lease)?.filter(is_object).unwrap_or_default();
        Ok(())
    }

    /// The Lease as last seen, renewed now for `holder`.
    pub fn renewed(&self, holder: &str, duration: Duration) -> Value {
        let mut lease = self.seen.clone();
        if let Some(metadata) = lease["metadata"].as_object_mut() {
            metadata.remove("managedFields");
        }
        lease["metadata"]["name"] = json!(self.name);
        lease["metadata"]["namespace"] = json!(self.namespace);
        lease["spec"]["holderIdentity"] = json!(holder);
        lease["spec"]["leaseDurationSeconds"] = json!(duration.as_millis().div_ceil(1000));
        lease["spec"]["renewTime"] = json!(MicroTime(Timestamp::now()));
        lease
    }

    /// False if another has written or deleted the Lease since it was last seen.
    pub async fn store(&mut self, mut lease: Value) -> Result<bool> {
        let written = if self.seen.is_null() {
            self.api.create(&self.collection(), &lease).await.map(|made| {
                let text =
                    |field: &str| made["metadata"][field].as_str().unwrap_or_default().into();
                Written { uid: text("uid"), version: text("resourceVersion") }
            })
        } else {
            let path = format!("{}/{}", self.collection(), self.name);
            self.api.write_tersely(Verb::Replace, &path, &lease).await
        };
        match written {
            Ok(Written { uid, version }) => {
                lease["metadata"]["uid"] = uid.into();
                lease["metadata"]["resourceVersion"] = version.into();
                self.seen = lease;
                Ok(true)
            }
            Err(Error { code: 409, .. }) => Ok(false),
            Err(Error { code: 404, .. }) if !self.seen.is_null() => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn explain(&self, error: &Error) -> String {
        format!("cannot use the Lease {}/{}: {error}", self.namespace, self.name)
    }
}

/// Whether the fields that we set can be set.
pub fn is_object(object: &Value) -> bool {
    object["metadata"].is_object() && object["spec"].is_object()
}

impl election::Lease for Lease {
    async fn read(&mut self) -> Result<Option<Claim>, String> {
        self.fetch().await.map_err(|error| self.explain(&error))?;
        let spec = &self.seen["spec"];
        Ok(self.seen["metadata"]["resourceVersion"].as_str().map(|version| Claim {
            holder: spec["holderIdentity"].as_str().unwrap_or_default().into(),
            duration: Duration::from_secs(spec["leaseDurationSeconds"].as_u64().unwrap_or(0)),
            version: version.into(),
        }))
    }

    async fn write(&mut self, holder: &str, duration: Duration) -> Result<bool, String> {
        let mut lease = self.renewed(holder, duration);
        let before = &self.seen["spec"];
        if !holder.is_empty() && before["holderIdentity"] != holder {
            let changes = before["leaseTransitions"].as_u64().map_or(0, |changes| changes + 1);
            lease["spec"]["leaseTransitions"] = changes.into();
            lease["spec"]["acquireTime"] = lease["spec"]["renewTime"].clone();
        }
        self.store(lease).await.map_err(|error| self.explain(&error))
    }
}
