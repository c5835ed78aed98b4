//! `policy.karmada.io/v1alpha1`: FederatedResourceQuota.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub(crate) fn definitions() -> serde_json::Result<Vec<CustomResourceDefinition>> {
    Ok(Vec::new())
}
