//! Asks the API servers whether the agent may do what it needs to.

use bothy_api::{heartbeat, names::execution_namespace, status::Check};
use bothy_link::Link;
use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::PATIENCE;
use crate::works::rest::{Detail, Rest, Verb};

const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
const NAME: &str = "rbac";
const READ: &[&str] = &["list", "watch"];
const CSRS: &str = "certificatesigningrequests.certificates.k8s.io";

#[derive(Clone, Copy, Default)]
struct Right<'a> {
    verbs: &'a [&'a str],
    /// As `kubectl auth can-i` takes it: `RESOURCE[.GROUP][/SUBRESOURCE]`.
    resource: &'a str,
    namespace: &'a str,
    name: &'a str,
    /// Whether the role does its main work without it.
    optional: bool,
}

fn right<'a>(verbs: &'a [&'a str], resource: &'a str) -> Right<'a> {
    Right { verbs, resource, ..Right::default() }
}

fn optional<'a>(verbs: &'a [&'a str], resource: &'a str) -> Right<'a> {
    Right { optional: true, ..right(verbs, resource) }
}

pub async fn of_node(link: &Link, namespace: &str, has_neighbours: bool) -> Check {
    let mut rights = vec![
        right(READ, "services"),
        right(READ, "endpointslices.discovery.k8s.io"),
        optional(&["create"], CSRS),
        optional(READ, "nodepools.apps.openyurt.io"),
        optional(READ, "yurtstaticsets.apps.openyurt.io"),
        Right { namespace, name: "yurt-hub-cfg", ..optional(READ, "configmaps") },
    ];
    let leases = optional(&["get"], "leases.coordination.k8s.io");
    rights.extend(has_neighbours.then_some(Right { namespace: heartbeat::NAMESPACE, ..leases }));
    over(link, &rights, "run `bothy init` at the centre").await
}

pub async fn of_member(link: &Link, name: &str) -> Check {
    let namespace = &execution_namespace(name);
    let rights = [
        Right { namespace, ..right(&["list", "watch", "update"], "works.work.karmada.io") },
        Right { namespace, ..right(&["update"], "works.work.karmada.io/status") },
        Right { name, ..right(&["get"], "clusters.cluster.karmada.io") },
        Right { name, ..right(&["update"], "clusters.cluster.karmada.io/status") },
        optional(READ, "resourceinterpretercustomizations.config.karmada.io"),
        optional(&["create"], CSRS),
    ];
    let remedy = format!("run `bothy token create --cluster-name {name}` at the centre");
    over(link, &rights, &remedy).await
}

pub async fn in_member(member: &Rest) -> Check {
    let remedy = "a Work fails if it needs a right that the agent's account in the member lacks";
    let check = judge(member, &[optional(&["*"], "*.*")], remedy).await;
    Check { name: "rbac in the member".into(), ..check }
}

async fn over(link: &Link, rights: &[Right<'_>], remedy: &str) -> Check {
    if !link.is_up() {
        return Check::skipped(NAME, "the link is not up");
    }
    judge(&Rest::new(link.kube_client()), rights, remedy).await
}

async fn judge(cluster: &Rest, rights: &[Right<'_>], remedy: &str) -> Check {
    let asked: Vec<_> =
        rights.iter().flat_map(|it| it.verbs.iter().map(move |verb| (it, *verb))).collect();
    let answers = try_join_all(asked.iter().map(|(right, verb)| allows(cluster, right, verb)));
    let answers = timeout(PATIENCE * 2, answers).await.unwrap_or_else(|_| Err("no answer".into()));
    let denied: Vec<_> = match answers {
        Ok(answers) => asked.iter().zip(answers).filter(|(_, allowed)| !allowed).collect(),
        Err(why) => {
            return Check::failed(NAME, format!("cannot ask: {why}"), "check that API server");
        }
    };
    let words = denied.iter().map(|((right, verb), _)| format!("{verb} {}", right.resource));
    let detail = format!("it may not: {}", words.collect::<Vec<_>>().join(", "));
    match denied.iter().all(|((right, _), _)| right.optional) {
        _ if denied.is_empty() => Check::ok(NAME, "it has the rights that it needs"),
        true => Check::warning(NAME, detail, remedy),
        false => Check::failed(NAME, detail, remedy),
    }
}

async fn allows(cluster: &Rest, right: &Right<'_>, verb: &str) -> Result<bool, String> {
    let (resource, subresource) = right.resource.split_once('/').unwrap_or((right.resource, ""));
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": {
            "verb": verb, "group": group, "resource": resource, "subresource": subresource,
            "namespace": right.namespace, "name": right.name,
        }},
    });
    let review = cluster.write::<Value>(Verb::Create, REVIEWS, &review, Detail::Whole);
    let review = review.await.map_err(|error| error.to_string())?;
    Ok(review["status"]["allowed"] == true)
}
