//! The rest of the manager's pass: who needs a template, and the Work for each member.

use std::collections::BTreeMap;

use anyhow::Result;
use bothy_api::{
    binding::BindingSpec,
    names::{annotation, execution_namespace},
    workload::Dependency,
};
use bothy_policy::{
    Member, binding, failover,
    names::{self, DEPENDENCIES, Named, WORK_ID},
    overrides::Applied,
    schedule::in_proportion,
    scope::is_generated,
    select::Subject,
    work::{Bound, Renderer},
};
use serde_json::{Value, json};

use super::{
    answer::{Explanation, Override, Site, UNASSIGNED},
    place::ODD_UID,
    plan::Plan,
    world::{World, typed},
};
use crate::{
    connect::{Api, unless},
    objects::{name, some, text},
};

/// The bindings that take their dependencies along, as they are or will be.
pub type Requirers = BTreeMap<Named, (BindingSpec, Vec<Dependency>)>;

pub fn requirers(world: &World, plans: &[Plan]) -> Result<Requirers> {
    let mut all = Requirers::new();
    for (named, live) in world.bindings.iter().filter(|(_, it)| it["spec"]["propagateDeps"] == true)
    {
        let needs = serde_json::from_str(text(&live["metadata"]["annotations"][DEPENDENCIES]));
        all.insert(named.clone(), (typed(live, "spec")?, needs.unwrap_or_default()));
    }
    for plan in plans.iter().filter(|it| it.answer.error.is_none()) {
        all.insert(plan.named.clone(), (plan.spec.clone(), plan.dependencies.clone()));
    }
    Ok(all)
}

/// Completes the explanation of `plan`.
pub async fn deliver(
    mut plan: Plan,
    requirers: &Requirers,
    world: &World,
    api: Option<&Api>,
) -> Result<Explanation> {
    if plan.is_barred {
        return Ok(plan.answer);
    }
    let subject = Subject::of(&plan.object);
    let needing = requirers.iter().filter(|(named, (_, needs))| {
        named.namespace == subject.namespace
            && **named != plan.named
            && !is_generated(&plan.object)
            && needs.iter().any(|it| binding::satisfies(&subject, it))
    });
    let needing = Vec::from_iter(needing.map(|(named, (spec, _))| (named, spec)));
    if !plan.is_governed && needing.is_empty() && plan.spec.placement.is_some() {
        plan.answer.error.get_or_insert("no policy selects it any more".into());
    }
    if let Some(error) = &plan.answer.error {
        plan.answer.summary = match some(plan.before.iter().map(String::as_str)) {
            before if before.is_empty() => format!("it goes to no member: {error}"),
            before => format!("it stays as it is in {before}: {error}"),
        };
        return Ok(Explanation { placement: None, ..plan.answer });
    }
    binding::require(&mut plan.spec, &needing);
    plan.answer.required_by = needing.iter().map(|(named, _)| named.name.clone()).collect();
    if plan.spec.placement.is_some() || !needing.is_empty() || plan.goes_everywhere {
        plan.answer.clusters = sites(&plan, world, &work_ids(api, &subject).await?).await;
    }
    plan.answer.notes.extend(tie_in_completions(&plan));
    plan.answer.summary = summary(&plan);
    Ok(plan.answer)
}

/// The permanent IDs of the Works that there are, by namespace.
async fn work_ids(api: Option<&Api>, subject: &Subject) -> Result<BTreeMap<String, String>> {
    let Some(api) = api else { return Ok(BTreeMap::new()) };
    let name = names::work(&subject.kind, &subject.namespace, &subject.name);
    let path = format!("/apis/work.karmada.io/v1alpha1/works?fieldSelector=metadata.name%3D{name}");
    let works = unless(&[403], api.list_metadata(&path).await)?.unwrap_or_default();
    let id = |work: &Value| {
        let metadata = &work["metadata"];
        Some((text(&metadata["namespace"]).into(), metadata["labels"][WORK_ID].as_str()?.into()))
    };
    Ok(works.iter().filter_map(id).collect())
}

