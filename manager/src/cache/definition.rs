//! Where a CRD's objects are to be read and written.

use bothy_rest::{Rest, Result, escape};
use serde::Deserialize;
use serde_json::Value;

use super::{Cached, Source};

pub const PATH: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// One version of a custom kind.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Served {
    /// `GROUP/VERSION`.
    pub api_version: String,
    plural: String,
    /// Whether `status.conditions` would be kept.
    pub has_conditions: bool,
    /// Whether the CRD is being deleted, which waits for its objects to go.
    pub is_deleted: bool,
}

impl Served {
    /// The path of all its objects.
    pub fn collection(&self) -> String {
        format!("/apis/{}/{}", self.api_version, self.plural)
    }

    /// The path of its objects in one namespace, or of all if that is empty.
    pub fn within(&self, namespace: &str) -> String {
        match namespace {
            "" => self.collection(),
            _ => format!(
                "/apis/{}/namespaces/{}/{}",
                self.api_version,
                escape(namespace),
                self.plural
            ),
        }
    }

    /// The path of an object that has no namespace.
    pub fn path(&self, name: &str) -> String {
        format!("{}/{}", self.collection(), escape(name))
    }
}

/// Nothing until the CRD is established.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Definition(pub Option<Served>);

impl Cached for Definition {
    const SOURCE: Source = Source::BuiltIn(PATH);
}

impl From<Value> for Definition {
    fn from(crd: Value) -> Self {
        Self(served(&crd))
    }
}

/// Asks the API server whether the CRD is there, and is not being deleted.
pub async fn is_installed(api: &Rest, name: &str) -> Result<bool> {
    let list: Value = api.get(&format!("{PATH}?fieldSelector=metadata.name%3D{name}")).await?;
    Ok(served(&list["items"][0]).is_some_and(|it| !it.is_deleted))
}

fn served(crd: &Value) -> Option<Served> {
    let mut conditions = crd["status"]["conditions"].as_array()?.iter();
    conditions.find(|one| one["type"] == "Established" && one["status"] == "True")?;
    let spec = &crd["spec"];
    let versions = spec["versions"].as_array()?.iter().filter(|one| one["served"] == true);
    // Any other version may need a conversion webhook that is gone.
    let version = versions.max_by_key(|one| one["storage"] == true)?;
    let status = &version["schema"]["openAPIV3Schema"]["properties"]["status"];
    Some(Served {
        api_version: format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?),
        plural: spec["names"]["plural"].as_str()?.into(),
        has_conditions: status["properties"]["conditions"].is_object(),
        is_deleted: crd["metadata"]["deletionTimestamp"].is_string(),
    })
}
