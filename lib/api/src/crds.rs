//! The definitions from which `deploy/crds` is generated.
//!
//! No program calls this, so the linker leaves the schemas out of all of them.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use schemars::Schema;
use serde_json::Value;

use crate::{
    app_set, cluster, interpreter, networking, node_bucket, node_pool, policy, pool_service, quota,
    static_set, taint_policy, work,
};

/// Every definition, as it is installed. Each becomes one file, named after it.
pub fn all() -> serde_json::Result<Vec<CustomResourceDefinition>> {
    let mut all = vec![
        cluster::schema::definition()?,
        work::Work::crd(),
        interpreter::ResourceInterpreterCustomization::crd(),
        interpreter::ResourceInterpreterWebhookConfiguration::crd(),
        node_pool::definition(),
        node_bucket::definition(),
        pool_service::definition(),
        static_set::definition(),
    ];
    all.extend(app_set::definitions()?);
    all.extend(policy::schema::definitions()?);
    all.extend(taint_policy::definitions()?);
    all.extend(quota::definitions()?);
    all.extend(networking::definitions()?);
    Ok(all)
}

/// For a kind that has no `spec`: the definition of a stand-in, with that field's schema as its root.
pub(crate) fn spec_at_root(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    for schema in crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()) {
        let root = schema.open_api_v3_schema.take();
        schema.open_api_v3_schema = root.and_then(|root| root.properties?.remove("spec"));
    }
    crd
}

/// Lays `rules` over a derived schema.
pub(crate) fn add_rules(schema: &mut Schema, rules: Value) {
    let mut merged = schema.as_value().clone();
    merge(&mut merged, rules);
    if let Value::Object(merged) = merged {
        *schema = merged.into();
    }
}

/// Lays the fields of `from` over those of `into`, at every depth.
pub(crate) fn merge(into: &mut Value, from: Value) {
    match from {
        Value::Object(fields) if into.is_object() => {
            fields.into_iter().for_each(|(name, value)| merge(&mut into[name], value));
        }
        other => *into = other,
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeMap, env, fs, path::Path};

    use kube::ResourceExt;

    const COMMAND: &str = "BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::";

    /// Contents by file name.
    type Files = BTreeMap<String, Vec<u8>>;

    fn generated() -> Files {
        let mut files = Files::new();
        for crd in super::all().unwrap() {
            let (name, yaml) = (crd.name_any(), serde_saphyr::to_string(&crd).unwrap());
            let text = format!("# Generated from lib/api: {COMMAND}\n{yaml}");
            let twin = files.insert(format!("{name}.yaml"), text.into());
            assert!(twin.is_none(), "{name} is listed twice; its versions go in one definition");
        }
        files
    }

    /// The files that `kubectl apply -f` would take from `dir`.
    fn manifests(dir: &Path) -> Files {
        let entries = fs::read_dir(dir).unwrap().map(Result::unwrap);
        let names = entries.map(|entry| entry.file_name().into_string().unwrap());
        let names =
            names.filter(|name| [".yaml", ".yml", ".json"].iter().any(|e| name.ends_with(e)));
        names.map(|name| (name.clone(), fs::read(dir.join(name)).unwrap())).collect()
    }

    fn faults(found: &Files, wanted: &Files) -> Vec<String> {
        let wrong = wanted.iter().filter_map(|(name, text)| match found.get(name) {
            None => Some(format!("{name} is missing")),
            Some(old) => (old != text).then(|| format!("{name} is stale")),
        });
        let spare = found.keys().filter(|name| !wanted.contains_key(*name));
        wrong.chain(spare.map(|name| format!("{name} is left over"))).collect()
    }

    #[test]
    fn the_files_in_deploy_are_current() {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/crds");
        let wanted = generated();
        if env::var_os("BOTHY_WRITE_CRDS").is_some_and(|value| value == "1") {
            fs::create_dir_all(&dir).unwrap();
            manifests(&dir).keys().for_each(|name| fs::remove_file(dir.join(name)).unwrap());
            wanted.iter().for_each(|(name, text)| fs::write(dir.join(name), text).unwrap());
        }
        let faults = faults(&manifests(&dir), &wanted).join(", ");
        assert!(faults.is_empty(), "in deploy/crds, {faults}. Run: {COMMAND}");
    }

    #[test]
    fn a_stale_missing_or_left_over_file_is_named() {
        let files =
            |all: [(&str, &str); 3]| all.map(|(name, text)| (name.into(), text.into())).into();
        let found = files([("a", "same"), ("b", "old"), ("d", "")]);
        let wanted = files([("a", "same"), ("b", "new"), ("c", "")]);
        assert_eq!(faults(&found, &wanted), ["b is stale", "c is missing", "d is left over"]);
    }
}