async fn sites(plan: &Plan, world: &World, ids: &BTreeMap<String, String>) -> Vec<Site> {
    let Plan { object, named, id, spec, .. } = plan;
    let renderer = |bound| Renderer::new(object, bound, &world.overrides, &world.interpreter);
    let (bound, unbound) = (renderer(Some(Bound { named, id, spec })), renderer(None));
    let (destinations, is_new) = (binding::destinations(spec), object["metadata"]["uid"].is_null());
    let mut all = Vec::new();
    for member in &world.members {
        let is_bound = destinations.contains(&member.name.as_str())
            && failover::leaving(spec, &member.name).is_none();
        let selected = !member.is_leaving && (is_bound || plan.goes_everywhere);
        let share = spec.clusters.iter().find(|it| it.name == member.name && selected);
        let replicas = spec.replicas.and(share).map(|it| it.replicas);
        let (name, why) = (member.name.clone(), why(plan, member, share.is_some()));
        let mut site = Site { name, selected, replicas, why, ..Site::default() };
        if selected {
            let renderer = if is_bound { &bound } else { &unbound };
            let id = match ids.get(&execution_namespace(&member.name)) {
                _ if is_new => UNASSIGNED.into(),
                Some(id) => id.clone(),
                None => renderer.new_id(&member.name),
            };
            render(&mut site, renderer, member, &id).await;
        }
        if let Some(manifest) = site.manifest.as_mut().filter(|_| is_new) {
            manifest["metadata"]["annotations"][annotation::TEMPLATE_UID] = UNASSIGNED.into();
        }
        all.push(site);
    }
    all
}

async fn render(site: &mut Site, renderer: &Renderer<'_>, member: &Member, id: &str) {
    let empty = renderer.empty(&member.name, id);
    site.work = Some(name(&empty).into());
    site.suspended = empty["spec"]["suspendDispatching"] == true;
    match renderer.render(member, id).await {
        Ok(mut rendered) => {
            site.manifest =
                rendered.work.pointer_mut("/spec/workload/manifests/0").map(Value::take);
            site.overrides = rendered.applied.iter().map(rule).collect();
        }
        Err(error) => site.error = Some(error.to_string()),
    }
}

fn rule(Applied { policy, overriders }: &Applied) -> Override {
    Override {
        kind: names::scoped(["OverridePolicy", "ClusterOverridePolicy"], &policy.namespace),
        namespace: policy.namespace.clone(),
        name: policy.name.clone(),
        overriders: json!(overriders)
            .as_object()
            .into_iter()
            .flat_map(|it| it.keys().cloned())
            .collect(),
    }
}

fn why(plan: &Plan, member: &Member, is_chosen: bool) -> String {
    let needing = plan
        .spec
        .required_by
        .iter()
        .filter(|it| it.clusters.iter().any(|it| it.name == member.name));
    let needing = some(needing.map(|it| it.name.as_str()));
    match plan.whys.get(&member.name) {
        _ if member.is_leaving => "it is being deleted".into(),
        Some(why) if is_chosen => why.clone(),
        None if is_chosen => "its binding names it".into(),
        _ if !needing.is_empty() => format!("{needing} needs it there"),
        _ if plan.goes_everywhere => "a Namespace goes to every member".into(),
        Some(why) => why.clone(),
        None if plan.spec.placement.is_some() => "its binding does not name it".into(),
        None => "nothing needs it there".into(),
    }
}

/// A divided Job's completions are rounded as its replicas are.
fn tie_in_completions(Plan { object, spec, .. }: &Plan) -> Option<String> {
    let total = i32::try_from(object["spec"]["completions"].as_i64()?).ok()?;
    let is_open =
        spec.resource.uid.is_empty() && spec.resource.kind == "Job" && binding::is_divided(spec);
    let [even, odd] = ["", ODD_UID].map(|uid| in_proportion(total, &spec.clusters, uid));
    (is_open && even != odd)
        .then(|| "A tie in dividing completions goes by the UID that the Job will get.".into())
}

fn summary(plan: &Plan) -> String {
    let answer = &plan.answer;
    let named = |test: fn(&Site) -> bool| {
        some(answer.clusters.iter().filter(|it| test(it)).map(|it| it.name.as_str()))
    };
    let going = named(|it| it.manifest.is_some() && !it.suspended);
    let held = named(|it| it.manifest.is_some() && it.suspended);
    let blocked = named(|it| it.error.is_some());
    let parts =
        [("it goes to", going), ("it is suspended for", held), ("it is blocked for", blocked)];
    let mut parts =
        Vec::from_iter(parts.iter().filter(|it| !it.1.is_empty()).map(|(a, b)| format!("{a} {b}")));
    if parts.is_empty() {
        parts.push("it goes to no member".into());
    }
    match &answer.placement {
        Some(placed) if placed.reason != "Success" => {
            parts.push(format!("{}: {}", placed.reason, placed.message))
        }
        Some(placed) if !placed.affinity.is_empty() => {
            parts.push(format!("the affinity is {}", placed.affinity))
        }
        None if plan.spec.placement.is_none()
            && answer.required_by.is_empty()
            && !plan.goes_everywhere =>
        {
            let is_deferred = answer.policies.iter().any(|it| it.wins);
            parts
                .push(if is_deferred { "its policy waits" } else { "no policy selects it" }.into());
        }
        _ => {}
    }
    parts.join("; ")
}
