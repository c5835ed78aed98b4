//! Services and Ingresses across clusters.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub(crate) fn definitions() -> serde_json::Result<Vec<CustomResourceDefinition>> {
    Ok(Vec::new())
}
