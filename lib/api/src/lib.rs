//! Resource types, and the names of labels and annotations.

pub mod cluster;
pub mod interpreter;
pub mod names;
pub mod quantity;
pub mod work;
pub mod workload;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

/// The definitions from which `deploy/crds` is generated.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        cluster::Cluster::crd(),
        work::Work::crd(),
        interpreter::ResourceInterpreterCustomization::crd(),
        interpreter::ResourceInterpreterWebhookConfiguration::crd(),
    ]
}

#[cfg(test)]
mod tests {
    use std::{env, fs, path::Path};

    use kube::ResourceExt;

    #[test]
    fn the_files_in_deploy_are_current() {
        for crd in super::crds() {
            let file = format!("../../deploy/crds/{}.yaml", crd.name_any());
            let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
            let yaml = serde_saphyr::to_string(&crd).unwrap();
            let wanted = format!(
                "# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --lib deploy\n{yaml}"
            );
            if env::var_os("BOTHY_WRITE_CRDS").is_some() {
                fs::write(&file, &wanted).unwrap();
            }
            let found = fs::read_to_string(&file).unwrap_or_default();
            assert!(found == wanted, "{} is stale: run with BOTHY_WRITE_CRDS=1", file.display());
        }
    }
}
