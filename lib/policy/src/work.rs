//! The Work that brings a template to one member.

use bothy_api::{
    binding::{BindingSpec, Target},
    names::{EXECUTION_FINALIZER, annotation, execution_namespace, label},
    policy::ConflictResolution,
    work::APPLIED,
};
use bothy_interpreter::{Interpreter, items, set_field, text};
use serde_json::{Value, json};

use crate::{
    Member,
    binding::{is_divided, is_suspended},
    matching::mark,
    names::{self, BINDING_MARKS, Named, WORK_ID},
    overrides::{self, Applied, OverridePolicy},
    prune::prune,
    schedule,
    select::Subject,
};

/// On a Work: the rules of namespaced override policies that were applied, and of cluster-wide ones.
pub const APPLIED_OVERRIDES: [&str; 2] =
    ["policy.karmada.io/applied-overrides", "policy.karmada.io/applied-cluster-overrides"];
/// A condition of Bothy's own. It is there, and false, while a Work cannot be brought up to date.
pub const RENDERED: &str = "Rendered";
/// All the annotations of an object may have 256 KiB.
const LONGEST_RECORD: usize = 100 << 10;
const MANAGED_LABELS: &str = "resourcetemplate.karmada.io/managed-labels";
const MANAGED_ANNOTATIONS: &str = "resourcetemplate.karmada.io/managed-annotations";
const GENERATION: &str = "resourcetemplate.karmada.io/generation";

/// The binding that a Work is made for.
#[derive(Clone, Copy)]
pub struct Bound<'a> {
    /// Its name.
    pub named: &'a Named,
    /// Its permanent ID.
    pub id: &'a str,
    /// Its spec, with the members chosen.
    pub spec: &'a BindingSpec,
}

/// Why a Work cannot be made.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// An override policy failed.
    #[error(transparent)]
    Override(#[from] overrides::Error),
    /// The replicas could not be set.
    #[error(transparent)]
    Interpreter(#[from] bothy_interpreter::Error),
    /// The overrides made another object of it.
    #[error("the overrides change its {0}, which they may not")]
    Identity(&'static str),
    /// The owner of a namespace tried to write outside it.
    #[error(
        "an OverridePolicy changes its namespace or its API group, which only a ClusterOverridePolicy may"
    )]
    Reach,
}

/// A Work, as it is to be created.
pub struct Rendered<'a> {
    /// The whole object, with one manifest.
    pub work: Value,
    /// The override rules that went into it.
    pub applied: Vec<Applied<'a>>,
}

/// Makes the Works of one template.
pub struct Renderer<'a> {
    template: &'a Value,
    subject: Subject,
    bound: Option<Bound<'a>>,
    overrides: Vec<&'a OverridePolicy>,
    interpreter: &'a Interpreter,
    completions: Vec<Target>,
}

impl<'a> Renderer<'a> {
    /// `template` bears its claim. A Namespace that goes everywhere needs no binding.
    pub fn new(
        template: &'a Value,
        bound: Option<Bound<'a>>,
        overrides: impl IntoIterator<Item = &'a OverridePolicy>,
        interpreter: &'a Interpreter,
    ) -> Self {
        let subject = Subject::of(template);
        let overrides = overrides::selecting(overrides, &subject);
        let is_job = subject.kind == "Job" && subject.api_version == "batch/v1";
        let total = template["spec"]["completions"].as_i64().and_then(|n| i32::try_from(n).ok());
        let divided = bound.map(|bound| bound.spec).filter(|spec| is_job && is_divided(spec));
        let completions = divided.zip(total).map_or_else(Vec::new, |(spec, total)| {
            schedule::in_proportion(total, &spec.clusters, &spec.resource.uid)
        });
        Self { template, subject, bound, overrides, interpreter, completions }
    }

    /// Whether any override policy selects the template.
    pub fn has_overrides(&self) -> bool {
        !self.overrides.is_empty()
    }

    /// Whether it makes Works for a binding.
    pub fn is_bound(&self) -> bool {
        self.bound.is_some()
    }

    /// The permanent ID of a new Work for `member`.
    pub fn new_id(&self, member: &str) -> String {
        names::permanent_id(&[text(&self.template["metadata"]["uid"]), member])
    }

