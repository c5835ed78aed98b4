//! The ControllerRevisions in which Kubernetes keeps a DaemonSet's templates.
//!
//! They are read when needed. Their hash is of a Go value, which only Kubernetes can compute.

use bothy_api::daemon_set::HASH;
use bothy_flags::values::is_label;
use bothy_rest::{Detail, Rest, Result, escape};
use serde_json::Value;

use super::set::DaemonSet;

/// The hash and the pod template of the newest, which is the DaemonSet's once that is observed.
pub async fn newest(api: &Rest, set: &DaemonSet) -> Result<Option<(String, Value)>> {
    let labels = set.labels.iter().filter(|(key, _)| *key != HASH);
    let selector = Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}"))).join(",");
    let newest = newest_of(api, &set.namespace, &set.uid, &selector).await?;
    let hash = |one: &Value| one["metadata"]["labels"][HASH].as_str().map(String::from);
    Ok(newest.and_then(|one| hash(&one).zip(template_in(&one))))
}

/// The pod template of the revision `hash` of the DaemonSet with the UID `owner`.
pub(super) async fn template(
    api: &Rest,
    namespace: &str,
    owner: &str,
    hash: &str,
) -> Result<Option<Value>> {
    // A node may have written it.
    if !is_label(hash) {
        return Ok(None);
    }
    let revision = newest_of(api, namespace, owner, &format!("{HASH}={hash}")).await?;
    Ok(revision.as_ref().and_then(template_in))
}

fn template_in(revision: &Value) -> Option<Value> {
    revision.pointer("/data/spec/template").filter(|template| template["spec"].is_object()).cloned()
}

async fn newest_of(
    api: &Rest,
    namespace: &str,
    owner: &str,
    selector: &str,
) -> Result<Option<Value>> {
    let selector = escape(selector);
    let path = format!(
        "/apis/apps/v1/namespaces/{namespace}/controllerrevisions?labelSelector={selector}&"
    );
    let mut newest: Option<Value> = None;
    let listing = api.list(&path, Detail::Whole, |object| {
        let one: Value = serde_json::from_str(object.get())?;
        let mut owners = one["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        let number = |revision: &Value| revision["revision"].as_i64();
        if owners.any(|of| of["uid"] == owner) && number(&one) > newest.as_ref().and_then(number) {
            newest = Some(one);
        }
        Ok(())
    });
    listing.await?;
    Ok(newest)
}
