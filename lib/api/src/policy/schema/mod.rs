//! The CRDs of policies and bindings: the derived structure, with defaults and rules laid over it.
//!
//! The API server accepts a rule only if it can bound its cost, hence the limits on some lists.

mod overrides;
mod propagation;
pub(crate) mod selectors;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceConversion, CustomResourceDefinition,
    CustomResourceDefinitionVersion, JSONSchemaProps, JSONSchemaPropsOrArray,
    JSONSchemaPropsOrBool,
};
use kube::CustomResourceExt;
use schemars::schema_for;
use serde_json::{Value, json};

use super::{OverridePolicy, PropagationPolicy};
use crate::{
    binding::{FULLY_APPLIED, ResourceBinding, SCHEDULED},
    crds::merge,
    quantity::Quantity,
};

pub(crate) const AGE: (&str, &str, &str) = ("AGE", "date", ".metadata.creationTimestamp");

/// The three namespaced kinds and their cluster-scoped twins.
pub(crate) fn definitions() -> serde_json::Result<Vec<CustomResourceDefinition>> {
    let columns = [
        ("CONFLICT-RESOLUTION", "string", ".spec.conflictResolution"),
        ("PRIORITY", "string", ".spec.priority"),
        AGE,
    ];
    let namespaced = [
        define(PropagationPolicy::crd(), json!({"spec": propagation::spec()}), &columns)?,
        define(OverridePolicy::crd(), json!({"spec": overrides::spec()}), &[])?,
        binding()?,
    ];
    Ok(namespaced.into_iter().flat_map(|crd| [cluster_scoped(crd.clone()), crd]).collect())
}

/// Structure only: bindings are written thousands of times, and from policies that were checked.
fn binding() -> serde_json::Result<CustomResourceDefinition> {
    let mut quantity = schema_for!(Quantity);
    quantity.remove("$schema");
    quantity.remove("title");
    let of_v1alpha1 = json!({
        "replicas": {"type": "integer", "format": "int32"},
        "resourcePerReplicas": {"type": "object", "additionalProperties": quantity},
    });
    let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let fields = json!({
        "spec": {"properties": {
            "conflictResolution": {"default": "Abort"},
            "resource": {"properties": of_v1alpha1},
        }},
        "status": {"properties": {"aggregatedStatus": each(json!({"status": status}))}},
    });
    let [scheduled, applied] = [SCHEDULED, FULLY_APPLIED]
        .map(|kind| format!(".status.conditions[?(@.type==\"{kind}\")].status"));
    let columns = [("SCHEDULED", "string", &*scheduled), ("FULLYAPPLIED", "string", &applied), AGE];
    let mut crd = define(ResourceBinding::crd(), fields, &columns)?;
    let older = crd.spec.versions.first().map(|stored| CustomResourceDefinitionVersion {
        name: "v1alpha1".into(),
        storage: false,
        ..stored.clone()
    });
    crd.spec.versions.splice(..0, older);
    // Said outright, or an apply over Karmada's definition would keep its webhook.
    crd.spec.conversion = Some(CustomResourceConversion { strategy: "None".into(), webhook: None });
    Ok(crd)
}

/// `fields` is laid over the top-level fields. A column is a name, a type and a path.
pub(crate) fn define(
    mut crd: CustomResourceDefinition,
    fields: Value,
    columns: &[(&str, &str, &str)],
) -> serde_json::Result<CustomResourceDefinition> {
    for version in &mut crd.spec.versions {
        let columns = columns.iter().map(|&(name, kind, path)| CustomResourceColumnDefinition {
            name: name.into(),
            type_: kind.into(),
            json_path: path.into(),
            ..Default::default()
        });
        version.additional_printer_columns = Some(columns.collect());
        if let Some(root) = version.schema.as_mut().and_then(|all| all.open_api_v3_schema.as_mut())
        {
            keep_structure(root);
            let mut merged = serde_json::to_value(&root)?;
            merge(&mut merged, json!({"properties": fields}));
            *root = serde_json::from_value(merged)?;
        }
    }
    Ok(crd)
}

/// Drops the derived defaults, lets a null count as absent, and cuts Kubernetes' long descriptions.
fn keep_structure(schema: &mut JSONSchemaProps) {
    const LONG: usize = 120;
    schema.default = None;
    schema.nullable = None;
    if let Some(text) = schema.description.as_mut().filter(|text| text.len() > LONG)
        && let Some(end) = text.find(". ")
    {
        text.truncate(end + 1);
    }
    schema.properties.iter_mut().flat_map(|all| all.values_mut()).for_each(keep_structure);
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        keep_structure(item);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(value)) = &mut schema.additional_properties {
        keep_structure(value);
    }
}

fn cluster_scoped(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    let names = &mut crd.spec.names;
    names.kind.insert_str(0, "Cluster");
    names.plural.insert_str(0, "cluster");
    names.singular.iter_mut().for_each(|name| name.insert_str(0, "cluster"));
    names.short_names.iter_mut().flatten().for_each(|name| name.insert(0, 'c'));
    for schema in crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()) {
        schema.open_api_v3_schema.iter_mut().for_each(|root| root.title = Some(names.kind.clone()));
    }
    crd.metadata.name = Some(format!("{}.{}", names.plural, crd.spec.group));
    crd.spec.scope = "Cluster".into();
    crd
}

/// A list of objects with these fields.
pub(crate) fn each(fields: Value) -> Value {
    json!({"items": {"properties": fields}})
}

/// An object with these fields, and rules on the whole.
pub(crate) fn object(fields: Value, rules: &[Value]) -> Value {
    json!({"properties": fields, "x-kubernetes-validations": rules})
}

pub(crate) fn rule(holds: &str, message: &str) -> Value {
    json!({"rule": holds, "message": message})
}

/// CEL for "this list is there and not empty".
pub(crate) fn filled(list: &str) -> String {
    format!("(has({list}) && size({list}) > 0)")
}
