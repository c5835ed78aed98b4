//! Asks interpreter webhooks, in `ResourceInterpreterContext` messages.

mod endpoint;
pub mod patch;
mod trust;

use bothy_api::interpreter::{API_VERSION, Operation, Webhook, WebhookRule};
use serde_json::{Value, json};

use self::endpoint::Endpoint;
use crate::{
    Error, Result,
    object::{group_version, text},
    operations::{Answer, Question},
    sources::digest,
};

#[derive(Debug)]
pub struct Hook {
    /// The name of its configuration, then its own.
    pub name: String,
    pub digest: u64,
    rules: Vec<WebhookRule>,
    endpoint: Result<Endpoint>,
}

impl Hook {
    pub fn new(configuration: &str, hook: &Webhook, services: &[Value]) -> Self {
        let endpoint = Endpoint::new(hook, services);
        let address = endpoint.as_ref().ok().map(|endpoint| &endpoint.host);
        Self {
            name: format!("{configuration}/{}", hook.name),
            digest: digest(json!([hook, address]).to_string().bytes()),
            rules: hook.rules.clone(),
            endpoint,
        }
    }

    pub fn problem(&self) -> Option<String> {
        self.endpoint.as_ref().err().map(|error| format!("webhook {}: {error}", self.name))
    }

    pub fn answers(&self, api_version: &str, kind: &str, operation: Operation) -> bool {
        let (group, version) = group_version(api_version);
        let has = |list: &[String], name: &str| list.iter().any(|item| item == "*" || item == name);
        self.rules.iter().any(|rule| {
            has(&rule.api_groups, group)
                && has(&rule.api_versions, version)
                && has(&rule.kinds, kind)
                && has(&rule.operations, &operation.to_string())
        })
    }

    pub async fn ask(&self, question: Question<'_>) -> Result<Answer> {
        let endpoint = self.endpoint.as_ref().map_err(Error::clone)?;
        let uid = uid();
        let body = endpoint.post(request(&uid, question).to_string()).await?;
        let context: Value = serde_json::from_slice(&body)
            .map_err(|error| Error::new(format_args!("the answer is not JSON: {error}")))?;
        let response = &context["response"];
        if !response.is_object() {
            return Err(Error::new("the answer has no response"));
        }
        if response["uid"] != uid {
            return Err(Error::new("the answer does not have the uid of the request"));
        }
        if response["successful"] != true {
            let status = &response["status"];
            let code = status["code"].as_i64().map(|code| format!(" with code {code}"));
            let message = status["message"].as_str().unwrap_or("it gave no reason");
            return Err(Error::new(format_args!("failed{}: {message}", code.unwrap_or_default())));
        }
        let result = match question.operation {
            Operation::Retain | Operation::ReviseReplica | Operation::AggregateStatus => {
                patch::apply(question.object, response)?
            }
            Operation::InterpretReplica => response["replicas"].clone(),
            Operation::InterpretComponent => response["components"].clone(),
            Operation::InterpretStatus => response["rawStatus"].clone(),
            Operation::InterpretHealth => response["healthy"].clone(),
            Operation::InterpretDependency => response["dependencies"].clone(),
        };
        Ok((result, response["replicaRequirements"].clone()))
    }
}

fn request(uid: &str, Question { operation, object, argument }: Question) -> Value {
    let (group, version) = group_version(text(&object["apiVersion"]));
    let mut request = json!({
        "uid": uid,
        "kind": {"group": group, "version": version, "kind": object["kind"]},
        "name": text(&object["metadata"]["name"]),
        "operation": operation.to_string(),
        "object": object,
        // Karmada always sends it, so webhooks written in Go may follow the pointer unchecked.
        "replicas": 0,
    });
    if let Some(namespace) = object["metadata"].get("namespace") {
        request["namespace"] = namespace.clone();
    }
    let field = match operation {
        Operation::Retain => "observedObject",
        Operation::ReviseReplica => "replicas",
        _ => "aggregatedStatus",
    };
    if !argument.is_null() {
        request[field] = argument.clone();
    }
    json!({"apiVersion": API_VERSION, "kind": "ResourceInterpreterContext", "request": request})
}

/// A random UUID. It only pairs an answer with its request, and need not be secret.
fn uid() -> String {
    let digit = |place| match place {
        'x' => fastrand::digit(16),
        other => other,
    };
    "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".chars().map(digit).collect()
}