    /// The Work for `member`, with the permanent ID `id`.
    pub async fn render(&self, member: &Member, id: &str) -> Result<Rendered<'a>, Error> {
        let mut manifest = self.sized(&member.name).await?;
        let wide = self.overrides.partition_point(|policy| policy.namespace.is_empty());
        let mut applied = overrides::apply(&self.overrides[..wide], member, &mut manifest)?;
        let before = reach(&manifest);
        applied.extend(overrides::apply(&self.overrides[wide..], member, &mut manifest)?);
        if reach(&manifest) != before {
            return Err(Error::Reach);
        }
        self.check_identity(&manifest)?;
        prune(&mut manifest);
        for task in self.bound.iter().flat_map(|bound| &bound.spec.graceful_eviction_tasks) {
            if !task.clusters_before_failover.contains(&member.name) {
                for (key, value) in &task.preserved_label_state {
                    manifest["metadata"]["labels"][key] = value.as_str().into();
                }
            }
        }
        let mut work = self.empty(&member.name, id);
        self.stamp(&mut manifest, &mut work);
        for (key, is_cluster_wide) in APPLIED_OVERRIDES.into_iter().zip([false, true]) {
            let own = applied.iter().filter(|it| it.policy.namespace.is_empty() == is_cluster_wide);
            if let Some(record) = record(&Vec::from_iter(own)) {
                work["metadata"]["annotations"][key] = record.into();
            }
        }
        work["spec"]["workload"]["manifests"] = vec![manifest].into();
        Ok(Rendered { work, applied })
    }

    /// That Work without its manifest.
    pub fn empty(&self, member: &str, id: &str) -> Value {
        let Subject { kind, namespace, name, .. } = &self.subject;
        let uid = &self.template["metadata"]["uid"];
        let mut work = json!({
            "apiVersion": "work.karmada.io/v1alpha1",
            "kind": "Work",
            "metadata": {
                "name": names::work(kind, namespace, name),
                "namespace": execution_namespace(member),
                "labels": {WORK_ID: id},
                "finalizers": [EXECUTION_FINALIZER],
            },
            "spec": {"workload": {}},
        });
        let Some(Bound { named, id, spec }) = self.bound else {
            work["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": kind, "name": name, "uid": uid, "controller": true}]);
            return work;
        };
        mark(&mut work, BINDING_MARKS, named, id);
        work["spec"]["suspendDispatching"] = is_suspended(spec, member).into();
        work["spec"]["preserveResourcesOnDeletion"] =
            (spec.preserve_resources_on_deletion == Some(true)).into();
        work
    }

    /// The template with this member's share of the replicas.
    async fn sized(&self, member: &str) -> Result<Value, Error> {
        let share = |all: &[Target]| all.iter().find(|it| it.name == member).map(|it| it.replicas);
        let spec = self.bound.map(|bound| bound.spec);
        let differs = |spec: &BindingSpec| {
            share(&spec.clusters).filter(|n| spec.replicas.is_some_and(|all| all != *n))
        };
        let mut manifest = match spec.and_then(differs) {
            Some(replicas) => self.interpreter.revise_replicas(self.template, replicas).await?,
            None => self.template.clone(),
        };
        if let Some(completions) = share(&self.completions) {
            set_field(&mut manifest, &["spec", "completions"], completions.into());
        }
        Ok(manifest)
    }

    /// The version may change, for a member that serves another.
    fn check_identity(&self, manifest: &Value) -> Result<(), Error> {
        let metadata = &manifest["metadata"];
        let is_map = |key: &str| metadata[key].is_null() || metadata[key].is_object();
        let checks = [
            ("kind", manifest["kind"] == self.subject.kind),
            ("metadata", metadata.is_object() && is_map("labels") && is_map("annotations")),
            ("name", !text(&metadata["name"]).is_empty()),
            ("apiVersion", !text(&manifest["apiVersion"]).is_empty()),
        ];
        checks
            .into_iter()
            .try_for_each(|(what, holds)| holds.then_some(()).ok_or(Error::Identity(what)))
    }

    fn stamp(&self, manifest: &mut Value, work: &mut Value) {
        let (ours, theirs) = (&self.template["metadata"], work["metadata"].clone());
        let mut annotations = vec![
            (annotation::WORK_NAME, theirs["name"].clone()),
            (annotation::WORK_NAMESPACE, theirs["namespace"].clone()),
            (annotation::TEMPLATE_UID, text(&ours["uid"]).into()),
            (MANAGED_LABELS, "".into()),
            (MANAGED_ANNOTATIONS, "".into()),
        ];
        if let Some(Bound { named, id, spec }) = self.bound {
            mark(manifest, BINDING_MARKS, named, id);
            let own = text(&manifest["metadata"]["annotations"][annotation::CONFLICT_RESOLUTION]);
            let overwrites = own == "overwrite"
                || own != "abort"
                    && spec.conflict_resolution == Some(ConflictResolution::Overwrite);
            let resolution = Value::from(if overwrites { "overwrite" } else { "abort" });
            work["metadata"]["annotations"][annotation::CONFLICT_RESOLUTION] = resolution.clone();
            annotations.push((annotation::CONFLICT_RESOLUTION, resolution));
            annotations
                .extend(ours["generation"].as_i64().map(|n| (GENERATION, n.to_string().into())));
        }
        let metadata = &mut manifest["metadata"];
        metadata["labels"][label::MANAGED] = "true".into();
        metadata["labels"][WORK_ID] = theirs["labels"][WORK_ID].clone();
        annotations.into_iter().for_each(|(key, value)| metadata["annotations"][key] = value);
        for (record, map) in [(MANAGED_LABELS, "labels"), (MANAGED_ANNOTATIONS, "annotations")] {
            let keys = metadata[map].as_object().into_iter().flat_map(|map| map.keys());
            metadata["annotations"][record] =
                Vec::from_iter(keys.map(String::as_str)).join(",").into();
        }
    }
}

