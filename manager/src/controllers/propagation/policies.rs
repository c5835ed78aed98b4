//! Tells on a policy what in it has no effect, and gives it its permanent ID.

use std::time::Duration;

use anyhow::Result;
use bothy_api::policy::{Failover, ResourceSelector};
use bothy_policy::{
    failover::check_path,
    names::{POLICY_MARKS, REPLICA_LIMITS, ROLLOUT, scoped},
    rollout::Plan,
    schedule::limits_fault,
};
use bothy_rest::Verb;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::{
    Fleet,
    records::{Override, Propagation},
    templates::Sight,
};
use crate::reconcile::{Next, unless_stale};

/// Karmada's webhook adds these. Claims are released without them.
const FINALIZERS: [&str; 2] = [
    "karmada.io/propagation-policy-controller",
    "karmada.io/cluster-propagation-policy-controller",
];
/// Within a second, only versions tell whether a Lazy policy or its template came first. A CRD that is
/// applied together with its policy also needs a moment.
const YOUTH: Duration = Duration::from_secs(2);

impl Fleet<'_> {
    pub async fn check_policy(&self, key: &str) -> Result<Next> {
        let Some(record) = self.caches.policies.get(key) else { return Ok(Next::Rest) };
        let policy = &record.policy;
        let metadata = if record.is_deleted {
            let kept = record.finalizers.iter().filter(|it| !FINALIZERS.contains(&it.as_str()));
            let kept = Vec::from_iter(kept);
            (kept.len() < record.finalizers.len()).then(|| json!({"finalizers": kept}))
        } else if Timestamp::now().duration_since(record.changed_at).unsigned_abs() < YOUTH {
            return Ok(Next::LookAgain);
        } else {
            self.report_on(&record);
            let label = scoped(POLICY_MARKS, &policy.named.namespace).id;
            (!record.has_id).then(|| json!({"labels": {label: policy.id}}))
        };
        let Some(mut metadata) = metadata else { return Ok(Next::Rest) };
        metadata["resourceVersion"] = json!(record.version);
        let (path, patch) = (self.caches.policies.path(key), json!({"metadata": metadata}));
        Ok(unless_stale(self.context.api.write_tersely(Verb::Merge, &path, &patch).await)?)
    }

    fn report_on(&self, record: &Propagation) {
        let (policy, settings) = (&record.policy, self.settings);
        let warn = |reason, text: &str| {
            self.context.events.warn_about(record.subject(), reason, text);
        };
        for field in policy.unsupported() {
            warn("UnsupportedField", &format!("spec.{field} has no effect in this release"));
        }
        let preempts = policy.spec.preemption == Some(bothy_api::policy::Preemption::Always);
        for (is_idle, field, gate) in [
            (preempts && !settings.allows_preemption, "preemption", "PropagationPolicyPreemption"),
            (
                policy.spec.propagate_deps && !settings.sends_dependencies,
                "propagateDeps",
                "PropagateDeps",
            ),
        ] {
            if is_idle {
                warn(
                    "UnsupportedField",
                    &format!("spec.{field} has no effect: the feature gate {gate} is off"),
                );
            }
        }
        self.report_on_failover(record);
        let note = |key| record.notes.get(key);
        for (key, fault) in [
            (ROLLOUT, note(ROLLOUT).and_then(|it| Plan::parse(it).err())),
            (
                REPLICA_LIMITS,
                note(REPLICA_LIMITS).and_then(|it| limits_fault(it, &policy.spec.placement)),
            ),
        ] {
            fault.inspect(|why| warn("InvalidAnnotation", &format!("{key}: {why}")));
        }
        for selector in &policy.spec.resource_selectors {
            if let Some(why) = self.fault(selector, &policy.named.namespace) {
                let ResourceSelector { api_version, kind, .. } = selector;
                warn(
                    "SelectsNothing",
                    &format!("The selector for {api_version} {kind} selects nothing: {why}"),
                );
            }
        }
    }

    fn report_on_failover(&self, record: &Propagation) {
        let Some(Failover { application, cluster }) = &record.policy.spec.failover else { return };
        let rules = &self.settings.evictions;
        let states = [
            application.as_ref().and_then(|it| it.state_preservation.as_ref()),
            cluster.as_ref().and_then(|it| it.state_preservation.as_ref()),
        ];
        let idle = [
            (
                cluster.is_some() && !rules.for_taints,
                "cluster has no effect: it needs --enable-no-execute-taint-eviction, with the feature gate Failover and --enable-taint-manager left on",
            ),
            (
                application.is_some() && !rules.for_failures,
                "application has no effect: the controller applicationFailover is off",
            ),
            (
                states != [None, None] && !rules.preserves_state,
                "*.statePreservation has no effect: the feature gate StatefulFailoverInjection is off",
            ),
        ];
        let idle =
            idle.into_iter().filter(|it| it.0).map(|(_, text)| format!("spec.failover.{text}"));
        let paths = states.into_iter().flatten().flat_map(|it| &it.rules);
        for text in idle.chain(paths.filter_map(|it| check_path(&it.json_path).err())) {
            self.context.events.warn_about(record.subject(), "UnsupportedField", &text);
        }
    }

    /// A CRD's rules cannot see the policy's namespace.
    pub fn check_override(&self, record: &Override) {
        let (home, selectors) = (&record.policy.namespace, &record.policy.spec.resource_selectors);
        let is_abroad = |it: &&ResourceSelector| {
            !home.is_empty() && ![home, ""].contains(&it.namespace.as_str())
        };
        for ResourceSelector { api_version, kind, namespace, .. } in
            selectors.iter().filter(is_abroad)
        {
            let text = format!(
                "The selector for {api_version} {kind} selects nothing: an OverridePolicy reaches only its own namespace, not {namespace}"
            );
            self.context.events.warn_about(record.subject(), "SelectsNothing", &text);
        }
    }

    fn fault(&self, selector: &ResourceSelector, home: &str) -> Option<String> {
        let ResourceSelector { api_version, kind, namespace, .. } = selector;
        let (scope, place) = (&self.settings.scope, if home.is_empty() { namespace } else { home });
        if let Some(why) =
            scope.bars_kind(api_version, kind).or_else(|| scope.bars_namespace(place))
        {
            return Some(why.into());
        }
        match self.templates.sight(api_version, kind)? {
            _ if !namespace.is_empty() && namespace != place => {
                Some(format!("a PropagationPolicy reaches only its own namespace, not {namespace}"))
            }
            Sight::Absent => Some("the control plane does not serve that kind".into()),
            Sight::Refused(why) => Some(format!("the manager cannot watch that kind: {why}")),
            Sight::Listed(resource) if !resource.is_namespaced && !place.is_empty() => Some(
                "that kind has no namespace, so it needs a ClusterPropagationPolicy that names none".into(),
            ),
            Sight::Listed(_) | Sight::Pending => None,
        }
    }
}
