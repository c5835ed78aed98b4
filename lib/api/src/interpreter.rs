//! `config.karmada.io/v1alpha1`: scripts and webhooks that teach Bothy about a kind.

use std::{borrow::Cow, fmt};

use k8s_openapi::{
    api::admissionregistration::v1::WebhookClientConfig,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{CustomResource, CustomResourceExt, Resource, core::ClusterResourceScope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The group and version of both kinds, and of the messages that webhooks exchange.
pub const API_VERSION: &str = "config.karmada.io/v1alpha1";

/// A question that an interpreter answers about an object.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Operation {
    /// Which of the member's values does an update keep?
    Retain,
    /// How many replicas has it, and what does each need?
    InterpretReplica,
    /// Which separately sized parts has it?
    InterpretComponent,
    /// What is it with another number of replicas?
    ReviseReplica,
    /// Which part of its status is reported?
    InterpretStatus,
    /// What is it with the members' statuses summed up?
    AggregateStatus,
    /// Does it work?
    InterpretHealth,
    /// Which other objects does it need?
    InterpretDependency,
}

impl Operation {
    /// Every operation.
    pub const ALL: [Self; 8] = [
        Self::Retain,
        Self::InterpretReplica,
        Self::InterpretComponent,
        Self::ReviseReplica,
        Self::InterpretStatus,
        Self::AggregateStatus,
        Self::InterpretHealth,
        Self::InterpretDependency,
    ];
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The scripts, and the kind that they are for.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "config.karmada.io",
    version = "v1alpha1",
    kind = "ResourceInterpreterCustomization",
    doc = "Lua scripts that interpret one kind.",
    derive = "PartialEq",
    shortname = "ric",
    category = "karmada-io",
    printcolumn = r#"{"name":"Target-API-Version","type":"string","jsonPath":".spec.target.apiVersion"}"#,
    printcolumn = r#"{"name":"Target-Kind","type":"string","jsonPath":".spec.target.kind"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct CustomizationSpec {
    /// The kind.
    pub target: Target,
    /// The scripts.
    pub customizations: Scripts,
}

/// One version of one kind.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// The group and version, as in a manifest.
    pub api_version: String,
    /// The kind.
    pub kind: String,
}

/// A script for each operation that is customized.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scripts {
    /// Defines Retain(desired, observed).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<Script>,
    /// Defines GetReplicas(object).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replica_resource: Option<Script>,
    /// Defines GetComponents(object).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component_resource: Option<Script>,
    /// Defines ReviseReplica(object, replicas).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replica_revision: Option<Script>,
    /// Defines ReflectStatus(object).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_reflection: Option<Script>,
    /// Defines AggregateStatus(object, items).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_aggregation: Option<Script>,
    /// Defines InterpretHealth(object).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health_interpretation: Option<Script>,
    /// Defines GetDependencies(object).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependency_interpretation: Option<Script>,
}

impl Scripts {
    /// The source of the script for `operation`. An empty script counts as none.
    pub fn get(&self, operation: Operation) -> Option<&str> {
        let script = match operation {
            Operation::Retain => &self.retention,
            Operation::InterpretReplica => &self.replica_resource,
            Operation::InterpretComponent => &self.component_resource,
            Operation::ReviseReplica => &self.replica_revision,
            Operation::InterpretStatus => &self.status_reflection,
            Operation::AggregateStatus => &self.status_aggregation,
            Operation::InterpretHealth => &self.health_interpretation,
            Operation::InterpretDependency => &self.dependency_interpretation,
        };
        script.as_ref().map(|script| script.lua_script.as_str()).filter(|text| !text.is_empty())
    }
}

/// One script.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Script {
    /// Lua 5.1 source.
    pub lua_script: String,
}

/// HTTPS endpoints that interpret kinds.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct ResourceInterpreterWebhookConfiguration {
    /// The standard metadata.
    #[serde(default)]
    pub metadata: ObjectMeta,
    /// The endpoints. The first whose rules match is called.
    pub webhooks: Vec<Webhook>,
}

/// One endpoint, and what it is asked.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// Names the webhook in messages.
    pub name: String,
    /// Its URL or Service, and the authorities that sign its certificate.
    pub client_config: WebhookClientConfig,
    /// The operations and kinds that it answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<WebhookRule>,
    /// How long a call may take: 1 to 30, by default 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<i32>,
    /// The versions of ResourceInterpreterContext that it speaks, which must include v1alpha1.
    pub interpreter_context_versions: Vec<String>,
}

/// Operations on kinds. In each list, `*` matches everything.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WebhookRule {
    /// The operations, such as InterpretHealth.
    pub operations: Vec<String>,
    /// The API groups. The core group is the empty string.
    pub api_groups: Vec<String>,
    /// The API versions.
    pub api_versions: Vec<String>,
    /// The kinds.
    pub kinds: Vec<String>,
}

// By hand, since the derive needs a `spec` and this kind has none.
impl Resource for ResourceInterpreterWebhookConfiguration {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        "ResourceInterpreterWebhookConfiguration".into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        "config.karmada.io".into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        "v1alpha1".into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        "resourceinterpreterwebhookconfigurations".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl ResourceInterpreterWebhookConfiguration {
    /// The definition of this kind.
    pub fn crd() -> CustomResourceDefinition {
        crate::crds::spec_at_root(stand_in::Webhooks::crd())
    }
}

/// A kind whose `spec` has the schema that a webhook configuration has at its root.
mod stand_in {
    use super::{CustomResource, Deserialize, JsonSchema, Serialize, Webhook};

    /// HTTPS endpoints that interpret kinds.
    #[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
    #[kube(
        group = "config.karmada.io",
        version = "v1alpha1",
        kind = "ResourceInterpreterWebhookConfiguration",
        root = "Webhooks",
        category = "karmada-io"
    )]
    pub struct Root {
        /// The endpoints. The first whose rules match is called.
        webhooks: Vec<Webhook>,
    }
}