/// The namespace and the API group of a manifest.
fn reach(manifest: &Value) -> [String; 2] {
    let group = text(&manifest["apiVersion"]).split_once('/').map_or("", |(group, _)| group);
    [text(&manifest["metadata"]["namespace"]).into(), group.into()]
}

fn record(rules: &[&Applied]) -> Option<String> {
    let text = |is_whole: bool| {
        let one = |it: &&Applied| {
            let overriders = if is_whole { json!(it.overriders) } else { json!({}) };
            json!({"policyName": it.policy.name, "overriders": overriders})
        };
        Value::from_iter(rules.iter().map(one)).to_string()
    };
    let whole = (!rules.is_empty()).then(|| text(true))?;
    Some(if whole.len() <= LONGEST_RECORD { whole } else { text(false) })
}

/// Whether what a member says of a Work is about an earlier form of it. karmada-agent does not name
/// the generation that it answers, but for workloads it does name the template's.
pub fn is_behind(work: &Value) -> bool {
    let applied = items(&work["status"]["conditions"]).iter().find(|it| it["type"] == APPLIED);
    if let Some(answered) = applied.and_then(|it| it["observedGeneration"].as_i64()) {
        return Some(answered) < work["metadata"]["generation"].as_i64();
    }
    let sent = &work["spec"]["workload"]["manifests"][0]["metadata"]["annotations"][GENERATION];
    let seen =
        work["status"]["manifestStatuses"][0]["status"]["resourceTemplateGeneration"].as_i64();
    seen.is_some() && seen < text(sent).parse().ok()
}

/// Whether a member that names no generation counts fewer replicas than it has been given. A new share
/// leaves the template's generation as it is.
pub fn is_behind_its_share(work: &Value) -> bool {
    let mut conditions = items(&work["status"]["conditions"]).iter();
    let manifest = &work["spec"]["workload"]["manifests"][0];
    let counted = work["status"]["manifestStatuses"][0]["status"]["replicas"].as_i64();
    conditions.all(|it| it["type"] != APPLIED || it["observedGeneration"].is_null())
        && manifest["metadata"]["labels"][label::RETAIN_REPLICAS] != "true"
        && counted.is_some()
        && counted < manifest["spec"]["replicas"].as_i64()
}

/// Whether a Deployment still has pods of an earlier template. With one replica, the old pod's being
/// available is enough to make it Healthy, however broken the new.
pub fn has_old_pods(work: &Value) -> bool {
    let manifest = &work["spec"]["workload"]["manifests"][0];
    let status = &work["status"]["manifestStatuses"][0]["status"];
    // A script may report the one count without the other.
    let counts = status["replicas"].as_i64().zip(status["updatedReplicas"].as_i64());
    manifest["kind"] == "Deployment"
        && text(&manifest["apiVersion"]).starts_with("apps/")
        && counts.is_some_and(|(all, updated)| all > updated)
}
