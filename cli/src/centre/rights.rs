//! A member's rights on the control plane.

use anyhow::Result;
use bothy_api::{cluster::LEASE_NAMESPACE, names::execution_namespace};
use serde_json::{Value, json};

use super::token::MEMBER_TOKENS;
use crate::{
    connect::{Api, unless},
    objects::{
        Changes, Id, MEMBER, Maker, RBAC, documents, items, owner, release_of, remove_namespace,
    },
};

pub const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";
const FILE: &str = include_str!("../../../deploy/rbac/member.yaml");

/// Only Karmada's own API server can proxy to a Cluster. Anybody may ask.
pub async fn is_karmada(api: &Api) -> Result<bool> {
    // A CRD is never unavailable.
    let Some(found) = unless(&[503], api.get("/apis/cluster.karmada.io/v1alpha1").await)? else {
        return Ok(true);
    };
    Ok(items(&found.unwrap_or_default()["resources"])
        .iter()
        .any(|one| one["name"] == "clusters/proxy"))
}

/// The member's heartbeat.
pub fn lease(member: &str) -> Id {
    Id::new("coordination.k8s.io/v1", "Lease", LEASE_NAMESPACE, member)
}

/// `secrets` is the namespace for the tokens that the member reports.
fn objects(member: &str, secrets: &str) -> Result<Vec<Value>> {
    let mut all = documents(&FILE.replace("member1", member))?;
    if secrets != LEASE_NAMESPACE {
        let theirs = all.iter().filter(|one| one["metadata"]["namespace"] == LEASE_NAMESPACE);
        let copies = Vec::from_iter(theirs.cloned().map(|mut copy| {
            copy["metadata"]["namespace"] = secrets.into();
            copy
        }));
        all.push(Id::new("v1", "Namespace", "", secrets).object());
        all.extend(copies);
    }
    // The Lease tells a newcomer whether the name is taken, and nothing else of the member.
    let name = format!("bothy:{member}:name-check");
    let [mut role, mut binding] =
        ["Role", "RoleBinding"].map(|kind| Id::new(RBAC, kind, LEASE_NAMESPACE, &name).object());
    role["rules"] = json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "resourceNames": [member], "verbs": ["get"]}]);
    binding["roleRef"] =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name});
    binding["subjects"] =
        json!([{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": MEMBER_TOKENS}]);
    all.extend([role, binding]);
    Ok(all)
}

/// Makes the rights, and keeps those that somebody else has made.
pub async fn grant(api: &Api, changes: &mut Changes, member: &str, secrets: &str) -> Result<()> {
    for mut object in objects(member, secrets)? {
        let id = Id::of(&object);
        if id.kind == "Namespace" {
            // Or Karmada would propagate it.
            object["metadata"]["labels"]["karmada.io/system"] = "true".into();
        } else {
            object["metadata"]["labels"][MEMBER] = member.into();
        }
        match api.get(&id.path()).await? {
            Some(live) if !Maker::Rights.made(&live) && !crate::objects::is_leaving(&live) => {
                if id.kind != "Namespace" {
                    changes.leave(&id, &owner(&live));
                }
            }
            live => changes.put(api, &Maker::Rights.sign(object), live.as_ref()).await?,
        }
    }
    Ok(())
}

/// Whether these credentials can see to a member's rights. A member's own cannot.
pub async fn may_revoke(api: &Api, member: &str) -> Result<bool> {
    let binding =
        Id::new(RBAC, "ClusterRoleBinding", "", &format!("system:karmada:{member}:agent"));
    Ok(unless(&[403], api.get(&binding.path()).await)?.is_some())
}

/// Removes the rights, those of karmadactl or applied by hand too: the member's certificate cannot
/// be revoked. Then its Lease, and the namespaces that hold nothing else.
pub async fn revoke(api: &Api, changes: &mut Changes, member: &str, secrets: &str) -> Result<()> {
    let mut namespaces = Vec::new();
    for object in objects(member, secrets)?.iter().rev() {
        let id = Id::of(object);
        let Some(live) = api.get(&id.path()).await? else { continue };
        if release_of(&live).is_some() {
            changes.leave(&id, &owner(&live));
        } else if id.kind != "Namespace" {
            changes.remove(api, &live).await?;
        } else if id.name == execution_namespace(member) || Maker::Rights.made(&live) {
            namespaces.push(live);
        }
    }
    changes.remove_named(api, &lease(member)).await?;
    for namespace in &namespaces {
        remove_namespace(api, changes, namespace).await?;
    }
    Ok(())
}
