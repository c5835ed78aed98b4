//! The few requests that upgrades make of the control plane, and how things go wrong.

use bothy_daemon::escape;
use bothy_static_pods::Error;
use bothy_wire::{Encoding, Message};
use http::{
    Request,
    header::{ACCEPT, CONTENT_TYPE},
    request::Builder,
};
use serde_json::Value;

use super::Upgrades;

const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

/// Why something was not done, in words for people.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Trouble {
    /// It takes the link.
    #[error("{0}")]
    Offline(String),
    /// The control plane answered with this status.
    #[error("{1}")]
    Upstream(u16, String),
    /// It is not allowed as things stand.
    #[error("{0}")]
    Refused(String),
    /// It is allowed, and did not work.
    #[error("{0}")]
    Failed(String),
    /// The pod is of no kind that is upgraded.
    #[error("{0}")]
    Unsupported(String),
}

impl Trouble {
    /// Whether asking again soon may help.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Offline(_) | Self::Upstream(401 | 408 | 429 | 500.., _))
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(why) => Self::Failed(why),
            other => Self::Refused(other.to_string()),
        }
    }
}

pub fn pod_path(namespace: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", escape(namespace), escape(name))
}

impl Upgrades {
    pub(super) fn node_path(&self) -> String {
        format!("/api/v1/nodes/{}", self.settings.node_name)
    }

    pub(super) async fn get(&self, path: &str) -> Result<Message, Trouble> {
        self.send(Request::get(path), None).await
    }

    pub(super) async fn get_value(&self, path: &str) -> Result<Value, Trouble> {
        serde_json::from_slice(&self.get(path).await?.into_bytes())
            .map_err(|error| Trouble::Failed(format!("cannot read {path}: {error}")))
    }

    pub(super) async fn get_metadata(&self, path: &str) -> Result<Message, Trouble> {
        self.send(Request::get(path).header(ACCEPT, METADATA), None).await
    }

    /// Sends a strategic merge patch, and returns the metadata that results.
    pub(super) async fn patch(&self, path: &str, patch: &Value) -> Result<Message, Trouble> {
        let request = Request::patch(path)
            .header(ACCEPT, METADATA)
            .header(CONTENT_TYPE, "application/strategic-merge-patch+json");
        self.send(request, Some(patch)).await
    }

    pub(super) async fn delete(&self, path: &str, options: &Value) -> Result<Message, Trouble> {
        let request = Request::delete(path).header(CONTENT_TYPE, Encoding::Json.media_type());
        self.send(request, Some(options)).await
    }

    async fn send(&self, request: Builder, body: Option<&Value>) -> Result<Message, Trouble> {
        let body = body.map(Value::to_string).unwrap_or_default();
        match Box::pin(self.own.send(request, body.into())).await {
            Ok(answer) => Ok(Message::new(Encoding::Json, answer.into())),
            Err((Some(code), why)) => Err(Trouble::Upstream(code, why)),
            Err((None, why)) => Err(Trouble::Offline(why)),
        }
    }
}
