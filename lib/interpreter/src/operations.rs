//! The eight operations. Scripts and webhooks give the same answers, which get the same checks.

use bothy_api::{
    interpreter::Operation,
    workload::{Component, Dependency, ReplicaRequirements, StatusItem},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    Error, Interpreter, Result, Retention, builtin,
    object::{get, text},
    sources::Answerer,
};

/// The size of a workload.
#[derive(Clone, Debug, PartialEq)]
pub struct Replicas {
    /// How many replicas it asks for.
    pub count: i32,
    /// What each needs.
    pub requirements: Option<ReplicaRequirements>,
}

/// An operation with its arguments.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub operation: Operation,
    pub object: &'a Value,
    /// The observed object, the number of replicas or the status items. Otherwise null.
    pub argument: &'a Value,
}

/// The result of an operation, and for InterpretReplica the requirements.
pub(crate) type Answer = (Value, Value);

impl Interpreter {
    /// `desired`, with the values that the member decides taken from `observed`.
    pub async fn retain(&self, desired: &Value, observed: &Value) -> Result<Value> {
        let retained = self.edited(Operation::Retain, desired, observed).await?;
        Ok(retained.unwrap_or_else(|| {
            let mut retained = desired.clone();
            Retention::of(desired).carry_over(observed, &mut retained);
            retained
        }))
    }

    /// The size of a workload, or `None` for a kind that has no replicas.
    pub async fn replicas(&self, object: &Value) -> Result<Option<Replicas>> {
        let read = |(count, requirements): Answer| {
            let whole = count.as_f64().filter(|n| (0.0..=i32::MAX.into()).contains(n));
            let count = whole.ok_or_else(|| unexpected("a number of replicas", &count))? as i32;
            Ok(Replicas { count, requirements: typed("requirements", requirements)? })
        };
        match self.ask(Operation::InterpretReplica, object, &Value::Null, read).await?.pop() {
            Some(replicas) => Ok(Some(replicas)),
            None => builtin::replicas::of(object),
        }
    }

    /// The separately sized parts of a workload. Kubernetes' own kinds have none.
    pub async fn components(&self, object: &Value) -> Result<Vec<Component>> {
        let read = |(components, _): Answer| list("components", components);
        Ok(self.ask(Operation::InterpretComponent, object, &Value::Null, read).await?.concat())
    }

    /// The object with another number of replicas.
    pub async fn revise_replicas(&self, object: &Value, replicas: i32) -> Result<Value> {
        let revised = self.edited(Operation::ReviseReplica, object, &replicas.into()).await?;
        revised.map_or_else(|| builtin::replicas::revise(object, replicas), Ok)
    }

    /// The part of the status that is reported, if any.
    pub async fn reflect_status(&self, object: &Value) -> Result<Option<Value>> {
        let read = |(status, _): Answer| match status {
            Value::Object(_) => Ok(status),
            _ => Err(unexpected("a status with named fields", &status)),
        };
        let mut statuses = self.ask(Operation::InterpretStatus, object, &Value::Null, read).await?;
        Ok(statuses.pop().or_else(|| builtin::status::reflect(object)))
    }

    /// The object with the members' statuses summed up. Scripts can tell `None` from no items.
    pub async fn aggregate_status(
        &self,
        object: &Value,
        items: Option<&[StatusItem]>,
    ) -> Result<Value> {
        let aggregated = self.edited(Operation::AggregateStatus, object, &json!(items)).await?;
        Ok(aggregated.unwrap_or_else(|| builtin::aggregate::onto(object, items)))
    }

    /// Whether the object works.
    pub async fn health(&self, object: &Value) -> Result<bool> {
        let read = |(healthy, _): Answer| {
            healthy.as_bool().ok_or_else(|| unexpected("true or false", &healthy))
        };
        let mut answers = self.ask(Operation::InterpretHealth, object, &Value::Null, read).await?;
        Ok(answers.pop().unwrap_or_else(|| builtin::health::of(object)))
    }

    /// The objects that this one needs, sorted, each once.
    pub async fn dependencies(&self, object: &Value) -> Result<Vec<Dependency>> {
        let read = |(found, _): Answer| {
            let found: Vec<Dependency> = list("dependencies", found)?;
            let vague = |d: &&Dependency| {
                let unnamed = d.name.is_empty() && d.label_selector.is_none();
                unnamed || d.api_version.is_empty() || d.kind.is_empty()
            };
            match found.iter().find(vague) {
                Some(vague) => Err(Error::new(format_args!(
                    "a dependency needs apiVersion, kind, and name or labelSelector: {}",
                    json!(vague)
                ))),
                None => Ok(found),
            }
        };
        let lists = self.ask(Operation::InterpretDependency, object, &Value::Null, read).await?;
        let mut all =
            if lists.is_empty() { builtin::dependencies::of(object) } else { lists.concat() };
        all.sort_by_cached_key(|d| {
            let selector = json!(d.label_selector).to_string();
            ([&d.api_version, &d.kind, &d.namespace, &d.name].map(String::clone), selector)
        });
        all.dedup();
        Ok(all)
    }

    /// Asks for an edited copy of `object`, which must not have become another object.
    async fn edited(
        &self,
        operation: Operation,
        object: &Value,
        argument: &Value,
    ) -> Result<Option<Value>> {
        let read = |(edited, _): Answer| {
            if !edited.is_object() {
                return Err(unexpected("the object", &edited));
            }
            let identity: [&[&str]; 4] =
                [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
            for field in identity {
                let (was, is) = (get(object, field), get(&edited, field));
                if text(was) != text(is) && (is.is_null() || is != get(argument, field)) {
                    let field = field.join(".");
                    return Err(Error::new(format_args!("{field} changed from {was} to {is}")));
                }
            }
            Ok(edited)
        };
        Ok(self.ask(operation, object, argument, read).await?.pop())
    }

    /// The answers of the scripts or the webhook for this kind. None if the built-in rule applies.
    async fn ask<T>(
        &self,
        operation: Operation,
        object: &Value,
        argument: &Value,
        read: impl Fn(Answer) -> Result<T>,
    ) -> Result<Vec<T>> {
        let question = Question { operation, object, argument };
        let mut answers = Vec::new();
        match self.answerer_for(object, operation) {
            Answerer::Lua(first, others) => {
                for script in [first].into_iter().chain(others) {
                    let answer = script.ask(question, self.print).await.and_then(&read);
                    let context = format!("{operation} script of customization {}", script.owner);
                    answers.push(answer.map_err(|error| error.within(context))?);
                }
            }
            Answerer::Webhook(hook) => {
                // Boxed, since an HTTP call would swell the future of every caller.
                let answer = Box::pin(hook.ask(question)).await.and_then(&read);
                let context = format!("{operation} webhook {}", hook.name);
                answers.push(answer.map_err(|error| error.within(context))?);
            }
            Answerer::BuiltIn => {}
        }
        Ok(answers)
    }
}

fn unexpected(wanted: &str, found: &Value) -> Error {
    match found {
        Value::Null => Error::new(format_args!("expected {wanted}, got nothing")),
        _ => Error::new(format_args!("expected {wanted}, got {found}")),
    }
}

fn typed<T: DeserializeOwned>(what: &str, value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|error| Error::new(format_args!("bad {what}: {error}")))
}

/// An empty Lua table arrives as an object, and Go sends an empty list as null.
fn list<T: DeserializeOwned>(what: &str, value: Value) -> Result<Vec<T>> {
    if value.is_null() || value == json!({}) { Ok(Vec::new()) } else { typed(what, value) }
}
