//! The parts of a removal that take more than a DELETE.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use super::{Changes, Id, is_leaving, items, name, some, text, workload};
use crate::{
    connect::{Api, code, unless},
    progress::{Look, wait},
};

/// Changes an object's finalizers, and says whether there was a change. It replaces the object,
/// since a member may not patch its Works.
pub async fn edit_finalizers(api: &Api, id: &Id, edit: impl Fn(&mut Vec<Value>)) -> Result<bool> {
    let mut conflicts = 0;
    loop {
        let Some(mut object) = api.get(&id.path()).await? else { return Ok(false) };
        let mut finalizers = items(&object["metadata"]["finalizers"]).to_vec();
        edit(&mut finalizers);
        if finalizers == items(&object["metadata"]["finalizers"]) {
            return Ok(false);
        }
        object["metadata"]["finalizers"] = finalizers.into();
        match unless(&[404], api.replace(&id.path(), &object).await) {
            Err(error) if code(&error) == Some(409) && conflicts < 10 => conflicts += 1,
            done => return done.map(|_| true).with_context(|| format!("cannot update {id}")),
        }
    }
}

/// Takes these finalizers off every object in the collection of `kind`, which has no name.
/// Returns the metadata of the objects as they were.
pub async fn release(
    api: &Api,
    changes: &mut Changes,
    kind: &Id,
    finalizers: &[&str],
) -> Result<Vec<Value>> {
    let listed = |one: &Value| finalizers.contains(&text(one));
    let all = api.list_metadata(&kind.collection()).await?;
    for object in all.iter().filter(|one| items(&one["metadata"]["finalizers"]).iter().any(listed))
    {
        let namespace = text(&object["metadata"]["namespace"]);
        let id = Id::new(&kind.api_version, &kind.kind, namespace, name(object));
        if changes.is_dry() || edit_finalizers(api, &id, |all| all.retain(|it| !listed(it))).await?
        {
            changes.did(&format!("{id} released from its finalizer"));
        }
    }
    Ok(all)
}

/// Why `user` may do what `attributes` describe, in the authorizer's words. None if it may not.
pub async fn grounds(api: &Api, user: &str, attributes: &Value) -> Result<Option<String>> {
    let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
    let status =
        &api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).await?["status"];
    Ok((status["allowed"] == true).then(|| text(&status["reason"]).into()))
}

/// Waits until the account of `app` can no longer undo a clean-up: until it may not do what
/// `attributes` describe, or, if it has that right from another binding than `binding`, has no pods.
pub async fn await_revocation(
    api: &Api,
    (namespace, app): (&str, &str),
    binding: Option<&str>,
    attributes: Value,
    limit: Duration,
) -> Result<()> {
    let user = format!("system:serviceaccount:{namespace}:{app}");
    let look = async || {
        let Some(grounds) = grounds(api, &user, &attributes).await? else {
            return Ok(Look::Done(()));
        };
        if binding.is_some_and(|name| grounds.contains(&format!("Binding {name:?}"))) {
            return Ok(Look::NotYet("the API server still grants its rights".into()));
        }
        let pods = workload::pods(api, namespace, app).await?;
        Ok(match some(pods.iter().map(name)) {
            names if names.is_empty() => Look::Done(()),
            names => Look::NotYet(format!("these pods are left: {names}")),
        })
    };
    wait(&format!("{app} to stop"), limit, look).await
}

/// The object, or None. One that is being deleted is waited for, as a namespace is for some seconds
/// after `deinit` or `unregister`.
pub async fn settled(api: &Api, id: &Id) -> Result<Option<Value>> {
    match api.get(&id.path()).await? {
        Some(live) if is_leaving(&live) => {}
        other => return Ok(other),
    }
    let look = async || {
        Ok(match api.get(&id.path()).await? {
            Some(live) if is_leaving(&live) => Look::NotYet("it is being deleted".into()),
            other => Look::Done(other),
        })
    };
    let gone = wait(&format!("the old {id} to go"), Duration::from_mins(1), look).await;
    gone.map_err(|error| anyhow!("{error:#}. See what holds it, and try again"))
}

/// Deletes a namespace, unless that would take anybody's objects with it.
pub async fn remove_namespace(api: &Api, changes: &mut Changes, namespace: &Value) -> Result<()> {
    let why = match tenant(api, changes, name(namespace)).await {
        Ok(None) => return changes.remove(api, namespace).await,
        Ok(Some(tenant)) => format!("it holds {tenant}"),
        Err(error) => format!("it may hold other objects: {error:#}"),
    };
    changes.leave(&Id::of(namespace), &why);
    Ok(())
}

/// The first object in the namespace that somebody may miss.
async fn tenant(api: &Api, changes: &Changes, namespace: &str) -> Result<Option<String>> {
    let groups = api.get("/apis").await?.unwrap_or_default();
    let roots = items(&groups["groups"])
        .iter()
        .map(|group| format!("/apis/{}", text(&group["preferredVersion"]["groupVersion"])));
    for root in ["/api/v1".into()].into_iter().chain(roots) {
        let resources = api.get(&root).await?.unwrap_or_default();
        for resource in items(&resources["resources"]) {
            let (plural, kind) = (text(&resource["name"]), text(&resource["kind"]));
            let allows = |verb: &str| items(&resource["verbs"]).contains(&verb.into());
            let stored = resource["namespaced"] == true && allows("list") && allows("delete");
            if !stored || kind == "Event" {
                continue;
            }
            let all = api.list_metadata(&format!("{root}/namespaces/{namespace}/{plural}")).await?;
            let missed = |one: &&Value| !changes.has_removed(one) && !comes_by_itself(kind, one);
            if let Some(object) = all.iter().find(missed) {
                return Ok(Some(format!("{kind} {}", name(object))));
            }
        }
    }
    Ok(None)
}

/// What Kubernetes puts in every namespace, or makes for our Deployments and Services.
fn comes_by_itself(kind: &str, object: &Value) -> bool {
    let app = text(&object["metadata"]["labels"][workload::APP]);
    match kind {
        "ServiceAccount" => name(object) == "default",
        "ConfigMap" => name(object) == "kube-root-ca.crt",
        "Pod" | "ReplicaSet" | "Endpoints" | "EndpointSlice" => {
            [workload::MANAGER, workload::AGENT].contains(&app)
        }
        _ => false,
    }
}
