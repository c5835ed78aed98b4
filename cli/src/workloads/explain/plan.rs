//! The manager's pass over one template, up to its binding, with nothing written.

use std::collections::BTreeMap;

use anyhow::Result;
use bothy_api::{binding::BindingSpec, workload::Dependency};
use bothy_interpreter::items;
use bothy_policy::{
    binding,
    matching::{self, Policy, Title},
    names::{self, BINDING_MARKS, DEFERRED, Named, ROLLOUT},
    prune::remove,
    rollout,
    scope::is_generated,
    select::{Labels, Subject, strings},
};
use serde_json::Value;

use super::{
    answer::{Explanation, UNASSIGNED},
    contest,
    settings::Settings,
    template::Template,
    world::{World, typed},
};
use crate::objects::{Id, is_leaving, some, text};

pub struct Plan {
    pub answer: Explanation,
    /// The template with its claim, at the version that the winner names.
    pub object: Value,
    /// Of its binding.
    pub named: Named,
    pub id: String,
    pub spec: BindingSpec,
    /// Those of its policy, as far as the binding has followed it.
    pub annotations: Labels,
    /// Why each member was chosen or not.
    pub whys: BTreeMap<String, String>,
    pub dependencies: Vec<Dependency>,
    /// The members that have it now.
    pub before: Vec<String>,
    pub is_barred: bool,
    /// Whether a policy speaks for it.
    pub is_governed: bool,
    /// Whether it is a Namespace that needs no policy.
    pub goes_everywhere: bool,
}

pub async fn plan(template: &Template, world: &World, settings: &Settings) -> Result<Plan> {
    let Id { api_version, kind, namespace, name } = Id::of(&template.object);
    let named = Named { namespace: namespace.clone(), name: names::binding(&kind, &name) };
    let uid = &template.object["metadata"]["uid"];
    let live = world.bindings.get(&named).filter(|it| it["spec"]["resource"]["uid"] == *uid);
    let live = live.unwrap_or(&Value::Null);
    let id = match live["metadata"]["labels"][names::scoped(BINDING_MARKS, &namespace).id].as_str()
    {
        Some(id) => id.into(),
        None => uid.as_str().map_or(UNASSIGNED.into(), |uid| names::permanent_id(&[uid])),
    };
    let (file, notes) = (template.file.clone(), template.notes.clone());
    let subject = Subject::of(&template.object);
    let bar = settings
        .scope
        .bars(&subject)
        .or(is_leaving(&template.object).then_some("it is being deleted"));
    let spec: BindingSpec = typed(live, "spec")?;
    let mut plan = Plan {
        answer: Explanation {
            api_version,
            kind,
            namespace,
            name,
            file,
            notes,
            ..Default::default()
        },
        object: template.object.clone(),
        named,
        id,
        before: binding::destinations(&spec).into_iter().map(String::from).collect(),
        spec,
        annotations: strings(&live["metadata"]["annotations"]),
        whys: BTreeMap::new(),
        dependencies: Vec::new(),
        is_barred: bar.is_some(),
        is_governed: false,
        goes_everywhere: settings.scope.goes_everywhere(&subject),
    };
    if let Some(why) = bar {
        plan.answer.summary = format!("it goes to no member: {why}");
        return Ok(plan);
    }
    let holder = world.bindings.get(&plan.named).map(|it| &it["spec"]["resource"]);
    let holder = holder.map(|it| ["apiVersion", "kind", "name"].map(|field| text(&it[field])));
    if let Some([version, kind, name]) = holder
        && (!template.kind.has(version, kind) || name != subject.name)
    {
        plan.answer.error = Some(format!("{version} {kind} {name} has the name of its binding"));
    }
    if let Some((policy, title)) = plan.contest(template, world, settings) {
        plan.follow(policy, title, template, world);
    }
    count_the_claim(&mut plan.object, &template.object);
    plan.spec.resource = binding::reference(&plan.object);
    if plan.answer.error.is_none() && plan.spec.placement.is_some() {
        plan.answer.error = plan.measure(world, settings).await.err().map(|it| it.to_string());
    }
    if plan.answer.error.is_none() && plan.spec.placement.is_some() {
        plan.place(live, template.is_new(), world, settings)?;
        plan.foresee(live, world);
    }
    Ok(plan)
}

/// A Deployment gets a new generation when its annotations change, as they do by a claim.
fn count_the_claim(claimed: &mut Value, stored: &Value) {
    let [new, old] = [&*claimed, stored].map(|it| strings(&it["metadata"]["annotations"]));
    let is_counted = stored["apiVersion"] == "apps/v1" && stored["kind"] == "Deployment";
    if let Some(generation) = stored["metadata"]["generation"].as_i64().filter(|_| is_counted) {
        claimed["metadata"]["generation"] = generation.saturating_add((new != old).into()).into();
    }
}

