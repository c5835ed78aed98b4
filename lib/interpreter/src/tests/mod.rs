mod builtin;
mod directory;
mod limits;
mod patterns;
mod retain;
mod scripts;
mod sources;

use bothy_api::interpreter::ResourceInterpreterCustomization;
use serde_json::{Value, json};

use crate::{Interpreter, Result, Sources};

fn merged(base: &Value, patch: &Value) -> Value {
    let mut merged = base.clone();
    json_patch::merge(&mut merged, patch);
    merged
}

/// An object of a type such as `apps/v1 Deployment`.
fn object(of: &str, fields: Value) -> Value {
    let (version, kind) = of.split_once(' ').unwrap();
    merged(&json!({"apiVersion": version, "kind": kind}), &fields)
}

fn kiln(fields: Value) -> Value {
    object("example.com/v1 Kiln", fields)
}

/// A customization for Kilns, with one script under the key `rule`.
fn customization(name: &str, rule: &str, script: &str) -> ResourceInterpreterCustomization {
    let spec = json!({"target": kiln(json!({})), "customizations": {rule: {"luaScript": script}}});
    ResourceInterpreterCustomization::new(name, serde_json::from_value(spec).unwrap())
}

fn scripted(rule: &str, script: &str) -> Interpreter {
    let customizations = vec![customization("kiln", rule, script)];
    Interpreter::new(&Sources { customizations, ..Default::default() })
}

/// The first result of a function with this body.
async fn evaluate(body: &str) -> Result<Value> {
    let script = format!("function ReflectStatus() return {{it = (function() {body}\nend)()}} end");
    let status = scripted("statusReflection", &script).reflect_status(&kiln(json!({}))).await?;
    Ok(status.unwrap()["it"].take())
}

async fn assert_fails(body: &str, cause: &str) {
    let error = evaluate(body).await.expect_err(body).to_string();
    assert!(error.starts_with("InterpretStatus script of customization kiln: "), "{error}");
    assert!(error.contains(cause) && error.len() < 600, "{body}\n{error}");
}
