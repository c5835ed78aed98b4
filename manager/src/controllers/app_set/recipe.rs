//! A spec in any of its three forms, checked.

use std::{collections::BTreeSet, sync::Arc};

use bothy_api::app_set::{HISTORY_LIMIT, SET_NAME, Template, TopologyPool, Tweak, YurtAppSetSpec};
use bothy_policy::select::{Labels, has_labels};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::{
    json::Outcome,
    objects::{Kind, Metadata, Set},
};
use crate::cache::Pool;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// A set as v1beta1 has it.
    Tweaked,
    /// A set as v1alpha1 has it.
    Topology,
    Daemon,
}

impl Form {
    pub fn of(set: &Set) -> Self {
        match set.spec.get("workload") {
            _ if set.kind == "YurtAppDaemon" => Self::Daemon,
            Some(_) => Self::Tweaked,
            None => Self::Topology,
        }
    }

    /// The field of the spec that a revision records.
    pub fn revised_field(self) -> &'static str {
        if self == Self::Tweaked { "workload" } else { "workloadTemplate" }
    }
}

#[derive(Debug)]
pub struct Recipe {
    pub form: Form,
    pub kind: Kind,
    pub template: Template,
    /// A daemon's fields are among a set's.
    pub spec: YurtAppSetSpec,
    /// Matches the labels of its workloads and revisions.
    pub claim: LabelSelector,
}

impl Recipe {
    pub fn new(set: &Set) -> Outcome<Self> {
        let form = Form::of(set);
        let spec = YurtAppSetSpec::deserialize(&set.spec);
        let spec = spec.map_err(|error| format!("spec cannot be read: {error}"))?;
        let templates = spec.workload.as_ref().map(|workload| &workload.workload_template);
        let templates = templates.or(spec.workload_template.as_ref()).cloned().unwrap_or_default();
        let (kind, template) =
            match (templates.deployment_template, templates.stateful_set_template) {
                (Some(template), None) => (Kind::Deployment, template),
                (None, Some(template)) => (Kind::StatefulSet, template),
                _ => return Err("give either deploymentTemplate or statefulSetTemplate".into()),
            };
        let claim = match form {
            Form::Tweaked => {
                let match_labels = Some([(SET_NAME.into(), set.metadata.name.clone())].into());
                LabelSelector { match_labels, match_expressions: None }
            }
            Form::Topology | Form::Daemon => spec.selector.clone().unwrap_or_default(),
        };
        let recipe = Self { form, kind, template, spec, claim };
        recipe.check().map(|()| recipe)
    }

    /// A selector that is wrong would select nothing, and so have workloads deleted.
    fn check(&self) -> Outcome {
        if self.claimed_labels().is_empty()
            && self.claim.match_expressions.iter().flatten().count() == 0
        {
            return Err("spec.selector cannot be empty".into());
        }
        if self.form == Form::Tweaked && !self.template.spec["selector"].is_object() {
            return Err("the template needs spec.selector".into());
        }
        let of_tweaks = self.tweaks().iter().map(|tweak| &tweak.nodepool_selector);
        let selectors = of_tweaks.chain([&self.spec.nodepool_selector, &self.spec.selector]);
        for test in selectors.flatten().flat_map(|it| it.match_expressions.iter().flatten()) {
            let has_values = test.values.as_ref().is_some_and(|values| !values.is_empty());
            let operators = if has_values { ["In", "NotIn"] } else { ["Exists", "DoesNotExist"] };
            if !operators.contains(&test.operator.as_str()) {
                return Err(format!(
                    "the selector on {:?} needs In or NotIn with values, or Exists or DoesNotExist without",
                    test.key
                ));
            }
        }
        let mut names = BTreeSet::new();
        match self.topology().iter().find(|pool| !names.insert(&pool.name)) {
            Some(twin) => Err(format!("spec.topology has the pool {:?} twice", twin.name)),
            None => Ok(()),
        }
    }

    pub fn tweaks(&self) -> &[Tweak] {
        self.spec.workload.as_ref().map_or(&[], |workload| &workload.workload_tweaks)
    }

    pub fn topology(&self) -> &[TopologyPool] {
        self.spec.topology.as_ref().map_or(&[], |topology| &topology.pools)
    }

    pub fn claimed_labels(&self) -> Labels {
        self.claim.match_labels.clone().unwrap_or_default()
    }

    /// Whether this is an orphan that it may take.
    pub fn claims(&self, object: &Metadata) -> bool {
        object.controller().is_none()
            && object.deletion_timestamp.is_none()
            && has_labels(&self.claim, &object.labels)
    }

    pub fn history_limit(&self) -> usize {
        self.spec.revision_history_limit.unwrap_or(HISTORY_LIMIT).try_into().unwrap_or(0)
    }

    /// Where it wants a workload. Those of a topology are only a name.
    pub fn pools(&self, all: &[Arc<Pool>]) -> Vec<Arc<Pool>> {
        if self.form == Form::Topology {
            let named = |it: &TopologyPool| Pool { name: it.name.clone(), ..Pool::default() };
            return self.topology().iter().map(named).map(Arc::new).collect();
        }
        let YurtAppSetSpec { pools, nodepool_selector, .. } = &self.spec;
        all.iter()
            .filter(|pool| selects(pools, nodepool_selector.as_ref(), pool))
            .cloned()
            .collect()
    }
}

pub fn selects(names: &[String], selector: Option<&LabelSelector>, pool: &Pool) -> bool {
    names.contains(&pool.name) || selector.is_some_and(|it| has_labels(it, &pool.labels))
}