impl Plan {
    /// Finds the policy, and leaves its claim.
    fn contest<'a>(
        &mut self,
        template: &Template,
        world: &'a World,
        settings: &Settings,
    ) -> Option<(&'a Policy, Title)> {
        let versions = Vec::from_iter([&template.object].into_iter().chain(&template.others));
        let subjects = Vec::from_iter(versions.iter().map(|it| Subject::of(it)));
        let (seen, claim) = (Vec::from_iter(&subjects), template.claim.as_ref());
        let all = matching::contenders(&world.policies, &seen, is_generated(&template.object));
        let Some((winner, title)) = matching::winner(&all, claim, settings.allows_preemption)
        else {
            self.answer.policies = contest::misses(&world.policies, &subjects[0]);
            matching::claim(&mut self.object, None);
            return None;
        };
        self.answer.policies = contest::account(&all, winner, title, claim);
        self.answer.unsupported = winner.policy.unsupported();
        let version = &winner.subject.api_version;
        if let Some(other) = template.others.iter().find(|it| it["apiVersion"] == *version) {
            self.object = other.clone();
            let caveat = if template.is_edited { " It is shown unconverted." } else { "" };
            self.answer
                .notes
                .push(format!("It goes out as {version}, which the policy names.{caveat}"));
        }
        matching::claim(&mut self.object, Some(winner.policy));
        world.policies.iter().find(|it| it.named == winner.policy.named).map(|it| (it, title))
    }

    /// Brings the binding up to date with the policy, unless that waits for something.
    fn follow(&mut self, policy: &Policy, title: Title, template: &Template, world: &World) {
        let answer = &mut self.answer;
        let exists = |name: &&String| {
            let mut all = world.overrides.iter().filter(|it| it.name == **name);
            all.any(|it| ["", &answer.namespace].contains(&it.namespace.as_str()))
        };
        let waiting = policy.spec.dependent_overrides.iter().filter(|it| !exists(it));
        answer.waiting_for = waiting.cloned().collect();
        if !answer.waiting_for.is_empty() {
            let names = answer.waiting_for.join(", ");
            answer.error = Some(format!("it waits for the dependentOverrides {names}"));
            return;
        }
        let mut followed = self.spec.clone();
        binding::follow(&mut followed, &policy.spec);
        let is_placed = self.spec.placement.is_some();
        let came_later = match title {
            Title::Holder => self.object["metadata"]["annotations"][DEFERRED].is_string(),
            _ => world.edited.contains(&policy.named),
        };
        let is_lazy = policy.spec.activation_preference.is_some();
        let waits = is_lazy && !template.is_edited && (is_placed || came_later);
        self.is_governed = is_placed || !waits;
        if !waits {
            self.spec = followed;
            self.annotations = world.annotations.get(&policy.named).cloned().unwrap_or_default();
            remove(&mut self.object, "/metadata/annotations", &[DEFERRED]);
        } else if followed != self.spec {
            answer
                .notes
                .push("The policy is Lazy: it takes effect when the object next changes.".into());
        }
    }

    /// What may keep the members from getting it as it is shown.
    fn foresee(&mut self, live: &Value, world: &World) {
        let answer = &mut self.answer;
        match self.annotations.get(ROLLOUT).map(|text| rollout::Plan::parse(text)) {
            Some(Ok(rollout)) => {
                let (mut waves, all) =
                    (BTreeMap::<_, Vec<_>>::new(), binding::destinations(&self.spec));
                for member in world.members.iter().filter(|it| all.contains(&it.name.as_str())) {
                    waves.entry(rollout.wave_of(member)).or_default().push(member.name.as_str());
                }
                let waves = Vec::from_iter(waves.into_values().map(some));
                answer
                    .notes
                    .push(format!("A change goes out in waves: {}.", waves.join("; then ")));
            }
            Some(Err(why)) => answer.error = Some(format!("{ROLLOUT} cannot be read: {why}")),
            None => {}
        }
        for condition in items(&live["status"]["conditions"]) {
            if let reason @ ("QuotaExceeded" | "Halted" | "Progressing") =
                text(&condition["reason"])
            {
                answer.notes.push(format!(
                    "Its binding now says {reason}: {}.",
                    text(&condition["message"])
                ));
            }
        }
    }

    async fn measure(
        &mut self,
        world: &World,
        settings: &Settings,
    ) -> bothy_interpreter::Result<()> {
        binding::measure(&mut self.spec, &self.object, &world.interpreter).await?;
        if self.spec.propagate_deps && settings.sends_dependencies {
            self.dependencies = binding::dependencies(&self.object, &world.interpreter).await?;
        } else if self.spec.propagate_deps {
            self.answer
                .notes
                .push("Nothing follows it: the feature gate PropagateDeps is off.".into());
        }
        Ok(())
    }
}
