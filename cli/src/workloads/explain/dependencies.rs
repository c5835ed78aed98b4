//! What goes with a workload.

use anyhow::Result;
use bothy_api::workload::Dependency;
use bothy_policy::{
    binding::satisfies,
    scope::{Scope, is_generated},
    select::Subject,
};
use serde_json::Value;

use super::{answer::Needed, template::Template};
use crate::{
    connect::{Api, unless},
    workloads::kinds::Discovery,
};

const MEMBERS_OWN: &str = "Kubernetes makes it in each member";

/// The objects that `dependency` means in `namespace`, in the files or at the control plane.
pub async fn find(
    dependency: &Dependency,
    namespace: &str,
    templates: &[Template],
    api: Option<&Api>,
    scope: &Scope,
) -> Result<Vec<Needed>> {
    let Dependency { api_version, kind, name, .. } = dependency;
    let seen = |object: &Value| (Subject::of(object), is_generated(object));
    let mut found = Vec::from_iter(templates.iter().map(|it| seen(&it.object)));
    found.retain(|(it, _)| {
        it.namespace == namespace && it.kind == *kind && it.api_version == *api_version
    });
    let mut absent = "it is not in the files; it follows if the control plane has it";
    if let Some(api) = api {
        absent = "it does not exist, and follows once it does";
        if let Some(kind) = Discovery::new(api).exactly(api_version, kind).await? {
            let mut path = kind.collection(namespace);
            if !name.is_empty() {
                path += &format!("?fieldSelector=metadata.name%3D{}", bothy_daemon::escape(name));
            }
            let listed =
                unless(&[400, 403], api.list_metadata(&path).await)?.unwrap_or_else(|| {
                    absent = "it could not be looked up; it follows if it exists";
                    Vec::new()
                });
            for live in listed.into_iter().map(|it| seen(&kind.label(it))) {
                if found.iter().all(|(it, _)| it.name != live.0.name) {
                    found.push(live);
                }
            }
        }
    }
    found.retain(|(it, _)| satisfies(it, dependency));
    let needed = |name: &str, against: Option<&str>| Needed {
        api_version: api_version.clone(),
        kind: kind.clone(),
        name: name.into(),
        follows: against.is_none(),
        why: against.unwrap_or("it goes wherever the object does").into(),
    };
    Ok(match found.is_empty() {
        true => vec![needed(name, Some(absent))],
        false => found
            .iter()
            .map(|(it, is_generated)| {
                needed(&it.name, scope.bars(it).or(is_generated.then_some(MEMBERS_OWN)))
            })
            .collect(),
    })
}
