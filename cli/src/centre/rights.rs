//! A member's rights on the control plane.

use std::time::Duration;

use anyhow::Result;
use bothy_api::{
    cluster::{ELECTION_NAMESPACE, LEASE_NAMESPACE},
    names::execution_namespace,
};
use serde_json::{Value, json};

use super::token::MEMBER_TOKENS;
use crate::{
    connect::{Api, unless},
    objects::{
        Changes, Id, MEMBER, Maker, RBAC, documents_for, grounds, is_leaving, items, owner,
        release_of, remove_namespace, settled,
    },
    progress::{Look, wait},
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

/// The same for an administrator, by the sign that the manager goes by. Discovery lags behind that.
pub async fn is_aggregated(api: &Api) -> Result<bool> {
    let id = Id::new("apiregistration.k8s.io/v1", "APIService", "", "v1alpha1.cluster.karmada.io");
    Ok(api.get(&id.path()).await?.is_some_and(|it| it["spec"]["service"].is_object()))
}

/// The member's heartbeat.
pub fn lease(member: &str) -> Id {
    Id::new("coordination.k8s.io/v1", "Lease", LEASE_NAMESPACE, member)
}

/// `secrets` is the namespace for the tokens that the member reports.
fn objects(member: &str, secrets: &str) -> Result<Vec<Value>> {
    let mut all = documents_for(FILE, "member1", member)?;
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
        match settled(api, &id).await? {
            Some(live) if !Maker::Rights.made(&live) => {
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

/// Removes the rights, those of karmadactl or applied by hand too, since the member's certificate
/// cannot be revoked. Returns once the API server no longer grants them.
pub async fn revoke(
    api: &Api,
    changes: &mut Changes,
    member: &str,
    secrets: &str,
    limit: Duration,
) -> Result<()> {
    let mut is_left = false;
    for id in objects(member, secrets)?.iter().rev().map(Id::of).filter(|id| id.kind != "Namespace")
    {
        match api.get(&id.path()).await? {
            Some(live) if release_of(&live).is_some() => {
                changes.leave(&id, &owner(&live));
                is_left = true;
            }
            Some(live) => changes.remove(api, &live).await?,
            None => {}
        }
    }
    if changes.is_dry() || is_left {
        return Ok(());
    }
    let (user, namespace) = (format!("system:karmada:agent:{member}"), execution_namespace(member));
    let works = json!({"verb": "watch", "group": "work.karmada.io", "resource": "works", "namespace": namespace});
    let binding = format!("system:karmada:{member}:agent-work/{namespace}");
    let look = async || {
        Ok(match grounds(api, &user, &works).await? {
            Some(grounds) if grounds.contains(&binding) => {
                Look::NotYet("the API server still grants them".into())
            }
            _ => Look::Done(()),
        })
    };
    wait("the member's rights to end", limit, look).await
}

/// Removes the member's Leases and reported tokens, and the namespaces that hold nothing else.
pub async fn clear_up(api: &Api, changes: &mut Changes, member: &str, secrets: &str) -> Result<()> {
    let election =
        Id { namespace: ELECTION_NAMESPACE.into(), ..lease(&format!("karmada-agent-{member}")) };
    for id in [lease(member), election] {
        changes.remove_named(api, &id).await?;
    }
    for name in [member.into(), format!("{member}-impersonator")] {
        let secret =
            api.get(&Id::new("v1", "Secret", secrets, &name).path()).await?.unwrap_or_default();
        let owner = &secret["metadata"]["ownerReferences"][0];
        if owner["kind"] == "Cluster" && owner["name"] == member {
            changes.remove(api, &secret).await?;
        }
    }
    for id in objects(member, secrets)?.iter().map(Id::of).filter(|id| id.kind == "Namespace") {
        let live = api.get(&id.path()).await?.filter(|live| !is_leaving(live));
        let is_its =
            |live: &Value| id.name == execution_namespace(member) || Maker::Rights.made(live);
        if let Some(live) = live.filter(|live| is_its(live) && release_of(live).is_none()) {
            remove_namespace(api, changes, &live).await?;
        }
    }
    Ok(())
}
